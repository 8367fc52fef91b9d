"""Joins the lines of a delimited file into records. This runs on executors as well as on the driver.

A record is the text of one row. It is one line, unless a quoted cell has a newline in it.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter

import pyarrow as pa

from idisc_spark.thresholds import MAX_CELL_CHARACTERS, MAX_LINES_IN_A_RECORD, MAX_ROW_LIKE_LINES_IN_A_RECORD

BOM = "\ufeff"
"""The byte order mark, which some programs write at the start of a file."""


_RECORDS_PER_BATCH = 10_000
# Python's reader takes a delimiter of one character, so this control character stands in for the real one.
_STAND_IN_DELIMITER = "\x1f"

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))


@dataclass(frozen=True)
class Dialect:
    """How a delimited file separates and quotes its cells."""

    delimiter: str
    escape: str = '"'
    """The character before a quote that is inside a quoted cell."""
    quote: str = '"'
    """Empty if the file does not quote its cells."""

    def cells(self, record: str, strict: bool = False) -> list[str]:
        """Split a record into its cells, unquoted and trimmed. Return no cells if it cannot be parsed.

        With `strict`, a quote in the wrong position makes the record unparsable.
        """
        reader = csv.reader(
            [record.replace(self.delimiter, _STAND_IN_DELIMITER).rstrip(" ")],
            delimiter=_STAND_IN_DELIMITER,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            # Python reads doubled quotes by default, and must not be given the quote as an escape character.
            escapechar=self.escape.strip(self.quote) or None,
            skipinitialspace=True,
            strict=strict,
        )
        try:
            raw_cells = next(reader, [])
        except csv.Error:
            return []
        return [cell.replace(_STAND_IN_DELIMITER, self.delimiter).strip(" \t") for cell in raw_cells]

    def leaves_a_quote_open(self, text: str) -> bool:
        """Return whether `text` ends inside a quoted cell."""
        if not self.quote:
            return False
        if text.count(self.quote) % 2 == 0 and "\\" not in text:
            return False
        # A newline at the end becomes part of the last cell only if that cell's quote is still open.
        return self.cells(text + "\n")[-1:] != self.cells(text)[-1:]


@dataclass(frozen=True)
class RowShape:
    """What a file's rows of data look like."""

    width: int
    """The number of columns."""
    digit_columns: tuple[int, ...] = ()
    """The indexes of the columns that nearly always have a digit in them, as ids and times do."""

    def has_right_width(self, cells: list[str]) -> bool:
        """Return whether there is a cell for every column, and any further cells are empty."""
        return len(cells) >= self.width and not any(cells[self.width :])

    def looks_like_a_row(self, cells: list[str]) -> bool:
        """Return whether the cells have the right width, and have digits where the file's rows do."""
        return self.has_right_width(cells) and all(has_digit(cells[index]) for index in self.digit_columns)


def has_digit(text: str) -> bool:
    """Return whether there is a digit anywhere in `text`."""
    return re.search(r"\d", text) is not None


def join_into_records(lines: Iterable[str], dialect: Dialect, shape: RowShape | None = None) -> Iterator[str]:
    """Yield the records of a file, given its lines in order. Every line ends up in exactly one record.

    A line that leaves a quote open is joined with the lines up to the closing quote, if together they make a
    valid row. If they do not, the quote is a stray one, and its line is a record by itself.
    `shape` describes the file's rows, if that is known yet.
    """
    unread_lines = iter(lines)
    lookahead: deque[str] = deque()
    while True:
        line = lookahead.popleft() if lookahead else next(unread_lines, None)
        if line is None:
            return
        if not dialect.leaves_a_quote_open(line):
            yield line
            continue

        lookahead.extend(islice(unread_lines, MAX_LINES_IN_A_RECORD - len(lookahead)))
        continuation = _lines_up_to_closing_quote(lookahead, dialect)
        record_lines = [line, *continuation]
        if _is_one_record(record_lines, dialect, shape):
            for _ in continuation:
                lookahead.popleft()
            yield "\n".join(record_lines)
        else:
            yield _escape_stray_quote(line, dialect, shape)


def _lines_up_to_closing_quote(lines: Iterable[str], dialect: Dialect) -> list[str]:
    """Of lines that start inside a quoted cell, return those up to the first that ends outside any quotes.

    If there is no such line, return them all.
    """
    quoted_lines = []
    for line in lines:
        quoted_lines.append(line)
        # The quote put in front stands for the one that an earlier line opened.
        if dialect.quote in line and not dialect.leaves_a_quote_open(dialect.quote + line):
            break
    return quoted_lines


def _is_one_record(lines: list[str], dialect: Dialect, shape: RowShape | None) -> bool:
    """Return whether `lines` together are one row, with newlines inside its quoted cells."""
    cells = dialect.cells("\n".join(lines), strict=True)
    if not cells:
        return False
    if shape is None:
        return True
    if not shape.has_right_width(cells):
        return False
    # Two stray quotes in one column also parse as a valid record, but its lines are rows by themselves.
    row_like_lines = sum(shape.looks_like_a_row(line.split(dialect.delimiter)) for line in lines)
    return row_like_lines <= MAX_ROW_LIKE_LINES_IN_A_RECORD


def _escape_stray_quote(line: str, dialect: Dialect, shape: RowShape | None) -> str:
    """Rewrite a line that has one stray quote, so that a CSV parser reads that quote as part of its cell.

    A line with several quotes, or one that does not look like a row, is returned as it is.
    """
    quote = dialect.quote
    cells = line.split(dialect.delimiter)
    if shape is None or not shape.looks_like_a_row(cells) or line.count(quote) != 1:
        return line
    for index, cell in enumerate(cells):
        if quote in cell:
            escaped_cell = cell.replace(quote, dialect.escape + quote)
            cells[index] = quote + escaped_cell + quote
    return dialect.delimiter.join(cells)


def join_batches_into_records(
    batches: Iterable[pa.RecordBatch], encoding: str, dialect: Dialect, shape: RowShape
) -> Iterator[pa.RecordBatch]:
    """Decode the lines of one Spark partition and join them into records. This is for `mapInArrow`.

    The input has two columns: a label for the file, and a line's bytes. Each file's lines must be together
    and in order. The output has the same label as `file`, and the text of a non-blank record as `value`.
    """
    for file, file_rows in groupby(_rows_of(batches), key=itemgetter(0)):
        lines = (content.decode(encoding, "replace").removeprefix(BOM) for _, content in file_rows)
        records = (record for record in join_into_records(lines, dialect, shape) if record.strip())
        while batch_records := list(islice(records, _RECORDS_PER_BATCH)):
            columns = [pa.repeat(file, len(batch_records)), pa.array(batch_records)]
            yield pa.record_batch(columns, ["file", "value"])


def _rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple]:
    """Yield every row of the Arrow batches as a tuple of Python values."""
    for batch in batches:
        yield from zip(*batch.to_pydict().values(), strict=True)
