import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from idisc_spark.core.validate.groups import judge_gaps, prediction_sums
from idisc_spark.core.validate.lists import ListCounts, judge_groups, judge_groups_over_term, judge_list


def students(seed, size=6_000, skill_of_women=1.0):
    """Women mostly take the course that is hard to predict. Within a course only `skill_of_women` differs."""
    random = np.random.default_rng(seed)
    course = random.integers(2, size=size)
    is_woman = random.random(size) < np.where(course, 0.85, 0.15)
    label = (random.random(size) < 0.4).astype(int)
    signal = np.where(course, 0.3, 1.6) * np.where(is_woman, skill_of_women, 1)
    probability = expit(signal * (label - 0.5) + random.normal(size=size) - 0.4).round(2)
    return pd.DataFrame({"course": course, "group": is_woman * 1, "label": label, "probability": probability})


def gaps_of(*nights):
    sums = [
        prediction_sums(*(night[name].to_numpy() for name in night), night.index.to_numpy())
        for night in nights
    ]
    return judge_gaps(
        {
            name: {measure: np.array([night[measure][group] for night in sums]) for measure in sums[0]}
            for group, name in enumerate(["men", "women"])
        }
    )


def auc(rows):
    return roc_auc_score(rows.label, rows.probability)


def test_a_gap_that_comes_from_the_courses_is_no_gap():
    night = students(0)
    pooled = night.groupby("group")[["label", "probability"]].apply(auc)
    assert pooled[0] - pooled[1] > 0.15
    women = gaps_of(night)["women"]["auc"]
    assert not women["is_clear"]

    cells = night.groupby(["course", "group"])
    aucs = cells[["label", "probability"]].apply(auc).unstack()
    sizes = cells.label.agg(lambda labels: labels.sum() * (1 - labels).mean()).unstack()
    weights = sizes.prod(axis=1) / sizes.sum(axis=1)
    assert [women["others"], women["value"]] == pytest.approx(list(np.average(aucs, axis=0, weights=weights)))


def test_a_true_gap_is_clear_and_chance_seldom_is():
    assert gaps_of(students(0, skill_of_women=0.3))["women"]["auc"]["is_clear"]
    runs = [gaps_of(students(seed, 600))["women"] for seed in range(200)]
    assert np.mean([run["auc"]["is_clear"] for run in runs]) <= 0.05


def test_more_nights_of_the_same_students_are_no_more_evidence():
    night = students(1)
    once, often = (gaps_of(*[night] * count)["women"]["excess"] for count in (1, 9))
    assert often["gap_interval"] == pytest.approx(once["gap_interval"])


def test_a_lean_that_flips_during_the_term_is_none():
    night = students(2)
    leans = [night.assign(probability=night.probability + shift * night.group) for shift in (0.2, -0.2)]
    assert gaps_of(leans[0])["women"]["excess"]["is_clear"]
    assert gaps_of(*leans)["women"]["excess"]["gap"] == pytest.approx(
        gaps_of(night)["women"]["excess"]["gap"]
    )


def test_groups_that_share_no_course_are_not_compared():
    night = students(3)
    assert gaps_of(night.assign(group=night.course))["men"] == {"auc": None, "excess": None}


def counts(known, positives, listed, listed_positives, people=None):
    return ListCounts(listed, known, positives, listed, listed_positives, 0.0, people or known, listed)


def test_lists_reach_groups_alike_if_they_do_in_each_course():
    cells = {
        "1 men": counts(900, 400, 180, 160),
        "1 wo men": counts(100, 50, 20, 20),
        "2 men": counts(100, 50, 5, 5),
        "2 wo men": counts(900, 400, 45, 40),
    }
    groups = {
        "men": counts(1_000, 450, 185, 165),
        "wo men": counts(1_000, 450, 65, 60),
    }
    judged = judge_groups_over_term(groups, cells)
    assert list(judged) == list(judge_groups(groups)) == ["men", "wo men"]
    assert judged["men"]["reach"]["gap"] == pytest.approx(0, abs=0.001)
    assert judged["men"]["flag_rate"]["value"] == pytest.approx(0.125, abs=0.001)


def test_a_list_of_a_few_people_does_not_give_their_outcomes():
    assert judge_list(counts(100, 40, 2, 2)) == {
        "flagged": 2,
        "precision": None,
        "reach": None,
        "base_rate": 0.4,
    }
    assert judge_groups({"one listed": counts(25, 10, 1, 1)})["one listed"]["reach"] is None
    assert judge_list(counts(100, 40, 5, 4))["precision"] == 0.8
