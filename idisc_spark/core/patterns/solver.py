"""Minimize one level's objective: seeded starts, extrapolated sweeps, and the choice among restarts.

A problem is one pair of tensors, and a run is one problem from one start. Factors are packed as in
`objective.py`, so their last axis, the width, is the sum of the mode sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from idisc_spark.core.budget import SOLVER_BYTES
from idisc_spark.core.penalties import Penalties

from .multilinear import balanced_split
from .objective import Objective, Parameters


class StoppingRule(NamedTuple):
    """Stop once a window of sweeps lowers the objective by less than `tolerance` of it, or at the limit."""

    tolerance: float
    max_sweeps: int


# How many sweeps a stopping rule looks back over.
_WINDOW_SWEEPS = 5

# Every restart runs until it is clear which minimum it is bound for, and only the best runs on to converge.
# A small tensor's restarts share numpy's call overhead, so they can afford to run for longer.
_SMALL_TENSOR_CELLS = 20_000
_SMALL_TENSOR_RESTART_RULE = StoppingRule(tolerance=1e-4, max_sweeps=100)
_LARGE_TENSOR_RESTART_RULE = StoppingRule(tolerance=3e-2, max_sweeps=100)
CONVERGENCE_RULE = StoppingRule(tolerance=1e-7, max_sweeps=1000)

# The objective comes from Gram matrices, with rounding near 1e-16 of its constant. No decision may rest
# on a smaller difference than this, or the order in which the input was summed would change the result.
_RESOLUTION = 1e-12
# Restarts that end this close are tied, and the earlier wins. So rounding cannot choose between equal minima.
_RESTART_TIE = 100 * _RESOLUTION


@dataclass(frozen=True)
class Solution:
    """The best parameters for one problem, in the units of the scaled tensors that the solver was given."""

    factors: list[np.ndarray]
    """Row factors: for each mode, (classes, rank, mode size), with unit rows."""
    masses: np.ndarray
    """(1 + classes, rank): the common masses, then each class's own masses."""
    hierarchy: np.ndarray
    """(rank, rank of the level above)"""
    objective: list[float]
    """At the start, and after each sweep."""
    stop_reason: str

    @property
    def weights(self) -> np.ndarray:
        """(classes, rank): each pattern's common mass plus its own mass."""
        return self.masses[0] + self.masses[1:]


class Descent(NamedTuple):
    """Where each run of a batch ended, and how it got there."""

    parameters: Parameters
    histories: dict[tuple[int, ...], list[float]]
    """By (problem, start), the objective at the start and after each sweep."""
    unconverged: np.ndarray
    """(problems, starts): which runs were still improving at the limit of sweeps."""


