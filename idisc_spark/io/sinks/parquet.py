"""Scores as a Parquet data set, partitioned by `as_of`.

One file is the most that a disk or an object store replaces in one step, and Spark's own overwrite
deletes first. So a night is one file, renamed into place. A night too large for one task is split by a
hash of the key, always in the same way: whichever files have been replaced, each student is there once.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import quote, unquote

from pyarrow import fs
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.errors import IDiscError
from idisc_spark.io import storage
from idisc_spark.spark.columns.expressions import quoted

RUNS, STAGING = "_runs", "_staging"
STUDENTS_A_FILE = 2_000_000
_FILE = re.compile(r"scores(?:-\d+-of-(?P<files>\d+))?\.parquet")


class NightFiles:
    """The files of the nights under one folder, which is `--out` or the location of a Parquet table."""

    def __init__(self, spark: SparkSession, path: storage.PathLike) -> None:
        self.spark = spark
        self.name = str(path)
        self.root = storage.absolute(path)
        self._prefix = "file:" if self.name.startswith("file:") else ""

    def read(self, files: list[str]) -> DataFrame | None:
        """Read some nights' `files` with all their columns, or return None if there are no files."""
        if not files:
            return None
        return self.spark.read.option("mergeSchema", True).parquet(*map(self.literal, files))

    def night(self, as_of: str) -> DataFrame | None:
        """Read one night, without its column `as_of`."""
        return self.read([f"{self._folder(as_of)}/{file.base_name}" for file in self._files(as_of)])

    def scores_of(self, nights: Sequence[str], schema: T.StructType) -> DataFrame | None:
        """Read several nights with the columns of `schema`, and `as_of` as text."""
        if not nights:
            return None
        fields = [field for field in schema if field.name != "as_of"]
        reader = self.spark.read.schema(T.StructType(fields).add("as_of", "string"))
        folders = [self.literal(self._folder(as_of)) for as_of in nights]
        return reader.option("basePath", self.for_spark(self.root)).parquet(*folders)

    def dates(self) -> list[str]:
        """List the `as_of` of each night's folder."""
        folders = (name.partition("=") for name in storage.names_in(self.root))
        return [unquote(as_of) for column, _, as_of in folders if column == "as_of"]

    def state(self, as_of: str) -> object:
        """Return a value that changes whenever the night's files do, or None if it has none."""
        return [(file.base_name, file.size, file.mtime_ns) for file in self._files(as_of)] or None

    def scratch(self, mark: str) -> str:
        """Return the scratch folder of the run with this mark."""
        return f"{self.root}/{STAGING}/{mark}"

    def file_count(self, as_of: str, students: int) -> int:
        """Say into how many files a night is split: as it was before, or else by its number of `students`."""
        names = [_FILE.fullmatch(file.base_name) for file in self._files(as_of)]
        return max((int(name["files"] or 1) for name in names if name), default=files_for(students))

    def write(
        self,
        scores: DataFrame,
        as_of: str,
        key: list[Column],
        students: int,
        mark: str,
        confirm: Callable[[], None],
    ) -> None:
        """Write scores that are already computed in the run's scratch folder, and `move_in` those files."""
        count = self.file_count(as_of, students)
        folder = f"{self.scratch(mark)}/night"
        writer = in_shares(scores, key, count).drop("as_of").write.option("maxRecordsPerFile", 0)
        writer.parquet(self.for_spark(folder))
        self.move_in(folder, as_of, count, confirm)

    def move_in(self, folder: str, as_of: str, count: int, confirm: Callable[[], None]) -> None:
        """Rename the files that Spark wrote in `folder`, from `count` tasks, over those of the night.

        `confirm` is called just before the first is renamed, and may raise to prevent that.
        """
        parts = {}
        for name in storage.names_in(folder):
            if task := re.match(r"part-(\d+)", name):
                parts[int(task[1])] = name
        confirm()
        if not parts:
            raise self.not_shared()
        for index in range(count):
            name = "scores.parquet" if count == 1 else f"scores-{index + 1}-of-{count}.parquet"
            if index in parts:
                storage.move(f"{folder}/{parts[index]}", f"{self._folder(as_of)}/{name}")
            else:  # Spark writes no file for an empty share.
                storage.remove(f"{self._folder(as_of)}/{name}")

    def not_shared(self) -> IDiscError:
        """Make the error for a folder that Spark's executors and the driver do not both reach."""
        return IDiscError(
            f"Spark and the driver do not see the same files in {self.name}. "
            "Give a place that every node shares, with its scheme, such as hdfs://, s3a:// or file://."
        )

    def literal(self, path: str) -> str:
        """Spell a path for Spark's reader, which takes every path for a glob."""
        return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", self.for_spark(path))

    def for_spark(self, path: str) -> str:
        """Spell a path of the driver's as Spark names it."""
        return self._prefix + re.sub(r"^/dbfs/", "dbfs:/", path)

    def _folder(self, as_of: str) -> str:
        return f"{self.root}/as_of={quote(as_of)}"

    def _files(self, as_of: str) -> list[fs.FileInfo]:
        return [file for file in storage.entries_in(self._folder(as_of)) if _FILE.fullmatch(file.base_name)]


def files_for(students: int) -> int:
    """Say how many files, each written by one task, the scores of that many students need."""
    return max(1, math.ceil(students / STUDENTS_A_FILE))


def in_shares(scores: DataFrame, key: list[Column], count: int) -> DataFrame:
    """Split `scores` by key into `count` partitions.

    A single partition is made with no shuffle, since the scores are already computed.
    """
    return scores.coalesce(1) if count == 1 else scores.repartition(count, *key)


def with_fields(scores: DataFrame, fields: Sequence[T.StructField]) -> DataFrame:
    """Select these fields from the scores, as nulls where they lack one."""
    present = set(scores.columns)
    return scores.select(
        *(
            F.col(quoted(field.name))
            if field.name in present
            else F.lit(None).cast(field.dataType).alias(field.name)
            for field in fields
        )
    )


def claim_folder(path: str) -> list[str]:
    """List the files of scores in a folder, and refuse one that holds anything else or cannot be written.

    This needs no Spark.
    """
    root = storage.absolute(path)
    is_file = False
    # Rights on `prefix/*` do not include asking about `prefix`. Any other fault shows below.
    with suppress(IDiscError):
        is_file = storage.is_file(root)
    if is_file:
        raise IDiscError(f"{path} is a file, and scores need a folder. Give a new or empty one.")
    contents = []
    for entry in _visible_entries(root):
        name = entry.base_name
        if name.startswith("as_of=") and not entry.is_file:
            contents += [f"{name}/{file.base_name}" for file in _visible_entries(f"{root}/{name}")]
        elif name not in (RUNS, STAGING):
            contents.append(name)
    for name in contents:
        if not _FILE.fullmatch(name.partition("/")[2]):
            raise IDiscError(f"{path} holds {name}, which iDisc did not write. Give a new or empty folder.")
    storage.require_writable(path)
    return [f"{root}/{name}" for name in contents]


def _visible_entries(folder: str) -> list[fs.FileInfo]:
    """List a folder without its hidden files and Spark's `_SUCCESS`."""
    entries = storage.entries_in(folder)
    return [
        entry for entry in entries if not entry.base_name.startswith(".") and entry.base_name != "_SUCCESS"
    ]
