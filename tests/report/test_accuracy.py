import copy
import re

import pytest

from idisc_spark.report import accuracy, accuracy_tables
from idisc_spark.report.names import Nouns
from idisc_spark.report.terminal import evaluation_summary

from .models import evaluated, fitted

SCOPE = accuracy.Scope("the 1,000 students judged", "the end of day 9", "day", Nouns())


def horizon_results(auc, margin=0.02, students=1_000, precision=0.8):
    model = {"auc": auc, "auc_interval": [auc - margin, auc + margin], "mean_probability": 0.45}
    model["top"] = [{"percent": 10, "precision": precision}]
    return {"students": students, "positives": students * 2 // 5, "model": model}


def split_of(*by_horizon):
    return {"by_horizon": {str(number): results for number, results in enumerate(by_horizon, 1)}}


@pytest.mark.parametrize(
    ("by_horizon", "horizon"),
    [
        ([horizon_results(0.55), horizon_results(0.71), horizon_results(0.69), horizon_results(0.8)], "2"),
        ([horizon_results(0.72), horizon_results(0.6), horizon_results(0.8)], "3"),
        ([horizon_results(0.75, margin=0.2), horizon_results(0.65)], None),
        ([horizon_results(0.8), horizon_results(0.3, students=10)], "1"),
    ],
)
def test_predictions_are_worth_acting_on_once_they_are_good_and_stay_so(by_horizon, horizon):
    assert accuracy.first_useful_horizon(split_of(*by_horizon)) == horizon


def test_the_first_screen_quotes_that_week_on_held_out_cohorts():
    cohort = split_of(
        horizon_results(0.6), horizon_results(0.72, precision=0.64), horizon_results(0.8, precision=0.93)
    )
    record = fitted("plain").record
    evaluation = evaluated("plain") | {
        "splits": {"student": split_of(horizon_results(0.9)), "cohort": cohort}
    }
    sentences = accuracy.when_to_act(evaluation, record)
    assert sentences[0] == "The predictions are worth acting on from the end of day 2."
    assert "64% had the outcome “dropout = 1”, against 40% of all" in sentences[1]
    assert "400 students, with whole courses hidden" in sentences[2]
    assert "not clearly good enough" in accuracy.when_to_act(evaluated("alike"), record)[0]


def test_a_course_in_which_the_predictions_are_no_use_is_named():
    by_cohort = {"AAA": horizon_results(0.8), "GGG": horizon_results(0.55), "tiny": horizon_results(0.6, 0.3)}
    split = evaluated("plain")["splits"]["student"] | {"by_cohort": by_cohort}
    evaluation = evaluated("plain") | {"splits": {"saved": split}}
    sentences = accuracy.when_to_act(evaluation, fitted("plain").record)
    assert sentences[0].endswith(", but not in every course.")
    assert sentences[2] == "At the end of day 9 they were not worth acting on in GGG (AUC 0.55)."
    assert sentences[2] in evaluation_summary(evaluation)


@pytest.mark.parametrize(
    ("worst", "first_auc", "warning"),
    [
        (0.8, 0.8, "Each course was checked only at the end of day 9, and may do worse at other times."),
        (0.5, 0.8, "Each course was checked only then, and may do worse at other times."),
        (0.8, 0.5, None),
    ],
)
def test_advice_for_an_earlier_day_says_when_the_courses_were_checked(worst, first_auc, warning):
    split = split_of(*[horizon_results(first_auc)] * 8, horizon_results(0.8))
    split["by_cohort"] = {"AAA": horizon_results(0.8), "GGG": horizon_results(worst)}
    evaluation = evaluated("plain") | {"splits": {"cohort": split}}
    sentences = accuracy.when_to_act(evaluation, fitted("plain").record)
    assert [one for one in sentences if "checked" in one] == ([warning] if warning else [])


def test_a_long_table_keeps_its_ends_and_the_row_to_act_from():
    table = accuracy_tables.horizon_table(
        split_of(*[horizon_results(0.6)] * 16, *[horizon_results(0.8)] * 84), SCOPE
    )
    assert len(table.rows) < 20
    assert [table.rows[1][0], table.highlighted, table.rows[-1][0]] == ["day 1", "day 17", "day 100"]
    assert ["day 17", "1,000", "40.0%", "80.0%", "0.800 (0.780 to 0.820)"] in table.rows


@pytest.mark.parametrize(
    ("low", "summaries", "ending"),
    [
        (0.8, 0.7, "summaries of activity alone 0.700."),
        (0.8, 0.845, "nearly as well: here the patterns explain more than they predict."),
        (0.45, 0.845, "not clearly better than chance."),
    ],
)
def test_auc_comes_with_its_baselines(low, summaries, ending):
    model = {"auc": 0.85, "auc_interval": [low, 0.9]}
    overall = {"students": 90, "model": model, "patterns": {"auc": 0.81}, "summaries": {"auc": summaries}}
    text = accuracy.describe_auc(overall, SCOPE)
    assert "Patterns alone reach 0.810" in text
    assert text.endswith(ending)


def test_lists_and_groups_are_shown_but_no_small_group(tmp_path):
    def group(students):
        rates = {"flag_rate": 0.051, "reach": 0.124, "rate": 0.4}
        intervals = {f"{name}_interval": [rate - 0.01, rate + 0.01] for name, rate in rates.items()}
        return {"students": students, "mean_probability": 0.41, **rates, **intervals}

    evaluation = copy.deepcopy(evaluated("plain"))
    split = evaluation["splits"]["student"]
    split["by"] = {"region": {"<b>North": split["overall"], "Rockall": split["overall"] | {"students": 19}}}
    split["lists"] = {
        "top": 20,
        "per": ["advisor"],
        "by_horizon": {"3": {"flagged": 40, "precision": 0.875, "reach": 0.175, "base_rate": 0.5}},
        "lead": {"leavers": 120, "flagged_before_exit": 33, "median_periods": 2.5},
        "capacity": [{"share": 0.05, "precision": 0.95, "reach": 0.095}],
        "by": {"region": {"<b>North": group(381), "Rockall": group(19)}},
    }
    fitted("plain").report(tmp_path, evaluation)
    page = (tmp_path / "report.html").read_text("utf-8")
    text = " ".join(re.sub("<.*?>", " ", page).split())
    assert "the top 20 for each advisor, for those ranked then out of the 400 students judged" in text
    assert "day 3 40 50.0% 87.5% 17.5%" in text
    assert "Of 120 students who left, 33 had been on a list, typically 2.5 days before" in text
    assert "&lt;b&gt;North 381 5.1% (4.1%" in text
    assert "&lt;b&gt;North 400" in text
    assert text.count("Not shown: 1 group of fewer than 20 students.") == 2
    for shown in page, evaluation_summary(evaluation):
        assert "Rockall" not in shown
        assert "These are not the lists that were published." in shown
    assert re.search(r"3 +40 +50.0% +87.5% +17.5%", evaluation_summary(evaluation))
