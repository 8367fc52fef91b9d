"""The sample of students that a fit brings to the driver, to train the heads and to cross-validate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from . import budget
from .students import Students

# This many classmates give a cohort's means closely enough, so a smaller cohort comes whole or not at all.
_ENOUGH_CLASSMATES = 1_000
# But not at the price of a sample with fewer cohorts than this.
_FEWEST_COHORTS = 20
# Unlabelled students are needed only as classmates, so they get this part of what the labelled ones may take.
_UNLABELLED_BUDGET = 0.25


@dataclass(frozen=True)
class Sampling:
    """How students are drawn. Every labelled student has the same chance, and so has every other."""

    labelled_fraction: float
    unlabelled_fraction: float
    fewest_of_a_cohort: float
    """A cohort that would give fewer students gives this many, or all, and is drawn less often instead."""

    @classmethod
    def within_budget(cls, labelled: int, unlabelled: int, nonzeros_each: float) -> Self:
        """Choose the largest fractions of these numbers of students that the driver can hold.

        `nonzeros_each` is how many non-zero cells a student's tensor is expected to have.
        """
        capacity = min(budget.SAMPLE_STUDENTS, budget.SAMPLE_NONZEROS / max(nonzeros_each, 1))
        labelled_fraction = min(1.0, capacity / labelled)
        unlabelled_fraction = min(labelled_fraction, _UNLABELLED_BUDGET * capacity / max(unlabelled, 1))
        return cls(
            labelled_fraction, unlabelled_fraction, min(_ENOUGH_CLASSMATES, capacity / _FEWEST_COHORTS)
        )

    def draw(self, students: Students) -> Students:
        """Draw the sample from some whole parts. A part with no labelled student gives none.

        Each drawn student's `sample_weight` is the inverse of their chance within their part.
        """
        cohort = np.unique(students.part, return_inverse=True)[1]
        labelled = np.bincount(cohort, students.is_labelled)[cohort]
        # A small cohort gives `boost` times its share of students, once in `boost` times.
        boost = self.fewest_of_a_cohort / (self.labelled_fraction * np.maximum(labelled, 1))
        boost = boost.clip(1, 1 / self.labelled_fraction)
        cohort_is_drawn = (labelled > 0) & (_uniform(students.part) * boost < 1)
        chance = boost * np.where(students.is_labelled, self.labelled_fraction, self.unlabelled_fraction)
        is_drawn = cohort_is_drawn & (_uniform(students.student_hash) < chance)
        return replace(students, sample_weight=1 / chance).where(is_drawn)


def in_random_order(sample: Students) -> Students:
    """Sort a sample so that its first students, however many, are a fair sample too."""
    return sample.take(np.argsort(_uniform(sample.student_hash) * sample.sample_weight))


def at_most_in_each_part(students: Students, most: int) -> np.ndarray:
    """Choose about `most` students of each part at random, or all of a smaller one. Returns a mask."""
    _, cohort, sizes = np.unique(students.part, return_inverse=True, return_counts=True)
    # These bits of the hash play no part in drawing a fit's sample.
    return (students.student_hash & 0xFFFFF) * sizes[cohort] < most * 0x100000


def _uniform(hashes: np.ndarray) -> np.ndarray:
    """Turn 64-bit hashes into numbers that are uniform from 0 to 1."""
    return (hashes.view(np.uint64) >> np.uint64(11)) / 2.0**53
