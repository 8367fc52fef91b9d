"""Whether the feed as a whole can be trusted. Executors have judged each cohort's part of it."""

from itertools import pairwise

import numpy as np
from pyspark.sql import functions as F

from idisc_spark import thresholds
from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import value_name
from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import FeedGap, remedies
from idisc_spark.records.model import TrainingRecord
from idisc_spark.spark.executor.pass_counts import NO_STUDENT, PassCounts
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import time_column, with_row_status
from idisc_spark.spark.sources import union_of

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
    is_counted = f"_address IS NOT NULL AND {time} < double('{before}')"
    times = [with_row_status(log, source, []).where(is_counted).select(str(time)) for source in log.sources]
    return union_of(times).agg(F.max(str(time))).collect()[0][0]


def describe_stall(log: Log, counts: PassCounts) -> str | None:
    """Return the message for a feed that has stalled, or None if it has not."""
    newest = newest_event(log, counts)
    if newest is None or not _is_a_stall(counts, newest, log.longest_lag):
        return None
    promptest = next(source for source in log.sources if log.clock.lag(source.settings.max_lag) == log.lag)
    lag = promptest.settings.max_lag or ("2d" if log.clock.calendar else "one step")
    return (
        f"The feed has stalled: the students' newest event is at {log.clock.show(newest)}, but periods up to "
        f"{log.clock.show(max(counts.counted_until))} are counted, so they would look idle. "
        f"That is more than `events.max_lag` ({lag}). Load the missing events, give an earlier --as-of, "
        "or raise `events.max_lag` if the silence is real."
    )


def silences(counts: PassCounts, source: int) -> list[int]:
    """Measure the silence after each day on which one of several sources has events, up to its next such day.

    Only days on which the log has other events count, so that a holiday is no silence. The last silence is
    the present one.
    """
    is_active = np.isin(sorted(counts.active_days), list(counts.of_source(source).active_days))
    return (np.diff(np.flatnonzero(is_active), append=len(is_active)) - 1).tolist()


def refuse_a_stalled_source(log: Log, counts: PassCounts, training: TrainingRecord) -> None:
    """Refuse a night on which one of several sources has been silent for longer than it may be.

    That is its `max_lag`, if it has one. Otherwise it is well over its longest earlier silence, in training
    or in tonight's log, since a source such as marks may have events only around deadlines.
    """
    running = counts.running["scored"] + counts.running["no_data"]
    if not (log.settings.sources and log.settings.time and running):
        return
    for source in log.sources:
        name = str(source.settings.name)
        source_silences = silences(counts, source.index)
        if not source_silences:
            continue  # It has no events at all, which `core.comparisons` judges.
        lag = log.clock.lag(source.settings.max_lag) or log.longest_lag
        allowed_days = lag / log.day
        if source.settings.max_lag is None:
            if name not in training.rows.by_source:
                continue
            # Fewer students leave longer silences.
            fewer_students = max(1, sum(training.students.classes) / running)
            in_training = (training.rows.by_source[name].longest_silence + 1) * fewer_students - 1
            allowed_days += thresholds.LONGER_SILENCE * max([in_training, *source_silences[:-1]])
        newest = max(counts.of_source(source.index).latest_events.values())
        if source_silences[-1] > allowed_days and max(counts.counted_until) - newest > lag:
            raise IDiscError(
                f"The source {name} has stalled: its newest event is at {log.clock.show(newest)}, but "
                f"periods up to {log.clock.show(max(counts.counted_until))} are counted. Load the missing "
                "events, or give an earlier --as-of. If the silence is real, raise that source's `max_lag`."
            )


def feed_gaps(log: Log, grid: Grid, counts: PassCounts) -> list[FeedGap]:
    """Put into words the gaps that touch enough students to be shown, with those that touch most first."""

    def shown(instant: float) -> str:
        return log.clock.show(instant) if log.settings.time else ""

    gaps = []
    for gap in sorted(counts.gaps, key=lambda gap: (-counts.gaps[gap], gap.cohort, gap.first)):
        if counts.gaps[gap] >= thresholds.FEWEST_PEOPLE:
            value = None if gap.value is None else value_name(grid, *gap.value)
            source = None if gap.source is None else log.settings.sources[gap.source].name
            dates = shown(gap.first), shown(gap.last)
            gaps.append(FeedGap(gap.cohort, gap.problem, value, *dates, counts.gaps[gap], source))
    return gaps


def refuse_a_broken_feed(counts: PassCounts, gaps: list[FeedGap], value_changes: list[str]) -> None:
    """Refuse a night on which most students are `no_data`, showing its `gaps` and `value_changes`.

    Count only running courses. If there are none, count finished ones.
    """
    statuses = counts.running if counts.running["scored"] or counts.running["no_data"] else counts.finished
    broken = statuses["no_data"]
    students = broken + statuses["scored"]
    if broken > thresholds.MOST_NO_DATA_SHARE * students:
        heading = f"The feed is broken for {broken:,} of {students:,} students, whose scores would be wrong:"
        worst = [gap for gap in gaps if gap.problem != "quiet"][:_GAPS_IN_A_REFUSAL]
        # A gap that touches very few students is not shown, but still has its remedy.
        advice = remedies(gap.problem for gap in worst or counts.gaps)
        raise IDiscError("\n".join([heading, *(f"  {gap}" for gap in worst), *value_changes, *advice]))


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
