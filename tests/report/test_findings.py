from dataclasses import replace

import numpy as np
import pytest

from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import describe
from idisc_spark.report.findings import accuracy, cautions, findings

from .models import category, days, fitted


def said(record):
    return [sentence.striptags() for sentence in findings(record)]


def with_distinctive(record, **changes):
    patterns = [replace(own, **changes) if own.verdict == "distinctive" else own for own in record.patterns]
    return replace(record, patterns=patterns)


def test_a_larger_share_is_not_called_more():
    completers, dropouts, volume = said(fitted("plain").record)
    assert completers.startswith(
        "Students with dropout = 0 give a larger share of their activity to quiz, days"
    )
    assert completers.endswith("In absolute terms they also do more there.")
    assert dropouts.startswith(
        "Students with dropout = 1 give a larger share of their activity to browse, days 1"
    )
    assert dropouts.endswith("In absolute terms they still do less there.")
    assert "more" not in dropouts
    assert volume.startswith("Students with dropout = 0 are more active overall")


def test_groups_that_are_alike_are_said_to_be():
    assert said(fitted("alike").record)[0].startswith("No pattern reliably tells the two groups apart.")


def test_an_unsupported_pattern_is_never_a_finding():
    record = with_distinctive(fitted("plain").record, verdict="unsupported")
    assert said(record)[0].startswith("No pattern reliably")
    assert "quiz" not in " ".join(said(record))


def test_leavers_silence_is_named():
    record = fitted("plain").record
    assert "may only reflect leavers’ silence" in said(with_distinctive(record, leavers_silence=True))[0]
    assert "late silence" in " ".join(cautions(record))
    with_exit = replace(record, settings=record.settings.changed("students", exit="left"))
    assert "late silence" not in " ".join(cautions(with_exit))
    assert "late silence" not in " ".join(cautions(fitted("timeless").record))


@pytest.mark.parametrize(
    ("case", "unit"),
    [
        ("plain", "log(1 + number of events) in each cell (day × event)"),
        ("discriminant", "the mean student's number of events"),
        ("ntf", "the number of cells (day × event) with any event"),
    ],
)
def test_activity_is_named_in_its_true_units(case, unit):
    assert cautions(fitted(case).record)[-1].startswith(f"Activity is {unit}")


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
    text = accuracy(
        {"students": 90, "model": model, "patterns": {"auc": 0.81}, "summaries": {"auc": summaries}}
    )
    assert "Patterns alone reach 0.810" in text
    assert text.endswith(ending)


@pytest.mark.parametrize(
    ("weights", "phrase"),
    [
        ([5] * 12 + [3] * 4 + [5] * 3 + [1] * 11, "days 1 to 15"),
        ([9] * 3 + [0] * 24 + [8] * 3, "days 1 to 3 and 28 to 29"),
        ([1] * 29 + [90], "day 30"),
    ],
)
def test_time_is_one_stretch_unless_its_peaks_are_far_apart(weights, phrase):
    grid = Grid([days(30), category("event", ["video"])])
    assert describe([np.array(weights, float), np.array([1.0, 0, 0])], grid) == f"video, {phrase}"
