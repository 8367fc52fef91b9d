"""The plainest differences between the classes, which need no pattern."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from idisc_spark.core.students import Students
from idisc_spark.thresholds import CLEAR_Z_SCORE

from .roster import Roster


@dataclass(frozen=True)
class Fact:
    """One summary statistic, for each of the two classes."""

    kind: Literal["idle", "events"]
    """For "idle", the fraction of a class with no event at all. For "events", its median student's events."""
    values: tuple[float, float]
    """By class, with no weighting, among the students who did not leave."""


@dataclass(frozen=True)
class Headcount:
    """How much the labelled students did, and how many of them left. A group of few people counts as 0."""

    events: float
    """Their events, or summed weight. From a sample it is an estimate for all of them."""
    leavers: int
    """Those of the sample who left before their last period was over."""
    never_began: int
    """Those of the `leavers` who had left by their first day."""

    @classmethod
    def of(cls, sample: Students, events: np.ndarray, roster: Roster) -> Self:
        """Count a labelled sample, whose students have these `events`: (students,)."""
        windows = sample.windows
        has_left = windows.periods_enrolled < windows.periods
        groups = has_left, has_left & (windows.exit <= windows.start)
        sizes = [int(group.sum()) if roster.is_anonymous(group) else 0 for group in groups]
        return cls(float(events @ sample.sample_weight), *sizes)


def plain_facts(events: np.ndarray, roster: Roster, stayed: np.ndarray) -> list[Fact]:
    """Compare the classes by the fraction with no events and by median events. Return the clear differences.

    `events` is each student's count: (students,). Only the students of the mask `stayed` are compared, since
    a leaver had less time. A difference is returned only if classmates clearly differ the same way, so that
    neither chance nor a hard course makes one. If a class has too few people, the list is empty.
    """
    negative = stayed & (roster.labels == 0)
    positive = stayed & (roster.labels == 1)
    if not (roster.is_anonymous(negative) and roster.is_anonymous(positive)):
        return []

    is_idle = (events == 0).astype(float)
    idle_fractions = Fact("idle", (float(is_idle[negative].mean()), float(is_idle[positive].mean())))
    median_events = Fact("events", (float(np.median(events[negative])), float(np.median(events[positive]))))
    facts = []
    for fact, student_values in [(idle_fractions, is_idle), (median_events, np.log1p(events))]:
        direction = np.sign(fact.values[1] - fact.values[0])
        if direction * _z_score_within_strata(student_values, roster, stayed) > CLEAR_Z_SCORE:
            facts.append(fact)
    return facts


def _z_score_within_strata(values: np.ndarray, roster: Roster, included: np.ndarray) -> float:
    """Return the z score of the covariance between `values`, (students,), and the label, within strata.

    It is positive if the positive class has higher values. One person's enrolments count as one observation.
    """

    def minus_stratum_mean(column: np.ndarray) -> np.ndarray:
        sizes = np.maximum(np.bincount(roster.strata, included), 1)
        stratum_means = np.bincount(roster.strata, column * included) / sizes
        return (column - stratum_means[roster.strata]) * included

    products = minus_stratum_mean(values) * minus_stratum_mean(roster.labels)
    by_person = np.bincount(roster.people, products)
    standard_error = max(np.linalg.norm(by_person), 1e-9)
    return float(by_person.sum() / standard_error)
