"""The events and the roster, bound to the settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY
from idisc_spark.config.settings import Settings
from idisc_spark.core import budget

from .columns.expressions import quoted
from .columns.forms import infer_formats
from .columns.values import find_field, require_field
from .event_source import EventSource, open_source
from .keys import Keys
from .modes import roster_columns
from .narrowing import within
from .roster import one_row_a_student, person_hash, roster_rows, with_addresses
from .roster_counts import RosterCounts, count_roster
from .sources import split_sources
from .windows import date_fields, with_windows

# A roster of this many rows is a few hundred megabytes as a hash table, and spares the events a shuffle.
BROADCAST_STUDENTS = 3_000_000
# Ample for any time zone, and shows in the accounting what students did just before and after their course.
_MARGIN = 7 * DAY
# A date further ahead, such as 9999-12-31, stands for a course that is not scheduled yet.
_FAR_AHEAD = 3_650 * DAY

REMOVED_ROWS: WeakKeyDictionary[DataFrame, DataFrame] = WeakKeyDictionary()
"""For a roster that `students.where` has filtered, the rows that it removed.

The Python interface hands over only the students who were kept, and the checks need the others too.
"""


class Tables(NamedTuple):
    """The user's two tables, the events and the roster, before they are bound to any settings."""

    events: DataFrame
    students: DataFrame
    filtered_out: DataFrame | None = None
    """The roster's rows that `students.where` removed, so that their events are not taken for strangers'."""


@dataclass(frozen=True)
class Log:
    """The events and the roster, bound to the settings. Made by `open_log`.

    Its methods and properties only build plans, and start no job.
    """

    settings: Settings
    """With the forms in which the tables proved to write their times and numbers."""
    clock: Clock
    as_of: float
    keys: Keys
    sources: list[EventSource]
    roster_rows: DataFrame
    """As `roster.roster_rows` gives them."""
    filtered_out: DataFrame | None
    mode_columns: dict[str, str]
    """The roster's columns that modes use, by their names in `roster_rows`."""
    roster_counts: RosterCounts | None = None
    """Set by `with_roster_counted`. Plans are smaller for what it shows."""
    read_between: tuple[str, str] | None = None
    """Set by `narrowed`."""
    stored_events: DataFrame | None = None
    """What earlier nights stored, by `_student`: the struct `_stored`, with the fields of `StoredEvents`."""
    cut_cohorts: DataFrame | None = None
    """The `_cohort_hash` of each cohort that `students.where` has cut unevenly, and `_is_cut`."""

    @property
    def spark(self) -> SparkSession:
        return self.roster_rows.sparkSession

    @property
    def lag(self) -> float | None:
        """How long the feed may be silent, which is as long as its promptest source may.

        None is one step, where each course has a step of its own.
        """
        lags = [self.clock.lag(source.settings.max_lag) for source in self.sources]
        return None if None in lags else min(filter(None, lags))

    @property
    def longest_lag(self) -> float:
        """`lag` or, where that is None, the longest step of any course. The roster must have been counted."""
        assert self.roster_counts is not None
        return self.lag or self.roster_counts.longest_step

    @property
    def day(self) -> float:
        """The unit of a source's silence: a day, or a step where that is shorter or time is a number."""
        return min(self.clock.step or DAY, DAY) if self.clock.calendar else self.clock.step or 1.0

    def roster(self) -> DataFrame:
        """Return one row for each student, with `_part`, `_address`, and a `_fault` if anything is wrong."""
        counts = self.roster_counts
        if counts and counts.is_plain:
            roster = self.roster_rows.withColumn("_fault", F.col("_row_fault"))
        else:
            roster = one_row_a_student(self.roster_rows, self.settings.key, self.keys)
        likely_person = F.col("_person")
        if counts and counts.person_key is not None:
            likely_person = person_hash(F.col(self.keys.exact[counts.person_key]), self.settings)
        roster = roster.withColumn("_likely_person", likely_person)
        all_cohorts_fit = counts and counts.largest_cohort <= budget.WHOLE_COHORT_STUDENTS
        return with_addresses(roster, None if all_cohorts_fit else roster)

    def removed_rows(self) -> DataFrame:
        """Return the rows that `students.where` removed, in the form of `roster_rows` but with no label."""
        assert self.filtered_out is not None
        windowed = with_windows(self.filtered_out, self.settings, self.clock, self.as_of)
        keyed = self.keys.with_key_columns(windowed, self.keys.of_roster)
        for_modes = {alias: F.col(quoted(name)) for alias, name in self.mode_columns.items()}
        return roster_rows(keyed, self.settings, self.keys, for_modes, labelled=False)

    def join(self, source: EventSource, events: DataFrame, columns: Sequence[str | Column]) -> DataFrame:
        """Give some `events` of a `source` their student's `_address`, these `columns`, and those of modes.

        `_is_filtered_out` is true where `students.where` removed the student with just this key.

        Every event stays. One whose key is not on the roster gets a null `_address`.
        """
        keys = self.keys
        counts = self.roster_counts
        for_modes = [F.col(alias).alias(name) for alias, name in self.mode_columns.items()]
        roster = self.roster().select(*keys.exact, *keys.loose, "_address", *columns, *for_modes)
        is_plain = bool(counts and counts.is_plain)
        is_small = bool(counts and counts.students <= BROADCAST_STUDENTS)
        joined = keys.join(events, keys.typed_like(roster, source.key), is_plain, broadcast=is_small)
        if self.filtered_out is None:
            return joined.withColumn("_is_filtered_out", F.lit(False))
        removed = keys.with_key_columns(self.filtered_out, keys.of_roster).select(*keys.exact, *keys.loose)
        removed = removed.subtract(self.roster_rows.select(*keys.exact, *keys.loose))
        removed = keys.typed_like(removed, source.key).drop(*keys.loose)
        return joined.join(removed.withColumn("_is_filtered_out", F.lit(True)), keys.exact, "left")


