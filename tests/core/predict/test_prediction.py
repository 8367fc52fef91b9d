"""Features, heads, reasons and folds, with no Spark."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from idisc_spark.core.grid import Axis, Grid
from idisc_spark.core.night import score_at
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.predict.attributes import Attribute
from idisc_spark.core.predict.classmates import Classmates
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.head import Horizon
from idisc_spark.core.predict.inputs import Input
from idisc_spark.core.predict.logistic import fit_logistic
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.predict.reasons import Reasons
from idisc_spark.core.predict.training import fit_heads, fit_horizons, horizon_grid
from idisc_spark.core.students import AttributeColumn, chunk_rows
from idisc_spark.core.validate import folds
from idisc_spark.errors import IDiscError
from tests.students import make_students, with_columns

GRID = Grid(
    [
        Axis("event", "category", ["video", "quiz", "(other)", "(missing)"]),
        Axis("day", "time", list("1234"), "day"),
    ]
)
# Both classes have "video early"; only the second has "quiz late".
BASIS = Basis(
    [
        np.array([[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0.0]]),
        np.array([[1, 0.6, 0], [0, 0.8, 0], [0, 0, 0], [0, 0, 1]]),
    ],
    levels=[0, 0, 0],
    classes=[0, 1, 1],
)
FEATURES = Features(GRID, BASIS, [0, 0, 2], "log1p", "projection", [[0, 1], []], [], []).with_inputs(False)


def students(counts, **columns):
    return make_students(counts, 4, **columns)


def measured_at(features, some, periods):
    return features.measure(features.activity(some, periods), periods)


@pytest.fixture(scope="module")
def sample():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 2_000)
    counts = random.poisson(0.5, (2_000, 4, 4)) * (np.arange(4) < 2)[:, None]
    counts[:, 1, 3] = random.poisson(3 * labels)
    return students(counts, label=labels)


@pytest.fixture(scope="module")
def predictor(sample):
    return Predictor(FEATURES, fit_horizons(FEATURES, sample), None)


def test_inputs_of_one_student_by_hand():
    counts = np.zeros((1, 4, 4))
    counts[0, 0, 1], counts[0, 1, 2], counts[0, 0, 3] = 3, 5, 100
    measured = dict(zip(FEATURES.inputs, measured_at(FEATURES, students(counts), 3)[:, 0], strict=True))
    assert measured[Input("pattern", position=1)] == pytest.approx(np.log1p(0.8 * np.log(4)))
    assert [measured[Input(kind)] for kind in ("active", "first", "last")] == [2, 2, 3]
    totals = [
        Input("events"),
        Input("cells"),
        Input("total", 0, 0),
        Input("total_last", 0, 0),
        Input("total_last", 0, 1),
    ]
    assert np.expm1([measured[source] for source in totals]) == pytest.approx([8, 2, 3, 0, 5])
    assert np.expm1(measured[Input("recent")]) == pytest.approx(5 + 3 * np.exp(-4 / 3))


def test_a_head_recovers_a_planted_curve():
    random = np.random.default_rng(0)
    values = random.uniform(0, 4, (30_000, 2))
    truth = np.abs(values[:, 0] - 2) - 1
    labels = (random.random(len(truth)) < expit(truth)).astype(int)
    head = fit_heads(values.T, labels, 1, [Input("events"), Input("cells")])["model"]
    contributions = head.contributions(values.T, np.array([0, 1]))
    assert np.abs(contributions[0] - (truth - truth.mean())).mean() < 0.05
    assert np.abs(contributions[1]).mean() < 0.05
    assert head.log_odds(np.array([[1e9], [0]])) == head.log_odds(np.array([[4.0], [0]]))


def test_the_logistic_solver_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    design = random.normal(size=(12, 3_000)) * random.uniform(0.02, 1, (12, 1))
    labels = (random.random(3_000) < expit(2 + random.normal(size=12) @ design)).astype(int)
    base, slopes = fit_logistic(design.astype(np.float32), labels)
    expected = LogisticRegression(C=1, tol=1e-10).fit(design.T, labels)
    np.testing.assert_allclose([base, *slopes], [*expected.intercept_, *expected.coef_[0]], atol=5e-3)


def test_heads_stop_where_a_class_has_gone(sample):
    stays = np.where(sample.label, 2, 4)
    stays[np.flatnonzero(sample.label)[:4]] = 4
    assert [
        horizon.periods for horizon in fit_horizons(FEATURES, with_columns(sample, periods_enrolled=stays))
    ] == [1, 2]
    with pytest.raises(IDiscError, match="One class has nobody"):
        fit_horizons(FEATURES, with_columns(sample, periods_enrolled=4 * sample.label))


def explained(predictor, some):
    (prediction,) = score_at(some, predictor, 4, None).predictions
    reasons = Reasons.of(predictor.features, 4)
    return reasons, reasons.explain(prediction.horizon, prediction.inputs, prediction.activity), prediction


def test_the_planted_cause_is_a_large_reason_and_copies_count_once(predictor):
    counts = np.zeros((2, 4, 4))
    counts[:, 0, 0], counts[:, 1, 3] = 1, 4
    reasons, explanation, _ = explained(predictor, students(counts, start=np.array([0, 0.1])))
    on_time, late = ([reasons.names[index] for index in row] for row in explanation.wordings)
    assert any('"quiz' in on_time[topic] for topic in np.argsort(-explanation.contributions[0])[:3])
    assert 'more than usual of the pattern "quiz, day 4"' in on_time
    assert "last active on day 4 of 4 since joining" in late
    assert "last active on day 4 of 4" in on_time
    assert sum("pattern" in name for name in on_time) == 2


def test_the_patterns_tell_what_no_summary_can():
    """Both classes have the same totals, active days and last day. They differ in which event came when."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 2_000)
    counts = np.zeros((2_000, 4, 4))
    counts[:, :2] = random.poisson(3, (2_000, 2, 4))
    counts[np.arange(2_000), labels, 0] += 6
    counts[np.arange(2_000), 1 - labels, 1] += 6
    basis = Basis([np.eye(4)[:, [0, 1]], np.eye(4)[:, [0, 0]]], levels=[0, 0], classes=[0, 1])
    features = replace(FEATURES, basis=basis, twins=[0, 1]).with_inputs(False)
    some = students(counts, label=labels)
    head = fit_horizons(features, some)[-1].heads["model"]
    assert ((head.log_odds(measured_at(features, some, 4)) > 0) == labels).mean() > 0.95


