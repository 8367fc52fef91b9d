"""What `init` makes of the evidence. Spark only fetches the samples, so these tests do without it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from idisc_spark import Simulation
from idisc_spark.config.modes import DAY, parse_duration

from .drafts import answered, draft_without_spark, line_of, questions, renamed

PLAIN = ["enrolment_id", "course", "course_start", "dropout"]


def term(**settings):
    events, roster = Simulation(**{"students": 400, "events_per_student": 30} | settings).tables()
    roster = roster.to_pandas(date_as_object=False)
    return events.to_pandas().assign(time=lambda log: log.time.dt.tz_localize(None)), roster


def days(count):
    return pd.to_timedelta(count, unit="D")


def grades(roster):
    """Under 50 for each dropout, and from 50 to 99 for the others."""
    return np.random.default_rng(0).integers(0, 50, len(roster)) + 50 * (1 - roster.dropout)


def test_a_roster_with_each_courses_start_and_end_needs_no_question():
    events, roster = term(students=1_000, days=[84])
    text = draft_without_spark(events, roster[[*PLAIN, "advisor", "course_end"]])
    config = answered(text)
    assert questions(text) == []
    assert (config.key, config.students.cohort, config.students.positive) == (
        ["enrolment_id"],
        ["course"],
        ["1"],
    )
    assert (config.time.origin, config.time.step, config.time.periods) == ("course_start", "7d", 12)
    assert [mode.column for mode in config.modes] == ["time", "event", "source"]


def test_an_exit_is_asked_about_with_its_evidence_whatever_it_is_called():
    events, roster = term(leaving=0.6)
    leavers = roster.dropna().query("enrolment_id in @events.enrolment_id")
    returns = pd.DataFrame({"enrolment_id": leavers.enrolment_id[:5], "time": leavers.withdrew[:5] + days(1)})
    events = pd.concat([events, returns.assign(source="browser", event="grades")])
    text = draft_without_spark(events, roster[[*PLAIN, "course_end"]].assign(x=roster.withdrew))
    assert questions(text) == ["exit"]
    assert f'exit = "x"  # no events after this date for {1 - 5 / len(leavers):.0%} of those' in text


@pytest.mark.parametrize("kind", ["last visit", "last login to the site", "certificate"])
@pytest.mark.parametrize("outcome", ["dropout", "grade"])
def test_a_date_that_only_looks_like_an_exit_is_offered_and_not_suggested(kind, outcome):
    events, roster = term()
    last_visit = roster.enrolment_id.map(events.groupby("enrolment_id").time.max().dt.floor("D"))
    column = {
        "last visit": last_visit,
        "last login to the site": last_visit + days(roster.index % 5),
        "certificate": (last_visit + days(1)).where(roster.dropout == 0),
    }[kind]
    roster = roster.assign(x=column, grade=grades(roster))
    text = draft_without_spark(events, roster[[*PLAIN[:3], "course_end", outcome, "x"]])
    assert ("exit" in questions(text), answered(text).students.exit) == (True, None)


@pytest.mark.parametrize("for_the_rest", ["Never", "0", "the course's end"])
def test_an_exit_is_found_whatever_those_who_stay_have(for_the_rest):
    events, roster = term(leaving=0.6)
    others = roster.course_end.astype(str) if for_the_rest == "the course's end" else for_the_rest
    column = roster.withdrew.astype(str).where(roster.withdrew.notna(), others)
    text = draft_without_spark(events, roster[[*PLAIN, "course_end"]].assign(x=column))
    assert (questions(text), answered(text).students.exit) == (["exit"], "x")


def test_words_alone_do_not_prove_a_label():
    events, roster = term()
    unlabelled = roster[[*PLAIN[:3], "course_end"]]
    passport = np.random.default_rng(0).choice(["yes", "no"], len(roster))
    assert "label" in questions(draft_without_spark(events, unlabelled.assign(passport=passport)))
    text = draft_without_spark(events, unlabelled.assign(passport=passport, dropout=roster.dropout))
    assert (questions(text), answered(text).students.label) == ([], "dropout")

    last_year = np.where((roster.dropout == 1) ^ (roster.index % 5 == 0), "Fail", "Pass")
    text = draft_without_spark(events, unlabelled.assign(last_year=last_year, grade=grades(roster)))
    assert "label" in questions(text)


def test_what_a_student_achieved_is_no_cohort():
    events, roster = term(courses=1)
    roster = roster[PLAIN].assign(modules_completed=grades(roster) // 20, term_code=roster.index % 2)
    assert answered(draft_without_spark(events, roster)).students.cohort == ["term_code"]


def test_a_date_that_follows_from_the_outcome_is_no_end():
    events, roster = term(days=[84], courses=1)
    closed = roster.course_end + days(roster.dropout)
    assert answered(draft_without_spark(events, roster[PLAIN].assign(x=closed))).time.end is None


def test_numbers_are_an_entry_or_an_exit_only_if_they_beat_chance():
    events, roster = term(days=[84], leaving=0.6, late=0.2, courses=1)
    start = roster.course_start[0]
    events = events.assign(time=(events.time - start).dt.days)
    numbers = roster[["enrolment_id", "dropout"]].assign(
        a=roster.index % 5, b=(roster.withdrew - start).dt.days, c=(roster.joined - start).dt.days, d=2025
    )
    config = answered(draft_without_spark(events, numbers))
    assert (config.time.origin, config.time.end, config.time.step, config.time.periods) == (0, None, 7, 12)
    assert (config.students.entry, config.students.exit) == ("c", "b")


@pytest.mark.parametrize("other_dates", [{}, {"course_start": pd.Timestamp("2025-09-01")}])
def test_learners_who_each_start_on_their_own_day(other_dates):
    events, roster = term(students=1_000, days=[21], courses=1)
    delay = days(np.random.default_rng(0).integers(560, size=len(roster)))
    events["time"] += delay[events.enrolment_id]
    roster = roster[["enrolment_id", "dropout"]].assign(kickoff=roster.course_start + delay, **other_dates)
    text = draft_without_spark(events, roster)
    time = answered(text).time
    assert questions(text) == ["origin", "periods"]
    assert (time.origin, time.step, time.periods) == ("kickoff", "1d", 21)


def test_a_log_that_nothing_ends_is_a_question():
    events, roster = term(days=[371], courses=1)
    events = events[~(roster.dropout[events.enrolment_id].to_numpy(bool) & (events.time > "2026-06-08"))]
    text = draft_without_spark(events, roster[PLAIN])
    assert questions(text) == ["periods"]
    assert "periods = 12  # nothing on the roster ends the course" in text


def test_the_day_of_the_export_is_no_proven_end():
    events, roster = term(days=[84], courses=1)
    text = draft_without_spark(events, roster[PLAIN].assign(exported=roster.course_end))
    assert questions(text) == ["end", "periods"]


def test_a_log_of_half_a_term_does_not_deny_that_the_roster_has_an_end():
    events, roster = term(days=[210], courses=1)
    text = draft_without_spark(events[events.time < "2025-11-24"], roster[[*PLAIN, "course_end"]])
    assert "periods = 12  # no `end` is set, and the log runs for 84 days" in text


def runs_a_year_apart():
    events, roster = term(courses=1)
    later_events, later_roster = term(courses=1, start=date(2026, 9, 7), seed=1)
    for table in (later_events, later_roster):
        table["enrolment_id"] += 1_000
    return pd.concat([events, later_events]), pd.concat([roster.assign(x="A's"), later_roster.assign(x="B")])


def test_runs_of_one_course_a_year_apart_each_get_their_start():
    events, roster = runs_a_year_apart()
    text = draft_without_spark(events, roster[["enrolment_id", "course", "x", "dropout"]])
    config = answered(text)
    assert "origin" in questions(text)
    assert config.students.columns[config.time.origin] == (
        r"CASE trim(string(`x`)) WHEN 'A\'s' THEN '2025-09-01' WHEN 'B' THEN '2026-09-07' END"
    )
    assert (config.students.cohort, config.time.periods) == (["x"], 30)


def test_runs_that_only_their_start_tells_apart_are_two_cohorts():
    events, roster = runs_a_year_apart()
    config = answered(draft_without_spark(events, roster[PLAIN].rename(columns={"course_start": "y"})))
    assert (config.time.origin, config.time.periods, config.students.cohort) == ("y", 30, ["y"])


def test_a_few_early_events_are_not_dropped_and_a_placeholder_is():
    events, roster = term(courses=1)
    early = events[:3].assign(time=pd.to_datetime(["2025-08-24", "2025-08-27", "1970-01-01"]))
    text = draft_without_spark(pd.concat([early, events]), roster[["enrolment_id", "dropout"]])
    assert questions(text) == ["origin", "periods"]
    assert answered(text).time.origin == "2025-08-24"


def test_a_short_numeric_key_under_two_names():
    events, roster = term(students=60, days=[28])
    events = events.rename(columns={"enrolment_id": "who"}).assign(slide=events.index % 9)
    text = draft_without_spark(events, roster[PLAIN].rename(columns={"enrolment_id": "no"}))
    assert line_of(text, "key") == 'key = ["no"]  # finds 100% of the events on the roster'
    assert answered(text).events.columns == {"no": "`who`"}


def test_two_columns_that_match_alike_are_a_question_unless_a_name_decides():
    events, roster = term()
    events = events.assign(b=events.index % 400).rename(columns={"enrolment_id": "a"})
    assert "key" in questions(draft_without_spark(events, roster[PLAIN]))
    text = draft_without_spark(events.rename(columns={"a": "userid"}), roster[PLAIN])
    assert "key" not in questions(text)
    assert answered(text).events.columns == {"enrolment_id": "`userid`"}


def test_a_grade_as_the_only_outcome():
    events, roster = term()
    text = draft_without_spark(events, roster[PLAIN[:3]].assign(note=grades(roster)))
    students = answered(text).students
    mark = np.sort(grades(roster))[len(roster) // 3]
    assert "label" in questions(text)
    assert students.columns[students.label].endswith(f"(`note`), ',', '.') AS DOUBLE) < {mark}")
    assert students.positive == ["true"]


def test_a_pass_mark_fails_somebody_where_most_have_nought():
    events, roster = term()
    grade = grades(roster).where(grades(roster) >= 80, 0)
    text = draft_without_spark(events, roster[PLAIN[:3]].assign(grade=grade))
    assert f"{(grade == 0).mean():.0%} are under 80" in line_of(text, "label")


def test_only_the_count_of_a_summed_log_is_suggested_as_the_weight():
    events, roster = term()
    attempts = events.assign(attempt_count=events.index % 4, hint_count=events.index % 3 + 1)
    assert "weight" not in draft_without_spark(attempts, roster[PLAIN])
    daily = events.assign(time=events.time.dt.floor("D")).value_counts(sort=False).reset_index(name="n")
    text = draft_without_spark(daily, roster[PLAIN])
    assert ("weight" in questions(text), answered(text).events.weight) == (True, "n")


def test_a_mode_that_is_called_like_the_label_gets_another_name():
    events, roster = term()
    config = answered(draft_without_spark(events, roster[PLAIN].rename(columns={"dropout": "source"})))
    assert (config.students.label, config.modes[2].column) == ("source", "event_source")
    assert config.events.columns == {"event_source": "`source`"}


def varied_term(seed):
    """A simulated term, with some of its roster's columns left out, and perhaps with no names to go by."""
    rng = np.random.default_rng(seed)
    events, roster = term(
        students=int(rng.choice([200, 400, 700])),
        courses=int(rng.choice([1, 2, 4, 7])),
        days=[[21], [30], [84], [101], [28, 56], [42, 84, 210]][rng.integers(6)],
        late=rng.choice([0, 0, 0.2]),
        leaving=rng.choice([0, 0, 0.4]),
        enrolments_per_person=int(rng.choice([1, 1, 2])),
        seed=seed,
    )
    left_out = [name for name in ("course_start", "course_end", "joined", "advisor") if rng.random() < 0.25]
    shown = roster.drop(columns=left_out)
    shown = shown[rng.permutation(shown.columns)]
    if rng.random() < 0.3:
        return *renamed(events, shown), roster
    return events, shown, {name: name for name in shown}, roster


