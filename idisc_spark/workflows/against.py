"""Two saved models side by side, on the same students and the same nights."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock, When
from idisc_spark.config.spelling import normal_name, normal_value
from idisc_spark.core.validate.nights import Schedule
from idisc_spark.core.validate.paired import PairedStudents
from idisc_spark.errors import IDiscError
from idisc_spark.records.model import Record
from idisc_spark.report.names import class_name
from idisc_spark.spark.checks.labels import Outcomes
from idisc_spark.spark.cohort_pass import fast_arrow_batches
from idisc_spark.spark.executor.replaying import compare_collected
from idisc_spark.spark.log import Tables

from .replay import open_replay

DEFAULT_TOP = "10%"
_OVERALL = 0  # No horizon has this number.


def refuse_unlike_models(new: Record, old: Record) -> None:
    """Refuse two models that cannot be judged on one roster. This needs no Spark."""
    if list(map(normal_name, new.settings.key)) != list(map(normal_name, old.settings.key)):
        raise IDiscError("The two models have different keys, so their students cannot be paired.")
    if new.calendar != old.calendar or bool(new.settings.time) != bool(old.settings.time):
        raise IDiscError("The two models count time in different ways, so they share no nights.")
    classes = [
        {normal_value(value): label for value, label in record.training.students.labels.items()}
        for record in (new, old)
    ]
    for value in sorted(classes[0].keys() & classes[1].keys()):
        if {classes[0][value], classes[1][value]} == {0, 1}:
            raise IDiscError(
                f'"{value}" is the positive class of one model and the negative class of the other, so they '
                "do not predict the same thing."
            )


def compare_models(
    new: Record,
    old: Record,
    tables: Tables,
    as_of: When | None,
    top: int | str | None,
    per: Sequence[str],
    outcomes: Outcomes,
    schedule: Schedule,
) -> dict[str, Any]:
    """Score the students with both models on the nights of `schedule`, and return the evaluation's `against`.

    The `outcomes` and the horizons are the new model's, so the old one may have other modes or periods. The
    overall figures take each student halfway through their course, while there is still time to act.
    """
    refuse_unlike_models(new, old)
    # The seed is in the hash by which the two models' rows are paired.
    old_settings = old.settings.changed("model", seed=new.settings.model.seed)
    new_lists, old_lists = (
        open_replay(tables, settings, as_of, (), top or DEFAULT_TOP, per, new.calendar)
        for settings in (new.settings, old_settings)
    )
    assert new_lists is not None
    assert old_lists is not None
    schedule = replace(schedule, midway=True)
    task = replace(new_lists.task(schedule, has_date=schedule.is_midterm), includes_last_night=True)
    new_rows = new_lists.rank(new_lists.replay(new, task), outcomes.label)
    old_rows = old_lists.rank(old_lists.replay(old, task), outcomes.label)
    with fast_arrow_batches(new_lists.log.spark):
        figures = _compare(_paired(new_rows, old_rows))

    overall = figures.pop(_OVERALL, None)
    fitted_on_these = [
        name
        for name, record in (("model", new), ("against", old))
        if _was_fitted_on(record, outcomes, new_lists.log.clock)
    ]
    return {
        "model_id": old.model_id,
        "outcome": class_name(new, 1),
        "unit": new.predictor.grid.unit,
        "top": new_lists.quota.top,
        "per": list(per),
        "overall_at": new_lists.log.clock.show(schedule.as_of) if schedule.is_midterm else None,
        "overall": overall,
        "by_horizon": {str(horizon): figures[horizon] for horizon in sorted(figures)},
        "fitted_on_these": fitted_on_these,
        "verdict": verdict_on(overall, fitted_on_these),
    }


def _paired(new_rows: DataFrame, old_rows: DataFrame) -> DataFrame:
    """Join the students whom both models scored, once for their horizon and once more if it is `is_overall`.

    The old model's columns end in "_against". A person is on both lists even if for different courses.
    """
    old_rows = old_rows.selectExpr(
        "as_of",
        "student_hash",
        "probability AS probability_against",
        "flagged AS flagged_against",
        "max(flagged) OVER (PARTITION BY as_of, person_hash) AS person_flagged_against",
    )
    slices = f"array_compact(array(if(horizon > 0, horizon, NULL), if(is_overall, {_OVERALL}L, NULL)))"
    return new_rows.join(old_rows, ["as_of", "student_hash"]).withColumn("slice", F.explode(F.expr(slices)))


def _compare(paired: DataFrame) -> dict[int, dict[str, Any]]:
    """Work out the figures of each `slice` that has enough people in both classes."""
    student = F.struct(*PairedStudents._fields)
    slices = paired.groupBy("slice").agg(F.collect_list(student).alias("students"))
    rows = slices.mapInArrow(compare_collected, "slice bigint, figures string").collect()
    return {row.slice: json.loads(row.figures) for row in rows if row.figures}


def _was_fitted_on(record: Record, outcomes: Outcomes, clock: Clock) -> bool:
    """Tell whether a model's training seems to include these students, from its dates and its cohorts."""
    sizes: Counter[str] = Counter()
    for group in outcomes.groups:
        sizes[group.cohort] += group.students
    shared = [cohort for cohort in record.cohorts if cohort.name in sizes]
    if record.training.dates:
        first, last = map(clock.instant, record.training.dates)
        overlaps = any(group.first_start <= last and group.last_close > first for group in outcomes.groups)
        return overlaps and bool(shared or not record.cohorts)
    # Without dates, a name may be used every year, but most cohorts will then differ in size.
    is_same_size = sum(cohort.students == sizes[cohort.name] for cohort in shared) > len(shared) / 2
    return is_same_size or record.training.students.classes == outcomes.accounting().classes


def verdict_on(overall: dict[str, Any] | None, fitted_on_these: list[str]) -> str:
    """Say whether the new model is "better" or "worse", or that it is "unclear", or the test is "unfair".

    A model has an advantage on the students that it was fitted on, so only its loss there can be trusted.
    """
    if overall is None:
        return "unclear"
    low, high = overall["interval"]
    if low > 0 and "model" not in fitted_on_these:
        return "better"
    if high < 0 and "against" not in fitted_on_these:
        return "worse"
    return "unfair" if fitted_on_these else "unclear"
