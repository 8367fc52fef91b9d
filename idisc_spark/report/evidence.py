"""What is known of one pattern, in sentences of plain text.

A pattern that is not unsupported is a sign of the class that doing more of it goes with, whatever its share.
A distinctive pattern that is no sign of its own class is a "matter of share". A model saved in format 1 has
no outcome rates, and one of format 2 has none by cohort, nor for those who did nothing.
"""

from dataclasses import replace

from idisc_spark.core.validate.cohorts import CohortFigures, CohortRates
from idisc_spark.core.validate.rates import Rate
from idisc_spark.core.wording import join_words
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record
from idisc_spark.thresholds import RECURRING_OVERLAP

from .behaviours import shown_class
from .names import nouns, outcome, pattern_column
from .style import format_whole_percent, pluralize

MIN_COHORTS_TO_COMPARE = 2
"""A single cohort says nothing about whether a pattern holds from course to course."""
_MAX_COHORTS_NAMED = 3
_BARE_GAP = 0.25
"""A sign barely holds in a cohort whose gap is under this part of the overall one, and clearly below it."""


def verdict_phrase(record: Record, pattern: Pattern) -> str:
    """Say what a pattern tells of the outcome, in a few words for its heading: "A sign of “Dropped out”"."""
    class_outcome = outcome(record, shown_class(pattern))
    if pattern.sign_of is not None:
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


def short_reading(pattern: Pattern) -> str:
    """Say what a pattern tells of the outcome, for a table or a tree of its own class's patterns."""
    if pattern.sign_of is None:
        return pattern.reading or ""
    return "sign" if pattern.sign_of == pattern.label else "sign of the other group"


def share_and_activity(record: Record, pattern: Pattern) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return each class's share of activity, and its absolute activity, in the cells a pattern describes.

    Both are indexed by class. A model of format 1 lacks these figures, so it gives those over all cells,
    weighted by the pattern.
    """
    if pattern.named_share is None:
        return pattern.share, pattern.activity
    activity = tuple(share * total for share, total in zip(pattern.named_share, record.activity, strict=True))
    return pattern.named_share, activity


def others_include_idle(record: Record, pattern: Pattern) -> bool:
    """Tell whether a pattern's second rate includes those who did nothing, as it always did in format 2."""
    return pattern.rates is not None and (pattern.little_includes_idle or record.headcount is None)


def weighting_phrase(record: Record) -> str:
    """Say how the rates are weighted, in words that follow one."""
    words = nouns(record)
    strata = words.cohorts if (record.cohort_count or 0) > 1 else f"groups of {words.classmates}"
    return f"with the {strata} weighted alike"


def any_is_weighted(record: Record, pattern: Pattern) -> bool:
    """Tell whether the weights change any of a pattern's rates, so that the page must say that they do."""
    return any(map(_is_weighted, shown_rates(record, pattern).values()))


def _is_weighted(side: Rate) -> bool:
    """Tell whether a side's rate, as the page rounds it, may not be that of its count of students."""
    return side.plain_rate is None or format_whole_percent(side.plain_rate) != format_whole_percent(side.rate)


def shown_rates(record: Record, pattern: Pattern) -> dict[str, Rate]:
    """Return how often each side of a pattern ended in its `shown_class`, by the side's name.

    Those who did more are first, then those who did less, and then any who did nothing. The model stores
    rates of the positive class, so they are inverted for the negative class. It is empty if there are no
    rates.
    """
    if pattern.rates is None:
        return {}
    second_side = "The others" if others_include_idle(record, pattern) else "Did less"
    sides = dict(zip(["Did more", second_side], pattern.rates, strict=True))
    if pattern.idle_rate:
        sides["Did nothing"] = pattern.idle_rate
    if shown_class(pattern) == 1:
        return sides
    return {name: _of_negative_class(side) for name, side in sides.items()}


def _of_negative_class(side: Rate) -> Rate:
    plain_rate = None if side.plain_rate is None else 1 - side.plain_rate
    return replace(side, rate=1 - side.rate, low=1 - side.high, high=1 - side.low, plain_rate=plain_rate)


def rates_sentence(record: Record, pattern: Pattern) -> str:
    """Compare the outcomes of students who did more of a pattern with the others'. Empty for format 1."""
    words = nouns(record)
    if pattern.rates is None:
        too_few = f"Too few {words.classmates} differ in this to compare their outcomes."
        return too_few if pattern.named_share else ""
    more, less, *idle = shown_rates(record, pattern).values()
    text = (
        f"Of the {words.students} who did more of this, {format_whole_percent(more.rate)} had the outcome "
        f"{outcome(record, shown_class(pattern))}, against {format_whole_percent(less.rate)} of"
    )
    if others_include_idle(record, pattern):
        return f"{text} the others, who include any that did nothing."
    text += f" their active {words.classmates} who did less"
    if not idle:
        return f"{text}."
    who = f"who did nothing at all{' then' if record.settings.time else ''}"
    rate = format_whole_percent(idle[0].rate)
    if idle[0].plain_rate is None or not _is_weighted(idle[0]):
        return f"{text}, and {rate} of those {who}."
    # The two can be far apart, if many who did nothing are where nothing was due.
    plain_rate = format_whole_percent(idle[0].plain_rate)
    weighted = f"{rate} {weighting_phrase(record)}"
    return f"{text}. Of their {words.classmates} {who}, {plain_rate} had it, or {weighted}."


