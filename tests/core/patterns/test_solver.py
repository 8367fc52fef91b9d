import numpy as np
import pytest
import tensorly
from hypothesis import given
from hypothesis import strategies as st

from idisc_spark.core.patterns import solver
from idisc_spark.core.patterns.levels import factorize
from idisc_spark.core.patterns.objective import Objective
from idisc_spark.core.penalties import Penalties
from idisc_spark.core.planted import plant

shapes = st.lists(st.integers(1, 6), min_size=2, max_size=5)
seeds = st.integers(0, 1000)
any_penalties = st.builds(Penalties, *[st.sampled_from([0.0, 0.1, 1.0, 30.0])] * 4)


def dense_objective(pair, factors, common, own, penalties, factors_above=None, hierarchy=None):
    """Compute the documented formula term by term. `factors[c][m]` is (mode size, rank)."""

    def squared_error(target, weights, class_factors):
        return np.sum((target - tensorly.cp_to_tensor((weights, class_factors))) ** 2)

    shared = pair.min(axis=0)
    total = 0.0
    for tensor, class_factors, own_masses in zip(pair, factors, own, strict=True):
        total += squared_error(tensor, common + own_masses, class_factors)
        total += penalties.alpha * squared_error(tensor - shared, own_masses, class_factors)
        total += penalties.beta * squared_error(shared, common, class_factors)
    for negative_factor, positive_factor in zip(*factors, strict=True):
        total += penalties.gamma * np.sum(common**2 * (negative_factor - positive_factor) ** 2)
    if factors_above is not None:
        scale = penalties.delta / (len(factors[0]) * hierarchy.shape[1])
        for class_above, class_factors in zip(factors_above, factors, strict=True):
            for factor_above, factor in zip(class_above, class_factors, strict=True):
                total += scale * np.sum((factor_above - factor @ hierarchy) ** 2)
    return total


@given(shapes, st.integers(1, 4), st.integers(0, 3), any_penalties, seeds)
def test_a_plain_sweep_returns_the_formula_and_never_raises_it(shape, rank, rank_above, penalties, seed):
    rng = np.random.default_rng(seed)
    pair = rng.exponential(size=(2, *shape))
    packed_above = rng.random((1, 2, rank_above, sum(shape)))
    objective = Objective(pair[None], packed_above, penalties)
    parameters, value = objective.initialize(rng.random((1, 1, 2, rank, sum(shape))))

    def by_class(packed):
        return [[mode.T for mode in objective.split_by_mode(rows)] for rows in packed]

    for _ in range(8):
        before = value
        value = objective.sweep(parameters, damped=np.ones((1, 1), bool))
        factors, masses, hierarchy = (array[0, 0] for array in parameters)
        above = by_class(packed_above[0]) if rank_above else None
        expected = dense_objective(
            pair, by_class(factors), masses[0], masses[1:], penalties, above, hierarchy
        )
        assert value.item() == pytest.approx(expected, abs=1e-9 * objective.constant[0])
        assert value.item() <= before.item() + 1e-10 * objective.constant[0]


@pytest.mark.parametrize("shape", [(14, 9), (12, 6, 7), (8, 6, 5, 4)])
def test_the_reported_objective_and_error_are_those_of_the_reported_patterns(shape):
    pair = plant(shape, 2, 3, seed=1).tensors
    penalties = Penalties(0.7, 1.3, 2.0, 0.05)
    result = factorize(*pair, [3, 2], **vars(penalties))
    residual = pair
    above = None
    for level in result.levels:
        positive = residual.clip(min=0)
        scale = np.linalg.norm(positive) / np.sqrt(2)
        common = level.common[0] / scale
        own = [masses / scale for masses in level.own]
        expected = dense_objective(
            positive / scale, level.factors, common, own, penalties, above, level.hierarchy
        )
        assert level.diagnostics.objective[-1] == pytest.approx(expected)
        assert np.all(np.diff(level.diagnostics.objective) <= 0)
        assert level.diagnostics.stop_reason == "converged"
        residual = residual - [level.cp(c).to_tensor() for c in (0, 1)]
        above = level.factors
        assert level.diagnostics.error == pytest.approx(np.linalg.norm(residual) / np.linalg.norm(pair))


def test_restarts_that_do_not_fit_in_memory_together_give_the_same_result(monkeypatch):
    pair = plant((12, 6, 7), seed=2).tensors
    together = factorize(*pair)
    monkeypatch.setattr(solver, "SOLVER_BYTES", 1)
    one_by_one = factorize(*pair)
    for c in 0, 1:
        np.testing.assert_allclose(
            np.hstack(one_by_one.row_factors(c)), np.hstack(together.row_factors(c)), atol=1e-8
        )


def test_running_out_of_sweeps_is_reported():
    pair = np.random.default_rng(0).random((1, 2, 9, 8, 7))
    starts = solver.random_starts(pair, 5, 1, np.random.default_rng(0))
    (solution,) = solver.solve(pair, np.empty((1, 2, 0, 24)), starts, Penalties(), solver.StoppingRule(0, 2))
    assert "limit of sweeps" in solution.stop_reason
