"""From the class sums that Spark collects to patterns, by any method that can be saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from idisc_spark.core.penalties import NO_PENALTIES, Penalties
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import RECURRING_OVERLAP

from .factorization import Factorization, Level
from .levels import fit_levels
from .multilinear import match_one_to_one
from .refinement import NEGLIGIBLE
from .solver import CONVERGENCE_RULE, StoppingRule, batch_sizes

# How many ways the students are split in two. The fewest buckets, 8, have three bits to split by.
SPLITS = 3

# A half's patterns are only compared with others, to two digits, so they need less work than a full fit.
_HALF_RESTARTS = 4
_HALF_STOPPING_RULE = StoppingRule(tolerance=1e-5, max_sweeps=200)

# The highest rank that "auto" tries at each level.
MAX_AUTO_RANKS = (8, 4)
# For "auto", one more pattern helps only if it leaves at most this fraction of the held-out error.
_MAX_ERROR_LEFT_BY_PATTERN = 0.99
# A lower held-out error than this counts as this, since a gain below it is only the solver's imprecision.
_MIN_HELD_OUT_ERROR = 10 * NEGLIGIBLE


@dataclass(frozen=True)
class ClassSums:
    """Weighted sums of the students' tensors, by hash bucket and class.

    Each student is in one bucket, so a set of buckets is a random subset of the students.
    """

    sums: np.ndarray
    """(buckets, 2, *shape)"""
    weights: np.ndarray
    """(buckets, 2): the summed weights of the students, with or without events."""

    def means(self, buckets: np.ndarray | None = None) -> np.ndarray:
        """Return each class's mean tensor, (2, *shape). A class without students gets zeros.

        `buckets` is a mask of the buckets to average over. The default is all of them.
        """
        included = np.ones(len(self.sums)) if buckets is None else buckets.astype(float)
        means = np.tensordot(included, self.sums, axes=1)
        class_weights = included @ self.weights
        for mean, weight in zip(means, class_weights, strict=True):
            mean /= weight or 1
        return means

    def pooled(self) -> "ClassSums":
        """Return the sums of the same students as a single class, so that the class axis has length 1."""
        return ClassSums(self.sums.sum(axis=1, keepdims=True), self.weights.sum(axis=1, keepdims=True))

    def halves(self) -> np.ndarray:
        """Return masks of the buckets that split the students in two, three ways: (6, buckets).

        Rows 2s and 2s + 1 are opposite halves: the buckets whose number has 0 in bit s, and those with 1.
        """
        bucket_numbers = np.arange(len(self.sums))
        masks = []
        for bit in range(SPLITS):
            bit_values = (bucket_numbers >> bit) & 1
            masks += [bit_values == 0, bit_values == 1]
        return np.array(masks)


@dataclass(frozen=True)
class PatternOptions:
    """The settings of a config's `[model]` table that decide the patterns."""

    method: str = "idisc"
    ranks: Sequence[int] | Literal["auto"] = (4, 2)
    normalize: bool = True
    restarts: int = 8
    seed: int = 0
    alpha: float = Penalties.alpha
    beta: float = Penalties.beta
    gamma: float = Penalties.gamma
    delta: float = Penalties.delta


def collective_tensors(
    sums: ClassSums, options: PatternOptions, buckets: np.ndarray | None = None
) -> np.ndarray:
    """Return each class's mean tensor, (classes, *shape), scaled to sum to 1 if `options.normalize` is set.

    `buckets` is a mask of the buckets of students to use. The default is all of them.
    """
    tensors = sums.means(buckets)
    if options.normalize:
        for tensor in tensors:
            tensor /= tensor.sum() or 1
    return tensors


def find_patterns(sums: ClassSums, options: PatternOptions) -> Factorization:
    """Factorize the collective tensors of all the students, by `options.method`.

    Every method has 2·sum(ranks) patterns at most. The result's `ranks` are iDisc's, as given or as chosen
    by "auto", so passing them back as `options.ranks` repeats the fit.
    """
    require_events(sums)
    all_buckets = np.ones((1, len(sums.sums)), bool)
    ranks = resolve_ranks(sums, options)
    return _fit_subsets(sums, all_buckets, options, ranks, warm_start=None, stopping=CONVERGENCE_RULE)[0]


def require_events(sums: ClassSums) -> None:
    """Raise `IDiscError` if the sums are all zeros."""
    if not sums.sums.any():
        raise IDiscError(
            "No labelled student has an event, so there is no pattern to find; check that `key` matches "
            "events to students, and that the time mode's origin and periods cover the events."
        )


def fit_halves(
    sums: ClassSums, options: PatternOptions, ranks: tuple[int, ...], warm_start: Factorization | None = None
) -> list[Factorization | None]:
    """Factorize each half of the students, in the order of `sums.halves()`. A half with no events gets None.

    Each fit starts from the patterns of `warm_start` if it is given, and otherwise from scratch.
    """
    options = replace(options, restarts=min(options.restarts, _HALF_RESTARTS))
    halves = sums.halves()
    bucket_has_events = sums.sums.reshape(len(sums.sums), -1).any(axis=1)
    half_has_events = (halves & bucket_has_events).any(axis=1)
    fits = iter(_fit_subsets(sums, halves[half_has_events], options, ranks, warm_start, _HALF_STOPPING_RULE))
    return [next(fits) if has_events else None for has_events in half_has_events]


