"""Reads a database's table or query: streamed, split among tasks, and with its times as they are stored.

Spark and the JDBC drivers pass a time that has no zone through the JVM's zone, even with
`preferTimestampNTZ`, which can shift it. So such times are fetched as text, and parsed in Spark.
"""

import math
import re
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.secrets import LOGIN_IN_URL
from idisc_spark.spark.columns.expressions import quoted
from idisc_spark.spark.columns.time_patterns import ENDS_IN_A_ZONE

# Unless the user sets `numPartitions`, a table gets one task for this many rows, up to the limit below.
_ROWS_PER_TASK = 100_000
_MAX_CONNECTIONS = 8
# These overrides remove the user's options for splitting a read.
_ONE_TASK = {"partitionColumn": None, "lowerBound": None, "upperBound": None}


class JdbcReader:
    """Reads from any database. It assumes nothing about the database's dialect but standard SQL."""

    identifier_quote = '"'

    def __init__(self, spark: SparkSession, options: dict[str, object]) -> None:
        self.spark = spark
        self.options = dict(options)

    def option(self, lower_case_name: str) -> str:
        """Return an option's value as text, whatever the case of its name, or "" if it is not set.

        Spark accepts its options in any case, but those for the JDBC driver must stay as they were written.
        """
        for name, value in reversed(self.options.items()):
            if name.lower() == lower_case_name:
                return str(value)
        return ""

    def load(self, **overrides: object) -> DataFrame:
        """Call Spark's JDBC reader with the options and these `overrides`."""
        return self.spark.read.format("jdbc").options(**self._with(**overrides)).load()  # type: ignore[arg-type]

    def read(self) -> DataFrame:
        """Read the table or query, fetching the times that have no zone as text so that they do not shift.

        If the user has set `preferTimestampNTZ` either way, times are left to Spark.
        """
        leaves_times_to_spark = bool(self.option("prefertimestampntz"))
        if not leaves_times_to_spark:
            self.options["preferTimestampNTZ"] = True
        schema = self.load(**_ONE_TASK).schema
        time_columns = [] if leaves_times_to_spark else _times_without_zone(schema)
        without_zone = [name for name in time_columns if not self._shows_a_zone(name)]
        for name in time_columns:
            self._declare(name, "STRING" if name in without_zone else "TIMESTAMP_LTZ")
        frame = self._load_split(self.option("dbtable"), schema)
        return frame.withColumns({name: parse_time_without_zone(name) for name in without_zone})

    def _shows_a_zone(self, time_column: str) -> bool:
        """Fetch a column's first time as text, and return whether it ends in an offset or a zone.

        Some drivers give an instant, such as Snowflake's TIMESTAMP_LTZ, the type of a time with no zone.
        """
        column = quoted(time_column)
        texts = self.load(customSchema=f"{column} STRING", **_ONE_TASK).select(column)
        first = texts.where(f"{column} IS NOT NULL").first()
        return bool(first and re.search(ENDS_IN_A_ZONE, first[0]))

    def _load_split(self, from_clause: str, schema: T.StructType) -> DataFrame:
        """Load a table or subquery, whose columns are `schema`, split among tasks as the options say.

        Spark 3.5 and 4.1 cannot split by a time with no zone, nor by its text. So the database selects a copy
        of such a column, which Spark is told is an ordinary timestamp. Only the database compares its values.
        """
        partition_column = self.option("partitioncolumn").strip('"`').lower()
        times = [name for name in _times_without_zone(schema) if name.lower() == partition_column]
        if not (from_clause and times):
            return self.load(dbtable=from_clause or None)
        self._declare("idisc_split", "TIMESTAMP_LTZ")
        with_copy = (
            f"(SELECT idisc_rows.*, {self._quoted(times[0])} AS idisc_split "
            f"FROM (SELECT * FROM {from_clause}) idisc_rows) idisc_with_copy"
        )
        return self.load(dbtable=with_copy, partitionColumn="idisc_split").drop("idisc_split")

    def _with(self, **overrides: object) -> dict[str, object]:
        """Return the options with these `overrides`, whatever the case of their names. None removes one."""
        overridden_names = {name.lower() for name in overrides}
        options = {
            name: value for name, value in self.options.items() if name.lower() not in overridden_names
        }
        return options | {name: value for name, value in overrides.items() if value is not None}

    def _declare(self, column: str, spark_type: str) -> None:
        """Add to the option `customSchema` the type as which Spark is to fetch a column."""
        declarations = [self.option("customschema"), f"{quoted(column)} {spark_type}"]
        self.options = self._with(customSchema=", ".join(filter(None, declarations)))

    def _quoted(self, name: str) -> str:
        """Quote a column's name for this database's SQL."""
        quote = self.identifier_quote
        return quote + name.replace(quote, quote + quote) + quote


class TimeConversion(NamedTuple):
    """How to fetch a time column so that the JVM's zone cannot shift it."""

    database_sql: str
    """The database's SQL for a copy of the column as text or as a number."""
    spark_column: Column
    """The Spark expression that turns that copy back into a time."""


