"""The counts that training showed for each student, from which `comparisons` works out what to expect."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark import thresholds

from .arrays import Array
from .grid import Grid, Value
from .pools import Pools
from .sampling import at_most_in_each_part
from .student_tensors import per_entry
from .students import Students

# So many students of a cohort show these counts well enough, and spare the jobs a pass over all its cells.
COUNTED_IN_A_COHORT = 300
_MOST_STEADY_VALUES = 50


@dataclass(frozen=True)
class UsualCounts:
    """What the quietest cohorts of training showed, apart from their coverage."""

    single_shares: list[float]
    """The share of the counts that `is_single`, in each of `count_tables`."""
    known_shares: list[float]
    """For each mode, the share of the non-zero cells that have a known value. It is 0 for a sparse column."""
    left: Array
    left_overall: Array
    """Of shape (periods,): the share who had withdrawn by the end of each, there and in all of training."""
    steady: list[Value]
    """The values that even the quietest cohorts keep using."""
    steady_cells: Array
    """Of shape (steady, periods): a student's non-zero cells with each of those values."""

    @classmethod
    def learn(cls, pools: Pools, steady_modes: list[int], knows_activity: bool) -> Self:
        """Learn the counts from the `pools`. Only `steady_modes` can have steady values.

        Without `knows_activity`, training is a course or two with events only at deadlines, which says
        nothing of the events of another.
        """
        windows = pools.students.windows
        sizes = np.array([len(rows) for rows in pools.rows])[:, None]
        stayed = pools.count_until(np.where(windows.withdraws, windows.periods_enrolled, pools.grid.periods))
        left = pools.lowest(1 - stayed / sizes)
        left_overall = 1 - stayed.sum(axis=0) / sizes.sum()

        is_counted = at_most_in_each_part(pools.students, COUNTED_IN_A_COHORT)
        pools = replace(pools, rows=[rows[is_counted[rows]] for rows in pools.rows])
        samples = [pools.students.take(rows) for rows in pools.rows]
        single_shares = [
            [_share(is_single(table.data)) for table in count_tables(sample)] for sample in samples
        ]
        modes = range(len(pools.grid.axes))
        known_shares = [
            [_share(has_known_value(sample.counts, pools.grid, mode)) for mode in modes] for sample in samples
        ]
        known = pools.lowest(np.array(known_shares))
        steady, steady_cells = _steady_values(pools, samples, steady_modes)
        return cls(
            single_shares=pools.lowest(np.array(single_shares)).tolist(),
            known_shares=(known * (known > thresholds.USUALLY_FILLED_SHARE) * knows_activity).tolist(),
            left=left,
            left_overall=left_overall,
            steady=steady,
            steady_cells=steady_cells,
        )


def count_tables(students: Students) -> list[csr_array]:
    """List the students' counts by cell, and then their counts by period in each source."""
    return [students.counts, *(source.by_period for source in students.sources)]


def is_single(counts: np.ndarray) -> np.ndarray:
    """Tell which `counts` could not come from a log that is there twice or three times, such as 1 and 5."""
    remainders = counts % 6
    return (remainders == 1) | (remainders == 5)


def has_known_value(counts: csr_array, grid: Grid, mode: int) -> np.ndarray:
    """Tell for each stored entry of the student tensors whether its value of `mode` is in the vocabulary."""
    return grid.coordinate(counts.indices, mode) < grid.axes[mode].known_values


def _share(mask: np.ndarray) -> float:
    return float(mask.mean()) if len(mask) else np.nan


def _steady_values(pools: Pools, samples: list[Students], modes: list[int]) -> tuple[list[Value], np.ndarray]:
    """Work out `UsualCounts.steady` and `steady_cells`, from the students of each pool in `samples`."""
    grid = pools.grid
    by_value: dict[Value, np.ndarray] = {}
    for mode in modes:
        axis = grid.axes[mode]
        if axis.kind not in ("category", "bins"):
            continue
        # The commonest values of a category come first.
        values = min(axis.known_values, _MOST_STEADY_VALUES)
        cells = np.zeros((len(samples), values, grid.periods))
        for pool_cells, sample in zip(cells, samples, strict=True):
            positions = grid.coordinate(sample.counts.indices, mode)
            periods = grid.period(sample.counts.indices)
            is_counted = (positions < values) & (
                periods < per_entry(sample.counts, sample.windows.periods_enrolled)
            )
            flat = np.bincount((positions * grid.periods + periods)[is_counted], minlength=pool_cells.size)
            pool_cells += flat.reshape(pool_cells.shape)
        for position, lowest in enumerate(pools.lowest_by_period(cells)):
            if lowest.any():
                by_value[mode, position] = lowest
    return list(by_value), np.array(list(by_value.values()))
