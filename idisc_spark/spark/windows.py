"""The dates of each student's window, as columns of the roster. `core.windows` says what each one means.

A late joiner's periods are counted from the day of joining. Events from up to `lead` before a student's start
go in their first period.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY, Time
from idisc_spark.config.settings import Settings
from idisc_spark.core.windows import ROUNDING
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import (
    DEFAULT_LEAD_STEPS,
    MAX_PERIODS,
    PLACEHOLDER_EXIT_YEARS,
    SMALLEST_DATE_NUMBER,
)

from .columns.values import Field, find_field, has_value, instant_of, number_of, require_field

WINDOW_FIELDS = ("origin", "start", "step", "close", "end", "exit", "periods")
"""The arguments of `Windows.of`. The roster has each as a column whose name starts with "_"."""

# All of a window's columns. Their values here are for a log with no time mode: one period, long complete, of
# a course that never ends.
WINDOW_COLUMNS = {
    "_origin": "0d",
    "_start": "0d",
    "_step": "1d",
    "_close": "double('-inf')",
    "_end": "double('inf')",
    "_exit": "double(NULL)",
    "_periods": "1",
    "_stop": "0d",  # Only events before this are used: the end of the last complete period, or null if none.
    "_intake": "0L",  # Shared by students who started within about one window's length of each other.
}


def uses_calendar(students: DataFrame, settings: Settings) -> bool:
    """Tell whether the log's times are dates, and not plain numbers.

    The `step` shows that. With equal parts there is none, so the roster's first `end` is read.
    """
    time = settings.time
    if time is None:
        return True
    if time.step is not None:
        return isinstance(time.step, str)
    end = require_field(students, str(time.end), "end", "the roster")
    if not isinstance(end.kind, T.StringType | T.NumericType):
        return True
    first = students.where(has_value(end)).select(number_of(end, settings.students)).first()
    return first is None or first[0] is None or abs(first[0]) >= SMALLEST_DATE_NUMBER


def date_fields(students: DataFrame, settings: Settings, clock: Clock) -> dict[str, Field]:
    """Find the roster's columns that the settings name as "origin", "end", "entry" and "exit"."""
    time = settings.time
    if time is None:
        return {}
    names = {"end": time.end, "entry": settings.students.entry, "exit": settings.students.exit}
    if _fixed_origin(students, time, clock) is None:
        names["origin"] = str(time.origin)
    fields = {}
    for role, name in names.items():
        if name:
            setting = role if role in ("origin", "end") else f"students.{role}"
            fields[role] = require_field(students, name, setting, "the roster")
    return fields


def with_windows(students: DataFrame, settings: Settings, clock: Clock, as_of: float) -> DataFrame:
    """Add WINDOW_COLUMNS to the roster, and `_window_fault`, which says what is wrong with a row's dates."""
    time = settings.time
    if time is None:
        return _with_sql(students, **WINDOW_COLUMNS, _window_fault="string(NULL)")
    fields = date_fields(students, settings, clock)
    dates = dict.fromkeys(("origin", "end", "entry", "exit"), F.lit(None))
    dates |= {role: instant_of(field, clock, settings.students) for role, field in fields.items()}
    if "origin" not in fields:
        dates["origin"] = F.lit(_fixed_origin(students, time, clock))
    dated = students.withColumns({f"_{role}": date.cast("double") for role, date in dates.items()})
    dated = dated.withColumn("_window_fault", _window_fault(fields, time, clock))

    # These are SQL, because each operation on a Column is a call to the JVM.
    if clock.step:
        step = f"{clock.step!r}d"
        close = f"least(_origin + {time.periods} * {step}, _end)"
    else:
        step = f"if(_end > _origin, (_end - _origin) / {time.periods}, NULL)"
        close = "_end"
    delay = "greatest(_entry - _origin, 0d)"
    exit_date = "_exit"
    if clock.calendar:
        # Daily counts are stamped at midnight, so the day of joining counts whole.
        delay = f"if({step} >= {DAY}, floor({delay} / {DAY}) * {DAY}, {delay})"
        exit_date = f"if(_exit < _origin - {PLACEHOLDER_EXIT_YEARS * 365 * DAY}, NULL, _exit)"
    bounded = _with_sql(dated, _step=step, _start=f"_origin + {delay}", _close=close, _exit=exit_date)

    periods = _count(f"ceil((_close - _start) / _step - {ROUNDING}d)")
    now = f"double('{as_of}')"
    whole_steps = _count(f"floor(({now} - _start) / _step + {ROUNDING}d)")
    complete = f"if(_close <= {now}, {periods}, {whole_steps})"
    stop = f"least(_close, _start + ({complete} - {ROUNDING}d) * _step)"
    return _with_sql(
        bounded,
        _periods=periods,
        _stop=f"if({complete} > 0, {stop}, NULL)",
        _intake=f"coalesce(floor(_origin / {time.periods * (clock.step or 7 * DAY)!r}d), 0)",
    )


def lead_sql(settings: Settings, clock: Clock) -> str:
    """Write SQL for how long before `_start` a student's events still count."""
    lead = clock.lead(settings.time) if settings.time else 0
    return f"{DEFAULT_LEAD_STEPS} * _step" if lead is None else f"{lead!r}d"


def _with_sql(frame: DataFrame, **columns: str) -> DataFrame:
    return frame.withColumns({name: F.expr(sql) for name, sql in columns.items()})


def _fixed_origin(students: DataFrame, time: Time, clock: Clock) -> float | None:
    """Return the origin where it is one date or number for everyone, and None where it names a column."""
    if not isinstance(time.origin, str):
        return clock.instant(time.origin, "The time mode's `origin`")
    try:
        return None if find_field(students, time.origin) else clock.instant(time.origin)
    except IDiscError:
        return None  # It is neither a column nor a date, and is reported as a missing column.


def _count(periods: str) -> str:
    """Wrap SQL for a number of periods so that it is at least zero, also where there is no origin yet."""
    return f"int(least(greatest({periods}, 0), {MAX_PERIODS}))"


def _window_fault(fields: dict[str, Field], time: Time, clock: Clock) -> Column:
    """Make the column that describes a date which cannot be read, or an end that is not after the origin."""
    if clock.calendar:
        problem = "which is not a date; mend it, or set `students.date_order` if day and month can be swapped"
    else:
        problem = "which is not a number; mend it"
    faults = []
    for role, field in fields.items():
        words = F.concat(
            F.lit('has "'), field.column.cast("string"), F.lit(f'" in `{field.name}`, {problem}')
        )
        faults.append(F.when(has_value(field) & F.isnull(f"_{role}"), words))
    # Equal parts need an end, and a fixed step can do without one.
    ends_too_soon = (
        "_end <= _origin" if clock.step else "_origin IS NOT NULL AND NOT coalesce(_end > _origin, false)"
    )
    return F.coalesce(
        *faults, F.when(F.expr(ends_too_soon), f"has no `{time.end}` after the origin; mend that row")
    )
