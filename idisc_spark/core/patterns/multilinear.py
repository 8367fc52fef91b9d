"""Products of tensors with patterns, and of patterns with each other.

A pattern is the outer product of one vector for each mode. Every function here takes a set of patterns as
row factors: one array for each mode, (patterns, mode size), with one pattern a row. That is the transpose of
TensorLy's layout. Where a shape starts with "...", any batch axes may come first.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy.sparse import csr_array

# The most values that `project_sparse` writes out as dense patterns at once: 64 MB.
_MAX_DENSE_VALUES = 8_000_000


def balanced_split(shape: Sequence[int]) -> int:
    """Return how many leading modes to unfold into rows, so that the matrix is as square as can be."""

    def rows_plus_columns(split: int) -> int:
        return prod(shape[:split]) + prod(shape[split:])

    return min(range(1, len(shape)), key=rows_plus_columns)


def khatri_rao(row_factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return each pattern's outer product over the modes, flattened in C order: (..., patterns, cells).

    `row_factors` has one array for each mode, (..., patterns, mode size).
    """
    product = row_factors[-1]
    for factor in reversed(row_factors[:-1]):
        cell_count = factor.shape[-1] * product.shape[-1]
        outer = factor[..., :, None] * product[..., None, :]
        product = outer.reshape(*factor.shape[:-1], cell_count)
    return product


def contract_others(partial: np.ndarray, row_factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
    """Contract a tensor with a pattern's vectors along every mode except `mode`, for each pattern.

    `partial` is (..., patterns, cells): one flattened tensor for each pattern. `row_factors` has one array
    for each mode, (..., patterns, mode size). Returns (..., patterns, size of `mode`).
    """
    batch_shape = partial.shape[:-1]
    if mode > 0:
        earlier_modes = khatri_rao(row_factors[:mode])
        partial = earlier_modes[..., None, :] @ partial.reshape(*batch_shape, earlier_modes.shape[-1], -1)
    if mode < len(row_factors) - 1:
        later_modes = khatri_rao(row_factors[mode + 1 :])
        partial = partial.reshape(*batch_shape, -1, later_modes.shape[-1]) @ later_modes[..., None]
    return partial.reshape(*batch_shape, -1)


def _unfolded_factors(row_factors: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the two factors of the squarest unfolding: (patterns, its rows) and (patterns, its columns).

    `row_factors` has one array for each mode, (patterns, mode size). Together the two results are far smaller
    than the patterns written out over all cells.
    """
    split = balanced_split([factor.shape[-1] for factor in row_factors])
    return khatri_rao(row_factors[:split]), khatri_rao(row_factors[split:])


def reconstruct(weights: np.ndarray, row_factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the weighted sum of the patterns, as a dense tensor.

    `weights` is (patterns,), and `row_factors` has one array for each mode, (patterns, mode size).
    """
    shape = [factor.shape[-1] for factor in row_factors]
    left, right = _unfolded_factors(row_factors)
    unfolded = (left.T * weights) @ right
    return unfolded.reshape(shape)


def project(tensors: np.ndarray, row_factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the inner product of each dense tensor with each pattern: (..., patterns).

    `tensors` is (..., *shape), and `row_factors` has one array for each mode, (patterns, mode size).
    """
    left, right = _unfolded_factors(row_factors)
    batch_shape = tensors.shape[: -len(row_factors)]
    unfolded = tensors.reshape(*batch_shape, left.shape[1], right.shape[1])
    if left.shape[1] < right.shape[1]:  # Contract the longer side first, to keep the partial product small.
        left, right = right, left
        unfolded = unfolded.swapaxes(-1, -2)
    return np.einsum("...ri,ri->...r", left @ unfolded, right)


def project_sparse(tensors: csr_array, row_factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the inner product of each student's sparse tensor with each pattern: (students, patterns).

    `tensors` is (students, cells), and `row_factors` has one array for each mode, (patterns, mode size).
    The patterns are written out over the cells a few at a time, to bound the memory.
    """
    pattern_count = len(row_factors[0])
    batch_size = max(1, _MAX_DENSE_VALUES // tensors.shape[1])
    projections = []
    for first in range(0, pattern_count, batch_size):
        batch_factors = [factor[first : first + batch_size] for factor in row_factors]
        projections.append(tensors @ khatri_rao(batch_factors).T)
    return np.hstack(projections)


def nonzero_slices(tensor: np.ndarray) -> list[np.ndarray]:
    """Return a mask for each mode, (mode size,), which is true where the tensor's slice is not all zeros."""
    masks = []
    for mode in range(tensor.ndim):
        other_modes = tuple(other for other in range(tensor.ndim) if other != mode)
        masks.append(np.any(tensor, axis=other_modes))
    return masks


def unit_rows(factor: np.ndarray) -> np.ndarray:
    """Return `factor` with each row scaled to a Euclidean norm of 1. A row of zeros stays as it is."""
    norms = np.linalg.norm(factor, axis=-1, keepdims=True)
    return factor / np.where(norms > 0, norms, 1)


def overlaps(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """Return the inner product of each pattern of `first` with each of `second`, as a matrix.

    Both have one array for each mode, (patterns, mode size). With unit rows, an overlap is a cosine.
    """
    by_mode = [one @ other.T for one, other in zip(first, second, strict=True)]
    return np.prod(by_mode, axis=0)


def match_one_to_one(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Match two sets of patterns one to one, for the greatest total overlap.

    Both have one array for each mode, (patterns, mode size), with unit rows. Returns, for each pattern of
    `first`, the index of its match in `second` and their overlap. These are -1 and 0 if `second` runs out.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and scoring never needs it.

    overlap = overlaps(first, second)
    # Rounded so that floating-point noise cannot choose among patterns that overlap nothing.
    rows, columns = linear_sum_assignment(overlap.round(6), maximize=True)
    matches = np.full(len(overlap), -1)
    matches[rows] = columns
    matched_overlaps = np.zeros(len(overlap))
    matched_overlaps[rows] = np.minimum(overlap[rows, columns], 1)
    return matches, matched_overlaps
