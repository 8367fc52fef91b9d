"""How often students who do much of something have the positive outcome, beside classmates who do little.

Classmates are the students of one stratum: they share a cohort and about the same length of window.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from idisc_spark.thresholds import DISTINCTIVE_LIFT

from .roster import Roster

Reading = Literal["sign", "matter of share"]

# The normal quantile for a two-sided 95% interval.
_Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    """The outcomes of the students who do much of something, or of those who do little.

    Both sides are averaged over the strata with the same weights.
    """

    students: int
    events: float
    """The mean student's events."""
    rate: float
    """The fraction of them who are in the positive class."""
    low: float
    high: float
    """The ends of its 95% interval."""


def rates_by_activity(events: np.ndarray, roster: Roster, enrolled: np.ndarray) -> tuple[Rate, Rate] | None:
    """Return the positive class's rate among students with many `events`, and among classmates with few.

    `events` and the mask `enrolled` are (students,), and only the enrolled are compared. A student does much
    if more classmates are below them than above, so that ties stay together. Both sides give a stratum the
    same weight, so a hard course cannot make a gap. The result is None if a side has too few people.
    """
    events = events[enrolled]
    strata = roster.strata[enrolled]
    people = roster.people[enrolled]
    labels = roster.labels[enrolled]

    does_much = _is_in_upper_half(events, strata)
    # (strata, 2): how many students do little, and how many do much.
    side_sizes = np.bincount(2 * strata + does_much, minlength=2 * len(roster)).reshape(-1, 2)
    # Mantel and Haenszel's weights. A stratum with only one side gets 0.
    stratum_weights = side_sizes.prod(axis=1) / np.maximum(side_sizes.sum(axis=1), 1)
    weights = stratum_weights[strata] / side_sizes[strata, does_much.astype(int)]

    much = does_much & (weights > 0)
    little = ~does_much & (weights > 0)
    if not (roster.is_anonymous(people[much]) and roster.is_anonymous(people[little])):
        return None
    return (
        _weighted_rate(labels[much], events[much], weights[much], people[much]),
        _weighted_rate(labels[little], events[little], weights[little], people[little]),
    )


def sign_or_share(label: int, rates: tuple[Rate, Rate] | None) -> Reading:
    """Say whether a pattern with a larger share in class `label` is a sign of it, or only a matter of share.

    `rates` is the result of `rates_by_activity`. The pattern is a sign if doing much of it goes with that
    class, and the two rates' intervals do not overlap. With very many students any gap is clear, so the
    odds must also differ by a factor of `DISTINCTIVE_LIFT`.
    """
    if rates is None:
        return "matter of share"
    much, little = rates
    # Both rates are of the positive class, so a sign of the negative class has the lower one with much.
    higher, lower = (much, little) if label == 1 else (little, much)
    intervals_apart = higher.low > lower.high
    odds_differ = higher.rate * (1 - lower.rate) >= DISTINCTIVE_LIFT * lower.rate * (1 - higher.rate)
    return "sign" if intervals_apart and odds_differ else "matter of share"


def wilson_interval(rate: float, size: float) -> tuple[float, float]:
    """Return the ends of Wilson's 95% interval for a proportion `rate` among `size` observations."""
    correction = _Z_95**2 / size
    centre = rate + correction / 2
    half_width = (correction * rate * (1 - rate) + correction**2 / 4) ** 0.5
    low = (centre - half_width) / (1 + correction)
    high = (centre + half_width) / (1 + correction)
    return max(low, 0.0), min(high, 1.0)


def _is_in_upper_half(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return whether more of each student's stratum have a lower value than a higher one: (students,)."""
    distinct_values, value_ranks = np.unique(values.round(9), return_inverse=True)
    # A tie is all the students of one stratum with one value. Ties are sorted by stratum, and then by value.
    student_keys = strata * len(distinct_values) + value_ranks
    tie_keys, tie_of_student, tie_sizes = np.unique(student_keys, return_inverse=True, return_counts=True)
    tie_strata = tie_keys // max(len(distinct_values), 1)

    stratum_sizes = np.bincount(strata)
    students_in_earlier_strata = np.cumsum(stratum_sizes) - stratum_sizes
    students_in_earlier_ties = np.cumsum(tie_sizes) - tie_sizes
    below = students_in_earlier_ties - students_in_earlier_strata[tie_strata]
    above = stratum_sizes[tie_strata] - tie_sizes - below
    return (below > above)[tie_of_student]


def _weighted_rate(labels: np.ndarray, events: np.ndarray, weights: np.ndarray, people: np.ndarray) -> Rate:
    """Return these students' weighted rate of the positive class, with its interval and their mean events.

    Every array is (students,). The interval is Wilson's, on an effective sample size for which one person's
    enrolments count as one outcome.
    """
    weights = weights / weights.sum()
    rate = min(float(weights @ labels), 1.0)
    person_weights = np.bincount(people, weights)
    effective_size = 1 / float(np.square(person_weights).sum())
    low, high = wilson_interval(rate, effective_size)
    return Rate(students=len(labels), events=float(weights @ events), rate=rate, low=low, high=high)
