"""What one list says, whatever its format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

Cell = str | int | float | None


class ActivityChart(NamedTuple):
    """A student's events in each complete period."""

    events: np.ndarray
    mean_events: np.ndarray | None
    """(periods,): their events, and the mean with their classmates if those are enough."""
    first_period: str
    last_period: str
    """Such as "week 1" and "week 8"."""
    description: str
    """The same in words."""


class History(NamedTuple):
    """A student's risk through the term."""

    probabilities: Sequence[float | None]
    """One for each of `ListHeading.earlier_nights`, or None where they were not scored."""
    times_listed: int
    """How many times the person has been flagged, for any course, tonight included."""


class ListedStudent(NamedTuple):
    """A student who is on tonight's list."""

    rank: int
    roster: Sequence[Cell]
    """The student's value for each of `ListHeading.columns`."""
    probability: float
    previous: float | None
    """Their probability on the previous list, if they were on it."""
    classmates_probability: float | None
    reasons: list[str]
    background: list[str]
    """What raises their risk: what they did, and what the roster says of them."""
    remarks: list[str]
    chart: ActivityChart | None
    """None for a model with no time."""
    history: History
    other_courses: str | None = None
    """The person's risk in each of their other running courses."""
    last_contact: str | None = None
    contact_note: str | None = None

    @property
    def change(self) -> str:
        """The word "still" if the student was on the previous list too, and otherwise "new"."""
        return "new" if self.previous is None else "still"


class Departure(Enum):
    """The groups of those who came off a list, in the order in which they are shown."""

    SILENT = "Silent, and still at risk"
    ACTIVE = "Resumed or continued work"
    LEFT = "Left"
    OTHER = "Other reasons"


class UnlistedStudent(NamedTuple):
    """A student who was on the previous list and is not on tonight's."""

    roster: Sequence[Cell]
    """The student's value for each of `ListHeading.columns`. All are None if this file may not name them."""
    departure: Departure
    why: str
    previous: float | None
    """Their probability on the previous list."""
    probability: float | None
    """Their probability tonight, if they were scored."""


class Night(NamedTuple):
    """One `as_of`."""

    as_of: str
    name: str
    """For a sentence: a date, or such words as "the end of week 8"."""
    instant: float


@dataclass(frozen=True, kw_only=True)
class ListHeading:
    """What all of a night's lists share."""

    title: str
    outcome: str
    """The positive class's name, in quotation marks."""
    tonight: Night
    previous: Night | None
    """The night of the list that this one is compared with."""
    shows_came_off: bool
    """False on a night when the lists must not tell what became of those who came off."""
    earlier_nights: list[Night]
    """Those whose probabilities are shown, oldest first."""
    columns: list[str]
    """The roster's columns that a list shows, with the key's first."""
    labels: list[str]
    """The plain name of each."""
    identity: list[int]
    """The indices in `columns` of the key's columns that tell a student from their classmates."""
    name: int | None
    """That of the column with a person's name."""
    per: list[int]
    """Those of the `--per` columns, within whose values students are ranked."""
    optional_columns: list[str]
    """The keys of `columns.OPTIONAL` that this job's settings can fill."""
    student: str
    event: str
    cohort: str
    unit: str
    """The institution's nouns, and the word for a period."""
    notes: list[str]
    """What keeps a reader from misreading the list."""


@dataclass
class ListDocument:
    """The content of one file: the students on one or more lists, and those who came off them."""

    heading: ListHeading
    owner: str
    """Whose it is, such as "advisor: Ada". Empty for a file that holds everyone."""
    listed: list[ListedStudent] = field(default_factory=list)
    """One list after another, each in order of rank from 1."""
    came_off: list[UnlistedStudent] = field(default_factory=list)

    @property
    def title(self) -> str:
        """What the file is, whose, and for which night."""
        parts = [self.heading.title, self.owner, f"as of {self.heading.tonight.name}"]
        return " · ".join(filter(None, parts))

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

    def departures(self) -> dict[Departure, list[UnlistedStudent]]:
        """Group those who came off the list. A group with nobody in it is left out."""
        groups = {
            departure: [student for student in self.came_off if student.departure is departure]
            for departure in Departure
        }
        return {departure: students for departure, students in groups.items() if students}

    def name_of(self, roster_cells: Sequence[Cell]) -> str:
        """Call a student by their name or, if they have none, by their key, as in "Student 1723"."""
        heading = self.heading
        if self._has_a_name(roster_cells):
            return str(roster_cells[heading.name or 0])
        key = " · ".join(str(roster_cells[index]) for index in heading.identity)
        return f"{heading.student[0].upper()}{heading.student[1:]} {key}"

    def details_of(self, roster_cells: Sequence[Cell], with_per: bool = False) -> str:
        """Write as one line a student's roster values that `name_of` does not show, nor a list's title."""
        heading = self.heading
        shown: list[int | None] = [heading.name] if self._has_a_name(roster_cells) else [*heading.identity]
        if not with_per:
            shown += heading.per
        return _join_named_cells(
            (heading.labels[index], cell) for index, cell in enumerate(roster_cells) if index not in shown
        )

    def _has_a_name(self, roster_cells: Sequence[Cell]) -> bool:
        return self.heading.name is not None and bool(str(roster_cells[self.heading.name] or "").strip())

    def _section_title(self, student: ListedStudent) -> str:
        """Name the list that a student is on by their values of `--per`, as in "advisor: Ada"."""
        named_cells = []
        for index in self.heading.per:
            cell = student.roster[index]
            named_cells.append((self.heading.labels[index], "none" if cell is None else cell))
        return _join_named_cells(named_cells)


def _join_named_cells(named_cells: Iterable[tuple[str, Cell]]) -> str:
    """Write (column, value) pairs as "name: Ada · year: 2", leaving out those whose value is None."""
    return " · ".join(f"{name}: {cell}" for name, cell in named_cells if cell is not None)
