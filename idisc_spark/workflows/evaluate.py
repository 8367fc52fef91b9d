"""How well a model predicts: by cross-validation, or a saved one against outcomes that are now known."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from scipy.special import expit

from idisc_spark.config.clock import When
from idisc_spark.config.settings import Settings
from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.patterns.discovery import ClassSums, find_patterns
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.students import Students
from idisc_spark.core.validate import folds
from idisc_spark.core.validate.groups import judge_gaps
from idisc_spark.core.validate.holdout import Fold, HeldOut, held_out, shared_horizons
from idisc_spark.core.validate.nights import Schedule
from idisc_spark.core.validate.outcomes import (
    HEADS,
    OUTCOME_SCHEMA,
    SLICE_COLUMNS,
    JudgedSlice,
    count_outcomes,
    judge_collected_slices,
    judge_slices,
)
from idisc_spark.errors import IDiscError
from idisc_spark.progress import stage
from idisc_spark.records.accounting import RowAccounting, StudentAccounting
from idisc_spark.records.model import Record
from idisc_spark.report.accuracy import GROUPS_ARE_NO_EXPERIMENT, overall_time
from idisc_spark.spark.checks.cuts import with_cut_cohorts
from idisc_spark.spark.checks.feed import find_end_of_log
from idisc_spark.spark.checks.labels import Outcomes
from idisc_spark.spark.checks.values import refuse_unknown_values
from idisc_spark.spark.cohort_pass import broadcast, map_cohorts
from idisc_spark.spark.executor import judging
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS, PassCounts
from idisc_spark.spark.log import Log, Tables
from idisc_spark.thresholds import FEWEST_PEOPLE, MOST_SLICES

from .against import compare_models
from .findings import first_and_last_day
from .finished import open_labelled_log, run_on_finished_students
from .refusals import refuse_a_window_with_its_outcome
from .replay import ListReplay, find_night_length, open_replay
from .study import Study

Evaluation = dict[str, Any]


def cross_validate(study: Study, by: Sequence[str], lists: ListReplay | None = None) -> Evaluation:
    """Judge the study's settings on held-out students of its sample, at every horizon.

    Folds that hold out whole cohorts come first, as that is how a model meets a new course. With `lists`,
    the lists that the held-out probabilities would have made are judged too.
    """
    settings = study.settings
    sample = study.sample
    refuse_a_window_with_its_outcome(study)
    with stage("Finding each fold's patterns"):
        all_folds, notes = _make_folds(study)
    if lists and lists.quota.students and len(study.labelled) < sum(study.students.classes):
        lists = None
        notes.append(
            "The lists were not judged: only a sample was cross-validated, so its top students are "
            "not the roster's. Give --top a share, such as 5%, or judge a saved model with --model."
        )

    with stage("Cross-validating every horizon"):
        horizons = shared_horizons(sample, all_folds)
        schedule = Schedule(
            horizons, is_judged_midway(settings), study.as_of, is_midterm=False, night_length=None
        )
        cohort_sizes = Counter(study.labelled.cohort.tolist())
        cohorts = _sliced_cohorts(settings, cohort_sizes)
        judged: dict[str, list[JudgedSlice]] = {fold.split: [] for fold in all_folds}
        probabilities = {split: np.full((len(sample), len(horizons)), np.nan) for split in judged if lists}
        for horizon, predictions in held_out(sample, all_folds, schedule, study.norms, study.lag):
            for split in {prediction.split for prediction in predictions}:
                _, rows, log_odds = HeldOut.joined([one for one in predictions if one.split == split])
                judged[split] += judge_slices(count_outcomes(sample, rows, log_odds, horizon, cohorts))
                if lists and horizon is not None:
                    probabilities[split][rows, horizons.index(horizon)] = expit(log_odds["model"])
        splits = {}
        for split, slices in judged.items():
            sizes = [int(fold.training.sum()) for fold in all_folds if fold.split == split]
            splits[split] = _by_slicing(slices, by) | {"training_students": sizes}
    if lists:
        with stage("Judging the lists"):
            for split, figures in splits.items():
                figures["lists"] = lists.of_held_out(sample, probabilities[split], schedule)
    windows = study.labelled.windows
    heading = _heading("cross-validation", settings, study.grid, study.rows, study.students) | {
        "sample": len(study.labelled),
        "cohorts": len(cohort_sizes) if settings.students.cohort else None,
        "dates": first_and_last_day(settings, study.calendar, windows.start.min(), windows.close.max()),
    }
    return heading | {"splits": splits, "notes": [*notes, *_notes_on_groups(by)]}


def judge_model(
    record: Record,
    tables: Tables,
    as_of: When | None,
    by: Sequence[str],
    top: int | str | None = None,
    per: Sequence[str] = (),
    old: Record | None = None,
) -> Evaluation:
    """Judge a saved model at every horizon, on the executors, on all the students whose outcome is known.

    With `top` and `per`, the lists that it would have published are judged too. An `old` model is set
    beside it, under the key "against".
    """
    settings = record.settings
    predictor = record.predictor
    lists = open_replay(tables, settings, as_of, by, top, per, record.calendar)
    log = with_cut_cohorts(open_labelled_log(tables, settings, record.calendar, as_of, by), record.training)
    has_date = as_of is not None
    closed_by = _outcomes_known_by(log) if has_date else log.as_of
    (judged, schedule), accounting = run_on_finished_students(
        log, partial(_judge_every_horizon, log, predictor), closed_by, has_date
    )
    refuse_unknown_values(log, predictor.grid, accounting.counts)

    split = _by_slicing(judged, by)
    if not split["by_horizon"]:
        raise IDiscError(
            f"No labelled student had a complete period by {log.clock.show(log.as_of)}, or fewer than "
            f"{FEWEST_PEOPLE} people did, whose figures would give their outcomes away."
        )
    groups = accounting.outcomes.groups
    span = min(group.first_start for group in groups), max(group.last_close for group in groups)
    cohorts = {group.cohort for group in groups}.difference(accounting.counts.no_data)
    heading = _heading("saved model", settings, predictor.grid, accounting.rows, accounting.students) | {
        "cohorts": len(cohorts) if settings.students.cohort else None,
        "dates": first_and_last_day(settings, record.calendar, *span),
        "notes": _notes_on_groups(by),
        "fit_id": record.fit_id,
    }
    if schedule.is_midterm:
        date = log.clock.show(log.as_of)
        heading["overall_at"] = date if log.clock.calendar else f"time {date}"
    if lists:
        with stage("Judging the lists"):
            split["lists"] = lists.of_model(record, accounting.outcomes.label, schedule, has_date)
    if old:
        with stage("Comparing the two models"):
            outcomes = accounting.outcomes
            heading["against"] = compare_models(record, old, tables, as_of, top, per, outcomes, schedule)
    return heading | {"splits": {"saved": split}, "model_id": record.model_id}


def training_sums(study: Study, training: Students) -> ClassSums:
    """Make the class sums of a fold's `training` students, and refuse a fold that leaves nothing to learn."""
    sums = folds.class_sums(training, study.grid, study.settings.model.transform) if len(training) else None
    if sums is None or not sums.sums.any():
        raise IDiscError(
            "With a fold held out, no cohort has both classes and any events left to train on. There are "
            "too few students to cross-validate, or `students.person` names a column that groups many."
        )
    return sums


