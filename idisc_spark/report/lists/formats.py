"""The formats of a list, by the suffix of its file's name."""

import csv
import io
from collections.abc import Callable

import numpy as np

from idisc_spark.report import style
from idisc_spark.report.tables import encode_csv, escape_formula
from idisc_spark.report.templating import TEMPLATES

from .content import ListDocument, ListedStudent
from .workbook import render_workbook

# A student's chart is an SVG in which a period is 10 units wide, and y runs down from 0 to this height.
_CHART_HEIGHT = 100
# The piece of path that draws one period, for each height. A large list has too many to format each afresh.
_BAR_BY_HEIGHT = [f"V{_CHART_HEIGHT - height}h7V{_CHART_HEIGHT}h3" for height in range(_CHART_HEIGHT + 1)]
_STEP_BY_HEIGHT = [f"V{_CHART_HEIGHT - height}h10" for height in range(_CHART_HEIGHT + 1)]


def render_csv(sheet: ListDocument) -> bytes:
    """Return a list as a CSV file. It has only the listed students, so a mail merge can take every row."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in sheet.listed_table():
        writer.writerow([escape_formula(cell) for cell in row])
    return encode_csv(text.getvalue())


def render_html(sheet: ListDocument) -> bytes:
    """Return a list as an HTML page, with a card and a chart of activity for each student."""
    template = TEMPLATES.get_template("list.html")
    html = template.render(sheet=sheet, heading=sheet.heading, style=style, activity_chart=_activity_chart)
    return html.encode()


def _activity_chart(student: ListedStudent) -> tuple[str, str, str]:
    """Draw a student's events by period as bars, and their classmates' mean as a stepped line.

    Returns the SVG path of the bars, that of the line (empty with no classmates), and the top of their scale.
    """
    events = student.by_period  # (periods,)
    classmates_events = student.classmates_by_period  # (periods,)
    if classmates_events is None:
        peak = float(events.max())
        line_path = ""
    else:
        peak = float(np.maximum(events, classmates_events).max())
        line_path = _svg_path(classmates_events, peak, _STEP_BY_HEIGHT)
    return _svg_path(events, peak, _BAR_BY_HEIGHT), line_path, style.format_count(peak)


def _svg_path(counts: np.ndarray, peak: float, piece_by_height: list[str]) -> str:
    """Join a piece of SVG path for each of `counts`, (periods,), scaled so that `peak` fills the chart."""
    scale = _CHART_HEIGHT / (peak or 1)
    # Rounded up, so that one event is never drawn as none.
    heights = np.ceil(counts * scale).clip(0, _CHART_HEIGHT).astype(int)
    return "".join([piece_by_height[height] for height in heights.tolist()])


RENDERER_BY_SUFFIX: dict[str, Callable[[ListDocument], bytes]] = {
    ".xlsx": render_workbook,
    ".csv": render_csv,
    ".html": render_html,
}
