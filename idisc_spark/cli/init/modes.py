"""Candidates among the events' columns: the time, the weight, and the other modes."""

import re
from collections.abc import Iterator

from .candidates import Candidate, Draft, Strength, to_toml
from .keys import Pair
from .profile import COURSE_WORDS, NEARLY_ALL, PERSON_WORDS, Profile, Sample, is_fixed_by, joined_values

MAX_GUESSED_MODES = 2
_MAX_CATEGORY_VALUES = 500
_MIN_VALUES_TO_BIN = 10

# Such columns are about who or where, and not about what was done.
_NOT_AN_ACTION = r"\w*id\b|key\b|ip\b|e?mail|meta\b|(?:full|first|last) ?name|agent|host|fold\b|split"
_NOT_AN_ACTION += f"|{PERSON_WORDS}|{COURSE_WORDS}"
# An address on the web or for mail, a hash, or text with a long number in it.
_VALUE_LIKE_AN_ID = r".*(?:@|\d+\.\d+\.\d+|\w*:\w*:\w*:|[0-9a-f]{8}|\d{3})"


def offer_time(draft: Draft, events: Sample, key: list[Pair]) -> Profile | None:
    """Offer as the first mode's time each column of times, or else of numbers, and return the chosen one."""
    if draft.get("modes.0.kind") not in (None, "time") or draft.get("modes.0.expr"):
        return None
    columns = [column for column in _beside(key, events) if column.filled_share > 0.5]
    times = [column for column in columns if column.may_be_time]
    numbers = [column for column in columns if column.is_number and column.filled_share > NEARLY_ALL]

    def doubts(column: Profile) -> tuple[bool, ...]:
        """What speaks against a column, the gravest first. Only the first leaves the best one unproven."""
        is_named = column.is_named(r"\w*(?:time|date)|day|week|ts$|at$") and not column.is_named("meta")
        has_plain_name = column.is_named(r"(?:event ?)?time(?:stamp|created)?$")
        is_any_number = column.is_number and not is_named
        is_row_number = is_any_number and not column.is_time and column.texts.is_unique
        has_gaps = column.filled_share < NEARLY_ALL
        return is_any_number, is_row_number, has_gaps, not is_named, not has_plain_name

    ranked = sorted(times or numbers, key=lambda column: (doubts(column), -len(column.counts)))
    if ranked:
        draft.offer(Candidate("modes.0.kind", "time", Strength.PROVEN))
    elif not draft.get("modes.0.kind"):
        draft.notes.append("No column of the events reads as a time, so the whole log would be one period.")
    for column in ranked[:5]:
        strength = Strength.of(doubts(column) == doubts(ranked[0]), is_proven=not doubts(column)[0])
        draft.offer(_column_candidate(0, column, strength))
    return events.find(draft.get("modes.0.column") or "")


def weight_candidates(events: Sample, key: list[Pair], time: Profile) -> Iterator[Candidate]:
    """Offer each column of counts as the weight. No values can prove one, as it may count anything."""
    is_summed = len(time.counts) < len(events) / 5
    for column in _beside(key, events):
        is_whole = column.filled_share == 1 and column.mostly_matches(r"\d+$") and not column.is_time
        if is_whole and column is not time and not column.is_named(r"\w*id\b"):
            is_named = column.is_named("^(?:event )?count$|clicks?$|weight|hits|views")
            has_a_tail = column.counts.index[0] == "1" and len(column.counts) > _MIN_VALUES_TO_BIN
            is_likely = is_summed and column.numbers.min() == 1 and (is_named or has_a_tail)
            if is_likely or is_named or (is_summed and column.is_named("count$")):
                evidence = f"if each row stands for this many events, up to {column.numbers.max():,.0f}"
                yield Candidate("events.weight", column.name, Strength.of(is_likely), evidence)


