"""From a night's ranked scores to its advisors' lists. The driver gets only those listed now or before."""

from collections.abc import Sequence
from functools import cache
from math import isnan
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.spelling import normal_name
from idisc_spark.core.predict.topics import Topic, topics_by_input
from idisc_spark.records.run import ListChanges
from idisc_spark.report.lists.content import (
    Cell,
    ListDocument,
    ListedStudent,
    ListHeading,
    UnlistedStudent,
    refuse_taken_names,
)
from idisc_spark.report.names import outcome, period_unit, with_display_names
from idisc_spark.spark.columns.values import Field, find_field, require_field, text_of
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR

from .recipients import Delivery, Values, group_column
from .score import ScoreJob

# A spreadsheet shows a larger number with an exponent.
_LONGEST_NUMBER = 1e11
_WHY_NOT_SCORED = {
    "left": "Has left the course.",
    "no_data": "Could not be scored, as the cohort's activity is missing. The risk may be as high as before.",
    "not_started": "Could not be scored, as their course now starts later.",
}


class ScoredStudent(NamedTuple):
    """A student's row in the scores of tonight or of the previous night."""

    cells: tuple[Cell, ...]
    """Their key and kept columns."""
    group: Values
    """The list that they are ranked for, in normal form."""
    recipient: Values | None
    """The part of `group` that chooses a file. None on an earlier night that lacks those columns."""
    probability: float
    details: Row
    """The further columns that were asked for."""


