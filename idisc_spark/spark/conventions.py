"""What the settings leave to the data: whether times are dates, and the order of day and month."""

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..clock import Clock
from ..modes import Cycle, Time, span
from ..settings import Settings
from .log import Log
from .text import settle_date_order
from .values import Field, has_value, number_of, require
from .windows import date_fields

# A course's end as a count of days or hours is far below this; as an epoch or yyyymmdd it is above.
_SMALLEST_DATE = 1e7


def clock_for(settings: Settings, calendar: bool) -> Clock:
    step = settings.time.step if settings.time else None
    return Clock(settings.timezone, calendar, None if step is None else span(step))


def uses_calendar(students: DataFrame, settings: Settings) -> bool:
    time = settings.time
    if time is None or time.step is not None:
        return time is None or isinstance(time.step, str)
    end = require(students, str(time.end), "end", "the roster")
    if not isinstance(end.kind, T.StringType | T.NumericType):
        return True
    first = students.where(has_value(end)).select(number_of(end)).first()
    return first is None or first[0] is None or abs(first[0]) >= _SMALLEST_DATE


def with_date_orders(log: Log, students: DataFrame) -> Settings:
    """The log's settings, with the order that each table's dates prove where none is set."""
    settings, clock = log.settings, log.clock
    times = [
        field
        for mode, field, borrowed in zip(settings.modes, log.fields, log.needs_roster, strict=True)
        if not borrowed and (isinstance(mode, Cycle) or (isinstance(mode, Time) and clock.calendar))
    ]
    dates = list(date_fields(students, settings, clock).values()) if clock.calendar else []
    for role, frame, fields in (("events", log.events, times), ("students", students, dates)):
        texts: list[Field] = [field for field in fields if field.is_text]
        if texts and getattr(settings, role).date_order is None:
            columns, _, names = map(list, zip(*texts, strict=True))
            settings = settings.changed(role, date_order=settle_date_order(frame, columns, names, role))
    return settings
