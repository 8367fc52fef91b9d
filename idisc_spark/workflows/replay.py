"""The lists that the score job would have published on each night of a term, beside the outcomes."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from idisc_spark.config.clock import When, clock_for
from idisc_spark.config.modes import DAY
from idisc_spark.config.settings import Settings
from idisc_spark.core.quota import Quota, quota_for
from idisc_spark.core.rows import take_rows
from idisc_spark.core.students import Students
from idisc_spark.core.validate.lists import (
    ListCounts,
    judge_groups,
    judge_groups_over_term,
    judge_lead,
    judge_list,
)
from idisc_spark.core.validate.nights import Schedule
from idisc_spark.errors import IDiscError
from idisc_spark.records.model import Record
from idisc_spark.spark.checks.cuts import with_cut_cohorts
from idisc_spark.spark.cohort_pass import broadcast, fast_arrow_batches, map_cohorts
from idisc_spark.spark.columns.values import require_field, text_of
from idisc_spark.spark.executor import replaying
from idisc_spark.spark.log import Log, Tables, open_log, with_roster_counted
from idisc_spark.spark.people import person_of
from idisc_spark.spark.ranking import (
    any_course_running,
    eligibility,
    list_length,
    rank_students,
    unrank_finished,
    with_riskiest_course,
)
from idisc_spark.spark.windows import uses_calendar
from idisc_spark.thresholds import MOST_ORIGINS_WITH_THEIR_NIGHTS, MOST_REPLAYED_NIGHTS, MOST_ROSTER_GROUPS

from .finished import by_columns

CAPACITIES = (1, 2, 5, 10, 20, 30, 50)
"""Other lengths for the lists, as percentages of their students."""

_STUDENTS_A_PAYLOAD = 2_000
# The SQL for each field of `ListCounts`.
_LIST_COUNTS = {
    "flagged": "count_if(is_listed)",
    "known": "count_if(label >= 0)",
    "positives": "count_if(label = 1)",
    "known_flagged": "count_if(is_listed AND label >= 0)",
    "positives_flagged": "count_if(is_listed AND label = 1)",
    "probability_sum": "sum(if(label >= 0, probability, 0))",
    "people": "count(DISTINCT if(label >= 0, _likely_person, NULL))",
    "people_flagged": "count(DISTINCT if(is_listed AND label >= 0, _likely_person, NULL))",
}


@dataclass(frozen=True)
class ListReplay:
    """Replays a term's lists and judges them against the outcomes. Made by `open_replay`."""

    log: Log
    """Its roster also has the key as `_order0` and so on, `_per_0`, `_by0`, `_person_text` and
    `may_be_flagged`."""
    quota: Quota
    per: list[str]
    by: list[str]

    def of_model(self, record: Record, label: Column, schedule: Schedule, has_date: bool) -> dict[str, Any]:
        """Judge the lists that a saved model would have made, and return the evaluation's `lists`.

        `label` is `Outcomes.label`. With `has_date`, the list of the date that the user gave is judged too.
        """
        nights = self.replay(record, self.task(schedule, has_date))
        with fast_arrow_batches(self.log.spark):
            return self._judge(nights, label)

    def task(self, schedule: Schedule, has_date: bool) -> replaying.ReplayTask:
        """Choose the nights to replay: those of each horizon and, with `has_date`, the user's date."""
        return replaying.ReplayTask(schedule, _list_nights(self.log, schedule), has_date)

    def replay(self, record: Record, task: replaying.ReplayTask) -> DataFrame:
        """Plan a saved model's scores on the task's nights, as rows of `replaying.REPLAY_SCHEMA`."""
        log = with_cut_cohorts(self.log, record.training)
        predictor = record.predictor
        work = partial(replaying.replay_model, task, broadcast(log.spark, predictor), log.lag)
        return map_cohorts(log, predictor.grid, work, from_arrow_schema(replaying.REPLAY_SCHEMA))

    def of_held_out(self, sample: Students, probabilities: np.ndarray, schedule: Schedule) -> dict[str, Any]:
        """Judge the lists made from a sample's held-out `probabilities`, of shape (students, horizons)."""
        schedule = replace(schedule, night_length=find_night_length(self.log))
        task = self.task(schedule, has_date=False)
        payloads = []
        for start in range(0, len(sample), _STUDENTS_A_PAYLOAD):
            rows = slice(start, start + _STUDENTS_A_PAYLOAD)
            windows = take_rows(sample.windows, rows)
            held_out = replaying.HeldOutProbabilities(sample.student_hash[rows], windows, probabilities[rows])
            payloads.append((pickle.dumps(held_out),))
        nights = self.log.spark.createDataFrame(payloads, "payload binary").mapInArrow(
            partial(replaying.replay_held_out, task), from_arrow_schema(replaying.REPLAY_SCHEMA)
        )
        return self._judge(nights, F.col("_label"))

    def _judge(self, nights: DataFrame, label: Column) -> dict[str, Any]:
        """Rank the replayed `nights` as the score job would, and work out the evaluation's `lists`."""
        counts: dict[str, dict[str, ListCounts]] = defaultdict(dict)
        for row in self._count(self.rank(nights, label).where("rank IS NOT NULL")).collect():
            counts[row.kind][row.value] = ListCounts(**{name: row[name] for name in _LIST_COUNTS})

        on_date = None
        if counts["date"]:
            on_date = {"as_of": self.log.clock.show(self.log.as_of), **judge_list(counts["date"][""])}
        capacity = []
        for percent in CAPACITIES:
            if str(percent) in counts["capacity"]:
                figures = judge_list(counts["capacity"][str(percent)])
                capacity.append(
                    {"share": percent / 100, "precision": figures["precision"], "reach": figures["reach"]}
                )
        leavers = Counter(
            {float(lead) if lead else None: group.flagged for lead, group in counts["lead"].items()}
        )
        return {
            "top": self.quota.top,
            "per": self.per,
            "by_horizon": {
                horizon: judge_list(counts["horizon"][horizon])
                for horizon in sorted(counts["horizon"], key=int)
            },
            "on_date": on_date,
            "lead": judge_lead(leavers) if self.log.settings.students.exit else None,
            "capacity": capacity,
            "by": {name: judge_groups(counts[f"_by{index}"]) for index, name in enumerate(self.by)},
            "by_over_term": {
                name: judge_groups_over_term(counts[f"term{index}"], counts[f"cell{index}"])
                for index, name in enumerate(self.by)
            },
        }

    def rank(self, nights: DataFrame, label: Column) -> DataFrame:
        """Join the replayed rows to the roster, and rank them as the score job would.

        A row is one student on one night, with the columns of `replaying.REPLAY_SCHEMA`, `label`,
        `person_hash`, `rank` and `flagged`.
        """
        roster = self.log.roster()
        order, per, by = [
            [name for name in roster.columns if name.startswith(prefix)]
            for prefix in ("_order", "_per_", "_by")
        ]
        student = [F.col("_student").alias("student_hash"), label.alias("label"), F.col("may_be_flagged")]
        student.append(F.xxhash64("_person_text").alias("person_hash"))
        student += [F.col("_likely_person"), F.col("_cohort_hash")]
        scores = nights.join(roster.select(*student, *order, *per, *by), "student_hash")
        scores = scores.withColumn("status", F.lit("scored"))
        if self.log.settings.students.person:
            scores = with_riskiest_course(scores.withColumn("_person", F.col("person_hash")), order)
        ranked = rank_students(scores, order, self.quota, per)
        return unrank_finished(ranked, any_course_running(ranked))

    def _count(self, ranked: DataFrame) -> DataFrame:
        """Count the `ranked` rows by `kind` of figure and `value`, such as "horizon" and "4".

        The other columns are the fields of `ListCounts`. For the kind "lead", `flagged` counts leavers, and
        the value is the periods from their first flag to their exit, or null if they were never flagged.
        The kinds "term0" and "cell0" count each student once, as listed if they ever were: by group, and by
        cohort and group.

        All come from one query, as the ranking cannot be cached on every platform.
        """

        def counted_as(kind: str, value: str, is_listed: str, applies: str) -> str:
            entry = f"struct('{kind}' AS kind, string({value}) AS value, {is_listed} AS is_listed)"
            return f"if({applies}, {entry}, NULL)"

        entries = [
            counted_as("horizon", "horizon", "flagged", "horizon > 0"),
            counted_as("date", "''", "flagged", "is_on_date"),
        ]
        for index in range(len(self.by)):
            entries.append(counted_as(f"_by{index}", f"_by{index}", "flagged", "is_overall"))
            cell = f"concat(_cohort_hash, ' ', _by{index})"
            for kind, value in (f"term{index}", f"_by{index}"), (f"cell{index}", cell):
                entries.append(counted_as(kind, value, "was_ever_listed", "is_first_night"))
        if self.by:
            ranked = ranked.selectExpr(
                "*",
                "max(flagged) OVER (PARTITION BY student_hash) AS was_ever_listed",
                "as_of = min(as_of) OVER (PARTITION BY student_hash) AS is_first_night",
            )
        for percent in CAPACITIES:
            fits = f"rank <= {list_length(Quota.of(f'{percent}%'))}"
            entries.append(counted_as("capacity", str(percent), fits, "is_overall"))
        if self.log.settings.students.exit:
            # Each person who leaves is counted once, on the first night that they were ranked for such a
            # course, by how long before leaving they were first listed.
            ranked = ranked.selectExpr(
                "*",
                "max(if(flagged, periods_to_exit, NULL)) OVER (PARTITION BY person_hash) AS longest_lead",
                "min(nvl2(periods_to_exit, as_of, NULL)) OVER (PARTITION BY person_hash) AS first_night",
            )
            is_counted = "periods_to_exit IS NOT NULL AND as_of = first_night"
            entries.append(counted_as("lead", "round(longest_lead, 3)", "true", is_counted))
        return (
            ranked.selectExpr(
                "label", "probability", "_likely_person", f"inline(array({', '.join(entries)}))"
            )
            .where("kind IS NOT NULL")
            .groupBy("kind", "value")
            .agg(*(F.expr(sql).alias(name) for name, sql in _LIST_COUNTS.items()))
        )


