"""Problems with known patterns, and a score for how well a factorization finds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .patterns.discovery import ClassSums
from .patterns.multilinear import match_one_to_one, reconstruct, unit_rows


@dataclass(frozen=True)
class Planted:
    """Two tensors and the patterns that made them. Each list is by class."""

    tensors: np.ndarray
    """(2, *shape): counts, with Poisson noise."""
    rates: np.ndarray
    """(2, *shape): the counts' expectation."""
    factors: list[list[np.ndarray]]
    """`factors[c][m]` is mode size × patterns, with unit columns."""
    distinctive: np.ndarray
    """Which patterns, in either class, the other class lacks."""
    parents: np.ndarray
    """The pattern that each one refines, or -1."""

    def class_sums(self, students: int = 2000, buckets: int = 64, seed: int = 0) -> ClassSums:
        """The same rates spread over `students` a class, and drawn afresh by bucket."""
        rng = np.random.default_rng(seed)
        members = rng.multinomial(students, np.full(buckets, 1 / buckets), size=2).T.astype(float)
        counts = rng.poisson(np.einsum("bc,c...->bc...", members / students, self.rates))
        return ClassSums(counts.astype(float), members)


def plant(
    shape: Sequence[int],
    common: int = 2,
    distinctive: int = 2,
    children: int = 0,
    *,
    events: float = 1e6,
    concentration: float = 0.3,
    seed: int = 0,
) -> Planted:
    """Plant `common` patterns in both classes, and `distinctive` further ones in each.

    Vectors are Dirichlet(`concentration`), and a class has about `events` events. For a two-level tree,
    `children` adds that many faint patterns: each takes after one of the others, in turn, with vectors
    halfway between its parent's and new ones.
    """
    rng = np.random.default_rng(seed)
    rank = common + distinctive
    vectors = [unit_rows(rng.dirichlet(np.full(size, concentration), size=(2, rank))) for size in shape]
    weights = rng.uniform(0.7, 1.3, size=(2, rank))
    for by_class in (*vectors, weights):
        by_class[1, :common] = by_class[0, :common]
    if distinctive:  # With equal totals, a common pattern is also the same share of each class.
        totals = (weights * np.prod([mode.sum(axis=2) for mode in vectors], axis=0))[:, common:].sum(axis=1)
        weights[:, common:] *= totals.mean() / totals[:, None]

    parents = np.arange(children) % rank
    novel = [unit_rows(rng.dirichlet(np.full(size, concentration), size=children)) for size in shape]
    offspring = [unit_rows(mode[:, parents] + new) for mode, new in zip(vectors, novel, strict=True)]
    vectors = [np.concatenate(both, axis=1) for both in zip(vectors, offspring, strict=True)]
    weights = np.hstack([weights, 0.2 * weights[:, parents]])

    rates = np.array([reconstruct(weights[c], [mode[c] for mode in vectors]) for c in range(2)])
    rates *= 2 * events / rates.sum()
    return Planted(
        rng.poisson(rates).astype(float),
        rates,
        [[mode[c].T for mode in vectors] for c in range(2)],
        np.concatenate([np.arange(rank), parents]) >= common,
        np.concatenate([np.full(rank, -1), parents]),
    )


def match_patterns(truth: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each true pattern, the found one assigned to it and their overlap; -1 and 0 if none is left.

    Both are lists of factors, mode size × patterns, at any scale.
    """
    return match_one_to_one(
        [unit_rows(factor.T) for factor in truth], [unit_rows(factor.T) for factor in found]
    )


def factor_match_score(truth: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> float:
    """The mean overlap of the true patterns with their matches: 1 when all are found exactly."""
    return float(match_patterns(truth, found)[1].mean())
