"""Works out a delimited file's dialect and header, or a sheet's header, from its first rows. No Spark."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import DIGIT_COLUMN_SHARE, MAX_COLUMNS, MAX_TITLE_ROWS

from .records import Dialect, RowShape, has_digit, join_into_records

# The earliest wins a tie. A comma comes last, as it is also common inside the cells of other files.
_DELIMITERS = ["\t", ";", "|", ","]

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """How a delimited file is written. Layouts are equal if their dialects and column names are."""

    dialect: Dialect
    column_names: tuple[str, ...]
    rows_above_data: list[Row] = field(compare=False)
    """The title rows and the header."""
    shape: RowShape = field(compare=False)


def sniff(
    lines: Sequence[str], given_names: Sequence[str], options: Mapping[str, object], path: str
) -> Layout:
    """Work out the dialect, the column names and the shape of the rows, from a file's first `lines`.

    `given_names` are the config's names for the columns, if it has any; the file then needs no header.
    `options` are the user's options for Spark's CSV reader, and override what is guessed.
    `path` is only for messages.
    """
    rows_by_dialect = {}
    for dialect in _candidate_dialects(lines, options):
        rows = [dialect.cells(record) for record in join_into_records(lines, dialect)]
        rows_by_dialect[dialect] = [row for row in rows if "".join(row).strip()]
    dialect = max(rows_by_dialect, key=lambda dialect: _dialect_score(dialect, rows_by_dialect[dialect]))

    rows = rows_by_dialect[dialect]
    column_names, data_start = find_header(rows, given_names, path)
    shape = _row_shape(rows[data_start:], width=len(column_names))
    return Layout(dialect, tuple(column_names), rows[:data_start], shape)


def _candidate_dialects(lines: Sequence[str], options: Mapping[str, object]) -> list[Dialect]:
    """List the dialects that a file with these first lines may have. They differ only in the delimiter."""
    given_delimiter = str(options.get("sep") or options.get("delimiter") or "").replace("\\t", "\t")
    # R's write.table puts spaces between quoted names.
    has_spaced_header = re.fullmatch(r'"[^"]*"(?: "[^"]*")+', lines[0].strip())
    if given_delimiter:
        delimiters = [given_delimiter]
    elif has_spaced_header:
        delimiters = [" "]
    else:
        delimiters = _DELIMITERS

    # A backslash and a quote in the middle of a cell show that quotes are escaped so, and not doubled.
    has_backslashed_quotes = any(re.search(r'\\"[^",;\t|]', line) for line in lines)
    escape = options.get("escape", "\\" if has_backslashed_quotes else '"')
    quote = options.get("quote", '"')
    return [Dialect(delimiter, str(escape), str(quote)) for delimiter in delimiters]


def _dialect_score(dialect: Dialect, rows: Sequence[Row]) -> tuple[float, bool]:
    """Score a dialect by the `rows` that it splits a file into. The highest score is the likeliest dialect.

    The score is the share of rows that have the usual width, or 0 if the dialect finds only one column.
    Its second part breaks the tie for a file that has one column in every dialect, in favour of the comma.
    """
    width = _usual_width(rows)
    if width <= 1:
        return 0, dialect.delimiter == ","
    regular_rows = sum(len(row) == width for row in rows)
    return regular_rows / len(rows), False


def _row_shape(data_rows: Sequence[Row], width: int) -> RowShape:
    """Find the columns that nearly always have a digit in them. Rows with too few cells are ignored."""
    full_rows = [row for row in data_rows if len(row) >= width]
    digit_columns = []
    for index in range(width):
        cells_with_digit = sum(has_digit(row[index]) for row in full_rows)
        if cells_with_digit > DIGIT_COLUMN_SHARE * len(full_rows):
            digit_columns.append(index)
    return RowShape(width, tuple(digit_columns))


def find_header(rows: Sequence[Row], given_names: Sequence[str], path: str) -> tuple[list[str], int]:
    """Return the column names of a table that starts with `rows`, and the index of its first row of data.

    Title rows above the header are skipped. A column with no name gets Spark's: `_c0`, `_c1` and so on.
    `given_names`, if there are any, are used in place of a header. `rows` must not include an empty row.
    `path` is only for messages.
    """
    width = _usual_width(rows)
    if not 0 < width <= MAX_COLUMNS:
        raise IDiscError(f"{path} has no columns, or over {MAX_COLUMNS:,}; check that it is a table.")
    if given_names:
        if len(given_names) != width:
            raise IDiscError(
                f"`names` lists {len(given_names)} columns, but the rows of {path} have {width}."
            )
        has_header = [cell.lower() for cell in rows[0]] == [name.lower() for name in given_names]
        return list(given_names), 1 if has_header else 0

    # The first column is left out, because it may be an index, which a header need not name.
    filled_columns = _filled_columns(rows, width) - {0}
    if _has_r_row_names(rows, width) and width - 1 in filled_columns:
        return ["_c0", *rows[0]], 1
    header_index = _header_index(rows[: MAX_TITLE_ROWS + 1], width, filled_columns)
    return _column_names(rows[header_index], width, filled_columns), header_index + 1


def _header_index(top_rows: Sequence[Row], width: int, filled_columns: set[int]) -> int:
    """Return the index of the header among a table's top rows, some of which may be titles.

    The header is the first row that has a cell for each column that holds data, which a title does not,
    or that has as many words as any row. A word is a cell that does not start with a digit.
    """
    word_counts = [sum(not cell[0].isdigit() for cell in row[:width] if cell) for row in top_rows]
    wordiest_index = word_counts.index(max(word_counts))
    if filled_columns:
        for index, row in enumerate(top_rows[:wordiest_index]):
            if all(column < len(row) and row[column] for column in filled_columns):
                return index
    return wordiest_index


def _column_names(header: Row, width: int, filled_columns: set[int]) -> list[str]:
    """Turn the header's cells into column names, with a name for every column that holds data."""
    names = [" ".join(cell.split()) for cell in header]
    # Spare delimiters at the end of the header make no columns.
    while len(names) > 1 and not names[-1] and len(names) - 1 not in filled_columns:
        names.pop()
    if len(names) < width:
        last_filled_column = max(filled_columns, default=0)
        while len(names) <= last_filled_column:
            names.append("")
    return [name or f"_c{index}" for index, name in enumerate(names)]


