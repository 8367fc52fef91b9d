"""Coverage, which is how many students were active in each period, and the norms that a fit learns for it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.sparse import csr_array

from idisc_spark import thresholds

from .arrays import Array
from .grid import Grid
from .rows import rows_by_group
from .student_tensors import per_entry, row_range, sum_by_column
from .students import Students, chunk_rows

Value = tuple[int, int]
"""One value of a mode, as (mode, position on its axis)."""


@dataclass(frozen=True)
class Norms:
    """The coverage of training's quietest cohorts, against which a night's feed is judged."""

    watched: list[Value]
    """The values that are common enough to be watched as feeds of their own."""
    active: Array
    """Of shape (1 + watched, periods): the share active with any event, and then with each watched value."""
    reached: Array
    """Of shape (periods,): the share of students who have had any event by the end of each period."""
    optional: list[Value]
    """The watched values that a course may lack from its start, since classmates make up for that."""

    @classmethod
    def learn(cls, students: Students, grid: Grid, has_classmates: bool) -> Self | None:
        """Learn the norms from the training students, or return None if they are too few to show any."""
        if len(students) < thresholds.SMALLEST_TYPICAL_COHORT:
            return None
        shares = _common_values(students.counts, grid)
        watched = list(shares)
        minor = [value for value in watched if shares[value] < thresholds.VITAL_SHARE]
        if len(_pools(students, thresholds.SMALLEST_TYPICAL_COHORT)) < thresholds.FEWEST_COHORTS_TO_COMPARE:
            watched = [value for value in watched if value not in minor]
            minor = []
        active, reached = _coverage_quantile(students, grid, watched, thresholds.QUIETEST_QUANTILE, "lower")
        return cls(watched, active, reached, minor if has_classmates else [])

    @classmethod
    def for_screening(cls, students: Students, grid: Grid) -> Self:
        """Make norms by which to judge the training cohorts themselves: a fraction of the median cohort's.

        The quietest cohorts cannot set them here, as those may be the broken ones.
        """
        active, reached = _coverage_quantile(students, grid, [], 0.5, "higher")
        return cls([], thresholds.QUIET_SHARE * active, thresholds.QUIET_SHARE * reached, [])

    def share_reached(self, periods: np.ndarray) -> np.ndarray:
        """Return the share of students who should have had an event after each number of `periods`."""
        return np.concatenate([[0], self.reached])[periods]


def count_present(groups: np.ndarray, periods_present: np.ndarray, periods: int) -> np.ndarray:
    """Count the students of each group who are present in each period. The shape is (groups, periods).

    `groups` are numbered from 0, and a student is present in their first `periods_present` periods.
    """
    shape = (groups.max() + 1, periods + 1)
    by_last_period = np.bincount(groups * shape[1] + periods_present, minlength=shape[0] * shape[1])
    present_for_at_least = np.cumsum(by_last_period.reshape(shape)[:, ::-1], axis=1)[:, ::-1]
    return present_for_at_least[:, 1:]


def count_active(
    counts: csr_array, grid: Grid, watched: list[Value], groups: np.ndarray, periods_present: np.ndarray
) -> np.ndarray:
    """Count the students of each group who are present and active in each period.

    The shape is (1 + watched, groups, periods): first with any event, and then with each watched value.
    """
    totals = np.zeros((groups.max() + 1, 1 + len(watched), grid.periods), np.int32)
    for rows in chunk_rows(counts, grid.periods):
        chunk = row_range(counts, rows)
        entry_period = grid.period(chunk.indices)
        positions = {mode: grid.coordinate(chunk.indices, mode) for mode in {mode for mode, _ in watched}}
        selections = [np.ones(chunk.nnz, bool), *(positions[mode] == position for mode, position in watched)]
        # Of shape (students, 1 + watched, periods).
        is_active = np.stack(
            [sum_by_column(chunk, chosen, entry_period, grid.periods) for chosen in selections], 1
        )
        is_active &= np.arange(grid.periods) < periods_present[rows, None, None]
        students = np.arange(len(is_active))
        membership = csr_array(
            (np.ones(len(students), np.int32), (groups[rows], students)), (len(totals), len(students))
        )
        totals += (membership @ is_active.reshape(len(students), -1)).reshape(totals.shape)
    return totals.swapaxes(0, 1)


def _common_values(counts: csr_array, grid: Grid) -> dict[Value, float]:
    """Find the categories' values that are common enough to watch, each with its share of the events."""
    common: dict[Value, float] = {}
    for mode, axis in enumerate(grid.axes):
        if axis.kind == "category":
            shares = np.bincount(grid.coordinate(counts.indices, mode), counts.data) / counts.sum()
            # A value that nearly every event has is watched already, as the whole feed.
            is_watched = (shares >= thresholds.WATCHED_SHARE) & (shares < 1 - thresholds.OUTAGE_SHARE)
            common |= {(mode, position): shares[position] for position in np.flatnonzero(is_watched).tolist()}
    return common


def _coverage_quantile(
    students: Students, grid: Grid, watched: list[Value], quantile: float, side: Literal["lower", "higher"]
) -> tuple[np.ndarray, np.ndarray]:
    """Work out `Norms.active` and `Norms.reached`, as that `quantile` over the `_pools` in each period.

    Where the quantile falls between two pools, `side` says which is taken.
    """
    enrolled = students.windows.periods_enrolled
    periods = np.arange(grid.periods)

    def low_share(counted: list[np.ndarray], pools: list[np.ndarray]) -> np.ndarray:
        """Turn each pool's counts by period into shares, take their quantile, and then its local minimum."""
        present = np.array(
            [count_present(np.zeros_like(pool), enrolled[pool], len(periods)) for pool in pools]
        )
        shares = np.array(counted) / np.where(present >= thresholds.SMALLEST_TYPICAL_COHORT, present, np.nan)
        shares = np.where(np.isnan(shares).all(axis=0), 0, shares)
        low = np.nanquantile(shares, quantile, axis=0, method=side)
        # Deadlines move by a period from year to year, and a weekend falls on any day of a course.
        return minimum_filter1d(low, 7 if grid.unit in ("day", "hour") else 3, mode="nearest")

    large_pools = _pools(students, thresholds.SMALLEST_COHORT_BY_PERIOD)
    active = [
        count_active(students.counts[pool], grid, watched, np.zeros_like(pool), enrolled[pool])[:, 0]
        for pool in large_pools
    ]

    # Of those present in a period, the students who have been reached are all but those still silent.
    first_active = np.full(len(students), grid.periods)
    student_of_entry = per_entry(students.counts, np.arange(len(students)))
    np.minimum.at(first_active, student_of_entry, grid.period(students.counts.indices).astype(int))
    still_silent = np.minimum(enrolled, first_active)
    pools = _pools(students, thresholds.SMALLEST_TYPICAL_COHORT)
    reached = [
        count_present(np.zeros_like(pool), enrolled[pool], len(periods))
        - count_present(np.zeros_like(pool), still_silent[pool], len(periods))
        for pool in pools
    ]
    return low_share(active, large_pools), np.maximum.accumulate(low_share(reached, pools)[0])


def _pools(students: Students, smallest: int) -> list[np.ndarray]:
    """List the rows of each part, with small parts put together until they have `smallest` students.

    A remainder of fewer is dropped, unless it is all that there is.
    """
    full_pools = []
    pool: list[int] = []
    for rows in rows_by_group(students.part):
        pool += rows.tolist()
        if len(pool) >= smallest:
            full_pools.append(np.array(pool))
            pool = []
    return full_pools or [np.array(pool)]