def test_reasons_add_up_and_go_the_way_of_their_topic(predictor, sample):
    reasons, explanation, prediction = explained(predictor, sample)
    log_odds = prediction.horizon.heads["model"].log_odds(prediction.inputs)
    np.testing.assert_allclose(explanation.base + explanation.contributions.sum(axis=1), log_odds, atol=1e-10)
    quiz = [topic.subject for topic in reasons.topics].index('"quiz"')
    more = np.log1p(explanation.amounts[:, quiz]) > np.log1p(explanation.amounts[:, quiz]).mean()
    assert (explanation.contributions[more, quiz] >= 0).all()
    assert (explanation.contributions[~more, quiz] <= 0).all()


def test_an_early_reason_names_no_later_period():
    assert not [name for name in Reasons.of(FEATURES, 2).names if "day 4" in name or "day 3 of 4" in name]


def test_a_small_cohort_leans_on_the_norm_and_no_cohort_s_level_goes_beyond_training_s():
    features = replace(FEATURES, inputs=[Input("events", relative=True), Input("events"), Input("late")])
    norm = Horizon(4, 0, 0, np.ones(3), np.zeros(3), np.full(3, 0.5), np.zeros(3), {})
    measured = np.array([[10.0, 2, 4, 99]] * 3)
    classmates = Classmates.among(
        measured,
        students(np.zeros((4, 16)), part=np.array([7, 3, 3, 3])),
        np.array([True, True, True, False]),
    )
    means = np.array([18 / 9, 14 / 10, 14 / 10, 14 / 10])
    np.testing.assert_allclose(
        classmates.head_inputs(measured, np.arange(4), features, norm),
        measured - [means, [0.5, 0, 0, 0], [0] * 4],
    )


def with_attribute(texts, owners=None):
    texts = np.array(texts, object)
    numbers = np.array([float(text) if text[-1:].isdigit() and text[0] != "s" else np.nan for text in texts])
    owners = np.arange(len(texts)) if owners is None else np.array(owners)
    lower = np.array([text.lower() for text in texts], object)
    return AttributeColumn(texts, lower, numbers), owners


def test_an_attribute_keeps_only_what_five_people_share():
    some = with_attribute(["BSc"] * 5 + ["PhD"] * 6 + ["", "MBE"], owners=[*range(5), *[9] * 6, 10, 11])
    known = Attribute.learn("degree", *some)
    assert known.labels == ["BSc"]
    np.testing.assert_array_equal(known.encode(some[0]), [0] * 5 + [1] * 6 + [np.nan, 1])
    assert Attribute.learn("age", *with_attribute([*map(str, range(18, 38)), "91", ""])).bounds == (22, 34)


def test_an_infinite_attribute_is_blank():
    some = with_attribute([*map(str, range(18, 38)), *["1e999"] * 6])
    known = Attribute.learn("ratio", *some)
    assert (known.bounds, np.isnan(known.encode(some[0])).sum()) == ((22, 33), 6)


@pytest.mark.parametrize("form", ["{}", "s{}"])
def test_an_id_is_no_attribute(form):
    with pytest.raises(IDiscError, match="looks like an id"):
        Attribute.learn("login", *with_attribute([form.format(100 + n) for n in range(200)]))


def test_one_person_is_never_on_both_sides():
    random = np.random.default_rng(0)
    person = random.integers(0, 2**62, 300)[random.integers(0, 300, 900)]
    cohort = random.choice(list("abcdefg"), 900)
    people = {"person": person, "likely_person": person}
    sample = students(np.zeros((900, 4, 4)), **people, cohort=cohort, label=np.zeros(900, int))
    for splitter in (folds.by_student, folds.by_cohort):
        splits = [tuple(map(sample.where, masks)) for masks in splitter(sample)]
        assert sum(len(test) for _, test in splits) == 900
        assert not any(set(training.person) & set(test.person) for training, test in splits)
    assert not any(set(training.cohort) & set(test.cohort) for training, test in splits)


@pytest.mark.parametrize(("longest", "largest_ratio"), [(65, 1), (365, 1.08), (10_000, 1.17)])
def test_many_periods_have_64_heads_and_none_is_far_from_the_next(longest, largest_ratio):
    grid = np.array(horizon_grid(longest))
    assert (len(set(grid)), grid[:10].tolist(), grid[-1]) == (64, list(range(1, 11)), longest)
    assert ((np.diff(grid) <= 2) | (grid[1:] <= largest_ratio * grid[:-1])).all()
    assert horizon_grid(64) == list(range(1, 65))


def test_chunks_cover_every_student_and_isolate_what_follows_a_bot():
    row_starts = np.cumsum([0, 10, 10**6, 10, 10])
    counts = csr_array((np.ones(row_starts[-1]), np.zeros(row_starts[-1], int), row_starts), shape=(4, 1))
    assert list(chunk_rows(counts, periods=30)) == [slice(0, 2), slice(2, 4)]
