"""What a dean is told about the lists' effect, and about a new model."""

import numpy as np
import pytest

from idisc_spark.core.validate.impact import compare_groups
from idisc_spark.report.follow_up import follow_up_section
from idisc_spark.report.terminal import follow_up_summary
from idisc_spark.workflows.against import verdict_on

FIGURES = {"ranked": 9, "flagged": 2, "unknown": 0, "lead": None, "base_rate": 0.5} | dict.fromkeys(
    ["precision", "precision_interval", "reach", "reach_interval"]
)


def published(people, positives, **changes):
    impact = compare_groups(np.array([people]), np.array([positives]))
    for group in "listed", "control":
        impact[group]["unknown"] = 0
    impact |= {"shares": [0.2], "listed_without_control": 0, "control_listed_later": 0} | changes
    slices = {"term": FIGURES, "by_night": {"7": FIGURES}, "by": {"campus": {"\x1b[2JNorth": FIGURES}}}
    return {"outcome": "left", "unit": "week", "impact": impact, **slices}


@pytest.mark.parametrize(
    ("people", "positives", "start"),
    [
        ((800, 200), (400, 130), "Yes. Of the 800 people who were listed, 50.0% had the outcome “left”"),
        ((800, 200), (400, 110), "No effect was shown."),
        ((800, 200), (400, 70), "No: the listed did worse."),
        ((800, 4), (400, 4), "Too few people to tell."),
    ],
)
def test_the_answer_follows_the_interval(people, positives, start):
    assert follow_up_section(published(people, positives)).verdict.startswith(start)


def test_the_summary_says_how_many_were_spared_and_what_changed():
    summary = follow_up_summary(published((800, 200), (400, 130), control_listed_later=12))
    assert "That is 15.0 points lower" in summary
    assert "about 120 of the listed were spared" in summary
    assert "12 of the control group were listed later" in summary
    assert "\x1b" not in summary


@pytest.mark.parametrize(
    ("interval", "fitted_on_these", "verdict"),
    [
        ([0.01, 0.03], [], "better"),
        ([-0.03, -0.01], [], "worse"),
        ([-0.01, 0.01], [], "unclear"),
        ([0.01, 0.03], ["model"], "unfair"),
        ([0.01, 0.03], ["against"], "better"),
        ([-0.03, -0.01], ["model"], "worse"),
        ([-0.03, -0.01], ["against"], "unfair"),
    ],
)
def test_a_model_cannot_win_on_its_own_training(interval, fitted_on_these, verdict):
    assert verdict_on({"interval": interval}, fitted_on_these) == verdict
