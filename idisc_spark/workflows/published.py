"""The lists that were really published, judged against the outcomes. It needs no model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from idisc_spark.config.clock import When, clock_for
from idisc_spark.config.settings import Settings
from idisc_spark.core.students import UNLABELLED
from idisc_spark.core.validate.anonymity import (
    INCLUDES_OTHERS,
    groups_with_hidden_lists,
    is_few,
    members_of_shown_groups,
)
from idisc_spark.core.validate.impact import compare_groups
from idisc_spark.core.validate.rates import wilson_interval
from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.stored import stored_nights
from idisc_spark.progress import stage
from idisc_spark.report.names import name_of_class
from idisc_spark.spark.axes import learn_grid
from idisc_spark.spark.checks.labels import known_outcomes
from idisc_spark.spark.columns.values import require_field
from idisc_spark.spark.log import Log, Tables, open_log, with_roster_counted
from idisc_spark.spark.people import joined_text, person_of
from idisc_spark.spark.ranking import has_control
from idisc_spark.spark.vocabulary import Vocabulary
from idisc_spark.spark.windows import uses_calendar
from idisc_spark.thresholds import MOST_SLICES

from .finished import by_columns

# What is counted of each slice's units, which are students on one night, and people over the term.
_SLICE_COUNTS = {
    "ranked": "count(*)",
    "flagged": "count_if(flagged)",
    "known": "count_if(label >= 0)",
    "known_flagged": "count_if(flagged AND label >= 0)",
    "positives": "count_if(label = 1)",
    "positives_flagged": "count_if(flagged AND label = 1)",
    "leavers": "count_if(leaves)",
    "flagged_before_exit": "count(lead)",
}
# A figure is given only if each count that it is made from has enough people, or none.
_PEOPLE_IN = {
    "known": "label >= 0",
    "known_flagged": "flagged AND label >= 0",
    "positives": "label = 1",
    "leavers": "leaves",
    "flagged_before_exit": "lead IS NOT NULL",
}


def judge_published(
    settings: Settings, tables: Tables, scores: str, as_of: When | None, by: Sequence[str]
) -> dict[str, Any]:
    """Judge the lists of the nights stored in the folder or table `scores`, up to any `as_of`.

    Returns the evaluation, whose `impact` is None if no night had a control group.
    """
    stored = stored_nights(tables.students.sparkSession, scores)
    if not {"as_of", "probability", "rank", "flagged"} <= set(stored.columns):
        raise IDiscError(f"{scores} has no lists to judge, as no night was scored there with --top.")
    with stage("Checking the roster"):
        log = _open_roster(settings, tables, as_of, by)
        outcomes = known_outcomes(log, max(log.as_of, log.clock.until(None)))
    if not outcomes.groups:
        raise IDiscError(
            f"No outcome is known yet, so the lists cannot be judged until a course has ended.\n"
            f"{outcomes.accounting()}"
        )

    with stage("Judging the lists"):
        rows = _beside_outcomes(stored, _students(log, tables, outcomes.label, len(by)), log, as_of)
        ranked = rows.where("in_scope AND rank IS NOT NULL")
        by_night = _judge_slices(ranked.withColumn("slice", F.col("as_of")), "student")
        # A night with nobody from this roster is another term's, or another config's.
        nights = [night for night, figures in by_night.items() if figures.pop("on_roster")]
        nights.sort(key=log.clock.instant)
        if not nights:
            raise IDiscError(
                f"No list in {scores}{'' if as_of is None else ' up to --as-of'} ranks a student of this "
                "roster. Check that the config is that term's."
            )
        rows = rows.where(F.col("as_of").isin(nights))
        ranked = rows.where("in_scope AND rank IS NOT NULL")
        term = _judge_slices(ranked.withColumn("slice", F.lit("")), "person")[""]
        groups = {name: _judge_groups(ranked, name, index) for index, name in enumerate(by)}
        del term["on_roster"]
    with stage("Comparing with the control group"):
        impact = _impact(rows) if has_control(stored) else None
    return {
        "kind": "published lists",
        "students": outcomes.students,
        "outcome": name_of_class(settings, outcomes.labels, 1),
        "unit": _period_unit(log),
        "term": term,
        "by_night": {night: by_night[night] for night in nights},
        "by": groups,
        "impact": impact,
    }


def _open_roster(settings: Settings, tables: Tables, as_of: When | None, by: Sequence[str]) -> Log:
    """Open and check the labelled roster, with `_key_text`, `_person_text` and the `by_columns`."""
    roster = tables.students
    clock = clock_for(settings, uses_calendar(roster, settings))
    columns = by_columns(roster, by) | {
        "_key_text": _key_text(roster, settings, "the roster"),
        "_person_text": person_of(roster, settings.students.person, settings.key, "the roster"),
    }
    log = open_log(tables, settings, clock, clock.until(as_of), labelled=True, extra_columns=columns)
    return with_roster_counted(log)


def _period_unit(log: Log) -> str:
    """Return the word for one period, such as "week", in which lead times are counted."""
    time = log.settings.time
    return learn_grid([time], log.clock, Vocabulary({}, {}, 0)).unit if time else "period"


def _key_text(table: DataFrame, settings: Settings, called: str) -> Column:
    return joined_text([require_field(table, name, "key", called) for name in settings.key])


def _students(log: Log, tables: Tables, label: Column, by_count: int) -> DataFrame:
    """Return a row for each `student`, with their `person`, `label` and dates, and whether `in_scope`.

    Those whom `students.where` removed are out of scope. They are there because one of their courses may
    be the first for which a person reached the cut.
    """
    students = log.roster().select(
        F.col("_key_text").alias("student"),
        F.col("_person_text").alias("person"),
        label.alias("label"),
        F.lit(True).alias("in_scope"),
        # An exit at the course's end is an ordinary finish.
        F.expr("if(_exit >= _end, NULL, _exit)").alias("exit"),
        "_origin",
        "_end",
        "_step",
        *(f"_by{index}" for index in range(by_count)),
    )
    if tables.filtered_out is None:
        return students
    removed, settings = tables.filtered_out, log.settings
    person = person_of(removed, settings.students.person, settings.key, "the roster")
    others = (
        removed.groupBy(_key_text(removed, settings, "the roster").alias("student"))
        .agg(F.min(person).alias("person"), F.lit(False).alias("in_scope"))
        .join(students.select("student"), "student", "left_anti")
    )
    return students.unionByName(others, allowMissingColumns=True)


def _beside_outcomes(stored: DataFrame, students: DataFrame, log: Log, as_of: When | None) -> DataFrame:
    """Join the `students` to their stored rows that have a rank, or that reached the cut, up to `as_of`.

    The rows gain `night`, which is an instant. A student who is no longer on the roster stays, with no label.
    A night outside a student's course is left out: it is about another use of that key, or is too late for
    a call to matter.
    """
    dates = [row.as_of for row in stored.select("as_of").distinct().collect()]
    instants = {"": 0.0}  # An empty map would have no type.
    for date in dates:
        with suppress(IDiscError):  # Another job's nights may be numbers where these are dates.
            instants[date] = float(log.clock.instant(date))
    instant_by_date = F.create_map(*(F.lit(part) for entry in instants.items() for part in entry))
    night = F.try_element_at(instant_by_date, F.col("as_of"))
    arms = ["control", "control_share", F.coalesce("reached_cut", "flagged").alias("reached_cut")]
    rows = stored.select(
        _key_text(stored, log.settings, "the scores").alias("student"),
        night.alias("night"),
        *("as_of", "probability", "rank", "flagged"),
        *(arms if has_control(stored) else [F.col("flagged").alias("reached_cut")]),
    ).where("night IS NOT NULL AND (rank IS NOT NULL OR reached_cut)")
    if as_of is not None:
        rows = rows.where(F.col("night") <= log.as_of)
    defaults = {"person": F.col("student"), "label": F.lit(UNLABELLED), "in_scope": F.lit(True)}
    return (
        rows.join(students, "student", "left")
        .where("coalesce(night >= _origin, true) AND coalesce(night <= _end, true)")
        .withColumn("on_roster", F.col("person").isNotNull())
        .withColumns({name: F.coalesce(name, default) for name, default in defaults.items()})
    )


def _judge_groups(ranked: DataFrame, name: str, index: int) -> dict[str, dict[str, Any]]:
    """Judge the term's lists for each value of the `--by` column `name`."""
    sliced = ranked.where("on_roster").withColumn("slice", F.col(f"_by{index}"))
    if sliced.select("slice").distinct().count() > MOST_SLICES:
        raise IDiscError(
            f"--by {name} has over {MOST_SLICES:,} values; choose a column that groups students."
        )
    return figures_by_group(_count_slices(sliced, "person"))


