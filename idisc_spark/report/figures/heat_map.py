"""A heat map with labelled rows and a colour bar. It knows nothing of models. Lengths are in points."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap, Normalize

from .axes import MAX_SIDE_LABEL_WIDTH, X_AXIS_HEIGHT, LabelledRows, NumericAxis
from .canvas import PANEL_WIDTH, Panel
from .typesetting import LINE_HEIGHT, text_width, wrap

MAX_NAMED_COLUMNS = 12
"""A panel has room for this many names below its columns."""
_RIGHT_MARGIN = 14
_COLOUR_BAR_MARGIN = 27


def heat_map(
    title: str,
    row_labels: Sequence[str],
    columns: NumericAxis | Sequence[str],
    values: np.ndarray,
    colours: Sequence[str],
    norm: Normalize,
    format_value: Callable[[float], str],
    note: str = "",
) -> Panel:
    """Make a heat map of `values`, of shape (rows, columns). `norm` maps them to a gradient of `colours`.

    `columns` is a numeric axis, or a name for each column. If the names are too long or too many, the
    columns are numbered, and the note says what each number stands for.
    """
    rows = LabelledRows(row_labels, row_height=14, gap=1.5)
    tick_labels: list[str] = []
    tick_rotation = 0
    if isinstance(columns, NumericAxis):
        centres = columns.values
        x_axis_height = X_AXIS_HEIGHT
    else:
        centres = np.arange(len(columns))
        widest_name = max(map(text_width, columns), default=0)
        if len(columns) <= MAX_NAMED_COLUMNS and widest_name <= MAX_SIDE_LABEL_WIDTH:
            tick_labels = [" ".join(wrap(name, PANEL_WIDTH)) for name in columns]
            tick_rotation = 90
            x_axis_height = widest_name + 8
        else:
            tick_labels = [str(index + 1) for index in range(len(columns))]
            x_axis_height = LINE_HEIGHT + 8
            numbered_names = [f"({number})\xa0{name}" for number, name in enumerate(columns, 1)]
            note += f" Columns: {'; '.join(numbered_names)}."

    def draw(axes: Axes) -> None:
        mesh = _draw_cells(axes, values, centres, rows, colours, norm)
        rows.draw(axes, _RIGHT_MARGIN)
        axes.spines["bottom"].set_visible(False)
        if isinstance(columns, NumericAxis):
            columns.draw(axes)
        else:
            step = ceil(len(tick_labels) / MAX_NAMED_COLUMNS)
            axes.set_xticks(centres[::step], tick_labels[::step], rotation=tick_rotation)

        # The colour bar goes below the x axis. Its box is in fractions of the heat map's size.
        bar_axes = axes.inset_axes(
            (0.15, -(x_axis_height + 9) / rows.total_height, 0.7, 5 / rows.total_height)
        )
        bar_ticks = np.asarray(norm.inverse([0, 0.5, 1]))
        colour_bar: Any = axes.figure.colorbar(mesh, bar_axes, orientation="horizontal", ticks=bar_ticks)
        colour_bar.set_ticklabels([format_value(tick) for tick in bar_ticks])
        colour_bar.outline.set_visible(False)

    return Panel(
        title,
        draw,
        height=rows.total_height,
        left_margin=rows.left_margin,
        right_margin=_RIGHT_MARGIN,
        bottom_margin=x_axis_height + _COLOUR_BAR_MARGIN,
        note=note.strip(),
    )


def _draw_cells(
    axes: Axes,
    values: np.ndarray,
    centres: np.ndarray,
    rows: LabelledRows,
    colours: Sequence[str],
    norm: Normalize,
) -> QuadMesh:
    """Colour a cell for each of `values`, (rows, columns). `centres`, (columns,), are one apart along x."""
    row_count, column_count = values.shape
    # A row of NaN between each two rows of values is drawn as a gap.
    with_gaps = np.full((2 * row_count - 1, column_count), np.nan)
    with_gaps[::2] = values
    x_edges = np.append(centres - 0.5, centres[-1] + 0.5)  # (columns + 1,)
    y_edges = np.column_stack([rows.tops, rows.tops + rows.row_height]).ravel()  # (2 × rows,)
    colour_map = LinearSegmentedColormap.from_list("", list(colours))
    return axes.pcolormesh(x_edges, y_edges, with_gaps, cmap=colour_map, norm=norm, rasterized=True)
