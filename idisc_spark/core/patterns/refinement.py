"""Corrections to what the solver returns, mostly for tensors that a few patterns describe almost exactly.

The penalties steady a fit to noisy data. But where the classes' distinctive patterns overlap, the cell-wise
minimum of the two tensors is not a sum of patterns. The penalties pull the factors towards it all the same,
and on clean data that bias is most of the error. Such a fit is done again without them.

A rank to spare costs the objective nothing, so the solver may cut one pattern into several. So an exact fit
is tried at lower ranks, and near-identical patterns are merged.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from idisc_spark.core.penalties import NO_PENALTIES, Penalties

from .multilinear import overlaps, reconstruct
from .objective import Objective
from .solver import Solution, StoppingRule, descend, solve

# A residual or a mass below this fraction of the input's norm is only the solver's imprecision.
NEGLIGIBLE = 1e-4
# Two patterns of a class that overlap this much are one pattern.
SAME_PATTERN_OVERLAP = 0.9

# The penalties are dropped only where a trial of a few sweeps without them leaves under this fraction of the
# error, which shows that they caused most of it.
_MAX_ERROR_LEFT_BY_TRIAL = 0.4
_TRIAL_RULE = StoppingRule(tolerance=0, max_sweeps=5)
# A larger relative error than this is not the penalties' doing, so the trial is not worth its time.
_MAX_PENALTY_BIAS = 0.15
# A relative error this small leaves nothing for another pattern to explain.
_EXACT_ERROR = 1e-3
# With fewer cells than this for each unknown, a tensor is fitted closely whatever it holds.
_MIN_CELLS_PER_UNKNOWN = 2


class _Fit(NamedTuple):
    """A solution, and its relative error on the tensors that it was fitted to."""

    solution: Solution
    error: float


def solve_first_level(
    tensors: np.ndarray, starts: np.ndarray, penalties: Penalties, stopping: StoppingRule
) -> list[Solution]:
    """Fit level 0 of each problem, dropping penalties that bias it and any rank that it does not need.

    `tensors` is (problems, classes, *shape), scaled to a mean squared norm of 1. `starts` holds packed
    factors, (problems or 1, restarts, classes or 1, rank, sum of the mode sizes).
    """
    fits = _solve_without_bias(tensors, starts, penalties, stopping)
    solutions = []
    for problem, fit in enumerate(fits):
        # Starts that come from an earlier fit are given once, for all the problems.
        problem_starts = starts[problem] if len(starts) > 1 else starts[0]
        solutions.append(_at_lowest_exact_rank(tensors[problem], problem_starts, fit, penalties, stopping))
    return solutions


def merge_duplicates(row_factors: list[np.ndarray], masses: np.ndarray) -> None:
    """Merge one class's near-identical patterns in place, the closest two first.

    `row_factors` has one array for each mode, (patterns, mode size). `masses` is (2, patterns): common, then
    own. One of the two becomes their weighted mean and takes all their mass. The other is left with none.
    """
    while True:
        weights = masses.sum(axis=0)
        has_mass = weights > NEGLIGIBLE
        overlap = np.triu(overlaps(row_factors, row_factors), 1).round(9) * np.outer(has_mass, has_mass)
        if overlap.max() < SAME_PATTERN_OVERLAP:
            return
        duplicates = np.array(np.unravel_index(overlap.argmax(), overlap.shape))
        # Keep the one with more common mass, since the other class's pattern is paired with that one.
        common_masses = masses[0, duplicates].round(7)
        kept, removed = duplicates[np.argsort(-common_masses, kind="stable")]
        for factor in row_factors:
            weighted_sum = weights[duplicates] @ factor[duplicates]
            factor[kept] = weighted_sum / np.linalg.norm(weighted_sum)
        masses[:, kept] += masses[:, removed]
        masses[:, removed] = 0


def _solve_without_bias(
    tensors: np.ndarray, starts: np.ndarray, penalties: Penalties, stopping: StoppingRule
) -> list[_Fit]:
    """Solve each problem with no level above. Refit those whose error is mostly the penalties' bias.

    The penalties always stay if the tensors alone could not identify this many patterns.
    """
    solutions = solve(tensors, _no_factors_above(tensors), starts, penalties, stopping)
    fits = [
        _Fit(solution, _relative_error(pair, solution))
        for pair, solution in zip(tensors, solutions, strict=True)
    ]
    if not _is_identifiable(tensors.shape[2:], rank=starts.shape[-2]):
        return fits
    return _refit_if_biased(tensors, fits, penalties, stopping)


def _at_lowest_exact_rank(
    pair: np.ndarray, starts: np.ndarray, full_fit: _Fit, penalties: Penalties, stopping: StoppingRule
) -> Solution:
    """Return the solution of the lowest rank that fits `pair` exactly, or `full_fit`'s if no lower one does.

    `pair` is (classes, *shape). `starts` are those of the full fit: (restarts, classes or 1, rank, width).
    """
    shape = pair.shape[1:]
    full_rank = starts.shape[-2]
    if full_fit.error < _EXACT_ERROR:
        highest_rank = full_rank - 1
    elif not _is_identifiable(shape, full_rank):
        # This fit had to keep its penalties, so it is inexact even where one pattern would do.
        highest_rank = 1
    else:
        return full_fit.solution

    for rank in range(1, highest_rank + 1):
        if _is_identifiable(shape, rank):
            fit = _solve_without_bias(pair[None], starts[None, ..., :rank, :], penalties, stopping)[0]
            if fit.error < _EXACT_ERROR:
                return fit.solution
    return full_fit.solution


def _is_identifiable(shape: tuple[int, ...], rank: int) -> bool:
    """Return whether a tensor of this shape can settle `rank` patterns, so that a close fit means something.

    A matrix has many equally good factorizations, and a tensor of few cells is fitted whatever it holds.
    """
    if rank == 1:
        return True
    varying_modes = sum(size > 1 for size in shape)
    unknowns = rank * (sum(shape) - len(shape) + 1)
    return varying_modes > 2 and _MIN_CELLS_PER_UNKNOWN * unknowns <= prod(shape)


def _refit_if_biased(
    tensors: np.ndarray, fits: list[_Fit], penalties: Penalties, stopping: StoppingRule
) -> list[_Fit]:
    """Return the fits, with each one refitted without penalties if they caused most of its error.

    `tensors` is (problems, classes, *shape), with one of `fits` for each problem. A trial of a few sweeps
    without the penalties shows how much of the error they caused.
    """
    is_penalized = tensors.shape[1] == 2 and (penalties.alpha or penalties.beta or penalties.gamma)
    rank = fits[0].solution.masses.shape[-1]
    # A single pair of patterns bears all of the penalties' pull, so its bias can be of any size.
    max_bias = _MAX_PENALTY_BIAS if rank > 1 else np.inf
    if not is_penalized or min(fit.error for fit in fits) > max_bias:
        return fits

    packed_factors = [np.concatenate(fit.solution.factors, axis=-1) for fit in fits]
    starts = np.stack(packed_factors)[:, None]  # (problems, 1, classes, rank, width)
    objective = Objective(tensors, _no_factors_above(tensors), NO_PENALTIES)
    parameters, values = objective.initialize(starts)
    trial_histories = descend(objective, parameters, values, _TRIAL_RULE).histories

    refits = list(fits)
    for problem, fit in enumerate(fits):
        # Without penalties, the objective is the sum of the two classes' squared errors.
        trial_error = np.sqrt(trial_histories[problem, 0][-1] / 2)
        if NEGLIGIBLE < fit.error <= max_bias and trial_error < _MAX_ERROR_LEFT_BY_TRIAL * fit.error:
            refits[problem] = _refit_without_penalties(tensors[problem], starts[problem], penalties, stopping)
    return refits


def _refit_without_penalties(
    pair: np.ndarray, starts: np.ndarray, penalties: Penalties, stopping: StoppingRule
) -> _Fit:
    """Fit `pair`, (2, *shape), with no penalties. Use them only to divide each weight into common and own.

    `starts` holds packed factors: (restarts, 2, rank, width).
    """
    tensors = pair[None]
    no_factors_above = _no_factors_above(tensors)
    unpenalized = solve(tensors, no_factors_above, starts[None], NO_PENALTIES, stopping)[0]
    error = _relative_error(pair, unpenalized)

    # Take the common masses that the penalized objective gives these factors.
    objective = Objective(tensors, no_factors_above, penalties)
    packed_factors = np.concatenate(unpenalized.factors, axis=-1)
    parameters, _ = objective.initialize(packed_factors[None, None], passes=100)
    common = parameters.masses[0, 0, 0]

    # A common mass may not exceed either class's weight. Duplicates split their weight at random, so they
    # are merged before that limit is applied.
    weights = unpenalized.weights
    for label in range(2):
        masses = np.array([common, weights[label] - common])
        merge_duplicates([factor[label] for factor in unpenalized.factors], masses)
        weights[label] = masses.sum(axis=0).clip(min=0)
    common = np.minimum(common, weights.min(axis=0))

    solution = replace(
        unpenalized,
        masses=np.vstack([common, weights - common]),
        stop_reason=f"{unpenalized.stop_reason}, without the penalties",
    )
    return _Fit(solution, error)


def _relative_error(pair: np.ndarray, solution: Solution) -> float:
    """Return the norm of the residual, as a root mean square over the classes.

    That is a relative error because `pair`, (classes, *shape), is scaled to a mean squared norm of 1.
    """
    squared_errors = []
    for label, tensor in enumerate(pair):
        row_factors = [factor[label] for factor in solution.factors]
        squared_errors.append(np.square(tensor - reconstruct(solution.weights[label], row_factors)).sum())
    return float(np.sqrt(np.mean(squared_errors)))


def _no_factors_above(tensors: np.ndarray) -> np.ndarray:
    """Return the packed factors of a level with no patterns, which is what the solver has above level 0."""
    problem_count, class_count, *shape = tensors.shape
    return np.empty((problem_count, class_count, 0, sum(shape)))
