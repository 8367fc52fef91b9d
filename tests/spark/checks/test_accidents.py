"""A table that has visibly broken is refused with its cause, or the students concerned are no_data."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDisc, IDiscError, IDiscModel, publish
from idisc_spark.io.sources.read import filter_roster
from tests.frames import open_term, to_pandas

from .conftest import LAST_YEAR, THIS_YEAR, TONIGHT

heavy = pytest.mark.heavy
LAST_WEEK, NEXT_DAY = "2026-09-28", "2026-10-06"


def nightly(year, out, as_of, events=None, roster=None, model=None, **options):
    run = publish(model or year.model, *year.frames(events, roster), out=out, as_of=as_of, **options)
    return pd.read_parquet(out / f"as_of={as_of}").set_index("enrolment_id").sort_index(), run


def test_a_log_that_is_loaded_twice_is_refused(year):
    with pytest.raises(IDiscError, match=r"(?s)loaded twice.*events\.unique"):
        year.night(pd.concat([year.events] * 2))


DAMAGED_COURSE = {
    "twice": lambda log, hit: pd.concat([log, log[hit]]),
    "one day twice": lambda log, hit: pd.concat([log, log[hit & (log.ago == 5)]]),
    "renamed": lambda log, hit: log.assign(event=log.event.mask(hit, "new " + log.event)),
    "blank": lambda log, hit: log.assign(event=log.event.mask(hit)),
}


@pytest.mark.parametrize("fault", DAMAGED_COURSE)
def test_transform_gives_no_data_to_the_one_course_that_met_an_accident(year, fault):
    events = DAMAGED_COURSE[fault](year.events, year.events.course == "course-1")
    scores = to_pandas(year.model.transform(*year.frames(events), TONIGHT))
    assert scores.status.tolist() == np.where(year.roster.course == "course-1", "no_data", "scored").tolist()


def test_transform_scores_nobody_where_every_value_is_renamed(year):
    scores = year.model.transform(*year.frames(year.events.assign(event="x" + year.events.event)), TONIGHT)
    assert set(to_pandas(scores).status) == {"no_data"}


def test_a_jump_in_rows_with_no_key_is_refused(year):
    keys = year.events.enrolment_id.astype("Int64").mask(year.events.course == "course-2")
    with pytest.raises(IDiscError, match=r"\(\d\d%\) have no key, against 0% in training"):
        year.night(year.events.assign(enrolment_id=keys))


@heavy
def test_routine_rows_with_no_key_count_only_where_students_go_missing(year):
    def with_visitors(events, share):
        keyed = events.assign(enrolment_id=events.enrolment_id.astype("Int64"))
        visitors = keyed.sample(frac=share, random_state=0)
        return pd.concat([keyed, visitors.assign(enrolment_id=visitors.enrolment_id + pd.NA)])

    events, roster = (table.to_pandas() for table in LAST_YEAR.tables())
    model = year.idisc.fit(*year.frames(with_visitors(events, 0.4), roster))
    tonight = with_visitors(year.events, 0.8)
    assert set(year.night(tonight, model=model)[0].status) == {"scored"}
    renamed = tonight.assign(enrolment_id=tonight.enrolment_id.mask(tonight.course == "course-2"))
    with pytest.raises(IDiscError, match="have no key, against 29% in training"):
        year.night(renamed, model=model)


def test_a_column_of_the_roster_that_has_gone_blank_is_refused(year):
    with pytest.raises(IDiscError, match=r"`course` has gone blank: 0% .* 100% had one in training"):
        year.night(roster=year.roster.assign(course=""))


@heavy
def test_exit_dates_that_have_gone_blank_are_refused(year, tmp_path):
    idisc, *training = open_term(year.spark, replace(LAST_YEAR, leaving=0.5))
    model = idisc.fit(*training)
    events, roster = (table.to_pandas() for table in replace(THIS_YEAR, leaving=0.5).tables())
    blank = roster.assign(withdrew=pd.Series(dtype="datetime64[us]"))
    with pytest.raises(IDiscError, match=r"`withdrew` has gone blank|no exit date"):
        year.night(events, blank, model)
    assert set(year.night(events, blank, model.adjusted(exit=None))[0].status) == {"scored"}
    enrolled = filter_roster(
        *year.frames(events, roster), idisc.config.changed("students", where="withdrew IS NULL")
    )
    assert model.check(*enrolled[:2], TONIGHT).students["scored"] == roster.withdrew.isna().sum()

    # A model of format 2 knows no withdrawals, but the last night does.
    predictor = replace(model.record.predictor, norms=replace(model.record.predictor.norms, usual=None))
    older = IDiscModel(replace(model.record, predictor=predictor))
    nightly(year, tmp_path, LAST_WEEK, events, roster, older)
    with pytest.raises(IDiscError, match="students who had left on an earlier night, 0 still have one"):
        nightly(year, tmp_path, TONIGHT, events, blank, older)
    with pytest.raises(IDiscError, match="have exactly doubled"):
        nightly(year, tmp_path, TONIGHT, pd.concat([events] * 2), roster, older)


def test_students_whose_stored_events_vanish_are_no_data_until_they_are_back(year, tmp_path):
    before, _ = nightly(year, tmp_path, LAST_WEEK)
    had_events = (before.index % 10 == 0) & (before.events > 0)
    damaged = year.events.query("enrolment_id % 10 > 0")
    for as_of in TONIGHT, NEXT_DAY:
        scores, run = nightly(year, tmp_path, as_of, damaged)
        assert scores.status.tolist() == np.where(had_events, "no_data", "scored").tolist()
        assert json.loads(run.to_json())["lost_since"] == {LAST_WEEK: had_events.sum()}
    assert "--replace" in str(run)
    assert set(nightly(year, tmp_path, NEXT_DAY)[0].status) == {"scored"}


@heavy
def test_changes_since_the_last_night_are_refused_unless_they_are_accepted(year, tmp_path):
    nightly(year, tmp_path, LAST_WEEK)
    no_advisors = year.roster.assign(advisor="")
    with pytest.raises(IDiscError, match=f"`advisor` has gone blank.* on {LAST_WEEK}"):
        nightly(year, tmp_path, TONIGHT, roster=no_advisors)
    thinned = year.events.sample(frac=0.7, random_state=0)
    with pytest.raises(IDiscError, match=r"(?s)The log has lost events.*--replace"):
        nightly(year, tmp_path, TONIGHT, thinned)
    nightly(year, tmp_path, TONIGHT, thinned, replace=True)
    assert set(nightly(year, tmp_path, NEXT_DAY, thinned)[0].status) == {"scored"}


def kept_by(year, where):
    activity = year.roster.assign(events=year.clean.events.to_numpy())
    roster = activity.assign(rank_in_course=activity.groupby("course").events.rank(pct=True, method="first"))
    config = year.idisc.config.changed("students", where=where)
    return filter_roster(*year.frames(roster=roster.drop(columns="events")), config)[:2]


def test_a_where_that_keeps_the_least_active_is_refused(year, tmp_path):
    with pytest.raises(IDiscError, match=r"(?s)cut by `students.where`.*students\.eligible"):
        publish(year.model, *kept_by(year, "rank_in_course <= 0.3"), out=tmp_path, as_of=TONIGHT)


@heavy
def test_transform_gives_no_data_only_where_a_cut_is_uneven(year):
    cut = kept_by(year, "course != 'course-1' OR rank_in_course <= 0.3")
    scores = to_pandas(year.model.transform(*cut, TONIGHT))
    in_cut_course = year.roster.course[scores.index] == "course-1"
    assert scores.status.tolist() == np.where(in_cut_course, "no_data", "scored").tolist()

    judged = year.model.evaluate(*cut, as_of=TONIGHT)["splits"]["saved"]["by_cohort"]
    assert set(judged) == {"course-2", "course-3", "course-4"}

    scores = to_pandas(year.model.transform(*kept_by(year, "advisor = 'advisor-1'"), TONIGHT))
    assert set(scores.status) == {"scored"}
    assert year.shift(scores) < 0.05


@heavy
def test_with_no_cohort_a_course_whose_feed_is_lost_is_not_scored(year):
    model = IDisc.of(year.idisc.config.changed("students", cohort=[])).fit(*year.training)
    assert set(year.night(model=model)[0].status) == {"scored"}
    # The first and the fourth course share their dates, and the second has its own.
    for course in "course-1", "course-2":
        frames = year.frames(year.events[year.events.course != course])
        scores = to_pandas(model.transform(*frames, TONIGHT))
        is_lost = (year.roster.course == course).to_numpy()
        assert set(scores.status[is_lost]) == {"no_data"}
        assert (scores.status[~is_lost] == "scored").mean() > 0.95
        with pytest.raises(IDiscError, match="a course's feed seems lost"):
            model.check(*frames, TONIGHT)


def test_a_small_value_that_stops_is_refused(year):
    assert (year.events.event == "forum").mean() < 0.15
    with pytest.raises(IDiscError, match='"forum" events have stopped'):
        year.night(year.events.query("event != 'forum' or ago > 12"))


def test_a_blank_start_and_one_long_after_the_events_are_named(year):
    starts = year.roster.course_start.mask(year.roster.course == "course-2", date(2027, 2, 1))
    starts = starts.mask(year.roster.enrolment_id.isin([0, 4]), None)
    _, run = year.night(roster=year.roster.assign(course_start=starts))
    with_events = year.events.query("course == 'course-2'").enrolment_id.nunique()
    assert "`course_start` is blank for 2 students (in course-1)" in str(run)
    assert f"events of {with_events} students (in course-2) lie long before their `course_start`" in str(run)
    assert "course-" not in json.dumps(json.loads(run.to_json())["doubtful_starts"])


@heavy
def test_a_fit_names_a_blank_start_and_keeps_no_name(year):
    events, roster = (table.to_pandas() for table in LAST_YEAR.tables())
    roster = roster.assign(course_start=roster.course_start.mask(roster.course == "course-3", None))
    model = year.idisc.fit(*year.frames(events, roster))
    assert "`course_start` is blank for 300 students (in course-3)" in str(model.record.training.students)
    assert b"course-3" not in model.record.to_json()
