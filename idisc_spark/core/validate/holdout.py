"""Cross-validation: score each fold's test students with heads that its training students made."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import chain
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
    thread_pool,
    trainable_horizons,
)
from idisc_spark.core.student_tensors import cut, transformed
from idisc_spark.core.students import Students

from .nights import Schedule


@dataclass(frozen=True)
class Fold:
    """One fold of a cross-validation: who is trained on, who is tested, and the patterns found for it."""

    split: str
    """The way of splitting that it belongs to: "cohort" or "student"."""
    features: Features
    """Folds differ in their patterns, and in no other input."""
    training: np.ndarray
    test: np.ndarray
    """Two masks of the sample."""


class HeldOut(NamedTuple):
    """One fold's predictions for some of its test students."""

    split: str
    rows: np.ndarray
    log_odds: dict[str, np.ndarray]
    """By head."""

    @staticmethod
    def joined(predictions: "list[HeldOut]") -> "HeldOut":
        """Join the predictions of the folds of one split."""
        first = predictions[0]
        log_odds = {
            head: np.concatenate([one.log_odds[head] for one in predictions]) for head in first.log_odds
        }
        return HeldOut(first.split, np.concatenate([one.rows for one in predictions]), log_odds)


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
    heads: dict[int, Future[list[Horizon]]] = {periods: Future() for periods in schedule.horizons}

    def train_and_score(periods: int) -> list[HeldOut]:
        """Train every fold's heads for one horizon, publish them in `heads`, and score that night."""
        try:
            at_risk = windows.periods_enrolled >= periods
            inputs = _FoldInputs(folds, sample, periods, periods, at_risk & is_on_time)
            heads[periods].set_result(_train(folds, inputs, at_risk, periods == schedule.horizons[-1]))
        finally:
            heads[periods].cancel()  # If training failed, later horizons must not wait for it.
        now, is_reached = schedule.at_horizon(windows, periods, windows.start)
        return score(_FoldModels(folds, norms, heads, inputs), now, is_reached & sample.is_labelled)

    def score(models: _FoldModels, now: np.ndarray, wanted: np.ndarray) -> list[HeldOut]:
        return list(chain.from_iterable(score_at(sample, models, now, lag, wanted).predictions))

    # A night can need the heads of an earlier horizon, so the horizons are started in order.
    with thread_pool() as pool:
        yield from zip(schedule.horizons, pool.map(train_and_score, schedule.horizons), strict=True)
    overall_night = schedule.overall_night(windows, windows.start)
    yield None, score(_FoldModels(folds, norms, heads, None), overall_night, sample.is_labelled)


class _FoldInputs:
    """Some students' inputs after `periods`, for every fold. What no pattern enters is measured once."""

    def __init__(
        self, folds: list[Fold], students: Students, periods: int, head_periods: int, is_classmate: np.ndarray
    ) -> None:
        self.periods = periods
        features = folds[0].features
        self.students = replace(students, counts=cut(students.counts, features.grid, periods))
        shared = replace(features, inputs=features.inputs[len(features.basis) :])
        activity = shared.activity(self.students, periods)
        self._shared = shared.measure(activity, head_periods).astype(np.float32)
        self._shared_classmates = Classmates.among(self._shared, students, is_classmate)

        tensors = transformed(self.students.counts, features.transform)
        self._patterns = []
        for fold in folds:
            embedding = replace(fold.features, transform="none").embed(tensors)
            patterns = pattern_inputs(embedding.astype(np.float32, order="F"))
            self._patterns.append((patterns, self._shared_classmates.sums_of(patterns)))

    def of_fold(self, index: int, rows: np.ndarray) -> tuple[np.ndarray, Classmates]:
        """Return one fold's inputs for some students, as (inputs, rows), and its sums over classmates."""
        patterns, pattern_sums = self._patterns[index]
        measured = np.vstack([patterns.take(rows, axis=1), self._shared.take(rows, axis=1)])
        sums = np.vstack([pattern_sums, self._shared_classmates.sums])
        return measured, replace(self._shared_classmates, sums=sums)


def _train(
    folds: list[Fold], inputs: _FoldInputs, at_risk: np.ndarray, is_last_horizon: bool
) -> list[Horizon]:
    """Train each fold's heads for the horizon of `inputs`, on its training students who are `at_risk`."""
    trained = []
    for index, fold in enumerate(folds):
        rows = np.flatnonzero(enough_for_a_head(fold.training & at_risk, is_last_horizon))
        measured, classmates = inputs.of_fold(index, rows)
        trained.append(
            fit_horizon(fold.features, inputs.periods, inputs.students, measured, classmates, rows)
        )
    return trained


@dataclass(frozen=True)
class _FoldModels:
    """All the folds as one model for `score_at`. A student is scored by the folds that left them out."""

    folds: list[Fold]
    norms: Norms | None
    heads: dict[int, Future[list[Horizon]]]
    """By horizon, the heads of each fold."""
    sample_inputs: _FoldInputs | None
    """The whole sample's inputs at tonight's horizon. They serve any batch that has skipped no period."""

    @property
    def grid(self) -> Grid:
        return self.folds[0].features.grid

    @property
    def uses_classmates(self) -> bool:
        return bool(self.folds[0].features.relative.any())

    def predict(self, batch: HorizonBatch) -> list[HeldOut]:
        """Give each fold's predictions for its test students among those to be scored in `batch`."""
        head_periods = nearest_horizon(self.heads, batch.periods)
        if self.sample_inputs and self.sample_inputs.periods == batch.periods:
            inputs = self.sample_inputs
            columns = batch.rows
        else:
            inputs = _FoldInputs(self.folds, batch.students, batch.periods, head_periods, batch.is_classmate)
            columns = np.flatnonzero(batch.is_scored)
        predictions = []
        for index, (fold, horizon) in enumerate(
            zip(self.folds, self.heads[head_periods].result(), strict=True)
        ):
            is_test = fold.test[batch.rows]
            measured, classmates = inputs.of_fold(index, columns[is_test])
            head_inputs = classmates.head_inputs(measured, columns[is_test], fold.features, horizon)
            log_odds = {name: head.log_odds(head_inputs) for name, head in horizon.heads.items()}
            predictions.append(HeldOut(fold.split, batch.rows[is_test], log_odds))
        return predictions
