"""Which patterns to believe: refit halves of the students, and test each half's patterns on the other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from idisc_spark.core.patterns.discovery import RECURRING_OVERLAP, ClassSums, Options, fit_halves
from idisc_spark.core.patterns.factorization import Factorization
from idisc_spark.core.patterns.multilinear import match_one_to_one, overlaps, project

Verdict = Literal["distinctive", "common", "counterpart", "unsupported"]

DISTINCTIVE_LIFT = 1.25
MAX_LIFT = 1000.0
_FALSE_CALLS = 0.05


@dataclass(frozen=True)
class Evidence:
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


def judge(sums: ClassSums, factorization: Factorization, options: Options) -> list[Evidence]:
    """The evidence for each pattern, ordered by level, then class, then pattern."""
    refits = fit_halves(sums, options, factorization.ranks, warm_start=factorization)
    fresh_fits = fit_halves(sums, options, factorization.ranks)
    totals = sums.sums.reshape(len(sums.sums), 2, -1).sum(axis=2)
    classes = range(factorization.classes)
    pooled = factorization.classes == 1
    # A pooled pattern may favour either class, so it makes two claims.
    claims = sum(len(factorization.row_factors(c)[0]) for c in classes) * (2 if pooled else 1)

    by_class = []
    for c in classes:
        rows = factorization.row_factors(c)
        amounts = project(sums.sums, [factor / factor.max(axis=1, keepdims=True) for factor in rows])
        shares = _ratio(amounts.sum(axis=0), totals.sum(axis=0))
        activity = _ratio(amounts.sum(axis=0), sums.weights.sum(axis=0))
        favours = shares.round(12).argmax(axis=0) if pooled else np.full(shares.shape[1], c)
        signs = 2 * favours - 1
        lifts = _lift_intervals(amounts, totals, signs)
        stability = _stability(rows, [_partners(rows, fit, c) for fit in refits])
        passes = _passes_test(sums, totals, [_partners(rows, fit, c) for fit in fresh_fits], signs, claims)
        evidence = [
            Evidence(
                _verdict(stability[r], passes[r], lifts[r, 0]),
                float(stability[r]),
                int(favours[r]),
                lift=float(lifts[r, 0]),
                lift_low=float(lifts[r, 1]),
                lift_high=float(lifts[r, 2]),
                share=tuple(shares[:, r].tolist()),
                activity=tuple(activity[:, r].tolist()),
            )
            for r in range(len(favours))
        ]
        by_class.append(iter(evidence))
    return [next(by_class[c]) for level in factorization.levels for c in classes for _ in level.pairs[c]]


def _verdict(stability: float, passes: bool, lift: float) -> Verdict:
    if stability < RECURRING_OVERLAP:
        return "unsupported"
    if lift >= DISTINCTIVE_LIFT:
        return "distinctive" if passes else "unsupported"
    return "common" if lift > 1 / DISTINCTIVE_LIFT else "counterpart"


def _partners(rows: list[np.ndarray], fit: Factorization | None, c: int) -> list[np.ndarray]:
    """The fit's match for each of the patterns in `rows`, from any level; zeros where it has none."""
    if fit is None:
        return [np.zeros_like(factor) for factor in rows]
    found = fit.row_factors(c)
    partners, _ = match_one_to_one(rows, found)
    return [np.vstack([factor, np.zeros(factor.shape[1])])[partners] for factor in found]


def _stability(rows: list[np.ndarray], halves: list[list[np.ndarray]]) -> np.ndarray:
    with_full = [overlaps(rows, half).diagonal() for half in halves]
    between = [overlaps(one, other).diagonal() for one, other in zip(halves[::2], halves[1::2], strict=True)]
    return np.minimum(np.median(with_full, axis=0), np.median(between, axis=0)).clip(max=1)


def _passes_test(
    sums: ClassSums, totals: np.ndarray, halves: list[list[np.ndarray]], signs: np.ndarray, claims: int
) -> np.ndarray:
    """Whether the median half's pattern has a larger share in its class, among students it never saw."""
    margins = []
    for rows, seen in zip(halves, sums.halves(), strict=True):
        amounts = project(sums.sums, rows)[~seen]
        shares, left_out, freedom = _jackknife(amounts, totals[~seen])
        error = _standard_error(left_out[:, 1] - left_out[:, 0])
        t = signs * (shares[1] - shares[0]) / np.maximum(error, 1e-12)
        margins.append(t / _t_quantile(freedom, 1 - _FALSE_CALLS / claims))
    return np.median(margins, axis=0) > 1


def _lift_intervals(amounts: np.ndarray, totals: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Each pattern's lift and the ends of its interval: (patterns, 3)."""
    limit = np.log(MAX_LIFT)

    def log_lift(shares: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(shares, 1e-300))
        return (signs * (logs[..., 1, :] - logs[..., 0, :])).clip(-limit, limit)

    shares, left_out, freedom = _jackknife(amounts, totals)
    reach = _t_quantile(freedom, 0.975) * np.maximum(_standard_error(log_lift(left_out)), 1e-12)
    centre = log_lift(shares)
    logs = np.stack([centre, centre - reach, centre + reach], axis=1).clip(-limit, limit)
    return np.exp(logs).clip(1 / MAX_LIFT, MAX_LIFT)


def _jackknife(amounts: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The classes' shares, the same without each bucket in turn, and the degrees of freedom.

    `amounts` is (buckets, 2, patterns) and `totals` (buckets, 2). The class that fills fewer buckets sets
    the degrees of freedom, since a few of its students may make the whole difference.
    """
    filled = totals > 0
    others = 1 - np.eye(len(totals))[filled.any(axis=1)]
    left_out = _ratio(np.tensordot(others, amounts, axes=1), others @ totals)
    return _ratio(amounts.sum(axis=0), totals.sum(axis=0)), left_out, int(filled.sum(axis=0).min()) - 1


def _standard_error(left_out: np.ndarray) -> np.ndarray:
    if len(left_out) < 2:
        return np.zeros(left_out.shape[1])
    return np.sqrt((len(left_out) - 1) * left_out.var(axis=0))


def _t_quantile(freedom: int, probability: float) -> float:
    from scipy.special import stdtrit  # scipy.stats would take a second to import.

    return float(stdtrit(freedom, probability)) if freedom > 0 else np.inf


def _ratio(amounts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return amounts / np.where(totals > 0, totals, 1)[..., None]
