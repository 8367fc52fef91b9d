"""Coverage, which is how many students were active in each period, and the norms that a fit learns for it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark import thresholds

from .arrays import Array
from .grid import Grid, Value
from .pools import Pools, in_courses
from .student_tensors import per_entry, row_range, sum_by_column
from .students import Students, chunk_rows
from .usual_counts import UsualCounts


@dataclass(frozen=True)
class SourceNorms:
    """The coverage of one of several sources of events in training's quietest cohorts."""

    active: Array
    """Of shape (periods,): the share of students with an event from it."""
    reached: Array
    """Of shape (periods,): the share who have had any event from it by the end of each period."""
    share: float
    """Its share of training's events."""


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

    # A model of format 2 has none of the following.
    sources: list[SourceNorms] = field(default_factory=list)
    usual: UsualCounts | None = None
    by_course: bool = False
    """Whether students with no cohort are judged `in_courses`, as those of training were."""

    @classmethod
    def learn(
        cls, students: Students, grid: Grid, has_classmates: bool, source_modes: tuple[int, ...] = ()
    ) -> Self | None:
        """Learn the norms from the training students, or return None if they are too few to show any.

        `source_modes` are the modes whose values are the sources' names, which are not watched twice.
        """
        if len(students) < thresholds.SMALLEST_TYPICAL_COHORT:
            return None
        students = in_courses(students)
        pools = Pools.of(students, grid, thresholds.SMALLEST_TYPICAL_COHORT)
        large_pools = Pools.of(students, grid, thresholds.SMALLEST_COHORT_BY_PERIOD)
        has_many_cohorts = len(pools.rows) >= thresholds.FEWEST_COHORTS_TO_COMPARE

        modes = [mode for mode in range(len(grid.axes)) if mode not in source_modes]
        shares = _common_values(students.counts, grid, modes)
        minor = [value for value in shares if shares[value] < thresholds.VITAL_SHARE]
        watched = [value for value in shares if has_many_cohorts or value not in minor]
        active = _lowest_active(large_pools, watched)
        reached = _lowest_reached_in_any_source(pools)
        events = students.counts.sum()
        sources = []
        for source, source_active in zip(students.sources, active[1 + len(watched) :], strict=True):
            source_reached = _lowest_reached(large_pools, source.by_period, source.by_period.indices)
            if not has_many_cohorts:
                source_active, source_reached = _for_any_course(large_pools, source_active, source_reached)
            sources.append(SourceNorms(source_active, source_reached, float(source.by_period.sum() / events)))
        active = active[: 1 + len(watched)]
        if not has_many_cohorts:
            active, reached = _for_any_course(large_pools, active, reached)
        knows_activity = has_many_cohorts or bool(active.any())

        return cls(
            watched=watched,
            active=active,
            reached=reached,
            optional=minor if has_classmates and has_many_cohorts else [],
            sources=sources,
            usual=UsualCounts.learn(large_pools, modes if has_many_cohorts else [], knows_activity),
            by_course=True,
        )

    @classmethod
    def for_screening(cls, students: Students, grid: Grid) -> Self:
        """Make norms by which to judge the training cohorts themselves: a fraction of the median cohort's.

        The quietest cohorts cannot set them here, as those may be the broken ones.
        """
        pools = Pools.of(students, grid, thresholds.SMALLEST_TYPICAL_COHORT).at_the_median()
        large_pools = Pools.of(students, grid, thresholds.SMALLEST_COHORT_BY_PERIOD).at_the_median()
        active = _lowest_active(large_pools, [])[:1]
        reached = _lowest_reached_in_any_source(pools)
        return cls([], thresholds.QUIET_SHARE * active, thresholds.QUIET_SHARE * reached, [])

    def share_reached(self, periods: np.ndarray) -> np.ndarray:
        """Return the share of students who should have had an event after each number of `periods`."""
        return np.concatenate([[0], self.reached])[periods]


