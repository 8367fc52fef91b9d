"""Other ways in which one key can be written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from zlib import crc32

import pyarrow as pa

KEY_SEPARATOR = "\x1f"
"""Stands between the columns of a key when it is one text."""

_SAMPLED_KEYS = 5_000


def other_unicode_forms(key: list[str | None]) -> list[list[str]]:
    """List the key's columns in each of NFC and NFD that differs from how they are written.

    Spark 3.5 cannot normalize text, so the roster is spelt both ways instead.
    """
    forms = {tuple(unicodedata.normalize(form, part or "") for part in key) for form in ("NFC", "NFD")}
    return [list(form) for form in forms if list(form) != key]


def bare(key: str) -> str:
    """Strip a key of what programs add or drop: letter case, accents, spaces, commas and leading zeros."""
    text = re.sub(r"mailto:|[ \u0300-\u036f,'\"{}]", "", unicodedata.normalize("NFKD", key.lower()))
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


def stem(key: str) -> str:
    """Reduce each column of a key to its digits or, if it has none, to its letters before any "@"."""
    stems = []
    for part in bare(key).split(KEY_SEPARATOR):
        name = part.partition("@")[0]
        stems.append(re.sub(r"\D", "", name).lstrip("0") or re.sub(r"[\W_]", "", name))
    return KEY_SEPARATOR.join(stems)


def shape(key: str) -> str:
    """Write each run of digits in a key as 0 and each run of letters as a, so "s12@x.org" is "a0@a.a"."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", key))


def sampling_rank(key: str) -> int:
    """Hash a key's stem. Two spellings of a key share it, so two samples tend to hold the same students."""
    return crc32(stem(key).encode())


def sample_of_keys(sample: dict[str, int], more_keys: Iterable[str]) -> dict[str, int]:
    """Add keys to a `sample`, which maps each to its `sampling_rank`, and keep the few thousand lowest."""
    ranks = sample | {key: sampling_rank(key) for key in more_keys}
    if len(ranks) <= _SAMPLED_KEYS:
        return ranks
    return dict(nsmallest(_SAMPLED_KEYS, ranks.items(), key=lambda item: (item[1], item[0])))


def sample_task_keys(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Reduce a task's column `key` to one row: a `sample` of the keys, and how many `keys` there were."""
    sample: dict[str, int] = {}
    keys = 0
    for batch in batches:
        sample = sample_of_keys(sample, batch["key"].to_pylist())
        keys += len(batch)
    yield pa.record_batch(
        [pa.array([list(sample)], pa.list_(pa.string())), pa.array([keys])], ["sample", "keys"]
    )
