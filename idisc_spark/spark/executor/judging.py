"""Judge a saved model at every horizon, on whole cohorts whose outcomes are known."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from idisc_spark.core.feed import judge_feed
from idisc_spark.core.night import score_at
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.validate.nights import Schedule
from idisc_spark.core.validate.outcomes import (
    BIN_COLUMNS,
    OUTCOME_SCHEMA,
    SLICE_COLUMNS,
    count_outcomes,
    judge_bins,
)

from .cohorts import read_cohorts
from .pass_counts import PASS_COUNTS, PassCounts
from .summing import count_labelled


@dataclass(frozen=True)
class JudgingTask:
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
        windows = students.windows
        was_scored = np.zeros(len(students), bool)
        for horizon in [*schedule.horizons, None]:
            if horizon is None:
                now = schedule.overall_night(windows, windows.origin)
                is_reached = np.ones(len(students), bool)
            else:
                now, is_reached = schedule.at_horizon(windows, horizon, windows.origin)
            is_judged = students.is_labelled & is_reached
            if not is_judged.any():
                continue
            for prediction in score_at(students, predictor, now, task.lag, is_judged).predictions:
                was_scored[prediction.rows] = True
                outcomes = count_outcomes(
                    students, prediction.rows, prediction.log_odds(), horizon, task.sliced_cohorts
                )
                yield from outcomes.to_batches()

        elapsed = windows.periods_complete(schedule.as_of)
        is_broken = judge_feed(students, elapsed, predictor.grid, predictor.norms, task.lag).broken
        count_labelled(cohorts, elapsed, is_broken & ~was_scored, pass_counts)

    last_row = {"slicing": PASS_COUNTS, "slice": pass_counts.to_json(), "head": ""} | dict.fromkeys(
        BIN_COLUMNS, 0
    )
    yield pa.RecordBatch.from_pylist([last_row], OUTCOME_SCHEMA)


def judge_collected_bins(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Replace each slice's lists of bins and counts by its `figures` as JSON, so the driver gets no bins."""
    for batch in batches:
        figures = []
        for row, slicing in enumerate(batch["slicing"].to_pylist()):
            bins = [batch[name][row].values.to_numpy() for name in BIN_COLUMNS]
            figures.append(None if slicing == PASS_COUNTS else json.dumps(judge_bins(*bins)))
        columns = {name: batch[name] for name in SLICE_COLUMNS}
        yield pa.RecordBatch.from_pydict(columns | {"figures": pa.array(figures, pa.string())})
