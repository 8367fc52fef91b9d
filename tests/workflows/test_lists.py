"""Advisors' lists on a simulated term, and their evaluation, against pandas."""

import json
import shutil
from datetime import timedelta

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError, Simulation, flag_top, publish
from idisc_spark.report.terminal import evaluation_summary
from tests.frames import open_term, to_spark
from tests.workflows.lists import assert_groups_agree, judged, published
from tests.workflows.recount import Recount, Term, read_workbooks

TERM = Simulation(students=900, courses=3, days=[42, 21, 42], late=0.2, leaving=0.4, events_per_student=30)
ID, TOP = "enrolment_id", 12
ADVISORS = {"advisor-1": "=Ada/Lovelace", "advisor-2": "=Ada_Lovelace", "advisor-3": None}


def week(number, days=0):
    return TERM.start + timedelta(weeks=number, days=days)


@pytest.fixture(scope="module")
def roster():
    students = TERM.tables()[1].to_pandas()
    return students.assign(
        advisor=students.advisor.map(lambda name: ADVISORS.get(name, name)),
        dropout=students.dropout.where(students[ID] % 9 > 0),
        contacted=students[ID] % 7 == 0,
        group=(students[ID] % 2).map({0: "even", 1: "odd"}),
    )


@pytest.fixture(scope="module")
def term(spark, roster):
    idisc, events, _ = open_term(spark, TERM, "model.ranks=[2]", "students.eligible=NOT contacted")
    students = to_spark(spark, roster)
    return idisc, idisc.fit(events, students), events, students


@pytest.fixture(scope="module")
def nights(term, tmp_path_factory):
    """The scores of weeks 2 and 4, with a workbook for each advisor, and the second run."""
    folder, (_, model, events, students) = tmp_path_factory.mktemp("nights"), term
    options = {"out": folder / "scores", "top": TOP, "per": "advisor"}
    publish(model, events, students, as_of=week(2), list=folder / "lists/{advisor}.xlsx", **options)
    shutil.copytree(folder / "lists", folder / "first lists")
    run = publish(model, events, students, as_of=week(4), list=folder / "lists/{advisor}.xlsx", **options)
    return folder, run


def night_of(nights, roster, number):
    outcomes = roster[[ID, "dropout", "group", "course", "contacted"]].rename(columns={"dropout": "positive"})
    return published(nights[0] / "scores", week(number)).merge(outcomes, on=ID)


def workbooks(folder, sheet):
    return {file.stem: pd.read_excel(file, sheet) for file in folder.glob("*.xlsx")}


def test_only_eligible_students_of_running_courses_are_ranked(nights, roster):
    night = night_of(nights, roster, 4)
    is_long = night[ID].isin(roster[ID][roster.course_end > week(4)])
    rivals = night[(night.status == "scored") & ~night.contacted & is_long]
    assert 0 < len(rivals) < (night.status == "scored").sum()
    ordered = rivals.assign(safety=-rivals.probability.round(12)).sort_values(["safety", ID])
    ranks = ordered.groupby("advisor", dropna=False).cumcount() + 1
    assert night["rank"].dropna().to_dict() == ranks.to_dict()
    assert set(night.index[night.flagged]) == set(ranks.index[ranks <= TOP])


