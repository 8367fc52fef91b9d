"""Narrow queries for the text that a check or a message needs. The pass only counts, as text would slow it.

Each reads the events again, so each runs only when the counts show that it has something to find.
"""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.core.grid import Grid
from idisc_spark.spark.cells import with_positions
from idisc_spark.spark.event_source import EventSource
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.spellings import sample_of_keys, sample_task_keys
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import event_weight, row_faults, with_row_status
from idisc_spark.spark.sources import union_of

_SHOWN_CHARACTERS = 80
_UNREADABLE_ROWS_READ = 1_000
_UNREADABLE_SHOWN = 3
_UNKNOWN_VALUES_READ = 200


class UnknownValue(NamedTuple):
    """A value of a category that is not in the model's vocabulary."""

    text: str
    events: float
    people: int


class KeySample(NamedTuple):
    """A few thousand keys of some kind, in order, and how many such keys there are."""

    keys: list[str]
    total: int


def unmatched_keys(log: Log, source: EventSource) -> tuple[KeySample, KeySample]:
    """Sample a source's keys that no student has, and those of the enrolled students with no event in it."""
    is_unknown = F.col("_status") == RowStatus.NOT_ON_ROSTER.value
    events = with_row_status(log, source, [])
    in_events = events.select(
        F.when(F.col("_status") == RowStatus.USED.value, F.col("_address")).alias("_address"),
        F.when(is_unknown, log.keys.text()).alias("unknown_key"),
        F.lit(True).alias("has_events"),
    ).distinct()
    is_enrolled = "_stop IS NOT NULL AND NOT coalesce(_exit < _stop, false)"
    enrolled = log.roster().where(is_enrolled).select("_address", log.keys.text().alias("roster_key"))
    keys = in_events.join(enrolled, "_address", "full").selectExpr(
        "if(has_events, unknown_key, roster_key) AS key", "has_events IS NOT NULL AS is_unknown"
    )
    schema = "is_unknown boolean, sample array<string>, keys bigint"
    tasks = keys.dropna().mapInArrow(sample_task_keys, schema).collect()

    def merged(is_unknown: bool) -> KeySample:
        of_kind = [task for task in tasks if task["is_unknown"] == is_unknown]
        sample = sample_of_keys(key for task in of_kind for key in task["sample"])
        return KeySample(sorted(sample), sum(task["keys"] for task in of_kind))

    return merged(is_unknown=True), merged(is_unknown=False)


def unreadable_values(log: Log, source: EventSource, rows_by_status: dict[int, int]) -> dict[int, list[str]]:
    """Return, for each status of a source's unreadable rows, the commonest values among the first such rows.

    `rows_by_status` is how many rows the pass counted with each status.
    """
    events = with_row_status(log, source, [])
    examples = {}
    for status, fault in row_faults(log, source).items():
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
    by_source = [
        with_positions(log, source, grid, ["_likely_person"])
        .where(f"_status = {RowStatus.USED} AND _position{mode} = {other}")
        .select(_shown(F.col(f"_reading{mode}")).alias("text"), event_weight(source), "_likely_person")
        for source in log.sources
    ]
    by_text = union_of(by_source).groupBy("text")
    values = by_text.agg(F.sum("_weight").alias("events"), F.count_distinct("_likely_person"))
    return [UnknownValue(*row) for row in values.orderBy(F.desc("events"), "text").head(_UNKNOWN_VALUES_READ)]


def _shown(value: Column) -> Column:
    return F.substring(F.coalesce(value.cast("string"), F.lit("")), 1, _SHOWN_CHARACTERS)
