"""The report's first screen, as plain text: the data, the findings, the simplest facts and the cautions."""

from typing import NamedTuple

from idisc_spark.core.validate.facts import Fact
from idisc_spark.core.validate.rates import class_that_goes_with
from idisc_spark.core.wording import join_words
from idisc_spark.errors import IDiscError
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record
from idisc_spark.thresholds import FEWEST_PEOPLE

from . import evidence
from .behaviours import leading_patterns
from .names import nouns, outcome, period_unit
from .style import format_count, format_date, format_whole_percent, pluralize

_ACTIVITY_UNIT_BY_TRANSFORM = {
    "log1p": "log(1 + {count}) in each cell ({cell}), summed, for the mean {student}",
    "none": "the mean {student}'s {count}",
    "binary": "the number of cells ({cell}) with any {event}, for the mean {student}",
}


WITHHELD = (
    f"One class has fewer than {FEWEST_PEOPLE} people with events, so there are no findings and no report: "
    "they would describe those few. It can score, but its patterns come from them, so do not trust it or "
    "pass it on."
)


def require_findings(record: Record) -> None:
    """Raise IDiscError if the model's findings were withheld."""
    if record.is_withheld:
        raise IDiscError(f"{WITHHELD} Fit on more students, or check `students.positive`.")


class Finding(NamedTuple):
    """A pattern chosen for the first screen, with the words that go above and below its description."""

    pattern: Pattern
    verdict_phrase: str
    detail: str


def describe_data(record: Record) -> str:
    """Say what the model was fitted on: how many students, courses and events, and between which dates."""
    training = record.training
    words = nouns(record)
    students = pluralize(sum(training.students.classes), words.student)
    if record.cohort_count and not _is_sampled(record):  # Only the sample's cohorts were counted.
        students += f" in {pluralize(record.cohort_count, words.cohort)}"
    if record.settings.time:
        students += f", each followed for {describe_window(record)}"
    if training.dates:
        first_date, last_date = map(format_date, training.dates)
        students += f", between {first_date} and {last_date}"
    grid = record.predictor.features.grid
    modes = join_words([words.column(axis.name) for axis in grid.axes if axis.kind != "time"])
    # An older model counted only the rows that it used, which include those of students with other labels.
    if record.headcount is None:
        return f"{students}. Their {words.events} are described by {modes}."
    events = describe_event_count(record, record.headcount.events)
    if _is_sampled(record):
        events = f"about {describe_event_count(record, float(f'{record.headcount.events:.2g}'))}"
    before = f", counting up to {grid.lead} before the start" if grid.lead else ""
    return f"{students}. They had {events}{before}, described by {modes}."


def describe_window(record: Record) -> str:
    """Name the span of time in which a student's events count, such as "their first 12 weeks"."""
    time = record.settings.time
    unit = period_unit(record)
    if time is None or unit is None:
        return "the whole log"
    if time.step is None:
        return f"their whole {nouns(record).cohort}, cut into {pluralize(time.periods, 'equal part')}"
    window = f"their first {pluralize(time.periods, unit)}"
    if unit == "period":  # Unlike "week", this word does not say how long it is.
        step = f"{time.step:g}" if isinstance(time.step, float) else time.step
        window += f" of {step} each"
    return window


def top_findings(record: Record) -> list[Finding]:
    """Put the first screen's patterns into words."""
    return [
        Finding(pattern, evidence.verdict_phrase(record, pattern), _finding_detail(record, pattern))
        for pattern in leading_patterns(record)
    ]


def missing_signs_sentence(record: Record) -> str:
    """Say which outcomes have no pattern that is a sign of them. Empty if both have one."""
    distinctive = [pattern for pattern in record.patterns if pattern.verdict == "distinctive"]
    labels_with_sign = {pattern.sign_of for pattern in record.patterns} - {None}
    if not distinctive and not labels_with_sign:
        students = pluralize(sum(record.training.students.classes), nouns(record).student)
        text = (
            "No kind of activity reliably tells the two groups apart. They may spread their activity alike, "
            f"or {students} may be too few to show how they differ."
        )
        return f"{text} {_doing_nothing_sentence(record)}".strip()
    if not record.patterns[0].named_share:
        return "This model is from an earlier release. Fit again to learn which of these foretell an outcome."
    outcomes_without_sign = [outcome(record, label) for label in (1, 0) if label not in labels_with_sign]
    if not outcomes_without_sign:
        return ""
    text = f"No kind of activity was found to be a sign of {' or of '.join(outcomes_without_sign)}."
    if labels_with_sign:
        return f"{text} What goes with that outcome is doing less of the above."
    return f"{text} {_doing_nothing_sentence(record)}".strip()


