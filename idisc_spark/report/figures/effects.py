"""What a head weighs: each reason's curve, each roster category's values, and what sets the base."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from idisc_spark.core.grid import OTHER
from idisc_spark.core.predict.head import Horizon
from idisc_spark.core.predict.inputs import CONTEXT
from idisc_spark.core.predict.reasons import Reasons
from idisc_spark.records.model import Record
from idisc_spark.report.names import class_name, nouns
from idisc_spark.report.style import CLASS_COLOURS, format_signed
from idisc_spark.thresholds import FEWEST_PEOPLE

from .axes import NumericAxis
from .canvas import Panel
from .charts import Series, bar_chart, line_chart

_MAX_CURVES = 6
_Z_SCORES = np.linspace(-2, 2, 41)
"""The points of a curve, in standard deviations from the inputs' means."""
# The inputs that are no student's reason. Those with one name move together.
_CONTEXT_NAMES = {
    "late": "joining late",
    "lateness": "joining late",
    "duration": "the length of the {cohort}",
    "remaining": "the {unit}s that remain",
}


@dataclass(frozen=True)
class PartialEffect:
    """One topic's contribution to the log-odds, as all its inputs move together from their means."""

    topic: str
    x_axis: NumericAxis | list[str]
    """For a category of the roster, the names of its values."""
    curve: np.ndarray
    """(points,): the contribution at each value of `x_axis`."""
    change: float
    """How much it rises from one standard deviation below the mean to one above.

    For a category, from the value with the lowest contribution to that with the highest.
    """


def head_effects(record: Record, periods: int) -> list[PartialEffect]:
    """Trace the effect of each topic that the head uses after `periods` periods, the largest change first.

    A topic groups some of the head's inputs. Its curve is their contribution to the log-odds for made-up
    students, whose inputs all lie the same number of standard deviations from their means.
    """
    features = record.predictor.features
    horizon = record.predictor.at(periods)
    names, groups = _topics_of_inputs(record, periods)
    input_values = horizon.usual[:, None] + horizon.spread[:, None] * _Z_SCORES  # (inputs, points)
    curves = _contributions(record, horizon, input_values, groups)

    effects = []
    for group in np.unique(groups[horizon.heads["model"].inputs.astype(int)]):
        name, curve = names[group], curves[group]
        columns = np.flatnonzero(groups == group)
        kind = features.inputs[columns[0]].kind
        if kind == "category":
            effects.append(_category_effect(record, horizon, name, groups, columns))
            continue
        values = input_values[columns[0]]  # (points,)
        # An amount of activity is never negative.
        is_possible = (values >= 0) | (kind in ("number", *CONTEXT))
        if kind == "last":  # The input counts periods, so it can be shown as it is.
            is_possible &= values <= periods
            x_axis = NumericAxis(name, values[is_possible])
        else:
            x_axis = NumericAxis("standard deviations from usual", _Z_SCORES[is_possible])
        below_mean, above_mean = np.interp([-1, 1], _Z_SCORES, curve)
        effects.append(PartialEffect(name, x_axis, curve[is_possible], float(above_mean - below_mean)))
    return sorted(effects, key=lambda effect: -abs(effect.change))


def topics_of_earlier_heads(record: Record) -> list[str]:
    """Name the topics that some head uses, and the last does not."""
    horizons = record.predictor.horizons
    names, groups = _topics_of_inputs(record, horizons[-1].periods)
    used = [set(groups[horizon.heads["model"].inputs.astype(int)]) for horizon in horizons]
    return [names[group] for group in sorted(set().union(*used) - used[-1])]


def effect_panels(record: Record, effects: Sequence[PartialEffect]) -> list[Panel]:
    """Make a line chart for each of the first few curves, all on one y scale, and bars for each category.

    A curve has the colour of the class that larger values point towards.
    """
    curves = [effect for effect in effects if isinstance(effect.x_axis, NumericAxis)][:_MAX_CURVES]
    y_limit = 1.1 * max((np.abs(effect.curve).max() for effect in curves), default=0) or 1
    panels = []
    for effect in effects:
        title = effect.topic[0].upper() + effect.topic[1:]
        if not isinstance(effect.x_axis, NumericAxis):
            panels.append(
                bar_chart(title, effect.x_axis, series_by_class(record, effect.curve), format_signed)
            )
        elif any(effect is curve for curve in curves):
            line = Series("", CLASS_COLOURS[1 if effect.change > 0 else 0], effect.curve)
            panels.append(line_chart(title, effect.x_axis, [line], _format_tick, (-y_limit, y_limit)))
    return panels


def series_by_class(record: Record, log_odds: np.ndarray) -> list[Series]:
    """Split some contributions, (bars,), into those towards the negative class and towards the positive."""
    return [
        Series(
            f"towards {class_name(record, label)}",
            CLASS_COLOURS[label],
            np.where(is_towards, log_odds, np.nan),
        )
        for label, is_towards in enumerate([log_odds <= 0, log_odds > 0])
    ]


def _topics_of_inputs(record: Record, periods: int) -> tuple[list[str], np.ndarray]:
    """Name the reasons and then the topics that set the base, and give each input's topic: (inputs,)."""
    features = record.predictor.features
    words = nouns(record)
    reasons = Reasons.of(features, periods)
    names = [
        topic.subject if topic.is_behavioural else words.column(topic.subject) for topic in reasons.topics
    ]
    groups = reasons.groups.copy()
    for kind in CONTEXT:
        name = _CONTEXT_NAMES[kind].format(cohort=words.cohort, unit=features.grid.unit)
        if name != names[-1]:
            names.append(name)
        groups[features.columns(kind)] = len(names) - 1
    return names, groups


def _contributions(record: Record, horizon: Horizon, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Split the log-odds of made-up students, (inputs, points), among the topics: (topics, points)."""
    # The head takes a relative input as its difference from the classmates' mean.
    classmates_means = horizon.usual * record.predictor.features.relative
    return horizon.heads["model"].contributions(values - classmates_means[:, None], groups)


def _category_effect(
    record: Record, horizon: Horizon, name: str, groups: np.ndarray, columns: np.ndarray
) -> PartialEffect:
    """Work out the contribution of each value of a roster category, whose inputs are `columns`.

    They are one input for each value, and then one for a blank. Any other value has none.
    """
    features = record.predictor.features
    labels = [*features.attributes[features.inputs[columns[0]].mode].labels, "not given", OTHER]
    values = np.repeat(horizon.usual[:, None], len(labels), axis=1)  # (inputs, values)
    values[columns] = np.eye(len(columns), len(labels))
    shares = np.append(horizon.usual[columns], 1 - horizon.usual[columns].sum())
    is_shown = shares * horizon.students > FEWEST_PEOPLE - 0.5
    contributions = _contributions(record, horizon, values, groups)[groups[columns[0]]]
    order = [index for index in np.argsort(-contributions, kind="stable") if is_shown[index]]
    shown = contributions[order]
    return PartialEffect(
        name, [labels[index] for index in order], shown, float(np.ptp(shown)) if order else 0
    )


def _format_tick(log_odds: float) -> str:
    return format_signed(log_odds) if log_odds else "0"
