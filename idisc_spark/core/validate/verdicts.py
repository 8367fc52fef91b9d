"""Which patterns to believe: refit halves of the students, and test each half's patterns on the other.

Sets of patterns are row factors here: one array for each mode, (patterns, mode size).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from idisc_spark.core.patterns.discovery import ClassSums, PatternOptions, fit_halves
from idisc_spark.core.patterns.factorization import Factorization
from idisc_spark.core.patterns.multilinear import match_one_to_one, overlaps, project
from idisc_spark.thresholds import DISTINCTIVE_LIFT, FAMILY_WISE_ERROR_RATE, RECURRING_OVERLAP

Verdict = Literal["distinctive", "common", "counterpart", "unsupported"]

# Lifts are kept between this and its inverse, so that a pattern which one class lacks has a finite one.
MAX_LIFT = 1000.0
# The upper end of a two-sided 95% interval.
INTERVAL_QUANTILE = 0.975

# Floors that keep a logarithm or a division finite.
TINY = 1e-300
_MIN_STANDARD_ERROR = 1e-12


@dataclass(frozen=True)
class Evidence:
    """A pattern's verdict, and the figures behind it."""

    verdict: Verdict
    stability: float
    """The median overlap of the halves' refits, with each other or with the full fit if that is lower."""
    favours: int
    """The pattern's class; for a pooled pattern, the class with the larger share."""
    lift: float
    """That class's share over the other's, kept between 1 / MAX_LIFT and MAX_LIFT."""
    lift_low: float
    lift_high: float
    """The ends of a 95% interval, with the pattern taken as given."""
    share: tuple[float, float]
    """By class: the fraction of its activity in the pattern, whose peak cell counts in full."""
    activity: tuple[float, float]
    """By class: that activity for the mean student."""


def judge_patterns(sums: ClassSums, factorization: Factorization, options: PatternOptions) -> list[Evidence]:
    """Give each pattern a verdict with its evidence, ordered by level, then class, then pattern.

    `factorization` is the fit to all of `sums` under `options`. Each half of the students is fitted twice
    more: from that fit, to measure stability, and from scratch, to test on the students that it never saw.
    """
    refits = fit_halves(sums, options, factorization.ranks, warm_start=factorization)
    fresh_fits = fit_halves(sums, options, factorization.ranks)
    by_class = [
        iter(_judge_class(sums, factorization, label, refits, fresh_fits))
        for label in range(factorization.classes)
    ]
    evidence = []
    for level in factorization.levels:
        for label, weights in enumerate(level.weights):
            evidence += [next(by_class[label]) for _ in weights]
    return evidence


def _judge_class(
    sums: ClassSums,
    factorization: Factorization,
    label: int,
    refits: list[Factorization | None],
    fresh_fits: list[Factorization | None],
) -> list[Evidence]:
    """Return the evidence for each pattern of class `label`, from the top level down.

    `refits` and `fresh_fits` have a fit for each half of the students, started from `factorization` and from
    scratch. A pooled factorization has only label 0, and each pattern is judged for the class it favours.
    """
    row_factors = factorization.row_factors(label)
    pattern_count = len(row_factors[0])
    peak_scaled = [factor / factor.max(axis=1, keepdims=True) for factor in row_factors]
    pattern_activity = project(sums.sums, peak_scaled)  # (buckets, 2, patterns)
    total_activity = sums.sums.reshape(len(sums.sums), 2, -1).sum(axis=2)  # (buckets, 2)
    shares = _divide_by_totals(pattern_activity.sum(axis=0), total_activity.sum(axis=0))  # (2, patterns)
    mean_activity = _divide_by_totals(pattern_activity.sum(axis=0), sums.weights.sum(axis=0))

    is_pooled = factorization.classes == 1
    favours = shares.round(12).argmax(axis=0) if is_pooled else np.full(pattern_count, label)
    directions = 2 * favours - 1
    lifts = _lift_intervals(pattern_activity, total_activity, directions)
    stability = _stability(row_factors, [_matched_factors(row_factors, fit, label) for fit in refits])
    fresh_row_factors = [_matched_factors(row_factors, fit, label) for fit in fresh_fits]
    passes = _passes_held_out_test(
        sums, total_activity, fresh_row_factors, directions, _test_count(factorization)
    )

    evidence = []
    for pattern in range(pattern_count):
        lift, lift_low, lift_high = lifts[pattern].tolist()
        evidence.append(
            Evidence(
                verdict=_verdict(stability[pattern], passes[pattern], lift),
                stability=float(stability[pattern]),
                favours=int(favours[pattern]),
                lift=lift,
                lift_low=lift_low,
                lift_high=lift_high,
                share=tuple(shares[:, pattern].tolist()),
                activity=tuple(mean_activity[:, pattern].tolist()),
            )
        )
    return evidence


