"""Works out the format of the files at a source's `path`, and calls the reader for it."""

import os
import re
from pathlib import PurePosixPath

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from idisc_spark.config.sources import Table
from idisc_spark.errors import IDiscError

from .delimited import read_delimited
from .documents import read_json
from .files import SourceFiles
from .tables import path_argument, read_lakehouse_folder
from .typed import read_typed
from .workbook import read_workbook

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".deflate", ".lz4", ".snappy", ".zst"}
_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".txt": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".orc": "orc",
    ".avro": "avro",
}
# The formats that have a reader in this package. Any other is left to Spark.
_FORMATS_WITH_A_READER = {"tsv", *_FORMAT_BY_SUFFIX.values()}
_REMEDY_BY_UNREADABLE_SUFFIX = {
    ".zip": "unzip it",
    ".tar": "unpack it",
    ".xls": "save it as .xlsx",
    ".ods": "save it as .xlsx",
}


def read_files(spark: SparkSession, table: Table, role: str) -> DataFrame:
    """Read the files at `table.path`, in the format that the config gives or else the one that they show.

    `role` is the source's section in the config, for messages.
    """
    file_format = (table.format or "").lower()
    first_path = table.path[0]
    # Read as plain Parquet, a Delta table would bring back its deleted rows.
    if not file_format and _suffix(first_path) not in _FORMAT_BY_SUFFIX and _is_delta(spark, first_path):
        file_format = "delta"
    if file_format in ("delta", "iceberg"):
        return read_lakehouse_folder(spark, table, file_format)
    if file_format and file_format not in _FORMATS_WITH_A_READER:
        return spark.read.format(file_format).options(**table.options).load(path_argument(table))

    files = SourceFiles.find(spark, table, role)
    file_format = file_format or _detect_format(files)
    if file_format in ("parquet", "orc", "avro"):
        return read_typed(files, file_format)
    if file_format == "xlsx":
        return read_workbook(files)
    # The readers below refuse a lone empty file themselves, but would skip one among others.
    if len(files.paths) > 1:
        files.refuse_empty()
    return read_json(files) if file_format == "json" else read_delimited(files)


def looks_like_a_path(name: str) -> bool:
    """Return whether `name` is a file, a folder or a glob, and not a catalog table such as `lms.events`."""
    if "/" in name or "*" in name or os.path.exists(name):
        return True
    suffix = _suffix(name)
    return suffix in _FORMAT_BY_SUFFIX or suffix in _REMEDY_BY_UNREADABLE_SUFFIX


def _detect_format(files: SourceFiles) -> str:
    """Return the files' format, from their suffixes. With an unknown suffix, only JSON lines are recognized.

    Refuse files of mixed formats, and files whose format cannot be told or cannot be read.
    """
    example_path_by_format = {_FORMAT_BY_SUFFIX.get(_suffix(path)): path for path in files.paths}
    if len(example_path_by_format) > 1:
        one_path, another_path, *_ = example_path_by_format.values()
        raise IDiscError(
            f"`{files.role}.path` holds files of several kinds, such as {one_path} and {another_path}. "
            "Narrow it with a glob, such as logs/*.csv."
        )
    file_format, path = example_path_by_format.popitem()
    if file_format is not None:
        return file_format

    remedy = _REMEDY_BY_UNREADABLE_SUFFIX.get(_suffix(path))
    if remedy:
        raise IDiscError(f"Cannot read {path}; {remedy}.")
    head = files.read_head(path)
    first_line_ends_with_json_object = head and re.search(r'\{\s*".*\}\s*$', head[0])
    if first_line_ends_with_json_object:
        return "json"
    raise IDiscError(
        f'Cannot tell how to read {path}; set `{files.role}.format`, such as "csv", "json" or "parquet".'
    )


def _suffix(path: str) -> str:
    """Return a path's suffix in lower case, before any compression suffix: ".csv" for `log.CSV.gz`."""
    file = PurePosixPath(path.lower())
    if file.suffix in _COMPRESSION_SUFFIXES:
        file = file.with_suffix("")
    return file.suffix


def _is_delta(spark: SparkSession, folder: str) -> bool:
    """Return whether `folder` is a Delta table, which it is if it has commits in `_delta_log`."""
    commits_glob = f"{folder}/_delta_log/*.json"
    try:
        # The glob is given twice, because Spark 4 logs a stack trace for a lone path that does not exist.
        return bool(spark.read.text([commits_glob, commits_glob]).inputFiles())
    except AnalysisException:
        return False
