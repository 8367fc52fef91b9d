"""The one rule for an accident to the tables: a count falls far short of what is expected of it.

What is expected comes from training, or from a stored night. A cohort whose own count falls short is
`no_data`. The counts are also added up over all cohorts, and where that sum falls short the run is refused.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from idisc_spark import thresholds

from .coverage import Norms
from .grid import Grid
from .sampling import at_most_in_each_part
from .student_tensors import cut, per_entry
from .students import Students
from .usual_counts import COUNTED_IN_A_COHORT, UsualCounts, count_tables, has_known_value, is_single

Accident = Literal[
    "doubled",
    "unfamiliar",
    "no exits",
    "idle",
    "source empty",
    "value stopped",
    "cut",
    "lost",
    "shrunk since",
    "doubled since",
    "exits gone since",
]

_SHARES: dict[Accident, float] = {
    "idle": thresholds.ACTIVE_STUDENTS_SHARE,
    "shrunk since": thresholds.SHRUNK_LOG_SHARE,
    "doubled since": thresholds.NOT_DOUBLED_SHARE,
}
_NOBODY = np.zeros(0, int)


class Comparison(NamedTuple):
    """One count in some cohorts, beside what is expected of it."""

    accident: Accident
    """What has happened if it falls short."""
    found: float
    expected: float
    """Both are summed over the cohorts. They are 0 for an accident that befalls only some students."""
    rows: np.ndarray
    """The row numbers of the students whose own cohort, or own count, falls short."""
    mode: int | None = None
    position: int | None = None
    source: int | None = None
    """What the count is of, where it is not of all events: a mode, one value of it, or a source."""


def falls_short(
    found: np.ndarray | float, expected: np.ndarray | float, share: float = thresholds.NEXT_TO_NONE_SHARE
) -> np.ndarray:
    """Tell whether a count is under `share` of what is expected, and by too many to be chance."""
    return np.less_equal(found, share * expected) & (expected - found >= thresholds.FEWEST_MISSING)


def has_happened(accident: Accident, found: np.ndarray | float, expected: np.ndarray | float) -> np.ndarray:
    """Tell whether the count that shows this `accident` falls short, by that accident's own share."""
    return falls_short(found, expected, _SHARES.get(accident, thresholds.NEXT_TO_NONE_SHARE))


def compare_counts(
    students: Students, elapsed: np.ndarray, grid: Grid, norms: Norms | None, lag: float | None
) -> Iterator[Comparison]:
    """Compare the counts in the students' `elapsed` periods with training's, and with a stored night's.

    `lag` is how long a feed may be silent, or None for one step.
    """
    if students.is_cut is not None:
        yield Comparison("cut", 0, 0, np.flatnonzero(students.is_cut & (elapsed > 0)))
    if students.stored is not None:
        yield from _with_stored_night(students, grid)
    if norms is None or norms.usual is None or not len(students):
        return
    cohort = np.unique(students.part, return_inverse=True)[1]
    yield _exits(students, cohort, elapsed, norms.usual)
    yield from _students_with_events(students, cohort, elapsed, norms)
    yield from _kinds_of_cells(students, cohort, elapsed, grid, norms.usual)
    yield from _steady_values(students, elapsed, grid, norms.usual, lag)


def _first_half(periods: np.ndarray) -> np.ndarray:
    """Halve a number of periods, rounding up. What training showed by then can safely be expected by now."""
    return (periods + 1) // 2


def _exits(students: Students, cohort: np.ndarray, elapsed: np.ndarray, usual: UsualCounts) -> Comparison:
    """Compare the students who have an exit date with those who had left by now in training."""
    # Withdrawals can take a while to reach the roster.
    periods = _first_half(elapsed)
    found = np.bincount(cohort, ~np.isnan(students.windows.exit))
    expected = np.bincount(cohort, np.append(0, usual.left)[periods])
    rows = np.flatnonzero((falls_short(found, expected) & (found == 0))[cohort])
    return Comparison("no exits", found.sum(), np.append(0, usual.left_overall)[periods].sum(), rows)


def _students_with_events(
    students: Students, cohort: np.ndarray, elapsed: np.ndarray, norms: Norms
) -> Iterator[Comparison]:
    """Count the students with any event in each source and, where no cohort is named, in the whole log.

    With no cohort, a course whose feed is lost shows only as more idle students than there should be.
    """
    present = np.minimum(elapsed, students.windows.periods_enrolled)
    # A model that was fitted on one table has no norms for each source.
    for index, (source, usual) in enumerate(zip(students.sources, norms.sources, strict=False)):
        expected = np.append(0, usual.reached)[_first_half(present)].sum()
        found = (np.diff(source.by_period.indptr) > 0).sum()
        yield Comparison("source empty", found, expected, _NOBODY, source=index)

    if students.cohort[0] == "":
        chance_of_events = norms.share_reached(present)
        is_compared = chance_of_events >= thresholds.MOSTLY_REACHED_SHARE
        has_events = np.diff(students.counts.indptr) > 0
        active = np.bincount(cohort, has_events & is_compared)
        expected = np.bincount(cohort, chance_of_events * is_compared)
        is_doubtful = has_happened("idle", active, expected)[cohort] & ~has_events & (elapsed > 0)
        yield Comparison("idle", active.sum(), expected.sum(), np.flatnonzero(is_doubtful))


