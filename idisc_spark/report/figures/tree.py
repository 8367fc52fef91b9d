"""A tree drawn as an indented outline. It knows nothing of models. Lengths are in points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from idisc_spark.report.style import RULE

from .canvas import PANEL_WIDTH, Panel
from .typesetting import LINE_HEIGHT, wrap

_INDENT = 14.0


class TreeNode(NamedTuple):
    """A coloured dot and heading, with text below them. A root has depth 0."""

    depth: int
    heading: str
    text: str
    colour: str


def tree_chart(title: str, nodes: Sequence[TreeNode]) -> Panel:
    """Make an outline of the nodes, each joined to its parent by a line. They must come depth first."""
    lines_by_node = [wrap(node.text, PANEL_WIDTH - _INDENT * (node.depth + 1)) for node in nodes]
    # Besides its text, a node takes a line for its heading and half a line of space.
    node_heights = [LINE_HEIGHT * (len(lines) + 1.5) for lines in lines_by_node]
    edges = np.cumsum([0, *node_heights])  # (nodes + 1,)
    height = max(edges[-1], LINE_HEIGHT)

    def draw(axes: Axes) -> None:
        axes.set(xlim=(0, PANEL_WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        latest_y_by_depth: dict[int, float] = {}
        for node, lines, top in zip(nodes, lines_by_node, edges[:-1], strict=True):
            x = 4 + _INDENT * node.depth
            y = top + LINE_HEIGHT / 2
            latest_y_by_depth[node.depth] = y
            if node.depth:
                parent_x = x - _INDENT
                parent_y = latest_y_by_depth[node.depth - 1]
                axes.plot([parent_x, parent_x, x], [parent_y, y, y], color=RULE, zorder=1)
            axes.plot(x, y, "o", color=node.colour, markersize=6)
            axes.text(x + 9, y + 3, node.heading, color=node.colour, weight="bold")
            for line_number, line in enumerate(lines, 1):
                axes.text(x + 9, y + 3 + line_number * LINE_HEIGHT, line)

    return Panel(title, draw, height)
