import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idisc_spark.core.grid import MISSING, Axis, Grid
from idisc_spark.core.wording import describe, during, named_values
from idisc_spark.report import evidence
from idisc_spark.report.findings import (
    activity_unit,
    cautions,
    describe_data,
    missing_signs_sentence,
    top_findings,
)

from .models import category, days, fitted


def with_every_pattern(record, **changes):
    return replace(record, patterns=[replace(pattern, **changes) for pattern in record.patterns])


def test_a_larger_share_of_less_activity_is_not_a_finding():
    """Dropouts browse less than completers do, but it is most of what they do."""
    record = fitted("plain").record
    first = top_findings(record)[0]
    assert (first.verdict_phrase, first.pattern.description[:10]) == ("A sign of “dropout = 0”", "quiz, days")
    much, little, *_ = map(int, re.findall(r"(\d+)%", first.detail))
    assert much > 85 > 30 > little
    assert not any("browse" in finding.pattern.description for finding in top_findings(record))
    assert missing_signs_sentence(record).startswith(
        "No kind of activity was found to be a sign of “dropout = 1”."
    )
    browsing = next(
        pattern for pattern in record.patterns if pattern.label and pattern.description.startswith("browse")
    )
    assert (browsing.verdict, browsing.reading) == ("distinctive", "matter of share")
    assert evidence.share_sentence(record, browsing).endswith("markedly more often.")
    much, little = browsing.rates
    lower = replace(browsing, rates=(replace(much, rate=0.1, low=0.08, high=0.12), little))
    assert evidence.share_sentence(record, lower).endswith("have that outcome less often.")


def test_groups_that_are_alike_are_said_to_be():
    assert missing_signs_sentence(fitted("alike").record).startswith("No kind of activity reliably tells")
    assert not fitted("alike").record.facts


def test_an_unsupported_pattern_is_never_a_finding_and_says_which_test_it_failed():
    record = with_every_pattern(fitted("plain").record, verdict="unsupported", reading=None)
    assert top_findings(record) == []
    pattern = replace(record.patterns[0], verdict="unsupported")
    assert "held-out test" in evidence.why_unsupported(replace(pattern, stability=0.8))
    assert "(0.79, where 0.80 is needed)" in evidence.why_unsupported(replace(pattern, stability=0.799))


def test_the_first_screen_says_who_and_when():
    record = fitted("plain").record
    training = replace(record.training, dates=("2025-09-01", "2025-10-14"))
    assert describe_data(replace(record, training=training, cohort_count=4)).startswith(
        "400 students in 4 courses, each followed for their first 9 days, "
        "between 1 September 2025 and 14 October 2025."
    )
    assert describe_data(fitted("timeless").record).startswith("400 students. ")


def test_the_cautions_fit_the_data():
    record = fitted("plain").record
    assert "leaving dates" in " ".join(cautions(record))
    with_exit = replace(record, settings=record.settings.changed("students", exit="left"))
    assert cautions(fitted("timeless").record) == cautions(record)[:1]
    assert cautions(with_exit)[1:] == [
        "A finding leaves out the students who had left by the end of its time."
    ]
    sampled = replace(record, training=replace(record.training, sample=300))
    assert cautions(sampled)[-1].endswith("from a sample of 300 students.")


@pytest.mark.parametrize(
    ("case", "unit"),
    [
        ("plain", "log(1 + number of events) in each cell (day × event)"),
        ("discriminant", "the mean student's number of events"),
        ("ntf", "the number of cells (day × event) with any event"),
    ],
)
def test_activity_is_named_in_its_true_units(case, unit):
    assert activity_unit(fitted(case).record).startswith(unit)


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


def test_under_a_lead_no_words_deny_the_events_from_before_the_start():
    plain, with_lead = days(30), replace(days(30), lead="28 days")
    grid = Grid([with_lead, category("event", ["video"])])
    peaks = np.array([9.0] * 3 + [0] * 24 + [8] * 3)
    assert describe([peaks, np.array([1.0, 0, 0])], grid) == "video, up to day 3 and days 28 to 29"
    ranges = [(1, 1), (1, 3), (2, 2), (2, 3)]
    assert [during(with_lead, *ends) for ends in ranges] == [
        "up to day 1",
        "up to day 3",
        "on day 2",
        "in days 2 to 3",
    ]
    assert [during(plain, *ends) for ends in ranges[:2]] == ["on day 1", "in days 1 to 3"]


@given(st.integers(0, 10_000), st.sampled_from([0.1, 1, 100]))
def test_the_named_values_are_those_that_the_words_name(seed, evenness):
    hours = Axis("hour", "cycle", [f"{hour:02}:00" for hour in range(24)], "hour")
    score = Axis("score", "bins", ["under 40", "40 or more", MISSING], edges=[40])
    grid = Grid([days(30), category("event", ["video", "quiz"]), hours, score])
    rng = np.random.default_rng(seed)
    vectors = [rng.dirichlet(np.full(size, evenness)) for size in grid.shape]
    words = describe(vectors, grid)
    periods, events, times, scores = named_values(vectors, grid)

    spans = re.search(r"days? ((?:\d+(?![\d:])|,? and |, (?=\d+(?![\d:]))| to )+)", words)
    ends = re.findall(r"(\d+)(?: to (\d+))?", spans[1]) if spans else [(1, 30)]
    named_days = {day for first, last in ends for day in range(int(first), int(last or first) + 1)}
    assert set(np.flatnonzero(periods) + 1) == named_days
    assert list(events[:2]) == ["video" in words, "quiz" in words]
    hour_spans = re.findall(r"(\d+):00 to (\d+):00", words) or [(0, 24)]
    named_hours = set()
    for start_text, end_text in hour_spans:
        start, end = int(start_text), int(end_text)
        if end <= start:  # The span passes midnight.
            end += 24
        named_hours.update(hour % 24 for hour in range(start, end))
    assert set(np.flatnonzero(times)) == named_hours
    assert list(scores[:2]) == [name in words or "any size" in words for name in score.labels[:2]]
