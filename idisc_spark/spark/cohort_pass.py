"""The one pass over the events, which hands whole cohorts to a function on the executors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import isfinite
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from idisc_spark.core.grid import Grid
from idisc_spark.core.students import UNLABELLED

from .cells import encode_events
from .event_source import EventSource
from .executor.encoding import STUDENT_BITS, TimeScale
from .executor.partial_sums import PARTIAL_SUM_SCHEMA, sum_events
from .log import Log
from .sources import union_of
from .windows import WINDOW_FIELDS

_FAST_ARROW_BATCHES = {
    # This value turns the limit off. Checking it after every row takes Spark 4 as long as scanning the
    # events.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "50000",
}


def map_cohorts(
    log: Log,
    grid: Grid,
    work: Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]],
    schema: T.StructType,
    *,
    label: Column | None = None,
    carried: Sequence[str] = (),
) -> DataFrame:
    """Group the log by bucket of whole cohorts, and apply `work` to each task's buckets. It is lazy.

    `work` reads them with `executor.cohorts.read_cohorts`, and yields rows that have `schema`. `label` is
    each student's class, where outcomes are used. The roster's columns `carried` are passed along as they
    are.
    """
    time_scale = _time_scale(log)
    sums = union_of([_partial_sums(log, source, grid, time_scale) for source in log.sources])

    # A lazy frame cannot be refused beforehand, so it must fail rather than count a student twice.
    address = F.when(F.col("_fault").isNull(), F.col("_address")).otherwise(F.raise_error(F.col("_fault")))
    roster = log.roster()
    if log.stored_events is not None:
        roster = roster.join(log.stored_events, "_student", "left")
    if log.cut_cohorts is not None:
        roster = roster.join(F.broadcast(log.cut_cohorts), "_cohort_hash", "left")
    if _may_lack_leavers(log):
        leavers = log.removed_rows().where("_exit < _close")
        cohorts = leavers.select("_cohort_hash", F.lit(True).alias("_lacks_leavers")).distinct()
        roster = roster.join(F.broadcast(cohorts), "_cohort_hash", "left")
    roster = roster.select(
        F.shiftrightunsigned(address, STUDENT_BITS).alias("bucket"),
        _student(log, label, carried).alias("student"),
    )

    # Each row has one of the two structs, and `collect_list` passes over the other's nulls.
    rows = sums.unionByName(roster, allowMissingColumns=True)
    buckets = rows.groupBy("bucket").agg(
        F.collect_list("partial_sum").alias("partial_sums"), F.collect_list("student").alias("roster")
    )
    return buckets.mapInArrow(work, schema)


def broadcast(spark: SparkSession, value: Any) -> Any:
    """Wrap a value for executors to read as `.value`: in a broadcast, or on Connect in a plain holder."""
    context = _spark_context(spark)
    return SimpleNamespace(value=value) if context is None else context.broadcast(value)


@contextmanager
def fast_arrow_batches(spark: SparkSession) -> Iterator[None]:
    """Have the jobs that this thread runs meanwhile hand rows to Python in long batches of unmeasured size.

    These are local properties, which reach only those jobs' tasks, and give way to any value that the user
    has set on the session. Spark Connect has no such properties.
    """
    context = _spark_context(spark)
    properties = {} if context is None else _FAST_ARROW_BATCHES
    before = {name: context.getLocalProperty(name) for name in properties}
    try:
        for name, value in properties.items():
            context.setLocalProperty(name, value)
        yield
    finally:
        for name, value in before.items():
            context.setLocalProperty(name, value)


def _spark_context(spark: SparkSession) -> Any:
    """Return the session's context, or None on Spark Connect."""
    try:
        return spark.sparkContext
    except (AttributeError, NotImplementedError):
        return None


def _partial_sums(log: Log, source: EventSource, grid: Grid, time_scale: TimeScale) -> DataFrame:
    """Sum the events of one source within each task, giving the columns `bucket` and `partial_sum`."""
    work = partial(sum_events, time_scale, source.index if log.settings.sources else None)
    sums = encode_events(log, source, grid, time_scale).mapInArrow(
        work, from_arrow_schema(PARTIAL_SUM_SCHEMA)
    )
    partial_sum = F.struct(F.lit(source.index).alias("source"), *PARTIAL_SUM_SCHEMA.names[1:])
    return sums.select("bucket", partial_sum.alias("partial_sum"))


def _may_lack_leavers(log: Log) -> bool:
    """Tell whether `students.where` may have removed students who have an exit date."""
    return log.filtered_out is not None and bool(log.settings.students.exit)


def _student(log: Log, label: Column | None, carried: Sequence[str]) -> Column:
    """Make the struct of a roster row that `executor.cohorts` turns into `Students`."""
    fields = {name: F.col(f"_{name}") for name in ("address", "part", "cohort", "person", "likely_person")}
    fields["student_hash"] = F.col("_student")
    fields["key"] = log.keys.text()
    fields["window"] = F.struct(*(F.col(f"_{name}").alias(name) for name in WINDOW_FIELDS))
    fields["label"] = F.lit(UNLABELLED) if label is None else label
    fields["stratum"] = F.lit(0) if label is None else F.col("_stratum")
    for index, source in enumerate(log.settings.sources):
        lag = log.clock.lag(source.max_lag)
        fields[f"lag{index}"] = F.col("_step") if lag is None else F.lit(float(lag))
    if log.stored_events is not None:
        fields["stored"] = F.col("_stored")
    if log.cut_cohorts is not None:
        fields["is_cut"] = F.col("_is_cut").isNotNull()
    if _may_lack_leavers(log):
        fields["lacks_leavers"] = F.col("_lacks_leavers").isNotNull()
    for name in log.roster_rows.columns:
        if name.startswith(("_attribute", "_by")):
            fields[name.removeprefix("_")] = F.col(name)
    return F.struct(*(column.alias(name) for name, column in fields.items()), *carried)


def _time_scale(log: Log) -> TimeScale:
    """Choose ticks that reach from the first window's start to `as_of`, or else to the last one's close."""
    first, last = (log.roster_counts and log.roster_counts.span) or (0.0, 0.0)
    instants = [first, log.as_of if isfinite(log.as_of) else last]
    largest = max((abs(instant) for instant in instants if isfinite(instant)), default=0)
    return TimeScale.reaching(largest, log.day)