def mode_columns(events: Sample, key: list[Pair]) -> list[Profile]:
    """List the columns that would make category modes, the likeliest first, and then those for bins.

    A column is left out if it describes the student and not the event, or repeats one of the first two.
    """
    students = joined_values(pair.events for pair in key)
    has_repeats = students.duplicated().mean() > 0.2
    ranks = {}
    for column in _beside(key, events):
        is_verb = column.is_named("verb")  # xAPI's action is `verb.id`, and a web address.
        is_barred = column.may_be_time or (column.is_named(_NOT_AN_ACTION) and not is_verb)
        if is_barred or column.filled_share < 0.1:
            continue
        if column.is_number:
            if column.is_named("score|grade|mark|duration|minutes"):
                ranks[column] = 3
            elif len(column.counts) > _MIN_VALUES_TO_BIN and column.numbers.dropna().between(0, 100).all():
                ranks[column] = 4
        elif len(column.counts) <= min(_MAX_CATEGORY_VALUES, column.counts.sum() / 2):
            names_students = column.values.isin(key[0].roster.values.dropna()).mean() >= 0.05
            if is_verb or not (names_students or column.mostly_matches(_VALUE_LIKE_AN_ID)):
                names = [r"event(?: ?(?:type|name))?$|verb", "action|activity|type|component", ""]
                ranks[column] = [column.is_named(name) for name in names].index(True)

    chosen: list[Profile] = []
    for column in sorted(ranks, key=ranks.__getitem__):
        repeats_another = any(
            is_fixed_by(column.values, other.values) or is_fixed_by(other.values, column.values)
            for other in chosen[:MAX_GUESSED_MODES]
        )
        if not repeats_another and not (has_repeats and is_fixed_by(column.values, students, NEARLY_ALL)):
            chosen.append(column)
    return chosen


def offer_other_modes(draft: Draft, events: Sample, key: list[Pair], time: Profile | None) -> None:
    """Add up to two category or bins modes. A time mode that would be alone gets its weekday beside it."""
    taken = [time, events.find(draft.get("events.weight") or "")]
    columns = [column for column in mode_columns(events, key) if column not in taken]
    modes = [
        (column, {"kind": "bins", "quantiles": 4} if column.is_number else {"kind": "category"})
        for column in columns[:MAX_GUESSED_MODES]
    ]
    if time and time.may_be_time and not modes:
        modes = [(time, {"kind": "cycle", "unit": "weekday"})]
    mode = 0
    for mode, (column, settings) in enumerate(modes, start=1 if time else 0):
        for name, value in settings.items():
            draft.offer(Candidate(f"modes.{mode}.{name}", value, Strength.PROVEN))
        draft.offer(_column_candidate(mode, column, Strength.PROVEN))
    for spare in columns[MAX_GUESSED_MODES:5]:
        if spare.is_number == modes[-1][0].is_number:
            draft.offer(_column_candidate(mode, spare, Strength.POSSIBLE))
    if mode == 0:
        draft.notes.append("A model needs two [[modes]]. Add one, perhaps from a table as `events.lookup`.")


def rename_namesakes(draft: Draft, events: Sample) -> None:
    """Give another name to a mode's column that is called like the label or the exit, as a fit refuses it."""
    namesakes = [events.find(draft.get(f"students.{setting}") or "") for setting in ("label", "exit")]
    for setting, (best, *_) in draft.table.items():
        column = events.find(best.value) if re.fullmatch(r"modes\.\d\.column", setting) else None
        if column and column in namesakes and best.strength < Strength.GIVEN:
            name = f"event_{column.name}"
            # It is a question, since the column may after all be a copy of the outcome.
            copy = {f"events.columns.{name}": column.sql}
            draft.table[setting][0] = best._replace(value=name, needs=copy, strength=Strength.LIKELY)


def _beside(key: list[Pair], events: Sample) -> list[Profile]:
    """List the events' columns that vary and are not in the key."""
    key_columns = [pair.events for pair in key]
    return [column for column in events.columns if len(column.counts) > 1 and column not in key_columns]


def _column_candidate(mode: int, column: Profile, strength: Strength) -> Candidate:
    """Propose `column` for the mode with this index, and show its commonest values."""
    examples = ", ".join(to_toml(text[:60]) for text in column.counts.index[:3])
    return Candidate(f"modes.{mode}.column", column.name, strength, f"such as {examples}")
