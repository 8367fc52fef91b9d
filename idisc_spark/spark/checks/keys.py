"""Whether students look idle only because the events spell their keys in another way."""

from collections import Counter

from idisc_spark import thresholds
from idisc_spark.errors import IDiscError
from idisc_spark.spark.event_source import naming_source
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR, bare, shape, stem
from idisc_spark.spark.log import Log

from .examples import KeySample, unmatched_keys

KeyPair = tuple[str, str]
"""A key in the events that is not on the roster, and the key of an idle student whose it seems to be."""


def refuse_other_spellings(log: Log, counts: PassCounts) -> None:
    """Refuse a source in which keys that are not on the roster seem to be those of idle students."""
    # One source of several can lack a student who is active in another.
    if not (counts.students["idle"] or log.settings.sources):
        return
    for source in log.sources:
        rows = counts.of_source(source.index).rows
        if not rows[RowStatus.NOT_ON_ROSTER]:
            continue
        unknown, idle = unmatched_keys(log, source)
        if not idle.total:
            continue
        idle_share = idle.total / max(counts.counted_until.total(), idle.total)
        missing_students = excess_of_idle_students(counts)
        if not rows[RowStatus.USED]:
            missing_students = max(unknown.total, thresholds.FEWEST_MISSING)
        pair = (
            _differing_in_punctuation(unknown.keys, idle.keys)
            or _differing_in_prefix(unknown.keys, idle.keys, idle_share)
            or _of_unfamiliar_shape(unknown, idle.keys, missing_students)
        )
        if pair:
            with naming_source(source.settings):
                raise _refusal(pair, log.settings.key)


def excess_of_idle_students(counts: PassCounts) -> float:
    """Return how many more students have no event than training would suggest, or 0 if that is only a few."""
    expected = counts.students["expected idle"]
    excess = counts.students["idle"] - expected
    noticeable = max(
        thresholds.IDLE_EXCESS_SHARE * counts.counted_until.total(),
        thresholds.IDLE_EXCESS_DEVIATIONS * expected**0.5,
        thresholds.IDLE_EXCESS_STUDENTS,
    )
    return excess if excess >= noticeable else 0


def _refusal(pair: KeyPair, key_names: list[str]) -> IDiscError:
    in_events, on_roster = [repr(key.replace(KEY_SEPARATOR, ", ")) for key in pair]
    return IDiscError(
        f"Some students have no events, while the events have keys that are not on the roster and "
        f"seem to be theirs: for {', '.join(key_names)}, the events have {in_events} and the "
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


def _differing_in_prefix(unknown: list[str], idle: list[str], idle_share: float) -> KeyPair | None:
    """Find a pair where most unknown keys of one shape, such as "stu-123", have an idle student's stem.

    By chance, `idle_share` of them would, if they were other people who are numbered as the students are.
    """
    idle_by_stem = {stem(key): key for key in idle}
    pairs = [(key, idle_by_stem[stem(key)]) for key in unknown if stem(key) in idle_by_stem]
    unknown_by_shape = Counter(map(shape, unknown))
    lookalikes_by_shape = Counter(shape(key) for key, _ in pairs)
    beyond_chance = idle_share + thresholds.LOOKALIKE_SHARE * (1 - idle_share)
    for key, idle_key in pairs:
        fewest, needed_share = thresholds.FEWEST_KEYS_WITH_OTHER_LETTERS, beyond_chance
        if _one_holds_the_other(key, idle_key):
            fewest = thresholds.FEWEST_LOOKALIKE_KEYS
            needed_share = min(beyond_chance, thresholds.LOOKALIKE_SHARE_BEYOND_DOUBT)
        lookalikes = lookalikes_by_shape[shape(key)]
        if lookalikes >= fewest and lookalikes > needed_share * unknown_by_shape[shape(key)]:
            return key, idle_key
    return None


def _one_holds_the_other(key: str, other_key: str) -> bool:
    """Tell whether each column of one key is part of the other's, as "123" is of "stu-123"."""
    columns = zip(bare(key).split(KEY_SEPARATOR), bare(other_key).split(KEY_SEPARATOR), strict=True)
    return all(one in other or other in one for one, other in columns)


def _of_unfamiliar_shape(unknown: KeySample, idle: list[str], missing_students: float) -> KeyPair | None:
    """Find a pair where about as many keys look unlike the idle students' as there are `missing_students`.

    That happens where one table has hashes of the keys. The pair only shows the two shapes.
    """
    idle_shapes = set(map(shape, idle))
    unfamiliar = [key for key in unknown.keys if shape(key) not in idle_shapes]
    if not (unfamiliar and missing_students):
        return None
    unfamiliar_keys = unknown.total * len(unfamiliar) / len(unknown.keys)
    if unfamiliar_keys >= thresholds.UNFAMILIAR_KEYS_PER_IDLE_STUDENT * missing_students:
        return unfamiliar[0], idle[0]
    return None