def open_replay(
    tables: Tables,
    settings: Settings,
    as_of: When | None,
    by: Sequence[str],
    top: int | str | None,
    per: Sequence[str],
    calendar: bool | None = None,
) -> ListReplay | None:
    """Prepare to judge lists of `top` students, or return None if `top` is None.

    It checks every column that will be needed, without scanning the events.
    """
    quota = quota_for(top, per)
    if quota is None:
        return None
    roster = tables.students
    clock = clock_for(settings, uses_calendar(roster, settings) if calendar is None else calendar)
    columns = by_columns(roster, by)
    for index, name in enumerate(settings.key):
        columns[f"_order{index}"] = require_field(roster, name, "key", "the roster").column
    for index, name in enumerate(per):
        columns[f"_per_{index}"] = text_of(require_field(roster, name, "--per", "the roster"))
    columns["_person_text"] = person_of(roster, settings.students.person, settings.key, "the roster")
    eligible = eligibility(roster, settings)
    columns["may_be_flagged"] = eligible.column if eligible else F.lit(True)
    log = open_log(tables, settings, clock, clock.until(as_of), labelled=True, extra_columns=columns)
    return ListReplay(with_roster_counted(log), quota, list(per), list(by))


def find_night_length(log: Log) -> float | None:
    """Return the time between the nights on which a term is judged, or None if they may be at any instant.

    With dates it is a day, or a shorter step. Numeric time has no midnight, so each course is judged at the
    end of its period, unless the roster has so many origins that they must share one night for each step.
    """
    if log.settings.time is None:
        return None
    if log.clock.calendar:
        return min(log.clock.step or DAY, DAY)
    origins, shortest_step = log.roster_rows.agg(F.count_distinct("_origin"), F.min("_step")).collect()[0]
    return shortest_step if origins > MOST_ORIGINS_WITH_THEIR_NIGHTS else None


def _list_nights(log: Log, schedule: Schedule) -> list[float]:
    """List the nights on which some course on the roster reaches a horizon, and refuse too many of them."""
    courses = log.roster_rows.select("_origin", "_step").dropna().distinct().head(MOST_ROSTER_GROUPS + 1)
    origins, steps = np.array(courses, float).reshape(-1, 2).T
    nights = schedule.list_nights(origins, steps)
    if len(nights) > MOST_REPLAYED_NIGHTS or len(courses) > MOST_ROSTER_GROUPS:
        raise IDiscError(
            f"The courses' periods end at over {MOST_REPLAYED_NIGHTS:,} different times, too many nights to "
            "replay. Judge one term, with `students.where`."
        )
    return nights.tolist()
