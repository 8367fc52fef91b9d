"""Splits of the sample for cross-validation. One person's enrolments are never on both sides."""

from collections.abc import Iterator

import numpy as np

from idisc_spark.core.budget import bucket_count
from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.discovery import ClassSums
from idisc_spark.core.students import Students
from idisc_spark.core.weighting import Weighting

FOLDS = 5


def by_student(sample: Students) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's masks of training and test students, with people dealt to the folds at random."""
    # The lowest bits of the hash already choose the bucket of the class sums.
    return _masks(sample, (sample.likely_person >> 8) % FOLDS)


def by_cohort(sample: Students) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's masks, with whole cohorts dealt, largest first, to the smallest fold so far."""
    _, cohort_of_student, sizes = np.unique(sample.cohort, return_inverse=True, return_counts=True)
    fold_sizes = np.zeros(FOLDS)
    fold_of_cohort = np.zeros(len(sizes), int)
    for cohort in np.argsort(-sizes, kind="stable"):
        fold = fold_sizes.argmin()
        fold_of_cohort[cohort] = fold
        fold_sizes[fold] += sizes[cohort]
    return _masks(sample, fold_of_cohort[cohort_of_student])


def class_sums(students: Students, grid: Grid, transform: str) -> ClassSums:
    """Make the class sums that Spark would collect, had these labelled students been the whole roster."""
    buckets = bucket_count(grid.size)
    sums, weights = Weighting.among(students).class_sums(students, transform, buckets)
    return ClassSums(sums.toarray().reshape(buckets, 2, *grid.shape), weights.reshape(buckets, 2))


def _masks(sample: Students, fold_of_student: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's masks. Unlabelled students are in neither, and no tested person is trained on."""
    for fold in np.unique(fold_of_student[sample.is_labelled]):
        test = sample.is_labelled & (fold_of_student == fold)
        training = sample.is_labelled & ~np.isin(sample.likely_person, sample.likely_person[test])
        if training.sum() < test.sum():
            # The guess at a person is probably a seat number, which every cohort has.
            training = sample.is_labelled & ~np.isin(sample.person, sample.person[test])
        yield training, test
