"""Reads the formats that store their own schema: Parquet, ORC and Avro."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, NumericType, StructType

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io.storage import read_end
from idisc_spark.spark.columns.expressions import leaves, quoted

from .columns import mark_lacking_columns
from .files import FEW_FILES, SourceFiles


class _FileSchema(NamedTuple):
    """The schema with which Spark can read a file."""

    spark_schema: StructType
    """Timestamps in nanoseconds, which Spark cannot read, are integers here."""
    nanosecond_columns: dict[str, bool]
    """For each column of such timestamps, whether it has a time zone."""


def read_typed(files: SourceFiles, file_format: str) -> DataFrame:
    """Read Parquet, ORC or Avro files into one table, matching their columns by name.

    Spark alone would take the schema of one file for that of all. So files with the same schema are read
    together, and the results are united.
    """
    path_groups = _group_by_schema(files, file_format)
    frames = [_read_with_one_schema(files, file_format, paths) for paths in path_groups]
    union = frames[0]
    columns_by_file = {path_groups[0][0]: _dotted_names(union.schema)}
    for paths, frame in zip(path_groups[1:], frames[1:], strict=True):
        aligned = _align_columns(frame, union.schema)
        columns_by_file[paths[0]] = _dotted_names(aligned.schema)
        union = union.unionByName(aligned, allowMissingColumns=True)
    return mark_lacking_columns(union, files, columns_by_file)


def _dotted_names(schema: StructType) -> list[str]:
    """List the names of the columns and of their nested fields, such as `context` and `context.user_id`."""
    return [dotted_name for dotted_name, *_ in leaves(schema)]


def _align_columns(frame: DataFrame, target_schema: StructType) -> DataFrame:
    """Prepare `frame` for a union with a table of `target_schema`, by spelling its columns as that does.

    A column whose type conflicts with the target's is dropped, so that it counts as lacking from these files.
    Spark would otherwise guess how to convert it.
    """
    target_fields = {normal_name(field.name): field for field in target_schema}
    columns = []
    for field in frame.schema:
        target_field = target_fields.get(normal_name(field.name), field)
        if _can_be_merged(field.dataType, target_field.dataType):
            columns.append(F.col(quoted(field.name)).alias(target_field.name))
    return frame.select(*columns)


def _can_be_merged(one: DataType, other: DataType) -> bool:
    """Return whether two types can share a column: they are equal, both numbers, or both structs."""
    both_numbers = isinstance(one, NumericType) and isinstance(other, NumericType)
    both_structs = isinstance(one, StructType) and isinstance(other, StructType)
    return one == other or both_numbers or both_structs


def _group_by_schema(files: SourceFiles, file_format: str) -> list[list[str]]:
    """Group the paths of the files that have the same schema. Refuse a file that is empty.

    Arrow reads the schema of a local Parquet file at once. Any other file's costs a Spark job, so about a
    dozen from the first to the last are compared, and the rest only if those differ.
    """
    paths = files.paths
    is_local_parquet = file_format == "parquet" and os.path.isfile(paths[0])

    def schema_text(path: str) -> str:
        if is_local_parquet:
            return str(list(_read_parquet_schema(path)))
        return str(_infer_schema(files, file_format, path))

    if not is_local_parquet:
        files.refuse_empty()
        stride = len(paths) // FEW_FILES + 1
        sampled_paths = {*paths[::stride], paths[-1]}
        if len(sampled_paths) == 1 or len({schema_text(path) for path in sampled_paths}) == 1:
            return [paths]
    paths_by_schema = defaultdict(list)
    for path in paths:
        paths_by_schema[schema_text(path)].append(path)
    return list(paths_by_schema.values())


def _read_with_one_schema(files: SourceFiles, file_format: str, paths: list[str]) -> DataFrame:
    """Read the files at `paths` with the first one's schema. Times in nanoseconds are cut to microseconds."""
    schema = _infer_schema(files, file_format, paths[0])
    all_rows = files.reader().format(file_format).schema(schema.spark_schema).load(files.table.path)
    frame = files.rows_from(all_rows, paths)
    for name, has_zone in schema.nanosecond_columns.items():
        microseconds = f"{quoted(name)} div 1000"
        if has_zone:
            timestamp = f"timestamp_micros({microseconds})"
        else:
            timestamp = f"TIMESTAMP_NTZ '1970-01-01' + make_dt_interval(0, 0, 0, {microseconds} * 0.000001)"
        frame = frame.withColumn(name, F.expr(timestamp))
    return frame


def _infer_schema(files: SourceFiles, file_format: str, path: str) -> _FileSchema:
    """Ask Spark for one file's schema. If Spark refuses its timestamps in nanoseconds, ask Arrow."""
    # Spark takes a path as a glob.
    escaped_path = re.sub(r"[][*?{}\\]", r"\\\g<0>", path)
    try:
        spark_schema = files.reader().format(file_format).load(escaped_path).schema
        return _FileSchema(spark_schema, nanosecond_columns={})
    except Exception as error:
        if "NANOS" not in str(error):
            raise
    return _schema_with_nanoseconds_as_integers(path)


def _schema_with_nanoseconds_as_integers(path: str) -> _FileSchema:
    """Read a Parquet file's schema with Arrow, and declare its nanosecond timestamps as 64-bit integers."""
    from pyspark.sql.pandas.types import from_arrow_schema  # Imports pandas, which is slow.

    fields = []
    nanosecond_columns = {}
    for field in _read_parquet_schema(path):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            nanosecond_columns[field.name] = bool(field.type.tz)
            fields.append(field.with_type(pa.int64()))
        else:
            fields.append(field)
    spark_schema = from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)
    return _FileSchema(spark_schema, nanosecond_columns)


def _read_parquet_schema(path: str) -> pa.Schema:
    """Read a Parquet file's schema from its footer. Refuse a file that is empty or is not Parquet."""
    is_local = os.path.isfile(path)
    try:
        file = pq.ParquetFile(path if is_local else pa.BufferReader(_fetch_footer(path)))
    except pa.ArrowInvalid:
        is_empty = is_local and os.path.getsize(path) == 0
        fault = "is empty" if is_empty else "is not a Parquet file"
        raise IDiscError(f"{path} {fault}. Export it again, or remove it.") from None
    with file:
        return file.schema.to_arrow_schema()


def _fetch_footer(path: str) -> bytes:
    """Fetch the end of a remote Parquet file, which has its schema, and which Arrow can open by itself."""
    # The file ends with the footer's length in four bytes, and then with the format's mark.
    ending = read_end(path, 8)
    footer_length = int.from_bytes(ending[:4], "little") if ending.endswith(b"PAR1") else 0
    return read_end(path, footer_length + len(ending))
