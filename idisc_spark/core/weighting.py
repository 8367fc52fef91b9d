"""Class sums in which both classes have the same mix of strata (cohorts and course lengths)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .student_tensors import group_sums, transformed
from .students import Students


@dataclass(frozen=True)
class Weighting:
    """Weights that balance the classes. A student's weight is the other class's share of their stratum."""

    strata: np.ndarray
    """The strata's hashes, sorted."""
    weights: np.ndarray
    """Of shape (strata, 2): the weight of a student of each class."""

    @classmethod
    def of(cls, strata: np.ndarray, labels: np.ndarray, sizes: np.ndarray | int = 1) -> Self:
        """Make the weights from groups of `sizes` students, each group with a stratum and a label."""
        distinct, stratum_index = np.unique(strata, return_inverse=True)
        class_sizes = np.zeros((len(distinct), 2))
        np.add.at(class_sizes, (stratum_index, labels), sizes)
        return cls(distinct, class_sizes[:, ::-1] / class_sizes.sum(axis=1, keepdims=True))

    @classmethod
    def among(cls, students: Students) -> Self:
        """Make the weights that balance just these students, who must all be labelled."""
        return cls.of(students.stratum, students.label)

    def of_students(self, students: Students) -> np.ndarray:
        """Look up the weight of each of these labelled students."""
        return self.weights[np.searchsorted(self.strata, students.stratum), students.label]

    def class_sums(self, students: Students, transform: str, buckets: int) -> tuple[csr_array, np.ndarray]:
        """Sum the students' weighted tensors, and their weights, by hash bucket and class.

        The shapes are (2 × buckets, cells) and (2 × buckets,), and a row's number is 2 × bucket + label.
        """
        rows = 2 * (students.person % buckets) + students.label
        weights = self.of_students(students)
        tensors = transformed(students.counts, transform)
        return group_sums(tensors, rows, weights, 2 * buckets), np.bincount(rows, weights, 2 * buckets)
