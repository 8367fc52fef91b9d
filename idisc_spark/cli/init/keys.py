"""Candidates for the key, from trying each column of the roster against each of the events."""

from typing import NamedTuple

import pandas as pd

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError

from .candidates import Candidate, Draft, Strength
from .profile import COURSE_WORDS, NEARLY_ALL, PERSON_WORDS, Profile, Sample, joined_values, percent

# A key that finds a smaller share of the events on the roster is more likely wrong than right.
MIN_MATCHED_EVENTS = 0.5
# Marks and other small numbers are also some students' ids, but reach fewer of them than this.
MIN_MATCHED_STUDENTS = 0.25
# A roster column with more rows than this for each value names a group, not a student.
MAX_ROWS_PER_PERSON = 20
# A pair of columns that scores this share of the best pair's score is its rival.
RIVAL_SCORE = 0.7


class Pair(NamedTuple):
    """A column of the roster, and a column of the events that has some of its values."""

    roster: Profile
    events: Profile

    @property
    def has_one_name(self) -> bool:
        """Whether the names differ only in case, spacing and nesting, like "userid" and "context.user_id"."""
        return len({normal_name(column.name.rpartition(".")[2]).replace("_", "") for column in self}) == 1

    def is_a_copy_of(self, other: "Pair") -> bool:
        return all(mine.values.equals(theirs.values) for mine, theirs in zip(self, other, strict=True))


def offer_key(draft: Draft, samples: dict[str, Sample]) -> list[Pair]:
    """Offer each key that matches about as well as any does, and return the chosen one's columns, if any.

    The first of those names the person.
    """
    roster, events = samples["students"], samples["events"]
    given = [(roster.find(name), events.find(name)) for name in draft.names("key")]
    if given:
        key = [Pair(left, right) for left, right in given if left and right]
        if len(key) < len(given):
            raise IDiscError(f"Each column of `key` must be in both tables: {', '.join(draft.names('key'))}.")
        return sorted(key, key=lambda pair: -len(pair.roster.counts))

    pairs = _pairs_with_shared_values(roster, events)
    people = [pair for pair in pairs if len(pair.roster.counts) >= len(roster) / MAX_ROWS_PER_PERSON]
    scores = {pair: _score_as_person(pair) for pair in people}
    rivals: list[Pair] = []
    for pair in sorted(people, key=lambda pair: -scores[pair]):
        if scores[pair] >= RIVAL_SCORE * max(scores.values()) and not any(map(pair.is_a_copy_of, rivals)):
            rivals.append(pair)
    keys = [_completed(pair, pairs) for pair in rivals]
    candidates = [_weigh(key, roster, events) for key in keys]
    draft.offer(*candidates)
    if draft.get("key"):
        return keys[candidates.index(draft.table["key"][0])]
    draft.notes.append(
        "No column of the events has the ids of many students on the roster. Run `idisc init` again with "
        "--set key=COLUMN, or with a table that links the two in the same folder. If one table adds zeros "
        "or a prefix to the ids, remove them in its `columns`, as with --set events.columns.NAME=SQL. "
        "If each JSON object only wraps a list of events, name the events' fields with --set events.names."
    )
    return []


def _pairs_with_shared_values(roster: Sample, events: Sample) -> list[Pair]:
    """List the pairs of columns, other than written times, that have a value in common."""
    values = {
        column: set(column.values.dropna()) if column.is_number or not column.is_time else set()
        for column in [*roster.columns, *events.columns]
    }
    pairs = [Pair(left, right) for left in roster.columns for right in events.columns]
    return [pair for pair in pairs if not values[pair.roster].isdisjoint(values[pair.events])]


def _matches(pairs: list[Pair]) -> tuple[int, int, int]:
    """Count the events that a key finds on the roster, their different keys, and the roster's keys."""
    roster_keys = joined_values(pair.roster for pair in pairs).dropna()
    event_keys = joined_values(pair.events for pair in pairs)
    matched = event_keys[event_keys.isin(roster_keys)]
    return len(matched), matched.nunique(), roster_keys.nunique()


def _score_as_person(pair: Pair) -> float:
    """Score a pair by the events and the students that it matches. Fitting names break a near tie."""
    event_count, student_count, _ = _matches([pair])
    names_another = pair.events.is_named("affected|related|real|instructor|teacher|authority")
    hints = pair.has_one_name + (pair.events.is_named(PERSON_WORDS) and not names_another)
    return event_count * student_count * 2**hints


def _completed(person: Pair, pairs: list[Pair]) -> list[Pair]:
    """Return `person` with each pair that tells the roster's rows apart, or that names a course in both."""
    key = [person]
    for pair in sorted(pairs, key=lambda pair: not pair.has_one_name):
        if any(pair.roster is used.roster or pair.events is used.events for used in key):
            continue
        is_a_course = all(column.is_named(COURSE_WORDS) for column in pair)
        events_before, students_before, keys_before = _matches(key)
        if not is_a_course and keys_before == len(person.roster.texts):
            continue
        event_count, student_count, key_count = _matches([*key, pair])
        # A log may cover more courses than the roster, so a pair whose names agree may lose events.
        names_agree = (is_a_course or pair.has_one_name) and student_count >= students_before / 2
        keeps_events = names_agree or event_count > NEARLY_ALL * events_before
        if keeps_events and (is_a_course or key_count > keys_before):
            key.append(pair)
    return key


def _weigh(pairs: list[Pair], roster: Sample, events: Sample) -> Candidate:
    """Make the candidate for a key, with a copy of each column that the tables call by different names."""
    event_count, student_count, key_count = _matches(pairs)
    # A sample of the roster can find only that share of the events.
    matched_share = min(1.0, event_count / len(events) / roster.fraction)
    reaches_students = student_count >= MIN_MATCHED_STUDENTS * min(event_count, key_count)
    different_rows = pd.concat([column.values for column in roster.columns], axis=1).drop_duplicates()
    is_unique = key_count >= len(different_rows) - pairs[0].roster.texts.isna().sum()

    evidence = f"finds {percent(matched_share)} of the events on the roster"
    if not reaches_students:
        evidence += f", but only {student_count:,} students"
    if not is_unique:
        evidence += "; students are on the roster twice, so add a column, perhaps from a lookup"
    is_likely = reaches_students or pairs[0].has_one_name
    strength = Strength.of(is_likely, is_proven=is_unique and matched_share >= MIN_MATCHED_EVENTS)

    names = []
    copies = {}
    for pair in sorted(pairs, key=lambda pair: roster.columns.index(pair.roster)):
        name = pair.roster.name
        namesake = events.find(name)
        # A copy replaces the events' column of its name, which is no loss if that only numbers the rows.
        if namesake and namesake is not pair.events and (namesake.is_time or not namesake.texts.is_unique):
            name = f"student_{name}"
            copies[f"students.columns.{name}"] = pair.roster.sql
        if namesake is not pair.events:
            copies[f"events.columns.{name}"] = pair.events.sql
        names.append(name)
    return Candidate("key", names, strength, evidence, copies)
