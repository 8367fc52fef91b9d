"""The formats of a list, by the ending of its file's name."""

import csv
import io
from collections.abc import Callable

import numpy as np

from idisc_spark.report import style
from idisc_spark.report.tables import encode_csv, escape_formula
from idisc_spark.report.templating import TEMPLATES

from .content import Listed, Sheet
from .workbook import workbook

_HEIGHT = 100
_BARS = [f"V{_HEIGHT - height}h7V{_HEIGHT}h3" for height in range(_HEIGHT + 1)]
_STEPS = [f"V{_HEIGHT - height}h10" for height in range(_HEIGHT + 1)]


def plain_table(sheet: Sheet) -> bytes:
    """Only those who are listed, so that a mail merge can take every row."""
    text = io.StringIO()
    csv.writer(text).writerows(map(escape_formula, row) for row in sheet.listed_table())
    return encode_csv(text.getvalue())


def page(sheet: Sheet) -> bytes:
    template = TEMPLATES.get_template("list.html")
    return template.render(sheet=sheet, heading=sheet.heading, style=style, chart=_chart).encode()


def _chart(student: Listed) -> tuple[str, str, str]:
    """SVG paths for the student's bars and their classmates' line, and the figure at the top of both."""
    own, others = student.by_period, student.classmates_by_period
    most = float((own if others is None else np.maximum(own, others)).max())

    def path(pieces: list[str], amounts: np.ndarray) -> str:
        # Rounded up, so that one event is never drawn as none.
        heights = np.ceil(amounts * (_HEIGHT / (most or 1))).clip(0, _HEIGHT).astype(int)
        return "".join([pieces[height] for height in heights.tolist()])

    return path(_BARS, own), "" if others is None else path(_STEPS, others), style.format_count(most)


FORMATS: dict[str, Callable[[Sheet], bytes]] = {".xlsx": workbook, ".csv": plain_table, ".html": page}
