"""The patterns as behaviours: each shown once, and those that best separate the outcomes first.

Both classes have patterns, so one behaviour is often found twice, with a verdict for each copy.
"""

from typing import NamedTuple

from idisc_spark.core.validate.rates import gap_interval
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record
from idisc_spark.thresholds import RECURRING_OVERLAP

_VERDICT_ORDER = ("distinctive", "common", "counterpart", "unsupported")
_MAX_FINDINGS = 3
"""This many cards fit side by side on the first screen."""
_REPEAT_OVERLAP = 0.5
"""Two signs of one class that overlap this much say nearly the same thing, so only one is a finding."""


class Behaviour(NamedTuple):
    """A pattern that gets a card, and the other patterns that say the same."""

    pattern: Pattern
    copies: list[Pattern]

    @property
    def is_prominent(self) -> bool:
        """Whether its card is open, and not folded away."""
        return self.pattern.sign_of is not None or self.pattern.verdict == "distinctive"


def behaviours(record: Record) -> list[Behaviour]:
    """Group the patterns into behaviours. Signs come first, by their gap in outcomes, and then the rest.

    A pattern copies another if it has the same words, or if they overlap and say the same of the outcome.
    """
    groups: list[list[Pattern]] = []
    for pattern in sorted(record.patterns, key=_sort_key):
        for group in groups:
            first = group[0]
            has_same_words = (pattern.description, pattern.rates) == (first.description, first.rates)
            is_alike = _overlap(record, pattern, first) >= RECURRING_OVERLAP
            if has_same_words or (is_alike and pattern.sign_of == first.sign_of):
                group.append(pattern)
                break
        else:
            groups.append([pattern])
    return sorted(map(_behaviour_of, groups), key=lambda behaviour: _sort_key(behaviour.pattern))


def leading_patterns(record: Record) -> list[Pattern]:
    """Choose the first screen's patterns: each class's strongest sign, and the next that do not repeat them.

    A model of format 1 cannot tell which patterns are signs, so its distinctive patterns stand in for them.
    """
    patterns = [behaviour.pattern for behaviour in behaviours(record)]
    candidates = [
        pattern
        for pattern in patterns
        if pattern.sign_of is not None or (pattern.verdict == "distinctive" and pattern.reading is None)
    ]
    strongest_by_class = {shown_class(pattern): pattern for pattern in reversed(candidates)}
    chosen: list[Pattern] = []
    for pattern in [*strongest_by_class.values(), *candidates]:
        of_its_class = [other for other in chosen if shown_class(other) == shown_class(pattern)]
        if all(_overlap(record, pattern, other) < _REPEAT_OVERLAP for other in of_its_class):
            chosen.append(pattern)
    return sorted(chosen[:_MAX_FINDINGS], key=_sort_key)


def shown_class(pattern: Pattern) -> int:
    """Return the class whose rates are shown for a pattern: the one that it is a sign of, or else its own."""
    return pattern.label if pattern.sign_of is None else pattern.sign_of


def _behaviour_of(copies: list[Pattern]) -> Behaviour:
    """Give the card to the best verdict among the `copies` that separate about as well as the first does."""
    least_gap, _ = _gap_bounds(copies[0])
    as_good = [pattern for pattern in copies if _gap_bounds(pattern)[1] >= least_gap]
    shown = min(as_good, key=lambda pattern: _VERDICT_ORDER.index(pattern.verdict))
    return Behaviour(shown, [pattern for pattern in copies if pattern is not shown])


def _gap_bounds(pattern: Pattern) -> list[float]:
    """Return the least and the most gap in rates that a sign's interval allows. Both are 0 for no sign."""
    if pattern.sign_of is None or pattern.rates is None:
        return [0.0, 0.0]
    return sorted(abs(float(end)) for end in gap_interval(*pattern.rates))


def _sort_key(pattern: Pattern) -> tuple[float, int, float]:
    """Order signs by the least gap in rates that their interval allows, so that a lucky few do not lead."""
    least_gap, _ = _gap_bounds(pattern)
    share_gap = pattern.share[pattern.label] - pattern.share[1 - pattern.label]
    return -least_gap, _VERDICT_ORDER.index(pattern.verdict), -share_gap


def _overlap(record: Record, one: Pattern, other: Pattern) -> float:
    names = [pattern.name for pattern in record.patterns]
    overlap = 1.0
    for factor in record.predictor.features.basis.factors:
        overlap *= float(factor[:, names.index(one.name)] @ factor[:, names.index(other.name)])
    return overlap
