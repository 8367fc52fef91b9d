import numpy as np
import pytest

from idisc_spark.core.planted import factor_match_score, plant


def test_the_score_ignores_order_and_scale_and_counts_a_missing_pattern_as_zero():
    truth = plant((9, 8, 7)).factors[0]
    assert factor_match_score(truth, [3 * factor[:, ::-1] for factor in truth]) == pytest.approx(1)
    assert factor_match_score(truth, [factor[:, 1:] for factor in truth]) == pytest.approx(3 / 4)


def test_the_classes_share_the_common_patterns_alone():
    planted = plant((9, 8, 7), common=2, distinctive=1, children=3)
    same = np.all(np.vstack(planted.factors[0]) == np.vstack(planted.factors[1]), axis=0)
    assert list(same) == list(~planted.distinctive) == [True, True, False] * 2


def test_class_sums_hold_the_planted_rates():
    planted = plant((5, 4, 3), events=1e8)
    np.testing.assert_allclose(500 * planted.class_sums(500).means(), planted.rates, rtol=0.01, atol=500)
