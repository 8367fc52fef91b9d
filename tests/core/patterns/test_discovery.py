import numpy as np
import pytest
from tensorly.decomposition import non_negative_parafac_hals

from idisc_spark.config.settings import ModelSettings
from idisc_spark.core.patterns.discovery import ClassSums, PatternOptions, find_patterns
from idisc_spark.core.patterns.levels import factorize
from idisc_spark.core.planted import plant
from idisc_spark.errors import IDiscError

METHODS = ["idisc", "discriminant-ntf", "hierarchical-ntf", "ntf"]


@pytest.fixture(scope="module")
def sums():
    return plant((14, 5, 6), common=4, distinctive=3, events=1e5, concentration=1).class_sums(buckets=16)


def test_options_default_to_the_settings():
    defaults = vars(PatternOptions()) | {"ranks": list(PatternOptions().ranks)}
    assert defaults == ModelSettings().model_dump(include=set(defaults))


@pytest.mark.parametrize("normalize", [True, False])
def test_the_class_means_are_what_is_factorized(sums, normalize):
    means = [sums.sums[:, c].sum(axis=0) / sums.weights[:, c].sum() for c in (0, 1)]
    expected = factorize(*(mean / mean.sum() if normalize else mean for mean in means))
    result = find_patterns(sums, PatternOptions(normalize=normalize))
    np.testing.assert_allclose(result.reconstruction(1), expected.reconstruction(1), atol=1e-9)


@pytest.mark.parametrize(
    ("method", "sizes"), list(zip(METHODS, [[[2, 2], [1, 1]], [[3, 3]], [[4], [2]], [[3, 3]]], strict=True))
)
def test_every_method_has_as_many_patterns_and_reports_the_given_ranks(sums, method, sizes):
    result = find_patterns(sums, PatternOptions(method, ranks=[2, 1]))
    assert [[len(weights) for weights in level.weights] for level in result.levels] == sizes
    assert result.ranks == (2, 1)


def test_ntf_fits_as_well_as_tensorly(sums):
    result = find_patterns(sums, PatternOptions("ntf", ranks=[3], normalize=False))
    for c, mean in enumerate(sums.means()):
        peer = non_negative_parafac_hals(mean, 3, n_iter_max=300).to_tensor()
        assert np.linalg.norm(mean - result.reconstruction(c)) <= 1.02 * np.linalg.norm(mean - peer)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("method", METHODS)
def test_rounding_in_the_sums_does_not_move_the_patterns(sums, method, seed):
    jitter = 1 + 1e-15 * np.random.default_rng(seed).standard_normal(sums.sums.shape)
    options = PatternOptions(method, seed=seed)
    one = find_patterns(sums, options)
    other = find_patterns(ClassSums(sums.sums * jitter, sums.weights), options)
    for c in range(one.classes):
        np.testing.assert_allclose(np.hstack(one.row_factors(c)), np.hstack(other.row_factors(c)), atol=1e-7)


@pytest.mark.parametrize(("common", "distinctive"), [(1, 1), (2, 1), (3, 2)])
def test_auto_finds_the_planted_rank(common, distinctive):
    sums = plant((20, 6, 8), common, distinctive, events=1e5).class_sums()
    assert find_patterns(sums, PatternOptions(ranks="auto")).ranks == (common + distinctive,)


def test_sums_without_events_are_refused():
    with pytest.raises(IDiscError, match="No labelled student has an event"):
        find_patterns(ClassSums(np.zeros((8, 2, 3, 3)), np.ones((8, 2))), PatternOptions())
