"""Who the sampled students are, as small whole numbers that can index arrays."""

from dataclasses import dataclass
from functools import cached_property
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
        people = np.unique(sample.likely_person, return_inverse=True)[1]
        strata = np.unique(sample.stratum, return_inverse=True)[1]
        names = sample.cohort.tolist()
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        cohorts = np.array([numbers[name] for name in names])
        return cls(sample.label.astype(int), people, strata, cohorts, list(numbers))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def cohort_members(self) -> tuple[np.ndarray, np.ndarray]:
        """Each student's number as a member, which is one person in one cohort; and each member's cohort."""
        keys, members = np.unique(self.cohorts * len(self) + self.people, return_inverse=True)
        return members, keys // len(self)

    def people_by_cohort(self, chosen: np.ndarray) -> np.ndarray:
        """Count the people among the students of the mask `chosen` in each cohort: (cohorts,)."""
        members, cohort_of_member = self.cohort_members
        is_chosen = np.bincount(members, chosen) > 0
        return np.bincount(cohort_of_member, is_chosen)

    def is_anonymous(self, chosen: np.ndarray) -> bool:
        """Tell whether the students of the mask `chosen` are enough people to be shown as a group."""
        return int(np.count_nonzero(np.bincount(self.people[chosen]))) >= FEWEST_PEOPLE
