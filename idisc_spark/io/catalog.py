"""Catalog tables: their names, their formats, and their current snapshots."""

import re
from typing import NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.expressions import quoted

# One part of a dotted name: either in backticks, where a backtick is doubled, or free of dots and backticks.
_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"


class TableDetails(NamedTuple):
    """What `DESCRIBE TABLE EXTENDED` says about a table."""

    provider: str
    """The table's format in lower case, such as "delta", "iceberg" or "parquet". Empty for a view."""
    location: str
    partitioned_by: list[str]
    properties: str
    """The table's properties as Spark prints them: "[key=value,key=value]"."""


def name_parts(name: str) -> list[str]:
    """Split a dotted table name into its parts, without their backticks. Refuse a malformed name."""
    if not re.fullmatch(rf"(?:(?:{_NAME_PART})\.)*(?:{_NAME_PART})", name):
        raise IDiscError(f'"{name}" is not the name of a table; write it like analytics.scores.')
    # A lone backtick is dropped, and a doubled one becomes one.
    return [re.sub(r"`(`?)", r"\1", part) for part in re.findall(_NAME_PART, name)]


def identifier(*parts: str) -> str:
    """Quote each part of a table's name and join them with dots, so that the name is safe to write in SQL."""
    return ".".join(map(quoted, parts))


def describe(spark: SparkSession, table: str) -> TableDetails:
    """Ask the catalog for a table's format, location, partition columns and properties.

    `table` is written into SQL as it is, so it must be quoted already, as by `identifier`.
    """
    # Spark answers with rows of names and values, under headings such as "# Partition Information".
    sections: dict[str, dict[str, str]] = {}
    current_section: dict[str, str] = {}
    for name, value, *_ in spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect():
        is_heading = name.startswith("# ") and not value
        if is_heading:
            current_section = sections.setdefault(name, {})
        elif name and name != "# col_name":
            current_section[name] = value
    information = sections.get("# Detailed Table Information", {})
    return TableDetails(
        provider=information.get("Provider", "").lower(),
        location=information.get("Location", ""),
        partitioned_by=list(sections.get("# Partition Information", {})),
        properties=information.get("Table Properties", ""),
    )


def snapshot(spark: SparkSession, table: str) -> int | None:
    """Return a Delta table's current version, or an Iceberg table's current snapshot id.

    Return None for any other format, and for an Iceberg table that has no snapshot yet.
    `table` must be quoted already, as by `identifier`.
    """
    details = describe(spark, table)
    if details.provider == "delta":
        latest_commit = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]
        return int(latest_commit["version"])
    if details.provider == "iceberg":
        snapshot_id = re.search(r"\bcurrent-snapshot-id=(\d+)", details.properties)
        return int(snapshot_id[1]) if snapshot_id else None
    return None


def columns_sql(fields: list[T.StructField]) -> str:
    """Write fields as a SQL column list with quoted names, such as "`id` bigint, `name` string"."""
    return ", ".join(f"{quoted(field.name)} {_type_sql(field.dataType)}" for field in fields)


def _type_sql(data_type: T.DataType) -> str:
    """Write a type in SQL. Unlike Spark's `simpleString`, this quotes the names of nested fields."""
    if isinstance(data_type, T.StructType):
        return f"struct<{columns_sql(data_type.fields)}>"
    if isinstance(data_type, T.ArrayType):
        return f"array<{_type_sql(data_type.elementType)}>"
    return data_type.simpleString()
