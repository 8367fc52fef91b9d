"""One level's objective, and the sweep of block updates that lowers it.

With S = min(X_0, X_1), Z_c = X_c − S and [[w; U]] the CP tensor of weights w, the objective is

    Σ_c ( ‖X_c − [[a + b_c; U_c]]‖² + α‖Z_c − [[b_c; U_c]]‖² + β‖S − [[a; U_c]]‖² )
    + γ Σ_r a_r² Σ_m ‖u_0r^(m) − u_1r^(m)‖²
    + δ/(M·R_prev) Σ_c Σ_m ‖U_c,prev^(m) − U_c^(m) P‖²

Here a holds the common masses, b_c class c's own masses, U_c its factors, and P the hierarchy.

On small tensors numpy's call overhead is most of the time. So several problems (pairs of tensors) are solved
at once, each from several starts, and the arrays lead with the axes (problems, starts). For the same reason
the factors are packed: a pattern's vectors for all modes lie end to end in one row, whose width is the sum
of the mode sizes.

In `einsum`, p is the problem, s the start, c the class, t the kind of mass (common or own), and r and q
are patterns.
"""

from functools import reduce
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from idisc_spark.core.penalties import Penalties

from .block_updates import update_nonnegative_rows, update_unit_rows
from .multilinear import balanced_split, contract_others, khatri_rao

# A pattern without mass is updated as if it had this much. That turns it towards the residual, where it
# may gain mass again.
_TRACE_MASS = 1e-12


class Parameters(NamedTuple):
    """The unknowns of the objective, for each problem and start."""

    factors: np.ndarray
    """(problems, starts, classes, rank, width): each pattern's unit vectors for all modes, end to end."""
    masses: np.ndarray
    """(problems, starts, 1 + classes, rank): the common masses a, then each class's own masses b_c."""
    hierarchy: np.ndarray
    """(problems, starts, rank, rank of the level above): P."""


