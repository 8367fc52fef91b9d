"""A night: how far each student has come, which periods count, their status, and their prediction.

The score job, the evaluation of a saved model, the replay of lists and cross-validation all call `score_at`,
so they cannot differ in these rules.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Generic, Protocol, TypeVar

import numpy as np

from .coverage import Norms
from .feed import Feed, judge_feed
from .grid import Grid
from .predict.classmates import joined_on_time
from .predict.predictor import HorizonBatch
from .student_tensors import cut
from .students import Students
from .windows import Instants

Predicted = TypeVar("Predicted", covariant=True)


class Status(IntEnum):
    """Whether a student is scored on a night. The scores' column `status` has these names in lower case."""

    SCORED = 0
    NOT_STARTED = 1
    LEFT = 2
    NO_DATA = 3


class Model(Protocol[Predicted]):
    """What `score_at` needs of a model. It is a `Predictor`, or in cross-validation one for each fold."""

    @property
    def grid(self) -> Grid: ...

    @property
    def norms(self) -> Norms | None: ...

    @property
    def uses_classmates(self) -> bool: ...

    def predict(self, batch: HorizonBatch) -> Predicted: ...


@dataclass(frozen=True)
class Night(Generic[Predicted]):
    """Some students on one night. Each array has shape (students,)."""

    students: Students
    """With only the events of their complete periods."""
    elapsed: np.ndarray
    """How many periods each student has completed."""
    counted: np.ndarray
    """How many of those count, without the periods that the student's cohort sat out."""
    status: np.ndarray
    feed: Feed
    predictions: list[Predicted]
    """One for each set of scored students who have the same `elapsed` and `counted`."""


def score_at(
    students: Students,
    model: Model[Predicted],
    now: Instants,
    lag: float | None,
    wanted: np.ndarray | None = None,
) -> Night[Predicted]:
    """Score whole cohorts of students as they stand at `now`, using no later event.

    `lag` is how long a feed may be silent, or None for one step. With the mask `wanted`, only those students
    get a prediction, although the others still count as classmates and towards their cohort's feed.
    """
    grid = model.grid
    elapsed = students.windows.periods_complete(now)
    students = replace(students, counts=cut(students.counts, grid, elapsed))

    feed = judge_feed(students, elapsed, grid, model.norms, lag)
    status = np.select(
        [students.windows.has_left(now), elapsed == 0, feed.broken],
        [Status.LEFT, Status.NOT_STARTED, Status.NO_DATA],
        Status.SCORED,
    )
    counted = np.where(feed.broken, 0, elapsed - feed.skipped_among(elapsed))
    paused = feed.without_skipped_periods(students, elapsed, grid)

    # A student is a classmate at each horizon that they have reached while still enrolled.
    classmate_until = np.zeros(len(students), int)
    if model.uses_classmates:
        classmate_until = np.minimum(counted, paused.windows.periods_enrolled) * joined_on_time(students)

    is_predicted = status == Status.SCORED
    if wanted is not None:
        is_predicted &= wanted
    progress = elapsed * (grid.periods + 1) + counted
    predictions = []
    for shared_progress in np.unique(progress[is_predicted]):
        in_batch = is_predicted & (progress == shared_progress)
        rows = np.flatnonzero(in_batch)
        periods = int(counted[rows[0]])
        is_classmate = (classmate_until >= periods) & students.with_cohorts_of(in_batch)
        needed = in_batch | is_classmate
        batch = HorizonBatch(rows, periods, paused.where(needed), in_batch[needed], is_classmate[needed])
        predictions.append(model.predict(batch))
    return Night(students, elapsed, counted, status, feed, predictions)
