"""Reads catalog tables, queries, and folders of Delta or Iceberg.

A job reads a source more than once. So a Delta or Iceberg table is pinned to its current snapshot, and
rows that arrive during the job change nothing.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from idisc_spark.config.sources import Table
from idisc_spark.io import catalog

from .databases import read_database

_NAME_PART = r"(?:`(?:[^`]|``)+`|\w+)"
_QUOTED_OR_COMMENT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|--[^\n]*|/\*.*?\*/"""
_FROM_OR_JOIN_TABLE = rf"\b(?:FROM|JOIN)\s+(?P<table>(?>{_NAME_PART}(?:\.{_NAME_PART})*))"
# After a name, these show that it is a function, or a table whose version the user has chosen.
_CALL_OR_VERSION = r"\s*[(@]|\s+(?:FOR\s+)?(?:SYSTEM_)?(?:VERSION|TIME|TIMESTAMP)\s+AS\s+OF\b"
# Quoted text and comments match first, with no `table` group, so that a FROM inside them is skipped.
_TABLE_IN_QUERY = re.compile(
    f"{_QUOTED_OR_COMMENT}|{_FROM_OR_JOIN_TABLE}(?!{_CALL_OR_VERSION})", re.IGNORECASE | re.DOTALL
)
# The reader options with which the user chooses a version, or a range of versions.
_VERSION_OPTION = re.compile(r"as-?of|snapshot|^(?:branch|tag)$|^(?:start|end)|changefeed", re.IGNORECASE)
# Iceberg also takes a version as one more part of a table's name, or after a # in its path.
_ICEBERG_VERSION = r"(?:branch|tag|snapshot_id|at_timestamp)_"


def read_table(spark: SparkSession, table: Table) -> DataFrame:
    """Read a source that has no `path`: a database, a query, a catalog table, or a bare Spark `format`."""
    if table.format == "jdbc":
        return read_database(spark, table)
    if table.query:
        return _read_query(spark, table.query)
    if table.table:
        return _read_catalog_table(spark, table, table.table)
    return spark.read.options(**table.options).format(str(table.format)).load()


def read_lakehouse_folder(spark: SparkSession, table: Table, table_format: str) -> DataFrame:
    """Read the "delta" or "iceberg" table at `table.path`, pinned to its current snapshot.

    If the user's options choose a version, that one is read.
    """
    path = path_argument(table)

    def load(load_path: str | list[str], **version_options: int) -> DataFrame:
        return spark.read.format(table_format).options(**table.options, **version_options).load(load_path)

    def read_pinned() -> DataFrame:
        if table_format == "iceberg":
            main_branch = load(f"{path}#refs").where("name = 'main'").collect()[0]
            version = main_branch["snapshot_id"]
        else:
            is_uri = ":/" in path
            absolute_path = str(path) if is_uri else os.path.abspath(str(path))
            version = catalog.snapshot(spark, catalog.identifier("delta", absolute_path))
        return load(path, versionAsOf=version)

    unpinned = load(path)
    if _user_chose_version(table) or re.search(f"[#,]{_ICEBERG_VERSION}", str(path)):
        return unpinned
    return _pinned_if_possible(unpinned, read_pinned)


def path_argument(table: Table) -> str | list[str]:
    """Return `table.path` for Spark's `load`: a string if there is one path, and otherwise the list.

    Some formats, such as Delta and Iceberg, take their one path as an option, which cannot be a list.
    """
    return table.path[0] if len(table.path) == 1 else table.path


def _read_query(spark: SparkSession, query: str) -> DataFrame:
    """Run Spark SQL, with each Delta or Iceberg table in it pinned to its current snapshot."""
    unpinned = spark.sql(query)
    return _pinned_if_possible(unpinned, lambda: spark.sql(_pin_tables_in_query(spark, query)))


def _read_catalog_table(spark: SparkSession, table: Table, name: str) -> DataFrame:
    """Read the catalog table `name`, pinned to its current snapshot if it has one and the user chose none."""

    def read_pinned() -> DataFrame | None:
        version = _snapshot_to_pin(spark, name)
        if version is None:
            return None
        version_options = {"versionAsOf": version}
        # Spark 3.5 leaves the choice of a version to the format, and Iceberg has a different option for it.
        if spark.version.startswith("3."):
            version_options["snapshot-id"] = version
        return spark.read.options(**table.options, **version_options).table(name)

    unpinned = spark.read.options(**table.options).table(name)
    return unpinned if _user_chose_version(table) else _pinned_if_possible(unpinned, read_pinned)


def _pinned_if_possible(unpinned: DataFrame, read_pinned: Callable[[], DataFrame | None]) -> DataFrame:
    """Return the same table as `read_pinned` reads it, at a fixed snapshot, or failing that `unpinned`.

    Pinning can fail, because a catalog may refuse to show a table's history and yet let it be read.
    The snapshot must also have today's columns: an Iceberg table may have been altered since its last one.
    """
    current_columns = unpinned.dtypes
    with suppress(Exception):
        pinned = read_pinned()
        if pinned is not None and pinned.dtypes == current_columns:
            return pinned
    return unpinned


def _pin_tables_in_query(spark: SparkSession, query: str) -> str:
    """Write `VERSION AS OF <current snapshot>` after each Delta or Iceberg table that the query reads."""

    def add_version(match: re.Match[str]) -> str:
        if not match["table"]:
            return match[0]
        try:
            version = _snapshot_to_pin(spark, match["table"])
        except Exception:
            # What follows FROM is not always a table: `extract(day FROM time)`, or a name given by WITH.
            return match[0]
        return match[0] if version is None else f"{match[0]} VERSION AS OF {version}"

    return _TABLE_IN_QUERY.sub(add_version, query)


def _snapshot_to_pin(spark: SparkSession, name: str) -> int | None:
    """Return a table's current snapshot, or None if it has none or `name` itself chooses a version."""
    parts = catalog.name_parts(name)
    if len(parts) > 1 and re.match(_ICEBERG_VERSION, parts[-1]):
        # In `lms.tag_events`, the rest of the name is no table, and so the last part is no tag.
        with suppress(AnalysisException):
            catalog.describe(spark, catalog.identifier(*parts[:-1]))
            return None
    return catalog.snapshot(spark, catalog.identifier(*parts))


def _user_chose_version(table: Table) -> bool:
    """Return whether one of the source's options, such as `versionAsOf`, says which version to read."""
    return any(_VERSION_OPTION.search(option_name) for option_name in table.options)
