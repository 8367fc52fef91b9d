"""Problems with known patterns, and a score for how well a factorization finds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .patterns.discovery import ClassSums
from .patterns.multilinear import match_one_to_one, reconstruct, unit_rows

# A child pattern's weight, as a fraction of its parent's.
_CHILD_WEIGHT = 0.2


@dataclass(frozen=True)
class PlantedTensors:
    """Two tensors, one for each class, and the patterns that made them."""

    tensors: np.ndarray
    """(2, *shape): counts, with Poisson noise."""
    rates: np.ndarray
    """(2, *shape): the counts' expectation."""
    factors: list[list[np.ndarray]]
    """`factors[c][m]` is (mode size, patterns) for class c and mode m, with unit columns."""
    distinctive: np.ndarray
    """(patterns,): true where the pattern of either class is one that the other class lacks."""
    parents: np.ndarray
    """(patterns,): the index of the pattern that each one refines, or -1."""

    def class_sums(self, students: int = 2000, buckets: int = 64, seed: int = 0) -> ClassSums:
        """Draw new counts from the same rates, as the sums of `students` in each class over random buckets.

        Each bucket gets the share of a class's rates that it has of the class's students.
        """
        rng = np.random.default_rng(seed)
        equal_chances = np.full(buckets, 1 / buckets)
        bucket_sizes = rng.multinomial(students, equal_chances, size=2).T.astype(float)  # (buckets, 2)
        bucket_rates = np.einsum("bc,c...->bc...", bucket_sizes / students, self.rates)
        return ClassSums(rng.poisson(bucket_rates).astype(float), bucket_sizes)


def plant(
    shape: Sequence[int],
    common: int = 2,
    distinctive: int = 2,
    children: int = 0,
    *,
    events: float = 1e6,
    concentration: float = 0.3,
    seed: int = 0,
) -> PlantedTensors:
    """Make two tensors of counts, with `common` patterns in both and `distinctive` further ones in each.

    A pattern's vectors are drawn from Dirichlet(`concentration`), and a class has about `events` events.
    For a two-level tree, `children` adds that many faint patterns. The other patterns take turns to be
    their parents, and a child's vectors are halfway between its parent's and new ones.
    """
    rng = np.random.default_rng(seed)

    def random_unit_vectors(mode_size: int, count: int | tuple[int, int]) -> np.ndarray:
        return unit_rows(rng.dirichlet(np.full(mode_size, concentration), size=count))

    rank = common + distinctive
    row_factors = [random_unit_vectors(size, (2, rank)) for size in shape]  # Each (classes, rank, mode size)
    weights = rng.uniform(0.7, 1.3, size=(2, rank))
    for factor in row_factors:
        factor[1, :common] = factor[0, :common]
    weights[1, :common] = weights[0, :common]
    if distinctive:
        # Give the classes equal totals, so that a common pattern is also the same share of each.
        pattern_totals = weights * np.prod([factor.sum(axis=2) for factor in row_factors], axis=0)
        distinctive_totals = pattern_totals[:, common:].sum(axis=1)
        weights[:, common:] *= distinctive_totals.mean() / distinctive_totals[:, None]

    parents = np.arange(children) % rank
    for mode, size in enumerate(shape):
        child_vectors = unit_rows(row_factors[mode][:, parents] + random_unit_vectors(size, children))
        row_factors[mode] = np.concatenate([row_factors[mode], child_vectors], axis=1)
    weights = np.hstack([weights, _CHILD_WEIGHT * weights[:, parents]])

    row_factors_by_class = [[factor[label] for factor in row_factors] for label in range(2)]
    rates = np.array([reconstruct(weights[label], row_factors_by_class[label]) for label in range(2)])
    rates *= 2 * events / rates.sum()
    top_level_pattern = np.concatenate([np.arange(rank), parents])  # Each pattern itself, or its parent.
    return PlantedTensors(
        tensors=rng.poisson(rates).astype(float),
        rates=rates,
        factors=[[factor.T for factor in class_factors] for class_factors in row_factors_by_class],
        distinctive=top_level_pattern >= common,
        parents=np.concatenate([np.full(rank, -1), parents]),
    )


def match_patterns(
    truth: Sequence[np.ndarray], estimate: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Match estimated patterns to true ones, one to one, for the greatest total overlap.

    Both have one factor for each mode, (mode size, patterns), at any scale. Returns, for each true pattern,
    the index of its match and their overlap (a cosine). These are -1 and 0 if no estimate is left for it.
    """
    true_rows = [unit_rows(factor.T) for factor in truth]
    estimated_rows = [unit_rows(factor.T) for factor in estimate]
    return match_one_to_one(true_rows, estimated_rows)


def factor_match_score(truth: Sequence[np.ndarray], estimate: Sequence[np.ndarray]) -> float:
    """Return the mean overlap of the true patterns with their matches: 1 when all are recovered exactly.

    Both have one factor for each mode, (mode size, patterns), at any scale and in any order.
    """
    _, matched_overlaps = match_patterns(truth, estimate)
    return float(matched_overlaps.mean())
