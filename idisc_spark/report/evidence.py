"""What is known of one pattern, in sentences of plain text.

A distinctive pattern takes a larger share of one class's activity. Its `reading` is "sign" if students who
do more of it also end in that class more often, and "matter of share" if they do not. A model saved in
format 1 has no readings, outcome rates or tallies of cohorts.
"""

from dataclasses import replace

from idisc_spark.core.validate.rates import Rate
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record
from idisc_spark.thresholds import RECURRING_OVERLAP

from .names import outcome
from .style import format_whole_percent, pluralize

MIN_COHORTS_TO_COMPARE = 2
"""The lift in a single cohort says nothing about whether a pattern holds from course to course."""


def verdict_phrase(record: Record, pattern: Pattern) -> str:
    """Put a pattern's verdict in a few words for its heading, such as "A sign of “Dropped out”"."""
    class_outcome = outcome(record, pattern.label)
    if pattern.reading == "sign":
        return f"A sign of {class_outcome}"
    if pattern.verdict == "distinctive":
        if pattern.reading is None:  # Format 1 did not test for signs.
            return f"A larger share with {class_outcome}"
        return f"A matter of share, not a sign of {class_outcome}"
    return {
        "common": "Common to both groups",
        "counterpart": f"Found with {class_outcome}, but a larger share in the other group",
        "unsupported": "Unsupported",
    }[pattern.verdict]


def share_and_activity(record: Record, pattern: Pattern) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return each class's share of activity, and its absolute activity, in the cells a pattern describes.

    Both are indexed by class. A model of format 1 lacks these figures, so it gives those over all cells,
    weighted by the pattern.
    """
    if pattern.named_share is None:
        return pattern.share, pattern.activity
    activity = tuple(share * total for share, total in zip(pattern.named_share, record.activity, strict=True))
    return pattern.named_share, activity


def rates_of_pattern_class(pattern: Pattern) -> list[Rate]:
    """Return how often students ended in the pattern's class: those who did more of it, then the others.

    The model stores rates of the positive class, so they are inverted for a pattern of the negative class.
    The list is empty if the pattern has no rates.
    """
    if pattern.rates is None:
        return []
    if pattern.label == 1:
        return list(pattern.rates)
    return [replace(side, rate=1 - side.rate, low=1 - side.high, high=1 - side.low) for side in pattern.rates]


def rates_sentence(record: Record, pattern: Pattern) -> str:
    """Compare the outcomes of students who did more of a pattern with the others'. Empty for format 1."""
    if pattern.rates is None:
        return "Too few classmates differ in this to compare their outcomes." if pattern.named_share else ""
    did_more, others = rates_of_pattern_class(pattern)
    still_enrolled = " who were still enrolled" if record.settings.students.exit else ""
    return (
        f"Of the students who did more of this than most classmates, {format_whole_percent(did_more.rate)} "
        f"had the outcome {outcome(record, pattern.label)}, "
        f"against {format_whole_percent(others.rate)} of the others{still_enrolled}."
    )


def why_only_share(record: Record, pattern: Pattern) -> str:
    """Say why a pattern is a matter of share and not a sign of its class. Empty for any other pattern."""
    if pattern.reading != "matter of share":
        return ""
    opening = f"This is a larger part of what students with {outcome(record, pattern.label)} do"
    if pattern.rates is None:
        return f"{opening}, and no more than that is known."
    did_more, others = rates_of_pattern_class(pattern)
    if did_more.high < others.low:
        return f"{opening}, but students who do more of it have that outcome less often."
    return f"{opening}, but students who do more of it do not have that outcome markedly more often."


def why_unsupported(pattern: Pattern) -> str:
    """Say which test an unsupported pattern failed. Empty for any other pattern."""
    if pattern.verdict != "unsupported":
        return ""
    if pattern.stability < RECURRING_OVERLAP:
        # Rounded down, so that 0.799 is not shown as the 0.80 that it fell short of.
        stability = int(100 * pattern.stability) / 100
        return (
            "It failed the test of stability: it did not recur in separate halves of the students "
            f"({stability:.2f}, where {RECURRING_OVERLAP:.2f} is needed)."
        )
    return (
        "It failed the held-out test: it recurs, but its gap in share was not clear among students "
        "that it was not fitted on."
    )


def cohorts_sentence(record: Record, pattern: Pattern, briefly: bool = False) -> str:
    """Say in how many cohorts the pattern takes a larger share in its class than in the other.

    The text is empty if too few cohorts could be compared. Readers see a cohort called a course.
    """
    tally = pattern.agreement
    if tally is None or tally.compared < MIN_COHORTS_TO_COMPARE:
        return ""
    agreeing = f"{tally.above:,} of {pluralize(tally.compared, 'course')}"
    disagreeing = f", and clearly a smaller one in {tally.clearly_below:,}" if tally.clearly_below else ""
    not_compared = (record.cohort_count or 0) - tally.compared
    if briefly:
        qualifier = " that could be compared" if not_compared > 0 else ""
        return f"It is a larger part of that group’s activity in {agreeing}{qualifier}{disagreeing}."
    text = (
        f"It is a larger part of the activity of students with {outcome(record, pattern.label)} "
        f"in {agreeing}: clearly so in {tally.clearly_above:,}{disagreeing}."
    )
    if not_compared > 0:
        text += f" The other {not_compared:,} had next to none of it, or too few students."
    return text
