"""Courses of unequal length, leavers, late joiners, silent courses, and the advisors' list."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from pyspark.sql import functions as F

from idisc_spark import Category, IDisc, Simulation, Time, flag_top
from tests.frames import open_term, to_pandas, to_spark

LAST_YEAR = Simulation(
    students=2_000,
    courses=7,
    days=[21, 42, 70],
    late=0.2,
    leaving=0.4,
    silent_courses=1,
    events_per_student=60,
)
TONIGHT = LAST_YEAR.start + timedelta(days=14)


@pytest.fixture(scope="module")
def term(spark):
    return open_term(spark, LAST_YEAR, "model.ranks=[3]")


@pytest.fixture(scope="module")
def model(term):
    return term[0].fit(*term[1:])


@pytest.fixture(scope="module")
def tonight(model, term):
    scores = model.transform(*term[1:], as_of=TONIGHT)
    roster = LAST_YEAR.tables()[1].to_pandas().set_index("enrolment_id")
    return to_pandas(flag_top(scores, 5, per="advisor")).join(roster.drop(columns="advisor"))


def test_statuses_follow_the_roster(model, term, tonight):
    weeks = np.array([max(0, (TONIGHT - joined).days // 7) for joined in tonight.joined])
    gone = [day is not None and day <= TONIGHT for day in tonight.withdrew]
    expected = np.select(
        [gone, weeks == 0, tonight.course == "course-7"], ["left", "not_started", "no_data"], "scored"
    )
    assert tonight.status.tolist() == expected.tolist()
    assert tonight.horizon.tolist() == weeks.tolist()
    check = model.check(*term[1:], as_of=TONIGHT)
    assert check.students == tonight.status.value_counts().to_dict()
    assert check.silent_cohorts == model.record.training.students.silent_cohorts == ["course-7"]


def test_each_advisor_gets_their_five_scored_students(tonight):
    scored = tonight[tonight.status == "scored"]
    assert tonight["rank"].notna().tolist() == (tonight.status == "scored").tolist()
    expected = scored.groupby("advisor").probability.nlargest(5).groupby("advisor").min()
    flagged = tonight[tonight.flagged]
    assert set(flagged.status) == {"scored"}
    assert set(flagged.advisor.value_counts()) == {5}
    np.testing.assert_allclose(flagged.groupby("advisor").probability.min(), expected)


def test_a_late_joiner_s_tensor_starts_on_the_day_of_joining(spark, model, term):
    events, roster = (table.to_pandas() for table in LAST_YEAR.tables())
    tensors = to_pandas(model.student_tensors(*term[1:], as_of="2027-01-01"))
    joined = events.merge(roster)
    weeks = (joined.time.dt.tz_localize(None) - joined.joined.astype("datetime64[s]")).dt.days // 7
    counted = np.zeros(10)
    for student in tensors.itertuples():
        np.add.at(counted, np.array(student.cells, int) // (4 * 9), student.counts)
    assert counted.tolist() == np.bincount(weeks, minlength=10).tolist()
    assert tensors.horizon.tolist() == [
        -((row.joined - row.course_end).days // 7) for row in roster.itertuples()
    ]


def test_equal_parts_line_up_courses_of_any_length(term):
    modes = [Time("time", origin="course_start", end="course_end", periods=7), Category("event")]
    model = IDisc(key="enrolment_id", label="dropout", positive=1, modes=modes, ranks=[2]).fit(*term[1:])
    tensors = to_pandas(model.student_tensors(*term[1:], as_of=LAST_YEAR.start + timedelta(days=19)))
    assert tensors.horizon[:3].tolist() == [19 // 3, 12 // 6, 5 // 10]

    events = LAST_YEAR.tables()[0].to_pandas().query("enrolment_id % 7 == 0")
    parts = np.bincount((events.time.dt.day - 1) // 3)[:6]
    cells, counts = (np.concatenate(tensors[name][::7].tolist()) for name in ("cells", "counts"))
    assert np.bincount(cells.astype(int) // 9, counts).tolist() == parts.tolist()


def test_events_after_a_course_ends_are_outside_the_window(model, term):
    _, events, students = term
    # The second of three weeks then ends after three days.
    shortened = students.where("course = 'course-1' AND joined = course_start")
    shortened = shortened.withColumn("course_end", F.date_add("course_start", 10))
    in_window = events.join(shortened, "enrolment_id").where("time < timestamp '2025-09-11 00:00:00Z'")
    assert model.check(events, shortened).rows.used == in_window.count()


@pytest.mark.heavy
def test_students_who_outrun_the_model_are_counted(term):
    idisc, events, students = term
    short = idisc.fit(events, students.where("course = 'course-1'"))
    longer = students.where("course = 'course-3' AND withdrew IS NULL AND joined = course_start")
    assert short.adjusted(exit=None).check(events, longer, as_of="2025-10-20").outrun == longer.count()


@pytest.mark.heavy
def test_self_paced_students_all_count_in_the_patterns(term):
    _, events, students = term
    own_end = students.withColumn("ends", F.expr("date_add(course_start, int(10 + enrolment_id % 997))"))
    modes = [Time("time", origin="course_start", end="ends", periods=4), Category("event")]
    idisc = IDisc(key="enrolment_id", label="dropout", positive=1, modes=modes, ranks=[1], max_lag="999d")
    assert idisc.fit(events, own_end, as_of="2030-01-01").record.training.students.unmatched == 0


@pytest.mark.heavy
def test_a_programme_that_takes_every_course_is_still_evaluated(spark):
    programme = Simulation(students=400, courses=2, days=[3], enrolments_per_person=2)
    idisc, *tables = open_term(spark, programme, "model.ranks=[2]")
    evaluation = idisc.evaluate(*tables)
    assert list(evaluation["splits"]) == ["student"]
    assert "could not be held out" in evaluation["notes"][0]


def test_leavers_silence_predicts_nothing(spark):
    alike = Simulation(students=5_000, days=[8], difference=0, leaving=0.7, dropout_rates=[0.5], design=0)
    idisc, events, students = open_term(spark, alike, "model.ranks=[3]")
    horizons = idisc.evaluate(events, students)["splits"]["student"]["by_horizon"]
    assert [block["model"]["auc"] for block in horizons.values()] == pytest.approx([0.5] * 8, abs=0.045)

    patterns = idisc.fit(events, students).patterns.query("verdict == 'distinctive'")
    assert len(patterns)
    assert patterns.leavers_silence.all()


@pytest.mark.heavy
def test_courses_that_differ_in_design_and_rate_give_no_distinctive_pattern(spark):
    courses = Simulation(
        students=4_000, courses=2, days=[12], difference=0, design=1, dropout_rates=[0.2, 0.8]
    )
    idisc, events, students = open_term(spark, courses)
    assert "distinctive" not in set(idisc.fit(events, students).patterns.verdict)
    confounded, *_ = open_term(spark, courses, "students.cohort=[]")
    assert "distinctive" in set(confounded.fit(events, students).patterns.verdict)


@pytest.mark.heavy
def test_every_course_length_and_late_joiners_are_calibrated(spark):
    last_year = Simulation(
        students=24_000,
        courses=12,
        days=[42, 84, 210],
        dropout_rates=[0.2, 0.35, 0.55],
        late=0.2,
        leaving=0.3,
        design=0,
    )
    idisc, events, students = open_term(spark, last_year)
    model = idisc.fit(events, students).adjusted(keep=["dropout", "course_start", "course_end", "joined"])
    events, students = (to_spark(spark, table) for table in replace(last_year, seed=1).tables())
    for days in (21, 42, 56, 84, 126, 217):
        as_of = last_year.start + timedelta(days=days)
        scores = to_pandas(model.transform(events, students, as_of=as_of).where("status = 'scored'"))
        groups = [*dict(list(scores.groupby(scores.course_end - scores.course_start))).values()]
        for group in [*groups, scores[scores.joined > scores.course_start]]:
            assert group.probability.mean() == pytest.approx(group.dropout.mean(), abs=0.03)
