"""Read every night that a folder or a table holds. It needs no right to write there."""

from pyspark.sql import DataFrame, SparkSession

from idisc_spark.errors import IDiscError
from idisc_spark.io import catalog

from .parquet import NightFiles


def stored_nights(spark: SparkSession, name: str) -> DataFrame:
    """Return the scores in the folder `name` or, if it has none, in the table. `as_of` is text.

    A column that only some nights have is null on the others.
    """
    files = NightFiles(spark, name)
    if nights := files.dates():
        schema = spark.read.option("mergeSchema", True).parquet(files.literal(files.root)).schema
        scores = files.scores_of(nights, schema)
        assert scores is not None
        return scores
    if "/" not in name:
        table = catalog.identifier(*catalog.name_parts(name))
        if spark.catalog.tableExists(table):
            return spark.table(table)
    raise IDiscError(f"There are no scores in {name}. Give what `idisc score` had as --out or --table.")