def is_judged_midway(settings: Settings) -> bool:
    """Tell whether the overall figures are for the middle of each course, before its leavers have gone."""
    return settings.students.exit is not None


def _make_folds(study: Study) -> tuple[list[Fold], list[str]]:
    """Find the patterns of each fold of both splits. Also return a note if cohorts could not be held out."""

    def make_fold(split: str, training: np.ndarray, test: np.ndarray) -> Fold:
        factorization = find_patterns(training_sums(study, study.sample.where(training)), study.options)
        return Fold(split, study.features(Basis.of(factorization)), training, test)

    by_cohort = []
    notes = []
    if study.settings.students.cohort:
        try:
            by_cohort = [make_fold("cohort", *masks) for masks in folds.by_cohort(study.sample)]
        except IDiscError:
            notes.append(
                "Whole cohorts could not be held out: without one of them, and the people in it, "
                "no cohort with both classes is left to train on."
            )
    return by_cohort + [make_fold("student", *masks) for masks in folds.by_student(study.sample)], notes


def _judge_every_horizon(
    log: Log, predictor: Predictor, outcomes: Outcomes
) -> tuple[tuple[list[JudgedSlice], Schedule], PassCounts]:
    """Score the students of `outcomes` at each horizon. Return the slices, their schedule, and the counts."""
    cohort_sizes: Counter[str] = Counter()
    for group in outcomes.groups:
        cohort_sizes[group.cohort] += group.students
    task = judging.JudgingTask(
        predictor=broadcast(log.spark, predictor),
        schedule=_schedule(log, predictor, outcomes),
        lag=log.lag,
        sliced_cohorts=_sliced_cohorts(log.settings, cohort_sizes),
    )
    work = partial(judging.judge_cohorts, task)
    with stage("Scoring every horizon"):
        rows = (
            map_cohorts(log, predictor.grid, work, from_arrow_schema(OUTCOME_SCHEMA), label=outcomes.label)
            .groupBy(*SLICE_COLUMNS, "bin")
            .agg(F.sum("positives").alias("positives"), F.sum("students").alias("students"))
            .groupBy(*SLICE_COLUMNS)
            .agg(F.collect_list(F.struct("bin", "positives", "students")).alias("bins"))
            .select(*SLICE_COLUMNS, "bins.bin", "bins.positives", "bins.students")
            .repartition("slicing")
            .mapInArrow(judge_collected_slices, "slicing string, slice string, head string, figures string")
            .collect()
        )
    counts = PassCounts.merged(row.slice for row in rows if row.slicing == PASS_COUNTS)
    judged = [
        JudgedSlice(row.slicing, row.slice, row.head, json.loads(row.figures))
        for row in rows
        if row.slicing != PASS_COUNTS
    ]
    return (judged, task.schedule), counts


