"""The events and the roster, bound to the settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY, Bins, Category, Cycle, Mode, Time
from idisc_spark.config.settings import Settings
from idisc_spark.core import budget

from .columns.expressions import quoted
from .columns.forms import infer_formats
from .columns.values import MALFORMED, Field, find_field, instant_of, number_of, require_field
from .keys import Keys
from .modes import mode_field, roster_columns
from .narrowing import within
from .roster import one_row_a_student, roster_rows, with_addresses
from .roster_counts import RosterCounts, count_roster
from .windows import date_fields, with_windows

# A roster of this many rows is a few hundred megabytes as a hash table, and spares the events a shuffle.
BROADCAST_STUDENTS = 3_000_000
# Ample for any time zone, and shows in the accounting what students did just before and after their course.
_MARGIN = 7 * DAY
# A date further ahead, such as 9999-12-31, stands for a course that is not scheduled yet.
_FAR_AHEAD = 3_650 * DAY
# The columns that the join adds to the events. InfluxDB's exports, for one, have a `_start` and a `_stop`.
_JOINED = ("_start", "_stop", "_step", "_address", "_likely_person", "_is_studied", "_is_filtered_out")


class Tables(NamedTuple):
    """The user's two tables, the events and the roster, before they are bound to any settings."""

    events: DataFrame
    students: DataFrame
    filtered_out: DataFrame | None = None
    """The roster's rows that `students.where` removed, so that their events are not taken for strangers'."""


class ModeColumn(NamedTuple):
    """Where one mode's values come from."""

    field: Field
    reading: Column
    """The value as an instant or a number. A category's is as it stands."""
    needs_roster: bool
    """Whether it uses a column of the roster, and so can be read only after the join."""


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
    modes: list[ModeColumn]
    weight: Field | None
    events: DataFrame
    roster_rows: DataFrame
    """As `roster.roster_rows` gives them."""
    filtered_out: DataFrame | None
    mode_columns: dict[str, str]
    """The roster's columns that modes use, by their names in `roster_rows`."""
    roster_counts: RosterCounts | None = None
    """Set by `with_roster_counted`. Plans are smaller for what it shows."""
    read_between: tuple[str, str] | None = None
    """Set by `narrowed`."""

    @property
    def spark(self) -> SparkSession:
        return self.events.sparkSession

    @property
    def lag(self) -> float | None:
        """How long the feed may be silent. None is one step, where each course has a step of its own."""
        return self.clock.lag(self.settings.events.max_lag)

    @property
    def longest_lag(self) -> float:
        """`lag` or, where that is None, the longest step of any course. The roster must have been counted."""
        assert self.roster_counts is not None
        return self.lag or self.roster_counts.longest_step

    @property
    def malformed_line(self) -> Column | None:
        """The text of a line that could not be parsed, where the events come from text files."""
        return F.col(MALFORMED) if MALFORMED in self.events.columns else None

    def roster(self) -> DataFrame:
        """Return one row for each student, with `_part`, `_address`, and a `_fault` if anything is wrong."""
        counts = self.roster_counts
        if counts and counts.is_plain:
            roster = self.roster_rows.withColumn("_fault", F.col("_row_fault"))
        else:
            roster = one_row_a_student(self.roster_rows, self.settings.key, self.keys)
        likely_person = F.col("_person")
        if counts and counts.person_key is not None:
            likely_person = F.xxhash64(F.col(self.keys.exact[counts.person_key]).cast("string"))
        roster = roster.withColumn("_likely_person", likely_person)
        all_cohorts_fit = counts and counts.largest_cohort <= budget.WHOLE_COHORT_STUDENTS
        return with_addresses(roster, None if all_cohorts_fit else roster)

    def join(self, events: DataFrame, columns: Sequence[str | Column]) -> DataFrame:
        """Give each of the `events` its student's `_address`, these `columns`, and those that modes use.

        `_is_filtered_out` is true where `students.where` removed the student with just this key.

        Every event stays. One whose key is not on the roster gets a null `_address`.
        """
        keys = self.keys
        counts = self.roster_counts
        for_modes = [F.col(alias).alias(name) for alias, name in self.mode_columns.items()]
        roster = self.roster().select(*keys.exact, *keys.loose, "_address", *columns, *for_modes)
        is_plain = bool(counts and counts.is_plain)
        joined = keys.join(
            events, roster, is_plain, broadcast=bool(counts and counts.students <= BROADCAST_STUDENTS)
        )
        if self.filtered_out is None:
            return joined.withColumn("_is_filtered_out", F.lit(False))
        removed = keys.with_key_columns(self.filtered_out, keys.of_roster).select(*keys.exact)
        removed = removed.subtract(self.roster_rows.select(*keys.exact))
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
    events = tables.events.drop(*_JOINED)
    students = tables.students
    keys = Keys(events, students, settings)

    used_by_mode = [roster_columns(mode, events, students, settings) for mode in settings.modes]
    mode_columns = {
        f"_for_mode{index}": name for index, name in enumerate(sorted(set().union(*used_by_mode)))
    }
    for_modes = {alias: F.col(quoted(name)) for alias, name in mode_columns.items()}
    all_columns = events.crossJoin(students.select(*for_modes.values())) if for_modes else events
    fields = [mode_field(mode, all_columns, settings.timezone) for mode in settings.modes]
    weight = None
    if settings.events.weight:
        weight = require_field(events, settings.events.weight, "events.weight", "the events")

    # Scoring can do without this column, which there only decides whether a new value may be named.
    if not labelled and not all(find_field(students, name) for name in settings.students.person):
        settings = settings.changed("students", person=[])
    in_events = [
        (mode, field)
        for mode, field, used in zip(settings.modes, fields, used_by_mode, strict=True)
        if not used
    ]
    settings = _with_forms_of_events(settings, clock, events, in_events, weight)
    settings = _with_lead_stated(_with_forms_of_roster(settings, clock, students), clock)

    modes = [
        ModeColumn(field, _reading(mode, field, settings, clock), bool(used))
        for mode, field, used in zip(settings.modes, fields, used_by_mode, strict=True)
    ]
    windowed = keys.with_key_columns(with_windows(students, settings, clock, as_of), keys.of_roster)
    return Log(
        settings=settings,
        clock=clock,
        as_of=as_of,
        keys=keys,
        modes=modes,
        weight=weight,
        events=keys.with_key_columns(events, keys.of_events),
        roster_rows=roster_rows(windowed, settings, keys, (extra_columns or {}) | for_modes, labelled),
        filtered_out=tables.filtered_out,
        mode_columns=mode_columns,
    )