def share_sentence(record: Record, pattern: Pattern) -> str:
    """Say how a pattern's share differs from what its rates suggest. Empty if they agree, or say nothing."""
    students = nouns(record).students
    if pattern.reading == "matter of share":
        opening = f"This is a larger part of what {students} with {outcome(record, pattern.label)} do"
        if pattern.rates is None:
            return f"{opening}, and no more than that is known."
        if pattern.sign_of is not None:
            return f"{opening}, but those who do more of it have that outcome less often."
        return f"{opening}, but those who do more of it do not have that outcome markedly more often."
    if pattern.sign_of is not None and pattern.verdict == "common":
        return (
            "It is a similar part of both groups’ activity, so what tells is the amount, and not the share."
        )
    return ""


def why_unsupported(pattern: Pattern) -> str:
    """Say which test an unsupported pattern failed. Empty for any other pattern."""
    if pattern.verdict != "unsupported":
        return ""
    if pattern.stability < RECURRING_OVERLAP:
        # Rounded down, so that 0.799 is not shown as the 0.80 that it fell short of.
        stability = int(100 * pattern.stability) / 100
        return (
            "It failed the test of stability: it did not recur in separate halves of the data "
            f"({stability:.2f}, where {RECURRING_OVERLAP:.2f} is needed)."
        )
    return (
        "It failed the held-out test: it recurs, but its gap in share was not clear in the data "
        "that it was not fitted on."
    )


def cohorts_with_rates(record: Record, pattern: Pattern) -> list[tuple[CohortFigures, CohortRates]]:
    """List the cohorts that have a pattern's two rates, each with them as rates of its `shown_class`."""
    column = pattern_column(record, pattern.name)
    listed = []
    for cohort in record.cohorts:
        rates = cohort.rates[column] if cohort.rates else None
        if rates and shown_class(pattern) == 0:
            rates = rates._replace(
                much=1 - rates.much, little=1 - rates.little, gap_low=-rates.gap_high, gap_high=-rates.gap_low
            )
        if rates:
            listed.append((cohort, rates))
    return listed


def cohorts_sentence(record: Record, pattern: Pattern, briefly: bool = False) -> str:
    """Say in how many cohorts doing more of a sign goes with its class, and name those that go the other way.

    The text is empty for a pattern that is no sign, or if too few cohorts could be compared.
    """
    tally, label, words = pattern.rate_tally, pattern.sign_of, nouns(record)
    if label is None or tally is None or not pattern.rates or tally.compared < MIN_COHORTS_TO_COMPARE:
        return ""
    not_compared = (record.cohort_count or 0) - tally.compared
    text = f"It holds in {tally.towards[label]:,} of {pluralize(tally.compared, words.cohort)}"
    if not_compared > 0:
        text += " that could be compared"
    by_cohort = sorted(cohorts_with_rates(record, pattern), key=lambda pair: pair[1].gap_high)
    more, less, *_ = shown_rates(record, pattern).values()
    overall_gap = more.rate - less.rate
    barely = [
        _name_with_rates(cohort, rates)
        for cohort, rates in by_cohort
        if 0 <= rates.much - rates.little < _BARE_GAP * overall_gap and rates.gap_high < overall_gap
    ]
    if not briefly:
        text += f", and clearly so in {tally.clearly_towards[label]:,}"
    if barely:
        text += f", but barely in {name_some(barely, len(barely), words.cohort)}"
    sentences = [f"{text}."]

    against = [(cohort, rates) for cohort, rates in by_cohort if rates.much < rates.little]
    clear = [_name_with_rates(cohort, rates) for cohort, rates in against if rates.gap_high < 0]
    unclear = [cohort.name for cohort, rates in against if rates.gap_high >= 0]
    clear_count = tally.clearly_towards[1 - label]
    if clear_count:
        sentences.append(f"It is clearly reversed in {name_some(clear, clear_count, words.cohort)}.")
    if unclear_count := tally.towards[1 - label] - clear_count:
        named = name_some(unclear, unclear_count, words.cohort)
        sentences.append(f"It goes the other way in {named}, which may be chance.")
    if not_compared > 0 and not briefly:
        sentences.append(
            f"In the other {not_compared:,}, too few {words.students} differ in it or in outcome."
        )
    return " ".join(sentences)


def _name_with_rates(cohort: CohortFigures, rates: CohortRates) -> str:
    return f"{cohort.name} ({format_whole_percent(rates.much)} against {format_whole_percent(rates.little)})"


def name_some(names: list[str], count: int, noun: str) -> str:
    """Name the first few of `count` things, as in "A, B, C and 2 more courses". Some may have no name."""
    named = names if len(names) == count == _MAX_COHORTS_NAMED + 1 else names[:_MAX_COHORTS_NAMED]
    rest = count - len(named)
    return join_words([*named, pluralize(rest, f"more {noun}" if named else noun)] if rest else named)
