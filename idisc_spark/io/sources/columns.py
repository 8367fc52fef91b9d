"""The columns of a source: repeated names, and columns that some or all of its files lack."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from idisc_spark.config.spelling import normal_name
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

    marked_columns = {}
    for column in frame.columns:
        # Metadata sits on top-level columns, so each also carries the messages of its nested fields.
        prefix = f"{normal_name(column)}."
        messages = {name: text for name, text in message_by_name.items() if f"{name}.".startswith(prefix)}
        if messages:
            marked_columns[column] = F.col(quoted(column)).alias(column, metadata={LACKING: messages})
    if not marked_columns:
        return frame
    return frame.select(*(marked_columns.get(column, F.col(quoted(column))) for column in frame.columns))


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
