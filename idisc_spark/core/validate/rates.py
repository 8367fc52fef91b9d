"""How often students who do much of something have the positive outcome, beside classmates who do less.

Classmates are the students of one stratum: they share a cohort and about the same length of window. Those who
did nothing at all in the time concerned are a side of their own, since they differ from both of the others.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from idisc_spark.thresholds import CLEAR_Z_SCORE, DISTINCTIVE_LIFT, FEWEST_PEOPLE

from .metrics import Z_95
from .roster import Roster

Reading = Literal["sign", "matter of share"]

MUCH, LITTLE, IDLE = range(3)
_SIDES = 3


@dataclass(frozen=True)
class Rate:
    """The outcomes of the students on one side. Every side gives the strata the same weights."""

    students: int
    events: float
    """The mean student's events."""
    rate: float
    """The fraction of them who are in the positive class."""
    low: float
    high: float
    """The ends of its 95% interval."""
    plain_rate: float | None = None
    """The same fraction with no weights, so that it is true of `students`. A model of format 2 has none."""


class SideRates(NamedTuple):
    """The fields of `Rate` for each side of some groups of students. Each array is (groups, sides)."""

    students: np.ndarray
    events: np.ndarray
    rate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    plain_rate: np.ndarray
    is_anonymous: np.ndarray
    """Whether the side has enough people to be shown."""

    def side(self, side: int) -> "SideRates":
        """Return the figures of one side, whose arrays are (groups,)."""
        return SideRates(*(column[:, side] for column in self))

    def rate_of(self, side: int) -> Rate | None:
        """Return one side's figures in the only group, or None if they are those of too few people."""
        *figures, is_anonymous = (column.item() for column in self.side(side))
        return Rate(*figures) if is_anonymous else None


@dataclass(frozen=True)
class Sides:
    """Students divided by how much they did of something. Each array is (students,)."""

    events: np.ndarray
    side: np.ndarray
    """MUCH, LITTLE or IDLE."""
    weights: np.ndarray
    """0 for a student who had left, or whose stratum lacks the side MUCH or LITTLE."""
    sets_idle_apart: bool

    @classmethod
    def of(
        cls, events: np.ndarray, roster: Roster, is_enrolled: np.ndarray, is_active: np.ndarray | None
    ) -> Self:
        """Divide the enrolled students by their `events`. Those who were not active are the side IDLE.

        An active student does much if more active classmates are below them than above, so that ties stay
        together. Every side gives a stratum the same weight, so a hard course cannot make a gap. If
        `is_active` is None, everyone is compared, and nobody is IDLE.
        """
        is_compared = is_enrolled if is_active is None else is_enrolled & is_active
        does_much = _is_in_upper_half(events[is_compared], roster.strata[is_compared])
        side = np.full(len(roster), IDLE)
        side[is_compared] = np.where(does_much, MUCH, LITTLE)

        stratum_and_side = _SIDES * roster.strata + side
        sizes = np.bincount(stratum_and_side, is_enrolled, _SIDES * (roster.strata.max() + 1))
        sizes = sizes.reshape(-1, _SIDES)
        much, little = sizes[:, MUCH], sizes[:, LITTLE]
        stratum_weights = much * little / np.maximum(much + little, 1)  # Mantel and Haenszel's.
        student_weights = stratum_weights[:, None] / np.maximum(sizes, 1)  # (strata, sides)
        return cls(
            events, side, student_weights.ravel()[stratum_and_side] * is_enrolled, is_active is not None
        )

    def without_a_few(self, roster: Roster, is_described: np.ndarray) -> Self:
        """Leave out the cohorts that get no rates of their own, if together they have a few people on a side.

        The overall rate less the other cohorts' would give those people's outcomes. `is_described`,
        (cohorts,), marks the cohorts that may have figures at all.
        """
        has_rates = is_described & self.by_cohort(roster).is_anonymous[:, [MUCH, LITTLE]].all(axis=1)
        is_rest = ~has_rates[roster.cohorts] & (self.weights > 0)
        sides = (is_rest & (self.side == side) for side in (MUCH, LITTLE))
        return (
            self if all(map(roster.is_anonymous, sides)) else replace(self, weights=self.weights * ~is_rest)
        )

    def overall(self, roster: Roster) -> SideRates:
        """Work out each side's rate among all the students, who are the one group of the result."""
        return self._rates(roster.labels, roster.people, np.zeros(roster.people.max() + 1, int))

    def by_cohort(self, roster: Roster) -> SideRates:
        """Work out each side's rate within each cohort."""
        return self._rates(roster.labels, *roster.cohort_members)

    def _rates(self, labels: np.ndarray, members: np.ndarray, group_of_member: np.ndarray) -> SideRates:
        """Work out the weighted rates in some groups. A member is one person within one group.

        `members`, (students,), gives each student's member, and `group_of_member` each member's group. The
        intervals are Wilson's, on an effective size for which one person's enrolments count as one outcome.
        """
        rows = np.flatnonzero(self.weights)
        weights, side, members = self.weights[rows], self.side[rows], members[rows]
        group_and_side = _SIDES * group_of_member[members] + side

        def sums(values: np.ndarray | None) -> np.ndarray:
            """Sum the students' `values`, or count the students, to shape (groups, sides)."""
            length = _SIDES * (group_of_member.max() + 1)
            return np.bincount(group_and_side, values, length).reshape(-1, _SIDES)

        member_and_side = _SIDES * members + side
        member_weights = np.bincount(member_and_side, weights)[member_and_side]  # (rows,)
        people = sums(weights / member_weights).round()
        # An empty side gets a weight and a size of 1, so that nothing is divided by zero.
        totals = np.where(people > 0, sums(weights), 1)
        effective_sizes = np.square(totals) / np.where(people > 0, sums(weights * member_weights), 1)
        rates = np.minimum(sums(weights * labels[rows]) / totals, 1)
        events = sums(weights * self.events[rows]) / totals
        low, high = wilson_interval(rates, effective_sizes)
        students = sums(None)
        plain_rates = sums(labels[rows]) / np.maximum(students, 1)
        return SideRates(students, events, rates, low, high, plain_rates, people >= FEWEST_PEOPLE)


