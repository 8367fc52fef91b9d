"""The key, judged by how many rows it matches, and the lookups that a folder offers."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from pyspark.sql import SparkSession

from idisc_spark.config.sources import Source
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source

from .profile import WHOLE_TABLE_ROWS, Profile, Sample, joined_values

# A key that finds a smaller share of the events on the roster is more likely wrong than right, so the draft
# marks it TODO.
MIN_KEY_MATCH_SHARE = 0.5
# A roster column with more rows than this for each value names a group, not a student, and is no key.
MAX_ROSTER_ROWS_PER_PERSON = 20
# A table can be a lookup only if more than this share of the rows find their row in it.
MIN_LOOKUP_MATCH_SHARE = 0.5

PERSON_WORDS = "enrol|student|learner|user|actor|person"
COURSE_WORDS = "course|module|presentation|cohort|term|semester"
_SOMEONE_ELSE_WORDS = "affected|related|real|instructor|teacher|authority"
_PROBED_VALUES = 500
_MAX_NEIGHBOURS = 12
_MAX_LOOKUP_BYTES = 20_000_000


class ColumnPair(NamedTuple):
    """A column of the roster, and the column of the events that has the same values."""

    roster: Profile
    events: Profile


class Key(NamedTuple):
    """The columns on which the events join the roster, and how well they do it."""

    pairs: list[ColumnPair]
    matched_share: float
    """The share of the events that it finds on the roster."""
    is_unique: bool
    """Whether it tells all the roster's rows apart."""

    @property
    def is_sound(self) -> bool:
        """Whether it can be written into the draft without asking the user."""
        return self.is_unique and self.matched_share >= MIN_KEY_MATCH_SHARE


class LookupJoin(NamedTuple):
    """The columns on which a lookup joins a table, and the table's sample with the lookup's columns added."""

    on: list[str]
    sample: Sample


class _MatchedShares(NamedTuple):
    events: float
    """The share of the events whose key is on the roster."""
    roster: float
    """The share of the roster's rows that have an event."""


def guess_key(roster: Sample, events: Sample) -> Key:
    """Guess the key: the pair of columns that best names the student, and any more that tell rows apart.

    The key has no pairs if no column of the events has the values of a roster column that names students.
    """
    candidates = _pairs_with_shared_values(roster, events)
    person = max(candidates, key=_score_as_person, default=None)
    if person is None or person.roster.distinct_count < len(person.roster.texts) / MAX_ROSTER_ROWS_PER_PERSON:
        return Key([], 0.0, False)

    chosen = [person]
    courses_first = sorted(candidates, key=lambda pair: not pair.roster.is_named(COURSE_WORDS))
    for pair in courses_first:
        if _improves_key(chosen, pair):
            chosen.append(pair)
    chosen.sort(key=lambda pair: roster.columns.index(pair.roster))

    # A sample of the roster can find only that share of the events.
    matched_share = min(1.0, _matched_shares(chosen).events / roster.fraction)
    roster_rows = pd.DataFrame({index: column.values for index, column in enumerate(roster.columns)})
    is_unique = _count_roster_keys(chosen) >= len(roster_rows.drop_duplicates())
    return Key(chosen, matched_share, is_unique)


def neighbouring_tables(spark: SparkSession, paths: list[str]) -> Iterator[tuple[str, Sample]]:
    """Yield the path and a sample of each other small table in the folders of `paths`, if it can be read."""
    folders = sorted({os.path.dirname(path) for path in paths if os.path.exists(path)})
    files = []
    for folder in folders:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            is_a_table = entry.name.lower().endswith((".csv", ".tsv", ".parquet", ".xlsx"))
            if is_a_table and entry.path not in paths and entry.stat().st_size <= _MAX_LOOKUP_BYTES:
                files.append(entry.path)
    for file in files[:_MAX_NEIGHBOURS]:
        with suppress(IDiscError):
            frame = read_source(spark, Source(path=[file]), "lookup")
            yield file, Sample.of(frame, rows=WHOLE_TABLE_ROWS)


