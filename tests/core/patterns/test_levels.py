from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idisc_spark.core.patterns.levels import factorize
from idisc_spark.core.planted import factor_match_score, match_patterns, plant
from idisc_spark.errors import IDiscError


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(20, 6, 8), (12, 8, 6, 5), (8, 6, 5, 4, 5)])
def test_planted_patterns_come_back_as_common_or_distinctive(shape, seed):
    planted = plant(shape, common=2, distinctive=2, seed=seed)
    (level,) = factorize(*planted.tensors, ranks=[4]).levels
    for c in 0, 1:
        assert factor_match_score(planted.factors[c], level.factors[c]) >= 0.97
        matches, _ = match_patterns(planted.factors[c], level.factors[c])
        distinctiveness = level.distinctiveness[c][matches]
        assert distinctiveness[planted.distinctive].min() > 0.75
        assert distinctiveness[~planted.distinctive].max() < 0.25


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(30, 12, 10), (20, 8, 6, 5), (16, 6, 5, 4, 5)])
def test_planted_children_name_their_parents(shape, seed):
    planted = plant(shape, common=2, distinctive=1, children=2, seed=seed)
    top, below = factorize(*planted.tensors, ranks=[3, 2]).levels
    assert top.parents is None
    assert top.hierarchy is None
    assert below.hierarchy.shape == (2, 3)
    for c in 0, 1:
        parents, _ = match_patterns([factor[:, :3] for factor in planted.factors[c]], top.factors[c])
        children, _ = match_patterns([factor[:, 3:] for factor in planted.factors[c]], below.factors[c])
        assert list(below.parents[c][children]) == list(parents[planted.parents[3:]])


@pytest.mark.parametrize("seed", range(5))
def test_a_common_pattern_is_not_reported_twice_for_its_surplus(seed):
    planted = plant((20, 6, 8), common=0, distinctive=1, seed=seed)
    common = planted.rates[0] / planted.rates[0].sum()
    distinctive = planted.rates[1] / planted.rates[1].sum()
    (level,) = factorize(common, (common + distinctive) / 2, ranks=[2]).levels
    assert [len(weights) for weights in level.weights] == [1, 2]
    assert level.weights[0] == pytest.approx([np.linalg.norm(common)], rel=0.05)
    assert level.distinctiveness[0] == pytest.approx([0.5], abs=0.1)
    (only_in_one,), (score,) = match_patterns(planted.factors[1], level.factors[1])
    assert score > 0.97
    assert level.distinctiveness[1][only_in_one] > 0.9


@given(
    shape=st.lists(st.integers(1, 5), min_size=2, max_size=5),
    ranks=st.lists(st.integers(1, 7), min_size=1, max_size=3),
    density=st.sampled_from([0.02, 0.3, 1.0]),
    second=st.sampled_from(["other", "equal", "empty", "tiny"]),
    scale=st.sampled_from([1e-200, 1e-9, 1.0, 1e9, 1e200]),
    seed=st.integers(0, 1000),
)
def test_any_pair_gives_finite_unit_patterns_with_mass(shape, ranks, density, second, scale, seed):
    rng = np.random.default_rng(seed)
    x0, x1 = scale * rng.exponential(size=(2, *shape)) * (rng.random((2, *shape)) < density)
    x0.flat[0] = scale
    x1 = {"other": x1, "equal": x0, "empty": 0 * x1, "tiny": 1e-9 * x1}[second]
    result = factorize(x0, x1, ranks, restarts=2, seed=seed)
    assert (result.stopped_early is None) == (len(result.levels) == len(ranks))
    for level in result.levels:
        assert np.isfinite([level.diagnostics.error, *level.diagnostics.objective]).all()
        assert np.all(np.diff(level.diagnostics.objective) <= 0)
        for c in 0, 1:
            assert np.all((level.weights[c] > 0) & np.isfinite(level.weights[c]))
            assert np.all((level.distinctiveness[c] >= 0) & (level.distinctiveness[c] <= 1))
            for factor in level.factors[c]:
                assert np.all(factor >= 0)
                np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_change_the_weights_alone(scale):
    pair = plant((12, 6, 7)).tensors
    for plain, scaled in zip(factorize(*pair).levels, factorize(*(scale * pair)).levels, strict=True):
        np.testing.assert_allclose(np.vstack(scaled.factors[1]), np.vstack(plain.factors[1]), atol=1e-7)
        np.testing.assert_allclose(scaled.weights[1], scale * plain.weights[1], rtol=1e-6)