def _has_r_row_names(rows: Sequence[Row], width: int) -> bool:
    """Return whether the table looks as R writes one: each row starts with a unique name that has no header.

    The header is then one cell short. So may a title be, but a title has a cell that does not start with a
    letter, or is followed by the header, which has no digit.
    """
    first_row, *later_rows = rows
    is_one_cell_short = len(first_row) == width - 1 and len(first_row) > 1
    has_only_words = all(cell[:1].isalpha() for cell in first_row)
    second_row_is_data = has_digit(str(later_rows[:1]))
    first_cells_are_unique = len({row[0] for row in later_rows}) == len(later_rows)
    rows_are_full = all(len(row) >= width for row in later_rows)
    return (
        is_one_cell_short
        and has_only_words
        and second_row_is_data
        and first_cells_are_unique
        and rows_are_full
    )


def _filled_columns(rows: Sequence[Row], width: int) -> set[int]:
    """Return the indexes, below `width`, of the columns that have a value in the second half of the rows."""
    return {index for row in _second_half(rows) for index, cell in enumerate(row[:width]) if cell}


def _usual_width(rows: Sequence[Row]) -> int:
    """Return the most common number of cells in the second half of the rows. The larger wins a tie."""
    rows_by_width = Counter(len(row) for row in _second_half(rows))
    return max(rows_by_width, key=lambda width: (rows_by_width[width], width), default=0)


def _second_half(rows: Sequence[Row]) -> Sequence[Row]:
    """Return the second half of a table's first rows, which is taken to be data, past any titles."""
    return rows[len(rows) // 2 :]
