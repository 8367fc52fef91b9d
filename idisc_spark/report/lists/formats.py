"""The formats of a list, by the suffix of its file's name."""

import csv
import io
from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from idisc_spark.report import style
from idisc_spark.report.tables import encode_csv, escape_formula
from idisc_spark.report.templating import TEMPLATES

from .columns import listed_columns
from .content import ActivityChart, ListDocument, ListedStudent, ListHeading, Night
from .workbook import render_workbook

# A student's chart is an SVG in which a period is 10 units wide, and y runs down from 0 to this height.
_CHART_HEIGHT = 100
# The piece of path that draws one period, for each height. A large list has too many to format each afresh.
_BAR_BY_HEIGHT = [f"V{_CHART_HEIGHT - height}h7V{_CHART_HEIGHT}h3" for height in range(_CHART_HEIGHT + 1)]
_STEP_BY_HEIGHT = [f"V{_CHART_HEIGHT - height}h10" for height in range(_CHART_HEIGHT + 1)]


class _RiskPoint(NamedTuple):
    """A student's probability on one night, and where it is drawn."""

    night: Night
    probability: float
    x: int
    y: int


def render_csv(sheet: ListDocument) -> bytes:
    """Return a list as a CSV file. It has only the listed students, so a mail merge can take every row."""
    text = io.StringIO()
    writer = csv.writer(text)
    columns = listed_columns(sheet, sheet.heading.columns)
    for row in zip(*([column.header, *column.cells] for column in columns), strict=True):
        writer.writerow([escape_formula(cell) for cell in row])
    return encode_csv(text.getvalue())


def render_html(sheet: ListDocument) -> bytes:
    """Return a list as an HTML page, with a card and a chart of activity for each student."""
    template = TEMPLATES.get_template("list.html")
    charts = {"activity_paths": _activity_paths, "risk_line": _risk_line}
    return template.render(sheet=sheet, heading=sheet.heading, style=style, **charts).encode()


def _activity_paths(chart: ActivityChart) -> tuple[str, str, int]:
    """Draw a student's events by period as bars, and the mean as a stepped line.

    Returns the SVG path of the bars, that of the line (empty with no mean), and the top of their scale.
    """
    means = np.zeros(0) if chart.mean_events is None else chart.mean_events
    top = ceil(max(chart.events.max(), means.max(initial=1)))
    return _svg_path(chart.events, top, _BAR_BY_HEIGHT), _svg_path(means, top, _STEP_BY_HEIGHT), top


def _risk_line(student: ListedStudent, heading: ListHeading) -> list[_RiskPoint]:
    """List the nights on which a student was scored, as the points of a line in an SVG.

    The SVG is 100 units each way. It spans all the nights that are shown, and probabilities from 0 to 1.
    """
    nights = [*heading.earlier_nights, heading.tonight]
    span = nights[-1].instant - nights[0].instant or 1
    points = []
    for night, probability in zip(nights, [*student.history.probabilities, student.probability], strict=True):
        if probability is not None:
            x, y = (night.instant - nights[0].instant) / span, 1 - probability
            points.append(_RiskPoint(night, probability, round(100 * x), round(100 * y)))
    return points


def _svg_path(counts: np.ndarray, top: int, piece_by_height: list[str]) -> str:
    """Join a piece of SVG path for each of `counts`, (periods,), scaled so that `top` fills the chart."""
    scale = _CHART_HEIGHT / top
    # Rounded up, so that one event is never drawn as none.
    heights = np.ceil(counts * scale).clip(0, _CHART_HEIGHT).astype(int)
    return "".join([piece_by_height[height] for height in heights.tolist()])


RENDERER_BY_SUFFIX: dict[str, Callable[[ListDocument], bytes]] = {
    ".xlsx": render_workbook,
    ".csv": render_csv,
    ".html": render_html,
}
