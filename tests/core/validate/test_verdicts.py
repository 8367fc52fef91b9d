import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idisc_spark.core.patterns.discovery import ClassSums, PatternOptions, find_patterns
from idisc_spark.core.planted import match_patterns, plant
from idisc_spark.core.validate.verdicts import judge_patterns


def uneven_students(seed, count=600):
    """Sums of students who differ much from each other, with labels that mean nothing."""
    rng = np.random.default_rng(seed)
    factors = plant((12, 4, 5), common=5, distinctive=0).factors[0]
    habits = rng.gamma(0.3, size=(count, 5)) * rng.lognormal(1, 1, size=(count, 1))
    tensors = rng.poisson(np.einsum("sr,ir,jr,kr->sijk", habits, *factors))
    bucket_and_label = rng.integers(64, size=count), (rng.random(count) < 0.8).astype(int)
    sums = ClassSums(np.zeros((64, 2, 12, 4, 5)), np.zeros((64, 2)))
    np.add.at(sums.sums, bucket_and_label, np.log1p(tensors))
    np.add.at(sums.weights, bucket_and_label, 1)
    return sums


def evidence_for(sums, options):
    return judge_patterns(sums, find_patterns(sums, options), options)


def test_meaningless_labels_give_no_distinctive_pattern():
    runs = [evidence_for(uneven_students(seed), PatternOptions(seed=seed)) for seed in range(20)]
    assert sum(any(each.verdict == "distinctive" for each in run) for run in runs) <= 1


@pytest.mark.parametrize("buckets", [8, 64])
@pytest.mark.parametrize("seed", range(3))
def test_each_planted_difference_is_distinctive_and_no_equal_share_is(seed, buckets):
    planted = plant((20, 6, 8), events=5e4, seed=seed)
    sums = planted.class_sums(buckets=buckets)
    options = PatternOptions(ranks=[4], normalize=False)
    result = find_patterns(sums, options)
    evidence = judge_patterns(sums, result, options)
    for c in 0, 1:
        partners, _ = match_patterns(planted.factors[c], result.levels[0].factors[c])
        called = np.array([evidence[4 * c + r].verdict == "distinctive" for r in partners])
        # A common pattern's cells do favour a class where they lie under one of its distinctive patterns.
        amounts = np.einsum("cijk,ir,jr,kr->cr", planted.rates, *planted.factors[c])
        assert called[planted.distinctive].all()
        assert not called[amounts[c] < 1.2 * amounts[1 - c]].any()


def test_a_pattern_that_one_class_has_more_of_is_the_counterpart_in_the_other():
    rates = np.zeros((2, 6, 6))
    rates[:, :2, :2] = 30
    rates[0, 2:4, 2:4], rates[1, 2:4, 2:4] = 40, 20
    rates[0, 4:, 4:], rates[1, 4:, 4:] = 20, 40
    sums = ClassSums(np.random.default_rng(0).poisson(rates, (64, 2, 6, 6)) * 1.0, np.ones((64, 2)))
    evidence = evidence_for(sums, PatternOptions(ranks=[3]))
    for class_evidence in evidence[:3], evidence[3:]:
        by_lift = sorted(class_evidence, key=lambda each: each.lift)
        assert [each.verdict for each in by_lift] == ["counterpart", "common", "distinctive"]
        assert [each.lift for each in by_lift] == pytest.approx([0.5, 1, 2], rel=0.06)


@pytest.mark.parametrize("method", ["idisc", "hierarchical-ntf"])
def test_shares_activity_and_lift_equal_a_dense_computation(method):
    sums = uneven_students(0)
    options = PatternOptions(method)
    result = find_patterns(sums, options)
    patterns = [
        (c, pattern / pattern.max())
        for level in result.levels
        for c, factors in enumerate(level.factors)
        for pattern in np.einsum("ir,jr,kr->rijk", *factors)
    ]
    for (c, pattern), evidence in zip(patterns, judge_patterns(sums, result, options), strict=True):
        activity = np.array([np.vdot(pattern, mean) for mean in sums.means()])
        share = activity / sums.means().sum(axis=(1, 2, 3))
        assert evidence.favours == (c if method == "idisc" else share.argmax())
        assert evidence.activity == pytest.approx(activity)
        assert evidence.share == pytest.approx(share)
        assert evidence.lift == pytest.approx(share[evidence.favours] / share[1 - evidence.favours])


def test_the_interval_covers_the_true_lift_of_a_given_pattern():
    options = PatternOptions(ranks=[3], restarts=1)
    result = find_patterns(uneven_students(100), options)
    evidence = [each for seed in range(25) for each in judge_patterns(uneven_students(seed), result, options)]
    assert 0.87 <= np.mean([each.lift_low <= 1 <= each.lift_high for each in evidence]) < 1


@given(
    method=st.sampled_from(["idisc", "discriminant-ntf", "hierarchical-ntf", "ntf"]),
    students=st.integers(1, 12),
    seed=st.integers(0, 1000),
)
def test_a_handful_of_students_gives_finite_evidence(method, students, seed):
    rng = np.random.default_rng(seed)
    sums = ClassSums(np.zeros((8, 2, 4, 3, 3)), np.zeros((8, 2)))
    bucket_and_label = rng.integers(8, size=students), rng.integers(2, size=students)
    np.add.at(sums.weights, bucket_and_label, 1)
    for _ in range(2):
        np.add.at(sums.sums, (*bucket_and_label, *rng.integers(3, size=(3, students))), 1)
    evidence = evidence_for(sums, PatternOptions(method, restarts=2))
    json.dumps([asdict(each) for each in evidence], allow_nan=False)
    for each in evidence:
        assert 0 < each.lift_low <= each.lift <= each.lift_high
        assert 0 <= each.stability <= 1
