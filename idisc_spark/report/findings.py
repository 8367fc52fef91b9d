"""The report's first screen, as plain text: the data, the findings, the simplest facts and the cautions."""

from datetime import date
from typing import NamedTuple

from idisc_spark.core.validate.facts import Fact
from idisc_spark.core.wording import join_words
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record

from . import evidence
from .names import outcome, period_unit
from .style import format_count, format_whole_percent, pluralize

_MAX_FINDINGS = 3
"""This many cards fit side by side on the first screen."""
_REPEAT_OVERLAP = 0.5
"""Two patterns of one class that overlap this much say nearly the same thing, so only one is a finding."""

_ACTIVITY_UNIT_BY_TRANSFORM = {
    "log1p": "log(1 + {count}) in each cell ({cell}), summed, for the mean student",
    "none": "the mean student's {count}",
    "binary": "the number of cells ({cell}) with any event, for the mean student",
}


class Finding(NamedTuple):
    """A pattern chosen for the first screen, with the words that go above and below its description."""

    pattern: Pattern
    verdict_phrase: str
    detail: str


def describe_data(record: Record) -> str:
    """Say what the model was fitted on: how many students, courses and events, and between which dates."""
    training = record.training
    students = pluralize(sum(training.students.classes), "student")
    if record.cohort_count and not _is_sampled(record):  # Only the sample's cohorts were counted.
        students += f" in {pluralize(record.cohort_count, 'course')}"
    if record.settings.time:
        students += f", each followed for {describe_window(record)}"
    if training.dates:
        first_date, last_date = training.dates
        students += f", between {_format_date(first_date)} and {_format_date(last_date)}"
    events = pluralize(training.rows.used, "recorded action")
    mode_names = [axis.name for axis in record.predictor.features.grid.axes if axis.kind != "time"]
    return f"{students}. The data are {events}, or events, described by {join_words(mode_names)}."


def describe_window(record: Record) -> str:
    """Name the span of time in which a student's events count, such as "their first 12 weeks"."""
    time = record.settings.time
    unit = period_unit(record)
    if time is None or unit is None:
        return "the whole log"
    if time.step is None:
        return f"their whole course, cut into {pluralize(time.periods, 'equal part')}"
    window = f"their first {pluralize(time.periods, unit)}"
    if unit == "period":  # Unlike "week", this word does not say how long it is.
        step = f"{time.step:g}" if isinstance(time.step, float) else time.step
        window += f" of {step} each"
    return window


def distinctive_patterns(record: Record) -> list[Pattern]:
    """List the distinctive patterns, the strongest first.

    Signs of an outcome come first, by their gap in outcome rates. The rest follow, by their gap in share.
    """

    def sort_key(pattern: Pattern) -> tuple[bool, float]:
        if pattern.reading == "sign" and pattern.rates:
            did_more, others = pattern.rates
            return True, abs(did_more.rate - others.rate)
        return False, pattern.share[pattern.label] - pattern.share[1 - pattern.label]

    distinctive = [pattern for pattern in record.patterns if pattern.verdict == "distinctive"]
    return sorted(distinctive, key=sort_key, reverse=True)


def top_findings(record: Record) -> list[Finding]:
    """Choose the first screen's patterns: each class's strongest sign, then others that do not repeat them.

    A model of format 1 cannot tell which patterns are signs, so all its distinctive patterns are candidates,
    and are worded only as larger shares.
    """
    candidates = [pattern for pattern in distinctive_patterns(record) if pattern.reading != "matter of share"]
    strongest_by_class: list[Pattern] = []
    for label in (1, 0):
        of_class = [pattern for pattern in candidates if pattern.label == label]
        strongest_by_class += of_class[:1]

    overlaps = record.predictor.features.basis.gram()  # (patterns, patterns)

    def repeats(pattern: Pattern, other: Pattern) -> bool:
        if pattern.description == other.description:
            return True
        overlap = overlaps[record.patterns.index(pattern), record.patterns.index(other)]
        return pattern.label == other.label and overlap >= _REPEAT_OVERLAP

    chosen: list[Pattern] = []
    for pattern in strongest_by_class + candidates:
        if not any(repeats(pattern, other) for other in chosen):
            chosen.append(pattern)
    return [
        Finding(pattern, evidence.verdict_phrase(record, pattern), _finding_detail(record, pattern))
        for pattern in chosen[:_MAX_FINDINGS]
    ]


