"""Student tensors as the rows of a sparse matrix, of shape (students, cells)."""

import numpy as np
from scipy.sparse import csr_array

from .grid import Grid


def with_values(tensors: csr_array, values: np.ndarray) -> csr_array:
    """Return tensors with the same non-zero cells, which now hold `values`."""
    return csr_array((values, tensors.indices, tensors.indptr), shape=tensors.shape)


def transformed(counts: csr_array, transform: str) -> csr_array:
    """Apply `model.transform` to each count: "log1p", "binary" or "none"."""
    if transform == "none":
        return counts
    return with_values(counts, np.log1p(counts.data) if transform == "log1p" else np.ones(counts.nnz))


def select_entries(tensors: csr_array, kept: np.ndarray) -> csr_array:
    """Return the tensors with only those non-zero entries for which the mask `kept` is true."""
    positions = np.flatnonzero(kept)
    row_starts = np.searchsorted(positions, tensors.indptr).astype(tensors.indptr.dtype)
    return csr_array((tensors.data[positions], tensors.indices[positions], row_starts), shape=tensors.shape)


def row_range(tensors: csr_array, rows: slice) -> csr_array:
    """Return a run of rows as a view, where scipy's own slicing would copy them."""
    row_starts = tensors.indptr[rows.start : rows.stop + 1]
    entries = slice(row_starts[0], row_starts[-1])
    arrays = tensors.data[entries], tensors.indices[entries], row_starts - row_starts[0]
    return csr_array(arrays, shape=(len(row_starts) - 1, tensors.shape[1]))


def per_entry(tensors: csr_array, per_student: np.ndarray) -> np.ndarray:
    """Repeat each student's value once for each of their non-zero entries."""
    return np.repeat(per_student, np.diff(tensors.indptr))


def cut(counts: csr_array, grid: Grid, horizons: np.ndarray | int) -> csr_array:
    """Keep only the events of each student's first `horizons` periods. The shape stays the same.

    `horizons` is one number for all the students, or an array with one for each.
    """
    if np.min(horizons, initial=grid.periods) >= grid.periods:
        return counts
    limit = per_entry(counts, horizons) if isinstance(horizons, np.ndarray) else horizons
    kept = grid.period(counts.indices) < limit
    return counts if kept.all() else select_entries(counts, kept)


def group_sums(tensors: csr_array, groups: np.ndarray, weights: np.ndarray, group_count: int) -> csr_array:
    """Sum the students' tensors, each times its weight, within `groups`. The shape is (groups, cells)."""
    students = np.arange(len(groups))
    membership = csr_array((weights, (groups, students)), shape=(group_count, len(groups)))
    return membership @ tensors


def sum_by_column(tensors: csr_array, amounts: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    """Add each entry's amount to its column in its student's row, giving shape (students, width).

    `amounts` and `columns` have a value for each stored entry of `tensors`, which says only whose entry it
    is. For true-or-false amounts, the result tells whether any was true.
    """
    # Making a CSR matrix dense adds up the entries that share a column.
    return csr_array((amounts, columns, tensors.indptr), shape=(tensors.shape[0], width)).toarray()