def _kinds_of_cells(
    students: Students, cohort: np.ndarray, elapsed: np.ndarray, grid: Grid, usual: UsualCounts
) -> Iterator[Comparison]:
    """Count the cells that a repeated log could not have, and those with a value that the model knows.

    `cohort` numbers each student's cohort from 0. Only a sample of a large cohort is counted.
    """

    def in_cohorts(is_short: np.ndarray) -> np.ndarray:
        return np.flatnonzero(is_short[cohort] & (elapsed > 0))

    counted = np.flatnonzero(at_most_in_each_part(students, COUNTED_IN_A_COHORT))
    sample = students.take(counted)
    shape = (cohort.max() + 1, grid.periods)
    # The first table is of all the events, and the rest are of each source, if the model knows any.
    for index, (table, share) in enumerate(zip(count_tables(sample), usual.single_shares, strict=False)):
        periods = table.indices if index else grid.period(table.indices)
        is_complete = periods < per_entry(table, elapsed[counted])
        slots = per_entry(table, cohort[counted]) * grid.periods + periods
        # Both have shape (cohorts, periods).
        expected = share * np.bincount(slots, is_complete, np.prod(shape)).reshape(shape)
        found = np.bincount(slots, is_complete & is_single(table.data), np.prod(shape)).reshape(shape)
        is_short = falls_short(found, expected).any(axis=1) | falls_short(found.sum(1), expected.sum(1))
        source = index - 1 if index else None
        yield Comparison("doubled", found.sum(), expected.sum(), in_cohorts(is_short), source=source)

    entry_cohort = per_entry(sample.counts, cohort[counted])
    cells = np.bincount(entry_cohort, minlength=shape[0])
    for mode, share in enumerate(usual.known_shares):
        if grid.axes[mode].kind in ("category", "bins") and share:
            known = np.bincount(entry_cohort, has_known_value(sample.counts, grid, mode), shape[0])
            is_short = falls_short(known, share * cells)
            yield Comparison("unfamiliar", known.sum(), share * cells.sum(), in_cohorts(is_short), mode)


def _steady_values(
    students: Students, elapsed: np.ndarray, grid: Grid, usual: UsualCounts, lag: float | None
) -> Iterator[Comparison]:
    """Count each steady value in the latest periods, and each sparse column in all of them.

    The latest are the fewest that last longer than `lag`. One course may well give up a tool, so no cohort is
    judged by itself. Nor is a value expected of students who have never used it.
    """
    if not usual.steady:
        return
    windows = students.windows
    latest = 2 if lag is None else np.floor(lag / np.nan_to_num(windows.step, nan=1)).astype(int) + 1
    earlier = np.maximum(elapsed - latest, 0)
    present = np.minimum(elapsed, windows.periods_enrolled)
    counts = students.counts
    is_latest = grid.period(counts.indices) >= per_entry(counts, earlier)
    by_now = np.cumsum(np.pad(usual.steady_cells, [(0, 0), (1, 0)]), axis=1)
    expected_so_far = _sum_at(by_now, present)
    expected_latest = expected_so_far - _sum_at(by_now, np.minimum(earlier, present))

    for mode in sorted({mode for mode, _ in usual.steady}):
        size = grid.shape[mode]
        cells = np.bincount(grid.coordinate(counts.indices, mode) + size * is_latest, minlength=2 * size)
        cells_before, cells_latest = cells.reshape(2, size)
        positions = {index: value[1] for index, value in enumerate(usual.steady) if value[0] == mode}
        # In a holiday every value is rare.
        activity = min(1, cells_latest.sum() / max(expected_latest[list(positions)].sum(), 1))
        for index, position in positions.items():
            expected = activity * expected_latest[index] * bool(cells_before[position])
            yield Comparison("value stopped", cells_latest[position], expected, _NOBODY, mode, position)
        if not usual.known_shares[mode]:
            known = (cells_before + cells_latest)[: grid.axes[mode].known_values].sum()
            yield Comparison("unfamiliar", known, expected_so_far[list(positions)].sum(), _NOBODY, mode)


def _sum_at(by_periods: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Sum the column of `by_periods`, (things, periods + 1), that each student's `periods` chooses."""
    return by_periods @ np.bincount(periods, minlength=by_periods.shape[1])


def _with_stored_night(students: Students, grid: Grid) -> Iterator[Comparison]:
    """Compare each student's events with those that a stored night counted in the very same periods.

    Also compare the students who had left by that night with those of them who still have an exit date.
    """
    stored = students.stored
    assert stored is not None
    windows = students.windows
    periods_then = windows.periods_complete(stored.as_of)
    # With fewer periods, the student's dates have changed, or the key now stands for another course. The
    # events of a course that was already over may have been archived.
    was_running = (periods_then >= stored.periods) & (periods_then < windows.periods)
    is_comparable = was_running & (stored.events > 0)
    then = np.where(is_comparable, stored.events, 0)
    now = cut(students.counts, grid, periods_then).sum(axis=1) * is_comparable

    # A student is scored again once their later events outweigh the missing ones.
    missing = then - now
    all_events = students.counts.sum(axis=1) + missing
    yield Comparison("lost", 0, 0, np.flatnonzero(missing > thresholds.LOST_EVENTS_SHARE * all_events))
    has_most = missing <= thresholds.LOST_EVENTS_SHARE * then
    yield Comparison("shrunk since", now[has_most].sum(), then[has_most].sum(), _NOBODY)
    is_multiple = np.isclose(now, 2 * then) | np.isclose(now, 3 * then)
    yield Comparison("doubled since", (is_comparable & ~is_multiple).sum(), is_comparable.sum(), _NOBODY)
    had_left = was_running & (stored.had_left == 1)
    yield Comparison("exits gone since", (had_left & ~np.isnan(windows.exit)).sum(), had_left.sum(), _NOBODY)
