"""Panels on how the classes behave: their activity, the patterns, and how the levels fit."""

from dataclasses import replace

import numpy as np
from matplotlib.colors import Normalize, PowerNorm

from idisc_spark.core.grid import Axis
from idisc_spark.records.findings import ActivityMap
from idisc_spark.records.model import Record
from idisc_spark.report.evidence import short_reading
from idisc_spark.report.names import class_name, nouns
from idisc_spark.report.pattern_tree import walk_pattern_tree
from idisc_spark.report.style import (
    BACKDROP,
    CLASS_COLOURS,
    INK,
    VERDICT_COLOURS,
    format_decimal,
    format_percent,
)

from .axes import NumericAxis
from .canvas import Panel
from .charts import Series, bar_chart, line_chart
from .heat_map import MAX_NAMED_COLUMNS, heat_map
from .tree import TreeNode, tree_chart

_MAX_BAR_ROWS = 7
_MIN_VISIBLE_FRACTION = 0.01
"""A bar for less than this fraction of the peak, or of the total, would be too short to see."""
_ZERO_COLOUR = "#f6f7f9"


def activity_panels(record: Record, activity_map: ActivityMap) -> list[Panel]:
    """Make three heat maps over two modes: each class's activity, on one scale, and their difference."""
    row_mode, column_mode = activity_map.modes
    row_axis = record.predictor.features.grid.axes[row_mode]
    column_axis = record.predictor.features.grid.axes[column_mode]
    both_classes = activity_map.means.sum(axis=0)  # (stored rows, stored columns)
    shown_rows = _heat_map_indices(row_axis, both_classes.sum(axis=1))
    shown_columns = _heat_map_indices(column_axis, both_classes.sum(axis=0))
    activity = activity_map.means[:, shown_rows][:, :, shown_columns]  # (classes, rows, columns)

    # The map stores only some of each mode's values. Their positions are indices into the mode's labels.
    row_positions, column_positions = activity_map.positions
    row_labels = [row_axis.labels[row_positions[row]] for row in shown_rows]
    column_labels = [column_axis.labels[column_positions[column]] for column in shown_columns]
    columns = _numeric_axis(column_axis, len(shown_columns)) or column_labels

    note = ""
    if not np.isclose(activity.sum(), sum(record.activity)):
        note = f"Only the busiest cells: {activity.sum() / sum(record.activity):.0%} of all activity."
    panels = []
    for label in (0, 1):
        panel = heat_map(
            f"Activity, {class_name(record, label)}",
            row_labels,
            columns,
            activity[label],
            colours=[_ZERO_COLOUR, CLASS_COLOURS[label]],
            norm=PowerNorm(gamma=0.5, vmin=0, vmax=activity.max() or 1),  # So that light activity shows.
            format_value=format_decimal,
            note=note,
        )
        panels.append(panel)
    return [*panels, _difference_panel(record, activity, row_labels, columns)]


def pattern_panels(record: Record, column: int) -> list[Panel]:
    """Make a panel for each mode of pattern number `column`, with both classes' shares along that mode.

    The pattern's weights are drawn in grey behind them. Time and hours get lines, and other modes get bars.
    """
    features = record.predictor.features
    class_totals = np.reshape(record.activity, (2, 1))
    panels = []
    for mode, axis in enumerate(features.grid.axes):
        weights = features.basis.factors[mode][:, column]  # (values,)
        shares = record.profiles[mode][:, column] / class_totals  # (classes, values)
        title = f"Weighted share by {nouns(record).column(axis.name)}"
        x_axis = _numeric_axis(axis, len(weights))
        if x_axis is None:
            labels, bar_shares, bar_weights = _bar_rows(axis, shares, weights)
            series = _class_series(record, bar_shares)
            panel = bar_chart(title, labels, series, format_percent, backdrop=bar_weights)
        else:
            series = _class_series(record, shares)
            panel = line_chart(
                title, x_axis, series, _format_share_tick, y_limits=(0, None), backdrop=weights
            )
        panels.append(replace(panel, legend=panel.legend | {"the pattern's shape": BACKDROP}))
    return panels


def tree_panels(record: Record) -> list[Panel]:
    """Make a panel for each class, with its patterns under their parents, coloured by verdict."""
    panels = []
    for label in (0, 1):
        nodes = []
        for pattern, depth in walk_pattern_tree(record, label):
            heading = f"{pattern.name} {pattern.verdict}"
            reading = short_reading(pattern)
            text = f"{pattern.description} ({reading})" if reading else pattern.description
            nodes.append(TreeNode(depth, heading, text, VERDICT_COLOURS[pattern.verdict]))
        panels.append(
            tree_chart(f"Patterns of {nouns(record).students} with {class_name(record, label)}", nodes)
        )
    return panels