def resolve_ranks(sums: ClassSums, options: PatternOptions) -> tuple[int, ...]:
    """Return the rank of each level: as `options.ranks` gives them, or chosen from the data for "auto".

    "auto" takes, level by level, the largest rank at which every pattern recurs between halves of the
    students. The ranks add up to no more than `_predictive_rank`. If nothing recurs, the result is (1,).
    """
    if not isinstance(options.ranks, str):
        return tuple(map(int, options.ranks))
    max_total_rank = _predictive_rank(sums, options)
    options = replace(options, method="idisc")
    ranks: tuple[int, ...] = ()
    for level_limit in MAX_AUTO_RANKS:
        max_rank = min(level_limit, max_total_rank - sum(ranks))
        rank = _largest_recurring_rank(sums, options, ranks, max_rank)
        if rank is None:
            break
        ranks += (rank,)
    return ranks or (1,)


def _largest_recurring_rank(
    sums: ClassSums, options: PatternOptions, ranks_above: tuple[int, ...], max_rank: int
) -> int | None:
    """Return the next level's largest rank at which every pattern recurs between halves, or None.

    The search goes downwards, since too few patterns blend at random and may recur no better than too many.
    """
    for rank in range(max_rank, 0, -1):
        fits = fit_halves(sums, options, (*ranks_above, rank))
        opposite_fits = zip(fits[::2], fits[1::2], strict=True)
        weakest_overlaps = [weakest_overlap(one, other) for one, other in opposite_fits]
        if np.median(weakest_overlaps) >= RECURRING_OVERLAP:
            return rank
    return None


def _predictive_rank(sums: ClassSums, options: PatternOptions) -> int:
    """Return the rank beyond which plain CP of one half of the students predicts the other half no better.

    This caps "auto", because recurrence alone overshoots: spare patterns take up the bias of the penalties,
    which is alike in every half.
    """
    max_rank = sum(MAX_AUTO_RANKS)
    previous_error = np.inf
    for rank in range(1, max_rank + 1):
        fits = fit_halves(sums, replace(options, method="ntf"), (rank,))
        error = max(held_out_error(sums, options, fits), _MIN_HELD_OUT_ERROR)
        if error > _MAX_ERROR_LEFT_BY_PATTERN * previous_error:
            return rank - 1
        previous_error = error
    return max_rank


def held_out_error(sums: ClassSums, options: PatternOptions, fits: list[Factorization | None]) -> float:
    """Return the relative error with which the `fits` of `fit_halves` rebuild the opposite halves."""
    squared_error = 0.0
    squared_norm = 0.0
    for fit, fitted_buckets in zip(fits, sums.halves(), strict=True):
        for label, held_out in enumerate(collective_tensors(sums, options, ~fitted_buckets)):
            prediction = fit.reconstruction(label) if fit else 0
            squared_error += np.square(held_out - prediction).sum()
            squared_norm += np.square(held_out).sum()
    return float(np.sqrt(squared_error / squared_norm))


def weakest_overlap(one: Factorization | None, other: Factorization | None) -> float:
    """Match the patterns of two fits' last levels within each class, and return the lowest overlap.

    The result is 0 if either fit is missing, stopped early, or has fewer pairs there than it was asked for.
    """
    if not one or not other or one.stopped_early or other.stopped_early:
        return 0.0
    first = one.levels[-1]
    second = other.levels[-1]
    if min(first.rank, second.rank) < one.ranks[-1]:
        return 0.0
    lowest_by_class = []
    for label in range(2):
        _, matched_overlaps = match_one_to_one(first.row_factors(label), second.row_factors(label))
        lowest_by_class.append(matched_overlaps.min(initial=1))
    return min(lowest_by_class)


def _fit_subsets(
    sums: ClassSums,
    subsets: np.ndarray,
    options: PatternOptions,
    ranks: tuple[int, ...],
    warm_start: Factorization | None,
    stopping: StoppingRule,
) -> list[Factorization]:
    """Factorize each subset of the students by `options.method`, as many at once as memory allows.

    `subsets` holds masks of the buckets: (subsets, buckets). `ranks` are iDisc's. Every other method is
    iDisc's solver with other ranks and penalties, and is asked for as many patterns in all.
    """
    penalties = Penalties(options.alpha, options.beta, options.gamma, options.delta)
    match options.method:
        case "idisc":
            level_ranks = list(ranks)
        case "discriminant-ntf":
            level_ranks = [sum(ranks)]
        case "ntf":
            level_ranks = [sum(ranks)]
            # Without the penalties, the objective separates into one plain CP for each class.
            penalties = NO_PENALTIES
        case "hierarchical-ntf":
            sums = sums.pooled()
            level_ranks = [2 * rank for rank in ranks]
            # A single class shares everything with itself, and α keeps all of its mass common.
            penalties = Penalties(alpha=1, beta=0, gamma=0, delta=options.delta)
        case _:
            raise IDiscError(f"`{options.method}` is not a method that can be fitted and saved; use `idisc`.")

    start_count = 1 if warm_start else options.restarts
    subsets_at_once, _ = batch_sizes(sums.sums.shape[2:], max(level_ranks), start_count)
    fits = []
    for first in range(0, len(subsets), subsets_at_once):
        batch = subsets[first : first + subsets_at_once]
        tensors = np.stack([collective_tensors(sums, options, buckets) for buckets in batch])
        fits += fit_levels(
            tensors, level_ranks, penalties, options.restarts, options.seed, warm_start, stopping
        )
    if options.method == "ntf":
        fits = [replace(fit, levels=[_without_common_mass(level) for level in fit.levels]) for fit in fits]
    return [replace(fit, ranks=ranks) for fit in fits]


def _without_common_mass(level: Level) -> Level:
    """Return the level with each weight counted as own mass. Classes that were fitted apart share none."""
    zeros = [np.zeros_like(weights) for weights in level.weights]
    return replace(level, common=zeros, own=level.weights)
