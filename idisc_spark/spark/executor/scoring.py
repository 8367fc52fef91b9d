"""Score whole cohorts, and lay out the results as Arrow columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from idisc_spark.core.grid import Grid
from idisc_spark.core.night import Night, Status, score_at
from idisc_spark.core.predict.list_facts import NO_TOPIC, ListFacts, list_facts
from idisc_spark.core.predict.predictor import Prediction, Predictor
from idisc_spark.core.predict.reasons import Explanation, Reasons
from idisc_spark.core.rows import take_rows
from idisc_spark.core.student_tensors import transformed, with_values
from idisc_spark.core.windows import Windows

from .cohorts import Cohorts, read_cohorts
from .night_counts import STATUS_NAMES, count_night
from .pass_counts import PASS_COUNTS, PassCounts

# A smaller contribution is only rounding, and is given as no reason.
_NEGLIGIBLE = 1e-12

_REASON = pa.struct([("name", pa.string()), ("contribution", pa.float64())])
# `report.lists.sentences` has a record for each of these two, which says what the fields mean.
_RISK = pa.struct(
    {
        "topic": pa.int32(),
        "figure": pa.float64(),
        "direction": pa.int8(),
        "median": pa.float64(),
        "safer_share": pa.float64(),
    }
)
_FACTS = pa.struct(
    {
        "risks": pa.list_(_RISK),
        "mean_probability": pa.float64(),
        # Events by period are float32 arrays as bytes, which Spark moves many times as fast as lists.
        "by_period": pa.binary(),
        "mean_by_period": pa.binary(),
        "start": pa.float64(),
        "step": pa.float64(),
        "counted_until": pa.float64(),
        "joined_late": pa.bool_(),
        "skipped": pa.int32(),
        "has_outrun": pa.bool_(),
        "has_end": pa.bool_(),
    }
)
COLUMN_TYPES = {
    "embedding": pa.list_(pa.float64()),
    "status": pa.string(),
    "horizon": pa.int32(),
    "events": pa.float64(),
    "course_running": pa.bool_(),
    "probability": pa.float64(),
    "base": pa.float64(),
    "reasons": pa.list_(_REASON),
    "_cohort": pa.string(),
    "_facts": _FACTS,
    PASS_COUNTS: pa.string(),
}
"""What `score_cohorts` can give. `_facts` holds the `ListFacts`, and PASS_COUNTS the task's `PassCounts`."""


@dataclass(frozen=True)
class ScoringTask:
    """What `score_cohorts` needs on an executor."""

    predictor: Any
    """A broadcast, whose `.value` is the `Predictor`."""
    as_of: float
    lag: float | None
    most_reasons: int | None
    """How many reasons each student gets, the largest first. None is all of them."""
    columns: list[str]
    """Those to give: carried columns of the roster, and keys of COLUMN_TYPES."""
    shown_grid: Grid
    """The model's grid with the names in `[display]`. A list counts values of one name together."""


