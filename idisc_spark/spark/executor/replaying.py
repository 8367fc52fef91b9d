"""Replay a term's nights, giving a row for each student who could have been listed on each."""

import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.students import Students
from idisc_spark.core.validate.nights import Schedule, log_odds_on
from idisc_spark.core.validate.paired import PairedStudents, compare_paired
from idisc_spark.core.windows import Windows

from .cohorts import read_cohorts
from .pass_counts import PassCounts

REPLAY_SCHEMA = pa.schema(
    [
        ("as_of", pa.int64()),  # The night's number, in order of time.
        ("student_hash", pa.int64()),
        ("probability", pa.float64()),
        ("course_running", pa.bool_()),
        ("is_on_date", pa.bool_()),  # Whether the night is the date that the user gave.
        ("horizon", pa.int64()),  # The horizon that the student's course reached that night, or 0.
        ("is_overall", pa.bool_()),  # Whether this is the student's one night for the overall figures.
        ("periods_to_exit", pa.float64()),  # Null for a student who never withdraws.
    ]
)


@dataclass(frozen=True)
class ReplayTask:
    """Which nights an executor is to replay."""

    schedule: Schedule
    nights: list[float]
    """Those on which some course reaches a horizon, in order."""
    includes_date: bool
    """Whether the list of the schedule's `as_of` is replayed too, after all the others."""
    includes_last_night: bool = False
    """Whether a course is also scored on the night of its last horizon, when it is no longer running."""


class HeldOutProbabilities(NamedTuple):
    """What cross-validation predicted for some students."""

    student_hash: np.ndarray
    windows: Windows
    probabilities: np.ndarray
    """Of shape (students, horizons). NaN where the student was not scored."""


def replay_model(
    task: ReplayTask, predictor: Any, lag: float | None, buckets: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Score whole cohorts on each night with a broadcast `predictor`, as the score job would have."""
    for students, _, _ in read_cohorts(buckets, predictor.value.grid, PassCounts()):
        probabilities_at = partial(_model_probabilities, students, predictor.value, lag)
        yield from _replay(task, students.student_hash, students.windows, probabilities_at)


def replay_held_out(task: ReplayTask, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield REPLAY_SCHEMA rows for each night, from a column `payload` of pickled `HeldOutProbabilities`.

    On each night a student has the probability of the last horizon that they have reached.
    """
    for batch in batches:
        for payload in batch["payload"]:
            held_out: HeldOutProbabilities = pickle.loads(payload.as_py())
            probabilities_at = partial(_held_out_probabilities, held_out, task.schedule.horizons)
            yield from _replay(task, held_out.student_hash, held_out.windows, probabilities_at)


def compare_collected(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Replace each `slice`'s list of `students` by its `figures`: `compare_paired` as JSON, or null."""
    for batch in batches:
        figures = []
        for students in batch["students"]:
            columns = (column.to_numpy(zero_copy_only=False) for column in students.values.flatten())
            compared = compare_paired(PairedStudents(*columns))
            figures.append(json.dumps(compared) if compared else None)
        yield pa.RecordBatch.from_pydict({"slice": batch["slice"], "figures": pa.array(figures, pa.string())})


def _replay(
    task: ReplayTask,
    student_hash: np.ndarray,
    windows: Windows,
    probabilities_at: Callable[[float, np.ndarray], np.ndarray],
) -> Iterator[pa.RecordBatch]:
    """Yield a REPLAY_SCHEMA row for each student who is scored on each night.

    Only running courses count, except on the date that the user gave. `probabilities_at(now, wanted)` gives a
    probability for each student, or NaN for one who is not scored.
    """
    schedule = task.schedule
    overall_horizon = schedule.overall_list_horizon(windows)
    nights = [*task.nights, schedule.as_of] if task.includes_date else task.nights
    for number, now in enumerate(nights):
        is_on_date = number == len(task.nights)
        is_running = windows.is_running(now)
        horizon = (
            np.zeros(len(student_hash), int) if is_on_date else schedule.horizon_reached_on(windows, now)
        )
        has_just_ended = task.includes_last_night & (horizon == windows.periods_until_close(windows.origin))
        wanted = (is_running | is_on_date | has_just_ended) & (windows.periods_complete(now) > 0)
        if not wanted.any():
            continue
        probability = probabilities_at(now, wanted)
        is_overall = np.full(len(wanted), is_on_date) if schedule.is_midterm else horizon == overall_horizon
        columns = {
            "as_of": np.full(len(wanted), number),
            "student_hash": student_hash,
            "probability": probability,
            "course_running": is_running,
            "is_on_date": np.full(len(wanted), is_on_date),
            "horizon": horizon,
            "is_overall": is_overall,
            "periods_to_exit": pa.array((windows.exit - now) / windows.step, mask=~windows.withdraws),
        }
        yield pa.RecordBatch.from_pydict(columns, REPLAY_SCHEMA).filter(wanted & ~np.isnan(probability))


def _model_probabilities(
    students: Students, predictor: Predictor, lag: float | None, now: float, wanted: np.ndarray
) -> np.ndarray:
    """Score the `wanted` students at `now`: (students,), with NaN for the rest and for the unscored."""
    return expit(log_odds_on(now, students, wanted, predictor, lag)["model"])


def _held_out_probabilities(
    held_out: HeldOutProbabilities, horizons: list[int], now: float, wanted: np.ndarray
) -> np.ndarray:
    """Look up each student's probability at the last horizon that they have reached by `now`."""
    last_reached = np.searchsorted(horizons, held_out.windows.periods_complete(now), side="right") - 1
    probabilities = held_out.probabilities[np.arange(len(wanted)), last_reached]
    return np.where(held_out.windows.has_left(now), np.nan, probabilities)