def figures_by_group(counts_by_group: dict[str, Row]) -> dict[str, dict[str, Any]]:
    """Turn the groups' counts into figures that give no few people's outcomes, even beside the term's."""
    members = members_of_shown_groups({name: counts.on_roster for name, counts in counts_by_group.items()})
    totals = {}
    for name in members:
        rows = [counts_by_group[member].asDict() for member in members[name]]
        sums = {
            field: sum(row[field] for row in rows)
            for field in rows[0]
            if field not in ("slice", "median_lead")
        }
        totals[name] = Row(**sums, median_lead=rows[0]["median_lead"])
    hidden = groups_with_hidden_lists(
        {name: counts.people_known_flagged for name, counts in totals.items()},
        sum(counts.people_known_flagged for counts in counts_by_group.values()),
    )
    groups = {name: _figures(counts) for name, counts in totals.items()}
    for name, figures in groups.items():
        del figures["on_roster"]
        if name in hidden:
            figures |= dict.fromkeys(["precision", "precision_interval", "reach", "reach_interval"])
        if len(members[name]) > 1:
            figures[INCLUDES_OTHERS] = True
    return groups


def _judge_slices(ranked: DataFrame, unit: str) -> dict[str, dict[str, Any]]:
    """Work out the figures of each value of `slice`. They also have `on_roster`, a count for the caller."""
    return {name: _figures(counts) for name, counts in _count_slices(ranked, unit).items()}


