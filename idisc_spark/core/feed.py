"""Judge each cohort's feed by its coverage.

A stretch of periods is quiet where far fewer students were active than in the quietest cohorts of training.
It then counts for nothing, as a holiday should. If it is all but empty, and at either end, the feed is
broken.

A feed breaks on a date, so students who started on different dates are lined up by the calendar. A "slot" is
a period of that shared calendar. The cohorts' calendars are laid end to end, so that all can be judged at
once.

Throughout, a "cohort" is one of `Students.part`: a whole cohort, or a random share of a huge one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import pdtr

from idisc_spark import thresholds

from . import budget
from .comparisons import Accident, Comparison, compare_counts
from .coverage import Norms, count_active
from .grid import Grid, Value
from .pools import count_present, in_courses
from .rows import rows_by_group
from .student_tensors import per_entry, select_entries
from .students import Students

Problem = Literal["empty", "stopped", "late", "quiet"] | Accident


class Gap(NamedTuple):
    """A stretch in which one cohort had far too few active students, or in which its data met an accident."""

    problem: Problem
    value: Value | None
    """The watched value whose events are lacking, or None for all events."""
    first: float
    last: float
    """The instants at which it starts and ends."""
    rows: np.ndarray
    """The students whose complete periods it touches."""
    source: int | None = None
    """The one source whose events it is about, if any."""


class _Signal(NamedTuple):
    """One thing whose coverage is judged: all events, those with one value, or those of one source."""

    usual_share: np.ndarray
    """Of shape (periods,): the share of students who should be active with it."""
    lag: float | None
    value: Value | None = None
    source: int | None = None
    is_optional: bool = False
    """Whether a course may lack it from the start."""
    is_minor: bool = False
    """Whether it is too little of the log for a period to be skipped without it. It can still stop."""


@dataclass(frozen=True)
class Feed:
    """What `judge_feed` found for some students."""

    gaps: list[Gap]
    broken: np.ndarray
    """For each student, whether too little is known to score them."""
    first_slot: np.ndarray
    """The slot of each student's first period."""
    skipped_slots: np.ndarray
    """The slots that count for nothing, sorted."""
    comparisons: list[Comparison]

    def skipped_among(self, periods: np.ndarray) -> np.ndarray:
        """Count how many of each student's first `periods` periods count for nothing."""
        return _slots_within(self.skipped_slots, self.first_slot, periods)

    def without_skipped_periods(self, students: Students, elapsed: np.ndarray, grid: Grid) -> Students:
        """Return the students as if their course had paused for the periods that count for nothing.

        Events in those periods are dropped, later events move earlier, and the windows get shorter.

        `elapsed` is how many periods each student has completed.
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


@dataclass(frozen=True)
class _Calendars:
    """Some whole cohorts, laid end to end. `rows` and `first_slot` are by student, and the rest by cohort."""

    rows: np.ndarray
    """The students' row numbers, one cohort after another."""
    first_slot: np.ndarray
    row_bounds: np.ndarray
    slot_bounds: np.ndarray
    """Where each cohort's rows and slots begin, and then where the last one's end."""
    origin: np.ndarray
    step: np.ndarray
    """The instant at which a cohort's first slot begins, and the length of its slots."""

    @classmethod
    def of(cls, students: Students, rows: np.ndarray, periods: int, first_free_slot: int) -> Self:
        """Lay out the cohorts of `rows`, which are sorted by cohort, from `first_free_slot` on."""
        _, first_rows, cohort = np.unique(students.part[rows], return_index=True, return_inverse=True)
        start = students.windows.start[rows]
        step = students.windows.step[rows]
        origin = np.minimum.reduceat(start, first_rows)
        offsets = np.rint((start - origin[cohort]) / step).astype(int)
        slot_bounds = first_free_slot + np.append(
            0, np.cumsum(np.maximum.reduceat(offsets, first_rows) + periods)
        )
        row_bounds = np.append(first_rows, len(rows))
        longest_step = np.maximum.reduceat(step, first_rows)
        return cls(rows, slot_bounds[cohort] + offsets, row_bounds, slot_bounds, origin, longest_step)

    def instant(self, cohort: int, slot: int) -> float:
        """Return the instant at which one of a cohort's slots begins."""
        return float(self.origin[cohort] + self.step[cohort] * (slot - self.slot_bounds[cohort]))


