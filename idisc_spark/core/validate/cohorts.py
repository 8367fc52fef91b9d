"""Whether a pattern holds in each cohort: its outcome rates and its lift there, with the pattern as given.

A group is one class of one cohort, numbered 2 × cohort + label. So in an array by group, `[::2]` is the
negative class of each cohort, and `[1::2]` the positive.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.thresholds import FEWEST_PEOPLE

from .rates import LITTLE, MUCH, SideRates, gap_interval
from .roster import Roster
from .verdicts import INTERVAL_QUANTILE, MAX_LIFT, TINY

MAX_LISTED_COHORTS = 500
"""How many cohorts a model lists. Each pattern's `RateTally` and `Agreement` count all of them."""


class CohortRates(NamedTuple):
    """The positive class's rates in one cohort, among those who did much of a pattern and who did little."""

    much: float
    little: float
    gap_low: float
    gap_high: float
    """The ends of the 95% interval of `much` − `little`."""
    students_much: int
    students_little: int


@dataclass(frozen=True)
class CohortFigures:
    """Every pattern's figures within one cohort."""

    name: str
    students: int
    lifts: list[tuple[float, float, float] | None]
    """For each pattern, its lift and the ends of a 95% interval. None where neither class has any of it."""
    counted: list[bool]
    """For each pattern, whether enough people have events in the cells that its description names.

    If not, the lift rests only on the pattern's minor cells, and the cohort is left out of its `Agreement`.
    """
    rates: list[CohortRates | None] = field(default_factory=list)
    """For each pattern; None where a side has too few people. A model of format 2 has none."""


@dataclass(frozen=True)
class RateTally:
    """How many cohorts have a pattern's two rates, and in how many doing much goes with each class."""

    compared: int
    towards: tuple[int, int]
    clearly_towards: tuple[int, int]
    """Those in which the gap's whole interval is on that side of 0."""


@dataclass(frozen=True)
class Agreement:
    """How many cohorts count for a pattern's lift, and how many of those point each way."""

    compared: int
    above: int
    """The lift is over 1."""
    clearly_above: int
    """The whole interval is over 1."""
    clearly_below: int
    """The whole interval is under 1."""


def described_cohorts(roster: Roster, is_active: np.ndarray) -> np.ndarray:
    """Mark the cohorts in which each class has enough people among the mask `is_active`: (cohorts,)."""
    active_people = [roster.people_by_cohort(is_active & (roster.labels == label)) for label in (0, 1)]
    return np.minimum(*active_people) >= FEWEST_PEOPLE


def figures_by_cohort(
    amounts: np.ndarray,
    totals: np.ndarray,
    named: np.ndarray,
    rates: list[SideRates],
    roster: Roster,
    favours: np.ndarray,
) -> tuple[list[CohortFigures], list[RateTally], list[Agreement]]:
    """Return the patterns' figures in each of the largest cohorts, and each pattern's tallies over all.

    `amounts`, (students, patterns), is each student's weighted activity in each pattern, and `totals`,
    (students,), their weighted activity in all. `named`, (students, patterns), is their events in the cells
    that each pattern's description names, and `rates` has each pattern's rates by cohort. `favours`,
    (patterns,), is the class whose share is the numerator of the lift. Only the `described_cohorts` count.
    """
    cohort_count = len(roster.cohort_names)
    groups = 2 * roster.cohorts + roster.labels
    eligible = np.flatnonzero(described_cohorts(roster, totals > 0))

    # From here on, arrays are (eligible cohorts, patterns).
    log_lifts, half_widths, has_lift = _log_lifts(amounts, totals, groups, cohort_count)
    half_widths = half_widths[eligible]
    has_lift = has_lift[eligible]
    log_limit = np.log(MAX_LIFT)
    directions = 2 * favours - 1
    log_lifts = (log_lifts[eligible] * directions).clip(-log_limit, log_limit)
    log_intervals = np.stack([log_lifts, log_lifts - half_widths, log_lifts + half_widths], axis=-1)
    intervals = np.exp(log_intervals.clip(-log_limit, log_limit))

    people_in_named_cells = np.column_stack([roster.people_by_cohort(events > 0) for events in named.T])
    counted = has_lift & (people_in_named_cells[eligible] >= FEWEST_PEOPLE)
    rates_by_pattern = [_cohort_rates(of_pattern, eligible) for of_pattern in rates]

    sizes = np.bincount(roster.cohorts, minlength=cohort_count)[eligible]
    largest = np.argsort(-sizes, kind="stable")[:MAX_LISTED_COHORTS]
    listed = []
    for row in np.sort(largest):
        lifts = [
            tuple(interval) if is_defined else None
            for interval, is_defined in zip(intervals[row].tolist(), has_lift[row], strict=True)
        ]
        name = roster.cohort_names[eligible[row]]
        row_rates = [of_pattern[row] for of_pattern in rates_by_pattern]
        listed.append(CohortFigures(name, int(sizes[row]), lifts, counted[row].tolist(), row_rates))
    return listed, list(map(_tally, rates_by_pattern)), _agreements(log_lifts, half_widths, counted)


