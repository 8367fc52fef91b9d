"""Panels on prediction: how well it does, and one student's reasons."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from idisc_spark.records.model import Record
from idisc_spark.report.accuracy import CHANCE_AUC, JsonObject
from idisc_spark.report.names import class_name, nouns, period_unit
from idisc_spark.report.style import INK, format_signed

from .axes import NumericAxis
from .canvas import Panel
from .charts import Series, bar_chart, line_chart
from .effects import series_by_class

# For the model and each baseline: its key in an evaluation, and its name, colour and line style in a chart.
_AUC_LINES = [
    ("model", "the model", INK, "-"),
    ("patterns", "patterns alone", "#8a63c4", "--"),
    ("summaries", "summaries alone", "#e69f00", ":"),
]
_AUC_NOTE = "0.5 is chance and 1 is perfect."
_MAX_REASONS = 10


def student_panel(record: Record, reasons: Sequence[Mapping[str, Any]], base_log_odds: float) -> Panel:
    """Make a bar chart of one student's reasons, which must come largest first.

    The smallest are summed into one bar, so that the bars and `base_log_odds` add up to the log-odds.
    """
    names = [reason["name"] for reason in reasons]
    contributions = [reason["contribution"] for reason in reasons]
    smallest = contributions[_MAX_REASONS:]
    if len(smallest) > 1:
        names = [*names[:_MAX_REASONS], f"{len(smallest)} smaller reasons"]
        contributions = [*contributions[:_MAX_REASONS], sum(smallest)]
    series = series_by_class(record, np.array(contributions, dtype=float))
    usual = f"The usual {nouns(record).student} starts at {format_signed(base_log_odds)}."
    note = f"{usual} These are associations, not causes."
    return bar_chart("Contributions to the log-odds", names, series, format_signed, note=note)


def evaluation_panels(record: Record, split: JsonObject) -> list[Panel]:
    """Make the panels of AUC and of calibration for one split of an evaluation, where it has the figures."""
    panels = [_auc_panel(record, split), _calibration_panel(record, split)]
    return [panel for panel in panels if panel is not None]


def _auc_panel(record: Record, split: JsonObject) -> Panel | None:
    """Chart the model's and the baselines' AUC by horizon: bars for one horizon, and None for no horizon."""
    results_by_horizon = {
        int(horizon): results
        for horizon, results in split["by_horizon"].items()
        if results["model"]["auc"] is not None
    }
    if not results_by_horizon:
        return None
    lines = []
    for key, name, colour, line_style in _AUC_LINES:
        aucs = np.array([results[key]["auc"] for results in results_by_horizon.values()])  # (horizons,)
        lines.append(Series(name, colour, aucs, line_style))

    if len(results_by_horizon) == 1:
        bars = Series("", INK, np.array([line.values[0] for line in lines]))
        return bar_chart("AUC", [line.name for line in lines], [bars], "{:.3f}".format, note=_AUC_NOTE)

    unit = period_unit(record) or "period"
    lowest_auc = min(line.values.min() for line in lines)
    intervals = [results["model"]["auc_interval"] for results in results_by_horizon.values()]
    return line_chart(
        "AUC by horizon",
        NumericAxis(f"{unit}s seen", np.array(list(results_by_horizon))),
        lines,
        format_y="{:.2f}".format,
        y_limits=(min(CHANCE_AUC, lowest_auc), 1.01),
        band=np.array(intervals).T,  # (2, horizons)
        note=f"{_AUC_NOTE} The band is the model's 95% interval.",
    )


def _calibration_panel(record: Record, split: JsonObject) -> Panel | None:
    """Chart the observed rate of the positive class against its predicted probability. None for no data."""
    if not split["overall"]:
        return None
    metrics = split["overall"]["model"]
    bins = metrics["calibration"]
    # Points are added at 0 and 1, with nothing observed, so that the diagonal runs from corner to corner.
    predicted = np.array([0, *(calibration_bin["probability"] for calibration_bin in bins), 1])
    observed = np.array([np.nan, *(calibration_bin["rate"] for calibration_bin in bins), np.nan])
    return line_chart(
        f"Calibration: how many had {class_name(record, 1)}",
        NumericAxis("predicted probability", predicted, format_tick="{:.0%}".format),
        [Series("observed", INK, observed), Series("perfect", "#a3a9b4", predicted, "--")],
        format_y="{:.0%}".format,
        y_limits=(-0.02, 1.03),
        note=f"Predictions are off by {100 * metrics['calibration_error']:.1f} points on average.",
    )
