"""Whether the feed as a whole can be trusted. Executors have judged each cohort's part of it."""

from itertools import pairwise

from pyspark.sql import functions as F

from idisc_spark import thresholds
from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import value_name
from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import FeedGap
from idisc_spark.spark.executor.pass_counts import NO_STUDENT, PassCounts
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import time_column, with_row_status

_GAPS_IN_A_REFUSAL = 5


def newest_event(log: Log, counts: PassCounts) -> float | None:
    """Return the instant that the feed reaches, or None if it has no event with a time.

    Only the students' own rows count, unless very few students have any. Nor do the rows of a few students
    that come long after everyone else's.
    """
    if not counts.latest_events:
        return None
    if counts.students["active"] < thresholds.FEWEST_ACTIVE_STUDENTS:
        return max(counts.latest_events.values())
    latest = sorted(instant for address, instant in counts.latest_events.items() if address != NO_STUDENT)
    long_silence = thresholds.STRAY_LAGS * log.longest_lag
    for earlier, later in pairwise(latest):
        if later - earlier > long_silence and _is_a_stall(counts, earlier, long_silence):
            return earlier
    return latest[-1]


def find_end_of_log(log: Log, before: float) -> float | None:
    """Run a job for the instant of the students' newest event before `before`. None if there is none."""
    time = time_column(log)
    events = with_row_status(log, []).where(f"_address IS NOT NULL AND {time} < double('{before}')")
    return events.agg(F.max(str(time))).collect()[0][0]


def describe_stall(log: Log, counts: PassCounts) -> str | None:
    """Return the message for a feed that has stalled, or None if it has not."""
    newest = newest_event(log, counts)
    if newest is None or not _is_a_stall(counts, newest, log.longest_lag):
        return None
    lag = log.settings.events.max_lag or ("2d" if log.clock.calendar else "one step")
    return (
        f"The feed has stalled: the students' newest event is at {log.clock.show(newest)}, but periods up to "
        f"{log.clock.show(max(counts.counted_until))} are counted, so they would look idle. "
        f"That is more than `events.max_lag` ({lag}). Load the missing events, give an earlier --as-of, "
        "or raise `events.max_lag` if the silence is real."
    )


def feed_gaps(log: Log, grid: Grid, counts: PassCounts) -> list[FeedGap]:
    """Put into words the gaps that touch enough students to be shown, with those that touch most first."""

    def shown(instant: float) -> str:
        return log.clock.show(instant) if log.settings.time else ""

    gaps = []
    for gap in sorted(counts.gaps, key=lambda gap: (-counts.gaps[gap], gap.cohort, gap.first)):
        if counts.gaps[gap] >= thresholds.FEWEST_PEOPLE:
            value = None if gap.value is None else value_name(grid, *gap.value)
            gaps.append(
                FeedGap(gap.cohort, gap.problem, value, shown(gap.first), shown(gap.last), counts.gaps[gap])
            )
    return gaps


def refuse_a_broken_feed(counts: PassCounts, gaps: list[FeedGap], value_changes: list[str]) -> None:
    """Refuse a night on which most students are `no_data`, showing its `gaps` and `value_changes`.

    Count only running courses. If there are none, count finished ones.
    """
    statuses = counts.running if counts.running["scored"] or counts.running["no_data"] else counts.finished
    broken = statuses["no_data"]
    students = broken + statuses["scored"]
    if broken > thresholds.MOST_NO_DATA_SHARE * students:
        heading = f"The feed is broken for {broken:,} of {students:,} students, who would look idle:"
        worst = [f"  {gap}" for gap in gaps if gap.problem != "quiet"][:_GAPS_IN_A_REFUSAL]
        remedy = (
            "Load the missing events, or give an earlier --as-of. If a recent silence is real, raise "
            "`events.max_lag`; if the platform has changed, rename values in `events.columns` or fit again."
        )
        raise IDiscError("\n".join([heading, *worst, *value_changes, remedy]))


def _is_a_stall(counts: PassCounts, newest: float, lag: float) -> bool:
    """Tell whether so many students have counted periods over `lag` after `newest` that it is no chance.

    Each such student counts as their silence ÷ `lag`, and it is a stall when the sum reaches
    `STALL_STUDENT_LAGS`.
    """
    student_lags = 0.0
    for until, students in counts.counted_until.items():
        silence = round(until - newest, 3)
        if silence > lag:
            student_lags += students * silence / lag
    return student_lags >= thresholds.STALL_STUDENT_LAGS
