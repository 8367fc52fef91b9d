"""Judge each cohort's feed by its coverage.

A stretch of periods is quiet where far fewer students were active than in the quietest cohorts of training.
It then counts for nothing, as a holiday should. If it is all but empty, and at either end, the feed is
broken.

A feed breaks on a date, so students who started on different dates are lined up by the calendar. A "slot" is
a period of that shared calendar, counted from the cohort's earliest start.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import pdtr

from idisc_spark import thresholds

from .coverage import Norms, Value, count_active, count_present
from .grid import Grid
from .rows import rows_by_group
from .student_tensors import per_entry, select_entries
from .students import Students

Problem = Literal["empty", "stopped", "late", "quiet"]


class Gap(NamedTuple):
    """A stretch in which one cohort had far too few active students."""

    problem: Problem
    value: Value | None
    """The watched value whose events are lacking, or None for all events."""
    first: float
    last: float
    """The instants at which it starts and ends."""
    rows: np.ndarray
    """The students whose complete periods it touches."""


@dataclass(frozen=True)
class Feed:
    """What `judge_feed` found for some students."""

    gaps: list[Gap]
    broken: np.ndarray
    """For each student, whether too little is known to score them."""
    first_slot: np.ndarray
    """The slot of each student's first period. The cohorts' calendars are laid end to end."""
    skipped_slots: np.ndarray
    """The slots that count for nothing, sorted."""

    def skipped_among(self, periods: np.ndarray) -> np.ndarray:
        """Count how many of each student's first `periods` periods count for nothing."""
        return _slots_within(self.skipped_slots, self.first_slot, periods)

    def without_skipped_periods(self, students: Students, elapsed: np.ndarray, grid: Grid) -> Students:
        """Return the students as if their course had paused for the periods that count for nothing.

        Events in those periods are dropped, later events move earlier, and the windows get shorter.
        """
        if not len(self.skipped_slots):
            return students
        counts = students.counts
        slots = per_entry(counts, self.first_slot) + grid.period(counts.indices)
        counts = select_entries(counts, ~np.isin(slots, self.skipped_slots))
        first_slots = per_entry(counts, self.first_slot)
        skipped_before = _slots_within(self.skipped_slots, first_slots, grid.period(counts.indices))
        counts.indices -= (skipped_before * grid.period_stride).astype(counts.indices.dtype)

        def shortened(periods: np.ndarray) -> np.ndarray:
            return periods - self.skipped_among(np.minimum(periods, elapsed))

        windows = replace(
            students.windows,
            periods=shortened(students.windows.periods),
            periods_enrolled=shortened(students.windows.periods_enrolled),
        )
        return replace(students, counts=counts, windows=windows)


def judge_feed(
    students: Students, elapsed: np.ndarray, grid: Grid, norms: Norms | None, lag: float | None
) -> Feed:
    """Find the gaps in each cohort's feed, within each student's `elapsed` complete periods.

    The students' counts must hold no later period. A silence of up to `lag` is no outage, and None stands for
    one step. With no `norms`, only a cohort with no event at all is broken.
    """
    windows = students.windows
    periods_present = np.minimum(elapsed, windows.periods_enrolled)
    begun = np.flatnonzero(elapsed > 0)
    is_empty, may_be_quiet = _screen_cohorts(students, begun, periods_present, norms)

    gaps = []
    broken = np.zeros(len(students), bool)
    for index in rows_by_group(students.part[is_empty]):
        rows = is_empty[index]
        last = (windows.start[rows] + elapsed[rows] * windows.step[rows]).max()
        gaps.append(Gap("empty", None, windows.start[rows].min(), last, rows))
        broken[rows] = True

    first_slot = np.full(len(students), -grid.periods)
    skipped_slots = [np.zeros(0, int)]
    next_free_slot = 0
    for index in rows_by_group(students.part[may_be_quiet]):
        assert norms is not None
        rows = may_be_quiet[index]
        offsets = np.rint((windows.start[rows] - windows.start[rows].min()) / windows.step[rows]).astype(int)
        cohort_gaps = []
        for problem, value, first, last, slots in _quiet_stretches(
            students, rows, offsets, periods_present[rows], grid, norms, lag
        ):
            touched = rows[_slots_within(slots, offsets, elapsed[rows]) > 0]
            cohort_gaps.append(Gap(problem, value, first, last, touched))
            broken[touched] |= problem != "quiet"
            skipped_slots.append(next_free_slot + slots)
        gaps += [gap for gap in cohort_gaps if gap.problem != "quiet" or not broken[gap.rows].all()]
        first_slot[rows] = next_free_slot + offsets
        next_free_slot += offsets.max() + grid.periods

    skipped = np.unique(np.concatenate(skipped_slots))
    has_no_period_left = (elapsed > 0) & (_slots_within(skipped, first_slot, elapsed) >= elapsed)
    return Feed(gaps, broken | has_no_period_left, first_slot, skipped)


