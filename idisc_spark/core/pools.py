"""Training's cohorts in groups that are large enough to measure, and the figures of the quietest of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.ndimage import minimum_filter1d

from idisc_spark import thresholds

from .grid import Grid
from .rows import rows_by_group
from .students import Students


@dataclass(frozen=True)
class Pools:
    """Some training students in pools. A pool is one cohort, or several small ones together."""

    students: Students
    grid: Grid
    rows: list[np.ndarray]
    """The row numbers of each pool."""
    quantile: float = thresholds.QUIETEST_QUANTILE
    side: Literal["lower", "higher"] = "lower"
    """Which pool counts as the quietest, and which is taken where that quantile falls between two."""

    @classmethod
    def of(cls, students: Students, grid: Grid, smallest: int) -> Self:
        """Make a pool of each part, with small parts put together until they have `smallest` students.

        A remainder of fewer is dropped, unless it is all that there is.
        """
        full_pools = []
        pool: list[int] = []
        for rows in rows_by_group(students.part):
            pool += rows.tolist()
            if len(pool) >= smallest:
                full_pools.append(np.array(pool))
                pool = []
        return cls(students, grid, full_pools or [np.array(pool)])

    def at_the_median(self) -> Self:
        """Return the same pools, of which the median one now counts as the quietest."""
        return replace(self, quantile=0.5, side="higher")

    @cached_property
    def present(self) -> np.ndarray:
        """Of shape (pools, periods): how many students are enrolled in each period."""
        return self.count_until(self.students.windows.periods_enrolled)

    def count_until(self, periods: np.ndarray) -> np.ndarray:
        """Count each pool's students in each of their first `periods` periods, giving (pools, periods)."""
        return np.array(
            [count_present(np.zeros_like(pool), periods[pool], self.grid.periods)[0] for pool in self.rows]
        )

    def lowest(self, figures: np.ndarray) -> np.ndarray:
        """Take the quietest pool's figure along the first axis. NaN is passed over, or is 0 if all are."""
        figures = np.where(np.isnan(figures).all(axis=0), 0, figures)
        return np.nanquantile(figures, self.quantile, axis=0, method=self.side)

    def lowest_by_period(self, counted: np.ndarray) -> np.ndarray:
        """Turn counts of shape (pools, things, periods) into the quietest pool's count for each student.

        The result is (things, periods). It is 0 in a period in which no pool has enough students to tell.
        """
        present = np.where(self.present >= thresholds.SMALLEST_TYPICAL_COHORT, self.present, np.nan)
        lowest = self.lowest(counted / present[:, None, :])
        return self._least_nearby(lowest)

    def in_any_period(self, by_period: np.ndarray) -> np.ndarray:
        """Give every measured period of `lowest_by_period`'s result the figure of the quietest one."""
        is_measured = self._least_nearby(self.present.max(axis=0)) >= thresholds.SMALLEST_TYPICAL_COHORT
        if not is_measured.any():
            return by_period
        return by_period[..., is_measured].min(axis=-1, keepdims=True) * is_measured

    def _least_nearby(self, by_period: np.ndarray) -> np.ndarray:
        """Replace each period's figure by the least among its neighbours, along the last axis.

        Deadlines move by a period from year to year, and a weekend falls on any day of a course.
        """
        return minimum_filter1d(by_period, 7 if self.grid.unit in ("day", "hour") else 3, mode="nearest")


def in_courses(students: Students) -> Students:
    """Where no cohort is named, give a `part` of their own to the many students who share their dates.

    They are probably one course, whose feed can break by itself.
    """
    windows = students.windows
    if not len(students) or students.cohort[0] != "":
        return students
    dates = np.nan_to_num(windows.origin) + 1j * np.nan_to_num(windows.end)  # A pair that sorts quickly.
    course = students.part + np.unique(dates, return_inverse=True)[1] + 1
    _, course_index, sizes = np.unique(course, return_inverse=True, return_counts=True)
    is_large = sizes[course_index] >= thresholds.SMALLEST_COHORT_BY_PERIOD
    return replace(students, part=np.where(is_large, course, students.part))


def count_present(
    groups: np.ndarray, periods_present: np.ndarray, periods: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count the students of each group who are present in each period. The shape is (groups, periods).

    `groups` are numbered from 0, and a student is present in their first `periods_present` periods.
    With `weights`, (students,), those are summed instead.
    """
    shape = (groups.max() + 1, periods + 1)
    by_last_period = np.bincount(groups * shape[1] + periods_present, weights, shape[0] * shape[1])
    present_for_at_least = np.cumsum(by_last_period.reshape(shape)[:, ::-1], axis=1)[:, ::-1]
    return present_for_at_least[:, 1:]
