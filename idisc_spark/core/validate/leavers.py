"""Whether a pattern differs between the classes only because one of them leaves."""

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.pools import count_present
from idisc_spark.core.student_tensors import cut, group_sums, transformed
from idisc_spark.core.students import Students
from idisc_spark.core.weighting import Weighting


def lifts_while_present(sample: Students, grid: Grid, basis: Basis, transform: str) -> np.ndarray | None:
    """Work out each class's lift on each pattern, averaging each period over the students still enrolled.

    The shape is (2, patterns), and the result is None if nobody leaves. Periods in which either class has
    nobody left say nothing, and count for neither.
    """
    windows = sample.windows
    if (windows.periods_enrolled >= windows.periods).all():
        return None
    weights = Weighting.among(sample).of_students(sample)
    labels = sample.label.astype(int)
    # Both are (2, periods).
    still_enrolled = count_present(labels, windows.periods_enrolled, grid.periods, weights)
    had_none_left = count_present(labels, windows.periods, grid.periods, weights)
    has_both_classes = (still_enrolled > 0).all(axis=0)
    scale = np.divide(
        had_none_left, still_enrolled, out=np.zeros_like(still_enrolled), where=has_both_classes
    )

    tensors = transformed(cut(sample.counts, grid, windows.periods_enrolled), transform)
    sums = (
        group_sums(tensors, sample.label, weights, 2).toarray() * scale[:, grid.period(np.arange(grid.size))]
    )
    totals = np.maximum(sums.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shares = basis.project(csr_array(sums), grid) / totals
    return shares / np.maximum(shares[::-1], 1e-12)
