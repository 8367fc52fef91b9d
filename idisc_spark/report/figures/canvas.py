"""Draw panels, which are charts as wide as a phone: each alone for the page, or in rows as one figure.

Lengths are in points, and y runs down from the top. Margins are fixed beforehand, because matplotlib's
layout engine would take most of a report's time.
"""

import base64
import html
import io
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from idisc_spark.report.destination import PDF_CREATOR
from idisc_spark.report.style import INK, MUTED, RULE

from .typesetting import FONT_SIZE, LINE_HEIGHT, font_families, wrap

PANEL_WIDTH = 246.0
_PANEL_GAP = 20.0
_POINTS_PER_INCH = 72
_BOLD_WIDTH_RATIO = 1.15


@dataclass(frozen=True)
class Panel:
    """A chart that is ready to be drawn: its size, its words, and a function that draws it on given axes."""

    title: str
    draw: Callable[[Axes], None]
    height: float
    """The height of the axes, without the margin below them."""
    left_margin: float = 0
    right_margin: float = 0
    bottom_margin: float = 0
    legend: dict[str, str] = field(default_factory=dict)
    """The colour of each name."""
    note: str = ""


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook without pyplot, in the browser's fonts."""

    def _repr_html_(self) -> str:
        encoded_svg = base64.b64encode(_to_svg(self).encode()).decode()
        alt_text = html.escape(str(self.get_label()))
        return f'<img alt="{alt_text}" style="max-width:100%" src="data:image/svg+xml;base64,{encoded_svg}">'


def inline_svg(panel: Panel, alt_text: str) -> str:
    """Draw a panel as an <svg> element for the page. `alt_text` is what a screen reader says for it.

    The title, the legend and the note are left out, as the page sets them better in HTML.
    """
    top_margin = LINE_HEIGHT / 2
    height = panel.height + panel.bottom_margin + top_margin
    with _report_style():
        figure = NotebookFigure(figsize=(PANEL_WIDTH / _POINTS_PER_INCH, height / _POINTS_PER_INCH))
        _draw_panel(figure, panel, left=0, top=top_margin)
    _, _, after_tag_name = _to_svg(figure).partition("<svg")
    # matplotlib numbers its groups afresh in each figure, and the ids on a page must be unique.
    without_group_ids = re.sub(r'<g id="[^"]*"', "<g", after_tag_name)
    return f'<svg role="img" aria-label="{html.escape(alt_text)}"{without_group_ids}'


def compose_figure(title: str, panels: Sequence[Panel], note: str = "", per_row: int = 3) -> Figure:
    """Draw panels in rows as one figure, under a title and a note.

    Everything is laid out before anything is drawn, as the figure's height depends on how the text wraps.
    """
    figure_width = min(len(panels), per_row) * (PANEL_WIDTH + _PANEL_GAP) + _PANEL_GAP
    heading_width = figure_width - 2 * _PANEL_GAP
    text = _TextLayout()
    y = text.add(title, _PANEL_GAP, _PANEL_GAP / 2, heading_width, font_scale=1.3, weight="bold")
    y = text.add(note, _PANEL_GAP, y + 2, heading_width, color=MUTED)
    y += _PANEL_GAP / 2

    panel_corners: list[tuple[Panel, float, float]] = []  # Each panel, its left edge and its axes' top.
    for start in range(0, len(panels), per_row):
        row = panels[start : start + per_row]
        lefts = [_PANEL_GAP + index * (PANEL_WIDTH + _PANEL_GAP) for index in range(len(row))]
        # The axes of a row are level, below its longest title and legend.
        axes_top = max(text.add_panel_heading(panel, left, y) for panel, left in zip(row, lefts, strict=True))
        note_bottoms = []
        for panel, left in zip(row, lefts, strict=True):
            panel_corners.append((panel, left, axes_top))
            note_top = axes_top + panel.height + panel.bottom_margin
            note_bottoms.append(text.add(panel.note, left, note_top, PANEL_WIDTH, color=MUTED))
        y = max(note_bottoms) + _PANEL_GAP * 0.75
    figure_height = y

    with _report_style():
        figure = NotebookFigure(figsize=(figure_width / _POINTS_PER_INCH, figure_height / _POINTS_PER_INCH))
        figure.set_label(title)
        for left, baseline, line, style in text.lines:
            figure.text(left / figure_width, 1 - baseline / figure_height, line, **style)
        for panel, left, top in panel_corners:
            _draw_panel(figure, panel, left, top)
    return figure