def _cohort_rates(rates: SideRates, cohorts: np.ndarray) -> list[CohortRates | None]:
    """Take one pattern's rates in each of the numbered `cohorts`, or None where a side has too few people."""
    much, little = rates.side(MUCH), rates.side(LITTLE)
    columns = [much.rate, little.rate, *gap_interval(much, little), much.students, little.students]
    # Rounding makes equal rates equal whatever their weights, and keeps model.json small.
    rows = zip(*(np.round(column, 8)[cohorts].tolist() for column in columns), strict=True)
    is_shown = (much.is_anonymous & little.is_anonymous)[cohorts]
    return [CohortRates(*row) if shown else None for row, shown in zip(rows, is_shown, strict=True)]


def _tally(by_cohort: list[CohortRates | None]) -> RateTally:
    """Count the cohorts in which doing much of a pattern goes with each class."""
    compared = [rates for rates in by_cohort if rates]
    return RateTally(
        compared=len(compared),
        towards=(
            sum(rates.much < rates.little for rates in compared),
            sum(rates.much > rates.little for rates in compared),
        ),
        clearly_towards=(
            sum(rates.gap_high < 0 for rates in compared),
            sum(rates.gap_low > 0 for rates in compared),
        ),
    )


def _agreements(log_lifts: np.ndarray, half_widths: np.ndarray, counted: np.ndarray) -> list[Agreement]:
    """For each pattern, tally the `counted` cohorts by which side of 1 their lift and its interval lie on.

    All three arrays are (cohorts, patterns). `half_widths` are those of the log lifts' intervals.
    """
    compared = counted.sum(axis=0).tolist()
    above = (counted & (log_lifts > 0)).sum(axis=0).tolist()
    clearly_above = (counted & (log_lifts > half_widths)).sum(axis=0).tolist()
    clearly_below = (counted & (log_lifts < -half_widths)).sum(axis=0).tolist()
    return [Agreement(*counts) for counts in zip(compared, above, clearly_above, clearly_below, strict=True)]


def _log_lifts(
    amounts: np.ndarray, totals: np.ndarray, groups: np.ndarray, cohort_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positive class's log lift, half the width of its 95% interval, and whether it is defined.

    Each is (cohorts, patterns). `amounts`, (students, patterns), is each student's activity in each pattern,
    `totals` their activity in all, and `groups` is 2 × cohort + label. A share is a ratio of two sums over
    students, so its variance comes from the delta method.
    """
    from scipy.special import stdtrit

    student_count = len(groups)
    # (groups, students): a product with this sums over each group's students.
    membership = csr_array(
        (np.ones(student_count), (groups, np.arange(student_count))), shape=(2 * cohort_count, student_count)
    )
    amount_sums = membership @ amounts  # (groups, patterns)
    shares = amount_sums / np.maximum(membership @ totals, TINY)[:, None]
    log_shares = np.log(np.maximum(shares, TINY))
    log_lifts = log_shares[1::2] - log_shares[::2]
    is_defined = amount_sums[::2] + amount_sums[1::2] > 0

    active_students = (membership @ (totals > 0).astype(float))[:, None]
    squared_residuals = membership @ np.square(amounts - shares[groups] * totals[:, None])
    biased_variances = squared_residuals / np.maximum(np.square(amount_sums), TINY)
    log_share_variances = biased_variances * active_students / np.maximum(active_students - 1, 1)
    standard_errors = np.sqrt(log_share_variances[::2] + log_share_variances[1::2])

    # The class in which fewer students show the pattern sets the degrees of freedom.
    students_with_pattern = membership @ (amounts > 0).astype(float)
    degrees_of_freedom = np.minimum(students_with_pattern[::2], students_with_pattern[1::2]) - 1
    # A quantile is slow to compute, so each distinct one is computed once.
    distinct_degrees, degrees_index = np.unique(np.maximum(degrees_of_freedom, 1), return_inverse=True)
    critical_t = stdtrit(distinct_degrees, INTERVAL_QUANTILE)[degrees_index].reshape(degrees_of_freedom.shape)
    half_widths = np.where(degrees_of_freedom > 0, critical_t * standard_errors, np.inf)
    return log_lifts, half_widths, is_defined
