"""The plainest differences between the classes, which need no pattern."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from idisc_spark.thresholds import CLEAR_Z_SCORE

from .roster import Roster


@dataclass(frozen=True)
class Fact:
    """One summary statistic, for each of the two classes."""

    kind: Literal["idle", "events"]
    """For "idle", the fraction of a class with no event at all. For "events", its median student's events."""
    values: tuple[float, float]
    """By class, with no weighting."""


def plain_facts(events: np.ndarray, roster: Roster) -> list[Fact]:
    """Compare the classes by the fraction with no events and by median events. Return the clear differences.

    `events` is each student's count: (students,). A difference is returned only if classmates clearly differ
    the same way, so that neither chance nor a hard course makes one. If a class has too few people to be
    anonymous, the list is empty.
    """
    negative = roster.labels == 0
    positive = roster.labels == 1
    if not (roster.is_anonymous(roster.people[negative]) and roster.is_anonymous(roster.people[positive])):
        return []

    is_idle = (events == 0).astype(float)
    idle_fractions = Fact("idle", (float(is_idle[negative].mean()), float(is_idle[positive].mean())))
    median_events = Fact("events", (float(np.median(events[negative])), float(np.median(events[positive]))))
    facts = []
    for fact, student_values in [(idle_fractions, is_idle), (median_events, np.log1p(events))]:
        direction = np.sign(fact.values[1] - fact.values[0])
        if direction * _z_score_within_strata(student_values, roster) > CLEAR_Z_SCORE:
            facts.append(fact)
    return facts


def _z_score_within_strata(values: np.ndarray, roster: Roster) -> float:
    """Return the z score of the covariance between `values`, (students,), and the label, within strata.

    It is positive if the positive class has higher values. One person's enrolments count as one observation.
    """

    def minus_stratum_mean(column: np.ndarray) -> np.ndarray:
        stratum_means = np.bincount(roster.strata, column) / np.bincount(roster.strata)
        return column - stratum_means[roster.strata]

    products = minus_stratum_mean(values) * minus_stratum_mean(roster.labels)
    by_person = np.bincount(roster.people, products)
    standard_error = max(np.linalg.norm(by_person), 1e-9)
    return float(by_person.sum() / standard_error)