class _TextLayout:
    """Collects a figure's lines of text and their positions, to be drawn once its size is known."""

    def __init__(self) -> None:
        self.lines: list[tuple[float, float, str, dict[str, Any]]] = []
        """Each line's left edge, baseline, text and matplotlib style."""

    def add(
        self, text: str, left: float, top: float, max_width: float, font_scale: float = 1, **style: Any
    ) -> float:
        """Wrap text into lines below `top`, and return the last one's baseline, or `top` for no text."""
        if not text:
            return top
        width_ratio = _BOLD_WIDTH_RATIO if "weight" in style else 1
        baseline = top
        for line in wrap(text, max_width / font_scale / width_ratio):
            baseline += LINE_HEIGHT * font_scale
            self.lines.append((left, baseline, line, {"size": FONT_SIZE * font_scale, **style}))
        return baseline

    def add_panel_heading(self, panel: Panel, left: float, top: float) -> float:
        """Add a panel's title and legend below `top`, and return the y at which its axes can start."""
        y = self.add(panel.title, left, top, PANEL_WIDTH, weight="bold")
        swatch_width = LINE_HEIGHT
        for name, colour in panel.legend.items():
            self.add("■", left, y, PANEL_WIDTH, color=colour)
            y = self.add(name, left + swatch_width, y, PANEL_WIDTH - swatch_width, color=MUTED)
        return y + LINE_HEIGHT


def _draw_panel(figure: Figure, panel: Panel, left: float, top: float) -> None:
    """Add axes for a panel, `left` and `top` points from the figure's top left corner, and draw on them."""
    figure_width, figure_height = figure.get_size_inches() * _POINTS_PER_INCH
    # matplotlib takes fractions of the figure, measured from the bottom left.
    axes_left = (left + panel.left_margin) / figure_width
    axes_bottom = 1 - (top + panel.height) / figure_height
    axes_width = (PANEL_WIDTH - panel.left_margin - panel.right_margin) / figure_width
    axes_height = panel.height / figure_height
    panel.draw(figure.add_axes((axes_left, axes_bottom, axes_width, axes_height)))


def to_pdf(figure: Figure) -> bytes:
    """Save a figure as a PDF whose fonts are embedded as TrueType, which journals ask for."""
    buffer = io.BytesIO()
    with _report_style():
        figure.savefig(buffer, format="pdf", dpi=300, metadata={"Creator": PDF_CREATOR, "CreationDate": None})
    return buffer.getvalue()


def _to_svg(figure: Figure) -> str:
    """Save a figure as SVG. Text stays text, so the reader's fonts draw what this machine's fonts lack."""
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with _report_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=216, metadata=no_metadata)
    return buffer.getvalue()


def _report_style() -> AbstractContextManager[None]:
    """Return a context in which matplotlib draws in the report's style, whatever the user's settings."""
    style: Any = {
        "font.family": [*font_families(), "sans-serif"],
        "font.size": FONT_SIZE,
        "text.color": INK,
        "text.parse_math": False,
        "text.usetex": False,
        "figure.facecolor": "white",
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "savefig.bbox": None,
        "axes.facecolor": "white",
        "axes.grid": False,
        "axes.edgecolor": RULE,
        "axes.labelcolor": MUTED,
        "axes.labelsize": FONT_SIZE,
        "axes.labelpad": 2,
        "axes.spines.left": False,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "xtick.color": RULE,
        "ytick.color": RULE,
        "xtick.labelcolor": MUTED,
        "ytick.labelcolor": MUTED,
        "xtick.labelsize": FONT_SIZE,
        "ytick.labelsize": FONT_SIZE,
        "xtick.major.size": 2,
        "ytick.major.size": 0,
        "grid.color": RULE,
        "grid.linewidth": 0.5,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.image_inline": True,
        "svg.hashsalt": "idisc",
    }
    return matplotlib.rc_context(style)