class Objective:
    """The objective of a batch of problems, with everything that depends only on the data worked out once.

    `tensors` is (problems, classes, *shape), with two classes or one. `factors_above` holds the packed
    factors of the level above, (problems, classes, its rank, width). Rows of zeros there count for nothing.
    """

    def __init__(self, tensors: np.ndarray, factors_above: np.ndarray, penalties: Penalties) -> None:
        class_count = tensors.shape[1]
        self.shape = tensors.shape[2:]
        self.mode_edges = np.cumsum([0, *self.shape])
        self.split = balanced_split(self.shape)
        self.targets, self.constant = _targets_and_constant(tensors, self.split, penalties)

        self.gamma = penalties.gamma if class_count == 2 else 0.0
        self.factors_above = factors_above[:, None]
        rank_above = factors_above.any(axis=(1, 3)).sum(axis=1)
        # (problems,): the whole coefficient of the δ term.
        self.delta = penalties.delta / (len(self.shape) * np.maximum(rank_above, 1))

        # (2, 2): (a + b)² + βa² + αb², as a quadratic form in one class's (a, b).
        self.class_form = np.array([[1 + penalties.beta, 1], [1, 1 + penalties.alpha]])
        # (classes, 2): the rows of `Parameters.masses` that hold each class's (a, b).
        self.mass_rows = np.array([[0, 1 + label] for label in range(class_count)])
        # (classes, 2, 1 + classes): the same, as matrices that pick those rows.
        self.mass_selectors = np.eye(1 + class_count)[self.mass_rows]
        # (classes, 1 + classes, 1 + classes): each class's quadratic form, in all the masses.
        self.joint_form = self.mass_selectors.swapaxes(1, 2) @ self.class_form @ self.mass_selectors

    def split_by_mode(self, packed: np.ndarray) -> list[np.ndarray]:
        """Split packed factors, (..., rank, width), into a view for each mode, (..., rank, mode size)."""
        return [packed[..., start:stop] for start, stop in pairwise(self.mode_edges)]

    def normalized(self, packed: np.ndarray) -> np.ndarray:
        """Return packed factors, (..., width), with each mode's vector at norm 1. Zero vectors stay zero."""
        norms = np.sqrt(np.add.reduceat(packed * packed, self.mode_edges[:-1], axis=-1))  # (..., modes)
        divisors = np.where(norms > 0, norms, 1)
        return packed / np.repeat(divisors, self.shape, axis=-1)

    def initialize(self, factors: np.ndarray, passes: int = 5) -> tuple[Parameters, np.ndarray]:
        """Normalize the given factors, and fit masses and a hierarchy to them in `passes` passes.

        `factors` is (problems, starts, classes, rank, width). Returns the parameters, and their objective
        as (problems, starts).
        """
        problem_count, start_count, class_count, rank, _ = factors.shape
        rank_above = self.factors_above.shape[-2]
        parameters = Parameters(
            factors=self.normalized(factors),
            masses=np.zeros((problem_count, start_count, 1 + class_count, rank)),
            hierarchy=np.zeros((problem_count, start_count, rank, rank_above)),
        )
        mode_factors = self.split_by_mode(parameters.factors)
        contracted = _contract_rows(self.targets, mode_factors[: self.split])
        grams = [_gram(factor) for factor in mode_factors]
        return parameters, self._update_masses_and_hierarchy(parameters, contracted, grams, passes)

    def sweep(self, parameters: Parameters, damped: np.ndarray) -> np.ndarray:
        """Update each mode's factors, then the masses and the hierarchy, in place. Return the objective.

        `damped` and the result are (problems, starts). Both classes are updated at once, so the γ term
        draws each pattern to where the other of its pair was, and the two can overshoot. Where `damped` is
        true, each is also drawn to where it was itself. That minimizes an upper bound of the γ term, so the
        objective cannot rise.
        """
        mode_factors = self.split_by_mode(parameters.factors)
        grams = [_gram(factor) for factor in mode_factors]
        masses = parameters.masses[:, :, self.mass_rows]  # A copy: (problems, starts, classes, 2, rank)
        is_massless = ~masses.any(axis=3, keepdims=True)
        masses += _TRACE_MASS * is_massless
        off_diagonal = 1 - np.eye(masses.shape[-1])
        # (problems, starts, classes, rank, rank): the weight that the data terms give two patterns' overlap.
        mass_products = (masses.swapaxes(-1, -2) @ (self.class_form @ masses)) * off_diagonal
        penalty_linear, penalty_quadratic = self._penalty_terms(parameters, damped, off_diagonal)

        # A dimension tree: one product with the data serves all the modes on one side of the unfolding.
        left = slice(self.split)
        right = slice(self.split, None)
        sides = [(left, right, self.targets.swapaxes(-1, -2)), (right, left, self.targets)]
        for updated_side, fixed_side, targets in sides:
            contracted = _contract_rows(targets, mode_factors[fixed_side])
            mass_weighted = np.einsum("psctr,psctri->pscri", masses, contracted)
            for index_in_side, mode in enumerate(range(len(mode_factors))[updated_side]):
                mttkrp = contract_others(mass_weighted, mode_factors[updated_side], index_in_side)
                other_grams = grams[:mode] + grams[mode + 1 :]
                quadratic = reduce(np.multiply, other_grams, mass_products) + penalty_quadratic
                update_unit_rows(mode_factors[mode], quadratic, mttkrp + penalty_linear[mode])
                grams[mode] = _gram(mode_factors[mode])
        # The last product was with the left modes, which have not changed since, so it serves again.
        return self._update_masses_and_hierarchy(parameters, contracted, grams, passes=1)

    def _penalty_terms(
        self, parameters: Parameters, damped: np.ndarray, off_diagonal: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray | float]:
        """Return what the γ and δ penalties add to the linear and the quadratic term of a factor's update.

        The linear term is by mode, (problems, starts, classes, rank, mode size). The quadratic term is the
        same for every mode, (problems, starts, 1, rank, rank), or 0 where there is no level above.
        """
        other_class_factors = parameters.factors[:, :, ::-1]
        drawn_to = other_class_factors + damped[:, :, None, None, None] * parameters.factors
        common_masses = parameters.masses[:, :, :1, :, None]
        linear = self.gamma * common_masses**2 * drawn_to
        quadratic = 0.0
        if parameters.hierarchy.size:
            hierarchy = parameters.hierarchy[:, :, None]
            weighted_hierarchy = self.delta[:, None, None, None, None] * hierarchy
            linear += weighted_hierarchy @ self.factors_above
            quadratic = (weighted_hierarchy @ hierarchy.swapaxes(-1, -2)) * off_diagonal
        return self.split_by_mode(linear), quadratic

    def _update_masses_and_hierarchy(
        self, parameters: Parameters, contracted: np.ndarray, grams: list[np.ndarray], passes: int
    ) -> np.ndarray:
        """Update the masses and the hierarchy in place, and return the whole objective: (problems, starts).

        `contracted` is the targets' product with the left modes, from `_contract_rows`, and `grams` has
        each mode's Gram matrices. With those, the tensors need not be read again.
        """
        value = self._update_masses(parameters, contracted, grams, passes)
        if parameters.hierarchy.size:
            value += self._update_hierarchy(parameters, grams, passes)
        return value

    def _update_masses(
        self, parameters: Parameters, contracted: np.ndarray, grams: list[np.ndarray], passes: int
    ) -> np.ndarray:
        """Update the masses in place, and return the objective without its δ term: (problems, starts).

        With the factors fixed, the objective is a quadratic in one column that holds a, b_0 and b_1.
        """
        problem_count, start_count, _, rank, _ = parameters.factors.shape
        mass_count = parameters.masses.shape[2] * rank

        right_modes = khatri_rao(self.split_by_mode(parameters.factors)[self.split :])
        projections = np.einsum("psctri,pscri->psctr", contracted, right_modes)
        linear = np.einsum("ctj,psctr->psjr", self.mass_selectors, projections)
        linear = linear.reshape(problem_count, start_count, mass_count, 1)

        pattern_overlaps = reduce(np.multiply, grams)
        quadratic = np.einsum("cij,pscrq->psirjq", self.joint_form, pattern_overlaps)
        quadratic = quadratic.reshape(problem_count, start_count, mass_count, mass_count)
        # The γ term charges each common mass for the squared distance between its pair's two patterns.
        pair_difference = parameters.factors[:, :, 0] - parameters.factors[:, :, -1]
        squared_distances = np.einsum("psri,psri->psr", pair_difference, pair_difference)
        common_rows = np.arange(rank)
        quadratic[..., common_rows, common_rows] += self.gamma * squared_distances

        mass_column = parameters.masses.reshape(linear.shape)
        value = self.constant[:, None] + update_nonnegative_rows(mass_column, quadratic, linear, passes)
        parameters.masses[...] = mass_column.reshape(parameters.masses.shape)
        return value

    def _update_hierarchy(self, parameters: Parameters, grams: list[np.ndarray], passes: int) -> np.ndarray:
        """Update the hierarchy P in place, and return the objective's δ term: (problems, starts).

        P is the non-negative mix of this level's factors that comes closest to those of the level above.
        """
        linear = (parameters.factors @ self.factors_above.swapaxes(-1, -2)).sum(axis=2)
        quadratic = reduce(np.add, grams).sum(axis=2)
        variable_part = update_nonnegative_rows(parameters.hierarchy, quadratic, linear, passes)
        constant_part = np.square(self.factors_above).sum(axis=(2, 3, 4))
        return self.delta[:, None] * (variable_part + constant_part)