def _test_count(factorization: Factorization) -> int:
    """Return how many one-sided tests the patterns make: one each, or two if they may favour either class."""
    pattern_count = sum(len(weights) for level in factorization.levels for weights in level.weights)
    is_pooled = factorization.classes == 1
    return 2 * pattern_count if is_pooled else pattern_count


def _verdict(stability: float, passes_test: bool, lift: float) -> Verdict:
    """Return a pattern's verdict, from whether it recurs, the held-out test and its lift."""
    if stability < RECURRING_OVERLAP:
        return "unsupported"
    if lift >= DISTINCTIVE_LIFT:
        return "distinctive" if passes_test else "unsupported"
    return "common" if lift > 1 / DISTINCTIVE_LIFT else "counterpart"


def _matched_factors(
    row_factors: list[np.ndarray], fit: Factorization | None, label: int
) -> list[np.ndarray]:
    """Return the patterns of `fit` that match those in `row_factors`, one to one and in the same order.

    `row_factors` and the result are (patterns, mode size) for each mode. Matches come from any level of class
    `label`. A pattern without a match gets a row of zeros.
    """
    if fit is None:
        return [np.zeros_like(factor) for factor in row_factors]
    candidates = fit.row_factors(label)
    matches, _ = match_one_to_one(row_factors, candidates)
    # No match is index -1, which picks the row of zeros that is added here.
    padded = [np.vstack([factor, np.zeros(factor.shape[1])]) for factor in candidates]
    return [factor[matches] for factor in padded]


def _stability(row_factors: list[np.ndarray], row_factors_by_half: list[list[np.ndarray]]) -> np.ndarray:
    """Return how well each pattern recurs in halves of the students, from 0 to 1: (patterns,).

    `row_factors` is (patterns, mode size) for each mode. `row_factors_by_half` has each half's matches for
    those patterns in the same layout, with opposite halves adjacent. The result is the lower of two median
    overlaps: a half's with the full fit, and with its opposite half.
    """
    with_full_fit = [overlaps(row_factors, half).diagonal() for half in row_factors_by_half]
    opposite_halves = zip(row_factors_by_half[::2], row_factors_by_half[1::2], strict=True)
    with_opposite = [overlaps(one, other).diagonal() for one, other in opposite_halves]
    return np.minimum(np.median(with_full_fit, axis=0), np.median(with_opposite, axis=0)).clip(max=1)


def _passes_held_out_test(
    sums: ClassSums,
    total_activity: np.ndarray,
    row_factors_by_half: list[list[np.ndarray]],
    directions: np.ndarray,
    test_count: int,
) -> np.ndarray:
    """Return whether each pattern has a larger share in its class, among students it was not fitted to.

    `row_factors_by_half` has the patterns as fitted to each of `sums.halves()`. Each half has one array for
    each mode, (patterns, mode size), which is the transpose of `Basis.factors`. `total_activity` is (buckets,
    2). `directions` is (patterns,), like the result: 1 for a pattern of the positive class, and -1 for one of
    the negative class.

    Each half's patterns get a one-sided t test on the opposite half, with a Bonferroni correction for
    `test_count` tests, and the median half decides.
    """
    t_over_critical = []
    for row_factors, fitted_buckets in zip(row_factors_by_half, sums.halves(), strict=True):
        held_out = ~fitted_buckets
        pattern_activity = project(sums.sums, row_factors)[held_out]
        shares, replicates, degrees_of_freedom = _jackknife_shares(pattern_activity, total_activity[held_out])
        standard_error = _jackknife_standard_error(replicates[:, 1] - replicates[:, 0])
        t = directions * (shares[1] - shares[0]) / np.maximum(standard_error, _MIN_STANDARD_ERROR)
        critical_t = _t_quantile(degrees_of_freedom, 1 - FAMILY_WISE_ERROR_RATE / test_count)
        t_over_critical.append(t / critical_t)
    return np.median(t_over_critical, axis=0) > 1