class DialectReader(JdbcReader):
    """Reads from a database whose SQL dialect is known, so it can be asked about a table's size and types."""

    def __init__(self, spark: SparkSession, options: dict[str, object]) -> None:
        """Set `from_clause` to the table or query, and move any login from the URL into the options."""
        super().__init__(spark, options)
        url = self.option("url")
        query = self.option("query").strip().rstrip(";")
        # A query becomes a subquery, because Spark will not split its `query` option among tasks.
        self.from_clause = f"({query}\n) idisc_query" if query else self.option("dbtable").strip()
        self.options = {
            name: value for name, value in options.items() if name.lower() not in ("url", "query")
        }
        # Not every driver takes a login in its URL, and one that does not writes the URL in its log.
        login = LOGIN_IN_URL.search(url)
        if login:
            self.options["user"] = unquote(login["user"])
            self.options["password"] = unquote(login["password"])
        self.options["url"] = LOGIN_IN_URL.sub("://", url)

    def read(self) -> DataFrame:
        """Read the table or query, split among tasks if it is large, and with its times unshifted.

        The database selects a copy of each time column that could shift, and the copy replaces the original.
        If the user has set `preferTimestampNTZ` either way, times are left to Spark.
        """
        schema = self.load(dbtable=self.from_clause, **_ONE_TASK).schema
        self.options = self._with(**self._partition_options(schema))
        time_columns = [field.name for field in schema if isinstance(field.dataType, T.TimestampType)]
        if not time_columns or self.option("prefertimestampntz"):
            return self._load_split(self.from_clause, schema)

        alias_by_column = {name: f"idisc_time{index}" for index, name in enumerate(time_columns)}
        select_list = ["*"]
        restored_times = {}
        for name, conversion in self._time_conversions(alias_by_column).items():
            select_list.append(f"{conversion.database_sql} AS {alias_by_column[name]}")
            restored_times[name] = conversion.spark_column
        subquery = f"(SELECT {', '.join(select_list)} FROM {self.from_clause}) idisc_times"
        frame = self._load_split(subquery, schema)
        return frame.withColumns(restored_times).drop(*alias_by_column.values())

    def _time_conversions(self, alias_by_column: dict[str, str]) -> dict[str, TimeConversion]:
        """Return a conversion for each time column that needs one. Its copy will have the given alias."""
        raise NotImplementedError

    def _partition_options(self, schema: T.StructType) -> dict[str, object]:
        """Return the JDBC options that split the read among tasks, by ranges of one column's values.

        The user's `partitionColumn` and `numPartitions` are respected, and what they leave out is looked up.
        Nothing is changed if the user gave bounds or asked for one task.
        """
        given_task_count = self.option("numpartitions")
        if self.option("lowerbound") or self.option("upperbound") or given_task_count == "1":
            return {}
        column = self.option("partitioncolumn") or self._default_partition_column(schema)
        if not column:
            return {}

        task_count = given_task_count or str(self._default_task_count())
        if int(task_count) > 1:
            lower_bound, upper_bound = self._bounds(column, schema)
            if lower_bound is not None:
                return {
                    "partitionColumn": column,
                    "lowerBound": lower_bound,
                    "upperBound": upper_bound,
                    "numPartitions": task_count,
                }
        # The table is small or the column is empty. Spark refuses a partition column that has no bounds.
        return {"partitionColumn": None}

    def _default_partition_column(self, schema: T.StructType) -> str | None:
        """Return the quoted name of the integer column `id`, or else of the first integer column, if any.

        A query gets none, because it would be run once for each task and might give other rows each time.
        """
        is_query = self.from_clause.startswith("(")
        integer_columns = [
            field.name for field in schema if isinstance(field.dataType, T.IntegerType | T.LongType)
        ]
        if is_query or not integer_columns:
            return None
        id_columns = [name for name in integer_columns if name.lower() == "id"]
        return self._quoted(id_columns[0] if id_columns else integer_columns[0])

    def _default_task_count(self) -> int:
        """Count the rows, stopping at as many as would use every connection, and return the tasks needed."""
        first_rows = f"SELECT 1 AS one FROM {self.from_clause} LIMIT {_ROWS_PER_TASK * _MAX_CONNECTIONS}"
        (row_count,) = self._query(f"SELECT count(*) AS n FROM ({first_rows}) idisc_first")[0]
        return math.ceil(row_count / _ROWS_PER_TASK)

    def _bounds(self, column: str, schema: T.StructType) -> tuple[object, object]:
        """Ask the database for a column's least and greatest values. Both are None if it has no values."""
        # A bare name is matched to the schema in any case. One that is quoted already is used as it is.
        matching_names = [name for name in schema.names if name.lower() == column.lower()]
        column_sql = self._quoted(matching_names[0]) if matching_names else column
        query = f"SELECT min({column_sql}) AS low, max({column_sql}) AS high FROM {self.from_clause}"
        lower_bound, upper_bound = self._query(query)[0]
        return lower_bound, upper_bound

    def _query(self, sql: str) -> list[T.Row]:
        """Run a small query in the database, and fetch its rows to the driver."""
        return self.load(dbtable=f"({sql}) idisc_answer", customSchema=None, **_ONE_TASK).collect()


def _times_without_zone(schema: T.StructType) -> list[str]:
    """List the columns of type TIMESTAMP_NTZ."""
    return [field.name for field in schema if isinstance(field.dataType, T.TimestampNTZType)]


def parse_time_without_zone(column_name: str) -> Column:
    """Parse a text column as a time with no zone, exactly as it is written. Other text becomes null."""
    return F.expr(f"try_cast({quoted(column_name)} AS TIMESTAMP_NTZ)")