def join_lookup(sample: Sample, lookup: Sample) -> LookupJoin | None:
    """Join `lookup` to `sample` on columns of the same name, or return None if it does not fit.

    Each shared column is tried alone, and then all of them together. They fit if they are unique in `lookup`
    and most of the sample's rows find a row there.
    """
    sample_column_for = {}
    for lookup_column in lookup.columns:
        if sample_column := sample.find(lookup_column.name):
            sample_column_for[lookup_column] = sample_column
    if not sample_column_for:
        return None
    shared_columns = list(sample_column_for)
    new_columns = [column for column in lookup.columns if column not in sample_column_for]

    each_alone = [[column] for column in shared_columns]
    for join_columns in [*each_alone, shared_columns]:
        lookup_keys = joined_values(join_columns)
        sample_keys = joined_values(sample_column_for[column] for column in join_columns)
        matched_share = sample_keys.isin(lookup_keys.dropna()).mean()
        if lookup_keys.is_unique and matched_share > MIN_LOOKUP_MATCH_SHARE * lookup.fraction:
            added = [
                replace(column, texts=sample_keys.map(column.texts.set_axis(lookup_keys)))
                for column in new_columns
            ]
            columns = sample.columns + [column for column in added if column.filled_count]
            return LookupJoin([column.name for column in join_columns], replace(sample, columns=columns))
    return None


def _pairs_with_shared_values(roster: Sample, events: Sample) -> list[ColumnPair]:
    """List the pairs of columns, other than times, that have a value in common and not just by chance."""
    roster_values = {
        column: set(column.values.dropna()) for column in roster.columns if column.kind != "time"
    }
    pairs = []
    for event_column in events.columns:
        if event_column.kind == "time":
            continue
        stride = event_column.filled_count // _PROBED_VALUES + 1
        event_values = set(event_column.values.dropna().iloc[::stride])
        for roster_column, values in roster_values.items():
            pair = ColumnPair(roster_column, event_column)
            if not event_values.isdisjoint(values) and _is_more_than_chance(pair):
                pairs.append(pair)
    return pairs


def _is_more_than_chance(pair: ColumnPair) -> bool:
    """Whether shared values show that two columns match. Small numbers do so only if the names agree too."""
    has_telling_values = pair.roster.kind == "text" or pair.roster.mostly_matches(r"\d{5}")
    both_name_people = pair.roster.is_named(rf"{PERSON_WORDS}|\w*id\b") and pair.events.is_named(PERSON_WORDS)
    return has_telling_values or _has_same_name(pair) or both_name_people


def _improves_key(key: list[ColumnPair], pair: ColumnPair) -> bool:
    """Whether to add `pair` to a key.

    It must name a course, or else have one name in both tables and tell more of the roster's rows apart.
    With it, at least half as many of the roster's rows must still have an event.
    """
    if any(pair.roster is used.roster or pair.events is used.events for used in key):
        return False
    is_a_course = pair.roster.is_named(COURSE_WORDS) and pair.events.is_named(COURSE_WORDS)
    if not (is_a_course or _has_same_name(pair)):
        return False
    longer_key = [*key, pair]
    tells_rows_apart = _count_roster_keys(longer_key) > _count_roster_keys(key)
    if not (is_a_course or tells_rows_apart):
        return False
    return _matched_shares(longer_key).roster >= _matched_shares(key).roster / 2


def _count_roster_keys(key: list[ColumnPair]) -> int:
    """Count the different values that a key has on the roster."""
    return int(joined_values(pair.roster for pair in key).nunique())


def _matched_shares(key: list[ColumnPair]) -> _MatchedShares:
    """Measure the share of each table's sampled rows that this key finds in the other's."""
    roster_keys = joined_values(pair.roster for pair in key)
    event_keys = joined_values(pair.events for pair in key)
    return _MatchedShares(
        events=float(event_keys.isin(roster_keys.dropna()).mean()),
        roster=float(roster_keys.isin(event_keys.dropna()).mean()),
    )


def _score_as_person(pair: ColumnPair) -> float:
    """Score how likely a pair is to name the student: by its matches, its distinct values and its names."""
    name_weight = 1.0
    if _has_same_name(pair):
        name_weight *= 2
    if pair.events.is_named(PERSON_WORDS):
        name_weight *= 2
    if pair.events.is_named(_SOMEONE_ELSE_WORDS):
        name_weight /= 2
    matched = _matched_shares([pair])
    return matched.events * matched.roster * name_weight * pair.roster.distinct_count


def _has_same_name(pair: ColumnPair) -> bool:
    """Whether the names differ only in case, spacing and nesting, as "userid" and "context.user_id" do."""
    innermost_event_name = pair.events.name.rpartition(".")[2]
    return normal_name(pair.roster.name).replace("_", "") == normal_name(innermost_event_name).replace(
        "_", ""
    )
