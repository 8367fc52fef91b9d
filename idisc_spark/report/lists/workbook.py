"""A list as an .xlsx workbook."""

import io
from collections.abc import Sequence
from datetime import datetime
from math import ceil

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from .columns import Column, came_off_columns, history_columns, listed_columns
from .content import Cell, ListDocument

# Widths are in characters.
_PRINTED_WIDTH = 190
"""So many fit across a landscape page in type of about 8 points."""
_WIDEST_PLAIN = 24
_NARROWEST_PROSE = 16
_WIDEST_PROSE = 110
_SPARE_WIDTH = 2
_PIXELS_PER_CHARACTER = 7

# Heights are in points.
_LINE_HEIGHT = 14
_ROW_PADDING = 4
_MAX_ROW_HEIGHT = 409
_MAX_ROWS = 1_048_575
"""Excel's limits. The second leaves room for the header."""
_MAX_PAGE_HEADER = 120
"""Excel allows 255 characters, and an ampersand takes two."""

_CREATION_DATE = datetime(1980, 1, 1)
"""It stands in for the time of writing, so that the same list always gives the same bytes."""

_STYLE = {"align": "left", "valign": "top", "text_wrap": True, "border": 1, "border_color": "#BBBBBB"}
_TEXT_FORMAT = 49
"""Excel's built-in number format "@"."""
_PERCENT_FORMAT = '[>=0.995]">99%";[<=0.005]"<1%";0%'
"""A probability is never shown as a certainty."""


def render_workbook(sheet: ListDocument) -> bytes:
    """Return a list as an .xlsx file with three worksheets: the list, those who came off it, and notes.

    Rows that do not fit on a worksheet go on further ones after those, such as "List 2".
    """
    heading = sheet.heading
    tables = {
        "List": [*listed_columns(sheet, heading.labels), *history_columns(sheet)],
        "Came off": came_off_columns(sheet),
        "About": [Column(sheet.title, heading.notes, "prose")],
    }
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_DATE})
        for first in range(0, max(len(sheet.listed), len(sheet.came_off), 1), _MAX_ROWS):
            for name, table in tables.items():
                part = [column._replace(cells=column.cells[first : first + _MAX_ROWS]) for column in table]
                if first == 0:
                    _add_worksheet(workbook, name, part, sheet.title)
                elif part[0].cells:
                    _add_worksheet(workbook, f"{name} {first // _MAX_ROWS + 1}", part, sheet.title)
    return file.getvalue()


def _add_worksheet(workbook: Workbook, name: str, table: Sequence[Column], title: str) -> None:
    """Add a worksheet that holds `table` under a frozen header, and has `title` on each printed page."""
    worksheet = workbook.add_worksheet(name)
    worksheet.freeze_panes(1, 0)
    widths = _column_widths(table)
    _set_up_printing(worksheet, table, widths, title)
    for column_index, width in enumerate(widths):
        worksheet.set_column_pixels(column_index, column_index, width * _PIXELS_PER_CHARACTER)
    for row_index, height in enumerate(_row_heights(table, widths)):
        worksheet.set_row(row_index, height)

    header_format = workbook.add_format({**_STYLE, "num_format": _TEXT_FORMAT, "bold": True})
    text_format = workbook.add_format({**_STYLE, "num_format": _TEXT_FORMAT})
    percent_format = workbook.add_format({**_STYLE, "num_format": _PERCENT_FORMAT})
    number_format = workbook.add_format(_STYLE)
    for column_index, column in enumerate(table):
        # Unlike `write`, `write_string` never takes text for a formula, a link or a number.
        # It also escapes control characters, and cuts text to the most that a cell can hold.
        worksheet.write_string(0, column_index, column.header, header_format)
        for row_index, cell in enumerate(column.cells, start=1):
            if cell is None or cell == "":
                worksheet.write_blank(row_index, column_index, None, number_format)
            elif isinstance(cell, str):
                worksheet.write_string(row_index, column_index, cell, text_format)
            else:
                cell_format = percent_format if column.kind == "probability" else number_format
                worksheet.write_number(row_index, column_index, cell, cell_format)


def _set_up_printing(
    worksheet: Worksheet, table: Sequence[Column], widths: Sequence[int], title: str
) -> None:
    """Print the columns that are meant for it, across as many landscape pages as keep the type legible."""
    printed = sum(column.is_printed for column in table)
    pages_across = ceil(sum(widths[:printed]) / _PRINTED_WIDTH)
    worksheet.set_landscape()
    worksheet.set_margins(left=0.3, right=0.3, top=0.65, bottom=0.4)
    worksheet.set_header(f"&L{title[:_MAX_PAGE_HEADER].replace('&', '&&')}&R&A, page &P")
    worksheet.print_area(0, 0, len(table[0].cells), printed - 1)
    worksheet.repeat_rows(0)
    if pages_across > 1:
        worksheet.repeat_columns(0)
    worksheet.fit_to_pages(pages_across, 0)


def _column_widths(table: Sequence[Column]) -> list[int]:
    """Fit each column to its text, but make the columns of prose share what is left of a printed page."""
    widths = []
    for column in table:
        # A header may wrap between its words, to about two lines.
        header = max([len(column.header) // 2, *map(len, column.header.split())])
        longest = max(header, *map(_text_length, [None, *column.cells])) + _SPARE_WIDTH
        widths.append(min(longest, _WIDEST_PROSE if column.kind == "prose" else _WIDEST_PLAIN))

    def narrowed(limit: int) -> list[int]:
        pairs = zip(table, widths, strict=True)
        return [min(width, limit) if column.kind == "prose" else width for column, width in pairs]

    printed = sum(column.is_printed for column in table)
    limit = _WIDEST_PROSE
    while limit > _NARROWEST_PROSE and sum(narrowed(limit)[:printed]) > _PRINTED_WIDTH:
        limit -= 1
    return narrowed(limit)


def _row_heights(table: Sequence[Column], widths: Sequence[int]) -> list[int]:
    """Estimate the height in points of the header and each row, once its text is wrapped to the `widths`.

    Heights must be set, as LibreOffice does not fit a row to its wrapped text on opening a file.
    """
    line_counts = [1] * (len(table[0].cells) + 1)
    for column, width in zip(table, widths, strict=True):
        for row_index, cell in enumerate([column.header, *column.cells]):
            if isinstance(cell, str):
                # Lines break between words, and so end a little short.
                lines = sum(ceil(len(line) / (width - _SPARE_WIDTH)) or 1 for line in cell.splitlines())
                line_counts[row_index] = max(line_counts[row_index], lines)
    return [min(_LINE_HEIGHT * count + _ROW_PADDING, _MAX_ROW_HEIGHT) for count in line_counts]


def _text_length(cell: Cell) -> int:
    """Return the length of a cell's text. A fraction counts as 4, as it is shown rounded."""
    return 0 if cell is None else 4 if isinstance(cell, float) else len(str(cell))
