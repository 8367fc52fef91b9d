"""A student's inputs beside those of their cohort. No label is used."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from idisc_spark.core.students import Students
from idisc_spark.thresholds import SMALLEST_TYPICAL_COHORT

from .features import Features
from .head import Horizon

# The training students' mean counts as this many classmates, so a small cohort leans on it.
_PRIOR_CLASSMATES = 8


def joined_on_time(students: Students) -> np.ndarray:
    """Tell whether each student joined no later than the median student of their part.

    Only these are classmates. Tonight the others have not reached the cohort's horizon, so a fit must not
    count them there either.
    """
    lateness = students.windows.lateness
    if not lateness.any():
        return np.ones(len(students), bool)
    _, cohort, sizes = np.unique(students.part, return_inverse=True, return_counts=True)
    sorted_lateness = lateness[np.lexsort([lateness, cohort])]
    cohort_starts = np.cumsum(sizes) - sizes
    medians = sorted_lateness[cohort_starts + (sizes - 1) // 2]
    return lateness <= medians[cohort]


@dataclass(frozen=True)
class Classmates:
    """The sums of the inputs over the classmates of each part.

    Here a "cohort" is one of `Students.part`: a whole cohort, or a random share of a huge one.
    """

    cohort: np.ndarray
    """Of shape (students,): each student's part, numbered from 0."""
    weights: np.ndarray
    """Of shape (students,): how many classmates each student counts as."""
    sums: np.ndarray
    """Of shape (inputs, cohorts)."""

    @classmethod
    def among(cls, measured: np.ndarray, students: Students, is_classmate: np.ndarray) -> Self:
        """Sum `measured`, of shape (inputs, students), over the classmates in each part."""
        cohort = np.unique(students.part, return_inverse=True)[1]
        classmates = cls(cohort, students.sample_weight * is_classmate, np.zeros(0))
        return replace(classmates, sums=classmates.sums_of(measured))

    @property
    def sizes(self) -> np.ndarray:
        """How many classmates each cohort has."""
        return np.bincount(self.cohort, self.weights)

    def sums_of(self, measured: np.ndarray) -> np.ndarray:
        """Sum other inputs of the same students over the classmates, giving shape (inputs, cohorts)."""
        return np.array([np.bincount(self.cohort, values * self.weights) for values in measured])

    def head_inputs(
        self, measured: np.ndarray, rows: np.ndarray, features: Features, horizon: Horizon
    ) -> np.ndarray:
        """Return what the head sees of the students in `rows`, whose inputs are `measured`: (inputs, rows).

        A relative input has the classmates' mean taken off. For its absolute copy, the cohort's mean is
        clipped to the range seen in training, and the student's value moves with it.
        """
        # These have shape (inputs, cohorts).
        usual = horizon.usual[:, None]
        weights = self.sizes + _PRIOR_CLASSMATES
        excess = (self.sums - self.sizes * usual) / weights
        limit = horizon.reach[:, None] + 2 * horizon.spread[:, None] / np.sqrt(weights)
        beyond_training = (excess - excess.clip(-limit, limit)) * features.also_relative[:, None]
        offsets = np.where(features.relative[:, None], usual + excess, beyond_training)

        return measured - offsets.astype(measured.dtype).take(self.cohort[rows], axis=1)

    def reach(self, usual: np.ndarray) -> np.ndarray:
        """Return, for each input, how far from `usual` the furthest cohort's mean lies: (inputs,).

        Small cohorts are left out, as their means are noise.
        """
        is_large = self.sizes >= SMALLEST_TYPICAL_COHORT
        means = self.sums[:, is_large] / self.sizes[is_large]
        return np.abs(means - usual[:, None]).max(axis=1, initial=0)