def batch_sizes(shape: Sequence[int], rank: int, starts: int) -> tuple[int, int]:
    """Return how many problems, and how many of each one's `starts`, fit in the solver's memory at once."""
    float_bytes = 8
    split = balanced_split(shape)
    rows_plus_columns = prod(shape[:split]) + prod(shape[split:])
    # A pattern's working arrays: products along the unfolding's sides, packed factors, and Gram matrices.
    floats_per_pattern = 12 * rows_plus_columns + 16 * sum(shape) + 40 * rank
    bytes_per_start = float_bytes * rank * floats_per_pattern
    # Ten tensors: four targets, and a pair each for the input, the residual and its positive part.
    bytes_per_problem = float_bytes * 10 * prod(shape)

    starts_at_once = max(1, min(starts, SOLVER_BYTES // 2 // bytes_per_start))
    problems_at_once = max(1, SOLVER_BYTES // (bytes_per_problem + starts_at_once * bytes_per_start))
    return problems_at_once, starts_at_once


def random_starts(tensors: np.ndarray, rank: int, restarts: int, rng: np.random.Generator) -> np.ndarray:
    """Draw packed starting factors, the same for both classes: (problems, restarts, 1, rank, width).

    `tensors` is (problems, classes, *shape). For each pattern, a cell is drawn in proportion to its value.
    The pattern starts as the tensor's fibres through that cell, plus uniform noise. All problems use the same
    random numbers, so that none depends on the others in its batch.
    """
    shape = tensors.shape[2:]
    pattern_count = restarts * rank
    quantiles = rng.random(pattern_count)
    noise_by_mode = [rng.random((pattern_count, size)) for size in shape]
    starts = []
    for pooled in tensors.sum(axis=1):
        cumulative = np.cumsum(pooled)
        cells = np.searchsorted(cumulative, quantiles * cumulative[-1], side="right")
        coordinates = np.unravel_index(cells, shape)
        factors = []
        for mode, noise in enumerate(noise_by_mode):
            other_coordinates = coordinates[:mode] + coordinates[mode + 1 :]
            fibres = np.moveaxis(pooled, mode, -1)[other_coordinates]  # (patterns, mode size)
            factors.append(fibres / fibres.mean(axis=1, keepdims=True) + noise)
        starts.append(np.hstack(factors))
    return np.reshape(starts, (len(tensors), restarts, 1, rank, -1))


def solve(
    tensors: np.ndarray,
    factors_above: np.ndarray,
    starts: np.ndarray,
    penalties: Penalties,
    stopping: StoppingRule,
) -> list[Solution]:
    """Fit one level to each problem: try every start briefly, and run the best on until `stopping`.

    `tensors` is (problems, classes, *shape). `factors_above` holds the packed factors of the level above,
    (problems, classes, its rank, width). `starts` is (problems or 1, restarts, classes or 1, rank, width).
    """
    objective = Objective(tensors, factors_above, penalties)
    problem_count, class_count = tensors.shape[:2]
    _, restarts, _, rank, width = starts.shape
    starts = np.broadcast_to(starts, (problem_count, restarts, class_count, rank, width))

    best_parameters, early_histories = _best_restarts(objective, starts)
    best_values = np.array([history[-1:] for history in early_histories])
    final = descend(objective, best_parameters, best_values, stopping)

    solutions = []
    for problem in range(problem_count):
        run = (problem, 0)
        solutions.append(
            Solution(
                factors=objective.split_by_mode(final.parameters.factors[run]),
                masses=final.parameters.masses[run],
                hierarchy=final.parameters.hierarchy[run],
                objective=early_histories[problem] + final.histories[run][1:],
                stop_reason=(
                    "reached the limit of sweeps before converging" if final.unconverged[run] else "converged"
                ),
            )
        )
    return solutions


def _best_restarts(objective: Objective, starts: np.ndarray) -> tuple[Parameters, list[list[float]]]:
    """Run every start until it levels off, and keep the one with the lowest objective for each problem.

    `starts` is (problems, restarts, classes, rank, width). Returns the best runs' parameters, as a batch
    with one start for each problem, and their objectives by sweep.
    """
    _, restarts, _, rank, _ = starts.shape
    _, starts_at_once = batch_sizes(objective.shape, rank, restarts)
    is_small = prod(objective.shape) <= _SMALL_TENSOR_CELLS
    stopping = _SMALL_TENSOR_RESTART_RULE if is_small else _LARGE_TENSOR_RESTART_RULE

    best_arrays: dict[int, list[np.ndarray]] = {}
    best_histories: dict[int, list[float]] = {}
    for first in range(0, restarts, starts_at_once):
        parameters, values = objective.initialize(starts[:, first : first + starts_at_once])
        parameters, histories, _ = descend(objective, parameters, values, stopping)
        for (problem, start), history in histories.items():
            margin = _RESTART_TIE * objective.constant[problem]
            if problem not in best_histories or history[-1] < best_histories[problem][-1] - margin:
                best_arrays[problem] = [array[problem, start] for array in parameters]
                best_histories[problem] = history

    stacked = [np.stack(by_problem)[:, None] for by_problem in zip(*best_arrays.values(), strict=True)]
    return Parameters(*stacked), list(best_histories.values())


def descend(
    objective: Objective, parameters: Parameters, values: np.ndarray, stopping: StoppingRule
) -> Descent:
    """Sweep every run from `parameters` with Nesterov's momentum, until `stopping` ends it.

    `values` is the objective at `parameters`: (problems, starts). A sweep that does not lower the objective
    is discarded, and the run's momentum is reset. If a sweep without momentum fails too, the run has
    converged.
    """
    least_gain = _RESOLUTION * objective.constant[:, None]
    history = [values]
    previous = parameters
    gains_in_a_row = np.zeros(values.shape)
    sweep_counts = np.zeros(values.shape, int)
    running = np.ones(values.shape, bool)
    while running.any() and len(history) <= stopping.max_sweeps:
        # Skip a start once it has ended in every problem. On a large tensor, each takes its share of time.
        live_starts = np.asarray(running.any(axis=0))
        momentum = (gains_in_a_row / (gains_in_a_row + 3))[:, live_starts]
        trial = Parameters(
            objective.normalized(_extrapolate(parameters.factors, previous.factors, momentum, live_starts)),
            _extrapolate(parameters.masses, previous.masses, momentum, live_starts),
            _extrapolate(parameters.hierarchy, previous.hierarchy, momentum, live_starts),
        )
        trial_values = values.copy()
        trial_values[:, live_starts] = objective.sweep(trial, damped=momentum == 0)

        gained = running & (trial_values < values - least_gain)
        previous = parameters
        parameters = Parameters(previous.factors.copy(), previous.masses.copy(), previous.hierarchy.copy())
        for array, trial_array in zip(parameters, trial, strict=True):
            array[gained] = trial_array[gained[:, live_starts]]
        values = np.where(gained, trial_values, values)
        history.append(values)

        sweep_counts += running
        had_momentum = gains_in_a_row > 0
        running &= gained | had_momentum
        if len(history) > _WINDOW_SWEEPS:
            recent_gain = history[-1 - _WINDOW_SWEEPS] - values
            running &= recent_gain > stopping.tolerance * values
        gains_in_a_row = np.where(gained, gains_in_a_row + 1, 0)

    by_sweep = np.maximum(np.stack(history, axis=-1), 0)  # Rounding can take an exact fit just below 0.
    histories = {run: by_sweep[run][: sweep_counts[run] + 1].tolist() for run in np.ndindex(values.shape)}
    return Descent(parameters, histories, unconverged=running)


def _extrapolate(
    current: np.ndarray, previous: np.ndarray, momentum: np.ndarray, live_starts: np.ndarray
) -> np.ndarray:
    """Continue the step from `previous` to `current` by the fraction `momentum`, and clip at zero.

    Both arrays are (problems, starts, ...). `live_starts` masks the starts to keep, `momentum` is
    (problems, live starts), and the result is (problems, live starts, ...).
    """
    trailing_axes = (1,) * (current.ndim - momentum.ndim)
    last_step = (current - previous)[:, live_starts]
    further_step = momentum.reshape(momentum.shape + trailing_axes) * last_step
    return np.maximum(current[:, live_starts] + further_step, 0)