def test_each_advisor_has_their_own_students_and_what_changed(nights, roster):
    (folder, run), before, night = nights, night_of(nights, roster, 2), night_of(nights, roster, 4)
    listed, came_off = (workbooks(folder / "lists", sheet) for sheet in (0, "Came off"))
    names = {"=Ada%2FLovelace": "=Ada/Lovelace", "=Ada_Lovelace": "=Ada_Lovelace", "(none)": ""}
    assert set(listed) == {*names, "advisor-4"}
    was = before[before.flagged].set_index(ID).probability
    for name, sheet in listed.items():
        theirs = night[night.advisor.fillna("") == names.get(name, name)]
        flagged = theirs[theirs.flagged].sort_values("rank")
        assert sheet[ID].tolist() == flagged[ID].tolist()
        assert sheet.cohort.tolist() == flagged.course.tolist()
        assert sheet.probability.tolist() == pytest.approx(flagged.probability.tolist())
        assert sheet.change.tolist() == ["still" if key in was.index else "new" for key in flagged[ID]]
        expected = pytest.approx(was.reindex(flagged[ID]).tolist(), nan_ok=True)
        assert sheet["previous probability"].tolist() == expected
        assert set(came_off[name][ID]) == set(theirs[ID][theirs[ID].isin(was.index) & ~theirs.flagged])

    gone = pd.concat(came_off.values()).merge(night[[ID, "status", "course_running"]], on=ID)
    why = gone["why it came off"]
    assert (why == "Has left the course.").tolist() == (gone.status == "left").tolist()
    assert (why == "The course is over.").tolist() == (
        (gone.status == "scored") & ~gone.course_running
    ).tolist()
    assert (run.lists.came_off, run.lists.new + run.lists.still) == (len(gone), 4 * TOP)
    assert json.loads(run.to_json())["lists"]["since"] == str(week(2))


def test_every_statement_is_true_of_the_raw_rows(nights, roster):
    def days(times):
        return (pd.to_datetime(times, utc=True) - pd.Timestamp(TERM.start, tz="UTC")) / pd.Timedelta(days=1)

    events = TERM.tables()[0].to_pandas()
    events = events.assign(id=events[ID].astype(str), time=days(events.time), kind=events.event)
    students = roster.set_index(roster[ID].astype(str))
    students = students.assign(
        advisor=students.advisor.fillna("(none)").str.replace("/", "%2F"),
        cohort=students.course,
        person=students[ID],
        origin=days(students.course_start),
        start=days(students.joined),
        close=days(students.course_end),
        exit=days(students.withdrew),
    )
    recount = Recount()
    for number, lists in (2, "first lists"), (4, "lists"):
        scores = published(nights[0] / "scores", week(number))
        scores = scores.set_index(scores[ID].astype(str))
        recount.check(
            Term(events, students, 7, has_end=True),
            7 * number,
            scores,
            read_workbooks(nights[0] / lists, [ID]),
        )
    assert recount.seen["reason"] > 8 * TOP
    assert recount.seen["late joiner"]
    assert recount.seen["more is worse"]


def test_a_student_who_changes_advisor_is_not_named_to_the_old_one(spark, term, nights, roster, tmp_path):
    _, model, events, _ = term
    was = night_of(nights, roster, 2).query("flagged and advisor == 'advisor-4'")[ID].tolist()
    # The first release stored fewer columns.
    file = f"scores/as_of={week(2)}/scores.parquet"
    (tmp_path / file).parent.mkdir(parents=True)
    shutil.copytree(nights[0] / "scores/_runs", tmp_path / "scores/_runs")
    old = pq.read_table(nights[0] / file, partitioning=None)
    pq.write_table(old.drop_columns(["course_running", "may_be_flagged"]), tmp_path / file)
    changed = roster[roster[ID] != was[0]].copy()
    changed.loc[changed[ID] == was[1], "advisor"] = "advisor-5"
    changed.loc[changed[ID] == was[2], ["contacted", "withdrew"]] = True, None
    options = {"as_of": week(2, 1), "top": TOP, "per": "advisor", "list": tmp_path / "{advisor}.xlsx"}
    publish(model, events, to_spark(spark, changed), out=tmp_path / "scores", **options)

    came_off = workbooks(tmp_path, "Came off")["advisor-4"]
    why = dict(zip(came_off[ID].fillna(-1), came_off["why it came off"], strict=True))
    assert why[was[0]] == "Is no longer on the roster."
    assert why[-1] == "One student now has another advisor."
    assert why[was[2]] == "Is no longer eligible for the list."
    assert was[1] not in why
    assert workbooks(tmp_path, 0)["advisor-5"][ID].tolist() == [was[1]]