def gap_interval(first: Rate | SideRates, second: Rate | SideRates) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Newcombe's 95% interval for the first rate less the second."""
    gap = first.rate - second.rate
    return (
        gap - np.hypot(first.rate - first.low, second.high - second.rate),
        gap + np.hypot(first.high - first.rate, second.rate - second.low),
    )


def class_that_goes_with(first: Rate, second: Rate) -> int | None:
    """Return the class that is markedly commoner on the `first` side than on the second, or else None.

    The gap must be well beyond chance, as a fit tries many patterns. With very many students any gap is, so
    the odds must also differ by a factor of `DISTINCTIVE_LIFT`.
    """
    label = int(first.rate > second.rate)
    higher, lower = (first, second) if label else (second, first)
    gap = higher.rate - lower.rate
    standard_error = (gap - gap_interval(higher, lower)[0]) / Z_95
    odds_differ = higher.rate * (1 - lower.rate) >= DISTINCTIVE_LIFT * lower.rate * (1 - higher.rate)
    return label if gap > CLEAR_Z_SCORE * standard_error and odds_differ else None


def sign_or_share(label: int, rates: tuple[Rate, Rate] | None) -> Reading:
    """Say whether a pattern with a larger share in class `label` is a sign of it, or only a matter of share.

    `rates` are those of the sides MUCH and LITTLE.
    """
    return "sign" if rates and class_that_goes_with(*rates) == label else "matter of share"


def wilson_interval(rate: np.ndarray | float, size: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Wilson's 95% interval for a proportion `rate` among `size` observations."""
    correction = Z_95**2 / size
    centre = rate + correction / 2
    half_width = (correction * rate * (1 - rate) + correction**2 / 4) ** 0.5
    low = (centre - half_width) / (1 + correction)
    high = (centre + half_width) / (1 + correction)
    return np.maximum(low, 0.0), np.minimum(high, 1.0)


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
