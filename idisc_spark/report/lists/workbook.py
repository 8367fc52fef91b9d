"""A list as an .xlsx workbook."""

import io
from collections.abc import Sequence
from datetime import datetime

from xlsxwriter import Workbook

from .content import (
    PROBABILITY_COLUMNS,
    REASON_COLUMNS,
    REMARKS_COLUMN,
    WHY_CAME_OFF_COLUMN,
    Cell,
    ListDocument,
    Table,
)

# Widths are in characters.
_FIXED_WIDTH_BY_COLUMN = {
    **dict.fromkeys(PROBABILITY_COLUMNS, 14),
    **dict.fromkeys(REASON_COLUMNS, 34),
    REMARKS_COLUMN: 34,
    WHY_CAME_OFF_COLUMN: 50,
}
_MIN_WIDTH = 12
_MAX_WIDTH = 100
_SPARE_WIDTH = 4
"""Lines break between words, so a line holds about this many characters fewer than its column's width."""
_PIXELS_PER_CHARACTER = 7

# Heights are in points.
_LINE_HEIGHT = 15
_ROW_PADDING = 3
_MAX_ROW_HEIGHT = 409
"""Excel's limit."""

_CREATION_DATE = datetime(1980, 1, 1)
"""It stands in for the time of writing, so that the same list always gives the same bytes."""

_ALIGNMENT = {"align": "left", "valign": "top", "text_wrap": True}
# Excel's built-in number formats, "@" and "0%".
_TEXT_FORMAT = 49
_PERCENT_FORMAT = 9


def render_workbook(sheet: ListDocument) -> bytes:
    """Return a list as an .xlsx file with three worksheets: the list, those who came off it, and notes."""
    about_lines = [sheet.heading.title, sheet.owner, *sheet.heading.notes]
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_DATE})
        _add_worksheet(workbook, "List", sheet.listed_table())
        _add_worksheet(workbook, "Came off", sheet.came_off_table())
        _add_worksheet(workbook, "About", [[line] for line in about_lines if line])
    return file.getvalue()


def _add_worksheet(workbook: Workbook, name: str, table: Table) -> None:
    """Add a worksheet that holds `table` under a frozen header, and prints one landscape page wide."""
    worksheet = workbook.add_worksheet(name)
    worksheet.freeze_panes(1, 0)
    worksheet.set_landscape()
    worksheet.fit_to_pages(1, 0)

    widths = [_column_width(column) for column in zip(*table, strict=True)]
    for column_index, width in enumerate(widths):
        worksheet.set_column_pixels(column_index, column_index, width * _PIXELS_PER_CHARACTER)
    for row_index, height in enumerate(_row_heights(table, widths)):
        worksheet.set_row(row_index, height)

    header_format = workbook.add_format({**_ALIGNMENT, "num_format": _TEXT_FORMAT, "bold": True})
    text_format = workbook.add_format({**_ALIGNMENT, "num_format": _TEXT_FORMAT})
    percent_format = workbook.add_format({**_ALIGNMENT, "num_format": _PERCENT_FORMAT})
    number_format = workbook.add_format(_ALIGNMENT)
    header = table[0]
    for row_index, row in enumerate(table):
        for column_index, cell in enumerate(row):
            if cell is None or cell == "":
                continue
            if isinstance(cell, str):
                # Unlike `write`, `write_string` never takes text for a formula, a link or a number.
                # It also escapes control characters, and cuts text to the most that a cell can hold.
                cell_format = header_format if row_index == 0 else text_format
                worksheet.write_string(row_index, column_index, cell, cell_format)
            else:
                cell_format = percent_format if header[column_index] in PROBABILITY_COLUMNS else number_format
                worksheet.write_number(row_index, column_index, cell, cell_format)


def _column_width(column: Sequence[Cell]) -> int:
    """Return a column's width in characters: fixed by its header, or else fitted to its longest text."""
    header = str(column[0])
    if header in _FIXED_WIDTH_BY_COLUMN:
        return _FIXED_WIDTH_BY_COLUMN[header]
    fitted_width = max(_text_length(cell) for cell in column) + _SPARE_WIDTH
    return min(max(fitted_width, _MIN_WIDTH), _MAX_WIDTH)


def _row_heights(table: Table, widths: Sequence[int]) -> list[int]:
    """Estimate each row's height, in points, once its text is wrapped to the columns' `widths`.

    Heights must be set, as LibreOffice does not fit a row to its wrapped text on opening a file.
    """
    line_counts = [1] * len(table)
    for column_index, width in enumerate(widths):
        characters_per_line = width - _SPARE_WIDTH
        lengths = [_text_length(row[column_index]) for row in table]
        if max(lengths) <= characters_per_line:  # Nothing in this column wraps.
            continue
        for row_index, length in enumerate(lengths):
            line_counts[row_index] = max(line_counts[row_index], 1 + length // characters_per_line)
    return [min(_LINE_HEIGHT * count + _ROW_PADDING, _MAX_ROW_HEIGHT) for count in line_counts]


def _text_length(cell: Cell) -> int:
    """Return the length of a cell's text. A number counts as 0, as it never wraps."""
    return len(cell) if isinstance(cell, str) else 0
