"""The places that a night's scores can be published to. `base.Sink` gives the order of a run's calls."""

from collections.abc import Sequence

from pyspark.sql import SparkSession

from idisc_spark.errors import IDiscError
from idisc_spark.io.storage import PathLike

from .base import Sink
from .folder import FolderSink
from .table import TableSink


def open_sink(
    spark: SparkSession, out: PathLike | None, table: str | None, *, key: Sequence[str], may_drop: bool
) -> Sink:
    """Make the sink for the folder `out`, or for the catalog's `table`. Nothing is read or written yet."""
    if (out is None) == (table is None):
        raise IDiscError("Give one of `out`, a folder, and `table`.")
    return (
        TableSink(spark, str(table), key, may_drop) if out is None else FolderSink(spark, out, key, may_drop)
    )