def _lift_intervals(
    pattern_activity: np.ndarray, total_activity: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Return each pattern's lift, and the low and high ends of its 95% jackknife interval: (patterns, 3).

    `pattern_activity` is (buckets, 2, patterns), and `total_activity` is (buckets, 2). A lift is the
    positive class's share over the negative's where `directions` is 1, and the inverse where it is -1.
    """
    log_limit = np.log(MAX_LIFT)

    def log_lift(shares: np.ndarray) -> np.ndarray:
        """Turn shares, (..., 2, patterns), into the logarithms of bounded lifts, (..., patterns)."""
        log_shares = np.log(np.maximum(shares, TINY))
        log_ratio = log_shares[..., 1, :] - log_shares[..., 0, :]
        return (directions * log_ratio).clip(-log_limit, log_limit)

    shares, replicates, degrees_of_freedom = _jackknife_shares(pattern_activity, total_activity)
    standard_error = np.maximum(_jackknife_standard_error(log_lift(replicates)), _MIN_STANDARD_ERROR)
    half_width = _t_quantile(degrees_of_freedom, INTERVAL_QUANTILE) * standard_error
    estimate = log_lift(shares)
    log_intervals = np.stack([estimate, estimate - half_width, estimate + half_width], axis=1)
    return np.exp(log_intervals.clip(-log_limit, log_limit)).clip(1 / MAX_LIFT, MAX_LIFT)


def _jackknife_shares(
    pattern_activity: np.ndarray, total_activity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return each class's share of activity in each pattern, its replicates, and the degrees of freedom.

    `pattern_activity` is (buckets, 2, patterns), and `total_activity` is (buckets, 2). The shares are
    (2, patterns). The replicates leave out each bucket that has activity in turn: (such buckets, 2,
    patterns). The class that is active in fewer buckets sets the degrees of freedom, since a few of its
    students may make the whole difference.
    """
    shares = _divide_by_totals(pattern_activity.sum(axis=0), total_activity.sum(axis=0))
    is_active = total_activity > 0
    all_but_one = 1 - np.eye(len(total_activity))[is_active.any(axis=1)]  # (replicates, buckets)
    replicate_activity = np.tensordot(all_but_one, pattern_activity, axes=1)
    replicates = _divide_by_totals(replicate_activity, all_but_one @ total_activity)
    degrees_of_freedom = int(is_active.sum(axis=0).min()) - 1
    return shares, replicates, degrees_of_freedom


def _jackknife_standard_error(replicates: np.ndarray) -> np.ndarray:
    """Return the standard errors, (patterns,), from leave-one-out estimates, (replicates, patterns).

    With fewer than two replicates they are 0.
    """
    if len(replicates) < 2:
        return np.zeros(replicates.shape[1])
    return np.sqrt((len(replicates) - 1) * replicates.var(axis=0))


def _t_quantile(degrees_of_freedom: int, probability: float) -> float:
    """Return a quantile of Student's t. With no degrees of freedom it is infinite, so that no test passes."""
    from scipy.special import stdtrit  # scipy.stats would take a second to import.

    return float(stdtrit(degrees_of_freedom, probability)) if degrees_of_freedom > 0 else np.inf


def _divide_by_totals(amounts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Divide `amounts`, (..., patterns), by `totals`, (...). A total of 0 leaves its amounts as they are."""
    return amounts / np.where(totals > 0, totals, 1)[..., None]
