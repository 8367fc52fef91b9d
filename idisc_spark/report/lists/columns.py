"""A list as columns, for a CSV file or a workbook."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from idisc_spark.config.spelling import normal_name
from idisc_spark.core.predict.list_facts import LISTED_REASONS
from idisc_spark.errors import IDiscError

from .content import Cell, ListDocument, ListedStudent, UnlistedStudent

OPTIONAL: dict[str, Callable[[ListedStudent], Cell]] = {
    "background": lambda student: "; ".join(student.background),
    "other courses": lambda student: student.other_courses,
    "last contact": lambda student: student.last_contact,
    "contact note": lambda student: student.contact_note,
}
"""The columns that a list has only if the settings can fill them, and how each is read."""
_REASONS = [f"reason {number}" for number in range(1, LISTED_REASONS + 1)]
_ALWAYS = ["change", *_REASONS, "remarks", "previous probability", "classmates' probability"]


class Column(NamedTuple):
    """One column of a table."""

    header: str
    cells: Sequence[Cell]
    kind: Literal["plain", "probability", "prose"] = "plain"
    is_printed: bool = True


def listed_columns(sheet: ListDocument, roster_headers: Sequence[str]) -> list[Column]:
    """Tabulate the listed students, one a row. `roster_headers` name the roster's columns."""
    students = sheet.listed
    columns = [
        Column("rank", [student.rank for student in students]),
        *_roster_columns(students, roster_headers),
        Column("probability", [student.probability for student in students], "probability"),
        Column("change", [student.change for student in students]),
    ]
    for index, header in enumerate(_REASONS):
        reasons = [student.reasons[index] if index < len(student.reasons) else None for student in students]
        columns.append(Column(header, reasons, "prose"))
    columns.append(Column("remarks", [" ".join(student.remarks) for student in students], "prose"))
    for header in sheet.heading.optional_columns:
        columns.append(Column(header, list(map(OPTIONAL[header], students)), "prose"))
    previous = [student.previous for student in students]
    classmates = [student.classmates_probability for student in students]
    return [
        *columns,
        Column("previous probability", previous, "probability", is_printed=False),
        Column("classmates' probability", classmates, "probability", is_printed=False),
        Column("as_of", [sheet.heading.tonight.as_of] * len(students), is_printed=False),
    ]


def history_columns(sheet: ListDocument) -> list[Column]:
    """Tabulate how often each listed student has been listed, and their probability on earlier nights."""
    histories = [student.history for student in sheet.listed]
    columns = [Column("times listed", [history.times_listed for history in histories], is_printed=False)]
    for index, night in enumerate(sheet.heading.earlier_nights):
        probabilities = [history.probabilities[index] for history in histories]
        columns.append(Column(f"as of {night.name}", probabilities, "probability", is_printed=False))
    return columns


def came_off_columns(sheet: ListDocument) -> list[Column]:
    """Tabulate the students who came off the list, one a row, and one group after another."""
    students = [student for group in sheet.departures().values() for student in group]
    return [
        *_roster_columns(students, sheet.heading.labels),
        Column("what happened", [student.departure.value for student in students]),
        Column("why it came off", [student.why for student in students], "prose"),
        Column("previous probability", [student.previous for student in students], "probability"),
        Column("probability", [student.probability for student in students], "probability"),
    ]


def refuse_taken_names(columns: Sequence[str], optional_columns: Sequence[str]) -> None:
    """Raise IDiscError if one of the roster's `columns` has the name of a column that a list adds."""
    added = [*_ALWAYS, *optional_columns, "times listed", "what happened", "why it came off"]
    for name in columns:
        if normal_name(name) in map(normal_name, added):
            raise IDiscError(
                f"A list has a column `{name}` of its own. "
                "Give the roster's another name in `students.columns`, and use that."
            )


def _roster_columns(
    students: Sequence[ListedStudent] | Sequence[UnlistedStudent], headers: Sequence[str]
) -> list[Column]:
    return [
        Column(header, [student.roster[index] for student in students])
        for index, header in enumerate(headers)
    ]