def test_the_evaluation_judges_the_published_lists(term, nights, roster):
    _, model, events, students = term
    evaluation = model.evaluate(events, students, by="group", as_of=week(4), top=TOP, per="advisor")
    lists, night = evaluation["splits"]["saved"]["lists"], night_of(nights, roster, 4)
    assert list(lists["by_horizon"]) == ["1", "2", "3", "4"]
    # Only the first course has had four weeks. The others started later, and compete for the same places.
    assert lists["by_horizon"]["4"] == judged(night[night.course == "course-1"])
    assert lists["on_date"].pop("as_of") == evaluation["overall_at"] == str(week(4))
    assert lists["on_date"] == judged(night)
    assert_groups_agree(lists["by"]["group"], night, "group")
    assert list(lists["by_over_term"]["group"]) == ["even", "odd"]
    rivals = night.groupby("advisor", dropna=False)["rank"].transform("count")
    for capacity in lists["capacity"]:
        expected = judged(
            night.assign(flagged=(night["rank"] - 1) * 100 < rivals * round(capacity["share"] * 100))
        )
        assert [capacity["precision"], capacity["reach"]] == pytest.approx(
            [expected.expected["precision"], expected.expected["reach"]]
        )


def test_a_group_of_one_person_is_in_no_figure_and_a_replay_says_that_it_is_one(term):
    _, model, events, students = term
    is_loner = F.col(ID) < 30
    students = students.withColumns(
        {
            "group": F.when(is_loner, "loner").otherwise(F.col("group")),
            "who": F.when(is_loner, 0).otherwise(F.col(ID)),
        }
    )
    evaluation = model.adjusted(person="who").evaluate(events, students, by="group", top=TOP, per="advisor")
    summary = evaluation_summary(evaluation)
    assert "loner" not in json.dumps(evaluation) + summary
    assert "The lists by group, over the whole term and within courses" in summary
    assert "These are not the lists that were published. A replay" in summary


@pytest.mark.heavy
def test_cross_validation_judges_lists_of_held_out_students(term, roster):
    idisc, _, events, students = term
    evaluation = idisc.evaluate(events, students, top=TOP, per="course")
    first_night = pd.to_datetime(roster.course_start) + timedelta(weeks=1)
    gone = pd.to_datetime(roster.withdrew) <= first_night
    present = roster[(roster.joined == roster.course_start) & ~roster.contacted & ~gone]
    for split in evaluation["splits"].values():
        first, second = (split["lists"]["by_horizon"][horizon] for horizon in "12")
        assert first["base_rate"] == pytest.approx(present.dropout.mean())
        assert second["flagged"] == 3 * TOP
        assert second["precision"] > second["base_rate"] + 0.15


def test_a_share_is_rounded_up_and_ties_go_by_key(spark):
    scores = spark.range(103).select(
        "id",
        F.lit("scored").alias("status"),
        F.expr("double(1 - (id div 10) / 20)").alias("probability"),
        F.expr("if(id < 100, 'a', 'b')").alias("as_of"),
    )
    assert sorted(row.id for row in flag_top(scores, "7%").where("flagged").collect()) == [*range(7), 100]
    # On night b every course is over, so all are ranked.
    running = scores.withColumn("course_running", F.expr("id BETWEEN 50 AND 99"))
    assert sorted(row.id for row in flag_top(running, 2).where("flagged").collect()) == [50, 51, 100, 101]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "list.csv"}, "--list list.csv"),
        ({"list": "a.csv"}, "--list needs --top"),
        ({"top": "0%"}, "1 or more"),
        ({"top": 0.05}, "such as 5%"),
        ({"top": 3, "list": "a.pdf"}, "must end in"),
        ({"top": 3, "list": "{advisor}.csv"}, "needs --per advisor"),
        ({"top": 3, "list": "scores/a.csv"}, "may hold only scores"),
        ({"top": 3, "list": "advisor-4.csv"}, "left alone"),
        ({"top": 3, "per": "advisor", "list": "{advisor}.csv"}, "advisor-4.csv is not a list"),
    ],
)
def test_bad_options_are_refused_before_any_scoring(term, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "advisor-4.csv").write_text("my notes")
    with pytest.raises(IDiscError, match=message):
        publish(*term[1:], as_of=week(2), **{"out": "scores"} | options)
    assert [file.name for file in tmp_path.iterdir()] == ["advisor-4.csv"]