def with_roster_counted(log: Log) -> Log:
    """Run a job that checks and counts the roster, and return the log with its `roster_counts`."""
    return replace(log, roster_counts=count_roster(log.roster_rows, log.settings, log.keys))


def narrowed(log: Log) -> Log:
    """Return a counted log that asks its source only for the dates which the windows and the checks can use.

    The log comes back as it is where its times cannot be filtered at the source.
    """
    time = log.settings.time
    span = log.roster_counts and log.roster_counts.span
    if not (time and time.column and span and log.clock.calendar and span[0] > _MARGIN):
        return log
    first = min(span[0] - (log.clock.lead(time) or 0) - _MARGIN, log.as_of + _FAR_AHEAD) // DAY * DAY
    last = min(span[1] + _MARGIN, log.as_of + _FAR_AHEAD) // DAY * DAY
    time_column = log.modes[log.settings.modes.index(time)]
    is_wanted = None if time_column.needs_roster else within(time_column.field, first, last)
    if is_wanted is None:
        return log
    return replace(
        log, events=log.events.where(is_wanted), read_between=(log.clock.show(first), log.clock.show(last))
    )


def _with_forms_of_events(
    settings: Settings, clock: Clock, events: DataFrame, modes: list[tuple[Mode, Field]], weight: Field | None
) -> Settings:
    """Add to the settings how the events write the times and numbers of these `modes`, and the weight."""
    dated_kinds = (Cycle, Time) if clock.calendar else (Cycle,)
    times = [field for mode, field in modes if isinstance(mode, dated_kinds)]
    numbers = [field for mode, field in modes if not isinstance(mode, (*dated_kinds, Category))]
    if weight:
        numbers.append(weight)
    return infer_formats(settings, "events", events, times, numbers)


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


def _reading(mode: Mode, field: Field, settings: Settings, clock: Clock) -> Column:
    """Read a mode's field as an instant, as a number or, for a category, as it stands."""
    if isinstance(mode, Category):
        return field.column
    if isinstance(mode, Bins):
        return number_of(field, settings.events)
    # Hours and weekdays need dates, even where the time mode counts in plain numbers.
    return instant_of(
        field, clock if isinstance(mode, Time) else replace(clock, calendar=True), settings.events
    )
