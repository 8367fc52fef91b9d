"""Whether an event row is used and, if it is not, why."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.modes import Bins, Category
from idisc_spark.thresholds import HEAVIEST_WEIGHT

from .columns.values import has_value, number_of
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
    columns: Sequence[str | Column],
    derive: Callable[[DataFrame, list[int]], DataFrame] = lambda frame, modes: frame,
) -> DataFrame:
    """Join each event to its student, and add a `_status` that says whether it is used. No row is dropped.

    `_status` is a `RowStatus`, or a key of `row_faults`. The rows also get each mode's `_reading0` and so on,
    `_weight` if events have weights, and the student's `_address` and `columns`.

    `derive(frame, modes)` may add more columns from the readings of those modes. Modes that need no column of
    the roster are read before the join, so that a roster too large to broadcast has numbers shuffled, not
    text.
    """
    line = log.malformed_line

    def with_readings(frame: DataFrame, needs_roster: bool) -> DataFrame:
        """Add the readings of the modes that need the roster, or of those that do not, and `derive`."""
        modes = [mode for mode, column in enumerate(log.modes) if column.needs_roster == needs_roster]
        readings = {f"_reading{mode}": log.modes[mode].reading for mode in modes}
        if line is not None:
            # A mode's `expr` might throw on the fields of a malformed line, so it never sees them.
            readings = {name: F.when(line.isNull(), reading) for name, reading in readings.items()}
        return derive(frame.withColumns(readings), modes) if modes else frame

    events = with_readings(log.events, needs_roster=False)
    if log.weight:
        weight = number_of(log.weight, log.settings.events)
        events = events.withColumn("_weight", F.when(weight.between(0, HEAVIEST_WEIGHT), weight))
    time = time_column(log)
    window = []
    if time:
        window = ["_start", "_stop"] if log.clock.step else ["_start", "_stop", "_step"]
    joined = with_readings(log.join(events, [*window, *columns]), needs_roster=True)

    has_no_key = log.keys.blank() if line is None else log.keys.blank() & line.isNull()
    status = F.when(has_no_key, RowStatus.NO_KEY.value)
    for code, fault in row_faults(log).items():
        status = status.when(fault.applies, code)
    status = status.when(F.col("_is_filtered_out"), RowStatus.FILTERED_OUT.value)
    status = status.when(F.isnull("_address"), RowStatus.NOT_ON_ROSTER.value)
    is_in_window = (
        f"{time} >= _start - {lead_sql(log.settings, log.clock)} AND {time} < _stop" if time else "true"
    )
    status = status.otherwise(F.expr(f"if({is_in_window}, {RowStatus.USED}, {RowStatus.OUTSIDE_WINDOW})"))
    return joined.withColumn("_status", status)


def time_column(log: Log) -> str | None:
    """Name the column of `with_row_status` that holds the event's time, if there is a time mode."""
    time = log.settings.time
    return None if time is None else f"_reading{log.settings.modes.index(time)}"


def row_faults(log: Log) -> dict[int, RowFault]:
    """List the ways in which this log's rows can be unreadable, by the status of such a row."""
    faults: dict[str, RowFault] = {}

    def add(reason: str, applies: Column, value: Column) -> None:
        """Note a fault, or widen the one that already has this `reason`."""
        # Two modes can read one column, such as the day and the hour of one time.
        if reason in faults:
            applies |= faults[reason].applies
        faults[reason] = RowFault(reason, applies, value)

    line = log.malformed_line
    if line is not None:
        add("malformed line", line.isNotNull(), line)
    for index, (mode, (field, _, needs_roster)) in enumerate(zip(log.settings.modes, log.modes, strict=True)):
        is_bins = isinstance(mode, Bins)
        if isinstance(mode, Category) or (is_bins and not field.is_text):
            continue
        is_unread = F.col(f"_reading{index}").isNull()
        if is_bins:
            is_unread &= has_value(field)
        if needs_roster:
            is_unread &= F.col("_address").isNotNull()
        add(f"bad {'number' if is_bins else 'time'} in `{field.name}`", is_unread, field.column)
    if log.weight:
        add(f"bad weight in `{log.weight.name}`", F.col("_weight").isNull(), log.weight.column)
    return dict(enumerate(faults.values(), start=RowStatus.UNREADABLE.value))
