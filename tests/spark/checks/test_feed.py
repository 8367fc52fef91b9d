"""A broken feed ends in a refusal that names the cause, in no_data, or in scores close to a clean night's."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDiscError, Simulation
from idisc_spark.spark.log import with_roster_counted
from tests.frames import open_term, to_pandas

from .conftest import LAST_YEAR, THIS_YEAR, TONIGHT

heavy = pytest.mark.heavy


def with_a_late_row(events, key):
    return pd.concat([events.query("ago > 10"), events.query("ago == 1").head(1).assign(enrolment_id=key)])


def renamed(events, where="ago < 99"):
    return events.assign(event=events.event.mask(events.eval(f"event == 'problem' and {where}"), "quiz"))


def test_a_clean_night_has_no_news(year):
    check = year.clean_run.check
    assert set(year.clean.status) == {"scored"}
    assert not any([check.gaps, check.new_values, check.vanished_values, year.clean_run.unusual_cohorts])
    assert "drift" not in str(year.clean_run).lower()


STALLED = "stalled: the students' newest event is at 2026-09-24"
REFUSED = {
    "a stranger's row": (lambda log: with_a_late_row(log, 10**6), STALLED),
    "a student's stray row": (lambda log: with_a_late_row(log, 0), STALLED),
    "blank keys": (
        lambda log: log.assign(enrolment_id=log.enrolment_id.astype("Int64").where(log.ago > 10)),
        STALLED,
    ),
    "a source stops": (lambda log: log.query("ago > 14 or source != 'browser'"), '"source browser" events'),
    "short retention": (lambda log: log.query("ago <= 7"), "has no events before 2026-09-28"),
    "renamed in mid-term": (
        lambda log: renamed(log, "ago <= 10"),
        "(?s)no \"problem\" events.*never seen: 'quiz'",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_feed_that_is_broken_for_most_is_refused(year, fault):
    damage, message = REFUSED[fault]
    with pytest.raises(IDiscError, match=message):
        year.night(damage(year.events))


@pytest.mark.parametrize("kept", ["ago > 14", "index == @first"])
def test_one_broken_course_is_no_data_and_the_others_are_untouched(year, kept):
    first = year.events.query("course == 'course-1'").index[0]  # noqa: F841
    events = year.events.query(f"course != 'course-1' or {kept}")
    scores, run = year.night(events)
    broken = (year.roster.course == "course-1").to_numpy()
    assert scores.status.tolist() == np.where(broken, "no_data", "scored").tolist()
    np.testing.assert_allclose(scores.probability[~broken], year.clean.probability[~broken], atol=1e-12)
    assert run.check.silent_cohorts == ["course-1"]
    assert "course-1 has" in str(run)
    assert to_pandas(year.model.transform(*year.frames(events), TONIGHT)).status.equals(scores.status)


def test_transform_alone_scores_nobody_on_a_stalled_feed(year):
    scores = year.model.transform(*year.frames(with_a_late_row(year.events, 10**6)), TONIGHT)
    assert set(to_pandas(scores).status) == {"no_data"}


SCORED = {
    "a hole": lambda log: log.query("not 4 <= ago <= 12"),
    "a reading week": lambda log: log[(log.ago > 7) | (log.enrolment_id // 4 % 20 == 0)],
    "an earlier reading week": lambda log: log[~log.ago.between(5, 11) | (log.enrolment_id // 4 % 20 == 0)],
    "a source was down": lambda log: log.query("not 4 <= ago <= 10 or source != 'browser'"),
}


@pytest.mark.parametrize("fault", SCORED)
def test_periods_that_a_cohort_sat_out_count_for_nothing(year, fault):
    scores, run = year.night(SCORED[fault](year.events))
    assert set(scores.status) == {"scored"}
    assert year.shift(scores) < 0.03
    assert {gap.problem for gap in run.check.gaps} == {"quiet"}
    assert (scores.horizon < year.clean.horizon).all()


def test_a_reading_week_scores_as_the_night_before_it(year):
    scores, _ = year.night(SCORED["a reading week"](year.events))
    before, _ = year.night(as_of="2026-09-28")
    np.testing.assert_allclose(scores.probability, before.probability, atol=1e-12)


def test_a_renamed_value_is_named_and_a_rare_one_is_not(year):
    events = renamed(year.events)
    events.loc[events.enrolment_id < 4, "event"] = "/grades?user=s101@example.org"
    scores, run = year.night(events)
    assert year.shift(scores) < 0.05
    record = json.loads(run.to_json())
    assert (record["new_values"], record["vanished_values"]) == ({"event": ["quiz"]}, {"event": ["problem"]})
    assert "'quiz'" in str(run)
    assert "example.org" not in run.to_json() + str(run)


def test_an_unusual_cohort_is_told_in_its_pattern_s_words(year):
    forum = year.events.query("course == 'course-2' and event == 'forum'")
    spread = [forum.assign(time=forum.time + pd.Timedelta(days=days)) for days in range(-6, 7)]
    _, run = year.night(pd.concat([year.events, *spread * 3]))
    (unusual,) = run.unusual_cohorts
    assert unusual.cohort == "course-2"
    assert f'course-2 shows more of "{unusual.description}"' in str(run)
    assert "forum" in unusual.description


def test_later_rows_of_the_students_show_that_a_silence_is_no_stall(year):
    ended = year.events.query("course == 'course-1' and time < '2026-10-05 00:00Z'")
    after = ended.assign(time=pd.Timestamp("2026-10-08", tz="UTC"))
    roster = year.roster.query("course == 'course-1'")
    # The course ends on the 7th, just over `max_lag` after its last event.
    events = pd.concat([ended[ended.time < "2026-10-04 23:00Z"], after])
    assert set(year.night(events, roster, as_of="2026-10-10")[0].status) == {"scored"}


def test_a_course_that_is_not_scheduled_yet_has_not_started(year):
    roster = year.roster.assign(course_start=year.roster.course_start.mask(year.roster.index < 4, date.max))
    assert year.night(roster=roster)[0].status.tolist() == ["not_started"] * 4 + ["scored"] * 1_196


def test_students_past_the_last_horizon_are_counted(year):
    longer = replace(THIS_YEAR, days=[90], courses=1, students=300)
    _, run = year.night(*(table.to_pandas() for table in longer.tables()), as_of="2026-11-26")
    assert run.check.outrun == 300
    assert "300 students are past the model's last horizon" in str(run)


def test_last_year_s_students_are_known_to_have_finished(year):
    events, roster = (
        table.to_pandas().eval("enrolment_id = enrolment_id + 5000") for table in LAST_YEAR.tables()
    )
    scores, run = year.night(pd.concat([year.events, events]), pd.concat([year.roster, roster]))
    assert scores.course_running.tolist() == [True] * 1_200 + [False] * 1_200
    assert run.check.finished == 1_200
    assert year.shift(scores[:1_200]) < 0.01


@heavy
def test_a_roster_that_is_emptied_in_mid_run_is_refused(year, monkeypatch):
    def count_then_empty(log):
        return replace(with_roster_counted(log), roster_rows=log.roster_rows.limit(0))

    monkeypatch.setattr("idisc_spark.workflows.score.with_roster_counted", count_then_empty)
    with pytest.raises(IDiscError, match="The roster had no rows by the time"):
        year.night()


@heavy
@pytest.mark.parametrize("seed", range(12))
def test_random_damage_has_no_fourth_outcome(year, seed):
    random, log, roster = np.random.default_rng(seed), year.events, year.roster
    courses = random.choice(roster.course.unique(), random.integers(1, 5), replace=False)
    last = random.choice([1, random.integers(1, 20)])
    hit = log.course.isin(courses) & log.ago.between(last, last + random.choice([2, 6, 13, 40]))
    if random.random() < 0.4:
        hit &= log.source == random.choice(["browser", "mobile"])
    hit &= random.random(len(roster))[log.enrolment_id] >= random.choice([0, 0, 0.05, 0.2])
    keys = log.enrolment_id.astype(str)
    spoilt = random.choice(["", "00{}", "s{}", "{}.0", "lost"])
    events = log.assign(enrolment_id=keys.mask(hit, keys.map(spoilt.format)))[~hit | (spoilt != "lost")]
    try:
        scores, _ = year.night(events)
    except IDiscError as error:
        causes = ("feed is broken", "feed has stalled", "the events have", "have no key")
        assert any(cause in str(error) for cause in causes)  # noqa: PT017
        return
    untouched = ~roster.course.isin(courses).to_numpy()
    assert set(scores.status[untouched]) <= {"scored"}
    assert year.shift(scores) < 0.05


@heavy
@pytest.mark.parametrize(("size", "courses"), [(5, 120), (20, 60), (100, 12), (5_000, 2)])
def test_a_sound_feed_raises_no_alarm(spark, size, courses):
    term = Simulation(students=size * courses, courses=courses, leaving=0.3, late=0.1, design=0.3)
    idisc, *tables = open_term(spark, term, "model.ranks=[3]")
    model = idisc.fit(*tables)
    assert model.record.training.students.no_data <= 0.02 * term.students
    _, *tables = open_term(spark, replace(term, seed=1))
    for as_of in ("2025-09-02", "2025-09-10", "2025-09-25", "2025-10-14"):
        students = model.check(*tables, as_of).students
        assert students["no_data"] <= 0.02 * students["scored"]
