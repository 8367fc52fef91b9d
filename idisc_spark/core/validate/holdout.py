"""Cross-validation: score each fold's test students with heads that its training students made."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from idisc_spark.core.coverage import Norms
from idisc_spark.core.grid import Grid
from idisc_spark.core.night import score_at
from idisc_spark.core.predict.classmates import Classmates, joined_on_time
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.head import Horizon
from idisc_spark.core.predict.inputs import pattern_inputs
from idisc_spark.core.predict.predictor import HorizonBatch, nearest_horizon
from idisc_spark.core.predict.training import (
    enough_for_a_head,
    fit_horizon,
    map_in_threads,
    trainable_horizons,
)
from idisc_spark.core.student_tensors import cut
from idisc_spark.core.students import Students

from .nights import Schedule


@dataclass(frozen=True)
class Fold:
    split: str
    """The way of splitting that it belongs to: "cohort" or "student"."""
    features: Features
    """Folds differ in their patterns, and in no other input."""
    training: np.ndarray
    test: np.ndarray
    """Two masks of the sample."""
    horizons: list[Horizon] = field(default_factory=list)
    """Its heads, which `held_out` adds one horizon after another."""


class HeldOut(NamedTuple):
    """One fold's predictions for some of its test students."""

    split: str
    rows: np.ndarray
    log_odds: dict[str, np.ndarray]
    """By head."""


def shared_horizons(sample: Students, folds: list[Fold]) -> list[int]:
    """List the horizons at which every fold has both classes to train on."""
    periods_enrolled = sample.windows.periods_enrolled
    by_fold = [
        trainable_horizons(periods_enrolled[fold.training], sample.label[fold.training]) for fold in folds
    ]
    return min(by_fold, key=max)


def held_out(
    sample: Students, folds: list[Fold], schedule: Schedule, norms: Norms | None, lag: float | None
) -> Iterator[tuple[int | None, list[HeldOut]]]:
    """Train each fold's heads, and yield each horizon with the predictions for the test students then.

    The last item has the horizon None, and holds each student once, for the overall figures. A late joiner's
    horizons are counted from joining, so that each horizon needs the students to be measured only once.
    """
    windows = sample.windows
    is_on_time = joined_on_time(sample)
    for periods in schedule.horizons:
        at_risk = windows.periods_enrolled >= periods
        inputs = _FoldInputs(folds, sample, periods, periods, at_risk & is_on_time)
        _train(folds, inputs, at_risk, periods == schedule.horizons[-1])
        now, is_reached = schedule.at_horizon(windows, periods, windows.start)
        night = score_at(sample, _FoldModels(folds, norms, inputs), now, lag, is_reached & sample.is_labelled)
        yield periods, [prediction for batch in night.predictions for prediction in batch]
    now = schedule.overall_night(windows, windows.start)
    night = score_at(sample, _FoldModels(folds, norms, None), now, lag, sample.is_labelled)
    yield None, [prediction for batch in night.predictions for prediction in batch]


class _FoldInputs:
    """Some students' inputs after `periods`, for every fold. What no pattern enters is measured once."""

    def __init__(
        self, folds: list[Fold], students: Students, periods: int, head_periods: int, is_classmate: np.ndarray
    ) -> None:
        self.periods = periods
        features = folds[0].features
        self.students = replace(students, counts=cut(students.counts, features.grid, periods))
        shared = replace(features, inputs=features.inputs[len(features.basis) :])
        self._shared = shared.measure(shared.activity(self.students, periods), head_periods).astype(
            np.float32
        )
        self._shared_classmates = Classmates.among(self._shared, students, is_classmate)

        def measure_patterns(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
            patterns = pattern_inputs(fold.features.embed(self.students.counts)).astype(np.float32, order="C")
            return patterns, self._shared_classmates.sums_of(patterns)

        self._patterns = map_in_threads(measure_patterns, folds)

    def of_fold(self, index: int) -> tuple[np.ndarray, Classmates]:
        """Return one fold's inputs, of shape (inputs, students), and their sums over classmates."""
        patterns, pattern_sums = self._patterns[index]
        sums = np.vstack([pattern_sums, self._shared_classmates.sums])
        return np.vstack([patterns, self._shared]), replace(self._shared_classmates, sums=sums)


def _train(folds: list[Fold], inputs: _FoldInputs, at_risk: np.ndarray, is_last_horizon: bool) -> None:
    """Add the heads of one more horizon to each fold."""

    def train(index: int) -> None:
        fold = folds[index]
        rows = np.flatnonzero(enough_for_a_head(fold.training & at_risk, is_last_horizon))
        measured, classmates = inputs.of_fold(index)
        fold.horizons.append(
            fit_horizon(fold.features, inputs.periods, inputs.students, measured, classmates, rows)
        )

    map_in_threads(train, range(len(folds)))


@dataclass(frozen=True)
class _FoldModels:
    """All the folds as one model for `score_at`, in which a student is scored by the folds that left them out."""

    folds: list[Fold]
    norms: Norms | None
    sample_inputs: _FoldInputs | None
    """The whole sample's inputs at tonight's horizon. They serve any batch that has skipped no period."""

    @property
    def grid(self) -> Grid:
        return self.folds[0].features.grid

    @property
    def uses_classmates(self) -> bool:
        return bool(self.folds[0].features.relative.any())

    def predict(self, batch: HorizonBatch) -> list[HeldOut]:
        horizons = [horizon.periods for horizon in self.folds[0].horizons]
        nearest = nearest_horizon(horizons, batch.periods)
        if self.sample_inputs and self.sample_inputs.periods == batch.periods:
            inputs, columns = self.sample_inputs, batch.rows
        else:
            inputs = _FoldInputs(
                self.folds, batch.students, batch.periods, horizons[nearest], batch.is_classmate
            )
            columns = np.flatnonzero(batch.is_scored)

        def predict_fold(index: int) -> HeldOut:
            fold = self.folds[index]
            horizon = fold.horizons[nearest]
            is_test = fold.test[batch.rows]
            measured, classmates = inputs.of_fold(index)
            head_inputs = classmates.head_inputs(measured, columns[is_test], fold.features, horizon)
            log_odds = {name: head.log_odds(head_inputs) for name, head in horizon.heads.items()}
            return HeldOut(fold.split, batch.rows[is_test], log_odds)

        return map_in_threads(predict_fold, range(len(self.folds)))
