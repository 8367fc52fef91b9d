"""Who gets a place on tonight's lists: people, but for those just contacted and the control group."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from idisc_spark.config.settings import Settings
from idisc_spark.config.spelling import normal_name
from idisc_spark.core.control import Control
from idisc_spark.core.quota import Quota
from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.base import Sink
from idisc_spark.records.selection import SelectionCounts
from idisc_spark.spark.columns.values import Field
from idisc_spark.spark.contacts import Contacts, MatchedContacts, match_contacts
from idisc_spark.spark.log import Tables
from idisc_spark.spark.people import everyone_in, person_columns, person_of
from idisc_spark.spark.ranking import (
    CONTROL_COLUMNS,
    RANKING_DETAILS,
    rank_students,
    with_riskiest_course,
)

from .ownership import Claimant
from .score import ScoreJob

_DETAILS = (*RANKING_DETAILS, "_person", "_left_off", "_other_courses", "_last_contact", "_contact_note")


class Selection:
    """The rules of one night's lists. With no person, contacts or control, they add nothing to the ranking.

    Open the score job with `working_columns`, and then call `rank` and, on the staged rows, `count`.
    """

    def __init__(
        self,
        settings: Settings,
        tables: Tables,
        quota: Quota,
        per: Sequence[str],
        control: Control | None = None,
        contacts: Contacts | None = None,
    ) -> None:
        self._tables, self._quota, self._per = tables, quota, per
        self._control, self._contacts = control, contacts
        self._matched: MatchedContacts | None = None
        # Without its column the control group would be drawn afresh by key, so there it is required.
        self._person = settings.students.person if control else person_columns(tables.students, settings)
        self.working_columns: list[Field] = []
        if self._person or control or contacts:
            person = person_of(tables.students, self._person, settings.key, "the roster")
            self.working_columns.append(Field(person, StringType(), "_person"))

    def rank(self, job: ScoreJob, scores: DataFrame, for_lists: bool) -> tuple[DataFrame, list[str]]:
        """Plan the ranking of the job's `scores`, and name the columns of it that must not be published."""
        taken = set(map(normal_name, scores.columns)).intersection(CONTROL_COLUMNS)
        if self._control and taken:
            raise IDiscError(
                f"With --control, the scores have a column `{min(taken)}` of their own. "
                "Give the roster's another name in `students.columns`, and use that."
            )
        if self._person:
            scores = with_riskiest_course(scores, job.key_names, describe_others=for_lists)
        if self._contacts:
            scores = self._with_contacts(job, scores, self._contacts)
        ranked = rank_students(scores, job.key_names, self._quota, self._per, self._control)
        return ranked, [name for name in _DETAILS if name in ranked.columns]

    def count(self, ranked: DataFrame) -> SelectionCounts | None:
        """Count those who gave up a place in the `ranked` scores, or return None if nobody could have."""
        if not self.working_columns:
            return None
        control = self._control
        other_courses, paused, held_back = ranked.selectExpr(
            "count_if(_left_off = 'other_course')",
            "count(DISTINCT if(_left_off = 'contacted', _person, NULL))" if self._matched else "0",
            "count_if(control AND reached_cut)" if control else "0",
        ).collect()[0]
        contacts, examples = self._matched.account() if self._matched else (None, [])
        share, seed = (control.share, control.seed) if control else (None, None)
        return SelectionCounts(other_courses, paused, contacts, share, seed, held_back, examples)

    def control_changes(self, sink: Sink, claimant: Claimant) -> list[str]:
        """Warn if people can be listed who were held back on the last night, or in this one's last run."""
        dates, tonight = sink.dates(), claimant.job.as_of
        earlier_nights = [tonight] if tonight in dates else claimant.nights_before(dates)
        record = sink.record_of(earlier_nights[0]) if earlier_nights else None
        earlier = (record or {}).get("selection") or {}
        share, seed, control = earlier.get("control_share"), earlier.get("control_seed"), self._control
        if not share or (control and control.seed == seed and control.share >= share):
            return []
        return [
            f"The control group of {earlier_nights[0]} was not kept off these lists. If that term is still "
            f"running, give --control {share * 100:g}% --control-seed {seed} on every night."
        ]

    def _with_contacts(self, job: ScoreJob, scores: DataFrame, contacts: Contacts) -> DataFrame:
        """Add each person's `_last_contact` and `_contact_note`, and whether that `_is_paused` them."""
        log = job.log
        assert log.roster_counts is not None
        pause = contacts.pause(log.clock, log.clock.step or log.roster_counts.longest_step)
        self._matched = match_contacts(
            contacts,
            everyone_in(self._tables.students, self._tables.filtered_out),
            job.record.settings,
            log.clock,
            log.as_of,
            self._per,
        )
        is_paused = F.coalesce(F.col("_last_contact") >= log.as_of - pause, F.lit(False))
        return self._matched.add_latest(scores).withColumn("_is_paused", is_paused)
