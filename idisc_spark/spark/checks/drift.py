"""How far tonight's embeddings are from those that the heads were trained on."""

from collections import Counter

import numpy as np

from idisc_spark.core.wording import describe
from idisc_spark.records.model import Record
from idisc_spark.records.run import Drift, UnusualCohort
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.thresholds import (
    FEWEST_PEOPLE,
    SMALLEST_TYPICAL_COHORT,
    UNUSUAL_SHIFT,
    UNUSUAL_STANDARD_ERRORS,
)

_NO_SPREAD = 1e-12
_MOST_RECORDED_COHORTS = 100


def drift_by_horizon(record: Record, counts: PassCounts) -> list[Drift]:
    """Work out, for each horizon with enough students, how far each pattern's mean is from training's."""
    students: Counter[int] = Counter()
    sums: dict[int, np.ndarray] = {}
    for (cohort, periods), size in counts.scored.items():
        students[periods] += size
        sums[periods] = sums.get(periods, 0) + counts.pattern_sums[cohort, periods]
    drifts = []
    for periods in sorted(students):
        if students[periods] >= FEWEST_PEOPLE:
            shifts, _ = _shifts(record, periods, sums[periods] / students[periods])
            by_pattern = {
                pattern.name: None if np.isnan(shift) else round(float(shift), 3)
                for pattern, shift in zip(record.patterns, shifts, strict=True)
            }
            drifts.append(Drift(periods, students[periods], by_pattern))
    return drifts


def unusual_cohorts(record: Record, counts: PassCounts) -> list[UnusualCohort]:
    """List the cohorts that lie beyond all those of training, the furthest first, each with that pattern."""
    features = record.predictor.features
    outliers = []
    for (cohort, periods), students in counts.scored.items():
        if cohort is None or students < SMALLEST_TYPICAL_COHORT:
            continue
        shifts, reach = np.nan_to_num(
            _shifts(record, periods, counts.pattern_sums[cohort, periods] / students)
        )
        beyond = np.abs(shifts) - reach - UNUSUAL_STANDARD_ERRORS / np.sqrt(students)
        pattern = int(beyond.argmax())
        if beyond[pattern] > UNUSUAL_SHIFT:
            outliers.append((-beyond[pattern], cohort, periods, students, pattern, shifts[pattern]))
    unusual = []
    for _, cohort, periods, students, pattern, shift in sorted(outliers)[:_MOST_RECORDED_COHORTS]:
        words = describe([factor[:, pattern] for factor in features.basis.factors], features.grid, periods)
        name = record.patterns[pattern].name
        unusual.append(UnusualCohort(cohort, periods, students, name, words, round(float(shift), 3)))
    return unusual


def _shifts(record: Record, periods: int, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each pattern's mean input is from training's, and how far training's cohorts reached.

    `means` and both results are (patterns,), at the horizon nearest to `periods`. The first result is signed.
    Both are in the training students' standard deviations, and NaN where those did not vary.
    """
    trained = record.predictor.at(periods)
    columns = record.predictor.features.columns("pattern")
    spread = np.where(trained.spread[columns] > _NO_SPREAD, trained.spread[columns], np.nan)
    return (means - trained.usual[columns]) / spread, trained.reach[columns] / spread