def _count_slices(ranked: DataFrame, unit: str) -> dict[str, Row]:
    """Make the counts of each value of `slice`, counting each value of the column `unit` once.

    A unit is flagged if any of its rows is. It is positive if any of its flagged rows is or, having none,
    if any row is. Its lead runs from its earliest listing to the exit from that course.
    """
    units = ranked.groupBy("slice", F.col(unit).alias("unit")).agg(
        *(F.max(name).alias(name) for name in ("person", "flagged", "on_roster")),
        F.expr("coalesce(max(if(flagged, label, NULL)), max(label)) AS label"),
        F.expr("max(exit IS NOT NULL) AS leaves"),
        F.expr("max(if(flagged AND exit > night, (exit - night) / _step, NULL)) AS lead"),
    )
    # Nights that an earlier release stored can have a person on a list once for each course.
    people = {
        f"people_{name}": f"count(DISTINCT if({test}, person, NULL))" for name, test in _PEOPLE_IN.items()
    }
    columns = _SLICE_COUNTS | people | {"on_roster": "count_if(on_roster)", "median_lead": "median(lead)"}
    slices = units.groupBy("slice").agg(*(F.expr(sql).alias(name) for name, sql in columns.items()))
    return {row.slice: row for row in sorted(slices.collect())}


def _figures(counts: Row) -> dict[str, Any]:
    """Turn one slice's counts into its figures. A figure that would describe too few people is None."""

    def is_anonymous(*names: str) -> bool:
        return not any(is_few(counts[f"people_{name}"]) for name in names)

    def share(name: str, part: str, whole: str, *implied: str) -> dict[str, Any]:
        if not (counts[whole] and is_anonymous(whole, *implied)):
            return {name: None, f"{name}_interval": None}
        rate = counts[part] / counts[whole]
        return {name: rate, f"{name}_interval": list(wilson_interval(rate, counts[whole]))}

    lead = None
    if counts.leavers and is_anonymous("leavers"):
        lead = {
            "leavers": counts.leavers,
            "flagged_before_exit": counts.flagged_before_exit,
            "median_periods": counts.median_lead if is_anonymous("flagged_before_exit") else None,
        }
    return {
        "ranked": counts.ranked,
        "flagged": counts.flagged,
        "unknown": counts.ranked - counts.known,
        **share("base_rate", "positives", "known"),
        **share("precision", "positives_flagged", "known_flagged"),
        # With the base rate, the reach would give away the outcomes of the few who were flagged.
        **share("reach", "positives_flagged", "positives", "known_flagged"),
        "lead": lead,
        "on_roster": counts.on_roster,
    }


def _impact(rows: DataFrame) -> dict[str, Any] | None:
    """Compare the people who reached the cut, by the group that they were in on the first night they did.

    The outcome is that of the course for which they reached it. Nothing after that night decides who is
    compared, or how, since calls may have changed it. Returns None if no such night had a control group.
    """
    first = F.min(
        F.struct(
            "night",
            (-F.col("probability")).alias("lowest_first"),
            *("student", "in_scope", "control_share", "control", "label"),
        )
    )
    people = (
        rows.where("reached_cut")
        .groupBy("person")
        .agg(first.alias("first"), F.max("flagged").alias("listed"))
    )
    counts = (
        people.select("first.*", "listed")
        .where("in_scope")
        .groupBy("control_share", "control", "label", "listed")
        .agg(F.count("*").alias("people"))
        .collect()
    )
    drawn = [row for row in counts if row.control_share is not None]
    if not drawn:
        return None
    shares = sorted({row.control_share for row in drawn})
    # (strata, groups, 3): the people whose outcome is negative, positive and unknown.
    sizes = np.zeros((len(shares), 2, 3), int)
    for row in drawn:
        outcome = 2 if row.label == UNLABELLED else row.label
        sizes[shares.index(row.control_share), int(row.control), outcome] += row.people
    impact = compare_groups(sizes[..., :2].sum(axis=2), sizes[..., 1])
    for group, unknown in zip(("listed", "control"), sizes[..., 2].sum(axis=0).tolist(), strict=True):
        impact[group]["unknown"] = unknown
    return impact | {
        "shares": shares,
        "listed_without_control": sum(row.people for row in counts if row.control_share is None),
        "control_listed_later": sum(row.people for row in drawn if row.control and row.listed),
    }