def _schedule(log: Log, predictor: Predictor, outcomes: Outcomes) -> Schedule:
    """Make the schedule on which a saved model is judged, with a night for each of its horizons."""
    return Schedule(
        horizons=[horizon.periods for horizon in predictor.horizons],
        midway=is_judged_midway(log.settings),
        as_of=log.as_of,
        is_midterm=any(group.first_start < log.as_of < group.last_close for group in outcomes.groups),
        night_length=find_night_length(log),
    )


def _outcomes_known_by(log: Log) -> float:
    """Return the instant by which a course must have ended for its outcomes to be used: the end of the log.

    So a course that was running on the date given is judged too, if the log goes on to its end.
    """
    if log.settings.time is None:
        return log.as_of
    today = log.clock.until(None)
    with stage("Finding the log's end"):
        newest = find_end_of_log(log, today)
    return log.as_of if newest is None else max(log.as_of, min(newest + log.longest_lag, today))


def _sliced_cohorts(settings: Settings, sizes: Counter[str]) -> list[str]:
    """Name the cohorts that get figures of their own: the largest of those that are not too small.

    `sizes` counts the students by the name of their cohort.
    """
    if not settings.students.cohort:
        return []
    shown = [name for name, size in sizes.items() if size >= FEWEST_PEOPLE]
    return sorted(shown, key=lambda name: (-sizes[name], name))[:MOST_SLICES]


def _heading(
    kind: str, settings: Settings, grid: Grid, rows: RowAccounting, students: StudentAccounting
) -> Evaluation:
    """Make the keys that every evaluation starts with. `sample` is as if everyone were judged."""
    return {
        "kind": kind,
        "students": sum(students.classes),
        "sample": sum(students.classes),
        "unit": grid.unit,
        "overall_at": overall_time(settings, grid.unit),
        "rows": asdict(rows) | {"samples": {}},
    }


def _notes_on_groups(by: Sequence[str]) -> list[str]:
    return [GROUPS_ARE_NO_EXPERIMENT] if by else []


def _by_slicing(judged: Sequence[JudgedSlice], by: Sequence[str]) -> dict[str, Any]:
    """Arrange the slices as one split of the evaluation file.

    The keys are "by_horizon", "overall", "by_cohort", and "by" for the `by` columns. Each slice has its
    `students` and `positives`, and each head's metrics under the head's name. "by_over_term" has the figures
    of `judge_gaps`.
    """
    slicings: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for slicing, name, head, figures in sorted(judged, key=lambda row: row[:3]):
        if head in HEADS:
            of_slice = {key: value for key, value in figures.items() if key != "metrics"}
            slicings[slicing].setdefault(name, of_slice)[head] = figures["metrics"]
    return {
        "by_horizon": dict(sorted(slicings["horizon"].items(), key=lambda item: int(item[0]))),
        "overall": slicings["overall"].get(""),
        "by_cohort": slicings["cohort"],
        "by": {name: slicings[f"by{index}"] for index, name in enumerate(by)},
        "by_over_term": {
            name: _gaps_over_term(judged, f"term{index}", slicings[f"by{index}"])
            for index, name in enumerate(by)
        },
    }


def _gaps_over_term(judged: Sequence[JudgedSlice], slicing: str, shown: Collection[str]) -> dict[str, Any]:
    """Compare each of the `shown` groups of one `slicing` with its classmates, over all the horizons."""
    nights: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for row in judged:
        if row.slicing == slicing and row.slice in shown:
            nights[row.slice][row.head].append(row.sums_by_night())
    return judge_gaps(
        {
            group: {measure: np.vstack(sums) for measure, sums in measures.items()}
            for group, measures in nights.items()
        }
    )
