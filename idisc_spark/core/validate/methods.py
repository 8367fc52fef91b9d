"""The five methods that lead up to iDisc, and iDisc, each as a basis to embed students in."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from idisc_spark.core.patterns.discovery import (
    ClassSums,
    PatternOptions,
    collective_tensors,
    find_patterns,
    fit_halves,
    require_events,
    resolve_ranks,
)
from idisc_spark.core.patterns.multilinear import khatri_rao, match_one_to_one, nonzero_slices, unit_rows

_MATRIX_METHODS = ("nmf", "nmf-unfolded")
METHODS = (*_MATRIX_METHODS, "ntf", "discriminant-ntf", "hierarchical-ntf", "idisc")


class _Unfolding(NamedTuple):
    """The modes of a tensor that make a matrix's rows, and its columns. Any others are summed out."""

    row_modes: list[int]
    column_modes: list[int]


def fit_basis(
    method: str, sums: ClassSums, options: PatternOptions, time_axis: int | None
) -> tuple[np.ndarray, float]:
    """Fit one of `METHODS`. Return its patterns as unit columns, (cells, patterns), and its relative error.

    The error is that of the best non-negative mix of the columns for each collective tensor. So it means
    the same for a pooled method as for one with patterns by class.
    """
    if method in _MATRIX_METHODS:
        require_events(sums)
        shape = sums.sums.shape[2:]
        unfolding = _unfolding_for(method, shape, time_axis)
        rank = 2 * sum(resolve_ranks(sums, options))
        pooled_tensor = sums.pooled().means()[0]
        matrix_factors = _nmf(pooled_tensor, unfolding, rank, options.seed)
        patterns = _patterns_over_cells(matrix_factors, unfolding, shape)
    else:
        fit = find_patterns(sums, replace(options, method=method))
        row_factor_sets = [level.row_factors(label) for level in fit.levels for label in range(fit.classes)]
        patterns = khatri_rao(
            [np.vstack(mode_factors) for mode_factors in zip(*row_factor_sets, strict=True)]
        )
    flat_pair = collective_tensors(sums, options).reshape(2, -1)
    return patterns.T, _best_mix_error(patterns, flat_pair)


def stability(method: str, sums: ClassSums, options: PatternOptions, time_axis: int | None) -> float:
    """Fit a method from scratch to opposite halves of the students, and return how well the fits agree.

    The result is the mean overlap of matched patterns, from 0 to 1, averaged over three ways of halving.
    """
    ranks = resolve_ranks(sums, options)
    halves = []  # For each half, the row factors of each class that has patterns.
    if method in _MATRIX_METHODS:
        unfolding = _unfolding_for(method, sums.sums.shape[2:], time_axis)
        pooled = sums.pooled()
        for buckets in sums.halves():
            halves.append([_nmf(pooled.means(buckets)[0], unfolding, 2 * sum(ranks), options.seed)])
    else:
        for fit in fit_halves(sums, replace(options, method=method), ranks):
            halves.append([fit.row_factors(label) for label in range(fit.classes)] if fit else [])
    opposite_halves = zip(halves[::2], halves[1::2], strict=True)
    return float(np.mean([mean_matched_overlap(one, other) for one, other in opposite_halves]))


def mean_matched_overlap(one: list[list[np.ndarray]], other: list[list[np.ndarray]]) -> float:
    """Match two fits' patterns within each class, and return the mean overlap. No match counts as 0.

    A fit is indexed by class and then by mode, and each array is (patterns, mode size). It may be empty.
    """
    total_overlap = 0.0
    for first, second in zip(one, other, strict=False):
        _, matched_overlaps = match_one_to_one(first, second)
        total_overlap += matched_overlaps.sum()
    patterns_in_one = sum(len(row_factors[0]) for row_factors in one)
    patterns_in_other = sum(len(row_factors[0]) for row_factors in other)
    return total_overlap / max(1, patterns_in_one, patterns_in_other)


