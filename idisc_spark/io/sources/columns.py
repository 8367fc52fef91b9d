"""The columns of a source: repeated names, columns that files lack, and dates on which files disagree."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from idisc_spark.config.spelling import normal_name
from idisc_spark.spark.columns.date_agreement import DISAGREEMENTS, count_dates, find_disagreements
from idisc_spark.spark.columns.expressions import LACKING, quoted
from idisc_spark.spark.columns.values import find_field

from .files import SourceFiles


def text_schema(names: Sequence[str]) -> StructType:
    """Return a schema of string columns with these names.

    Every copy of a repeated name gets its position as a suffix, so `id, score, score` becomes
    `id, score_2, score_3`. A config that asks for `score` then cannot get the wrong one unawares.
    """
    lower_names = [name.lower() for name in names]
    fields = []
    for position, name in enumerate(names, start=1):
        is_repeated = lower_names.count(name.lower()) > 1
        fields.append(StructField(f"{name}_{position}" if is_repeated else name, StringType()))
    return StructType(fields)


def add_optional_columns(frame: DataFrame, names: list[str]) -> DataFrame:
    """Add a null string column for each of `names` that `frame` does not have."""
    null_columns = {name: F.lit(None).cast("string") for name in names if not find_field(frame, name)}
    return frame.withColumns(null_columns) if null_columns else frame


def mark_lacking_columns(
    frame: DataFrame, files: SourceFiles, columns_by_file: Mapping[str, Sequence[str]]
) -> DataFrame:
    """Mark the columns of `frame`, a union of files, that only some of those files have.

    The mark is an error message in the column's metadata, under `LACKING`. It is raised later, and only if
    the config uses that column, so the files may differ in columns that do not matter.
    """
    # With `mergeSchema`, the user has asked Spark for nulls where a file lacks a column.
    if files.table.options.get("mergeSchema"):
        return frame
    message_by_name = _lacking_column_messages(files, columns_by_file)
    if not message_by_name:
        return frame

    messages_by_column = {}
    for column in frame.columns:
        # Metadata sits on top-level columns, so each also carries the messages of its nested fields.
        prefix = f"{normal_name(column)}."
        messages = {name: text for name, text in message_by_name.items() if f"{name}.".startswith(prefix)}
        if messages:
            messages_by_column[column] = messages
    return _with_metadata(frame, LACKING, messages_by_column)


def mark_mixed_dates(
    frame: DataFrame, files: SourceFiles, cells_by_column: Mapping[str, Sequence[tuple[str, str]]]
) -> DataFrame:
    """Mark each column that has numeric dates with whether they agree on the order of day and month.

    `cells_by_column` is a sample from all over the source, with each cell's file and text. Only a reader
    knows the files, and this saves a pass over the column. A fault is raised if the column is read as times.
    """
    sentences_by_column = {}
    for column, cells in cells_by_column.items():
        sentences = find_disagreements(count_dates(cells), is_log=files.holds_events)
        if sentences:
            sentences_by_column[column] = sentences
    return _with_metadata(frame, DISAGREEMENTS, sentences_by_column)


def _with_metadata(frame: DataFrame, key: str, value_by_column: Mapping[str, dict[str, str]]) -> DataFrame:
    """Add an entry to the metadata of some of the columns, and keep their other entries."""
    if not value_by_column:
        return frame
    columns = []
    for field in frame.schema:
        column = F.col(quoted(field.name))
        if field.name in value_by_column:
            column = column.alias(field.name, metadata=field.metadata | {key: value_by_column[field.name]})
        columns.append(column)
    return frame.select(*columns)


def _lacking_column_messages(
    files: SourceFiles, columns_by_file: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Write an error message for each column that some file lacks and the config does not call `optional`.

    The result is keyed by `normal_name` names, in which letter case and spacing do not count.
    """
    example_by_name = {}
    for path, columns in columns_by_file.items():
        for column in columns:
            example_by_name[normal_name(column)] = (column, path)
    required_names = example_by_name.keys() - set(map(normal_name, files.table.optional))

    role = files.role
    message_by_name = {}
    for path, columns in columns_by_file.items():
        for lacking_name in required_names - set(map(normal_name, columns)):
            column, path_with_column = example_by_name[lacking_name]
            message_by_name[lacking_name] = (
                f"The {role} files differ in their columns: {path_with_column} has `{column}`, and {path} "
                "does not, or has it as another type. Give them the same columns, narrow "
                f"`{role}.path`, or list it in `{role}.optional` to read it as blank there."
            )
    return message_by_name
