"""Class sums in which both classes have the same mix of strata (cohorts and course lengths)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .student_tensors import group_sums, transformed
from .students import Students


@dataclass(frozen=True)
class Weighting:
    """A student's weight is the other class's share of their stratum."""

    strata: np.ndarray
    weights: np.ndarray
    """Strata × classes."""

    @classmethod
    def of(cls, strata: np.ndarray, labels: np.ndarray, sizes: np.ndarray | int = 1) -> Self:
        distinct, rows = np.unique(strata, return_inverse=True)
        counts = np.zeros((len(distinct), 2))
        np.add.at(counts, (rows, labels), sizes)
        return cls(distinct, counts[:, ::-1] / counts.sum(axis=1, keepdims=True))

    @classmethod
    def among(cls, students: Students) -> Self:
        return cls.of(students["stratum"], students["label"])

    def __call__(self, students: Students) -> np.ndarray:
        return self.weights[np.searchsorted(self.strata, students["stratum"]), students["label"]]

    def sums(self, students: Students, transform: str, buckets: int) -> tuple[csr_array, np.ndarray]:
        """Summed tensors and summed weights, with one row for each bucket and class."""
        rows, weights = students["person"] % buckets * 2 + students["label"], self(students)
        tensors = transformed(students.counts, transform)
        return group_sums(tensors, rows, weights, 2 * buckets), np.bincount(rows, weights, 2 * buckets)
