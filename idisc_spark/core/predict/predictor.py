"""What executors receive: all that is needed to judge a feed, and to score and explain its students."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from idisc_spark.core.coverage import Norms
from idisc_spark.core.grid import Grid
from idisc_spark.core.rows import take_rows
from idisc_spark.core.students import Students

from .activity import Activity
from .classmates import Classmates
from .features import Features
from .head import Horizon


class HorizonBatch(NamedTuple):
    """Students who are to be scored after the same number of periods, together with their classmates."""

    rows: np.ndarray
    """The row numbers of those to be scored, among all of the night's students."""
    periods: int
    students: Students
    """Those to be scored and their classmates, without the periods that count for nothing."""
    is_scored: np.ndarray
    is_classmate: np.ndarray
    """Two masks of `students`."""


class Prediction(NamedTuple):
    """What a model made of the scored students of one `HorizonBatch`."""

    rows: np.ndarray
    horizon: Horizon
    activity: Activity
    inputs: np.ndarray
    """What the heads see, of shape (inputs, students)."""

    def log_odds(self) -> dict[str, np.ndarray]:
        """Return the students' log-odds from each head: the model, and the baselines."""
        return {name: head.log_odds(self.inputs) for name, head in self.horizon.heads.items()}


@dataclass(frozen=True)
class Predictor:
    """The heads of every horizon, with the features that they see and the norms for judging a feed."""

    features: Features
    horizons: list[Horizon]
    norms: Norms | None
    """None in a model of format 1, and in one of very few students."""

    @property
    def grid(self) -> Grid:
        return self.features.grid

    @property
    def uses_classmates(self) -> bool:
        return bool(self.features.relative.any())

    def at(self, periods: int) -> Horizon:
        """Return the horizon whose heads score a student after that many `periods`: the nearest by ratio."""
        by_periods = {horizon.periods: horizon for horizon in self.horizons}
        return by_periods[nearest_horizon(by_periods, periods)]

    def predict(self, batch: HorizonBatch) -> Prediction:
        """Work out what the heads see of a batch's scored students, each beside their classmates."""
        horizon = self.at(batch.periods)
        activity = self.features.activity(batch.students, batch.periods)
        measured = self.features.measure(activity, horizon.periods)
        classmates = Classmates.among(measured, batch.students, batch.is_classmate)
        scored = np.flatnonzero(batch.is_scored)
        inputs = classmates.head_inputs(measured.take(scored, axis=1), scored, self.features, horizon)
        if not batch.is_scored.all():
            activity = take_rows(activity, scored)
        return Prediction(batch.rows, horizon, activity, inputs)


def nearest_horizon(horizons: Iterable[int], periods: int) -> int:
    """Return the horizon whose ratio to `periods` is nearest to 1."""
    return min(horizons, key=lambda horizon: abs(log(horizon / periods)))
