"""Bring to the driver the rows of the students who are listed tonight, or were on the previous list."""

from collections.abc import Sequence
from math import isnan
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.report.lists.content import Cell
from idisc_spark.report.lists.file_names import Values
from idisc_spark.report.lists.sentences import Facts, Risk
from idisc_spark.report.lists.students import Standing
from idisc_spark.spark.columns.values import Field, find_field, require_field, text_of
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR

from .recipients import group_column
from .score import ScoreJob

# A spreadsheet shows a larger number with an exponent.
_LONGEST_NUMBER = 1e11

Details = TypeVar("Details")


class Listing(NamedTuple):
    """A student's scores on the night of the previous list."""

    probability: float
    events: float
    model_id: str


class StudentRow(NamedTuple, Generic[Details]):
    """A student's row in the scores of tonight or of the previous list."""

    cells: list[Cell]
    """Their key and kept columns."""
    cohort: str | None
    person: str
    """Text that is equal for one person's enrolments. On an earlier night it is only the key's."""
    group: Values
    """The list that they are ranked for."""
    recipient: Values | None
    """The part of `group` that chooses a file. None on an earlier night that had no such values."""
    is_flagged: bool
    details: Details


class ListRows:
    """Collects students' rows, by the text of each one's key.

    `columns` are the roster's columns that a list shows, `per` those that part the lists, and `split_by` the
    indices in `per` of those that choose a file.
    """

    def __init__(
        self, job: ScoreJob, columns: Sequence[str], per: Sequence[str], split_by: Sequence[int]
    ) -> None:
        self._job, self._columns, self._per, self._split_by = job, columns, per, split_by

    def person(self, ranked: DataFrame) -> Column:
        """Make the column for `StudentRow.person`."""
        return F.col("_person") if "_person" in ranked.columns else self._key_text(ranked)

    def earlier(self, listed: DataFrame) -> dict[str, StudentRow[Listing]]:
        """Collect the rows of the previous list. A kept column that they lack is blank."""
        rows = self._collect(listed, F.struct(*Listing._fields), F.lit(None).cast("string"), F.lit(True))
        # A night that was stored without the columns that choose a file is later given them, all blank.
        has_recipients = not self._split_by or any(any(row.recipient or ()) for row in rows.values())
        return {
            key: row._replace(
                details=Listing(*row.details), recipient=row.recipient if has_recipients else None
            )
            for key, row in rows.items()
        }

    def tonight(self, ranked: DataFrame, listed_before: DataFrame | None) -> dict[str, StudentRow[Standing]]:
        """Collect the `ranked` rows of the students who are flagged, or are among those `listed_before`."""
        is_wanted = F.col("flagged")
        if listed_before is not None:
            keys = listed_before.select(self._key_text(listed_before).alias("_was_listed"))
            ranked = ranked.join(F.broadcast(keys), self._key_text(ranked) == F.col("_was_listed"), "left")
            is_wanted |= F.col("_was_listed").isNotNull()
        # The last five are there only with the settings that make them.
        names = (
            *("status", "probability", "_facts", "rank", "_ranked_students", "_is_tied", "course_running"),
            *("may_be_flagged", "_left_off", "_other_courses", "_last_contact", "_contact_note"),
        )
        details = F.struct(*(name for name in names if name in ranked.columns))
        rows = self._collect(ranked.where(is_wanted), details, F.col("_cohort"), F.col("flagged"))
        return {key: row._replace(details=self._standing(row.details)) for key, row in rows.items()}

    def _collect(
        self, scores: DataFrame, details: Column, cohort: Column, is_flagged: Column
    ) -> dict[str, StudentRow]:
        """Collect some scores, with each one's `details` still as a `Row`."""
        fields = {name: find_field(scores, name) for name in self._columns}
        cells = [_cell_column(fields[name], name in self._job.key_names) for name in self._columns]
        groups = [group_column(fields[name]) for name in self._per]
        rows = scores.select(
            self._key_text(scores), self.person(scores), cohort, is_flagged, details, *cells, *groups
        )
        students = {}
        for key, person, cohort_name, flagged, detail_row, *values in rows.collect():
            group = tuple(values[len(cells) :])
            recipient = tuple(group[index] for index in self._split_by)
            shown = [_for_a_spreadsheet(cell) for cell in values[: len(cells)]]
            students[key] = StudentRow(shown, cohort_name, person, group, recipient, flagged, detail_row)
        return students

    def _key_text(self, scores: DataFrame) -> Column:
        fields = [require_field(scores, name, "key", "the scores") for name in self._job.key_names]
        return F.concat_ws(KEY_SEPARATOR, *map(text_of, fields))

    def _standing(self, details: Row) -> Standing:
        values = details.asDict()
        clock = self._job.log.clock
        contact = values.get("_last_contact")
        if contact is not None:
            contact = (
                clock.show(contact).replace("T", " ") if clock.calendar else f"time {clock.show(contact)}"
            )
        return Standing(
            status=values["status"],
            probability=values["probability"],
            facts=_unpacked(values["_facts"]) if values["status"] == "scored" else None,
            rank=values["rank"],
            ranked_students=values["_ranked_students"],
            is_tied=values["_is_tied"],
            course_running=values["course_running"],
            is_eligible=values.get("may_be_flagged", True),
            left_off=values.get("_left_off"),
            other_courses=[(other.cohort, other.probability) for other in values.get("_other_courses") or []],
            last_contact=contact,
            contact_note=values.get("_contact_note"),
        )


def _unpacked(facts: Row) -> Facts:
    """Turn a value of the scores' column `_facts` into a record."""
    values = facts.asDict()
    values["risks"] = [Risk(**risk.asDict()) for risk in facts.risks]
    for name in ("by_period", "mean_by_period"):
        values[name] = np.frombuffer(values[name], np.float32)
    return Facts(**values)


def _cell_column(field: Field | None, is_key: bool) -> Column:
    """Read a column of the scores for a list: as a number if it is one and no key, and otherwise as text."""
    if field is None:
        return F.lit(None).cast("string")
    is_a_number = isinstance(field.kind, T.IntegralType | T.DoubleType)
    return field.column if field.is_text or (is_a_number and not is_key) else text_of(field)


def _for_a_spreadsheet(cell: Cell) -> Cell:
    """Make NaN blank and 7.0 whole, and make text of a number that a spreadsheet would abbreviate."""
    if isinstance(cell, float):
        if isnan(cell):
            return None
        if cell.is_integer():
            cell = int(cell)
    return str(cell) if isinstance(cell, int | float) and abs(cell) >= _LONGEST_NUMBER else cell
