"""Other ways in which one key can be written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from zlib import crc32

import pyarrow as pa
import pyarrow.compute as pc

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


def sample_of_keys(keys: Iterable[str]) -> list[str]:
    """Choose a few thousand of the `keys` by a hash of their stems.

    Two spellings of a key share a stem, so two samples tend to hold the same students.
    """
    return nsmallest(_SAMPLED_KEYS, keys, key=lambda key: (crc32(stem(key).encode()), key))


def sample_task_keys(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Reduce a task's rows of `key` and `is_unknown` to one for each kind: a `sample` and a count."""
    samples: dict[bool, list[str]] = {True: [], False: []}
    totals = dict.fromkeys(samples, 0)
    for batch in batches:
        for is_unknown, sample in samples.items():
            keys = batch["key"].filter(pc.equal(batch["is_unknown"], is_unknown)).to_pylist()
            samples[is_unknown] = sample_of_keys(sample + keys)
            totals[is_unknown] += len(keys)
    sample_column = pa.array(samples.values(), pa.list_(pa.string()))
    yield pa.RecordBatch.from_pydict(
        {"is_unknown": list(samples), "sample": sample_column, "keys": list(totals.values())}
    )