def _targets_and_constant(
    tensors: np.ndarray, split: int, penalties: Penalties
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce the tensors, (problems, classes, *shape), to the two things that the objective needs of them.

    The targets are X + βS, which multiplies the common masses, and X + αZ, which multiplies the own masses.
    They are unfolded with the first `split` modes as rows: (problems, classes, 2, rows, columns).
    The constant, (problems,), is Σ_c ‖X‖² + β‖S‖² + α‖Z‖², which no parameter changes.
    """
    problem_count, class_count, *shape = tensors.shape
    unfolded = tensors.reshape(problem_count, class_count, prod(shape[:split]), -1)
    # The targets are built in place, since a tensor can have millions of cells.
    targets = np.empty((problem_count, class_count, 2, *unfolded.shape[2:]))
    shared = targets[:, :, 0]
    unshared = targets[:, :, 1]
    shared[...] = unfolded.min(axis=1, keepdims=True)
    np.subtract(unfolded, shared, out=unshared)

    constant = np.zeros(problem_count)
    for target, penalty in [(shared, penalties.beta), (unshared, penalties.alpha)]:
        constant += penalty * np.einsum("pcij,pcij->p", target, target)
        target *= penalty
        target += unfolded
    constant += np.einsum("pcij,pcij->p", unfolded, unfolded)
    return targets, constant


def _contract_rows(targets: np.ndarray, row_mode_factors: list[np.ndarray]) -> np.ndarray:
    """Contract unfolded tensors with each pattern, along the modes that make up their rows.

    `targets` is (problems, classes, 2, rows, columns), and each factor is (problems, starts, classes, rank,
    mode size). Returns (problems, starts, classes, 2, rank, columns). All starts share one matrix product.
    """
    problem_count, start_count, class_count, rank, _ = row_mode_factors[0].shape
    patterns = khatri_rao(row_mode_factors).swapaxes(1, 2)
    patterns = patterns.reshape(problem_count, class_count, 1, start_count * rank, -1)
    contracted = (patterns @ targets).reshape(problem_count, class_count, 2, start_count, rank, -1)
    return contracted.transpose(0, 3, 1, 2, 4, 5)


def _gram(factor: np.ndarray) -> np.ndarray:
    """Return the inner products of a factor's rows: (..., rank, rank) from (..., rank, mode size)."""
    # The copy keeps numpy from its symmetric product, which is slower on tiny matrices.
    return factor @ factor.swapaxes(-1, -2).copy()