def score_cohorts(task: ScoringTask, buckets: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield a row for each student. If PASS_COUNTS is asked for, one last row has only that."""
    predictor: Predictor = task.predictor.value
    reasons_after = cache(lambda periods: Reasons.of(predictor.features, periods))
    pass_counts = PassCounts()
    types = dict(COLUMN_TYPES)

    def noting_carried_types() -> Iterator[pa.RecordBatch]:
        """Pass the buckets on, noting the Arrow types of the carried columns for `as_rows`."""
        for batch in buckets:
            roster_fields = batch["roster"].type.value_type
            types.update({field.name: field.type for field in roster_fields if field.name.startswith("_")})
            yield batch

    def as_rows(columns: dict[str, pa.Array]) -> pa.RecordBatch:
        """Make a batch of `task.columns`, with nulls for those that `columns` lacks."""
        size = len(next(iter(columns.values())))
        arrays = [columns[name] if name in columns else pa.nulls(size, types[name]) for name in task.columns]
        return pa.record_batch(arrays, task.columns)

    for cohorts in read_cohorts(noting_carried_types(), predictor.grid, pass_counts):
        night = score_at(cohorts.students, predictor, task.as_of, task.lag)
        if PASS_COUNTS in task.columns:
            count_night(night, predictor, task.as_of, pass_counts)
        yield from map(as_rows, _columns_of_night(night, cohorts, task, reasons_after))
    if PASS_COUNTS in task.columns and (pass_counts.rows or pass_counts.students):
        yield as_rows({PASS_COUNTS: pa.array([pass_counts.to_json()])})


def _columns_of_night(
    night: Night[Prediction], cohorts: Cohorts, task: ScoringTask, reasons_after: Callable[[int], Reasons]
) -> Iterator[dict[str, pa.Array]]:
    """Yield the output's columns, first for the students who are not scored and then for each prediction."""
    predictor: Predictor = task.predictor.value
    features = predictor.features
    students = night.students
    of_everyone = cohorts.carried | {
        "status": pa.array(STATUS_NAMES).take(night.status),
        "horizon": pa.array(
            np.where(night.status == Status.SCORED, night.counted, night.elapsed), pa.int32()
        ),
        "events": pa.array(students.counts.sum(axis=1)),
        "course_running": pa.array(students.windows.is_running(task.as_of)),
        "_cohort": pa.array(students.cohort, pa.string()),
    }

    def of_rows(rows: np.ndarray, embedding: np.ndarray) -> dict[str, pa.Array]:
        """Take these students' columns that need no prediction, and add their `embedding`."""
        columns = {name: column.take(rows) for name, column in of_everyone.items() if name in task.columns}
        return columns | {
            "embedding": _lists(np.full(len(rows), embedding.shape[1]), pa.array(embedding.ravel()))
        }

    unscored = np.flatnonzero(night.status != Status.SCORED)
    if len(unscored):
        yield of_rows(unscored, features.embed(students.counts[unscored, :]))

    for rows, horizon, activity, inputs in night.predictions:
        elapsed = int(night.elapsed[rows[0]])
        if elapsed != activity.periods:
            # The head saw the course as if it had paused, but what is said of a student follows the calendar.
            activity = features.activity(students.take(rows), elapsed)
        reasons = reasons_after(elapsed)
        explanation = reasons.explain(horizon, inputs, activity)
        columns = of_rows(rows, activity.embedding) | {
            "probability": pa.array(explanation.probability),
            "base": pa.array(explanation.base),
            "reasons": _reasons_column(explanation, reasons, task.most_reasons),
        }
        if "_facts" not in task.columns:
            yield columns
            continue
        scored = students.take(rows)
        skipped = elapsed - int(night.counted[rows[0]])
        for chunk, facts in list_facts(scored, horizon, reasons, explanation, task.shown_grid):
            facts_column = _facts_column(facts, take_rows(scored.windows, chunk), skipped, task)
            yield {name: column[chunk] for name, column in columns.items()} | {"_facts": facts_column}


def _reasons_column(explanation: Explanation, reasons: Reasons, most: int | None) -> pa.Array:
    """List each student's `most` largest reasons by absolute size, as (name, contribution to log-odds).

    With None, all are listed.
    """
    order = np.argsort(-np.abs(explanation.contributions), axis=1)[:, :most]
    contributions = np.take_along_axis(explanation.contributions, order, axis=1)
    wordings = np.take_along_axis(explanation.wordings, order, axis=1)
    is_shown = np.abs(contributions) > _NEGLIGIBLE
    fields = [pa.array(reasons.names).take(wordings[is_shown]), pa.array(contributions[is_shown])]
    return _lists(is_shown.sum(axis=1), pa.StructArray.from_arrays(fields, fields=list(_REASON)))


def _facts_column(facts: ListFacts, windows: Windows, skipped: int, task: ScoringTask) -> pa.Array:
    """Pack the `facts` of the students with these `windows`, who sat out `skipped` periods, as `_FACTS`."""
    students, periods = facts.by_period.shape
    is_risk = facts.risks.topic != NO_TOPIC
    risks = _structs({name: values[is_risk] for name, values in facts.risks._asdict().items()}, _RISK)
    fields = {
        "risks": _lists(is_risk.sum(axis=1), risks),
        "mean_probability": facts.mean_probability,
        "by_period": [row.tobytes() for row in facts.by_period.astype(np.float32)],
        "mean_by_period": [row.tobytes() for row in facts.mean_by_period.astype(np.float32)],
        "start": windows.start,
        "step": windows.step,
        "counted_until": windows.end_of_period(np.full(students, periods)),
        "joined_late": windows.lateness > 0,
        "skipped": np.full(students, skipped),
        "has_outrun": windows.has_outrun(task.as_of, task.predictor.value.grid.periods),
        "has_end": ~np.isnan(windows.end),
    }
    return _structs(fields, _FACTS)


def _structs(values: dict[str, Any], kind: pa.StructType) -> pa.Array:
    """Make an array of structs of this `kind`, from the `values` of each of its fields."""
    arrays = [pa.array(values[field.name], field.type) for field in kind]
    return pa.StructArray.from_arrays(arrays, fields=list(kind))


def list_cells(
    grid: Grid, as_of: float, columns: list[str], buckets: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield each student's carried columns, `horizon`, non-zero `cells` and their `counts`.

    `horizon` is the periods complete by `as_of`, `cells` are flat row-major indices in the grid, and `counts`
    are before the transform. Only `columns` are given, in that order.
    """
    for students, _, carried in read_cohorts(buckets, grid, PassCounts()):
        lengths = np.diff(students.counts.indptr)
        tensors = {
            "horizon": pa.array(students.windows.periods_complete(as_of), pa.int32()),
            "cells": _lists(lengths, pa.array(students.counts.indices, pa.int32())),
            "counts": _lists(lengths, pa.array(students.counts.data)),
        }
        yield pa.RecordBatch.from_pydict(carried | tensors).select(columns)


def compare_with_pattern(
    features: Any, pattern: int, columns: list[str], buckets: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield each student's carried columns, `events`, and `similarity`: their tensor's cosine with a pattern.

    `features` is a broadcast of the model's `Features`, and `pattern` an index into their basis.
    """
    grid = features.value.grid
    for students, _, carried in read_cohorts(buckets, grid, PassCounts()):
        tensors = transformed(students.counts, features.value.transform)
        norms = np.sqrt(with_values(tensors, np.square(tensors.data)).sum(axis=1))
        projections = features.value.project(students.counts)[:, pattern]
        likeness = {
            "similarity": projections / np.where(norms > 0, norms, 1),
            "events": students.counts.sum(axis=1),
        }
        yield pa.RecordBatch.from_pydict(carried | likeness).select(columns)


def _lists(lengths: np.ndarray, values: pa.Array) -> pa.Array:
    """Cut `values` into consecutive lists of these `lengths`."""
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values)
