"""All patterns side by side, and students' embeddings on them."""

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.arrays import Array
from idisc_spark.core.grid import Grid

from .nnls import nnls

if TYPE_CHECKING:
    from .factorization import Factorization


@dataclass(frozen=True)
class Basis:
    """All the patterns of a fit, ordered by level, then class, then pattern."""

    factors: list[Array]
    """For each mode, (mode size, patterns), with unit columns."""
    levels: list[int]
    """Each pattern's level."""
    classes: list[int | None]
    """Each pattern's class, or None for a pattern of the pooled tensor."""

    @classmethod
    def of(cls, factorization: "Factorization") -> Self:
        """Gather the patterns of every level and class of a factorization."""
        factor_sets = []
        levels: list[int] = []
        classes: list[int | None] = []
        for depth, level in enumerate(factorization.levels):
            is_pooled = len(level.factors) == 1
            for label, class_factors in enumerate(level.factors):
                pattern_count = class_factors[0].shape[1]
                factor_sets.append(class_factors)
                levels += [depth] * pattern_count
                classes += [None if is_pooled else label] * pattern_count
        factors = [np.hstack(mode_factors) for mode_factors in zip(*factor_sets, strict=True)]
        return cls(factors=factors, levels=levels, classes=classes)

    def __len__(self) -> int:
        return len(self.levels)

    def gram(self) -> np.ndarray:
        """Return the overlap (inner product) of every two patterns: (patterns, patterns)."""
        return np.prod([factor.T @ factor for factor in self.factors], axis=0)

    def project(self, tensors: csr_array, grid: Grid) -> np.ndarray:
        """Return the inner product of each student's tensor with each pattern: (students, patterns).

        `tensors` is (students, cells). The patterns are evaluated at every cell, or only at the batch's
        stored entries if those are fewer, so that a small batch on a large grid stays cheap.
        """
        cells = np.arange(grid.size)
        if tensors.nnz < grid.size:
            # Give each stored entry a column to itself. `cells` then says which cell each column is.
            cells = tensors.indices
            entry_columns = np.arange(tensors.nnz, dtype=cells.dtype)
            shape = (tensors.shape[0], tensors.nnz)
            tensors = csr_array((tensors.data, entry_columns, tensors.indptr), shape=shape)
        # (cells, patterns)
        pattern_values = prod(
            factor[grid.coordinate(cells, mode)] for mode, factor in enumerate(self.factors)
        )
        return tensors @ pattern_values

    def coefficients(self, projections: np.ndarray) -> np.ndarray:
        """Return the non-negative mix of patterns that best fits each student: (students, patterns).

        `projections` is the result of `project`. Each class's patterns are fitted apart from the other's,
        one level at a time. A level is fitted to the residual of those above it, negative parts included.
        """
        gram = self.gram()
        levels = np.array(self.levels)
        coefficients = np.zeros_like(projections)
        for label in set(self.classes):
            in_class = np.array([pattern_class == label for pattern_class in self.classes])
            for depth in np.unique(levels[in_class]):
                current = in_class & (levels == depth)
                above = in_class & (levels < depth)
                explained_above = coefficients[:, above] @ gram[np.ix_(above, current)]
                residual = projections[:, current] - explained_above
                coefficients[:, current] = nnls(gram[np.ix_(current, current)], residual)
        return coefficients