class Lists:
    """Makes one night's advisors' lists from its ranked scores and those of the previous night.

    The constructor refuses files that could not be written, so call it before the heavy work.
    """

    def __init__(self, job: ScoreJob, roster: DataFrame, per: Sequence[str], delivery: Delivery) -> None:
        self._job = job
        self._files = files = delivery.files
        settings = job.record.settings
        kept = [
            require_field(roster, name, "students.keep", "the roster").name for name in settings.students.keep
        ]
        self._columns = list(dict.fromkeys([*job.key_names, *kept]))
        refuse_taken_names(self._columns)
        per_fields = [require_field(roster, name, "--per", "the roster") for name in per]
        self._per = [field.name for field in per_fields]
        self._file_columns = [self._per[index] for index in files.split_by]

        # An advisor must know which course a row is about.
        shown = set(map(normal_name, self._columns))
        self._adds_cohort = (
            not set(map(normal_name, settings.students.cohort)) <= shown and "cohort" not in shown
        )

        self._recipients = delivery.names
        self._previous_as_of, self._previously_flagged = delivery.previous_as_of, delivery.previously_flagged

        features = with_display_names(job.record).predictor.features
        self._topics_after = cache(
            lambda periods: {topic.id: topic for topic in topics_by_input(features, periods).values()}
        )

    def gather(self, ranked: DataFrame) -> tuple[dict[str, ListDocument], ListChanges]:
        """Make each file's content, by file name, and count the changes since the previous night.

        `ranked` is tonight's ranked scores, which still have `_cohort`, `_facts` and `_is_tied`.
        """
        earlier = (
            {} if self._previously_flagged is None else self._collect(self._previously_flagged, ["model_id"])
        )
        tonight = self._collect_tonight(ranked)
        heading = self._heading(earlier)
        sheets = {recipient: ListDocument(heading, self._title(recipient)) for recipient in self._recipients}

        listed = [key for key, student in tonight.items() if student.details.flagged]
        listed.sort(
            key=lambda key: ([value or "" for value in tonight[key].group], tonight[key].details["rank"])
        )
        for key in listed:
            recipient = tonight[key].recipient
            if recipient in sheets:
                sheets[recipient].listed.append(self._listed(tonight[key], earlier.get(key)))
        for key in sorted(earlier, key=lambda key: (-earlier[key].probability, key)):
            recipient, came_off = self._came_off(earlier[key], tonight.get(key))
            if came_off and recipient in sheets:
                sheets[recipient].came_off.append(came_off)

        shows_changes = self._files.ending != ".csv"
        by_file = {
            self._recipients[recipient]: sheet
            for recipient, sheet in sheets.items()
            if not recipient or sheet.listed or (sheet.came_off and shows_changes)
        }
        still = sum(key in earlier for key in listed)
        return by_file, ListChanges(
            len(by_file), self._previous_as_of, len(listed) - still, still, len(earlier) - still
        )

    def _collect_tonight(self, ranked: DataFrame) -> dict[str, ScoredStudent]:
        """Collect tonight's rows of the students who are flagged now, or were on the previous night."""
        is_wanted = F.col("flagged")
        if self._previously_flagged is not None:
            keys = self._previously_flagged.select(
                self._key_text(self._previously_flagged).alias("_was_listed")
            )
            ranked = ranked.join(F.broadcast(keys), self._key_text(ranked) == F.col("_was_listed"), "left")
            is_wanted |= F.col("_was_listed").isNotNull()
        is_eligible = F.col("may_be_flagged") if "may_be_flagged" in ranked.columns else F.lit(True)
        details = [
            *map(F.col, ("rank", "flagged", "status")),
            F.col("_is_tied").alias("is_tied"),
            F.col("_cohort").alias("cohort"),
            F.when(F.col("flagged"), F.col("_facts")).alias("facts"),
            is_eligible.alias("is_eligible"),
        ]
        return self._collect(ranked.where(is_wanted), details)

    def _collect(self, scores: DataFrame, details: Sequence[str | Column]) -> dict[str, ScoredStudent]:
        """Bring some scores to the driver, by the text of each student's key.

        `details` are the columns for `ScoredStudent.details`. An earlier night may lack some of tonight's
        kept columns, which are then blank.
        """
        fields = {name: find_field(scores, name) for name in self._columns}
        cells = [_cell_column(fields[name], name in self._job.key_names) for name in self._columns]
        groups = [group_column(fields[name]) for name in self._per]
        has_recipient = all(fields[name] for name in self._file_columns)
        students = {}
        for key, probability, detail_row, *values in scores.select(
            self._key_text(scores), "probability", F.struct(*details), *cells, *groups
        ).collect():
            group = tuple(values[len(cells) :])
            recipient = tuple(group[index] for index in self._files.split_by) if has_recipient else None
            students[key] = ScoredStudent(
                tuple(values[: len(cells)]), group, recipient, probability, detail_row
            )
        return students

    def _key_text(self, scores: DataFrame) -> Column:
        fields = [require_field(scores, name, "key", "the scores") for name in self._job.key_names]
        return F.concat_ws(KEY_SEPARATOR, *map(text_of, fields))

    def _roster_cells(self, student: ScoredStudent) -> list[Cell]:
        """Give the student's value for each of the heading's columns."""
        cells = [_for_a_spreadsheet(cell) for cell in student.cells]
        return [*cells, student.details.asDict().get("cohort")] if self._adds_cohort else cells

    def _listed(self, student: ScoredStudent, before: ScoredStudent | None) -> ListedStudent:
        """Word the facts of a flagged student. `before` is their row on the previous night's list, if any."""
        facts = student.details.facts
        by_period = np.frombuffer(facts.by_period, np.float32)
        topics: dict[str, Topic] = self._topics_after(len(by_period))
        reasons = [topics[risk.topic].fact(risk.amount, risk.mean_amount) for risk in facts.risks]
        has_classmates = not isnan(facts.mean_probability)

        remarks = []
        if student.details.is_tied:
            remarks.append("Tied with students who did not fit on the list.")
        if not reasons:
            remarks.append("Nothing in particular raises this student's risk.")
        if has_classmates and student.probability <= facts.mean_probability + 1e-9:
            remarks.append("No more at risk than classmates.")
        if before and before.recipient not in (None, student.recipient):
            remarks.append("Was on another list before.")
        # The student has completed more periods than the model's time mode has. Later events are in no cell,
        # so the facts stop at its last period, and the advisor must not take them for tonight's.
        if facts.has_outrun:
            remarks.append(f"Figures are as at the end of {self._job.grid.unit} {len(by_period)}.")
        return ListedStudent(
            student.details["rank"],
            self._roster_cells(student),
            student.probability,
            before.probability if before else None,
            reasons,
            remarks,
            by_period,
            facts.mean_probability if has_classmates else None,
            np.frombuffer(facts.mean_by_period, np.float32) if has_classmates else None,
        )

    def _came_off(
        self, before: ScoredStudent, now: ScoredStudent | None
    ) -> tuple[Values | None, UnlistedStudent | None]:
        """Return the recipient to tell, and what to tell them, about a student who was listed `before`.

        `now` is tonight's row, or None if they are off the roster. There is nothing to tell, and so None, if
        they are still listed for the same recipient.
        """
        if now is None:
            why = "Is no longer on the roster."
            return before.recipient, UnlistedStudent(
                self._roster_cells(before), why, before.probability, None
            )
        if before.recipient not in (None, now.recipient):
            # They are someone else's now, so this file may not name them.
            why = f"A student now has another {' or '.join(self._file_columns)}."
            return before.recipient, UnlistedStudent([None] * len(self._roster_cells(now)), why, None, None)
        if now.details.flagged:
            return now.recipient, None
        why = _why_not_listed(before, now)
        return now.recipient, UnlistedStudent(
            self._roster_cells(now), why, before.probability, now.probability
        )

    def _title(self, recipient: Values) -> str:
        """Name a file's recipient, as in "advisor: Ada"."""
        values = zip(self._file_columns, recipient, strict=True)
        return ", ".join(dict.fromkeys(f"{name}: {value or 'none'}" for name, value in values))

    def _heading(self, earlier: dict[str, ScoredStudent]) -> ListHeading:
        """Make the heading that all the files share. `earlier` is the previous night's flagged students."""
        record = self._job.record
        return ListHeading(
            title=record.settings.display.title or "Students at risk",
            outcome=outcome(record, 1),
            as_of=self._job.as_of,
            previous=self._previous_as_of,
            columns=[*self._columns, "cohort"] if self._adds_cohort else self._columns,
            key_columns=len(self._job.key_names),
            per=[self._columns.index(name) for name in self._per],
            unit=period_unit(record),
            model_changed=any(student.details.model_id != record.model_id for student in earlier.values()),
            calendar=record.calendar,
        )


def _why_not_listed(before: ScoredStudent, now: ScoredStudent) -> str:
    """Say why a student who was listed `before`, and is still on the roster, is not listed now."""
    details = now.details
    if details.status != "scored":
        return _WHY_NOT_SCORED[details.status]
    if details["rank"] is None:
        return "The course is over." if details.is_eligible else "Is no longer eligible for the list."
    if details.is_tied:
        return "Is tied with the last student listed, and did not fit."
    if round(now.probability, 2) < round(before.probability, 2):
        return f"The risk fell, and the rank is now {details['rank']:,}."
    return f"The risk did not fall, but others are ahead: the rank is now {details['rank']:,}."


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
