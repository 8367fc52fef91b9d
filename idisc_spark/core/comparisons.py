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


class _Sample(NamedTuple):
    """The students whose cells are counted: all of a small cohort, and some of a large one."""

    students: Students
    cohort: np.ndarray
    elapsed: np.ndarray
    """Each one's cohort, numbered from 0, and their complete periods."""
    cohorts: int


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

    `lag` is how long one value may be lacking, or None for one step.
    """
    if students.is_cut is not None:
        yield Comparison("cut", 0, 0, np.flatnonzero(students.is_cut & (elapsed > 0)))
    if students.stored is not None and grid.time_axis is not None:
        yield from _with_stored_night(students, grid)
    if norms is None or norms.usual is None or not len(students):
        return
    cohort = np.unique(students.part, return_inverse=True)[1]
    yield _exits(students, cohort, elapsed, norms.usual)
    yield from _students_with_events(students, cohort, elapsed, norms)
    counted = np.flatnonzero(at_most_in_each_part(students, COUNTED_IN_A_COHORT))
    sample = _Sample(students.take(counted), cohort[counted], elapsed[counted], cohort.max() + 1)
    for comparison in [*_single_counts(sample, grid, norms.usual), *_known_cells(sample, grid, norms.usual)]:
        yield comparison._replace(rows=np.flatnonzero(np.isin(cohort, comparison.rows) & (elapsed > 0)))
    yield from _steady_values(students, elapsed, grid, norms.usual, lag)


def _first_half(periods: np.ndarray) -> np.ndarray:
    """Halve a number of periods, rounding up. What training showed by then can safely be expected by now."""
    return (periods + 1) // 2


def _exits(students: Students, cohort: np.ndarray, elapsed: np.ndarray, usual: UsualCounts) -> Comparison:
    """Compare the students who have left by now with those who had in training."""
    # Withdrawals can take a while to reach the roster.
    periods = _first_half(elapsed)
    if students.lacks_leavers is not None:
        periods = np.where(students.lacks_leavers, 0, periods)
    found = np.bincount(cohort, students.windows.exit <= students.windows.end_of_period(elapsed))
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


def _single_counts(sample: _Sample, grid: Grid, usual: UsualCounts) -> Iterator[Comparison]:
    """Count the cells that a log which is there twice could not have, in all events and in each source.

    The `rows` of each result are the numbers of the cohorts that fall short.
    """
    # The first table is of all the events, and the rest are of each source, if the model knows any.
    tables = zip(count_tables(sample.students), usual.single_shares, strict=False)
    for index, (table, share) in enumerate(tables):
        periods = table.indices if index else grid.period(table.indices)
        slots = per_entry(table, sample.cohort) * grid.periods + periods
        is_complete = periods < per_entry(table, sample.elapsed)
        # These have shape (cohorts, periods).
        cells, singles, large = (
            np.bincount(slots, is_complete & is_counted, sample.cohorts * grid.periods).reshape(
                -1, grid.periods
            )
            for is_counted in (True, is_single(table.data), table.data > thresholds.LARGEST_REGULAR_COUNT)
        )
        # One period with only small counts can be regular by nature, as when everyone gets two marks.
        is_varied = large >= thresholds.FEWEST_LARGE_COUNTS
        can_tell = is_varied.any(axis=1) | (np.count_nonzero(cells, axis=1) > 1)
        found, expected = singles.sum(axis=1) * can_tell, share * cells.sum(axis=1) * can_tell
        is_short = falls_short(found, expected) | (falls_short(singles, share * cells) & is_varied).any(
            axis=1
        )
        source = index - 1 if index else None
        yield Comparison("doubled", found.sum(), expected.sum(), np.flatnonzero(is_short), source=source)


def _known_cells(sample: _Sample, grid: Grid, usual: UsualCounts) -> Iterator[Comparison]:
    """Count, for each mode that is usually filled, the cells with a value that the model knows.

    The `rows` of each result are the numbers of the cohorts that fall short.
    """
    counts = sample.students.counts
    entry_cohort = per_entry(counts, sample.cohort)
    cells = np.bincount(entry_cohort, minlength=sample.cohorts)
    for mode, share in enumerate(usual.known_shares):
        if grid.axes[mode].kind in ("category", "bins") and share:
            known = np.bincount(entry_cohort, has_known_value(counts, grid, mode), sample.cohorts)
            is_short = falls_short(known, share * cells)
            yield Comparison("unfamiliar", known.sum(), share * cells.sum(), np.flatnonzero(is_short), mode)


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
    # A window that has closed has no latest periods.
    earlier = np.where(elapsed < windows.periods, np.maximum(elapsed - latest, 0), elapsed)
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
    was_running = (periods_then >= stored.periods) & windows.is_running(stored.as_of)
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
