"""Bar charts and line charts. They know nothing of models. Lengths are in points."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from idisc_spark.report.style import BACKDROP, MUTED

from .axes import X_AXIS_HEIGHT, LabelledRows, NumericAxis, round_tick
from .canvas import PANEL_WIDTH, Panel
from .typesetting import text_width

_BAR_HEIGHT = 10.0
"""With the blank above and below the bar."""
_MAX_POINTS_WITH_MARKERS = 12
_LEGEND_SUFFIX_BY_LINE_STYLE = {"-": "", "--": " (dashed)", ":": " (dotted)"}


class Series(NamedTuple):
    """One line, or one set of bars. A series with an empty name is left out of the legend."""

    name: str
    colour: str
    values: np.ndarray
    """(points,) for a line, and (rows,) for bars."""
    line_style: str = "-"


def bar_chart(
    title: str,
    labels: Sequence[str],
    all_series: Sequence[Series],
    format_value: Callable[[float], str],
    backdrop: np.ndarray | None = None,
    note: str = "",
) -> Panel:
    """Make a chart of horizontal bars, with a row for each label and in it a bar for each series.

    A series has no bar where its value is NaN. `backdrop`, of shape (rows,), is drawn in grey behind the
    rows, scaled so that its largest value is as long as the longest bar.
    """
    values = np.array([series.values for series in all_series], dtype=float)  # (series, rows)
    has_bar = ~np.isnan(values)
    index_in_row = has_bar.cumsum(axis=0) - 1  # (series, rows)
    most_bars_in_a_row = has_bar.sum(axis=0).max(initial=1)
    rows = LabelledRows(labels, _BAR_HEIGHT * most_bars_in_a_row, gap=6)

    low = values[has_bar].min(initial=0)
    high = values[has_bar].max(initial=0)
    x_range = (high - low) or 1.0
    widest_value_text = max((text_width(format_value(value)) for value in values[has_bar]), default=0)
    right_margin = widest_value_text + 6

    def draw(axes: Axes) -> None:
        rows.draw(axes, right_margin)
        axes.set(xlim=(low, low + x_range))
        axes.set_axis_off()
        if backdrop is not None:
            _draw_bars(axes, backdrop * high / backdrop.max(), rows.tops - 1, rows.row_height + 2, BACKDROP)
        for index, series in enumerate(all_series):
            lengths = series.values[has_bar[index]]
            tops = (rows.tops + _BAR_HEIGHT * index_in_row[index])[has_bar[index]]
            _draw_bars(axes, lengths, tops + 1.5, _BAR_HEIGHT - 3, series.colour)
            for length, top in zip(lengths, tops, strict=True):
                text_x = max(length, 0) + x_range * 0.02
                axes.text(text_x, top + _BAR_HEIGHT - 2, format_value(length), color=MUTED, size=8.5)
        if low < 0:  # Bars go both ways, so mark zero.
            axes.vlines(np.zeros(len(labels)), rows.tops, rows.tops + rows.row_height, MUTED, linewidth=0.6)

    return Panel(
        title,
        draw,
        height=rows.total_height,
        left_margin=rows.left_margin,
        right_margin=right_margin,
        legend=_legend(all_series),
        note=note,
    )


def line_chart(
    title: str,
    x_axis: NumericAxis,
    all_series: Sequence[Series],
    format_y: Callable[[float], str],
    y_limits: tuple[float | None, float | None] = (None, None),
    backdrop: np.ndarray | None = None,
    band: np.ndarray | None = None,
    note: str = "",
) -> Panel:
    """Make a chart with a line for each series.

    `backdrop`, of shape (points,), is filled in grey behind the lines, scaled to their highest point.
    `band`, of shape (2, points), has the lower and upper ends of an interval around the first series.
    """
    x = x_axis.values

    def draw(axes: Axes) -> None:
        if backdrop is not None:
            peak = max(series.values.max() for series in all_series)
            heights = backdrop * peak / backdrop.max()
            # A shape with more detail than the panel can show takes less space as an image.
            axes.fill_between(x, heights, color=BACKDROP, linewidth=0, rasterized=len(heights) > PANEL_WIDTH)
        if band is not None:
            axes.fill_between(x, band[0], band[1], color=all_series[0].colour, alpha=0.13, linewidth=0)
        for series in all_series:
            has_markers = len(x) <= _MAX_POINTS_WITH_MARKERS and series.line_style == "-"
            line_format = series.line_style + ("o" if has_markers else "")
            axes.plot(x, series.values, line_format, color=series.colour, linewidth=1.6, markersize=3)
        axes.set_ylim(*y_limits)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_y(round_tick(value))))
        axes.grid(axis="y")
        x_axis.draw(axes)

    return Panel(
        title,
        draw,
        height=104,
        left_margin=44,
        right_margin=14,
        bottom_margin=X_AXIS_HEIGHT,
        legend=_legend(all_series),
        note=note,
    )


def _draw_bars(axes: Axes, lengths: np.ndarray, tops: np.ndarray, height: float, colour: str) -> None:
    """Draw horizontal bars that start at x = 0. `lengths` and `tops` have shape (bars,)."""
    rectangles = [
        [(0, top), (length, top), (length, top + height), (0, top + height)]
        for length, top in zip(lengths, tops, strict=True)
    ]
    axes.add_collection(PolyCollection(rectangles, facecolors=colour, linewidths=0), autolim=False)


def _legend(all_series: Sequence[Series]) -> dict[str, str]:
    """Map each named series to its colour. A legend shows only colours, so the name gives the line style."""
    return {
        series.name + _LEGEND_SUFFIX_BY_LINE_STYLE[series.line_style]: series.colour
        for series in all_series
        if series.name
    }
