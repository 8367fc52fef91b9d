"""Judge a saved model at every horizon, on whole cohorts whose outcomes are known."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from idisc_spark.core.feed import judge_feed
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.students import Students
from idisc_spark.core.validate.nights import Schedule, log_odds_on
from idisc_spark.core.validate.outcomes import (
    BIN_COLUMNS,
    OUTCOME_SCHEMA,
    count_outcomes,
)

from .cohorts import read_cohorts
from .pass_counts import PASS_COUNTS, PassCounts
from .summing import count_labelled


@dataclass(frozen=True)
class JudgingTask:
    """What `judge_cohorts` needs on an executor."""

    predictor: Any
    """A broadcast, whose `.value` is the `Predictor`."""
    schedule: Schedule
    lag: float | None
    sliced_cohorts: list[str]
    """The cohorts that get figures of their own."""


def judge_cohorts(task: JudgingTask, buckets: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Score the labelled students on the night that their course reached each horizon, and count outcomes.

    The rows have OUTCOME_SCHEMA. The last has the slicing PASS_COUNTS, and the task's counts as its slice.
    """
    predictor: Predictor = task.predictor.value
    schedule = task.schedule
    pass_counts = PassCounts()
    for cohorts in read_cohorts(buckets, predictor.grid, pass_counts):
        students = cohorts.students
        log_odds = _log_odds_by_horizon(students, task)
        is_scored = ~np.isnan(log_odds["model"])
        for index, horizon in enumerate([*schedule.horizons, None]):
            rows = np.flatnonzero(is_scored[index])
            by_head = {head: values[index, rows] for head, values in log_odds.items()}
            yield from count_outcomes(students, rows, by_head, horizon, task.sliced_cohorts).to_batches()

        elapsed = students.windows.periods_complete(schedule.as_of)
        is_broken = judge_feed(students, elapsed, predictor.grid, predictor.norms, task.lag).broken
        count_labelled(cohorts, elapsed, is_broken & ~is_scored.any(axis=0), pass_counts)

    # The id keeps two tasks' equal counts from being grouped into one row.
    last_row: dict[str, object] = {
        "slicing": PASS_COUNTS,
        "slice": pass_counts.to_json(),
        "head": uuid.uuid4().hex,
    }
    last_row |= dict.fromkeys(BIN_COLUMNS, 0)
    yield pa.RecordBatch.from_pylist([last_row], OUTCOME_SCHEMA)


def _log_odds_by_horizon(students: Students, task: JudgingTask) -> dict[str, np.ndarray]:
    """Score each labelled student on the night of each horizon, and on their night for the overall figures.

    The result is by the name of the head. Each array has shape (horizons + 1, students), with the overall
    night last, and NaN where the student was not scored.
    """
    predictor: Predictor = task.predictor.value
    windows = students.windows
    nights = []
    for horizon in task.schedule.horizons:
        night, is_reached = task.schedule.at_horizon(windows, horizon, windows.origin)
        nights.append(np.where(is_reached, night, np.nan))
    nights.append(task.schedule.overall_night(windows, windows.origin))
    night_of = np.where(students.is_labelled, nights, np.nan)

    log_odds = {head: np.full(night_of.shape, np.nan) for head in predictor.horizons[0].heads}
    for night in np.unique(night_of[~np.isnan(night_of)]):
        is_tonight = night_of == night
        for head, values in log_odds_on(night, students, is_tonight.any(axis=0), predictor, task.lag).items():
            np.copyto(log_odds[head], values, where=is_tonight)
    return log_odds
