"""From a night's ranked scores to its advisors' lists."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.base import Sink
from idisc_spark.records.run import ListChanges
from idisc_spark.report.lists.columns import refuse_taken_names
from idisc_spark.report.lists.content import (
    Cell,
    Departure,
    History,
    ListDocument,
    ListedStudent,
    ListHeading,
    Night,
    UnlistedStudent,
)
from idisc_spark.report.lists.file_names import Values
from idisc_spark.report.lists.notes import notes_for_the_reader, notes_on_changes
from idisc_spark.report.lists.sentences import Sentences
from idisc_spark.report.lists.students import Standing, listed_student, why_came_off
from idisc_spark.report.names import nouns, outcome, with_display_names
from idisc_spark.report.style import format_date
from idisc_spark.spark.columns.values import require_field

from .history import read_histories, spread_over
from .list_rows import Listing, ListRows, StudentRow
from .ownership import Claimant
from .recipients import Delivery


class Lists:
    """Makes one night's advisors' lists from its ranked scores, the previous list and the stored nights.

    The constructor refuses columns that a list could not show, so call it before the heavy work.
    """

    def __init__(
        self,
        claimant: Claimant,
        roster: DataFrame,
        per: Sequence[str],
        delivery: Delivery,
        sink: Sink,
        has_contacts: bool,
    ) -> None:
        job = claimant.job
        self._job, self._claimant, self._delivery, self._sink = job, claimant, delivery, sink
        record = job.record
        settings = record.settings
        kept = [
            require_field(roster, name, "students.keep", "the roster").name for name in settings.students.keep
        ]
        self._columns = list(dict.fromkeys([*job.key_names, *kept]))
        self._per = [require_field(roster, name, "--per", "the roster").name for name in per]
        self._rows = ListRows(job, self._columns, self._per, delivery.files.split_by)

        shown = list(map(normal_name, self._columns))
        name = settings.display.name
        if name and normal_name(name) not in shown:
            raise IDiscError(
                f"`display.name` is `{name}`, which a list does not have. Add it to `students.keep`."
            )
        self._name = shown.index(normal_name(name)) if name else None
        # An advisor must know which course a row is about.
        cohort = set(map(normal_name, settings.students.cohort))
        self._adds_cohort = not cohort <= set(shown) and "cohort" not in shown
        key = range(len(job.key_names))
        self._identity = [index for index in key if shown[index] not in cohort] or list(key)

        self._optional = ["background"] if settings.students.attributes else []
        self._optional += ["other courses"] if settings.students.person else []
        self._optional += ["last contact", "contact note"] if has_contacts else []
        refuse_taken_names(self._columns, self._optional)

        self._nouns = nouns(record)
        shown_grid = with_display_names(record).predictor.grid
        self._sentences = Sentences(record.predictor.features, shown_grid, self._nouns)
        file_columns = [self._per[index] for index in delivery.files.split_by]
        self._file_labels = list(map(self._nouns.column, file_columns))

    def gather(self, ranked: DataFrame) -> tuple[dict[str, ListDocument], ListChanges]:
        """Make each file's content, by file name, and count the changes since the previous list.

        `ranked` is tonight's ranked scores, which still have their working columns, such as `_facts`.
        """
        listed_before = self._delivery.previously_flagged
        earlier = {} if listed_before is None else self._rows.earlier(listed_before)
        tonight = self._rows.tonight(ranked, listed_before)
        listed = [row for row in tonight.values() if row.is_flagged]
        listed.sort(key=lambda row: ([value or "" for value in row.group], row.details.rank))
        nights, histories = self._histories(ranked, listed)
        # Any line about them, or the lack of one, would show who has just gone into the control group.
        shows_came_off = all(row.details.left_off != "control" for row in tonight.values())
        heading = self._heading(earlier, nights, shows_came_off)
        sheets = {
            recipient: ListDocument(heading, self._owner(recipient)) for recipient in self._delivery.names
        }

        # A person who was listed for one course is still listed if another of their courses is flagged.
        earlier_keys = sorted(earlier, key=lambda key: (-earlier[key].details.probability, key))
        key_of_person = {tonight[key].person: key for key in earlier_keys if key in tonight}
        key_of_person |= {
            row.person: key for key, row in tonight.items() if row.is_flagged and key in earlier
        }
        no_history = History([None] * len(nights), times_listed=1)
        for row in listed:
            key = key_of_person.get(row.person, "")
            if row.recipient in sheets:
                history = histories.get(row.person, no_history)
                student = self._listed(row, earlier.get(key), tonight.get(key) is row, history)
                sheets[row.recipient].listed.append(student)

        recipient_of_person = {row.person: row.recipient for row in listed}
        came_off = 0
        for key in earlier_keys:
            before, now = earlier[key], tonight.get(key)
            recipient = now.recipient if now and before.recipient is None else before.recipient
            is_listed = now is not None and now.person in recipient_of_person
            came_off += not is_listed
            stays = now is not None and is_listed and recipient_of_person[now.person] == recipient
            if shows_came_off and recipient in sheets and not stays:
                sheets[recipient].came_off.append(self._came_off(before, now, heading))

        shows_changes = self._delivery.files.ending != ".csv"
        by_file = {
            self._delivery.names[recipient]: sheet
            for recipient, sheet in sheets.items()
            if not recipient or sheet.listed or (sheet.came_off and shows_changes)
        }
        still = sum(row.person in key_of_person for row in listed)
        since = self._delivery.previous_as_of
        return by_file, ListChanges(len(by_file), since, len(listed) - still, still, came_off)

    def _listed(
        self, now: StudentRow[Standing], before: StudentRow[Listing] | None, is_same: bool, history: History
    ) -> ListedStudent:
        """Word a flagged student. `before` is the person's row on the previous list, if they had one.

        `is_same` tells whether that row was for the same course.
        """
        changes = []
        if before and not is_same:
            changes.append(f"Was listed for another {self._nouns.cohort}, which the earlier risk is for.")
        if before and before.recipient not in (None, now.recipient):
            changes.append("Was on another list before.")
        previous = before.details.probability if before else None
        return listed_student(now.details, self._cells(now), previous, changes, history, self._sentences)

    def _came_off(
        self, before: StudentRow[Listing], now: StudentRow[Standing] | None, heading: ListHeading
    ) -> UnlistedStudent:
        """Say what became of a student who was listed `before`. `now` is None if they are off the roster."""
        previous = before.details.probability
        if now is None:
            why = "Is no longer on the roster."
            if self._job.log.filtered_out is not None:  # They may only have ceased to meet `students.where`.
                why = f"Is no longer among the {self._nouns.students} whom this list covers."
            return UnlistedStudent(self._cells(before), Departure.OTHER, why, previous, None)
        if before.recipient not in (None, now.recipient):
            # They are someone else's now, so this file may not name them.
            why = f"One {heading.student} now has another {' or '.join(self._file_labels)}."
            return UnlistedStudent([None] * len(heading.columns), Departure.OTHER, why, None, None)
        departure, why = why_came_off(now.details, before.details.events, heading, self._sentences)
        return UnlistedStudent(self._cells(now), departure, why, previous, now.details.probability)

    def _cells(self, row: StudentRow) -> list[Cell]:
        """Give the student's value for each of the heading's columns."""
        return [*row.cells, row.cohort] if self._adds_cohort else row.cells

    def _histories(
        self, ranked: DataFrame, listed: Sequence[StudentRow[Standing]]
    ) -> tuple[list[str], dict[str, History]]:
        """Return the `as_of` of the earlier nights to show, and the `listed` people's histories.

        Nights before the first of them began belong to other terms, and are not read.
        """
        log = self._job.log
        began = min((row.details.facts.start for row in listed if row.details.facts), default=log.as_of)
        oldest_first = reversed(self._claimant.nights_before(self._sink.dates()))
        nights = [as_of for as_of in oldest_first if log.clock.instant(as_of) > began]
        stored = self._sink.scores_of(nights) if nights else None
        if stored is None:
            return [], {}
        shown = spread_over(nights)
        return shown, read_histories(stored, ranked, self._job.key_names, self._rows.person(ranked), shown)

    def _owner(self, recipient: Values) -> str:
        """Name a file's recipient, as in "advisor: Ada"."""
        values = zip(self._file_labels, recipient, strict=True)
        return ", ".join(dict.fromkeys(f"{label}: {value or 'none'}" for label, value in values))

    def _heading(
        self,
        earlier: dict[str, StudentRow[Listing]],
        nights: Sequence[str],
        shows_came_off: bool,
    ) -> ListHeading:
        """Make the heading that all the files share, given the previous list and the `nights` to show."""
        record, noun = self._job.record, self._nouns
        since = self._delivery.previous_as_of
        previous = None if since is None else self._night(since)
        has_model_changed = any(row.details.model_id != record.model_id for row in earlier.values())
        changes = notes_on_changes(previous, has_model_changed, shows_came_off, has_history=bool(nights))
        columns = [*self._columns, "cohort"] if self._adds_cohort else self._columns
        labels = list(map(noun.column, self._columns))
        if self._adds_cohort:
            labels.append(record.settings.display.cohort or "cohort")
        return ListHeading(
            title=record.settings.display.title or f"{noun.students[0].upper()}{noun.students[1:]} at risk",
            outcome=outcome(record, 1),
            tonight=self._night(self._job.as_of),
            previous=previous,
            shows_came_off=shows_came_off,
            earlier_nights=list(map(self._night, nights)),
            columns=columns,
            labels=labels,
            identity=self._identity,
            name=self._name,
            per=[self._columns.index(name) for name in self._per],
            optional_columns=self._optional,
            student=noun.student,
            event=noun.event,
            cohort=noun.cohort,
            unit=self._job.grid.unit,
            notes=[*notes_for_the_reader(record), *changes],
        )

    def _night(self, as_of: str) -> Night:
        """Name a night by its date or, where time is a number that all courses count alike, by its period."""
        clock, time = self._job.log.clock, self._job.record.settings.time
        instant = clock.instant(as_of)
        if clock.calendar:
            day, _, time_of_day = as_of.partition("T")
            return Night(as_of, f"{format_date(day)} {time_of_day[:5]}".rstrip(), instant)
        name = f"time {as_of}"
        if time and clock.step and isinstance(time.origin, int | float) and instant > time.origin:
            periods, rest = divmod(instant - time.origin, clock.step)
            unit = self._job.grid.unit
            name = f"{unit} {periods + 1:.0f} ({name})" if rest else f"the end of {unit} {periods:.0f}"
        return Night(as_of, name, instant)
