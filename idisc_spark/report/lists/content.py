"""What one list says, whatever its format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from idisc_spark.config.spelling import normal_name
from idisc_spark.core.predict.reasons import LISTED_REASONS
from idisc_spark.errors import IDiscError

Cell = str | int | float | None
Table = list[list[Cell]]
"""The first row is the header."""

_PROBABILITY_COLUMN = "probability"
_PREVIOUS_PROBABILITY_COLUMN = "previous probability"
_CLASSMATES_PROBABILITY_COLUMN = "classmates' probability"
PROBABILITY_COLUMNS = (_PROBABILITY_COLUMN, _PREVIOUS_PROBABILITY_COLUMN, _CLASSMATES_PROBABILITY_COLUMN)
REASON_COLUMNS = [f"reason {number}" for number in range(1, LISTED_REASONS + 1)]
REMARKS_COLUMN = "remarks"
WHY_CAME_OFF_COLUMN = "why it came off"
_COLUMNS_AFTER_ROSTER = [
    _PROBABILITY_COLUMN,
    "change",
    *REASON_COLUMNS,
    REMARKS_COLUMN,
    _PREVIOUS_PROBABILITY_COLUMN,
    _CLASSMATES_PROBABILITY_COLUMN,
    "as_of",
]


class ListedStudent(NamedTuple):
    """A student who is on tonight's list."""

    rank: int
    roster: Sequence[Cell]
    """The student's value for each of `ListHeading.columns`."""
    probability: float
    previous: float | None
    """Their probability on the previous night, if they were flagged then."""
    reasons: list[str]
    remarks: list[str]
    by_period: np.ndarray
    """(periods,): their events in each complete period."""
    classmates_probability: float | None
    classmates_by_period: np.ndarray | None
    """(periods,): their classmates' mean events in each complete period."""

    @property
    def change(self) -> str:
        """The word "still" if the student was listed on the previous night too, and otherwise "new"."""
        return "new" if self.previous is None else "still"


class UnlistedStudent(NamedTuple):
    """A student who was on the previous night's list and is not on tonight's."""

    roster: Sequence[Cell]
    """The student's value for each of `ListHeading.columns`. All are None if this file may not name them."""
    why: str
    previous: float | None
    """Their probability on the previous night."""
    probability: float | None
    """Their probability tonight, if they were scored."""


@dataclass(frozen=True)
class ListHeading:
    """What all of a night's lists share."""

    title: str
    outcome: str
    """The positive class's name, in quotation marks."""
    as_of: str
    previous: str | None
    """The `as_of` of the night that this one is compared with."""
    columns: list[str]
    """The roster's columns that a list shows, with the key's first."""
    key_columns: int
    """How many of `columns` are the key's."""
    per: list[int]
    """The indices in `columns` of the `--per` columns, within whose values students are ranked."""
    unit: str | None
    """The word for a period. None for a model with no time."""
    model_changed: bool
    """Whether another model scored the previous night."""
    calendar: bool
    """Whether times are dates, and not bare numbers."""

    def night_name(self, as_of: str | None) -> str:
        """Name a night for a sentence: a date as it is, and a bare number as in "time 28"."""
        return f"{as_of}" if self.calendar else f"time {as_of}"

    @property
    def notes(self) -> list[str]:
        """The notes that keep a reader from misreading the list."""
        notes = [
            f"The probability is the model's estimate of the outcome {self.outcome}. "
            "It is not a verdict, and students who are not listed can be at risk too.",
            "A reason goes with that outcome, and need not be its cause. "
            "Only what raises the risk is shown, and only recorded activity is seen.",
            "A figure for classmates is the mean of the cohort's scored students at the same point.",
        ]
        if self.unit:
            notes.append(
                f"Only complete {self.unit}s count: “1 {self.unit} ago” is the last of them, "
                "and what a student has done since then is not shown."
            )
        if self.previous:
            notes.append(f"New and still compare this list with that of {self.night_name(self.previous)}.")
        else:
            notes.append("There is no earlier list to compare with, so everyone is new.")
        if self.model_changed:
            notes.append("The model has changed since then, which also moves probabilities.")
        return notes


@dataclass
class ListDocument:
    """The content of one file: the students on one or more lists, and those who came off them."""

    heading: ListHeading
    owner: str
    """Whose it is, such as "advisor: Ada". Empty for a file that holds everyone."""
    listed: list[ListedStudent] = field(default_factory=list)
    """One list after another, each in order of rank from 1."""
    came_off: list[UnlistedStudent] = field(default_factory=list)

    def sections(self) -> list[tuple[str, list[ListedStudent]]]:
        """Split the listed students into their lists, each titled with its values of `--per`.

        If the file has an owner and holds only one list, that list has no title.
        """
        sections: list[tuple[str, list[ListedStudent]]] = []
        for student in self.listed:
            if student.rank == 1:  # A new list starts here.
                sections.append((self._section_title(student), []))
            _, students = sections[-1]
            students.append(student)
        if self.owner and len(sections) == 1:
            return [("", self.listed)]
        return sections

    def describe_student(self, roster_cells: Sequence[Cell]) -> str:
        """Write a student's roster values as one line, without the key and `--per`, which headings show."""
        heading = self.heading
        named_cells = [
            (heading.columns[index], cell)
            for index, cell in enumerate(roster_cells)
            if index >= heading.key_columns and index not in heading.per
        ]
        return _join_named_cells(named_cells)

    def listed_table(self) -> Table:
        """Tabulate the listed students, one a row, under a header."""
        rows: Table = [["rank", *self.heading.columns, *_COLUMNS_AFTER_ROSTER]]
        for student in self.listed:
            blank_reasons = [""] * (LISTED_REASONS - len(student.reasons))
            rows.append(
                [
                    student.rank,
                    *student.roster,
                    student.probability,
                    student.change,
                    *student.reasons,
                    *blank_reasons,
                    " ".join(student.remarks),
                    student.previous,
                    student.classmates_probability,
                    self.heading.as_of,
                ]
            )
        return rows

    def came_off_table(self) -> Table:
        """Tabulate the students who came off the list, one a row, under a header."""
        rows: Table = [
            [*self.heading.columns, WHY_CAME_OFF_COLUMN, _PREVIOUS_PROBABILITY_COLUMN, _PROBABILITY_COLUMN]
        ]
        for student in self.came_off:
            rows.append([*student.roster, student.why, student.previous, student.probability])
        return rows

    def _section_title(self, student: ListedStudent) -> str:
        """Name the list that a student is on by their values of `--per`, as in "advisor: Ada"."""
        named_cells = []
        for index in self.heading.per:
            cell = student.roster[index]
            named_cells.append((self.heading.columns[index], "none" if cell is None else cell))
        return _join_named_cells(named_cells)


def refuse_taken_names(columns: Sequence[str]) -> None:
    """Raise IDiscError if one of the roster's `columns` has the name of a column that a list adds."""
    taken = {normal_name(name) for name in [*_COLUMNS_AFTER_ROSTER, WHY_CAME_OFF_COLUMN]}
    for name in columns:
        if normal_name(name) in taken:
            raise IDiscError(
                f"A list has a column `{name}` of its own. "
                "Give the roster's another name in `students.columns`, and use that."
            )


def _join_named_cells(named_cells: Iterable[tuple[str, Cell]]) -> str:
    """Write (column, value) pairs as "name: Ada · year: 2", leaving out those whose value is None."""
    return " · ".join(f"{name}: {cell}" for name, cell in named_cells if cell is not None)
