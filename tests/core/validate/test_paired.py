"""The difference of two AUCs, against every pair of students and against many draws."""

import numpy as np
import pytest
from scipy.special import ndtr

from idisc_spark.core.validate.paired import paired_aucs


def draw(rng, people, courses=1):
    """Two alike models. A person's courses are copies, and so add no evidence."""
    labels = rng.random(people) < 0.4
    shared = rng.normal(size=people)
    new, old = (gap * labels + 0.96 * shared + 0.28 * rng.normal(size=people) for gap in (1.1, 1.0))
    return [np.repeat(column, courses) for column in (labels.astype(int), new, old, np.arange(people))]


def test_the_aucs_count_every_pair_and_half_of_each_tie():
    labels, new, old, people = draw(np.random.default_rng(0), 80)
    new, old = new.round(), old.round(1)
    figures = paired_aucs(labels, new, old, people)
    for name, scores in ("auc", new), ("auc_against", old):
        pairs = np.sign(scores[labels == 1, None] - scores[labels == 0])
        assert figures[name] == pytest.approx(pairs.mean() / 2 + 0.5)


@pytest.mark.parametrize("courses", [1, 4])
def test_the_interval_covers_the_true_difference_and_is_no_wider_than_it_must_be(courses):
    rng = np.random.default_rng(1)
    truth = ndtr(1.1 / 2**0.5) - ndtr(1.0 / 2**0.5)
    low, high = np.transpose([paired_aucs(*draw(rng, 300, courses))["interval"] for _ in range(500)])
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) <= 0.97


def test_a_model_does_not_differ_from_itself():
    labels, new, _, people = draw(np.random.default_rng(2), 100)
    assert paired_aucs(labels, new, new, people)["interval"] == [0, 0]


def test_four_people_in_a_class_give_no_figures():
    labels = np.repeat([1, 0], 20)
    people = np.r_[np.arange(20) % 4, np.arange(20) + 4]
    assert paired_aucs(labels, np.arange(40.0), np.arange(40.0), people) is None
