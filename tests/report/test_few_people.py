"""No figure of a few people can be had from an evaluation or a report, not even by subtraction."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import Row
from scipy.special import expit, logit

from idisc_spark import IDiscModel
from idisc_spark.core.validate import outcomes
from idisc_spark.core.validate.groups import prediction_sums
from idisc_spark.core.validate.lists import judge_groups, judge_groups_over_term
from idisc_spark.report.terminal import evaluation_summary
from idisc_spark.workflows.fit import fit_record
from idisc_spark.workflows.published import figures_by_group
from tests.core.validate.test_groups import counts
from tests.students import make_students

from .terms import awkward_term, term, with_changed_sample


def judged(groups, probability, label, people=None):
    """The model's figures by slicing and slice. Two tasks count, and their rows are joined as Spark does."""
    size = len(label)
    groups = np.array(groups, object)
    people = np.arange(size) if people is None else people
    students = make_students(np.ones((size, 1)), 1, label=label, by=[groups], cohort=groups, person=people)
    tasks = [
        outcomes.count_outcomes(students, rows, {"model": logit(probability[rows])}, None, ["F", "M"])
        for rows in (np.arange(0, size, 2), np.arange(1, size, 2))
    ]
    bins = pa.concat_tables(tasks).to_pandas().groupby([*outcomes.SLICE_COLUMNS, "bin"], dropna=False).sum()
    lists = bins.reset_index().groupby(outcomes.SLICE_COLUMNS, dropna=False).agg(list).reset_index()
    batches = outcomes.judge_collected_slices(pa.Table.from_pandas(lists).to_batches(3))
    rows = pa.Table.from_batches(batches).to_pylist()
    return {(row["slicing"], row["slice"]): json.loads(row["figures"]) for row in rows}


@pytest.mark.parametrize("slicing", ["by0", "cohort"])
@pytest.mark.parametrize(
    ("rest", "people", "left_out"),
    [("X", [0], 0), ("XXXXXX", [0] * 6, 0), ("VWXYZ", [0] * 5, 0), ("XXXYY", range(5), 5)],
)
def test_the_total_less_the_groups_is_nobody_or_five_people(slicing, rest, people, left_out):
    groups = np.array([*"F" * 60, *"M" * 40, *rest])
    random = np.random.default_rng(0)
    probability, label = random.uniform(0.1, 0.9, len(groups)), random.integers(2, size=len(groups))
    slices = judged(groups, probability, label, np.array([*range(100, 200), *people]))
    assert {name for kind, name in slices if kind == slicing} == {"F", "M"}
    women, men = slices[slicing, "F"], slices[slicing, "M"]
    assert slices["overall", ""]["students"] - women["students"] - men["students"] == left_out
    assert (women.get("includes_others", False), "includes_others" in men) == (not left_out, False)
    counted = groups == "F" if left_out else groups != "M"
    assert women["positives"] == label[counted].sum()
    assert women["metrics"]["mean_probability"] == pytest.approx(probability[counted].mean(), abs=1e-3)


def test_bands_and_the_top_of_the_list_count_people():
    """One person has the twelve highest probabilities."""
    probability = np.array([*np.linspace(0.31, 0.49, 88), *np.linspace(0.91, 0.99, 12)])
    label = np.arange(100) % 2
    for people, bands, has_precision in [
        (np.arange(100), [44, 44, 12], [True, True, True]),
        (np.arange(100).clip(max=88), [44, 56], [False, False, True]),
    ]:
        metrics = judged(["F"] * 100, probability, label, people)["overall", ""]["metrics"]
        assert [band["students"] for band in metrics["calibration"]] == bands
        assert [top["precision"] is not None for top in metrics["top"]] == has_precision


