"""The students whose behaviour is most like a pattern."""

from pyspark.sql import DataFrame

from idisc_spark.config.clock import When
from idisc_spark.errors import IDiscError
from idisc_spark.records.model import Record
from idisc_spark.report.names import pattern_column
from idisc_spark.spark.log import Tables

from .score import ScoreJob

# A log whose time is a number has no today, so by default all of it counts.
_END_OF_ANY_LOG = 1e30


def typical_students(record: Record, pattern: str, tables: Tables, as_of: When | None, top: int) -> DataFrame:
    """Return the `top` students who are most like the named pattern, with their `similarity` and `events`."""
    column = pattern_column(record, pattern)
    if top < 1:
        raise IDiscError(f"`top` is {top}; it must be 1 or more.")
    if as_of is None and not record.calendar:
        as_of = _END_OF_ANY_LOG
    return ScoreJob.open(record, tables, as_of).most_like(column, top)
