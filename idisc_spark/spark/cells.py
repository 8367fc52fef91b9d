"""Each event as a cell of its student's tensor, or as the reason that it has none."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType

from idisc_spark.config.modes import DAY
from idisc_spark.config.spelling import BLANKS, TRUTHS, WHOLE_NUMBER, normal_value
from idisc_spark.core.grid import Axis, Grid
from idisc_spark.core.windows import ROUNDING

from .columns.values import Field, text_array, text_of
from .event_source import EventSource
from .executor.encoding import CELL_BITS, NO_TICK, TICK_BITS, TICK_OF_TIME_ZERO, RowStatus, TimeScale
from .executor.pass_counts import NO_STUDENT
from .log import Log
from .row_status import time_column, with_row_status

# A longer vocabulary is joined, which costs a small job but spares a search for each event.
_SEARCHED_VALUES = 100


def with_positions(log: Log, source: EventSource, grid: Grid, columns: Sequence[str | Column]) -> DataFrame:
    """Return the events as `with_row_status` does, with each one's position on every axis but time.

    The column for mode 0 is `_position0`, and so on. Unused rows stay. `columns` come from the roster.
    """
    return with_row_status(log, source, columns, partial(_add_positions, source, grid))


def encode_events(log: Log, source: EventSource, grid: Grid, time_scale: TimeScale) -> DataFrame:
    """Reduce each event to the `address` and `code` that `executor.encoding` describes, and any `weight`.

    Unused rows stay, to be counted. Filtering them would also make Spark parse every time twice.
    """
    time = time_column(log)
    offsets = []
    for mode in range(len(grid.axes)):
        position = f"_position{mode}"
        if mode == grid.time_axis:
            step = f"{log.clock.step!r}d" if log.clock.step else "_step"
            # Events from before the start go in the first period, and are marked.
            periods_since_start = f"greatest({time} - _start, 0d) / {step} + {ROUNDING}d"
            position = f"int(least({periods_since_start}, {grid.periods - 1}d))"
            offsets.append(f"if({time} < _start, {RowStatus.USED_EARLY << CELL_BITS}, 0)")
        offsets.append(f"{position} * {grid.stride(mode)}")
    cell_or_status = f"if(_status = {RowStatus.USED}, {' + '.join(offsets)}, shiftleft(_status, {CELL_BITS}))"

    tick = str(NO_TICK)
    if time:
        nearest_tick = f"{time} * {time_scale.ticks_per_unit!r}d + {TICK_OF_TIME_ZERO + 0.5}d"
        bounded_tick = f"bigint(least(greatest({nearest_tick}, 1d), {2**TICK_BITS - 1}d))"
        tick = f"if({time} < double('{log.as_of}'), {bounded_tick}, {NO_TICK})"

    columns = [
        f"if(_status <= {RowStatus.BEFORE_WINDOW}, _address, {NO_STUDENT}) AS address",
        f"shiftleft(bigint({cell_or_status}), {TICK_BITS}) | {tick} AS code",
    ]
    if source.weight:
        columns.append("_weight AS weight")
    return with_positions(log, source, grid, []).selectExpr(*columns)


def _add_positions(source: EventSource, grid: Grid, frame: DataFrame, modes: list[int]) -> DataFrame:
    """Add each event's position on the axes of these `modes`, from their readings."""
    positions = {}
    for mode in modes:
        axis = grid.axes[mode]
        reading = f"_reading{mode}"
        if axis.kind == "category":
            field = source.modes[mode].field._replace(column=F.col(reading))
            frame, positions[f"_position{mode}"] = _category_position(frame, axis, field, mode)
        elif axis.kind == "bins":
            positions[f"_position{mode}"] = _bin_position(axis, reading)
        elif axis.kind == "cycle":
            positions[f"_position{mode}"] = _cycle_position(axis, reading)
    return frame.withColumns(positions) if positions else frame


def _bin_position(axis: Axis, number: str) -> Column:
    """Count the edges that the column `number` has reached. A null goes in the last bin, `(missing)`."""
    edges_reached = " + ".join(["0", *(f"int({number} >= {edge!r}d)" for edge in axis.edges)])
    return F.expr(f"if({number} IS NULL, {len(axis.labels) - 1}, {edges_reached})")


def _cycle_position(axis: Axis, instant: str) -> Column:
    """Give the hour of the day, or the weekday from Monday, of the column `instant`."""
    if axis.unit == "hour":
        return F.expr(f"int(pmod(floor({instant} / 3600), 24))")
    # 1 January 1970 was a Thursday.
    return F.expr(f"int(pmod(floor({instant} / {DAY}) + 3, 7))")


def _category_position(frame: DataFrame, axis: Axis, field: Field, mode: int) -> tuple[DataFrame, Column]:
    """Return `frame`, perhaps joined to the vocabulary, and a column with `field`'s position on the axis."""
    labels = axis.labels[:-2]
    other, missing = len(labels), len(labels) + 1
    positions: dict[str, int] = {}
    for position, label in enumerate(labels):
        positions.setdefault(normal_value(label), position)
    positions |= {word: positions[digit] for word, digit in TRUTHS.items() if digit in positions}
    positions[""] = missing

    # This is the normal form, in an expression that names the column once: Spark writes code for each
    # mention.
    if field.is_text:
        tidied = F.regexp_replace(F.btrim(field.column, F.lit(BLANKS)), WHOLE_NUMBER, "$1")
    else:
        tidied = text_of(field)
    value = F.coalesce(F.lower(tidied), F.lit(""))

    if len(labels) <= _SEARCHED_VALUES:
        # Most events are spelt as their vocabulary is, and need no tidying.
        as_spelt = _constant_map({label: positions[normal_value(label)] for label in labels})
        exact = F.try_element_at(as_spelt, field.column.cast("string"))
        return frame, F.coalesce(exact, F.try_element_at(_constant_map(positions), value), F.lit(other))

    known_value, known_position = f"_known_value{mode}", f"_known_position{mode}"
    entries = F.explode(_constant_map(positions)).alias(known_value, known_position)
    vocabulary = frame.sparkSession.range(1).select(entries)
    if isinstance(field.kind, IntegralType):
        # Ids of pages or tasks are joined as numbers, which spares writing each one out as text.
        number = F.expr(f"try_cast({known_value} AS BIGINT)")
        vocabulary = vocabulary.where(number.cast("string") == F.col(known_value)).withColumn(
            known_value, number
        )
        value = field.column
    joined = frame.join(F.broadcast(vocabulary), value == F.col(known_value), "left")
    return joined, F.coalesce(known_position, F.when(field.column.isNull(), missing).otherwise(other))


def _constant_map(positions: dict[str, int]) -> Column:
    """Make a map column in a few calls to the JVM, however many entries it has."""
    numbers = text_array(list(map(str, positions.values()))).cast("array<int>")
    return F.map_from_arrays(text_array(list(positions)), numbers)