def test_the_page_and_the_terminal_say_which_group_has_the_few(tmp_path):
    model, evaluation = awkward_term()
    for split in evaluation["splits"].values():
        for groups in split["by"]["gender"], split["by_cohort"]:
            for key in "students", "positives":
                assert sum(group[key] for group in groups.values()) == split["overall"][key]
    by_gender = evaluation["splits"]["cohort"]["by"]["gender"]
    (host,) = (name for name in by_gender if "includes_others" in by_gender[name])
    model.report(tmp_path, evaluation)
    for text in (tmp_path / "report.html").read_text("utf-8"), evaluation_summary(evaluation):
        assert f"“{host}” also counts fewer than 5 people" in text


def test_one_groups_others_less_the_second_group_is_not_one_student():
    groups = np.repeat([0, 1, 2], [60, 40, 1])
    random = np.random.default_rng(0)
    label, probability = random.integers(2, size=101), expit(random.normal(size=101))
    weight, _, others, _ = prediction_sums(0 * groups, groups, label, probability, np.arange(101))["excess"][
        0
    ]
    assert others / weight == pytest.approx((probability - label)[groups == 1].mean())


def test_the_lists_count_one_student_in_the_largest_group():
    groups = {"F": counts(600, 200, 60, 50), "M": counts(400, 100, 40, 30), "X": counts(1, 1, 1, 1)}
    night = judge_groups(groups)
    assert [(name, one["students"], one["reach"]) for name, one in night.items()] == [
        ("F", 601, 51 / 201),
        ("M", 400, 0.3),
    ]
    over_term = judge_groups_over_term(groups, {f"1 {name}": group for name, group in groups.items()})
    assert over_term["M"]["reach"]["others"] == over_term["F"]["reach"]["value"] == pytest.approx(51 / 201)
    assert night["F"]["includes_others"] is over_term["F"]["includes_others"] is True


def test_the_reach_of_a_few_listed_people_cannot_be_worked_out():
    groups = {"F": counts(600, 200, 60, 50), "M": counts(400, 100, 40, 30), "X": counts(50, 20, 2, 1)}
    cells = {f"1 {name}": group for name, group in groups.items()}
    for figures in judge_groups(groups), judge_groups_over_term(groups, cells):
        assert [name for name in figures if figures[name]["reach"]] == ["F"]
        assert all(one["flag_rate"] for one in figures.values())


def test_the_published_lists_count_one_student_in_the_largest_group():
    def row(known, positives, flagged, hits):
        people = {"known": known, "known_flagged": flagged, "positives": positives}
        people |= {"leavers": 0, "flagged_before_exit": 0}
        others = {"ranked": known, "on_roster": known, "flagged": flagged, "positives_flagged": hits}
        with_prefix = {f"people_{name}": count for name, count in people.items()}
        return Row(slice="", median_lead=None, **people, **others, **with_prefix)

    rows = {"F": row(600, 200, 60, 50), "M": row(400, 100, 40, 30), "X": row(1, 1, 1, 1)}
    groups = figures_by_group(rows)
    assert {name: one["precision"] for name, one in groups.items()} == {"F": 51 / 61, "M": 0.75}
    assert groups["F"]["includes_others"]
    groups = figures_by_group(rows | {"X": row(50, 20, 2, 1)})
    assert [name for name in groups if groups[name]["precision"] or groups[name]["reach"]] == ["F"]


def test_the_patterns_less_the_cohorts_are_nobody_or_five_people(tmp_path):
    study = term(students=1_000)
    cohorts = study.sample.cohort.copy()
    cohorts[np.flatnonzero(study.sample.counts.sum(axis=1))[:7]] = "seminar"
    strata = np.unique(cohorts, return_inverse=True)[1]
    IDiscModel(fit_record(with_changed_sample(study, cohort=cohorts, stratum=strata))).report(tmp_path)
    sides = ["students_much", "students_little"]
    overall = pd.read_csv(tmp_path / "patterns.csv").set_index("pattern")[sides].dropna()
    shown = pd.read_csv(tmp_path / "cohorts.csv").groupby("pattern")[sides].sum()
    rest = overall - shown.loc[overall.index]
    assert len(rest) >= 8
    assert ((rest == 0) | (rest >= 5)).all(axis=None)
