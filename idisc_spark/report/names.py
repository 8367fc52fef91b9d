"""What the classes and the modes' values are called, using the names in `[display]` where it has any."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from idisc_spark.config.settings import Settings
from idisc_spark.config.spelling import normal_name, normal_value
from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import describe
from idisc_spark.errors import IDiscError, suggest_nearest
from idisc_spark.records.model import Record

from .style import plural


@dataclass(frozen=True)
class Nouns:
    """What readers call a student, an event, a cohort, and the roster's columns."""

    student: str = "student"
    event: str = "event"
    cohort: str = "course"
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def students(self) -> str:
        return plural(self.student)

    @property
    def events(self) -> str:
        return plural(self.event)

    @property
    def cohorts(self) -> str:
        return plural(self.cohort)

    @property
    def classmates(self) -> str:
        """The others of one's cohort. Customers and members have no class."""
        return "classmates" if self.student in ("student", "pupil", "learner") else "peers"

    def column(self, name: str) -> str:
        """Return the plain name of a column of the roster, or else the name as it is."""
        plain_names = {normal_name(column): plain for column, plain in self.columns.items()}
        return plain_names.get(normal_name(name)) or name


def nouns(record: Record) -> Nouns:
    """Return the nouns of the model's `[display]`, with the usual ones for those that it lacks."""
    display = record.settings.display
    given = {name: getattr(display, name) for name in ("student", "event", "cohort", "columns")}
    return Nouns(**{name: value for name, value in given.items() if value})


def class_name(record: Record, label: int) -> str:
    """Name a model's class 0 or 1, as `name_of_class` does."""
    return name_of_class(record.settings, record.training.students.labels, label)


def name_of_class(settings: Settings, class_by_value: Mapping[str, int | None], label: int) -> str:
    """Name class 0 or 1 as `[display]` does, or else by its values in the roster, as in "dropout = 1"."""
    display = settings.display
    display_name = display.positive if label else display.negative
    if display_name:
        return display_name
    roster_values = [value for value in class_by_value if class_by_value[value] == label]
    column = Nouns(columns=display.columns).column(str(settings.students.label))
    return f"{column} = {' or '.join(roster_values)}"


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
