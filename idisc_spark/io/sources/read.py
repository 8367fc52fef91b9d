"""Reads a config's `[events]` or `[students]` as a DataFrame.

Throughout, `role` is a source's section in the config, such as "events" or "events.lookup.0", which messages
name. `zone` is the config's `timezone`, in which the user's SQL reads times.
"""

from functools import partial

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.file import Config
from idisc_spark.config.secrets import expand_options, expand_variables
from idisc_spark.config.sources import Lookup, Source, Table
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.explained import with_plain_errors
from idisc_spark.spark.columns.expressions import MALFORMED, quoted
from idisc_spark.spark.columns.user_sql import user_sql
from idisc_spark.spark.columns.values import require_field, text_of
from idisc_spark.spark.log import REMOVED_ROWS, Tables
from idisc_spark.spark.sources import stack_sources

from .columns import add_optional_columns
from .paths import read_files
from .rows import drop_repeats, drop_summary_rows
from .tables import read_table

# A message shows at most this many characters of a malformed line.
_SHOWN_LINE_LENGTH = 200


def read_source(spark: SparkSession, source: Source, role: str, zone: str = "UTC") -> DataFrame:
    """Read a source, join each lookup, add `columns`, filter by `where`, and then drop repeats.

    `role` is the config's section, and `zone` its `timezone`. Text formats have one more column,
    `MALFORMED`, which holds each line that could not be parsed.
    """
    frame = _read_raw(spark, source, role)
    for index, lookup in enumerate(source.lookup):
        lookup_role = f"{role}.lookup.{index}"
        lookup_frame = _read_raw(spark, lookup, lookup_role)
        lookup_frame = _apply_columns_and_filters(lookup_frame, lookup, lookup_role, zone)
        join = partial(_join_lookup, frame, lookup_frame, lookup, lookup_role)
        frame = with_plain_errors(join, f"Cannot join `{lookup_role}`")
    return _apply_columns_and_filters(frame, source, role, zone)


def read_events(spark: SparkSession, config: Config) -> DataFrame:
    """Read [events], or all the [[events]] as one table with the column `events_name`."""
    if not config.sources:
        return read_source(spark, config.events, "events", config.timezone)
    frames = {}
    for source in config.sources:
        role = f"events.{source.name}"
        frame = read_source(spark, source, role, config.timezone)
        # Any other column may be one that only another source has.
        for name in config.key:
            require_field(frame, name, "key", f"the source {source.name}")
        if config.time and config.time.column:
            require_field(frame, config.time.column, "the time mode", f"the source {source.name}")
        frames[str(source.name)] = frame
    return stack_sources(frames)


def read_tables(spark: SparkSession, config: Config) -> Tables:
    """Read the events and the roster, keeping apart the roster's rows that `students.where` removes."""
    events = read_events(spark, config)
    everyone = config.students.model_copy(update={"where": None})
    return filter_roster(events, read_source(spark, everyone, "students", config.timezone), config)


def filter_roster(events: DataFrame, students: DataFrame, config: Config) -> Tables:
    """Filter the roster by `students.where`, and return the events, the kept students and the removed ones.

    The removed students are needed so that their events are not counted as those of unknown students.
    """
    where = config.students.where
    if not where:
        return Tables(events, students)
    # The newline ends any SQL comment at the end of the user's condition.
    opposite_where = f"NOT coalesce(({where}\n), false)"
    kept_students = _apply_where(students, where, "students", config.timezone)
    removed_students = _apply_where(students, opposite_where, "students", config.timezone)
    if students in REMOVED_ROWS:
        removed_students = removed_students.union(REMOVED_ROWS[students])
    REMOVED_ROWS[kept_students] = removed_students
    return Tables(events, kept_students, removed_students)


def _read_raw(spark: SparkSession, table: Table, role: str) -> DataFrame:
    """Read a source's files, table or query, before its lookups, `columns` and `where` apply.

    `${NAME}` in its path and options is filled from the environment. Column names are trimmed, a roster's
    rows of totals are dropped, and the `optional` columns that are missing are added.
    """
    if not (table.path or table.table or table.query or table.format):
        raise IDiscError(
            f"The config does not say where to read `{role}`; give it `path`, `table` or `query`."
        )
    paths = [expand_variables(path, f"{role}.path") for path in table.path]
    options = expand_options(table.options, f"{role}.options")
    table = table.model_copy(update={"path": paths, "options": options})
    frame = with_plain_errors(partial(_load, spark, table, role), f"Cannot read `{role}`")

    trimmed_names = [name.strip() for name in frame.columns]
    if trimmed_names != frame.columns:
        frame = frame.toDF(*trimmed_names)
    if role.startswith("students") and table.path:
        frame = drop_summary_rows(frame)
    return add_optional_columns(frame, table.optional)


