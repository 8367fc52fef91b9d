"""A pattern's gap in outcomes in each cohort, as a forest plot."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record
from idisc_spark.report.behaviours import shown_class
from idisc_spark.report.evidence import MIN_COHORTS_TO_COMPARE, cohorts_with_rates, shown_rates
from idisc_spark.report.names import class_name, nouns
from idisc_spark.report.style import CLASS_COLOURS, MUTED

from .axes import X_AXIS_HEIGHT, LabelledRows
from .canvas import Panel

_MAX_COHORTS = 36
_MAX_PANELS = 3
_ROWS_BEFORE_A_SPLIT = 4
_TICK_LABEL_MARGIN = 14
"""Points that the label of the first or last tick needs beyond the axes."""


def cohort_panels(record: Record, pattern: Pattern) -> list[Panel]:
    """Make a forest plot of a pattern's gap in outcome rates in each cohort, in order of name.

    Of many cohorts, it shows those that are clearly reversed, and then the largest. A long plot is cut into
    panels on one scale, which stand side by side on a wide page. With too few cohorts there are no panels.
    """
    compared = cohorts_with_rates(record, pattern)
    if len(compared) < MIN_COHORTS_TO_COMPARE:
        return []
    compared.sort(key=lambda pair: (pair[1].gap_high >= 0, -pair[0].students))
    shown = sorted(compared[:_MAX_COHORTS], key=lambda pair: pair[0].name)

    # (cohorts, 3), in points: the gap, and its interval's two ends.
    gaps = 100 * np.array([(rates.much - rates.little, rates.gap_low, rates.gap_high) for _, rates in shown])
    more, less, *_ = shown_rates(record, pattern).values()
    pooled_gap = 100 * (more.rate - less.rate)
    # The axis always extends to both sides of no gap.
    ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(min(gaps.min(), -1), max(gaps.max(), 1)))

    panel_count = min(_MAX_PANELS, ceil(len(shown) / _ROWS_BEFORE_A_SPLIT))
    rows_per_panel = ceil(len(shown) / panel_count)
    slices = [slice(start, start + rows_per_panel) for start in range(0, len(shown), rows_per_panel)]
    names = [cohort.name for cohort, _ in shown]
    layouts = [LabelledRows(names[cohorts], row_height=10, gap=2.5) for cohorts in slices]
    shared_left_margin = max(_TICK_LABEL_MARGIN, *(rows.left_margin for rows in layouts))

    label = shown_class(pattern)
    words = nouns(record)
    title = f"{class_name(record, label)}, by {words.cohort}"
    if len(shown) < len(compared):
        title += f" ({len(shown)} of them)"
    panels = []
    for cohorts, rows in zip(slices, layouts, strict=True):
        rows.left_margin = shared_left_margin
        panels.append(_forest_plot(title, rows, gaps[cohorts], pooled_gap, ticks, CLASS_COLOURS[label]))
        title = f"By {words.cohort}, continued"
    return panels


def _forest_plot(
    title: str, rows: LabelledRows, gaps: np.ndarray, pooled_gap: float, ticks: np.ndarray, colour: str
) -> Panel:
    """Make a panel with a dot and an interval for each cohort, and dashes at the gap in all cohorts.

    `gaps` has shape (cohorts, 3): the estimate, and its interval's two ends.
    """
    estimates, lows, highs = gaps.T

    def draw(axes: Axes) -> None:
        rows.draw(axes, _TICK_LABEL_MARGIN)
        row_centres = rows.tops + rows.row_height / 2
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.axvline(pooled_gap, color=colour, linewidth=0.8, linestyle="--")
        axes.hlines(row_centres, lows, highs, colour, linewidth=1.4)
        axes.plot(estimates, row_centres, "o", color=colour, markersize=4, clip_on=False)
        axes.set_xticks(ticks, [f"{tick:+g}".replace("-", "−") if tick else "0" for tick in ticks])
        axes.set(xlim=(ticks[0], ticks[-1]), xlabel="did more − did less, points")

    return Panel(
        title,
        draw,
        height=rows.total_height,
        left_margin=rows.left_margin,
        right_margin=_TICK_LABEL_MARGIN,
        bottom_margin=X_AXIS_HEIGHT,
    )
