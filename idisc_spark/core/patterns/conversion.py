"""Convert between the solver's arrays and the `Level` that users see.

The solver works on scaled tensors without their empty slices, and gives every class the full rank. A `Level`
is in the input's units and cells, and has only the patterns with mass.
"""

from dataclasses import replace

import numpy as np

from .factorization import Diagnostics, Level
from .multilinear import overlaps
from .refinement import NEGLIGIBLE, merge_duplicates
from .solver import Solution


def pack_factors(levels: list[Level], kept_slices: list[np.ndarray]) -> np.ndarray:
    """Pack one level for each problem into the solver's form: (problems, classes, rank, width).

    `kept_slices` has a mask for each mode, of the slices that the solver sees. A pattern's values on those
    lie end to end along the last axis. A class that lacks its pattern of a pair gets the other class's.
    A problem with fewer pairs than the others is padded with zeros.
    """
    class_count = len(levels[0].pairs)
    rank = max(level.rank for level in levels)
    kept_columns = np.concatenate(kept_slices)
    packed = np.zeros((len(levels), class_count, rank, kept_columns.sum()))
    for problem, level in enumerate(levels):
        patterns = [np.hstack(level.row_factors(label))[:, kept_columns] for label in range(class_count)]
        # Write each class's patterns to both classes. Class 1 overwrites class 0, which is then put back.
        for label, pairs in enumerate(level.pairs):
            packed[problem][:, pairs] = patterns[label]
        packed[problem, 0, level.pairs[0]] = patterns[0]
    return packed


def level_from_solution(
    solution: Solution, kept_slices: list[np.ndarray], scale: float, level_above: Level | None
) -> Level:
    """Turn a solution into a level: merge duplicates, drop patterns without mass, and order pairs by mass.

    `kept_slices` has a mask for each mode, of the slices that the solver saw. The factors are 0 on the rest.
    `scale` takes the solver's masses back to the input's units. The level's `diagnostics.error` is left at
    1 for the caller to fill in, since it depends on the levels above.
    """
    labels = range(len(solution.masses) - 1)
    row_factors = [[factor[label].copy() for factor in solution.factors] for label in labels]
    # (classes, 2, rank): each class's common masses, then its own masses.
    masses = np.array([solution.masses[[0, 1 + label]] for label in labels])
    for label in labels:
        merge_duplicates(row_factors[label], masses[label])

    weights = masses.sum(axis=1)  # (classes, rank)
    has_mass = weights > NEGLIGIBLE
    heaviest_first = np.argsort(-weights.sum(axis=0).round(7), kind="stable")
    kept_pairs = heaviest_first[has_mass.any(axis=0)[heaviest_first]]
    kept_patterns = [kept_pairs[has_mass[label, kept_pairs]] for label in labels]

    level = Level(
        factors=[_full_factors(row_factors[label], kept_patterns[label], kept_slices) for label in labels],
        common=[scale * masses[label, 0, kept_patterns[label]] for label in labels],
        own=[scale * masses[label, 1, kept_patterns[label]] for label in labels],
        pairs=[np.flatnonzero(has_mass[label, kept_pairs]) for label in labels],
        parents=None,
        hierarchy=None,
        diagnostics=Diagnostics(solution.objective, error=1.0, stop_reason=solution.stop_reason),
    )
    if level_above is None:
        return level
    return replace(
        level,
        parents=[_parents(level, level_above, label) for label in labels],
        hierarchy=solution.hierarchy[kept_pairs, : level_above.rank],
    )


def _full_factors(
    row_factors: list[np.ndarray], patterns: np.ndarray, kept_slices: list[np.ndarray]
) -> list[np.ndarray]:
    """Return the factors of the chosen `patterns` over all slices: (mode size, patterns) for each mode.

    `row_factors` is (rank, kept slices) for each mode. The slices that were not kept get zeros.
    """
    factors = []
    for row_factor, is_kept in zip(row_factors, kept_slices, strict=True):
        factor = np.zeros((len(is_kept), len(patterns)))
        factor[is_kept] = row_factor[patterns].T
        factors.append(factor)
    return factors


def _parents(level: Level, level_above: Level, label: int) -> np.ndarray:
    """For each pattern of class `label`, return the index of the one above that it overlaps most.

    Only that class's patterns are candidates. If it has none in the level above, every index is -1.
    """
    overlap = overlaps(level.row_factors(label), level_above.row_factors(label)).round(9)
    if overlap.shape[1] == 0:
        return np.full(len(overlap), -1)
    return overlap.argmax(axis=1)
