"""Factorize a pair of tensors level by level, each level on what those above it left."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from idisc_spark.core.penalties import Penalties

from .arguments import check_settings, checked_pair
from .conversion import level_from_solution, pack_factors
from .factorization import Factorization, Level
from .multilinear import nonzero_slices, reconstruct
from .refinement import NEGLIGIBLE, solve_first_level
from .solver import CONVERGENCE_RULE, StoppingRule, random_starts, solve


def factorize(
    x0: ArrayLike,
    x1: ArrayLike,
    ranks: Sequence[int] = (4, 2),
    restarts: int = 8,
    seed: int = 0,
    *,
    alpha: float = Penalties.alpha,
    beta: float = Penalties.beta,
    gamma: float = Penalties.gamma,
    delta: float = Penalties.delta,
) -> Factorization:
    """Find the common and the distinctive patterns of two non-negative tensors of one shape.

    `ranks` gives how many patterns each class has at each level. The solver tries `restarts` random starts,
    drawn from `seed`. `alpha` weighs the fit of the own masses to what the tensors do not share, and `beta`
    that of the common masses to what they do. `gamma` lines up common patterns, and `delta` ties each level
    to the one above. The tensors are taken as given, and the weights come back in their units.
    """
    pair = checked_pair(x0, x1)
    penalties = Penalties(alpha, beta, gamma, delta)
    check_settings(ranks, restarts, seed, penalties)
    return fit_levels(pair[None], ranks, penalties, restarts, seed)[0]


def fit_levels(
    tensors: np.ndarray,
    ranks: Sequence[int],
    penalties: Penalties,
    restarts: int,
    seed: int,
    warm_start: Factorization | None = None,
    stopping: StoppingRule = CONVERGENCE_RULE,
) -> list[Factorization]:
    """Factorize a batch of separate problems, and return one factorization for each.

    `tensors` is (problems, classes, *shape), and no problem may be all zeros. Each level is fitted to the
    positive part of what the levels above it left, and a problem ends early when nothing is left.
    With `warm_start`, every problem starts from that fit's patterns, and gets no more levels or patterns
    than it has.
    """
    problem_count, class_count = tensors.shape[:2]
    axes_within_problem = tuple(range(1, tensors.ndim))
    # The solver is spared the slices that are empty in every problem and class.
    kept_slices = nonzero_slices(tensors)[2:]
    kept_cells = np.ix_(np.arange(problem_count), np.arange(class_count), *kept_slices)
    residuals = np.ascontiguousarray(tensors[kept_cells])
    # Dividing by the peak first keeps squares from overflowing, whatever the units.
    peaks = residuals.max(axis=axes_within_problem, keepdims=True)
    residuals /= peaks
    input_norms = _rms_norms(residuals)

    levels_by_problem: list[list[Level]] = [[] for _ in range(problem_count)]
    fitted_ranks = ranks[: len(warm_start.levels)] if warm_start else ranks
    for depth, rank in enumerate(fitted_ranks):
        unexplained = np.maximum(residuals, 0)
        unexplained_norms = _rms_norms(unexplained)
        unfinished = [
            problem
            for problem, levels in enumerate(levels_by_problem)
            if len(levels) == depth and unexplained_norms[problem] > NEGLIGIBLE * input_norms[problem]
        ]
        if not unfinished:
            break
        unexplained = unexplained[unfinished]
        unexplained /= np.expand_dims(unexplained_norms[unfinished], axes_within_problem)

        if warm_start:
            starts = pack_factors([warm_start.levels[depth]], kept_slices)[:, None]
        else:
            starts = random_starts(unexplained, rank, restarts, np.random.default_rng([seed, depth]))
        if depth == 0:
            solutions = solve_first_level(unexplained, starts, penalties, stopping)
        else:
            levels_above = [levels_by_problem[problem][-1] for problem in unfinished]
            factors_above = pack_factors(levels_above, kept_slices)
            solutions = solve(unexplained, factors_above, starts, penalties, stopping)

        for problem, solution in zip(unfinished, solutions, strict=True):
            levels = levels_by_problem[problem]
            peak = peaks[problem].item()
            level_above = levels[-1] if levels else None
            level = level_from_solution(solution, kept_slices, unexplained_norms[problem] * peak, level_above)
            if depth > 0 and level.rank == 0:
                continue
            _subtract_level(residuals[problem], level, kept_slices, peak)
            residual_norm = _rms_norms(residuals[problem : problem + 1])[0]
            diagnostics = replace(level.diagnostics, error=float(residual_norm / input_norms[problem]))
            levels.append(replace(level, diagnostics=diagnostics))

    return [
        Factorization(levels, tuple(map(int, ranks)), _early_stop_message(levels, ranks))
        for levels in levels_by_problem
    ]


def _subtract_level(residual: np.ndarray, level: Level, kept_slices: list[np.ndarray], peak: float) -> None:
    """Subtract each class's weighted patterns from its residual, in place.

    `residual` is (classes, *shape). It has only the slices that `kept_slices` masks in each mode, and was
    divided by `peak`, so the level is cut and divided likewise.
    """
    for label, weights in enumerate(level.weights):
        row_factors = [
            factor[:, is_kept] for factor, is_kept in zip(level.row_factors(label), kept_slices, strict=True)
        ]
        residual[label] -= reconstruct(weights / peak, row_factors)


def _rms_norms(tensors: np.ndarray) -> np.ndarray:
    """Return the root mean square of the classes' norms: (problems,) from (problems, classes, *shape)."""
    problem_count, class_count = tensors.shape[:2]
    flat = tensors.reshape(problem_count, -1)
    return np.sqrt(np.einsum("pi,pi->p", flat, flat) / class_count)


def _early_stop_message(levels: list[Level], ranks: Sequence[int]) -> str | None:
    """Return a sentence on why there are fewer levels than ranks, or None if there are not."""
    if len(levels) == len(ranks):
        return None
    return f"Stopped after {len(levels)} of {len(ranks)} levels: nothing was left to explain."
