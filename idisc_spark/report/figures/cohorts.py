"""A pattern's lift in each cohort, as a forest plot."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes

from idisc_spark.records.model import Record
from idisc_spark.report.evidence import MIN_COHORTS_TO_COMPARE
from idisc_spark.report.style import CLASS_COLOURS, MUTED

from .axes import LabelledRows
from .canvas import Panel

_MAX_COHORTS = 36
_MAX_PANELS = 3
_MIN_ROWS_PER_PANEL = 4
_MAX_LIFT = 16
"""The axis goes no further than this lift and its inverse."""
_TICK_LABEL_MARGIN = 14
"""Points that the label of the first or last tick needs beyond the axes."""


def cohort_panels(record: Record, column: int) -> list[Panel]:
    """Make a forest plot of the lift of pattern number `column` in the largest cohorts, in order of name.

    A long plot is cut into panels on one scale, which stand side by side on a wide page. There are no
    panels if too few cohorts have the pattern.
    """
    with_pattern = [cohort for cohort in record.cohorts if cohort.counted[column]]
    if len(with_pattern) < MIN_COHORTS_TO_COMPARE:
        return []
    largest_first = sorted(with_pattern, key=lambda cohort: -cohort.students)
    shown = sorted(largest_first[:_MAX_COHORTS], key=lambda cohort: cohort.name)

    pattern = record.patterns[column]
    lifts = np.array([cohort.lifts[column] for cohort in shown])  # (cohorts, 3): lift, low, high.
    log_lifts = np.log2(lifts.clip(1 / _MAX_LIFT, _MAX_LIFT))
    pooled_log_lift = float(np.log2(np.clip(pattern.lift, 1 / _MAX_LIFT, _MAX_LIFT)))
    # The axis ends on powers of two, and always extends to both sides of a lift of 1.
    x_low = int(np.floor(min(log_lifts.min(), pooled_log_lift, -0.1)))
    x_high = int(np.ceil(max(log_lifts.max(), pooled_log_lift, 0.1)))

    rows_per_panel = max(_MIN_ROWS_PER_PANEL, ceil(len(shown) / _MAX_PANELS))
    slices = [slice(start, start + rows_per_panel) for start in range(0, len(shown), rows_per_panel)]
    names = [cohort.name for cohort in shown]
    layouts = [LabelledRows(names[cohorts], row_height=10, gap=2.5) for cohorts in slices]
    shared_left_margin = max(_TICK_LABEL_MARGIN, *(rows.left_margin for rows in layouts))

    title = "Lift by course"
    if len(shown) < len(with_pattern):
        title += f", the largest {len(shown)}"
    colour = CLASS_COLOURS[pattern.label]
    panels = []
    for cohorts, rows in zip(slices, layouts, strict=True):
        rows.left_margin = shared_left_margin
        panels.append(_forest_plot(title, rows, log_lifts[cohorts], pooled_log_lift, (x_low, x_high), colour))
        title = "Lift by course, continued"
    return panels


def _forest_plot(
    title: str,
    rows: LabelledRows,
    log_lifts: np.ndarray,
    pooled_log_lift: float,
    x_limits: tuple[int, int],
    colour: str,
) -> Panel:
    """Make a panel with a dot and an interval for each cohort, and dashes at the lift in all cohorts.

    x is log2 of the lift. `log_lifts` has shape (cohorts, 3): the estimate, and its interval's two ends.
    """
    estimates, lows, highs = log_lifts.T
    x_low, x_high = x_limits
    ticks = list(range(x_low, x_high + 1))
    if len(ticks) > 5:  # Their labels would collide.
        ticks = [tick for tick in ticks if tick % 2 == 0]
    tick_labels = [f"{2**tick}×" if tick >= 0 else f"1/{2**-tick}" for tick in ticks]

    def draw(axes: Axes) -> None:
        rows.draw(axes, _TICK_LABEL_MARGIN)
        row_centres = rows.tops + rows.row_height / 2
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.axvline(pooled_log_lift, color=colour, linewidth=0.8, linestyle="--")
        axes.hlines(row_centres, lows, highs, colour, linewidth=1.4)
        axes.plot(estimates, row_centres, "o", color=colour, markersize=4, clip_on=False)
        axes.set_xticks(ticks, tick_labels)
        axes.set_xlim(x_low, x_high)

    return Panel(
        title,
        draw,
        height=rows.total_height,
        left_margin=rows.left_margin,
        right_margin=_TICK_LABEL_MARGIN,
        bottom_margin=16,
    )