def hierarchy_panels(record: Record) -> list[Panel]:
    """Make a heat map, for each class and level, of how its patterns overlap those of the level above.

    The largest overlap in a row is with that pattern's parent. A model with one level has no panels.
    """
    basis = record.predictor.features.basis
    overlaps = basis.gram()  # (patterns, patterns)
    # The class is None for a method that pools the two.
    indices_by_level_and_class: dict[tuple[int, int | None], list[int]] = {}
    for index, (level, label) in enumerate(zip(basis.levels, basis.classes, strict=True)):
        indices_by_level_and_class.setdefault((level, label), []).append(index)

    panels = []
    for (level, label), children in indices_by_level_and_class.items():
        parents = indices_by_level_and_class.get((level - 1, label))
        if not parents:
            continue
        title = f"Level {level} (rows) against level {level - 1} (columns)"
        if label is not None:
            title += f", {class_name(record, label)}"
        panel = heat_map(
            title,
            row_labels=[record.patterns[index].name for index in children],
            columns=[record.patterns[index].name for index in parents],
            values=overlaps[np.ix_(children, parents)],
            colours=[_ZERO_COLOUR, VERDICT_COLOURS["distinctive"]],
            norm=Normalize(0, 1),
            format_value=format_decimal,
        )
        panels.append(panel)
    return panels


def convergence_panels(record: Record) -> list[Panel]:
    """Make a line chart for each level, of the objective after each of the solver's sweeps."""
    panels = []
    for level_number, level in enumerate(record.levels):
        y_top = 1.1 * max(level.objective, default=0)
        panel = line_chart(
            f"Objective at level {level_number}",
            NumericAxis("sweep", np.arange(1, len(level.objective) + 1)),
            [Series("", INK, np.array(level.objective))],
            format_y="{:.3g}".format,
            y_limits=(0, y_top or 1),
            note=f"Relative error {level.error:.3f}. Stopped: {level.stop_reason}.",
        )
        panels.append(panel)
    return panels


def _difference_panel(
    record: Record, activity: np.ndarray, row_labels: list[str], columns: NumericAxis | list[str]
) -> Panel:
    """Make a heat map of the positive class minus the negative. `activity` is (classes, rows, columns).

    If the model normalizes the classes, it compares shares of each class's total and not absolute activity.
    """
    if record.settings.model.normalize:
        title = "Difference in share, percentage points"
        measure = "share"
        compared = 100 * activity / np.reshape(record.activity, (2, 1, 1))
    else:
        title = "Difference in activity"
        measure = "activity"
        compared = activity
    difference = compared[1] - compared[0]  # (rows, columns)
    largest = np.abs(difference).max() or 1
    panel = heat_map(
        title,
        row_labels,
        columns,
        difference,
        colours=[CLASS_COLOURS[0], _ZERO_COLOUR, CLASS_COLOURS[1]],
        norm=Normalize(-largest, largest),
        format_value=lambda value: format_decimal(abs(value)),
    )
    legend = {f"larger {measure}, {class_name(record, label)}": CLASS_COLOURS[label] for label in (0, 1)}
    return replace(panel, legend=legend)


def _class_series(record: Record, values: np.ndarray) -> list[Series]:
    """Turn `values`, of shape (classes, points), into a series for each class, with its name and colour."""
    return [Series(class_name(record, label), CLASS_COLOURS[label], values[label]) for label in (0, 1)]


def _numeric_axis(axis: Axis, length: int) -> NumericAxis | None:
    """Return an x axis for time or for the hours of the day, and None for a mode that needs labels."""
    if axis.kind == "time":
        return NumericAxis(axis.unit, np.arange(1, length + 1))
    if axis.unit == "hour":
        return NumericAxis("hour", np.arange(length), format_tick="{:02.0f}:00".format, tick_steps=(6,))
    return None


def _heat_map_indices(axis: Axis, totals: np.ndarray) -> np.ndarray:
    """Choose a mode's values for a heat map: all of time or a cycle, else those with the largest `totals`."""
    if axis.kind in ("time", "cycle"):
        return np.arange(len(totals))
    return _largest_indices(axis, totals, MAX_NAMED_COLUMNS)


def _largest_indices(axis: Axis, sizes: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest sizes: largest first for a category, else in mode order."""
    largest_first = np.argsort(-sizes, kind="stable")[:count]
    return largest_first if axis.kind == "category" else np.sort(largest_first)


def _bar_rows(
    axis: Axis, shares: np.ndarray, weights: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Cut a mode down to the few values that weigh most in a pattern, and one row that sums the rest.

    `shares` is (classes, values), and `weights` is (values,). Returns the rows' labels, their shares
    (classes, rows) and their weights (rows,). The row for the rest is left out if it is too small to see.
    """
    visible_count = int((weights >= _MIN_VISIBLE_FRACTION * weights.max()).sum())
    chosen = _largest_indices(axis, weights, min(_MAX_BAR_ROWS, visible_count))
    labels = [axis.labels[index] for index in chosen]
    other_shares = np.delete(shares, chosen, axis=1)  # (classes, other values)
    if other_shares.sum() < _MIN_VISIBLE_FRACTION * shares.sum() or not other_shares.any():
        return labels, shares[:, chosen], weights[chosen]

    other_count = other_shares.any(axis=0).sum()
    labels.append(f"the other {other_count:,}")
    row_shares = np.column_stack([shares[:, chosen], other_shares.sum(axis=1)])
    return labels, row_shares, np.append(weights[chosen], 0)


def _format_share_tick(share: float) -> str:
    return f"{100 * share:.3g}%"