def test_empty_slices_get_zero_rows_and_change_nothing_else():
    pair = plant((12, 6, 7)).tensors
    padded = factorize(*np.pad(pair, [(0, 0), (0, 0), (1, 2), (0, 0)]))
    for plain, level in zip(factorize(*pair).levels, padded.levels, strict=True):
        np.testing.assert_allclose(level.factors[0][1], np.pad(plain.factors[0][1], [(1, 2), (0, 0)]))


def test_equal_classes_of_low_rank_are_all_common_and_stop_early():
    tensor = plant((12, 6, 7), common=2, distinctive=0).rates[0]
    result = factorize(tensor, tensor, ranks=[2, 2])
    (level,) = result.levels
    assert "nothing was left" in result.stopped_early
    assert np.max(level.distinctiveness) < 1e-3


@pytest.mark.parametrize("shape", [(30, 2, 7), (4, 3, 2), (12, 5), (8, 6, 5, 4)])
@pytest.mark.parametrize("second", ["equal", "scaled", "other"])
def test_a_rank_one_pair_gives_one_pattern_a_class(second, shape):
    rng = np.random.default_rng(0)

    def random_rank_one():
        return reduce(np.multiply.outer, [rng.random(size) for size in shape])

    x0 = random_rank_one()
    other = random_rank_one()
    x1 = {"equal": x0, "scaled": 2 * x0, "other": other}[second]
    (level,) = factorize(x0, x1).levels
    for c, tensor in enumerate((x0, x1)):
        assert len(level.weights[c]) == 1
        np.testing.assert_allclose(level.cp(c).to_tensor(), tensor, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_patterns_that_overlap_heavily_are_not_bent_by_the_penalties(seed):
    planted = plant((30, 2, 7), seed=seed)
    (level,) = factorize(*planted.tensors, ranks=[4]).levels
    for c in 0, 1:
        assert factor_match_score(planted.factors[c], level.factors[c]) >= 0.999
        matches, _ = match_patterns(planted.factors[c], level.factors[c])
        distinctiveness = level.distinctiveness[c][matches]
        assert distinctiveness[planted.distinctive].min() > distinctiveness[~planted.distinctive].max()


@pytest.mark.parametrize("shape", [(30, 3), (6, 2, 3)])
def test_the_penalties_stay_where_any_data_would_be_fitted_closely(shape):
    (level,) = factorize(*plant(shape, events=1e4).tensors, ranks=[4]).levels
    assert "without the penalties" not in level.diagnostics.stop_reason


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"x0": np.ones(3)}, "two modes or more"),
        ({"x1": np.ones((3, 2))}, r"\(2, 3\) and `x1` has \(3, 2\)"),
        ({"x0": -np.ones((2, 3))}, "negative"),
        ({"x1": np.full((2, 3), np.nan)}, "NaN"),
        ({"x1": [["a"]]}, "real numbers"),
        ({"x0": np.zeros((2, 3)), "x1": np.zeros((2, 3))}, "empty"),
        ({"ranks": []}, "`ranks`"),
        ({"ranks": 4}, "`ranks`"),
        ({"ranks": "auto"}, "`ranks`"),
        ({"ranks": [2, 0]}, "`ranks`"),
        ({"restarts": 0}, "`restarts`"),
        ({"seed": -1}, "`seed`"),
        ({"gamma": np.nan}, "`gamma`"),
    ],
)
def test_bad_input_is_named(fault, message):
    with pytest.raises(IDiscError, match=message):
        factorize(**{"x0": np.ones((2, 3)), "x1": np.ones((2, 3)), **fault})