def _load(spark: SparkSession, table: Table, role: str) -> DataFrame:
    """Call the reader for files if the source has a `path`, and otherwise the one for tables and queries."""
    frame = read_files(spark, table, role) if table.path else read_table(spark, table)
    return _analyse_now(frame)


def _apply_columns_and_filters(frame: DataFrame, table: Table, role: str, zone: str) -> DataFrame:
    """Apply a source's `columns`, `where`, `unique` and `overlap` settings, in that order."""
    for name, sql in table.columns.items():
        add_column = partial(_add_sql_column, frame, name, sql, zone)
        frame = with_plain_errors(add_column, f"Bad `{role}.columns.{name}`", frame)
    if table.where:
        frame = _apply_where(frame, table.where, role, zone)
    return drop_repeats(frame, table, role)


def _add_sql_column(frame: DataFrame, name: str, sql: str, zone: str) -> DataFrame:
    """Add the user's `sql` as the column `name`. It replaces a column of that name in any case or spacing."""
    existing_names = [column for column in frame.columns if normal_name(column) == normal_name(name)]
    column_name = existing_names[0] if existing_names else name
    return _analyse_now(frame.withColumn(column_name, user_sql(frame, sql, zone)))


def _apply_where(frame: DataFrame, where: str, role: str, zone: str) -> DataFrame:
    """Keep the rows that meet the user's SQL condition. Refuse SQL that Spark cannot resolve.

    Malformed lines are kept too, to be counted later, as nobody can tell whether they would have passed.
    """

    def filter_rows() -> DataFrame:
        condition = user_sql(frame, where, zone)
        if MALFORMED in frame.columns:
            condition = F.col(MALFORMED).isNotNull() | condition
        return _analyse_now(frame.where(condition))

    return with_plain_errors(filter_rows, f"Bad `{role}.where`", frame)


def _join_lookup(frame: DataFrame, lookup_frame: DataFrame, lookup: Lookup, role: str) -> DataFrame:
    """Add the lookup's columns to `frame` with a left join on `lookup.on`, which never multiplies rows.

    Identical rows of the lookup count once, and different rows for one key are refused.
    Where both tables have a column, that of `frame` is kept.
    """
    existing_names = {normal_name(name) for name in [*frame.columns, *lookup.on, MALFORMED]}
    added_columns = [quoted(name) for name in lookup_frame.columns if normal_name(name) not in existing_names]
    name_by_alias = {f"_lookup_key{index}": name for index, name in enumerate(lookup.on)}
    aliases = list(name_by_alias)
    lookup_keys = [
        _key_as_text(lookup_frame, name, role).alias(alias) for alias, name in name_by_alias.items()
    ]
    keys_match = [_key_as_text(frame, name, role) == F.col(alias) for alias, name in name_by_alias.items()]

    _refuse_malformed_lines(lookup_frame, role)
    lookup_rows = lookup_frame.select(*lookup_keys, *added_columns).dropna(subset=aliases).distinct()
    repeated_key = lookup_rows.groupBy(*aliases).count().where("count > 1").first()
    if repeated_key:
        key_text = ", ".join(f"{name} = {repeated_key[alias]}" for alias, name in name_by_alias.items())
        raise IDiscError(
            f"`{role}` has {repeated_key['count']} different rows for {key_text}, so the join would repeat "
            "rows. Add a column to its `on`, or narrow it with `where`."
        )
    return frame.join(lookup_rows, keys_match, "left").drop(*aliases)


def _refuse_malformed_lines(frame: DataFrame, role: str) -> None:
    """Refuse a table that has a line that could not be parsed, and show the start of that line."""
    if MALFORMED not in frame.columns:
        return
    malformed_row = frame.where(F.col(MALFORMED).isNotNull()).first()
    if malformed_row:
        shown_line = malformed_row[MALFORMED].strip()[:_SHOWN_LINE_LENGTH]
        raise IDiscError(f"`{role}` has a malformed line; mend or remove it: {shown_line}")


def _key_as_text(frame: DataFrame, name: str, role: str) -> Column:
    """Return a lookup's join column as text, so that the integer 7 matches "7". Refuse a missing column."""
    return text_of(require_field(frame, name, f"{role}.on", "both tables"))


def _analyse_now(frame: DataFrame) -> DataFrame:
    """Make Spark analyse the plan, so that any error in it is raised here. Return `frame` unchanged.

    Spark Connect analyses a plan only when its schema is asked for. The `select` is needed because a filter
    takes its schema from its parent without asking.
    """
    _ = frame.select("*").schema
    return frame
