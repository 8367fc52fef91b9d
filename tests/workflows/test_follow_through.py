"""A night with people, contacts and a control group, and two models side by side, against pandas."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

from idisc_spark import Contacts, IDisc, IDiscError, Simulation, flag_top, publish
from idisc_spark.core.validate.impact import compare_groups
from idisc_spark.report.follow_up import follow_up_section
from tests.advising import assert_figures_agree, impact_of, in_control, listed
from tests.frames import open_term, to_pandas, to_spark

LAST_YEAR = Simulation(students=900, courses=2, days=[42], enrolments_per_person=3, events_per_student=40)
THIS_YEAR = replace(LAST_YEAR, start=date(2026, 3, 2), seed=1)
QUICK = ("model.ranks=[2]", "model.restarts=1")


@pytest.fixture(scope="module")
def model(spark):
    idisc, *tables = open_term(spark, LAST_YEAR, *QUICK)
    return idisc.fit(*tables)


@pytest.fixture(scope="module")
def tables(spark):
    return open_term(spark, THIS_YEAR)[1:]


@pytest.fixture(scope="module")
def roster():
    return THIS_YEAR.tables()[1].to_pandas().rename(columns={"enrolment_id": "id", "person_id": "person"})


def auc(night):
    positive, negative = (night.probability[night.dropout == label].round(12) for label in (1, 0))
    return mannwhitneyu(positive, negative).statistic / len(positive) / len(negative)


def test_a_night_passes_over_other_courses_the_contacted_and_the_control(
    spark, model, tables, roster, tmp_path
):
    days = pd.Series(["2026-03-15", "2026-03-16", "2026-03-29", "2026-03-30"] * 30)
    calls = pd.DataFrame({"person_id": [*range(119), 9_999], "on": days, "said": "a private note"})
    contacts = Contacts(to_spark(spark, calls), date="on", note="said")
    options = {"top": "10%", "per": "advisor", "control": "20%", "control_seed": 5, "contacts": contacts}
    run = publish(model, *tables, out=tmp_path, as_of="2026-03-30", **options)

    night = pd.read_parquet(tmp_path).rename(columns={"enrolment_id": "id"}).set_index("id").sort_index()
    assert not [name for name in night.columns if name.startswith("_")]
    paused = roster.person.isin(calls.person_id[days.isin(["2026-03-16", "2026-03-29"])])
    control = roster.person.map(lambda person: in_control(person, 0.2, 5))
    expected = roster.assign(probability=night.probability.round(12), paused=paused, control=control)
    expected = listed(expected, "10%", ["advisor"]).set_index("id").reindex(night.index)
    assert night["rank"].astype(float).equals(expected["rank"])
    assert night.reached_cut.equals(expected.reached_cut.eq(True))
    assert night.control.tolist() == control.tolist()

    assert run.selection.paused == roster.person[paused & ~control].nunique()
    assert run.selection.held_back == (night.control & night.reached_cut).sum()
    assert "Contacts used: 90. Not used: 30 dated on or after this night." in str(run)
    record = json.loads(next(tmp_path.glob("_runs/*.json")).read_text())
    assert "examples" not in record["selection"]

    forgotten = publish(model, *tables, out=tmp_path, as_of="2026-03-31", top="10%", per="advisor")
    assert "give --control 20% --control-seed 5 on every night" in str(forgotten)


def test_a_control_group_needs_the_person(model, tables, tmp_path):
    with pytest.raises(IDiscError, match="person` names `person_id`"):
        publish(model, tables[0], tables[1].drop("person_id"), out=tmp_path, top=5, control="20%")


@pytest.mark.heavy
def test_two_models_with_different_periods_and_seeds(spark, model, tables, roster):
    """The old model learned from a term in which the classes hardly differ."""
    overrides = ("modes.0.step=14d", "modes.0.periods=3", "model.seed=3", *QUICK)
    idisc, *old_tables = open_term(spark, replace(LAST_YEAR, difference=0.05), *overrides)
    old = idisc.fit(*old_tables)
    evaluation = model.evaluate(*tables, top=20, against=old)
    against = evaluation["against"]
    assert list(against["by_horizon"]) == list("23456")
    assert (against["verdict"], against["fitted_on_these"]) == ("better", [])
    assert follow_up_section(evaluation).verdict.startswith("Yes: the new model")

    def fourth_week(model):
        """Each course reaches it on a night of its own."""
        model, nights = model.adjusted(keep=["person_id"]), []
        for course, day in ("course-1", "2026-03-30"), ("course-2", "2026-04-06"):
            night = to_pandas(flag_top(model.transform(*tables, as_of=day), 20, person="person_id"))
            night = night.join(roster.set_index("id")[["course", "dropout"]])
            listed_people = night.person_id[night.flagged]
            nights.append(night[night.course == course].assign(is_listed=night.person_id.isin(listed_people)))
        return pd.concat(nights)

    new_night, old_night = fourth_week(model), fourth_week(old)
    expected = {
        "auc": auc(new_night),
        "auc_against": auc(old_night),
        "overlap": old_night.is_listed[new_night.flagged].mean(),
        "precision": new_night.dropout[new_night.flagged].mean(),
        "precision_against": old_night.dropout[old_night.flagged].mean(),
    }
    assert {name: against["by_horizon"]["4"][name] for name in expected} == pytest.approx(expected)
    replayed = evaluation["splits"]["saved"]["lists"]["by_horizon"]["4"]
    assert (replayed["flagged"], replayed["precision"]) == (new_night.flagged.sum(), expected["precision"])

    on_its_training = model.evaluate(*open_term(spark, LAST_YEAR)[1:], against=old)
    assert on_its_training["against"]["verdict"] == "unfair"


@pytest.mark.heavy
def test_oulad_shows_no_effect_of_calls_that_were_never_made(spark, real_data, tmp_path):
    idisc = IDisc.from_config(real_data / "oulad-term/config.toml", ["modes.0.periods=8", *QUICK])
    (events, students), key = idisc.read(spark), idisc.config.key
    model, students = idisc.fit(events, students.where("year = 2013")), students.where("year = 2014")
    for day in 28, 42, 56:
        publish(model, events, students, out=tmp_path, as_of=day, top=60, per="region", control="20%")
    evaluation = idisc.evaluate_scores(events, students, tmp_path, by="gender")

    roster = pd.read_parquet(real_data / "oulad-term/students.parquet").drop(columns="region")
    nights = pd.read_parquet(tmp_path).sort_values(key).merge(roster.reset_index(names="id"), on=key)
    nights = nights.assign(
        night=nights.as_of.astype(int),
        person=nights.id_student,
        positive=nights.final_result.isin(["Fail", "Withdrawn"]).astype(float),
        periods_to_exit=(nights.date_unregistration - nights.as_of.astype(int)) / 7,
    )
    for day, night in nights.groupby("night"):
        assert night.person[night.flagged].is_unique
        assert_figures_agree(evaluation["by_night"][str(day)], night, "id")
    assert_figures_agree(evaluation["term"], nights, "person")
    assert_figures_agree(evaluation["by"]["gender"]["F"], nights[nights.gender == "F"], "person")
    impact = evaluation["impact"]
    for group, figures in impact_of(nights).items():
        assert impact[group] == pytest.approx(figures | {"unknown": 0})

    # One draw in 20 shows an effect by chance, so the claim is about many. The first is the one published.
    redrawn = list(impacts_of_other_draws(nights[nights.status == "scored"], key, top=60, draws=400))
    assert redrawn[0]["interval"] == pytest.approx(impact["interval"])
    coverage = np.mean([np.prod(draw["interval"]) < 0 for draw in redrawn])
    print(f"No effect is shown in {coverage:.1%} of the draws")
    assert 0.92 <= coverage <= 0.98
    assert np.mean([draw["difference"] for draw in redrawn]) == pytest.approx(0, abs=0.003)


def impacts_of_other_draws(nights, key, top, draws):
    """Walk down each region's lists again with each seed. No outcome depends on who was listed."""
    nights = nights.assign(safety=-nights.probability.round(12)).sort_values(["night", "safety", *key])
    near_the_cut = nights.drop_duplicates(["night", "person"]).groupby(["night", "region"]).head(2 * top)
    for seed in range(draws):
        rows = near_the_cut.assign(
            takes_place=[not in_control(one, 0.2, seed) for one in near_the_cut.person]
        )
        ahead = rows.groupby(["night", "region"]).takes_place.cumsum() - rows.takes_place
        groups = rows[ahead < top].drop_duplicates("person").groupby("takes_place").positive
        yield compare_groups(groups.size().to_numpy()[None, ::-1], groups.sum().to_numpy()[None, ::-1])
