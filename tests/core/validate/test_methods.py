import numpy as np
import pytest
from scipy.optimize import nnls

from idisc_spark.core.patterns.discovery import ClassSums, PatternOptions
from idisc_spark.core.planted import plant
from idisc_spark.core.validate.methods import METHODS, fit_basis, stability

SHAPE = (6, 9, 7)
TIME_AXIS = 1
OPTIONS = PatternOptions(ranks=[2, 1], restarts=4)


@pytest.fixture(scope="module")
def sums():
    return plant(SHAPE, common=3, distinctive=3, concentration=1).class_sums(buckets=8)


@pytest.mark.parametrize("method", METHODS)
def test_the_error_is_that_of_the_best_mix_of_the_basis(sums, method):
    basis, error = fit_basis(method, sums, OPTIONS, TIME_AXIS)
    assert basis.min() >= 0
    assert basis.shape[0] == np.prod(SHAPE)
    assert 4 <= basis.shape[1] <= 6
    pair = [mean.ravel() / mean.sum() for mean in sums.means()]
    assert error == pytest.approx(np.hypot(*(nnls(basis, x)[1] for x in pair)) / np.linalg.norm(pair))


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_basis_is_in_the_order_of_the_cells(method):
    planted = plant(SHAPE, common=1, distinctive=0, events=1e9)
    assert fit_basis(method, planted.class_sums(buckets=8), OPTIONS, TIME_AXIS)[1] < 0.05


def test_nmf_is_blind_to_time_and_capped_by_its_matrix(sums):
    basis, _ = fit_basis("nmf", sums, PatternOptions(ranks=[8]), TIME_AXIS)
    assert basis.shape[1] <= 6
    assert np.ptp(basis.reshape(*SHAPE, -1), axis=TIME_AXIS).max() < 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_planted_patterns_are_more_stable_than_noise(method):
    planted = plant((12, 10, 8), common=2, distinctive=0).class_sums(buckets=8)
    noise = ClassSums(np.random.default_rng(0).poisson(0.004, planted.sums.shape) * 1.0, planted.weights)
    options = PatternOptions(ranks=[1], restarts=2)
    assert stability(method, planted, options, None) > 0.9
    assert stability(method, noise, options, None) < 0.6
