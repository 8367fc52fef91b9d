"""The five methods that lead up to iDisc, and iDisc, each as a basis to embed students in."""

from dataclasses import replace
from math import prod

import numpy as np

from idisc_spark.core.patterns.discovery import (
    ClassSums,
    Options,
    collective_tensors,
    discover,
    fit_halves,
    require_events,
    resolve_ranks,
)
from idisc_spark.core.patterns.multilinear import khatri_rao, match_one_to_one, nonzero_slices, unit_rows

METHODS = ("nmf", "nmf-unfolded", "ntf", "discriminant-ntf", "hierarchical-ntf", "idisc")
_MATRIX_METHODS = METHODS[:2]


def fit_basis(
    method: str, sums: ClassSums, options: Options, time_axis: int | None
) -> tuple[np.ndarray, float]:
    """The method's patterns as unit columns, (cells, K), and its relative error.

    The error is that of the best non-negative mix of the columns for each collective tensor, which means
    the same for a pooled method as for one with patterns by class.
    """
    if method in _MATRIX_METHODS:
        require_events(sums)
        modes = _matrix_modes(method, sums.sums.shape[2:], time_axis)
        rank = 2 * sum(resolve_ranks(sums, options))
        patterns = _spread(
            _nmf(sums.pooled().means()[0], modes, rank, options.seed), modes, sums.sums.shape[2:]
        )
    else:
        fit = discover(sums, replace(options, method=method))
        by_class = [level.row_factors(c) for level in fit.levels for c in range(fit.classes)]
        patterns = khatri_rao([np.vstack(mode) for mode in zip(*by_class, strict=True)])
    return patterns.T, _error(patterns, collective_tensors(sums, options).reshape(2, -1))


def stability(method: str, sums: ClassSums, options: Options, time_axis: int | None) -> float:
    """The mean overlap of matched patterns, between fits from scratch on disjoint halves of the students."""
    ranks = resolve_ranks(sums, options)
    if method in _MATRIX_METHODS:
        modes, pooled = _matrix_modes(method, sums.sums.shape[2:], time_axis), sums.pooled()
        halves = [
            [_nmf(pooled.means(half)[0], modes, 2 * sum(ranks), options.seed)] for half in sums.halves()
        ]
    else:
        fits = fit_halves(sums, replace(options, method=method), ranks)
        halves = [[fit.row_factors(c) for c in range(fit.classes)] if fit else [] for fit in fits]
    scores = []
    for one, other in zip(halves[::2], halves[1::2], strict=True):
        matched = sum(
            match_one_to_one(first, second)[1].sum() for first, second in zip(one, other, strict=False)
        )
        scores.append(matched / max(1, *(sum(len(rows[0]) for rows in half) for half in (one, other))))
    return float(np.mean(scores))


def _matrix_modes(method: str, shape: tuple[int, ...], time_axis: int | None) -> tuple[list[int], list[int]]:
    """The modes along the matrix's rows and along its columns. Any others are summed out."""
    longest_first = sorted(range(len(shape)), key=lambda mode: (mode == time_axis, -shape[mode]))
    if method == "nmf":
        return [longest_first[0]], [longest_first[1]]
    rows = longest_first[0] if time_axis is None else time_axis
    return [rows], [mode for mode in range(len(shape)) if mode != rows]


def _nmf(tensor: np.ndarray, modes: tuple[list[int], list[int]], rank: int, seed: int) -> list[np.ndarray]:
    """The two factors of the tensor's matrix, with one unit pattern a row."""
    from tensorly.decomposition import non_negative_parafac_hals  # Slow to import.

    sizes = [prod(tensor.shape[mode] for mode in side) for side in modes]
    matrix = np.einsum(tensor, range(tensor.ndim), modes[0] + modes[1]).reshape(sizes)
    used = nonzero_slices(matrix)
    rank = min(rank, *(int(keep.sum()) for keep in used))
    factors = [np.zeros((rank, size)) for size in sizes]
    if rank:
        filled = matrix[np.ix_(*used)] / matrix.max()
        _, found = non_negative_parafac_hals(filled, rank, n_iter_max=200, init="random", random_state=seed)
        for factor, keep, columns in zip(factors, used, found, strict=True):
            factor[:, keep] = unit_rows(columns.T)
    alive = factors[0].any(axis=1) & factors[1].any(axis=1)
    return [factor[alive] for factor in factors]


def _spread(
    factors: list[np.ndarray], modes: tuple[list[int], list[int]], shape: tuple[int, ...]
) -> np.ndarray:
    """A matrix's patterns over all the tensor's cells, level along the modes that were summed out."""
    kept = modes[0] + modes[1]
    order = kept + [mode for mode in range(len(shape)) if mode not in kept]
    level = np.ones((len(factors[0]), prod(shape[mode] for mode in order[len(kept) :])))
    patterns = khatri_rao([*factors, unit_rows(level)]).reshape(-1, *(shape[mode] for mode in order))
    return patterns.transpose(0, *(1 + np.argsort(order))).reshape(len(patterns), -1)


def _error(patterns: np.ndarray, pair: np.ndarray) -> float:
    from scipy.optimize import nnls

    # A square root of the Gram matrix poses the same least squares in K rows, however many cells there are.
    values, vectors = np.linalg.eigh(patterns @ patterns.T)
    spanned = values > 1e-12 * values[-1]
    roots, axes = np.sqrt(values[spanned]), vectors[:, spanned].T
    pair = pair / pair.max()
    mixes = [nnls(roots[:, None] * axes, axes @ (patterns @ x) / roots, maxiter=10_000)[0] for x in pair]
    return float(np.linalg.norm(pair - np.array(mixes) @ patterns) / np.linalg.norm(pair))
