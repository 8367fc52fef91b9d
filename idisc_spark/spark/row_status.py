"""Whether an event row is used and, if it is not, why."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.modes import Bins, Category
from idisc_spark.config.settings import EVENTS_NAME
from idisc_spark.thresholds import HEAVIEST_WEIGHT

from .columns.values import has_value, number_of
from .event_source import EventSource
from .executor.encoding import RowStatus
from .log import Log
from .windows import lead_sql


class RowFault(NamedTuple):
    """A way for a row to be unreadable."""

    reason: str
    applies: Column
    value: Column
    """What a message may show of such a row."""


def with_row_status(
    log: Log,
    source: EventSource,
    columns: Sequence[str | Column],
    derive: Callable[[DataFrame, list[int]], DataFrame] = lambda frame, modes: frame,
) -> DataFrame:
    """Join each event of a `source` to its student, and add a `_status` that says whether it is used.

    No row is dropped. `_status` is a `RowStatus`, or a key of `row_faults`. The rows also get each mode's
    `_reading0` and so on, `_weight` if events have weights, and the student's `_address` and `columns`.

    `derive(frame, modes)` may add more columns from the readings of those modes. Modes that need no column of
    the roster are read before the join, so that a roster too large to broadcast has numbers shuffled, not
    text.
    """
    line = source.malformed_line

    def with_readings(frame: DataFrame, needs_roster: bool) -> DataFrame:
        """Add the readings of the modes that need the roster, or of those that do not, and `derive`."""
        modes = [mode for mode, column in enumerate(source.modes) if column.needs_roster == needs_roster]
        readings = {f"_reading{mode}": source.modes[mode].reading for mode in modes}
        if line is not None:
            # A mode's `expr` might throw on the fields of a malformed line, so it never sees them.
            readings = {name: F.when(line.isNull(), reading) for name, reading in readings.items()}
        return derive(frame.withColumns(readings), modes) if modes else frame

    events = with_readings(source.events, needs_roster=False)
    if source.weight:
        weight = number_of(source.weight, source.settings)
        events = events.withColumn("_weight", F.when(weight.between(0, HEAVIEST_WEIGHT), weight))
    time = time_column(log)
    window = []
    if time:
        window = ["_start", "_stop"] if log.clock.step else ["_start", "_stop", "_step"]
    joined = with_readings(log.join(source, events, [*window, *columns]), needs_roster=True)

    has_no_key = log.keys.blank() if line is None else log.keys.blank() & line.isNull()
    status = F.when(has_no_key, RowStatus.NO_KEY.value)
    for code, fault in row_faults(log, source).items():
        status = status.when(fault.applies, code)
    status = status.when(F.col("_is_filtered_out"), RowStatus.FILTERED_OUT.value)
    status = status.when(F.isnull("_address"), RowStatus.NOT_ON_ROSTER.value)
    by_time = str(RowStatus.USED)
    if time:
        is_late_enough = f"{time} >= _start - {lead_sql(log.settings, log.clock)}"
        if_late_enough = f"if({time} < _stop, {RowStatus.USED}, {RowStatus.AFTER_WINDOW})"
        by_time = f"if({is_late_enough}, {if_late_enough}, {RowStatus.BEFORE_WINDOW})"
    status = status.otherwise(F.expr(by_time))
    return joined.withColumn("_status", status)


def event_weight(source: EventSource) -> Column:
    """Select, as `_weight`, how many events a row of `with_row_status` stands for."""
    return F.col("_weight") if source.weight else F.lit(1.0).alias("_weight")


def time_column(log: Log) -> str | None:
    """Name the column of `with_row_status` that holds the event's time, if there is a time mode."""
    time = log.settings.time
    return None if time is None else f"_reading{log.settings.modes.index(time)}"


def row_faults(log: Log, source: EventSource) -> dict[int, RowFault]:
    """List the ways in which a source's rows can be unreadable, by the status of such a row."""
    faults: dict[str, RowFault] = {}

    def add(reason: str, applies: Column, value: Column) -> None:
        """Note a fault, or widen the one that already has this `reason`."""
        # Two modes can read one column, such as the day and the hour of one time.
        if reason in faults:
            applies |= faults[reason].applies
        faults[reason] = RowFault(reason, applies, value)

    line = source.malformed_line
    if line is not None:
        add("malformed line", line.isNotNull(), line)
    if source.settings.name is not None:
        name = F.col(EVENTS_NAME)
        add(f"unknown `{EVENTS_NAME}`", ~name.cast("string").eqNullSafe(source.settings.name), name)
    for index, (mode, (field, _, needs_roster)) in enumerate(
        zip(log.settings.modes, source.modes, strict=True)
    ):
        is_bins = isinstance(mode, Bins)
        if isinstance(mode, Category) or (is_bins and not field.is_text):
            continue
        is_unread = F.col(f"_reading{index}").isNull()
        if is_bins:
            is_unread &= has_value(field)
        if needs_roster:
            is_unread &= F.col("_address").isNotNull()
        add(f"bad {'number' if is_bins else 'time'} in `{field.name}`", is_unread, field.column)
    if source.weight:
        add(f"bad weight in `{source.weight.name}`", F.col("_weight").isNull(), source.weight.column)
    return dict(enumerate(faults.values(), start=RowStatus.UNREADABLE.value))
