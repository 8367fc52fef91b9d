"""What the classes and the modes' values are called, using the names in `[display]` where it has any."""

from dataclasses import replace

from idisc_spark.config.spelling import normal_value
from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import describe
from idisc_spark.errors import IDiscError, suggest_nearest
from idisc_spark.records.model import Record


def class_name(record: Record, label: int) -> str:
    """Name class 0 or 1 as `[display]` does, or else by its values in the roster, as in "dropout = 1"."""
    display = record.settings.display
    display_name = display.positive if label else display.negative
    if display_name:
        return display_name
    label_by_value = record.training.students.labels
    roster_values = [value for value in label_by_value if label_by_value[value] == label]
    return f"{record.settings.students.label} = {' or '.join(roster_values)}"


def outcome(record: Record, label: int) -> str:
    """Return the name of class 0 or 1 in quotation marks, for use in a sentence."""
    return f"“{class_name(record, label)}”"


def period_unit(record: Record) -> str | None:
    """Return the word for one period, such as "week", or None if the model has no time mode."""
    grid = record.predictor.features.grid
    return None if grid.time_axis is None else grid.axes[grid.time_axis].unit


def pattern_column(record: Record, name: str) -> int:
    """Return the named pattern's index in the embedding, which is also its column in each factor."""
    names = [pattern.name for pattern in record.patterns]
    if name not in names:
        raise IDiscError(f"There is no pattern called `{name}`. {suggest_nearest(name, names)}")
    return names.index(name)


def with_display_names(record: Record) -> Record:
    """Return a copy of the model whose patterns and reasons use the names in `[display]`.

    The copy is only for showing. It cannot score, as its labels no longer match the values in the events.
    """
    grid = _grid_with_display_names(record)
    features = record.predictor.features
    patterns = []
    for column, pattern in enumerate(record.patterns):
        mode_vectors = [factor[:, column] for factor in features.basis.factors]
        patterns.append(replace(pattern, description=describe(mode_vectors, grid)))
    predictor = replace(record.predictor, features=replace(features, grid=grid))
    return replace(record, patterns=patterns, predictor=predictor)


def _grid_with_display_names(record: Record) -> Grid:
    """Copy the model's grid, renaming values as `[display]` says. Periods and bins keep their numbers."""
    display_names = {normal_value(value): name for value, name in record.settings.display.values.items()}
    axes = []
    for axis in record.predictor.features.grid.axes:
        if axis.kind in ("category", "cycle"):
            labels = [display_names.get(normal_value(label)) or label for label in axis.labels]
            axes.append(replace(axis, labels=labels))
        else:
            axes.append(axis)
    return Grid(axes)
