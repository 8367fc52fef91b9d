"""Courses that are still running: as-of, a head for each horizon, and a feed that stalls."""

import numpy as np
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from idisc_spark import Category, IDisc, IDiscError, Simulation, Time
from tests.frames import open_term, to_pandas

# The three courses start on 1, 8 and 15 September, and last ten days.
TERM = Simulation(students=3_000, courses=3, days=[10], events_per_student=60)


@pytest.fixture(scope="module")
def term(spark):
    return open_term(spark, TERM, "model.ranks=[4]")


@pytest.fixture(scope="module")
def model(term):
    idisc, events, students = term
    return idisc.fit(events, students)


def before(events, day):
    return events.where(f"time < timestamp '{day} 00:00:00Z'")


def test_only_complete_periods_count(model, term):
    _, events, students = term
    scores = to_pandas(model.transform(events, students.drop("dropout"), as_of="2025-09-12 18:00"))
    by_course = scores.groupby(scores.index % 3)
    assert by_course.horizon.unique().tolist() == [[10], [4], [0]]
    assert by_course.status.unique().tolist() == [["scored"], ["scored"], ["not_started"]]
    assert by_course.probability.count().tolist() == [1_000, 1_000, 0]

    without_the_future = to_pandas(
        model.transform(before(events, "2025-09-12"), students, as_of="2025-09-12")
    )
    np.testing.assert_allclose(without_the_future.probability, scores.probability, atol=1e-14)
    assert scores.events.sum() == before(events, "2025-09-12").count()


def test_a_running_course_is_calibrated(model, term):
    _, events, students = term
    scores = model.adjusted(keep="dropout").transform(events, students, as_of="2025-09-17")
    third = to_pandas(scores.where("horizon = 2"))
    assert third.probability.mean() == pytest.approx(third.dropout.mean(), abs=0.06)


def test_the_planted_patterns_are_found_and_judged(model):
    found = model.patterns
    factors = model.record.predictor.features.basis.factors
    for name, label in {"practice": 0, "discussion": 0, "sampling": 1}.items():
        match = np.ones(len(found))
        for axis, factor, truth in zip(model.axes, factors, TERM.planted()[name].values(), strict=True):
            vector = np.array([truth.get(value, 0) for value in axis.labels])
            match *= vector @ factor / np.linalg.norm(vector)
        best = np.argmax(match * (found["class"] == label))
        assert match[best] > 0.85
        assert found.verdict[best] == "distinctive"


def test_a_stalled_feed_is_refused(model, term):
    _, events, students = term
    stalled = before(events, "2025-09-17")
    with pytest.raises(IDiscError, match=r"stalled.*2025-09-16T23.*2025-09-20.*events\.max_lag"):
        model.check(stalled, students, as_of="2025-09-20")
    check = model.adjusted(max_lag="4d").check(stalled, students, as_of="2025-09-20")
    assert check.students["scored"] == 3_000


def test_a_finished_course_is_not_a_stalled_feed(model, term):
    assert model.check(*term[1:]).students == {"scored": 3_000, "not_started": 0, "left": 0, "no_data": 0}


def test_open_windows_are_left_out_of_training(term):
    idisc, events, students = term
    finished_only = idisc.fit(events, students.where("course != 'course-3'"))
    told = idisc.fit(events, students, as_of="2025-09-20")
    old_export = idisc.fit(before(events, "2025-09-20"), students)
    # An old export's end is found in the pass that orders the vocabulary, so its solver starts elsewhere.
    for fitted, tolerance in ((told, 1e-9), (old_export, 1e-3)):
        assert fitted.record.training.students.window_open == 1_000
        np.testing.assert_allclose(fitted.patterns.mass, finished_only.patterns.mass, rtol=tolerance)


def test_a_saved_model_is_judged_as_scikit_learn_would(model, term):
    _, events, students = term
    judged = model.evaluate(events, students, by="advisor")["splits"]["saved"]
    scores = to_pandas(model.adjusted(keep=["dropout", "advisor"]).transform(events, students))
    overall = judged["overall"]["model"]
    for name, metric in {
        "auc": roc_auc_score,
        "average_precision": average_precision_score,
        "brier": brier_score_loss,
    }.items():
        assert overall[name] == pytest.approx(metric(scores.dropout, scores.probability), abs=5e-4)
    assert list(judged["by_horizon"]) == [str(horizon) for horizon in range(1, 11)]
    sizes = {name: block["students"] for name, block in judged["by"]["advisor"].items()}
    assert sizes == scores.advisor.value_counts().to_dict()


def test_numeric_time_needs_as_of_and_many_periods_share_heads(term):
    _, events, students = term
    hours = events.withColumn("hour", (F.unix_seconds("time") - 1_756_684_800) / 3_600)
    modes = [Time("hour", origin=0, step=1, periods=240), Category("event")]
    idisc = IDisc(key="enrolment_id", label="dropout", positive=1, modes=modes, ranks=[2])
    first_course = students.where("course = 'course-1'")
    model = idisc.fit(hours, first_course)
    with pytest.raises(IDiscError, match="give --as-of"):
        model.transform(hours, first_course)
    scores = to_pandas(model.transform(hours, first_course, as_of=116))
    assert set(scores.horizon) == {116}
    assert scores.events.sum() == hours.where("hour < 116 AND enrolment_id % 3 = 0").count()


def test_a_mode_cannot_use_the_outcome(term):
    modes = [Category("event"), Category(expr="if(dropout = 1, 'a', 'b')", name="leak")]
    with pytest.raises(IDiscError, match="told the outcome"):
        IDisc(key="enrolment_id", label="dropout", positive=1, modes=modes).fit(*term[1:])


@pytest.mark.heavy
def test_a_sparse_category_may_be_blank_early_and_names_may_clash(term):
    _, events, students = term
    graded = events.withColumn("grade", F.expr("if(time > timestamp '2025-09-23 00:00:00Z', 'pass', null)"))
    graded = graded.withColumn("_start", F.lit(0)).withColumnRenamed("time", "_time")
    modes = [Time("_time", origin="course_start", step="5d", periods=2), Category("grade")]
    model = IDisc(key="enrolment_id", label="dropout", positive=1, modes=modes, ranks=[1]).fit(
        graded, students
    )
    assert model.check(graded, students, as_of="2025-09-07").students["scored"] == 1_000


def test_a_lazy_frame_fails_on_a_conflicting_roster(model, term):
    _, events, students = term
    moved = students.where("enrolment_id = 5").withColumn("course_start", F.date_add("course_start", 1))
    with pytest.raises(Exception, match="enrolment_id = 5 is on the roster more than once"):
        model.transform(events, students.union(moved)).collect()