def judge_feed(
    students: Students, elapsed: np.ndarray, grid: Grid, norms: Norms | None, lag: float | None
) -> Feed:
    """Find the gaps in each cohort's feed, within each student's `elapsed` complete periods.

    The students' counts must hold no later period. A silence of up to `lag` is no outage, and None stands for
    one step. With no `norms`, only a cohort with no event at all is broken.
    """
    if norms is not None and norms.by_course:
        students = in_courses(students)
    windows = students.windows
    periods_present = np.minimum(elapsed, windows.periods_enrolled)
    begun = np.flatnonzero(elapsed > 0)
    is_empty = _has_an_empty_log(students, begun, periods_present, norms)
    gaps = list(_gaps_of_whole_windows("empty", students, begun[is_empty], elapsed))

    # The students who are in no calendar get slots below 0, of which none is ever skipped.
    first_slot = np.full(len(students), -grid.periods)
    skipped_slots = [np.zeros(0, int)]
    if norms is not None:
        for calendars in _in_calendars(students, begun[~is_empty], grid.periods):
            first_slot[calendars.rows] = calendars.first_slot
            for gap, slots in _quiet_stretches(students, calendars, elapsed, grid, norms, lag):
                gaps.append(gap)
                skipped_slots.append(slots)

    broken = np.zeros(len(students), bool)
    for gap in gaps:
        broken[gap.rows] |= gap.problem != "quiet"
    comparisons = list(compare_counts(students, elapsed, grid, norms, _lag_of_values(students, lag)))
    for comparison in comparisons:
        rows = comparison.rows[~broken[comparison.rows]]
        for gap in _gaps_of_whole_windows(comparison.accident, students, rows, elapsed):
            gaps.append(gap._replace(source=comparison.source))
        broken[rows] = True
    gaps = [gap for gap in gaps if gap.problem != "quiet" or not broken[gap.rows].all()]
    skipped = np.unique(np.concatenate(skipped_slots))
    has_no_period_left = (elapsed > 0) & (_slots_within(skipped, first_slot, elapsed) >= elapsed)
    return Feed(gaps, broken | has_no_period_left, first_slot, skipped, comparisons)


def _gaps_of_whole_windows(
    problem: Problem, students: Students, rows: np.ndarray, elapsed: np.ndarray
) -> Iterator[Gap]:
    """Yield a gap for each cohort among the students in `rows`, which spans all their `elapsed` periods."""
    windows = students.windows
    for index in rows_by_group(students.part[rows]):
        members = rows[index]
        last = (windows.start[members] + elapsed[members] * windows.step[members]).max()
        yield Gap(problem, None, windows.start[members].min(), last, members)


def _has_an_empty_log(
    students: Students, rows: np.ndarray, periods_present: np.ndarray, norms: Norms | None
) -> np.ndarray:
    """Tell, for each of the row numbers `rows`, whether hardly any of that student's part has had an event.

    With `norms`, that is far fewer than expected. Without them, it is none at all in a large part of a named
    cohort, as format 1 had it.
    """
    cohort = np.unique(students.part[rows], return_inverse=True)[1]
    with_events = np.bincount(cohort, np.diff(students.counts.indptr)[rows] > 0)
    if norms is None:
        is_empty = (np.bincount(cohort) >= thresholds.SMALLEST_TYPICAL_COHORT) & (with_events == 0)
        return is_empty[cohort] & (students.cohort[rows] != "")
    expected = np.bincount(cohort, norms.share_reached(periods_present[rows]))
    can_tell = expected >= thresholds.FEWEST_EXPECTED_STUDENTS
    return (can_tell & (with_events <= thresholds.EMPTY_SHARE * expected))[cohort]


