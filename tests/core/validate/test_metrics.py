import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from idisc_spark.core.validate.metrics import probability_metrics


def outcomes(seed, size=1_000):
    random = np.random.default_rng(seed)
    probability = expit(random.normal(-0.5, 1.5, size))
    return probability, (random.random(size) < probability).astype(int)


def judge(probability, labels):
    return probability_metrics(probability, labels, 1 - labels)


def test_metrics_equal_scikit_learn_s_with_ties():
    probability, labels = outcomes(0)
    probability = probability.round(1)
    judged = judge(probability, labels)
    assert judged["auc"] == pytest.approx(roc_auc_score(labels, probability))
    assert judged["average_precision"] == pytest.approx(average_precision_score(labels, probability))
    assert judged["brier"] == pytest.approx(brier_score_loss(labels, probability))


def test_the_top_of_the_list():
    probability, labels = outcomes(1)
    true_positives = labels[np.argsort(-probability)[:100]].sum()
    expected = {"percent": 10, "precision": true_positives / 100, "recall": true_positives / labels.sum()}
    assert judge(probability, labels)["top"][1] == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap():
    probability = np.repeat([0.2, 0.9], [300, 100])
    labels = np.repeat([1, 0, 1, 0], [90, 210, 70, 30])
    assert judge(probability, labels)["calibration_error"] == pytest.approx(0.75 * 0.1 + 0.25 * 0.2)


def test_no_band_and_no_top_of_the_list_tells_the_outcomes_of_a_few():
    probability = np.repeat([0.05, 0.25, 0.55, 0.95], [1, 30, 30, 2])
    judged = judge(probability, (probability > 0.5).astype(int))
    assert [(band["students"], band["rate"]) for band in judged["calibration"]] == [(31, 0), (32, 1)]
    assert [top["precision"] for top in judged["top"]] == [None, pytest.approx(1), pytest.approx(1)]


def test_the_interval_covers_the_true_auc_19_times_in_20():
    truth = roc_auc_score(*outcomes(0, 500_000)[::-1])
    intervals = [judge(*outcomes(seed, 200))["auc_interval"] for seed in range(400)]
    assert np.mean([low <= truth <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.025)


def test_one_class_has_no_auc():
    judged = judge(np.array([0.1, 0.3]), np.array([0, 0]))
    assert (judged["auc"], judged["top"][0]["recall"], judged["brier"]) == (None, None, pytest.approx(0.05))