def count_active(
    students: Students, grid: Grid, watched: list[Value], groups: np.ndarray, periods_present: np.ndarray
) -> np.ndarray:
    """Count the students of each group who are present and active in each period.

    The shape is (1 + watched + sources, groups, periods): first with any event, then with each watched value,
    and then in each source. `groups` numbers each student's group from 0.
    """
    counts = students.counts
    totals = np.zeros((groups.max() + 1, 1 + len(watched) + len(students.sources), grid.periods), np.int32)
    for rows in chunk_rows(counts, grid.periods):
        chunk = row_range(counts, rows)
        entry_period = grid.period(chunk.indices)
        positions = {mode: grid.coordinate(chunk.indices, mode) for mode in {mode for mode, _ in watched}}
        selections = [np.ones(chunk.nnz, bool), *(positions[mode] == position for mode, position in watched)]
        layers = [sum_by_column(chunk, chosen, entry_period, grid.periods) for chosen in selections]
        layers += [row_range(source.by_period, rows).toarray() > 0 for source in students.sources]
        # Of shape (students, layers, periods).
        is_active = np.stack(layers, 1) & (np.arange(grid.periods) < periods_present[rows, None, None])
        size = len(is_active)
        membership = csr_array(
            (np.ones(size, np.int32), (groups[rows], np.arange(size))), (len(totals), size)
        )
        totals += (membership @ is_active.reshape(size, -1)).reshape(totals.shape)
    return totals.swapaxes(0, 1)


def _for_any_course(pools: Pools, active: np.ndarray, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Loosen the shares `active` and `reached` of only a course or two, so that they hold for any other.

    Another course has its deadlines at other times, so any period may be like the quietest here. Where events
    come only at deadlines, nothing can be expected at all. Both arrays have the periods as their last axis.
    """
    active = pools.in_any_period(active)
    two_period_rises = reached[2:] - reached[:-2]
    starts_at_a_deadline = (
        reached[0] < thresholds.STRAY_REACHED_SHARE
        and two_period_rises.max(initial=0) >= thresholds.DEADLINE_REACHED_SHARE
    )
    active = active * (active >= thresholds.STEADY_ACTIVE_SHARE) * (not starts_at_a_deadline)
    return active, reached * active.any()


def _common_values(counts: csr_array, grid: Grid, modes: list[int]) -> dict[Value, float]:
    """Find the values of the categories among `modes` that are common enough to watch, with their shares."""
    common: dict[Value, float] = {}
    for mode in modes:
        if grid.axes[mode].kind == "category":
            shares = np.bincount(grid.coordinate(counts.indices, mode), counts.data) / counts.sum()
            # A value that nearly every event has is watched already, as the whole feed.
            is_watched = (shares >= thresholds.WATCHED_SHARE) & (shares < 1 - thresholds.OUTAGE_SHARE)
            common |= {(mode, position): shares[position] for position in np.flatnonzero(is_watched).tolist()}
    return common


def _lowest_active(pools: Pools, watched: list[Value]) -> np.ndarray:
    """Work out the share of the quietest pool that is active: (1 + watched + sources, periods)."""
    students = pools.students
    # Those in no pool are counted as one more group, which is then left off.
    groups = np.full(len(students), len(pools.rows))
    for index, rows in enumerate(pools.rows):
        groups[rows] = index
    active = count_active(students, pools.grid, watched, groups, students.windows.periods_enrolled)
    return pools.lowest_by_period(active.swapaxes(0, 1)[: len(pools.rows)])


def _lowest_reached_in_any_source(pools: Pools) -> np.ndarray:
    """Work out `Norms.reached`. It is 0 for as long as only stray students have had an event."""
    counts = pools.students.counts
    reached = _lowest_reached(pools, counts, pools.grid.period(counts.indices))
    return reached * (reached >= thresholds.STRAY_REACHED_SHARE)


def _lowest_reached(pools: Pools, events: csr_array, entry_period: np.ndarray) -> np.ndarray:
    """Work out the share of the quietest pool that has had any of the `events` by each period: (periods,).

    `events` has a row for each student, and `entry_period` is the period of each of its stored entries.
    """
    students = pools.students
    first_active = np.full(len(students), pools.grid.periods)
    np.minimum.at(first_active, per_entry(events, np.arange(len(students))), entry_period.astype(int))
    # Of those present in a period, the students who have been reached are all but those still silent.
    still_silent = pools.count_until(np.minimum(students.windows.periods_enrolled, first_active))
    return np.maximum.accumulate(pools.lowest_by_period((pools.present - still_silent)[:, None])[0])
