"""Whether students look idle only because the events spell their keys in another way."""

from collections import Counter

from idisc_spark import thresholds
from idisc_spark.errors import IDiscError
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR, bare, shape, stem
from idisc_spark.spark.log import Log

from .examples import keys_not_on_roster

KeyPair = tuple[str, str]
"""A key in the events that is not on the roster, and the key of an idle student whose it seems to be."""


def refuse_other_spellings(log: Log, counts: PassCounts) -> None:
    """Refuse a log in which keys that are not on the roster seem to be those of students with no events."""
    if not (counts.rows[RowStatus.NOT_ON_ROSTER] and counts.idle_keys):
        return
    sample, unknown_keys = keys_not_on_roster(log)
    unknown = sorted(sample)
    idle = sorted(counts.idle_keys)
    pair = (
        _differing_in_punctuation(unknown, idle)
        or _differing_in_prefix(unknown, idle)
        or _of_unfamiliar_shape(unknown, unknown_keys, idle, counts)
    )
    if pair:
        in_events, on_roster = [repr(key.replace(KEY_SEPARATOR, ", ")) for key in pair]
        raise IDiscError(
            f"Some students have no events, while the events have keys that are not on the roster and "
            f"seem to be theirs: for {', '.join(log.settings.key)}, the events have {in_events} and the "
            f"roster has {on_roster}. "
            "A spreadsheet drops leading zeros and rounds long numbers. Export both tables with the key as "
            "text, or make them alike with `columns`. If they are other people, use `events.where`."
        )


def _differing_in_punctuation(unknown: list[str], idle: list[str]) -> KeyPair | None:
    """Find an unknown key that is an idle student's but for leading zeros, spaces, commas or accents."""
    idle_by_bare_form = {bare(key): key for key in idle}
    for key in unknown:
        if bare(key) in idle_by_bare_form:
            return key, idle_by_bare_form[bare(key)]
    return None


def _differing_in_prefix(unknown: list[str], idle: list[str]) -> KeyPair | None:
    """Find a pair where most unknown keys of one shape, such as "stu-123", have an idle student's stem."""
    idle_by_stem = {stem(key): key for key in idle}
    lookalikes = [key for key in unknown if stem(key) in idle_by_stem]
    unknown_by_shape = Counter(map(shape, unknown))
    lookalikes_by_shape = Counter(map(shape, lookalikes))
    for key in lookalikes:
        matches = lookalikes_by_shape[shape(key)]
        is_most = matches > thresholds.LOOKALIKE_SHARE * unknown_by_shape[shape(key)]
        if matches >= thresholds.FEWEST_LOOKALIKE_KEYS and is_most:
            return key, idle_by_stem[stem(key)]
    return None


def _of_unfamiliar_shape(
    unknown: list[str], unknown_keys: int, idle: list[str], counts: PassCounts
) -> KeyPair | None:
    """Find a pair where far too many students are idle, and about as many keys look unlike theirs.

    That happens where one table has hashes of the keys. `unknown` is a sample of the events' keys that are
    not on the roster, and `unknown_keys` is how many there are in all. The pair only shows the two shapes.
    """
    idle_shapes = set(map(shape, idle))
    unfamiliar = [key for key in unknown if shape(key) not in idle_shapes]
    if not unfamiliar:
        return None
    expected_idle = counts.students["expected idle"]
    excess = counts.students["idle"] - expected_idle
    noticeable = max(
        thresholds.IDLE_EXCESS_SHARE * counts.counted_until.total(),
        thresholds.IDLE_EXCESS_DEVIATIONS * expected_idle**0.5,
        thresholds.IDLE_EXCESS_STUDENTS,
    )
    unfamiliar_keys = unknown_keys * len(unfamiliar) / len(unknown)
    if excess >= noticeable and unfamiliar_keys >= thresholds.UNFAMILIAR_KEYS_PER_IDLE_STUDENT * excess:
        return unfamiliar[0], idle[0]
    return None
