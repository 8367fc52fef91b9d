"""Student tensors and collective tensors, by group-bys."""

import pickle
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ..core.budget import bucket_count
from ..core.discovery import ClassSums
from ..core.grid import Grid
from ..core.students import Students
from ..core.weighting import Weighting
from .batches import SAMPLE, merge_sums, sum_and_sample
from .encoding import encode
from .log import Log
from .roster import TRAITS


def student_tensors(log: Log, grid: Grid, among: Column | None = None) -> DataFrame:
    """The roster, with `_entries`: a list of (cell, count), null for a student with no events.

    Cells are summed before they are listed, so a list is bounded however many events a bot makes.
    Both group-bys and the join share the one shuffle by key.
    """
    count = F.count("*").cast("double") if log.weight is None else F.sum("_weight")
    entry = F.when(
        F.col("_cell").isNotNull(), F.struct(F.col("_cell").alias("cell"), F.col("_count").alias("count"))
    )
    lists = (
        encode(log, grid, among)
        .repartition(*log.keys)
        .groupBy(*log.keys, "_cell")
        .agg(count.alias("_count"))
        .groupBy(*log.keys)
        .agg(F.collect_list(entry).alias("_entries"))
    )
    roster = log.roster if among is None else log.roster.where(among)
    return roster.hint("shuffle_hash").join(lists, log.keys, "left")


def labelled_tensors(log: Log, grid: Grid, among: Column) -> DataFrame:
    """`_entries` beside the traits, and the carried columns as `by0`, `by1`, ..."""
    return student_tensors(log, grid, among).select(
        "_entries",
        *(F.col(f"_{trait}").alias(trait) for trait in TRAITS),
        *(F.col(name).alias(f"by{i}") for i, name in enumerate(log.carried)),
    )


def class_sums_and_sample(
    tensors: DataFrame, grid: Grid, transform: str, weighting: Weighting, fraction: float
) -> tuple[ClassSums, Students]:
    """One pass over `labelled_tensors`. The sample is the students whose draw is below `fraction`."""
    buckets = bucket_count(grid.size)
    shared = share(tensors.sparkSession, weighting)
    schema = "slot int, payload binary"
    partial_sums = partial(sum_and_sample, grid, transform, shared, buckets, fraction)
    # Merging on the executors keeps what the driver receives from growing with the partitions.
    rows = (
        tensors.mapInArrow(partial_sums, schema)
        .repartition("slot")
        .sortWithinPartitions("slot")
        .mapInArrow(partial(merge_sums, grid.size), schema)
        .collect()
    )
    sums, weights, parts = np.zeros((2 * buckets, grid.size)), np.zeros(2 * buckets), []
    while rows:
        slot, payload = rows.pop()
        if slot <= SAMPLE:
            parts.append(pickle.loads(payload))
        else:
            cells, values, weights[slot] = pickle.loads(payload)
            sums[slot, cells] = values
    sample = Students.stack(parts)
    del parts
    class_sums = ClassSums(sums.reshape(buckets, 2, *grid.shape), weights.reshape(buckets, 2))
    return class_sums, sample.take(np.argsort(sample["draw"]))


def share(spark: SparkSession, value: Any) -> Any:
    """Something whose `.value` executors can read: a broadcast, or on Spark Connect the closure."""
    try:
        context = spark.sparkContext
    except (AttributeError, NotImplementedError):
        return SimpleNamespace(value=value)
    return context.broadcast(value)
