"""Other ways to do the job on Spark, for a simulated term. Each gives one row a student on the roster."""

import numpy as np
import pyarrow as pa
from pyspark.ml.classification import GBTClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from idisc_spark.simulation import EVENTS, SOURCES

KEY = "enrolment_id"
DAYS = 30
CELLS = DAYS * len(SOURCES) * len(EVENTS)


def with_days(events, students):
    day = F.floor(F.unix_seconds("time") / 86_400).cast("int") - F.unix_date("course_start")
    joined = events.join(F.broadcast(students.select(KEY, "course_start")), KEY)
    return joined.withColumn("day", day).where(F.col("day").between(0, DAYS - 1))


def cells(events, students):
    def code(column, values):
        return F.expr(f"CASE {column} {' '.join(f'WHEN {v!r} THEN {i}' for i, v in enumerate(values))} END")

    cell = (F.col("day") * len(SOURCES) + code("source", SOURCES)) * len(EVENTS) + code("event", EVENTS)
    return with_days(events, students).select(KEY, cell.alias("cell"))


def floor(events, students):
    """Scan the same columns and sum by student."""
    touched = F.col("day") + F.octet_length("source") + F.octet_length("event")
    sums = with_days(events, students).groupBy(KEY).agg(F.sum(touched).alias("total"))
    return students.select(KEY).join(sums, KEY, "left")


def pivoted(events, students):
    wide = cells(events, students).groupBy(KEY).pivot("cell", list(range(CELLS))).count()
    filled = students.select(KEY, F.col("dropout").alias("label")).join(wide, KEY, "left").fillna(0)
    assembler = VectorAssembler(inputCols=[str(cell) for cell in range(CELLS)], outputCol="features")
    return assembler.transform(filled).select(KEY, "label", "features")


def fit_trees(events, students):
    # Boosting runs a hundred small jobs over these partitions; Spark's 200 would be mostly overhead.
    cores = events.sparkSession.sparkContext.defaultParallelism
    training = pivoted(events, students).repartition(cores).cache()
    try:
        return GBTClassifier(seed=0).fit(training)
    finally:
        training.unpersist()


def score_trees(trees, events, students):
    scored = trees.transform(pivoted(events, students))
    return scored.select(KEY, vector_to_array("probability")[1].alias("probability"))


def embed_by_two_group_bys(basis, events, students):
    def embed(batches):
        for batch in batches:
            own_cells, counts = batch["cells"], batch["counts"].flatten().to_numpy()
            parts = np.log1p(counts), own_cells.flatten().to_numpy(), own_cells.offsets.to_numpy()
            embedding = csr_array(parts, shape=(len(batch), CELLS)) @ basis
            offsets = np.arange(0, embedding.size + 1, basis.shape[1], dtype=np.int32)
            yield pa.record_batch(
                [batch[KEY], pa.ListArray.from_arrays(offsets, embedding.ravel())], [KEY, "embedding"]
            )

    counted = cells(events, students).groupBy(KEY, "cell").count()
    lists = counted.groupBy(KEY).agg(
        F.collect_list("cell").alias("cells"), F.collect_list("count").alias("counts")
    )
    return students.select(KEY).join(
        lists.mapInArrow(embed, f"{KEY} long, embedding array<double>"), KEY, "left"
    )
