"""The two kinds of axis that the charts share: numbers along the bottom, and labelled rows down the side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import PANEL_WIDTH
from .typesetting import LINE_HEIGHT, text_width, wrap

# Lengths are in points.
X_AXIS_HEIGHT = 28.0
"""The margin that a numeric axis needs for its ticks and its name."""
MAX_SIDE_LABEL_WIDTH = 92
"""Labels up to this wide stand beside their rows. Longer ones go above, where they have the whole width."""


class NumericAxis(NamedTuple):
    """A numeric x axis."""

    name: str
    values: np.ndarray
    """(points,), ascending. If they are integers, so are the ticks."""
    format_tick: Callable[[float], str] = "{:g}".format
    tick_steps: Sequence[int] = (1, 2, 5, 10)
    """Ticks are one of these apart, times a power of ten."""

    def draw(self, axes: Axes) -> None:
        """Put a few round ticks and the axis's name below `axes`. Counting from 1 always has a tick at 1."""
        is_integer = self.values.dtype.kind == "i"
        low, high = self.values[0], self.values[-1]
        locator = MaxNLocator(4, steps=self.tick_steps, integer=is_integer, min_n_ticks=1)
        ticks = [round_tick(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
        if is_integer and low == 1 and 1 not in ticks:
            ticks.insert(0, 1)
        axes.set_xticks(ticks, [self.format_tick(tick) for tick in ticks])
        axes.set_xlabel(self.name)


class LabelledRows:
    """The layout of a chart's rows and their labels, down a y axis that is measured in points.

    If every label is short, each stands to the left of its row. Otherwise each is wrapped above its row.
    """

    def __init__(self, labels: Sequence[str], row_height: float, gap: float) -> None:
        self.row_height = row_height
        self._label_lines = [wrap(label, PANEL_WIDTH - 2) for label in labels]
        widest_label = max(map(text_width, labels), default=0)
        self._labels_beside = widest_label <= MAX_SIDE_LABEL_WIDTH
        self.left_margin = widest_label + 7 if self._labels_beside else 1

        space_above = [
            0 if self._labels_beside else LINE_HEIGHT * len(lines) + 4 for lines in self._label_lines
        ]
        row_ends = np.cumsum([space + row_height + gap for space in space_above])
        self.tops = row_ends - row_height - gap
        """(rows,): the y of each row's top edge."""
        self.total_height = float(max(row_ends, default=LINE_HEIGHT))

    def draw(self, axes: Axes, right_margin: float) -> None:
        """Make the y axis run down in points, and write the labels from the panel's left edge."""
        axes.set(ylim=(self.total_height, 0), yticks=[])
        # In this transform x is a fraction of the axes' width, so the left margin has a negative x.
        transform = axes.get_yaxis_transform()
        axes_width = PANEL_WIDTH - self.left_margin - right_margin
        label_x = (1 - self.left_margin) / axes_width
        for top, lines in zip(self.tops, self._label_lines, strict=True):
            last_baseline = top + self.row_height / 2 + 3 if self._labels_beside else top - 3.5
            for lines_below, line in enumerate(reversed(lines)):
                axes.text(label_x, last_baseline - lines_below * LINE_HEIGHT, line, transform=transform)


def round_tick(value: float) -> float:
    """Remove floating-point noise from a tick's value. Adding 0 turns -0.0 into 0.0."""
    return round(value, 12) + 0
