"""Reads an .xlsx workbook on the driver, into the text that its CSV would hold."""

import io
import re
from collections.abc import Sequence
from typing import Any
from zipfile import BadZipFile

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.sources import Table
from idisc_spark.errors import IDiscError, suggest_nearest
from idisc_spark.thresholds import FIRST_ROWS, MAX_WORKBOOK_BYTES

from .columns import mark_mixed_dates, text_schema
from .files import SourceFiles
from .layout import Row, find_header


def read_workbook(files: SourceFiles) -> DataFrame:
    """Read one sheet of a single workbook as text columns, without its titles, headers and empty rows."""
    if len(files.paths) != 1:
        raise IDiscError(f"`{files.role}.path` must name a single workbook; save several as CSV instead.")
    path = files.paths[0]
    files.refuse_empty()
    rows_by_sheet = _parse_sheets(_fetch_workbook(files), path)
    rows = _choose_sheet(rows_by_sheet, files.table, files.role)

    first_rows = rows[:FIRST_ROWS]
    width = max(len(row) for row in first_rows)
    padded_first_rows = [_pad_or_cut(row, width) for row in first_rows]
    column_names, data_start = find_header(padded_first_rows, files.table.names, path)
    header_row = rows[data_start - 1] if data_start else None

    data_rows = []
    for row in rows[data_start:]:
        if row != header_row:
            data_rows.append([cell or None for cell in _pad_or_cut(row, len(column_names))])
    schema = text_schema(column_names)
    cells_by_column = {
        name: [(path, row[index] or "") for row in data_rows] for index, name in enumerate(schema.names)
    }
    return mark_mixed_dates(files.spark.createDataFrame(data_rows, schema), files, cells_by_column)


def _fetch_workbook(files: SourceFiles) -> bytes:
    """Fetch the bytes of the source's one file through Spark. Refuse it if it is too large for the driver."""
    reader = files.spark.read.format("binaryFile").option("recursiveFileLookup", True)
    small_files = reader.load(files.table.path).where(F.col("length") <= MAX_WORKBOOK_BYTES)
    file = small_files.select("content").first()
    if file is None:
        raise IDiscError(f"{files.paths[0]} is over {MAX_WORKBOOK_BYTES // 10**6} MB; save it as CSV.")
    return file.content


def _parse_sheets(content: bytes, path: str) -> dict[str, list[Row]]:
    """Parse a workbook into rows of text, by the title of their sheet. Empty rows and sheets are left out."""
    from openpyxl import load_workbook  # Slow to import, and most runs never need it.

    try:
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (BadZipFile, KeyError, OSError):
        raise IDiscError(f"{path} is not an .xlsx workbook, or has a password; save it as CSV.") from None
    rows_by_sheet = {}
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the sheet short.
        all_rows = (_row_as_text(cells) for cells in sheet.iter_rows())
        filled_rows = [row for row in all_rows if row]
        if filled_rows:
            rows_by_sheet[sheet.title] = filled_rows
    return rows_by_sheet


def _choose_sheet(rows_by_sheet: dict[str, list[Row]], table: Table, role: str) -> list[Row]:
    """Return the rows of the sheet that `options.sheet` names, or else of the only sheet that has data."""
    title = str(table.options.get("sheet", ""))
    if title:
        if title not in rows_by_sheet:
            raise IDiscError(
                f"{table.path[0]} has no sheet `{title}` with data. {suggest_nearest(title, rows_by_sheet)}"
            )
        return rows_by_sheet[title]
    if len(rows_by_sheet) != 1:
        raise IDiscError(
            f"{table.path[0]} has {len(rows_by_sheet)} sheets with data ({', '.join(rows_by_sheet)}). "
            f"Name one in `{role}.options.sheet`."
        )
    (only_sheet_rows,) = rows_by_sheet.values()
    return only_sheet_rows


def _row_as_text(cells: Sequence[Any]) -> Row:
    """Turn a row of openpyxl cells into text, up to its last cell that is not blank.

    The rest are left out because formatting alone can stretch a row to the sheet's far edge.
    """
    text_by_index = {}
    for index, cell in enumerate(cells):
        if cell.value is None:
            continue
        text = _cell_as_text(cell)
        if text:
            text_by_index[index] = text
    width = max(text_by_index, default=-1) + 1
    return [text_by_index.get(index, "") for index in range(width)]


def _cell_as_text(cell: Any) -> str:
    """Turn an openpyxl cell's value into trimmed text. A whole number is written without ".0"."""
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # The id 007 is stored as the number 7 with the format "000".
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return str(value).strip()


def _pad_or_cut(row: Row, width: int) -> Row:
    """Return the row with exactly `width` cells, by adding empty ones or dropping the last ones."""
    padding = [""] * (width - len(row))
    return row[:width] + padding
