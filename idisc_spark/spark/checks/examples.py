"""Narrow queries for the text that a check or a message needs. The pass only counts, as text would slow it.

Each reads the events again, so each runs only when the counts show that it has something to find.
"""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.core.grid import Grid
from idisc_spark.spark.cells import with_positions
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.spellings import sample_of_keys, sample_task_keys
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import row_faults, with_row_status

_SHOWN_CHARACTERS = 80
_UNREADABLE_ROWS_READ = 1_000
_UNREADABLE_SHOWN = 3
_UNKNOWN_VALUES_READ = 200


class UnknownValue(NamedTuple):
    """A value of a category that is not in the model's vocabulary."""

    text: str
    events: float
    people: int


def keys_not_on_roster(log: Log) -> tuple[list[str], int]:
    """Return a sample of the events' keys that no student has, and how many such keys there are."""
    events = log.events if log.malformed_line is None else log.events.where(log.malformed_line.isNull())
    joined = log.join(events.select(*log.keys.exact, *log.keys.loose).where(~log.keys.blank()), [])
    unknown = joined.where("_address IS NULL AND NOT coalesce(_is_filtered_out, false)")
    keys = unknown.select(log.keys.text().alias("key")).distinct()
    tasks = keys.mapInArrow(sample_task_keys, "sample array<string>, keys bigint").collect()
    sample = sample_of_keys({}, (key for task in tasks for key in task["sample"]))
    return list(sample), sum(task["keys"] for task in tasks)


def unreadable_values(log: Log, rows_by_status: dict[int, int]) -> dict[int, list[str]]:
    """Return, for each status of unreadable rows, the commonest values among the first such rows.

    `rows_by_status` is how many rows the pass counted with each status.
    """
    events = with_row_status(log, [])
    examples = {}
    for status, fault in row_faults(log).items():
        if rows_by_status.get(status):
            values = events.where(F.col("_status") == status).select(_shown(fault.value))
            # Asking for no more rows than there are lets Spark stop at the last of them.
            rows = values.head(min(rows_by_status[status], _UNREADABLE_ROWS_READ))
            commonest = Counter(row[0] for row in rows).most_common(_UNREADABLE_SHOWN)
            examples[status] = [text for text, _ in commonest]
    return examples


def unknown_values(log: Log, grid: Grid, mode: int) -> list[UnknownValue]:
    """Return the commonest values that used events have and that a category's axis lacks."""
    other = len(grid.axes[mode].labels) - 2
    events = with_positions(log, grid, ["_likely_person"])
    unknown = events.where(f"_status = {RowStatus.USED} AND _position{mode} = {other}")
    values = unknown.groupBy(_shown(F.col(f"_reading{mode}")).alias("text")).agg(
        F.sum("_weight" if log.weight else F.lit(1)).alias("events"), F.count_distinct("_likely_person")
    )
    return [UnknownValue(*row) for row in values.orderBy(F.desc("events"), "text").head(_UNKNOWN_VALUES_READ)]


def _shown(value: Column) -> Column:
    return F.substring(F.coalesce(value.cast("string"), F.lit("")), 1, _SHOWN_CHARACTERS)