def open_log(
    tables: Tables,
    settings: Settings,
    clock: Clock,
    as_of: float,
    *,
    labelled: bool = False,
    extra_columns: dict[str, Column] | None = None,
) -> Log:
    """Bind the tables to the settings, and refuse any name that is not a column.

    Only the first values of times and numbers that are written as text are read. With `labelled`, the roster
    must have the label. `extra_columns` are added to its rows.
    """
    students = tables.students
    keys = Keys(students, settings)
    used_by_mode = [roster_columns(mode, tables.events, students, settings) for mode in settings.modes]
    mode_columns = {
        f"_for_mode{index}": name for index, name in enumerate(sorted(set().union(*used_by_mode)))
    }
    for_modes = {alias: F.col(quoted(name)) for alias, name in mode_columns.items()}

    names = [str(source.name) for source in settings.sources]
    frames = split_sources(tables.events, names) if names else [tables.events]
    of_roster = students.select(*for_modes.values()) if for_modes else None
    needs_roster = list(map(bool, used_by_mode))
    sources = [
        open_source(index, events, of_roster, needs_roster, settings, clock, keys)
        for index, events in enumerate(frames)
    ]
    proved = [source.settings for source in sources]
    settings = settings.model_copy(update={"sources": proved} if names else {"events": proved[0]})

    # Scoring can do without this column, which there only decides whether a new value may be named.
    if not labelled and not all(find_field(students, name) for name in settings.students.person):
        settings = settings.changed("students", person=[])
    settings = _with_lead_stated(_with_forms_of_roster(settings, clock, students), clock)
    windowed = keys.with_key_columns(with_windows(students, settings, clock, as_of), keys.of_roster)
    return Log(
        settings=settings,
        clock=clock,
        as_of=as_of,
        keys=keys,
        sources=sources,
        roster_rows=roster_rows(windowed, settings, keys, (extra_columns or {}) | for_modes, labelled),
        filtered_out=REMOVED_ROWS.get(students) if tables.filtered_out is None else tables.filtered_out,
        mode_columns=mode_columns,
    )


def with_roster_counted(log: Log) -> Log:
    """Run a job that checks and counts the roster, and return the log with its `roster_counts`."""
    return replace(log, roster_counts=count_roster(log.roster_rows, log.settings, log.keys))


def narrowed(log: Log) -> Log:
    """Return a counted log that asks its sources only for the dates which the windows and the checks can use.

    A source whose times cannot be filtered before they are read stays as it is.
    """
    time = log.settings.time
    span = log.roster_counts and log.roster_counts.span
    if not (time and time.column and span and log.clock.calendar and span[0] > _MARGIN):
        return log
    # Recent events are read even if no course has begun, as they can show that a start is wrong.
    first = (min(span[0], log.as_of) - (log.clock.lead(time) or 0) - _MARGIN) // DAY * DAY
    last = min(span[1] + _MARGIN, log.as_of + _FAR_AHEAD) // DAY * DAY
    sources = []
    read_between = None
    for source in log.sources:
        time_column = source.modes[log.settings.modes.index(time)]
        is_wanted = None if time_column.needs_roster else within(time_column.field, first, last)
        if is_wanted is None:
            sources.append(source)
        else:
            sources.append(replace(source, events=source.events.where(is_wanted)))
            read_between = log.clock.show(first), log.clock.show(last)
    return replace(log, sources=sources, read_between=read_between)


def _with_forms_of_roster(settings: Settings, clock: Clock, students: DataFrame) -> Settings:
    """Add to the settings how the roster writes its dates and its attributes' numbers."""
    dates = list(date_fields(students, settings, clock).values())
    attributes = [
        require_field(students, name, "students.attributes", "the roster")
        for name in settings.students.attributes
    ]
    if clock.calendar:
        return infer_formats(settings, "students", students, dates, attributes)
    return infer_formats(settings, "students", students, [], dates + attributes)


def _with_lead_stated(settings: Settings, clock: Clock) -> Settings:
    """Write the default `lead` into the time mode, so that a model keeps the one that it was fitted with."""
    time = settings.time
    lead = clock.lead(time) if time and time.lead is None else None
    if time is None or lead is None:
        return settings
    return settings.with_time(replace(time, lead=f"{lead / DAY:g}d" if clock.calendar else lead))
