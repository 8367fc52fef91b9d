"""Lists the files of a source, and reads their raw lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import eq
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.sources import Table
from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.date_agreement import NUMERIC_DATE
from idisc_spark.thresholds import FIRST_ROWS

from .records import BOM

FILE = "_file"
"""The column with the URI of each row's file."""
BLOCK_START = "_block_start"
"""The column with the byte offset at which a line's block starts. Spark reads each block in one task."""
LINE_ORDER = "_line_order"
"""The column that rises from line to line within a block."""

# Up to about this many files, a Spark job for each is cheaper than one pass over them all.
FEW_FILES = 12
# A line is cut to this length before it is fetched to the driver, as one line of JSON can be a whole file.
MAX_HEAD_LINE_BYTES = 200_000
# A sample of lines has about this many bytes, which is some thousands of rows, shared among the files.
_SAMPLE_BYTES = 500_000
_FEWEST_SAMPLE_BYTES_OF_A_FILE = 2_000

_SPARK_FILE_URI = "_metadata.file_path"
# Java's names for the encodings that Spark must decode before it can split a file into lines.
_UTF16_CHARSETS = {"utf-16": "UTF-16", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE"}
# Spark's own `part-` files and a fresh log can be empty without anything being wrong.
_MAY_BE_EMPTY = re.compile(r"/part-\d+-[^/]*$|\.log$")


class FileGroup(NamedTuple):
    """Files that start alike."""

    paths: list[str]
    head: list[str]
    """The first lines of the first of these files."""

    @property
    def has_numeric_dates(self) -> bool:
        """Whether `head` has a date such as 25/09/26, whose order of day and month must be checked."""
        return bool(re.search(NUMERIC_DATE, "\n".join(self.head)))


@dataclass(frozen=True)
class SourceFiles:
    """The files that a source's `path` matches, with the means to read them."""

    spark: SparkSession
    table: Table
    """The source's settings, from the config."""
    role: str
    """The source's section in the config, such as "events". Messages name it."""
    paths: list[str]
    """The path of every file, sorted."""
    needs_recursive_lookup: bool
    """Whether some files are in subfolders that Spark enters only with `recursiveFileLookup`."""

    @classmethod
    def find(cls, spark: SparkSession, table: Table, role: str) -> "SourceFiles":
        """List the files that `table.path` matches, subfolders included.

        Refuse a path with no files. Where there are partition folders, such as `term=autumn`, refuse a file
        that is outside them: Spark would list that file but not read it.
        """
        recursive_options = {"recursiveFileLookup": True} | table.options
        all_uris = spark.read.options(**recursive_options).text(table.path).inputFiles()
        # Only without the recursive lookup does Spark turn partition folders into columns, after `value`.
        default_read = spark.read.options(**table.options).text(table.path)
        # Amazon EMR leaves an empty marker beside each folder.
        paths = sorted({path_from_uri(uri) for uri in all_uris if not uri.endswith("$folder$")})
        if not paths:
            raise IDiscError(f"`{role}.path` holds no files: {', '.join(table.path)}.")

        partition_columns = default_read.columns[1:]
        for path in paths:
            if any(f"/{column}=" not in path for column in partition_columns):
                raise IDiscError(
                    f"`{role}.path` has folders named for `{partition_columns[0]}`, but {path} is in none. "
                    "Move it into one, or narrow the path."
                )
        needs_recursive_lookup = not partition_columns and len(all_uris) > len(default_read.inputFiles())
        return cls(spark, table, role, paths, needs_recursive_lookup)

    @property
    def holds_events(self) -> bool:
        """Whether the files are a log, and not a roster or a lookup."""
        return self.role.startswith("events") and not re.search(r"\.lookup\.\d+$", self.role)

    def reader(self, **defaults: str | bool) -> DataFrameReader:
        """Return a Spark reader that reaches all the files. The user's `options` override `defaults`."""
        options = {"recursiveFileLookup": self.needs_recursive_lookup} | defaults | self.table.options
        return self.spark.read.options(**options)

    def rows_from(self, frame: DataFrame, paths: Sequence[str], with_file_column: bool = False) -> DataFrame:
        """Keep the rows of `frame` that come from the files at `paths`. Spark then opens no other file.

        `frame` must come straight from a reader. The column `FILE` is added if it is asked for, or if the
        source's `overlap` needs it. Otherwise it is left out, as it costs time on every row even if unused.
        """
        file_uri = F.col(_SPARK_FILE_URI)
        if len(paths) != len(self.paths):
            # This is `path_from_uri` in SQL. A plus sign is escaped, or `url_decode` would make it a space.
            decoded_uri = F.url_decode(F.replace(file_uri, F.lit("+"), F.lit("%2B")))
            file_path = F.regexp_replace(decoded_uri, "^file:/+", "/")
            reported_paths = [self._reported_paths[path] for path in paths if path in self._reported_paths]
            frame = frame.where(file_path.isin(reported_paths))
        if with_file_column or self.table.overlap:
            frame = frame.withColumn(FILE, file_uri)
        return frame

    def refuse_empty(self) -> None:
        """Refuse the source if one of its files has no bytes, which is what a failed download leaves."""
        for path in self.paths:
            if path not in self._reported_paths and not _MAY_BE_EMPTY.search(path):
                raise IDiscError(f"{path} is empty. Export it again, or remove it.")

    def path_of(self, uri: str) -> str:
        """Return the one of `paths` that a row's `FILE` stands for, which is the one that ends most alike.

        A platform need not spell a file's folder in its rows as it does in a listing: one may have a scheme
        such as `dbfs:`, or a mount point, where the other has none.
        """
        reported_path = path_from_uri(uri)
        namesakes = self._paths_by_name.get(reported_path.rpartition("/")[2], self.paths)
        if reported_path in namesakes:
            return reported_path
        parts = reported_path.split("/")[::-1]
        return max(namesakes, key=lambda path: list(map(eq, path.split("/")[::-1], parts)))

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        """Group the paths by their last part."""
        paths_by_name = defaultdict(list)
        for path in self.paths:
            paths_by_name[path.rpartition("/")[2]].append(path)
        return paths_by_name

    @cached_property
    def _reported_paths(self) -> dict[str, str]:
        """Map the path of each file that has any bytes to that path as its rows spell it. This runs a job."""
        sizes = self.reader().format("binaryFile").load(self.table.path).select(_SPARK_FILE_URI, "length")
        uris = {uri for uri, length in sizes.collect() if length}
        reported_paths = {self.path_of(uri): path_from_uri(uri) for uri in uris}
        if len(reported_paths) < len(uris):
            raise IDiscError(
                f"The files of `{self.role}.path` changed while they were listed, or the platform names them "
                "in two ways that cannot be matched. Run it again, or load them into a table and name that."
            )
        return reported_paths

    @property
    def line_encoding(self) -> str:
        """The encoding of the bytes that `read_lines` gives: the files' own, but UTF-16 arrives as UTF-8."""
        encoding = self.table.encoding or "utf-8"
        if encoding == "utf-8-sig" or encoding in _UTF16_CHARSETS:
            return "utf-8"
        return encoding

    def read_lines(self, paths: Sequence[str]) -> DataFrame:
        """Read the files at `paths` as one row a line, with the line in `value` and its file in `FILE`.

        Sorting a file's rows by `BLOCK_START` and then `LINE_ORDER` puts them in the order of the file.
        """
        utf16_charset = _UTF16_CHARSETS.get(self.table.encoding or "")
        if utf16_charset:
            # Spark's text reader knows only UTF-8. So read CSV, with a delimiter that text does not contain.
            reader = self.reader().options(
                encoding=utf16_charset, sep="\x1f", quote="", multiLine=True, header=False
            )
            lines = reader.schema("value string").csv(self.table.path)
        else:
            lines = self.reader().text(self.table.path)
        order_columns = {
            BLOCK_START: F.col("_metadata.file_block_start"),
            LINE_ORDER: F.monotonically_increasing_id(),
        }
        return self.rows_from(lines, paths, with_file_column=True).withColumns(order_columns)

    def is_drawn(self) -> Column:
        """Return a condition on `read_lines` that draws lines at random from all over each file."""
        bytes_of_a_file = max(_SAMPLE_BYTES // len(self.paths), _FEWEST_SAMPLE_BYTES_OF_A_FILE)
        return F.rand(seed=0) * F.col("_metadata.file_size") < bytes_of_a_file

    def draw_lines(self) -> dict[str, list[str]]:
        """Fetch the lines of `is_drawn` to the driver, by the path of their file. This reads every line."""
        lines = self.read_lines(self.paths).where(self.is_drawn() & F.col("value").isNotNull())
        lines_by_path = defaultdict(list)
        for uri, line in lines.select(FILE, F.col("value").cast("binary")).collect():
            lines_by_path[self.path_of(uri)].append(line.decode(self.line_encoding, "replace"))
        return lines_by_path

    def read_head(self, path: str) -> list[str]:
        """Fetch the first lines of one file to the driver, without those that hold only empty cells."""
        first_block = self.read_lines([path]).where(F.col(BLOCK_START) == 0)
        line_bytes = F.substring(F.col("value").cast("binary"), 1, MAX_HEAD_LINE_BYTES)
        head = []
        for (content,) in first_block.select(line_bytes).head(FIRST_ROWS):
            line = bytes(content or b"").decode(self.line_encoding, "replace").removeprefix(BOM)
            has_text = bool(re.search(r'[^\s,;|"]', line))
            # A lone quote opens or closes a cell that spans lines, so its line is needed too.
            if has_text or line.count('"') == 1:
                head.append(line)
        return head

    def group_by_first_line(self, grouping_key: Callable[[Column], Column]) -> list[FileGroup]:
        """Group the files whose first lines have the same `grouping_key`, and fetch one head for each group.

        This saves a Spark job for each file. With only a few files, each is a group by itself.
        Files with no text are left out, and the source is refused if it has no others.
        """
        if len(self.paths) <= FEW_FILES:
            path_groups = [[path] for path in self.paths]
        else:
            path_groups = self._paths_by_first_line(grouping_key)
        groups = []
        for paths in path_groups:
            head = self.read_head(paths[0])
            if head:
                groups.append(FileGroup(paths, head))
        if not groups:
            raise IDiscError(f"`{self.role}.path` holds only empty files: {', '.join(self.table.path)}.")
        return groups

    def _paths_by_first_line(self, grouping_key: Callable[[Column], Column]) -> list[list[str]]:
        """Group the paths by the `grouping_key` of each file's first non-blank line, in one Spark job."""
        lines = self.read_lines(self.paths).where((F.col(BLOCK_START) == 0) & (F.trim("value") != ""))
        # The key is hashed, because Spark would sort every line to aggregate a string.
        key_hash = F.xxhash64(grouping_key(F.col("value")))
        first_line_hashes = lines.groupBy(FILE).agg(F.min_by(key_hash, LINE_ORDER))
        paths_by_hash = defaultdict(list)
        for uri, first_line_hash in sorted(first_line_hashes.collect()):
            paths_by_hash[first_line_hash].append(self.path_of(uri))
        return list(paths_by_hash.values())


def path_from_uri(uri: str) -> str:
    """Turn a file's URI, as Spark reports it, into a path: decode its %-escapes and drop any `file:`."""
    return re.sub("^file:/+", "/", unquote(uri))