def faults(config, old_names, truth):
    """Which of the key, the window and the exit differ from the truth for some student."""

    def column(name):
        return truth[old_names[name.removeprefix("student_")]]

    time = config.time
    start = column(time.origin) if time.origin in old_names else None
    length = days(time.periods * parse_duration(time.step) / DAY)
    close = None if start is None else start + length
    if close is not None and time.end:
        close = np.minimum(close, column(time.end))
    exits = column(config.students.exit) if config.students.exit else None
    is_right = {
        "key": [column(name).tolist() for name in config.key] == [truth.enrolment_id.tolist()],
        "window": close is not None
        and (start == truth.course_start).all()
        and (close == truth.course_end).all(),
        "exit": truth.withdrew.isna().all() if exits is None else exits.equals(truth.withdrew),
    }
    return [part for part, right in is_right.items() if not right]


def test_no_draft_of_50_varied_terms_is_wrong_without_asking():
    finished = 0
    for seed in range(50):
        events, shown, old_names, truth = varied_term(seed)
        text = draft_without_spark(events, shown)
        wrong = faults(answered(text), old_names, truth)
        finished += not questions(text)
        # Even a suggestion is right wherever the roster has the answer.
        if not questions(text) or {"course_start", "course_end"} <= set(old_names.values()):
            assert wrong == [], f"seed {seed}\n{text}"
        assert wrong in ([], ["window"]), f"seed {seed}\n{text}"
        assert not wrong or {"origin", "end", "periods"} & set(questions(text)), f"seed {seed}\n{text}"
    print(f"{finished} of 50 drafts had no question")
    assert finished >= 3
