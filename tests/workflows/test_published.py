"""`evaluate --scores` on stored nights, against a recount in pandas."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDisc, IDiscError, Simulation
from idisc_spark.cli import main
from idisc_spark.report.follow_up import follow_up_section
from tests.advising import assert_figures_agree, impact_of, in_control, listed
from tests.frames import to_spark

TERM = Simulation(
    students=900, courses=3, days=[42], leaving=0.5, enrolments_per_person=2, events_per_student=1
)
TOP = 40
# The first night is as 0.2.0 stored it: it has no control, and a person can have two places.
SHARES = {21: None, 28: 0.25, 35: 0.25}


def date_of(day):
    return TERM.start + timedelta(days=day)


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    """The config, the folder of scores, and every stored row beside its outcome."""
    folder = tmp_path_factory.mktemp("published")
    config = TERM.write(folder / "term")
    roster = TERM.tables()[1].to_pandas()
    roster = roster.assign(
        dropout=roster.dropout.where(roster.enrolment_id % 11 > 0),
        group=np.where(roster.person_id < 4, "tiny", np.where(roster.person_id % 2, "odd", "even")),
    )
    roster.to_parquet(folder / "term/students/part-0000.parquet")
    students = roster.rename(columns={"enrolment_id": "id", "person_id": "person", "dropout": "positive"})
    rng, nights = np.random.default_rng(0), []
    for day, share in SHARES.items():
        night = students.assign(
            probability=rng.random(len(students)) * 0.9 + students.positive.fillna(0) / 30,
            paused=rng.random(len(students)) < 0.1,
            control=[bool(share) and in_control(person, share) for person in students.person],
            night=day,
            periods_to_exit=(pd.to_datetime(students.withdrew) - pd.Timestamp(date_of(day))).dt.days / 7,
        )
        night = listed(night if share else night.assign(person=night.id), TOP).assign(person=students.person)
        stored = night[
            ["id", "probability", "rank", "flagged", *(["control", "reached_cut"] if share else [])]
        ]
        stored = stored.rename(columns={"id": "enrolment_id"}).astype({"rank": "Int32"})
        (path := folder / f"scores/as_of={date_of(day)}").mkdir(parents=True)
        (stored.assign(control_share=share) if share else stored).to_parquet(
            path / "scores.parquet", index=False
        )
        nights.append(night.assign(drawn=bool(share)))
    return config, folder / "scores", pd.concat(nights)


@pytest.fixture(scope="module")
def evaluation(spark, term):
    config, scores, _ = term
    out = scores.parent / "evaluation.json"
    assert main(["evaluate", str(config), "--scores", str(scores), "--by", "group", "--out", str(out)]) == 0
    return json.loads(out.read_text())


def judged(spark, term, scores=None, overrides=(), **options):
    idisc = IDisc.from_config(term[0], overrides)
    events, _ = idisc.read(spark)
    students = spark.read.parquet(str(term[0].parent / "students"))
    return idisc.evaluate_scores(events, students, scores or term[1], **options)


def expected_impact(nights):
    first = nights[nights.reached_cut].groupby("person").night.transform("min")
    return impact_of(nights[nights.reached_cut][first > min(SHARES)])


def assert_impact_agrees(impact, expected):
    for group, figures in expected.items():
        assert {name: impact[group][name] for name in figures} == pytest.approx(figures)
    assert impact["difference"] == pytest.approx(expected["listed"]["rate"] - expected["control"]["rate"])


def test_the_lists_by_night_over_the_term_and_by_group(evaluation, term):
    nights = term[2]
    assert list(evaluation["by_night"]) == [str(date_of(day)) for day in SHARES]
    for day, night in nights.groupby("night"):
        assert_figures_agree(evaluation["by_night"][str(date_of(day))], night, "id")
    assert_figures_agree(evaluation["term"], nights, "person")
    assert list(evaluation["by"]["group"]) == ["even", "odd"]  # "tiny" has eight students, but four people.
    for name, figures in evaluation["by"]["group"].items():
        members = [name, "tiny"] if figures.get("includes_others") else [name]
        assert (
            figures["ranked"] == nights[nights.group.isin(members) & nights["rank"].notna()].person.nunique()
        )
        if members == [name]:
            assert_figures_agree(figures, nights[nights.group == name], "person")
    assert (
        sum(figures["ranked"] for figures in evaluation["by"]["group"].values())
        == evaluation["term"]["ranked"]
    )


def test_only_people_who_first_reached_the_cut_under_a_control_are_compared(evaluation, term):
    nights, impact = term[2], evaluation["impact"]
    assert_impact_agrees(impact, expected_impact(nights))
    assert impact["listed_without_control"] == nights[nights.flagged & ~nights.drawn].person.nunique()
    everyone = sum(impact[group][count] for group in ("listed", "control") for count in ("people", "unknown"))
    assert everyone + impact["listed_without_control"] == nights[nights.reached_cut].person.nunique()


def test_a_course_that_is_left_out_still_decides_who_crossed_first(spark, term):
    impact = judged(spark, term, overrides=["students.where=course != 'course-1'"])["impact"]
    nights = term[2]
    hidden = nights.assign(positive=nights.positive.where(nights.course != "course-1"))
    assert_impact_agrees(impact, expected_impact(hidden))


def test_a_table_of_nights_with_no_control(spark, term):
    spark.read.parquet(str(term[1])).selectExpr(
        "enrolment_id", "probability", "rank", "flagged", "string(as_of) AS as_of", "'kept' AS control"
    ).write.saveAsTable("published_lists")
    evaluation = judged(spark, term, "published_lists", as_of=date_of(28))
    assert_figures_agree(evaluation["term"], term[2][term[2].night <= 28], "person")
    assert evaluation["impact"] is None
    assert follow_up_section(evaluation).verdict.startswith("This cannot tell whether the lists helped")


def test_no_figure_is_of_fewer_than_five_people(spark, term, tmp_path):
    night = term[2][term[2].night == 21].dropna(subset="positive")
    night = night.assign(flagged=night.person < 4, as_of=str(date_of(21)), enrolment_id=night.id)
    assert night.flagged.sum() >= 5
    to_spark(spark, night[["enrolment_id", "probability", "rank", "flagged", "as_of"]]).write.parquet(
        str(tmp_path / "scores"), partitionBy="as_of"
    )
    evaluation = judged(spark, term, tmp_path / "scores")
    for figures in evaluation["term"], *evaluation["by_night"].values():
        assert [figures["precision"], figures["reach"], figures["lead"]["median_periods"]] == [None] * 3


def test_what_cannot_be_judged_is_refused(spark, term, tmp_path):
    with pytest.raises(IDiscError, match="There are no scores in"):
        judged(spark, term, tmp_path / "elsewhere")
    with pytest.raises(IDiscError, match="No outcome is known yet"):
        judged(spark, term, overrides=["modes.0.origin=2999-01-01"])
    for dates in ["modes.0.origin=2025-11-01"], ["modes.0.origin=2025-07-01", "modes.0.end=course_start"]:
        with pytest.raises(IDiscError, match="ranks a student of this roster"):
            judged(spark, term, overrides=dates)
