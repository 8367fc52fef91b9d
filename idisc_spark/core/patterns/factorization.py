"""What a factorization returns: levels of patterns, by class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .multilinear import reconstruct

if TYPE_CHECKING:
    from tensorly.cp_tensor import CPTensor


@dataclass(frozen=True)
class Diagnostics:
    """How the solver fared on one level."""

    objective: list[float]
    """The best restart's objective at its start and after each sweep, for the pair scaled to norm 1."""
    error: float
    """The relative error of both tensors together, after this level and those above it."""
    stop_reason: str
    """Why the solver stopped, in words."""


@dataclass(frozen=True)
class Level:
    """One level's patterns. Each list is by class; a pooled method has a single class.

    Patterns come in pairs, one of each class, heaviest pair first. A class has fewer patterns than the
    rank if one ended without mass, or was merged with a near-identical one.
    """

    factors: list[list[np.ndarray]]
    """`factors[c][m]` is (mode size, patterns) for class c and mode m, with non-negative unit columns."""
    common: list[np.ndarray]
    """(patterns,): the mass that each pattern shares with the other class's pattern of its pair."""
    own: list[np.ndarray]
    """(patterns,): the class's own mass, which each pattern has beyond the common mass."""
    pairs: list[np.ndarray]
    """(patterns,): the pair that each pattern belongs to. It is 0, 1, 2, ... unless the class lacks one."""
    parents: list[np.ndarray] | None
    """(patterns,): the index of the class's pattern in the level above that each overlaps most.

    It is -1 if the class has no pattern there. The whole field is None at level 0.
    """
    hierarchy: np.ndarray | None
    """P, which mixes this level's pairs (rows) into those of the level above (columns). None at level 0."""
    diagnostics: Diagnostics

    @property
    def rank(self) -> int:
        """How many pairs have a pattern in either class."""
        return len(np.unique(np.concatenate(self.pairs)))

    @property
    def weights(self) -> list[np.ndarray]:
        """By class, each pattern's common mass plus its own mass."""
        return [common + own for common, own in zip(self.common, self.own, strict=True)]

    @property
    def distinctiveness(self) -> list[np.ndarray]:
        """By class, the fraction of each pattern's weight that is own mass.

        It runs from 0 for a common pattern to 1 for one that the other class lacks. It is a weight of the
        model and not evidence, since noise also drives it to 1.
        """
        return [own / weights for own, weights in zip(self.own, self.weights, strict=True)]

    def row_factors(self, c: int) -> list[np.ndarray]:
        """Return class `c`'s factors transposed: (patterns, mode size) for each mode."""
        return [factor.T for factor in self.factors[c]]

    def cp(self, c: int) -> "CPTensor":
        """Return a copy of class `c`'s weights and factors, as a TensorLy `CPTensor`."""
        from tensorly.cp_tensor import CPTensor  # Slow to import, and absent from executors.

        return CPTensor((self.weights[c], [factor.copy() for factor in self.factors[c]]))


@dataclass(frozen=True)
class Factorization:
    """The levels of patterns of a pair of tensors, from coarse to fine."""

    levels: list[Level]
    ranks: tuple[int, ...]
    """The ranks that the solver was asked for."""
    stopped_early: str | None = None
    """Why there are fewer levels than ranks, as a sentence."""

    @property
    def classes(self) -> int:
        """How many classes have patterns: two, or one for a pooled method."""
        return len(self.levels[0].factors)

    def row_factors(self, c: int) -> list[np.ndarray]:
        """Return class `c`'s patterns from all levels, top first: (patterns, mode size) for each mode."""
        by_level = [level.row_factors(c) for level in self.levels]
        return [np.vstack(mode_factors) for mode_factors in zip(*by_level, strict=True)]

    def reconstruction(self, c: int) -> np.ndarray:
        """Return the model of class `c`'s tensor: the weighted sum of its patterns from all levels."""
        weights = np.concatenate([level.weights[c] for level in self.levels])
        return reconstruct(weights, self.row_factors(c))
