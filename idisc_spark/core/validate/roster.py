"""Who the sampled students are, as small whole numbers that can index arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from idisc_spark.core.students import Students
from idisc_spark.thresholds import FEWEST_PEOPLE


@dataclass(frozen=True)
class Roster:
    """The class, person, stratum and cohort of each labelled student of a sample.

    Each array has shape (students,). People, strata and cohorts are numbered from 0.
    """

    labels: np.ndarray
    people: np.ndarray
    strata: np.ndarray
    cohorts: np.ndarray
    cohort_names: list[str]

    @classmethod
    def of(cls, sample: Students) -> Self:
        """Number the people, strata and cohorts of some labelled students."""
        people = np.unique(sample.person, return_inverse=True)[1]
        strata = np.unique(sample.stratum, return_inverse=True)[1]
        names = sample.cohort.tolist()
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        cohorts = np.array([numbers[name] for name in names])
        return cls(sample.label.astype(int), people, strata, cohorts, list(numbers))

    def __len__(self) -> int:
        return len(self.labels)

    @staticmethod
    def is_anonymous(people: np.ndarray) -> bool:
        """Tell whether these numbers stand for enough different people to be shown as a group."""
        return int(np.count_nonzero(np.bincount(people))) >= FEWEST_PEOPLE
