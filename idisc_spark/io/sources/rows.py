"""Drops the rows of a source that are not data: a spreadsheet's totals, and repeated events."""

import re
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from idisc_spark.config.sources import Table
from idisc_spark.progress import logger
from idisc_spark.spark.columns.expressions import MALFORMED, quoted
from idisc_spark.spark.columns.values import require_field, text_of
from idisc_spark.thresholds import FIRST_ROWS

from .files import FILE
from .records import has_digit

# What spreadsheets and gradebooks put in the first filled cell of a row that is not a student.
_SUMMARY_ROW_LABEL = (
    r"(?iu)^(?:(?:grand |sub-?)?totals?(?: général| general| students)?|overall average|average|gesamt|summe"
    r"|totaal|totale|итого|合计|总计|合計|points possible|manual posting|muted)(?:\s*[:(].*)?$"
)
_NUMBER = r"^[-+]?\d[\d.,' ]*%?$"
_FRACTION_OR_DATE = r"^-?\d*[.,]\d*[1-9]\d*%?$|^\d{1,4}([-/.])\d\d?\1\d"
_SHOWN_LABELS = 5


def filter_without_optimizing(frame: DataFrame, condition: Column) -> DataFrame:
    """Keep the rows that meet `condition`, with a filter that Spark's optimizer neither moves nor copies.

    From an ordinary filter on n columns, the optimizer derives a copy for every mix of those columns'
    aliases, which makes 2ⁿ copies. It leaves a nondeterministic filter alone, so this adds a term that is
    always false but counts as nondeterministic.
    """
    return frame.where(condition | (F.spark_partition_id() < 0))


def drop_summary_rows(frame: DataFrame) -> DataFrame:
    """Drop the rows of a roster that are totals and no students, and log a warning that names them.

    Such a row's first filled cell is a label such as "Total" or "Points Possible". A student's can be too, as
    in a column of High, Average and Low, so the row must also be unlike the students' rows. Only a table
    whose columns are all text, as from a CSV file or a workbook, is filtered. This runs a job.
    """
    data_fields = [field for field in frame.schema if field.name not in (MALFORMED, FILE)]
    if not all(isinstance(field.dataType, StringType) for field in data_fields):
        return frame
    cells = [F.col(quoted(field.name)) for field in data_fields]
    label = F.coalesce(*cells, F.lit(""))
    has_label = label.rlike(_SUMMARY_ROW_LABEL)
    if filter_without_optimizing(frame, has_label).select(label).first() is None:
        return frame
    students = filter_without_optimizing(frame, ~has_label).select(*cells).head(FIRST_ROWS)
    if not students:
        return frame

    is_summary = has_label & _is_unlike_a_student(cells, label, list(zip(*students, strict=True)))
    counts = filter_without_optimizing(frame, is_summary).groupBy(label).count()
    rows_by_label: dict[str, int] = dict(counts.collect())
    if rows_by_label:
        count = sum(rows_by_label.values())
        logger.warning(
            "Left out %s of the roster as totals, and not students: %s.",
            "1 row" if count == 1 else f"{count:,} rows",
            ", ".join(f'"{text}"' for text in sorted(rows_by_label)[:_SHOWN_LABELS]),
        )
    return filter_without_optimizing(frame, ~is_summary)


def _is_unlike_a_student(cells: list[Column], label: Column, values: list[tuple[str | None, ...]]) -> Column:
    """Make the condition that a labelled row has no id, or is only sums with gaps where students have values.

    `values` has, for each of `cells`, its values in some rows that have no label.
    """
    id_cell = cells[max(range(len(cells)), key=lambda index: _likeness_to_ids(values[index]))]
    has_no_id = id_cell.isNull() | (id_cell == label)

    # A spreadsheet may count or add up the ids too. "Average" is left out, being an ordinary value as well.
    always_filled = [cell for cell, column in zip(cells, values, strict=True) if all(column)]
    has_a_gap = reduce(or_, [cell.isNull() for cell in always_filled], F.lit(False))
    words = F.filter(F.array(*cells), lambda cell: ~cell.rlike(_NUMBER))
    is_only_sums = (F.size(words) == 1) & ~label.rlike("(?i)^(?:average|muted)")
    return has_no_id | (has_a_gap & is_only_sums)


def _likeness_to_ids(values: tuple[str | None, ...]) -> tuple[bool, int, int]:
    """Rank a column by whether it has no blank, by its different values, and then by those with a digit.

    Fractions and dates are not counted, as no id looks like one.
    """
    candidates = {value for value in values if value and not re.search(_FRACTION_OR_DATE, value)}
    return all(values), len(candidates), sum(map(has_digit, candidates))


def drop_repeats(frame: DataFrame, table: Table, role: str) -> DataFrame:
    """Drop the rows that count as repeats under the source's `unique` and `overlap` settings.

    `role` is the source's section in the config, for messages.
    """
    if table.unique:
        frame = _drop_repeated_ids(frame, table.unique, role)
    if table.overlap and FILE in frame.columns:
        frame = _drop_overlap_between_files(frame, table.overlap, role)
    return frame


def _drop_repeated_ids(frame: DataFrame, id_names: list[str], role: str) -> DataFrame:
    """Keep one row for each value of the id columns, and every row in which one of them is blank."""
    ids = [text_of(require_field(frame, name, f"{role}.unique", f"the {role}")) for name in id_names]
    has_blank_id = reduce(or_, [id_column.isNull() for id_column in ids])
    return _keep_one_row_per_key(frame, ids, always_keep=has_blank_id)


def _drop_overlap_between_files(frame: DataFrame, column_names: list[str], role: str) -> DataFrame:
    """Keep rows that are equal in these columns as many times as the file with the most of them has them.

    Equal rows in one file are separate events. So they are numbered within each file, and the third in one
    file is a repeat only of the third in another.
    """
    columns = [require_field(frame, name, f"{role}.overlap", f"the {role}").column for name in column_names]
    occurrence = F.row_number().over(Window.partitionBy(*columns, FILE).orderBy(FILE))
    numbered = frame.repartition(*columns).withColumn("_occurrence", occurrence)
    distinct = _keep_one_row_per_key(numbered, [*columns, F.col("_occurrence")], always_keep=F.lit(False))
    return distinct.drop("_occurrence", FILE)


def _keep_one_row_per_key(frame: DataFrame, key: list[Column], always_keep: Column) -> DataFrame:
    """Keep one row for each value of `key`. Malformed lines, and rows that meet `always_keep`, all stay.

    Of rows that share a key but differ otherwise, the one with the lowest hash stays, so that every pass over
    the source keeps the same one.
    """
    if MALFORMED in frame.columns:
        always_keep = always_keep | F.col(MALFORMED).isNotNull()
    # Spark cannot hash a map.
    hashable_columns = [quoted(field.name) for field in frame.schema if "map<" not in field.simpleString()]
    # A row that always stays is partitioned by its hash, so that it takes no other row's first rank.
    separator = F.when(always_keep, F.col("_row_hash"))
    rank = F.row_number().over(Window.partitionBy(*key, separator).orderBy("_row_hash"))
    ranked = frame.withColumn("_row_hash", F.xxhash64(*hashable_columns)).withColumn("_rank_in_key", rank)
    return ranked.where(always_keep | (F.col("_rank_in_key") == 1)).drop("_row_hash", "_rank_in_key")
