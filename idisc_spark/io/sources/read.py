"""A config's `[events]` or `[students]` as a DataFrame."""

from functools import partial

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.file import Config
from idisc_spark.config.secrets import fill, fill_options
from idisc_spark.config.sources import Lookup, Source, Table
from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.explained import explained
from idisc_spark.spark.columns.expressions import plain, quoted
from idisc_spark.spark.columns.user_sql import user_sql
from idisc_spark.spark.columns.values import MALFORMED, require, text_of
from idisc_spark.spark.log import Tables

from .paths import read_files
from .rows import with_optional, without_repeats, without_totals
from .tables import read_table


def read_source(spark: SparkSession, source: Source, role: str, zone: str = "UTC") -> DataFrame:
    """Read, join each lookup, add `columns`, filter by `where`, then drop repeats.

    `role` is the config's section, and `zone` its `timezone`. Text formats have one more column,
    `MALFORMED`, which holds each line that could not be parsed.
    """
    frame = _read(spark, source, role)
    for index, lookup in enumerate(source.lookup):
        name = f"{role}.lookup.{index}"
        table = _shape(_read(spark, lookup, name), lookup, name, zone)
        frame = explained(partial(_join, frame, table, lookup, name), f"Cannot join `{name}`")
    return _shape(frame, source, role, zone)


def _read(spark: SparkSession, table: Table, role: str) -> DataFrame:
    if not (table.path or table.table or table.query or table.format):
        raise IDiscError(
            f"The config does not say where to read `{role}`; give it `path`, `table` or `query`."
        )
    paths = [fill(path, f"{role}.path") for path in table.path]
    table = table.model_copy(
        update={"path": paths, "options": fill_options(table.options, f"{role}.options")}
    )
    frame = explained(partial(_load, spark, table, role), f"Cannot read `{role}`")
    trimmed = [name.strip() for name in frame.columns]
    frame = frame if trimmed == frame.columns else frame.toDF(*trimmed)
    if role.startswith("students") and table.path:
        frame = without_totals(frame)
    return with_optional(frame, table.optional)


def _load(spark: SparkSession, table: Table, role: str) -> DataFrame:
    return _analysed(read_files(spark, table, role) if table.path else read_table(spark, table))


def _shape(frame: DataFrame, table: Table, role: str, zone: str) -> DataFrame:
    for name, sql in table.columns.items():
        frame = explained(partial(_derive, frame, name, sql, zone), f"Bad `{role}.columns.{name}`", frame)
    return without_repeats(filtered(frame, table.where, role, zone), table, role)


def with_roster_filtered(events: DataFrame, students: DataFrame, config: Config) -> Tables:
    """Apply `students.where`, and keep what it removes."""
    if not (where := config.students.where):
        return Tables(events, students)
    tests = where, f"NOT coalesce(({where}\n), false)"
    return Tables(events, *(filtered(students, sql, "students", config.timezone) for sql in tests))


def filtered(frame: DataFrame, where: str | None, role: str, zone: str = "UTC") -> DataFrame:
    return explained(partial(_filter, frame, where, zone), f"Bad `{role}.where`", frame) if where else frame


def _derive(frame: DataFrame, name: str, sql: str, zone: str) -> DataFrame:
    replaced = next((column for column in frame.columns if plain(column) == plain(name)), name)
    return _analysed(frame.withColumn(replaced, user_sql(frame, sql, zone)))


def _filter(frame: DataFrame, sql: str, zone: str) -> DataFrame:
    wanted = user_sql(frame, sql, zone)
    # Nobody can tell whether a malformed line would have passed, so it stays to be counted.
    return _analysed(
        frame.where(F.col(MALFORMED).isNotNull() | wanted if MALFORMED in frame.columns else wanted)
    )


def _join(frame: DataFrame, table: DataFrame, lookup: Lookup, role: str) -> DataFrame:
    """A left join that cannot multiply rows. Where both sides have a column, the frame's is kept."""
    taken = {plain(name) for name in [*frame.columns, *lookup.on, MALFORMED]}
    added = [quoted(name) for name in table.columns if plain(name) not in taken]
    keys = [f"_lookup_key{i}" for i in range(len(lookup.on))]
    theirs = [_key(table, name, role).alias(key) for name, key in zip(lookup.on, keys, strict=True)]
    matches = [_key(frame, name, role) == F.col(key) for name, key in zip(lookup.on, keys, strict=True)]

    if MALFORMED in table.columns and (bad := table.where(F.col(MALFORMED).isNotNull()).first()):
        raise IDiscError(f"`{role}` has a malformed line; mend or remove it: {bad[MALFORMED].strip()[:200]}")
    rows = table.select(*theirs, *added).dropna(subset=keys).distinct()
    if repeated := rows.groupBy(*keys).count().where("count > 1").first():
        key = ", ".join(f"{name} = {value}" for name, value in zip(lookup.on, repeated, strict=False))
        raise IDiscError(
            f"`{role}` has {repeated[-1]} different rows for {key}, so the join would repeat rows. "
            "Add a column to its `on`, or narrow it with `where`."
        )
    return frame.join(rows, matches, "left").drop(*keys)


def _key(frame: DataFrame, name: str, role: str) -> Column:
    return text_of(require(frame, name, f"{role}.on", "both tables"))


def _analysed(frame: DataFrame) -> DataFrame:
    """On Spark Connect, a fault shows only once a schema is asked for, and a filter inherits its own."""
    _ = frame.select("*").schema
    return frame