def fact_sentences(record: Record) -> list[str]:
    """Word the figures that need no pattern: who left, and the classes' idle shares and median events."""
    sentences = [_fact_sentence(record, fact) for fact in record.facts]
    headcount = record.headcount
    if not (sentences and record.settings.students.exit):
        return sentences
    students = nouns(record).students
    if headcount is None:
        return [*sentences, f"These figures include {students} who left early."]
    if not headcount.leavers:
        return sentences
    opening = f"{headcount.leavers:,} of the {record.training.sample:,} {students} left during that time"
    if headcount.never_began:
        opening += f" or before it, {headcount.never_began:,} of them by their first day"
    return [f"{opening}. The next figures are for the rest.", *sentences]


def cautions(record: Record) -> list[str]:
    """List the warnings that a reader of this model's findings needs, one sentence each."""
    words = nouns(record)
    sentences = ["These things go together in the data; that does not show that one causes the other."]
    has_rates = bool(record.patterns[0].named_share)  # A model of format 1 has no figures from the sample.
    if record.settings.time and not record.settings.students.exit:
        sentences.append("No leaving dates were given, so doing little late on may only mean having left.")
    elif record.settings.students.exit and has_rates:
        sentences.append(f"A finding leaves out the {words.students} who had left by the end of its time.")
    if has_rates and (record.cohort_count or 0) > 1:
        sentences.append(
            f"A finding’s rates compare {words.classmates}, so a {words.cohort} in which few did what it "
            "names counts for little in them, also among those who did nothing."
        )
    if _is_sampled(record) and has_rates:
        sentences.append(
            f"The outcomes, the facts and the figures by {words.cohort} are from a sample of "
            f"{pluralize(record.training.sample, words.student)}."
        )
    if has_rates and record.headcount is None:
        sentences.append(
            "This model is from an earlier release. Fit again to set apart those who did nothing, and to "
            f"learn in which {words.cohorts} each finding holds."
        )
    return sentences


def activity_unit(record: Record) -> str:
    """Say what "activity" measures under the model's transform, in words that follow "Activity is"."""
    words = nouns(record)
    return _ACTIVITY_UNIT_BY_TRANSFORM[record.settings.model.transform].format(
        count=f"{'weighted ' if record.settings.is_weighted else ''}number of {words.events}",
        cell=" × ".join(words.column(axis.name) for axis in record.predictor.features.grid.axes),
        student=words.student,
        event=words.event,
    )


def describe_event_count(record: Record, count: float) -> str:
    """Write a count as "12 events", and say so if it is a sum of the rows' weights."""
    events = pluralize(count, nouns(record).event)
    return f"{events} (by the rows’ weights)" if record.settings.is_weighted else events


def _is_sampled(record: Record) -> bool:
    """Whether the patterns were tested on a sample of the students, and not on all of them."""
    return record.training.sample < sum(record.training.students.classes)


def _doing_nothing_sentence(record: Record) -> str:
    """Give the starkest gap between those who did nothing and those who did little, if any is clear.

    Among the active, nothing may tell the classes apart, while being active at all does. Only the fact
    "idle" shows that this is so among classmates, and not just because of a hard course.
    """
    if not any(fact.kind == "idle" for fact in record.facts):
        return ""
    gaps = []
    for pattern in record.patterns:
        if pattern.rates and pattern.idle_rate and pattern.verdict != "unsupported":
            idle, little = pattern.idle_rate, pattern.rates[1]
            if class_that_goes_with(idle, little) is not None:
                gaps.append((idle.rate, little.rate, pattern))
    if not gaps:
        return ""
    idle_rate, little_rate, pattern = max(gaps, key=lambda gap: abs(gap[0] - gap[1]))
    description = pattern.description
    weighted = f", {evidence.weighting_phrase(record)}" if evidence.any_is_weighted(record, pattern) else ""
    return (
        f"Being active at all does tell: in the time of “{description}”, {format_whole_percent(idle_rate)} "
        f"of those who did nothing had the outcome {outcome(record, 1)}, against "
        f"{format_whole_percent(little_rate)} of those who did a little{weighted}."
    )


def _finding_detail(record: Record, pattern: Pattern) -> str:
    """Give a finding's evidence: its outcome rates, and in how many courses it holds."""
    if pattern.rates is None:  # Format 1 has neither.
        return "This takes up more of that group’s activity. They may still do less of it than the others do."
    rates = evidence.rates_sentence(record, pattern)
    cohorts = evidence.cohorts_sentence(record, pattern, briefly=True)
    return f"{rates} {cohorts}".strip()


def _fact_sentence(record: Record, fact: Fact) -> str:
    """Compare the classes on one fact: the share of students with no event, or the median event count."""
    negative_value, positive_value = fact.values
    words = nouns(record)
    with_outcome = f"with the outcome {outcome(record, 1)}"
    if fact.kind == "idle":
        return (
            f"{format_whole_percent(positive_value)} of the {words.students} {with_outcome} had no "
            f"{words.event} at all, against {format_whole_percent(negative_value)} of the others."
        )
    return (
        f"The typical (median) {words.student} {with_outcome} had "
        f"{describe_event_count(record, positive_value)}, against {format_count(negative_value)} in the "
        "other group."
    )
