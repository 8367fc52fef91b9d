"""One source of events, bound to the settings: where its key, its modes and its weight are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import Bins, Category, Cycle, Mode, Time
from idisc_spark.config.settings import EventSettings, Settings
from idisc_spark.errors import IDiscError

from .columns.forms import infer_formats
from .columns.values import MALFORMED, Field, instant_of, number_of, require_field
from .keys import Keys
from .modes import mode_field

# The columns that the join adds to the events. InfluxDB's exports, for one, have a `_start` and a `_stop`.
_JOINED = ("_start", "_stop", "_step", "_address", "_likely_person", "_is_studied", "_is_filtered_out")


class ModeColumn(NamedTuple):
    """Where one mode's values come from."""

    field: Field
    reading: Column
    """The value as an instant or a number. A category's is as it stands."""
    needs_roster: bool
    """Whether it uses a column of the roster, and so can be read only after the join."""


@dataclass(frozen=True)
class EventSource:
    """The events of [events], or of one of the [[events]]. Made by `open_source`."""

    index: int
    """Its position among the log's sources."""
    settings: EventSettings
    """With the forms in which it proved to write its times and numbers."""
    events: DataFrame
    """With the columns of `Keys.with_key_columns`."""
    key: list[Field]
    modes: list[ModeColumn]
    weight: Field | None

    @property
    def malformed_line(self) -> Column | None:
        """The text of a line that could not be parsed, where the events come from text files."""
        return F.col(MALFORMED) if MALFORMED in self.events.columns else None


def open_source(
    index: int,
    events: DataFrame,
    mode_columns: DataFrame | None,
    needs_roster: list[bool],
    settings: Settings,
    clock: Clock,
    keys: Keys,
) -> EventSource:
    """Bind the `events` of the source with this `index` to the settings. Refuse a name that is no column.

    `mode_columns` holds the roster's columns that modes use, and `needs_roster` says which modes use any.
    """
    settings = settings.model_copy(update={"events": settings.event_sources[index]})
    events = events.drop(*_JOINED)
    with naming_source(settings.events):
        key = [require_field(events, name, "key", "the events") for name in settings.key]
        all_columns = events if mode_columns is None else events.crossJoin(mode_columns)
        fields = [mode_field(mode, all_columns, settings.timezone) for mode in settings.modes]
        weight = None
        if settings.events.weight:
            weight = require_field(events, settings.events.weight, "events.weight", "the events")

        modes = list(zip(settings.modes, fields, needs_roster, strict=True))
        in_events = [(mode, field) for mode, field, from_roster in modes if not from_roster]
        settings = _with_forms_of_events(settings, clock, events, in_events, weight)
        columns = [
            ModeColumn(field, _reading(mode, field, settings, clock), from_roster)
            for mode, field, from_roster in modes
        ]
    return EventSource(index, settings.events, keys.with_key_columns(events, key), key, columns, weight)


@contextmanager
def naming_source(source: EventSettings) -> Iterator[None]:
    """Start the message of any refusal in the `with` block with the source's name, if it has one."""
    try:
        yield
    except IDiscError as error:
        if source.name is None:
            raise
        raise IDiscError(f"In the source {source.name}: {error}") from None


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