def _in_calendars(students: Students, rows: np.ndarray, periods: int) -> Iterator[_Calendars]:
    """Lay out the cohorts of the students in `rows`, as many whole cohorts at a time as memory allows."""
    rows = rows[np.argsort(students.part[rows], kind="stable")]
    cohort_starts = np.searchsorted(students.part[rows], students.part[rows])
    first_free_slot = 0
    for index in rows_by_group(cohort_starts * periods // budget.CHUNK_PERIODS):
        calendars = _Calendars.of(students, rows[index], periods, first_free_slot)
        first_free_slot = calendars.slot_bounds[-1]
        yield calendars


def _quiet_stretches(
    students: Students,
    calendars: _Calendars,
    elapsed: np.ndarray,
    grid: Grid,
    norms: Norms,
    lag: float | None,
) -> Iterator[tuple[Gap, np.ndarray]]:
    """Yield each quiet stretch in the `calendars` as a gap, with the slots that count for nothing."""
    rows = calendars.rows
    periods_present = np.minimum(elapsed[rows], students.windows.periods_enrolled[rows])
    # These three have shape (distinct first slots, periods), the last for each of the `_signals`.
    starts, start_index = np.unique(calendars.first_slot, return_inverse=True)
    slot_numbers = starts[:, None] + np.arange(grid.periods)
    present = count_present(start_index, periods_present, grid.periods)
    active = count_active(students.take(rows), grid, norms.watched, start_index, periods_present)

    # From here on, arrays have an entry for each slot in which any student is present.
    is_occupied = present > 0
    if not is_occupied.any():
        return
    slots, slot_index = np.unique(slot_numbers[is_occupied], return_inverse=True)
    slot_cohort = np.searchsorted(calendars.slot_bounds, slots, side="right") - 1
    is_first = np.diff(slot_cohort, prepend=-1) != 0
    is_last = np.diff(slot_cohort, append=-1) != 0
    present_by_slot = np.bincount(slot_index, present[is_occupied])
    is_wholly_quiet = np.zeros(len(slots), bool)
    # A model that was fitted on one table has no signal for each source.
    for signal, signal_active in zip(_signals(students, norms, lag), active, strict=False):
        expected = np.bincount(slot_index, (present * signal.usual_share)[is_occupied])
        observed = np.bincount(slot_index, signal_active[is_occupied])
        # Where all events are lacking, it is no news that each value's are.
        observed = np.where(is_wholly_quiet, present_by_slot, observed)
        runs = _quiet_runs(observed, expected, is_first, is_last)
        if signal.is_optional and runs:
            is_little_used = _is_little_used(observed, expected, slot_cohort)
            runs = [run for run in runs if not (is_first[run.start] or is_little_used[run.start])]
        for run in runs:
            cohort = slot_cohort[run.start]
            first = calendars.instant(cohort, slots[run.start])
            last = calendars.instant(cohort, slots[run.stop - 1] + 1)
            ends = is_first[run.start], is_last[run.stop - 1]
            step = calendars.step[cohort]
            problem = _problem(observed[run], expected[run], ends, last - first, step, signal.lag)
            if signal.is_minor and problem != "stopped":
                continue
            skipped = slots[run][expected[run] > 0]
            members = slice(*calendars.row_bounds[cohort : cohort + 2])
            is_touched = _slots_within(skipped, calendars.first_slot[members], elapsed[rows[members]]) > 0
            yield Gap(problem, signal.value, first, last, rows[members][is_touched], signal.source), skipped
            if signal.value is None and signal.source is None:
                is_wholly_quiet[run] = expected[run] > 0


def _signals(students: Students, norms: Norms, lag: float | None) -> Iterator[_Signal]:
    """Yield each signal whose coverage is judged: all events, each watched value, and then each source.

    That is the order in which `count_active` counts them. A model of one table has no norms for sources.
    """
    yield _Signal(norms.active[0], lag)
    for value, usual_share in zip(norms.watched, norms.active[1:], strict=True):
        yield _Signal(usual_share, _lag_of_values(students, lag), value, is_optional=value in norms.optional)
    for index, (usual, source) in enumerate(zip(norms.sources, students.sources, strict=False)):
        yield _Signal(
            usual.active,
            float(np.nanmax(source.lag)),
            source=index,
            is_optional=usual.share < thresholds.VITAL_SHARE,
            is_minor=usual.share < thresholds.WATCHED_SHARE,
        )


def _lag_of_values(students: Students, lag: float | None) -> float | None:
    """Return how long one value may be lacking: as long as the slowest source, which may be its only one."""
    return max((float(np.fmax.reduce(source.lag, initial=0)) for source in students.sources), default=lag)


def _is_little_used(observed: np.ndarray, expected: np.ndarray, slot_cohort: np.ndarray) -> np.ndarray:
    """Tell for each slot whether its cohort had well under the expected use of a value, while it had any.

    Each array has an entry for each slot: the students active with the value, those expected, and the cohort.
    """
    index = np.arange(len(observed))
    last_in_use = np.full(slot_cohort[-1] + 1, -1)
    np.maximum.at(last_in_use, slot_cohort, np.where(observed > 0, index, -1))
    expected_while_in_use = np.bincount(slot_cohort, expected * (index <= last_in_use[slot_cohort]))
    return (np.bincount(slot_cohort, observed) <= thresholds.LITTLE_USE_SHARE * expected_while_in_use)[
        slot_cohort
    ]


def _quiet_runs(
    observed: np.ndarray, expected: np.ndarray, is_first: np.ndarray, is_last: np.ndarray
) -> list[slice]:
    """Find the runs of slots with far fewer active students than expected, and too few for chance.

    `is_first` and `is_last` mark the ends of each cohort's slots, which no run crosses.

    `observed` and `expected` count the active students in each slot, and the runs are slices of them.
    """
    quiet_level = thresholds.QUIET_SHARE * expected
    # Without the standard deviation, chance would break a long quiet stretch into pieces.
    is_low = observed <= quiet_level + np.sqrt(quiet_level)
    starts = np.flatnonzero(is_low & (is_first | ~np.roll(is_low, 1)))
    stops = np.flatnonzero(is_low & (is_last | ~np.roll(is_low, -1))) + 1
    run_observed = np.add.reduceat(observed * is_low, starts)
    run_expected = np.add.reduceat(expected * is_low, starts)
    # Could a Poisson count be so low, even in a cohort that is less active than expected?
    chance = pdtr(run_observed, thresholds.QUIET_TEST_ACTIVITY * run_expected)
    is_quiet = chance < thresholds.QUIET_BY_CHANCE
    return list(map(slice, starts[is_quiet].tolist(), stops[is_quiet].tolist()))


def _problem(
    observed: np.ndarray,
    expected: np.ndarray,
    ends: tuple[bool, bool],
    length: float,
    step: float,
    lag: float | None,
) -> Problem:
    """Name a quiet run of slots by how empty it is, how long it lasts, and where it lies.

    `ends` tells whether it is at the start of its cohort's slots, and whether it is at their end.
    """
    is_at_start, is_at_end = ends
    lag = step if lag is None else lag
    if is_at_start and is_at_end:
        return "empty"
    # One stray student does not show that a feed is alive.
    is_outage = observed.sum() <= max(1, thresholds.OUTAGE_SHARE * expected.sum())
    if is_outage and is_at_end and length > lag:
        return "stopped"
    if is_outage and is_at_start and length > min(lag, thresholds.SLOW_START_PERIODS * step):
        return "late"
    return "quiet"


def _slots_within(slots: np.ndarray, first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Count how many of the sorted `slots` lie in each range of `count` slots from `first`."""
    return np.searchsorted(slots, first + count) - np.searchsorted(slots, first)
