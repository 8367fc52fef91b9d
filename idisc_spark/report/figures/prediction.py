"""Panels on prediction: what the head weighs, how well it does, and one student's reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from idisc_spark.core.predict.reasons import Reasons
from idisc_spark.records.model import Record
from idisc_spark.report.accuracy import CHANCE_AUC, JsonObject
from idisc_spark.report.names import class_name, period_unit
from idisc_spark.report.style import CLASS_COLOURS, INK, format_signed

from .axes import NumericAxis
from .canvas import Panel
from .charts import Series, bar_chart, line_chart

# For the model and each baseline: its key in an evaluation, and its name, colour and line style in a chart.
_AUC_LINES = [
    ("model", "the model", INK, "-"),
    ("patterns", "patterns alone", "#8a63c4", "--"),
    ("summaries", "summaries alone", "#e69f00", ":"),
]
_AUC_NOTE = "0.5 is chance and 1 is perfect."
_MAX_CURVES = 6
_MAX_REASONS = 10
_Z_SCORES = np.linspace(-2, 2, 41)
"""The points of a curve, in standard deviations from the inputs' means."""


@dataclass(frozen=True)
class PartialEffect:
    """One reason's contribution to the log-odds, as all its inputs move together from their means."""

    topic: str
    x_axis: NumericAxis
    curve: np.ndarray
    """(points,): the contribution at each value of `x_axis`."""
    change: float
    """How much the contribution rises from one standard deviation below the mean to one above."""


def head_effects(record: Record, periods: int) -> list[PartialEffect]:
    """Trace a curve for each reason that the head uses after `periods` periods, the largest change first.

    A reason groups some of the head's inputs. Its curve is their contribution to the log-odds for made-up
    students, whose inputs all lie the same number of standard deviations from their means.
    """
    features = record.predictor.features
    horizon = record.predictor.at(periods)
    reasons = Reasons.of(features, periods)
    input_values = horizon.usual[:, None] + horizon.spread[:, None] * _Z_SCORES  # (inputs, points)
    # The head takes a relative input as its difference from the classmates' mean.
    classmates_means = horizon.usual * features.relative  # (inputs,), and 0 for an absolute input.
    head_inputs = input_values - classmates_means[:, None]
    # (topics + 1, points). The last row is no reason: it belongs to the base log-odds.
    curves = horizon.heads["model"].contributions(head_inputs, reasons.groups)

    effects = []
    for topic, first_input, curve in zip(reasons.topics, reasons.leads, curves, strict=False):
        is_used = np.ptp(curve) > 0
        # A roster category has no curve, as its inputs cannot move together.
        if not is_used or features.inputs[first_input].kind == "category":
            continue
        values = input_values[first_input]  # (points,)
        is_possible = np.ones(len(values), dtype=bool)
        if topic.is_behavioural:  # An amount of activity is never negative.
            is_possible &= values >= 0
        if topic.named_by == "amount":  # The input counts periods, so it can be shown as it is.
            is_possible &= values <= periods
            x_axis = NumericAxis(topic.subject, values[is_possible])
        else:
            x_axis = NumericAxis("standard deviations from usual", _Z_SCORES[is_possible])
        below_mean, above_mean = np.interp([-1, 1], _Z_SCORES, curve)
        change = float(above_mean - below_mean)
        effects.append(PartialEffect(topic.subject, x_axis, curve[is_possible], change))
    return sorted(effects, key=lambda effect: -abs(effect.change))


def effect_panels(effects: Sequence[PartialEffect]) -> list[Panel]:
    """Make a line chart for each of the first few effects, all on one y scale.

    A curve has the colour of the class that larger values point towards.
    """
    shown = effects[:_MAX_CURVES]
    y_limit = 1.1 * max((np.abs(effect.curve).max() for effect in shown), default=1)
    panels = []
    for effect in shown:
        title = effect.topic[0].upper() + effect.topic[1:]
        colour = CLASS_COLOURS[1 if effect.change > 0 else 0]
        panel = line_chart(
            title,
            effect.x_axis,
            [Series("", colour, effect.curve)],
            format_y=lambda value: format_signed(value) if value else "0",
            y_limits=(-y_limit, y_limit),
        )
        panels.append(panel)
    return panels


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
    values = np.array(contributions, dtype=float)  # (bars,)
    series = [
        Series(f"towards {class_name(record, 0)}", CLASS_COLOURS[0], np.where(values <= 0, values, np.nan)),
        Series(f"towards {class_name(record, 1)}", CLASS_COLOURS[1], np.where(values > 0, values, np.nan)),
    ]
    note = f"The usual student starts at {format_signed(base_log_odds)}. These are associations, not causes."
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
