"""The step before the shuffle: sum a task's events by student and cell, and pack the sums for each bucket.

Spark's cost is by the row, and summing with one sort here is several times as fast as its hash aggregate on
a log in random order. The packed sums then make a shuffle of few rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .encoding import CELL_BITS, NO_TICK, STATUS_BITS, STUDENT_BITS, TICK_BITS, RowStatus, TimeScale
from .pass_counts import LATEST_STUDENTS, PassCounts

# A partial sum is a sparse matrix by rows: student `addresses[i]` has the next `lengths[i]` cells and counts.
# `early_events[i]` of those events were before their start, and `has_older[i]` if any was too early to count.
ARRAY_TYPES = {
    "addresses": np.uint64,
    "early_events": np.float64,
    "has_older": np.bool_,
    "lengths": np.int32,
    "cells": np.int32,
    "counts": np.float64,
}
PARTIAL_SUM_SCHEMA = pa.schema(
    [("bucket", pa.int64()), *((name, pa.binary()) for name in ARRAY_TYPES), ("pass_counts", pa.string())]
)
# This bounds a worker's memory, whatever the size of its task.
_EVENTS_AT_ONCE = 4_000_000


def sum_events(
    time_scale: TimeScale, source: int | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Turn encoded events into rows of partial sums, and one last row that has the task's `PassCounts`.

    `source` is the events' position among the [[events]], or None where there is only [events].
    """
    pass_counts = PassCounts()
    for events in _in_tables(batches):
        yield _partial_sums(events, time_scale, pass_counts)
        if source is not None:
            _note_active_days(events["code"].to_numpy(), time_scale, pass_counts)
    if pass_counts.rows:
        if source is not None:
            pass_counts = replace(pass_counts, by_source={source: pass_counts})
        last_row = {"bucket": 0, "pass_counts": pass_counts.to_json()} | dict.fromkeys(ARRAY_TYPES, b"")
        yield pa.RecordBatch.from_pylist([last_row], PARTIAL_SUM_SCHEMA)


def _in_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Put Spark's small batches together into tables of about _EVENTS_AT_ONCE rows."""
    pending = []
    rows = 0
    for batch in batches:
        pending.append(batch)
        rows += len(batch)
        if rows >= _EVENTS_AT_ONCE:
            yield pa.Table.from_batches(pending)
            pending, rows = [], 0
    if rows:
        yield pa.Table.from_batches(pending)


def _partial_sums(events: pa.Table, time_scale: TimeScale, pass_counts: PassCounts) -> pa.RecordBatch:
    """Sum the used `events` into one row for each bucket, and add all of them to `pass_counts`."""
    addresses, student = _number_students(events["address"])
    codes = events["code"].to_numpy()
    status = _status(codes)
    weights = events["weight"].to_numpy() if "weight" in events.column_names else None
    early = np.flatnonzero(status == RowStatus.USED_EARLY)
    early_events = np.bincount(student[early], None if weights is None else weights[early], len(addresses))
    status[early] = RowStatus.USED
    rows_by_status = np.bincount(status, minlength=2**STATUS_BITS)
    pass_counts.rows.update({code: rows for code, rows in enumerate(rows_by_status.tolist()) if rows})
    _note_latest_events(addresses, student, codes & (2**TICK_BITS - 1), time_scale, pass_counts)

    has_older = np.zeros(len(addresses), bool)
    if rows_by_status[RowStatus.BEFORE_WINDOW]:
        has_older[student[status == RowStatus.BEFORE_WINDOW]] = True

    entries = codes >> TICK_BITS
    entries[early] &= 2**CELL_BITS - 1  # Any other used row has the status 0, so this is already its cell.
    entries |= student << CELL_BITS
    if rows_by_status[RowStatus.USED] < len(events):
        is_used = status == RowStatus.USED
        entries = entries[is_used]
        weights = None if weights is None else weights[is_used]
    entries, counts = _sum_duplicates(entries, weights)

    # Students are numbered in the order of their addresses, so each bucket's entries lie together.
    first_entry = np.searchsorted(entries, np.arange(len(addresses) + 1) << CELL_BITS)
    buckets, first_student = np.unique(addresses >> np.uint64(STUDENT_BITS), return_index=True)
    student_bounds = np.append(first_student, len(addresses))
    entry_bounds = first_entry[student_bounds]
    columns = {
        "bucket": buckets.astype(np.int64),
        "addresses": _packed(addresses, student_bounds, "addresses"),
        "early_events": _packed(early_events, student_bounds, "early_events"),
        "has_older": _packed(has_older, student_bounds, "has_older"),
        "lengths": _packed(np.diff(first_entry), student_bounds, "lengths"),
        "cells": _packed(entries & (2**CELL_BITS - 1), entry_bounds, "cells"),
        "counts": _packed(counts, entry_bounds, "counts"),
        "pass_counts": pa.nulls(len(buckets), pa.string()),
    }
    return pa.RecordBatch.from_pydict(columns, PARTIAL_SUM_SCHEMA)


def _status(codes: np.ndarray) -> np.ndarray:
    """Take the `RowStatus` from the top bits of each code, which may reach its sign."""
    return (codes.view(np.uint64) >> np.uint64(CELL_BITS + TICK_BITS)).view(np.int64)


def _note_active_days(codes: np.ndarray, time_scale: TimeScale, pass_counts: PassCounts) -> None:
    """Note each day on which there is a used event."""
    ticks = codes[_status(codes) == RowStatus.USED] & (2**TICK_BITS - 1)
    pass_counts.active_days.update(pc.unique(time_scale.days(ticks)).to_pylist())


def _number_students(addresses: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct addresses in order, and the index among them of each event's address."""
    encoded = pc.dictionary_encode(addresses.combine_chunks())
    distinct = encoded.dictionary.to_numpy().view(np.uint64)
    order = np.argsort(distinct)
    sorted_index = np.empty_like(order)
    sorted_index[order] = np.arange(len(order))
    return distinct[order], sorted_index.take(encoded.indices.to_numpy())


def _note_latest_events(
    addresses: np.ndarray,
    student: np.ndarray,
    ticks: np.ndarray,
    time_scale: TimeScale,
    pass_counts: PassCounts,
) -> None:
    """Note the newest event of all, and that of each of the few students who were active last."""
    newest_tick = np.full(len(addresses), NO_TICK)
    np.maximum.at(newest_tick, student, ticks)
    # The address 0, of rows that have no student, may take one of these ranks.
    ranks = min(LATEST_STUDENTS + 1, len(addresses))
    for index in np.argpartition(newest_tick, -ranks)[-ranks:].tolist():
        if newest_tick[index] != NO_TICK:
            pass_counts.note_event(int(addresses[index]), time_scale.instant(int(newest_tick[index])))


def _sum_duplicates(entries: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `entries` in order, and the summed weight of each. With None, each weighs 1."""
    if weights is None:
        return np.unique(entries, return_counts=True)
    distinct, index = np.unique(entries, return_inverse=True)
    return distinct, np.bincount(index, weights)


def _packed(values: np.ndarray, bounds: np.ndarray, name: str) -> pa.Array:
    """Cut `values` at `bounds` into one byte string for each bucket, in the type that ARRAY_TYPES gives."""
    values = values.astype(ARRAY_TYPES[name], copy=False)
    offsets = (bounds * values.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