def _unfolding_for(method: str, shape: tuple[int, ...], time_axis: int | None) -> _Unfolding:
    """Return the matrix that an NMF method makes of a tensor.

    "nmf" keeps the two longest modes, and time only if it must. "nmf-unfolded" keeps every mode, with time,
    or else the longest mode, as the rows.
    """
    longest_first = sorted(range(len(shape)), key=lambda mode: (mode == time_axis, -shape[mode]))
    if method == "nmf":
        return _Unfolding([longest_first[0]], [longest_first[1]])
    row_mode = longest_first[0] if time_axis is None else time_axis
    return _Unfolding([row_mode], [mode for mode in range(len(shape)) if mode != row_mode])


def _nmf(tensor: np.ndarray, unfolding: _Unfolding, rank: int, seed: int) -> list[np.ndarray]:
    """Unfold a tensor and factorize the matrix by HALS. Return (patterns, rows) and (patterns, columns).

    Both factors have unit rows. The rank is capped by the matrix's size without its empty rows and columns,
    and patterns that end as zeros are dropped.
    """
    from tensorly.decomposition import non_negative_parafac_hals  # Slow to import.

    matrix_shape = [prod(tensor.shape[mode] for mode in modes) for modes in unfolding]
    kept_modes = unfolding.row_modes + unfolding.column_modes
    matrix = np.einsum(tensor, range(tensor.ndim), kept_modes).reshape(matrix_shape)
    nonzero_rows, nonzero_columns = nonzero_slices(matrix)
    rank = min(rank, int(nonzero_rows.sum()), int(nonzero_columns.sum()))

    row_factor = np.zeros((rank, matrix.shape[0]))
    column_factor = np.zeros((rank, matrix.shape[1]))
    if rank:
        trimmed = matrix[np.ix_(nonzero_rows, nonzero_columns)] / matrix.max()
        fit = non_negative_parafac_hals(trimmed, rank, n_iter_max=200, init="random", random_state=seed)
        row_factor[:, nonzero_rows] = unit_rows(fit.factors[0].T)
        column_factor[:, nonzero_columns] = unit_rows(fit.factors[1].T)
    is_nonzero = row_factor.any(axis=1) & column_factor.any(axis=1)
    return [row_factor[is_nonzero], column_factor[is_nonzero]]


def _patterns_over_cells(
    matrix_factors: list[np.ndarray], unfolding: _Unfolding, shape: tuple[int, ...]
) -> np.ndarray:
    """Write an NMF's patterns out over all the cells of a tensor of `shape`: (patterns, cells).

    `matrix_factors` comes from `_nmf`. Each pattern is uniform along the modes that were summed out.
    """
    pattern_count = len(matrix_factors[0])
    kept_modes = unfolding.row_modes + unfolding.column_modes
    summed_modes = [mode for mode in range(len(shape)) if mode not in kept_modes]
    uniform_factor = unit_rows(np.ones((pattern_count, prod(shape[mode] for mode in summed_modes))))

    mode_order = kept_modes + summed_modes
    reordered_shape = [shape[mode] for mode in mode_order]
    reordered = khatri_rao([*matrix_factors, uniform_factor]).reshape(-1, *reordered_shape)
    tensor_axes = 1 + np.argsort(mode_order)
    return reordered.transpose(0, *tensor_axes).reshape(pattern_count, -1)


def _best_mix_error(patterns: np.ndarray, pair: np.ndarray) -> float:
    """Fit each of two tensors with a non-negative mix of the patterns, and return the relative error of both.

    `patterns` is (patterns, cells), and `pair` is (2, cells).
    """
    from scipy.optimize import nnls

    # A square root of the Gram matrix poses the same least squares with at most one row for each pattern,
    # however many cells there are.
    eigenvalues, eigenvectors = np.linalg.eigh(patterns @ patterns.T)
    is_nonzero = eigenvalues > 1e-12 * eigenvalues[-1]
    singular_values = np.sqrt(eigenvalues[is_nonzero])
    directions = eigenvectors[:, is_nonzero].T
    gram_root = singular_values[:, None] * directions

    pair = pair / pair.max()
    mixes = []
    for tensor in pair:
        target = directions @ (patterns @ tensor) / singular_values
        mix, _ = nnls(gram_root, target, maxiter=10_000)
        mixes.append(mix)
    return float(np.linalg.norm(pair - np.array(mixes) @ patterns) / np.linalg.norm(pair))
