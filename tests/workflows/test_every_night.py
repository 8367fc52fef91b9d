"""A term is published night by night, and its evaluation must give the same probabilities and lists."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from idisc_spark import Category, IDisc, Simulation, Time, publish
from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.predict.training import fit_horizons
from idisc_spark.core.validate.nights import log_odds_on
from idisc_spark.workflows.evaluate import cross_validate
from tests.frames import open_term, to_pandas, to_spark
from tests.report.models import category, days, study_of
from tests.students import make_students
from tests.workflows.lists import judged, published

LAST_YEAR = Simulation(students=2_500, courses=5, days=[42], late=0.2, leaving=0.3, events_per_student=150)
THIS_YEAR = replace(LAST_YEAR, seed=1)
ID, TOP = "enrolment_id", 15
# The courses start in weeks 0, 1, 2, 0 and 1, and last six weeks. The last three are one cohort.
WEEKS = range(1, 9)


@pytest.fixture(scope="module")
def term(spark, tmp_path_factory):
    """The model, this year's tables, and each night's run and published scores beside the roster."""
    idisc, *training = open_term(spark, LAST_YEAR, "model.ranks=[2]", "modes.0.end=course_end")
    model = idisc.fit(*training)
    events, roster = (table.to_pandas() for table in THIS_YEAR.tables())
    week = (events.time.dt.tz_localize(None) - pd.Timestamp(THIS_YEAR.start)).dt.days // 7 + 1
    course = roster.course.to_numpy()[events[ID]]
    on_holiday = (course == "course-1") & (week == 3) & (events[ID] % 100 > 0)
    joined_late = (roster.joined > roster.course_start).to_numpy()[events[ID]]
    is_lost = (course == "course-2") & (week >= 4 - joined_late)
    roster["course"] = roster.course.where(roster.course <= "course-2", "rolling")
    tables = to_spark(spark, events[~on_holiday & ~is_lost]), to_spark(spark, roster)

    out, runs, nights = tmp_path_factory.mktemp("nights"), {}, []
    for number in WEEKS:
        as_of = THIS_YEAR.start + timedelta(weeks=number)
        runs[number] = publish(model, *tables, out=out, as_of=as_of, top=TOP, per="advisor")
        night = published(out, as_of).merge(roster[[ID, "course", "course_start", "dropout"]], on=ID)
        nights.append(night.assign(course_week=[(as_of - start).days // 7 for start in night.course_start]))
    return model, tables, runs, pd.concat(nights).rename(columns={"dropout": "positive"})


@pytest.mark.heavy
def test_the_term_has_a_holiday_and_a_broken_cohort(term):
    _, _, runs, nights = term
    assert {(gap.cohort, gap.problem) for gap in runs[5].check.gaps} == {
        ("course-1", "quiet"),
        ("course-2", "stopped"),
    }
    assert nights.query("course == 'course-1' and course_week == 5").horizon.mode().tolist() == [4]
    assert set(nights.query("course == 'course-2' and course_week == 2").status) >= {"scored"}
    assert "scored" not in set(nights.query("course == 'course-2' and course_week == 4").status)


@pytest.mark.heavy
def test_evaluation_gives_the_published_probabilities_and_lists(term):
    model, tables, _, nights = term
    split = model.evaluate(*tables, by="course", top=TOP, per="advisor")["splits"]["saved"]
    assert list(split["by_horizon"]) == list("123456")
    for horizon, figures in split["by_horizon"].items():
        scored = nights[(nights.course_week == int(horizon)) & (nights.status == "scored")]
        assert (figures["students"], figures["positives"]) == (len(scored), scored.positive.sum())
        # The evaluation rounds log-odds to 0.002.
        rounded = 1 / (
            1 + np.exp(-np.rint(np.log(scored.probability / (1 - scored.probability)) * 500) / 500)
        )
        assert figures["model"]["mean_probability"] == pytest.approx(rounded.mean(), abs=1e-9)
        assert figures["model"]["auc"] == pytest.approx(roc_auc_score(scored.positive, rounded), abs=1e-9)
    for horizon in "12345":
        assert split["lists"]["by_horizon"][horizon] == judged(nights[nights.course_week == int(horizon)])
    midway = nights[(nights.course_week == 3) & nights["rank"].notna()]
    for course, figures in split["lists"]["by"]["course"].items():
        assert figures["mean_probability"] == pytest.approx(
            midway[midway.course == course].probability.mean(), abs=1e-12
        )


def test_yesterday_s_work_counts_between_two_heads(spark, tmp_path):
    long_course = Simulation(students=1_500, courses=1, days=[365], events_per_student=250)
    _, events, students = open_term(spark, long_course)
    modes = [Time("time", origin="course_start", step="1d", periods=365), Category("event")]
    idisc = IDisc(
        key=ID, label="dropout", positive=1, cohort="course", keep="dropout", modes=modes, ranks=[2]
    )
    model = idisc.fit(events, students)
    heads = [horizon.periods for horizon in model.record.predictor.horizons]
    day = next(day for day in range(96, 365) if min(abs(day - head) for head in heads) >= 3)
    as_of = long_course.start + timedelta(days=day)
    publish(
        model, events, students, out=tmp_path / "scores", as_of=as_of, top=1_500, list=tmp_path / "list.csv"
    )

    log = long_course.tables()[0].to_pandas()
    log["day"] = (log.time.dt.tz_localize(None) - pd.Timestamp(long_course.start)).dt.days + 1
    so_far = log[log.day <= day].groupby(ID).day
    scores = published(tmp_path / "scores", as_of).set_index(ID).sort_index()
    assert set(scores.horizon) == {day}
    assert scores.events.tolist() == so_far.size().reindex(scores.index, fill_value=0).tolist()
    reasons = pd.read_csv(tmp_path / "list.csv").set_index(ID).filter(like="reason").stack().dropna()
    days_ago = reasons.str.extract(r"^No event for (\d+) days")[0].dropna().astype(int).droplevel(1)
    assert len(days_ago) > 20
    assert days_ago.tolist() == (day - so_far.max()[days_ago.index]).tolist()

    # A head of another horizon is no less calibrated than that horizon's own.
    nearest = model.record.predictor.at(day).periods
    at_the_head = to_pandas(model.transform(events, students, long_course.start + timedelta(days=nearest)))
    assert scores.probability.mean() == pytest.approx(at_the_head.probability.mean(), abs=0.01)


def test_a_student_far_past_the_last_head_is_scored_on_its_scale():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 4_000)
    rates = random.gamma(4, 0.1 * (2 - labels))
    counts = random.poisson(rates[:, None, None], (4_000, 40, 3)) * np.array([1, 0, 0])
    grid = Grid([days(40), category("event", ["quiz"])])
    early = (np.arange(40) < 10)[:, None]
    basis = Basis([early / np.sqrt(10), np.eye(3)[:, :1]], [0], [0])
    features = Features(grid, basis, [0], "log1p", "projection", [[], [0]], [], []).with_inputs(False)
    predictor = Predictor(
        features, fit_horizons(features, make_students(counts * early, 10, label=labels)), None
    )
    for now in 10, 20, 39:
        probability = expit(
            log_odds_on(now, make_students(counts, 40), labels >= 0, predictor, None)["model"]
        )
        assert probability.mean() == pytest.approx(labels.mean(), abs=0.06)
        assert roc_auc_score(labels, probability) > 0.75


def test_a_night_before_term_has_no_events_and_is_published(spark, tmp_path):
    idisc, *tables = open_term(spark, Simulation(students=200, days=[6]), "model.ranks=[1]")
    run = publish(idisc.fit(*tables), *tables, out=tmp_path, as_of="2025-08-30")
    assert run.check.students["not_started"] == 200


def test_a_failure_in_cross_validation_is_raised_and_leaves_no_thread_waiting(monkeypatch):
    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr("idisc_spark.core.validate.holdout.fit_horizon", fail)
    with pytest.raises(MemoryError):
        cross_validate(study_of([days(30), category("event", ["a", "b", "c"])], ranks=[1]), [])


@pytest.mark.heavy
def test_students_with_numeric_origins_of_their_own_are_judged_on_shared_nights(spark):
    _, events, students = open_term(spark, Simulation(students=600, courses=1, days=[6]))
    shift = f"{ID} / 101"
    events = events.selectExpr("*", f"(unix_seconds(time) - 1756684800) / 86400 + {shift} AS day")
    students = students.selectExpr("*", f"{shift} AS began")
    modes = [Time("day", origin="began", step=1, periods=6), Category("event")]
    idisc = IDisc(key=ID, label="dropout", positive=1, cohort="course", keep="began", modes=modes, ranks=[1])
    model = idisc.fit(events, students)
    third = model.evaluate(events, students)["splits"]["saved"]["by_horizon"]["3"]
    nights = {night: to_pandas(model.transform(events, students, night)) for night in range(3, 10)}
    scored = pd.concat(scores[np.ceil(scores.began + 3) == night] for night, scores in nights.items())
    assert third["students"] == len(scored) == 600
    assert third["model"]["mean_probability"] == pytest.approx(scored.probability.mean(), abs=1e-4)