def _screen_cohorts(
    students: Students, begun: np.ndarray, periods_present: np.ndarray, norms: Norms | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pick from the rows `begun` those whose cohort's log is empty, and those whose cohort could be quiet.

    A cohort so small that even total silence could be chance is in neither, which spares a search of each.
    """
    cohort = np.unique(students.part[begun], return_inverse=True)[1]
    has_events = np.diff(students.counts.indptr)[begun] > 0
    with_events = np.bincount(cohort, has_events)
    if norms is None:
        is_empty = (np.bincount(cohort) >= thresholds.SMALLEST_TYPICAL_COHORT) & (with_events == 0)
        return begun[is_empty[cohort] & (students.cohort[begun] != "")], begun[:0]

    expected = np.bincount(cohort, norms.share_reached(periods_present[begun]))
    is_empty = (expected >= thresholds.FEWEST_EXPECTED_STUDENTS) & (
        with_events <= thresholds.EMPTY_SHARE * expected
    )
    active_periods_by = np.concatenate([[0], np.cumsum(norms.active.max(axis=0))])
    expected_active_periods = np.bincount(cohort, active_periods_by[periods_present[begun]])
    may_be_quiet = ~is_empty & _is_beyond_chance(np.zeros(len(expected)), expected_active_periods)
    return begun[is_empty[cohort]], begun[may_be_quiet[cohort]]


def _quiet_stretches(
    students: Students,
    rows: np.ndarray,
    offsets: np.ndarray,
    periods_present: np.ndarray,
    grid: Grid,
    norms: Norms,
    lag: float | None,
) -> Iterator[tuple[Problem, Value | None, float, float, np.ndarray]]:
    """Yield the quiet stretches of the cohort in `rows`, whose first periods are in the slots `offsets`.

    Each is its problem, the watched value that is lacking, its first and last instant, and its slots.
    """
    origin = students.windows.start[rows].min()
    step = students.windows.step[rows].max()
    lag = step if lag is None else lag

    # These three have shape (distinct starts, periods), the last for all events and each watched value.
    starts, start_index = np.unique(offsets, return_inverse=True)
    slot_numbers = starts[:, None] + np.arange(grid.periods)
    present = count_present(start_index, periods_present, grid.periods)
    active = count_active(students.counts[rows], grid, norms.watched, start_index, periods_present)

    is_occupied = present > 0
    slots, slot_index = np.unique(slot_numbers[is_occupied], return_inverse=True)
    present_by_slot = np.bincount(slot_index, present[is_occupied])
    is_wholly_quiet = np.zeros(len(slots), bool)
    for value, value_active, usual_share in zip([None, *norms.watched], active, norms.active, strict=True):
        expected = np.bincount(slot_index, (present * usual_share)[is_occupied])
        observed = np.bincount(slot_index, value_active[is_occupied])
        # Where all events are lacking, it is no news that each value's are.
        observed = np.where(is_wholly_quiet, present_by_slot, observed)
        is_optional = value in norms.optional
        if is_optional and _is_little_used(observed, expected):
            continue
        for run in _quiet_runs(observed, expected):
            if is_optional and run.start == 0:
                continue
            first = origin + step * slots[run.start]
            last = origin + step * (slots[run.stop - 1] + 1)
            problem = _problem(run, observed, expected, last - first, step, lag)
            yield problem, value, first, last, slots[run][expected[run] > 0]
            if value is None:
                is_wholly_quiet[run] = expected[run] > 0


def _is_little_used(observed: np.ndarray, expected: np.ndarray) -> bool:
    """Tell whether a course had well under the expected use of a value, up to the last slot with any."""
    slots_in_use = len(np.trim_zeros(observed, "b"))
    return bool(observed.sum() <= thresholds.LITTLE_USE_SHARE * expected[:slots_in_use].sum())


def _quiet_runs(observed: np.ndarray, expected: np.ndarray) -> list[slice]:
    """Find the runs of slots with far fewer active students than expected, and too few for chance."""
    quiet_level = thresholds.QUIET_SHARE * expected
    # Without the standard deviation, chance would break a long quiet stretch into pieces.
    is_low = observed <= quiet_level + np.sqrt(quiet_level)
    if not (is_low & (expected > 0)).any():
        return []
    bounds = np.flatnonzero(np.diff(is_low, prepend=False, append=False)).reshape(-1, 2)

    def sum_of_each_run(values: np.ndarray) -> np.ndarray:
        before = np.concatenate([[0], np.cumsum(values)])
        return before[bounds[:, 1]] - before[bounds[:, 0]]

    is_quiet = _is_beyond_chance(sum_of_each_run(observed), sum_of_each_run(expected))
    return [slice(start, stop) for start, stop in bounds[is_quiet].tolist()]


def _is_beyond_chance(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Tell whether a Poisson count would hardly ever be as low as `observed`, even in a quieter cohort."""
    return pdtr(observed.round(), thresholds.QUIET_TEST_ACTIVITY * expected) < thresholds.QUIET_BY_CHANCE


def _problem(
    run: slice, observed: np.ndarray, expected: np.ndarray, length: float, step: float, lag: float
) -> Problem:
    """Name a quiet `run` of slots, which lasts for `length`, by where it lies and how empty it is."""
    is_at_start = run.start == 0
    is_at_end = run.stop == len(observed)
    if is_at_start and is_at_end:
        return "empty"
    # One stray student does not show that a feed is alive.
    is_outage = observed[run].sum() <= max(1, thresholds.OUTAGE_SHARE * expected[run].sum())
    if is_outage and is_at_end and length > lag:
        return "stopped"
    if is_outage and is_at_start and length > min(lag, thresholds.SLOW_START_PERIODS * step):
        return "late"
    return "quiet"


def _slots_within(slots: np.ndarray, first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Count how many of the sorted `slots` lie in each range of `count` slots from `first`."""
    return np.searchsorted(slots, first + count) - np.searchsorted(slots, first)
