"""What a fit leaves out, refuses, and never keeps."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from idisc_spark import Category, IDisc, IDiscError, Time
from idisc_spark.core.validate import folds
from idisc_spark.spark.checks.labels import known_outcomes
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.finished import open_labelled_log
from idisc_spark.workflows.study import gather
from tests.frames import to_pandas

from .conftest import LAST_YEAR, TONIGHT

WEEKS = Time("time", origin="course_start", step="7d", periods=4)
MODES = (WEEKS, Category("event"))


def estimator(modes=MODES, **settings):
    usual = {"key": "enrolment_id", "label": "dropout", "positive": 1, "cohort": "course", "ranks": [2]}
    return IDisc(modes=modes, **usual | settings)


@pytest.fixture(scope="module")
def last_year():
    events, roster = (table.to_pandas() for table in LAST_YEAR.tables())
    return events.merge(roster[["enrolment_id", "course"]]), roster


def test_a_row_from_staff_does_not_hide_that_an_export_was_cut(year, last_year):
    events, roster = last_year
    staff = events.tail(1).assign(enrolment_id=10**6, time=pd.Timestamp("2025-12-01", tz="UTC"))
    cut = pd.concat([events[events.time < "2025-10-02"], staff])
    students = year.idisc.fit(*year.frames(cut, roster)).record.training.students
    assert (sum(students.classes), students.window_open) == (600, 600)


@pytest.mark.parametrize("kept", ["time < '2025-09-15 00:00Z'", "time > '2025-09-15 00:00Z'"])
def test_a_cohort_whose_log_is_cut_short_is_left_out(year, last_year, kept):
    events, roster = last_year
    model = year.idisc.fit(*year.frames(events.query(f"course != 'course-1' or {kept}"), roster))
    students = model.record.training.students
    assert (sum(students.classes), students.no_data, students.silent_cohorts) == (900, 300, ["course-1"])
    assert model.record.predictor.horizons[-1].students == 900


@pytest.mark.parametrize("cohort", ["course", pytest.param([], marks=pytest.mark.heavy)])
def test_a_term_in_which_only_the_leavers_have_a_label_is_left_out(year, last_year, cohort):
    running = year.roster.assign(dropout=year.roster.dropout.astype("Int64").replace(0, pd.NA))
    later = [table.eval("enrolment_id = enrolment_id + 5000") for table in (year.events, running)]
    both = year.frames(*map(pd.concat, zip(last_year, later, strict=True)))
    students = estimator(cohort=cohort).fit(*both, as_of="2026-10-20").record.training.students
    assert students.classes == year.model.record.training.students.classes
    assert students.one_class_known == year.roster.dropout.sum()


def test_so_is_one_in_which_nearly_everyone_has_left(year, last_year):
    roster = year.roster.assign(
        dropout=pd.Series(1, year.roster.index, "Int64").mask(year.roster.index < 120)
    )
    later = [table.eval("enrolment_id = enrolment_id + 5000") for table in (year.events, roster)]
    both = year.frames(*map(pd.concat, zip(last_year, later, strict=True)))
    outcomes = known_outcomes(
        open_labelled_log(Tables(*both), estimator().config.settings(), True, "2026-10-20", ()), np.inf
    )
    assert outcomes.accounting().one_class_known == 1_080


def test_one_person_is_never_on_both_sides_of_a_fold(year, last_year):
    events, roster = (
        table.assign(course=table.enrolment_id % 12, user=table.enrolment_id // 2) for table in last_year
    )
    idisc = estimator(key=["course", "user"])
    sample = gather(Tables(*year.frames(events, roster)), idisc.config.settings(), None, by=["user"]).sample
    (user,) = sample.by
    for training, test in [*folds.by_student(sample), *folds.by_cohort(sample)]:
        assert training.sum() > test.sum()
        assert not set(user[training]) & set(user[test])


def test_a_placeholder_exit_is_none_or_is_refused(year, last_year):
    events, roster = (table.to_pandas() for table in replace(LAST_YEAR, leaving=0.5).tables())
    # These did withdraw, a month before their course.
    roster.loc[:59, "withdrew"] = date(2025, 8, 1)

    def fitted(stayed):
        dated = roster.assign(withdrew=[day or stayed for day in roster.withdrew])
        return estimator(exit="withdrew").fit(*year.frames(events, dated))

    model = fitted(None)
    assert model.record.predictor.horizons[0].students <= 1_140
    assert fitted(date(1900, 1, 1)).model_id == model.model_id
    with pytest.raises(IDiscError, match=r"`withdrew` before their course began.*placeholder"):
        fitted(date(2025, 1, 1))


def test_no_head_is_trained_once_every_dropout_has_left(year):
    events, roster = (table.to_pandas() for table in replace(LAST_YEAR, leaving=1).tables())
    daily = [Time("time", origin="course_start", step="1d", periods=30), Category("event")]
    model = estimator(daily, exit="withdrew").fit(*year.frames(events, roster))
    assert min(horizon.positives for horizon in model.record.predictor.horizons) >= 5
    scores = model.adjusted(exit=None).transform(*year.frames(), as_of="2026-10-07")
    scores = to_pandas(scores.where("status = 'scored'"))
    assert scores.probability.nunique() > 1_000


def test_nothing_of_fewer_than_five_people_is_kept(year, last_year, tmp_path):
    # Each person takes six courses, so a count of enrolments would let their address through.
    events, roster = (
        table.assign(
            course=table.enrolment_id % 6, user=(table.enrolment_id // 6).map("s{}@example.org".format)
        )
        for table in last_year
    )
    events["page"] = ("/grades?user=" + events.user).where(events.event == "video", events.event)
    events.loc[events.enrolment_id < 6 * 5, "page"] = "five people"
    events.loc[events.enrolment_id.between(60, 60 + 6 * 4 - 1), "page"] = "four people"
    roster["dropout"] = roster.dropout.astype(str).mask(roster.index == 9, "see s1@example.org")
    modes = [WEEKS, Category("page"), Category("user")]
    idisc = estimator(modes, key=["course", "user"], negative=0)
    model = idisc.fit(*year.frames(events, roster))
    model.save(tmp_path)
    model.report(tmp_path)
    kept = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert (b"example.org" in kept, b"four people" in kept, b"five people" in kept) == (False, False, True)


def test_attributes_help_idle_students_and_are_reasons(year, last_year):
    def described(roster):
        # Nine dropouts in ten have no degree. Credits say nothing, and are text as in a CSV file.
        told = (roster.dropout == 1) ^ (roster.enrolment_id % 10 == 3)
        degree = told.map({False: "BSc", True: "None"}).mask(roster.enrolment_id % 50 == 0)
        return roster.assign(degree=degree, credits=(roster.enrolment_id % 7 * 30).astype(str))

    model = estimator(attributes=["degree", "credits"]).fit(
        *year.frames(last_year[0], described(last_year[1]))
    )
    roster = described(year.roster)
    roster.loc[:15, ["degree", "credits"]] = [
        [degree, "NA"] for degree in ("none", " BSC", "DPhil", None) for _ in range(4)
    ]
    frames = year.frames(year.events.query("enrolment_id >= 16"), roster)
    none, degree, unseen, blank = (
        row for _, row in to_pandas(model.explain(*frames, TONIGHT))[:16:4].iterrows()
    )
    assert degree.probability + 0.1 < unseen.probability < none.probability - 0.1
    assert degree.probability < blank.probability < none.probability
    assert {"degree: None", "no activity up to week 4"} <= {reason.name for reason in none.reasons}
    assert "degree is not given" in {reason.name for reason in blank.reasons}


@pytest.mark.parametrize("name", ["dropout", "Withdrew", "enrolment id", "person_id"])
def test_the_outcome_and_ids_are_no_attributes(name):
    with pytest.raises(IDiscError, match=r"cannot be one of `students.attributes`"):
        estimator(exit="withdrew", person="person_id", attributes=name)