def missing_signs_sentence(record: Record) -> str:
    """Say which outcomes have no pattern that is a sign of them. Empty if both have one."""
    distinctive = distinctive_patterns(record)
    if not distinctive:
        students = pluralize(sum(record.training.students.classes), "student")
        return (
            "No kind of activity reliably tells the two groups apart. They may spread their activity alike, "
            f"or {students} may be too few to show how they differ."
        )
    if distinctive[0].reading is None:
        return "This model is from an earlier release. Fit again to learn which of these foretell an outcome."
    labels_with_sign = {pattern.label for pattern in distinctive if pattern.reading == "sign"}
    outcomes_without_sign = [outcome(record, label) for label in (1, 0) if label not in labels_with_sign]
    if not outcomes_without_sign:
        return ""
    text = f"No kind of activity was found to be a sign of {' or of '.join(outcomes_without_sign)}."
    if labels_with_sign:
        text += " What goes with that outcome is doing less of the above."
    return text


def fact_sentences(record: Record) -> list[str]:
    """Word the differences between the classes that need no pattern, such as their median event counts."""
    sentences = [_fact_sentence(record, fact) for fact in record.facts]
    if sentences and record.settings.students.exit:
        sentences.append("These figures include students who left early.")
    return sentences


def cautions(record: Record) -> list[str]:
    """List the warnings that a reader of this model's findings needs, one sentence each."""
    sentences = ["These things go together in the data; that does not show that one causes the other."]
    if record.settings.time and not record.settings.students.exit:
        sentences.append("No leaving dates were given, so doing little late on may only mean having left.")
    # A model of format 1 has no `named_share`, and none of the figures that come from the sample.
    if _is_sampled(record) and record.patterns[0].named_share:
        sentences.append(
            "The outcomes, the facts and the figures by course are from a sample of "
            f"{pluralize(record.training.sample, 'student')}."
        )
    return sentences


def activity_unit(record: Record) -> str:
    """Say what "activity" measures under the model's transform, in words that follow "Activity is"."""
    weight_column = record.settings.events.weight
    return _ACTIVITY_UNIT_BY_TRANSFORM[record.settings.model.transform].format(
        count=f"total of “{weight_column}”" if weight_column else "number of events",
        cell=" × ".join(axis.name for axis in record.predictor.features.grid.axes),
    )


def describe_event_count(record: Record, count: float) -> str:
    """Write a count as "12 events", or as a total of the weight column if events are weighted."""
    weight_column = record.settings.events.weight
    if weight_column:
        return f"a total “{weight_column}” of {format_count(count)}"
    return pluralize(count, "event")


def _is_sampled(record: Record) -> bool:
    """Whether the patterns were tested on a sample of the students, and not on all of them."""
    return record.training.sample < sum(record.training.students.classes)


def _format_date(iso_date: str) -> str:
    day = date.fromisoformat(iso_date)
    return f"{day.day} {day:%B %Y}"


def _finding_detail(record: Record, pattern: Pattern) -> str:
    """Give a finding's evidence: its outcome rates, and in how many courses it holds."""
    if pattern.reading is None:  # Format 1 has neither.
        return "This takes up more of that group’s activity. They may still do less of it than the others do."
    rates = evidence.rates_sentence(record, pattern)
    cohorts = evidence.cohorts_sentence(record, pattern, briefly=True)
    return f"{rates} {cohorts}".strip()


def _fact_sentence(record: Record, fact: Fact) -> str:
    """Compare the classes on one fact: the share of students with no event, or the median event count."""
    negative_value, positive_value = fact.values
    with_outcome = f"with the outcome {outcome(record, 1)}"
    if fact.kind == "idle":
        return (
            f"{format_whole_percent(positive_value)} of the students {with_outcome} had no event at all, "
            f"against {format_whole_percent(negative_value)} of the others."
        )
    return (
        f"The typical (median) student {with_outcome} had {describe_event_count(record, positive_value)}, "
        f"against {format_count(negative_value)} in the other group."
    )
