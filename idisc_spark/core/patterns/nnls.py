"""Non-negative least squares for many right-hand sides that share one small Gram matrix."""

import numpy as np

# Unit patterns can be collinear. This much ridge makes the minimum unique.
_RIDGE = 1e-10
# A violation below this fraction of the row's largest projection is only rounding.
_RELATIVE_TOLERANCE = 1e-11
# Exchanging every infeasible variable at once is fast, but can cycle. After this many iterations only the
# first is exchanged, which is Murty's rule and cannot cycle.
_FULL_EXCHANGE_ITERATIONS = 8
_MAX_ITERATIONS_PER_VARIABLE = 100


def nnls(gram: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """For each row p of `projections`, find the w ≥ 0 that minimizes wᵀ·gram·w − 2 pᵀw.

    `gram` is (rank, rank). `projections` and the result are (rows, rank).

    This is block principal pivoting, on all rows at once. Each variable is either free or fixed at zero.
    An iteration solves for the free ones, and then moves to the other set any free variable that came out
    negative and any fixed one whose gradient is negative. No row's result depends on the other rows.
    """
    rank = len(gram)
    identity = np.eye(rank)
    gram = gram + _RIDGE * identity
    solution = np.zeros_like(projections)
    is_free = projections > 0
    unsolved_rows = np.flatnonzero(is_free.any(axis=1))
    iteration = 0
    while unsolved_rows.size:
        free = is_free[unsolved_rows]
        targets = projections[unsolved_rows]
        # (unsolved rows, rank, rank). The identity stands in for fixed variables, which then solve to 0.
        systems = np.where(free[:, :, None] & free[:, None, :], gram, identity)
        trial = np.linalg.solve(systems, (targets * free)[:, :, None])[:, :, 0]

        gradient = trial @ gram - targets
        tolerance = _RELATIVE_TOLERANCE * np.abs(targets).max(axis=1, keepdims=True)
        infeasible = np.where(free, trial, gradient) < -tolerance
        if iteration >= _FULL_EXCHANGE_ITERATIONS:
            infeasible &= np.cumsum(infeasible, axis=1) == 1

        solution[unsolved_rows] = np.maximum(trial, 0)
        is_free[unsolved_rows] ^= infeasible
        unsolved_rows = unsolved_rows[infeasible.any(axis=1)]
        iteration += 1
        if iteration > _MAX_ITERATIONS_PER_VARIABLE * rank:
            raise ArithmeticError("Non-negative least squares did not converge.")
    return solution
