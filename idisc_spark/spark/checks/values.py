"""How the values of the category modes differ from those in training."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from idisc_spark import thresholds
from idisc_spark.core.grid import Axis, Grid
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.errors import IDiscError
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log

from .examples import unknown_values

_VALUES_SHOWN = 5


def refuse_unknown_values(log: Log, grid: Grid, counts: PassCounts) -> None:
    """Refuse a log in which a category's values are mostly new to the model, or have all gone blank."""
    for mode, axis, totals in _categories(grid, counts):
        # An axis ends with `(other)` and `(missing)`.
        known = totals[:-2].sum()
        filled = totals[:-1].sum()
        is_mostly_new = known < thresholds.KNOWN_VALUES_FLOOR * axis.known_share * filled
        is_sparse = filled < thresholds.SPARSE_COLUMN_SHARE * totals.sum()
        has_gone_blank = totals.any() and not filled and axis.present_share > thresholds.USUALLY_FILLED_SHARE
        if (is_mostly_new and not is_sparse) or has_gone_blank:
            in_log = [value.text for value in unknown_values(log, grid, mode)] if filled else []
            raise IDiscError(
                f"The model does not fit this log: most events have a value of the mode {axis.name} that it "
                f"has never seen. The log has {', '.join(map(repr, in_log[:_VALUES_SHOWN])) or 'blanks'}; "
                f"the model knows {', '.join(map(repr, axis.labels[:-2][:_VALUES_SHOWN]))}. "
                "Check the export, or fit a model on this platform's log."
            )


def new_values(log: Log, grid: Grid, counts: PassCounts) -> dict[str, list[str]]:
    """List, by mode, the values that the model has never seen and that are worth naming.

    Enough people must have such a value, and it must be commoner than all of training's rare values together.
    """
    by_mode = {}
    for mode, axis, totals in _categories(grid, counts):
        usual_other_events = (1 - axis.known_share) * totals.sum()
        if axis.known_share >= thresholds.CLOSED_VOCABULARY_SHARE and totals[-2] > usual_other_events:
            texts = [
                value.text
                for value in unknown_values(log, grid, mode)
                if value.people >= thresholds.FEWEST_PEOPLE and value.events > usual_other_events
            ]
            if texts:
                by_mode[axis.name] = texts[:_VALUES_SHOWN]
    return by_mode


def vanished_values(predictor: Predictor, counts: PassCounts) -> dict[str, list[str]]:
    """List, by the mode's name, the values that no event has, although training's students had them.

    A value counts only if training showed enough of it by the horizons that tonight's students have reached.
    """
    features = predictor.features
    expected = counts.students["without a head"] * predictor.horizons[-1].usual.astype(float)
    for (_, periods), students in counts.scored.items():
        expected += students * predictor.at(periods).usual
    by_mode = defaultdict(list)
    for column in features.columns("total"):
        source = features.inputs[column]
        axis = features.grid.axes[source.mode]
        position = features.values[source.mode][source.position]
        if (
            expected[column] >= thresholds.VANISHED_VALUE_AMOUNT
            and not counts.value_totals[axis.name][position]
        ):
            by_mode[axis.name].append(axis.labels[position])
    return dict(by_mode)


def _categories(grid: Grid, counts: PassCounts) -> Iterator[tuple[int, Axis, np.ndarray]]:
    """Yield each category's mode, its axis, and the used events at each of its positions."""
    for mode, axis in enumerate(grid.axes):
        if axis.kind == "category" and axis.name in counts.value_totals:
            yield mode, axis, counts.value_totals[axis.name]
