"""The step after the shuffle: turn each bucket's partial sums and roster rows into whole cohorts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from idisc_spark.core.grid import Grid
from idisc_spark.core.students import AttributeColumn, SourceActivity, StoredEvents, Students
from idisc_spark.core.windows import Windows
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import EARLY_STUDENTS_SHARE

from .partial_sums import ARRAY_TYPES
from .pass_counts import PassCounts

# Small buckets are scored together until they have about this many students, as each call has a fixed cost.
_STUDENTS_AT_ONCE = 5_000


class Cohorts(NamedTuple):
    """Some whole cohorts."""

    students: Students
    keys: pa.Array
    """Each student's key as text."""
    carried: dict[str, pa.Array]
    """The roster's columns that are only passed along to the output."""


class _Sums(NamedTuple):
    """Some partial sums, unpacked into entries. Several entries can have the same student and cell."""

    rows: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    """Of shape (entries,): each one's student, as a row number, its cell, and its events."""
    sources: np.ndarray
    entries: np.ndarray
    """Of shape (partial sums,): the source that each is of, and how many entries it has."""
    early_events: np.ndarray
    has_older: np.ndarray
    """Of shape (students,): the used events from before each one's start, and whether any was too early."""

    @classmethod
    def of(cls, addresses: np.ndarray, partial_sums: pa.StructArray) -> "_Sums":
        """Unpack the `partial_sums` of the students with these `addresses`."""
        packed = _fields(partial_sums)
        arrays = {name: _unpacked(packed[name], kind) for name, kind in ARRAY_TYPES.items()}
        has_entries = arrays["lengths"] > 0
        rows = pc.index_in(arrays["addresses"][has_entries], pa.array(addresses))
        if rows.null_count or len(np.unique(addresses)) < len(addresses):
            raise IDiscError("The roster changed while it was being read. Run the job again.")
        return cls(
            rows=np.repeat(rows.to_numpy(), arrays["lengths"][has_entries]),
            early_events=np.bincount(rows.to_numpy(), arrays["early_events"][has_entries], len(addresses)),
            cells=arrays["cells"],
            counts=arrays["counts"],
            sources=_numbers(packed["source"]),
            entries=_numbers(pc.binary_length(packed["cells"])) // arrays["cells"].itemsize,
            has_older=np.isin(addresses, arrays["addresses"][arrays["has_older"]]),
        )

    def tensors(self, grid: Grid) -> csr_array:
        """Add up the entries into student tensors, of shape (students, cells)."""
        return self._added_up(slice(None), self.cells, grid.size)

    def by_period(self, source: int, grid: Grid) -> csr_array:
        """Add up the entries of one source by period, to shape (students, periods)."""
        is_chosen = np.repeat(self.sources == source, self.entries)
        return self._added_up(is_chosen, grid.period(self.cells[is_chosen]), grid.periods)

    def _added_up(self, chosen: np.ndarray | slice, columns: np.ndarray, width: int) -> csr_array:
        # This also sorts each student's columns, so that no later sum depends on the order of the events.
        sums = csr_array(
            (self.counts[chosen], (self.rows[chosen], columns)), shape=(len(self.has_older), width)
        )
        sums.eliminate_zeros()
        return sums


def read_cohorts(buckets: Iterable[pa.RecordBatch], grid: Grid, pass_counts: PassCounts) -> Iterator[Cohorts]:
    """Yield the students in rows from `cohort_pass.map_cohorts`, a few whole cohorts at a time.

    What the earlier tasks counted is added to `pass_counts`, as are each mode's totals and doubtful starts.
    """
    for batch in buckets:
        students_so_far = np.cumsum(pc.list_value_length(batch["roster"]).to_numpy())
        starts = np.flatnonzero(np.diff((students_so_far - 1) // _STUDENTS_AT_ONCE, prepend=-2)).tolist()
        for start, stop in pairwise([*starts, len(batch)]):
            partial_sums = batch["partial_sums"][start:stop].flatten()
            for text in pc.struct_field(partial_sums, "pass_counts").drop_null().to_pylist():
                pass_counts.add(PassCounts.from_json(text))
            cohorts, has_older = _assemble(batch["roster"][start:stop].flatten(), partial_sums, grid)
            if len(cohorts.students):
                pass_counts.count_values(cohorts.students.counts, grid)
                _count_doubtful_starts(cohorts.students, has_older, pass_counts)
                yield cohorts


def _assemble(roster: pa.StructArray, partial_sums: pa.StructArray, grid: Grid) -> tuple[Cohorts, np.ndarray]:
    """Make the students of some buckets, in an order that does not depend on how their rows arrived.

    Also return a mask of those who have an event that is too early to count.
    """
    order = np.lexsort([pc.struct_field(roster, name).to_numpy() for name in ("address", "part")])
    columns = _fields(roster.take(order))
    dates = {name: _numbers(column) for name, column in _fields(columns["window"]).items()}
    attributes = [_fields(column) for name, column in columns.items() if name.startswith("attribute")]
    sums = _Sums.of(columns["address"].to_numpy().view(np.uint64), partial_sums)
    lags = [_numbers(column) for name, column in columns.items() if name.startswith("lag")]
    stored = None
    if "stored" in columns:
        stored = StoredEvents(
            **{name: _numbers(column) for name, column in _fields(columns["stored"]).items()}
        )
    students = Students(
        counts=sums.tensors(grid),
        windows=Windows.of(**dates),
        cohort=_texts(columns["cohort"]),
        part=_numbers(columns["part"]),
        student_hash=_numbers(columns["student_hash"]),
        person=_numbers(columns["person"]),
        likely_person=_numbers(columns["likely_person"]),
        stratum=_numbers(columns["stratum"]),
        label=_numbers(columns["label"]),
        sample_weight=np.ones(len(order)),
        attributes=[
            AttributeColumn(
                _texts(forms["spelling"]), _texts(forms["normal_form"]), _numbers(forms["number"])
            )
            for forms in attributes
        ],
        by=[_texts(column) for name, column in columns.items() if name.startswith("by")],
        sources=[SourceActivity(sums.by_period(source, grid), lag) for source, lag in enumerate(lags)],
        early_events=sums.early_events,
        stored=stored,
        **{name: _numbers(columns[name]) for name in ("is_cut", "lacks_leavers") if name in columns},
    )
    carried = {name: column for name, column in columns.items() if name.startswith("_")}
    return Cohorts(students, columns["key"], carried), sums.has_older


def _count_doubtful_starts(students: Students, has_older: np.ndarray, pass_counts: PassCounts) -> None:
    """Count the students with no origin, and those of a course whose events all lie before its windows.

    `has_older` marks the students who have such an event. A course here is a cohort's students of one origin.
    """
    origin = students.windows.origin
    has_no_start = np.isnan(origin)
    pass_counts.without_start.update(students.cohort[has_no_start].tolist())
    has_older = has_older & ~has_no_start
    if has_older.any():
        course = np.unique(students.part + np.unique(origin, return_inverse=True)[1], return_inverse=True)[1]
        has_no_used_event = np.bincount(course, np.diff(students.counts.indptr)) == 0
        mostly_have_older = np.bincount(course, has_older) >= EARLY_STUDENTS_SHARE * np.bincount(course)
        is_doubtful = (has_no_used_event & mostly_have_older)[course]
        pass_counts.before_start.update(students.cohort[is_doubtful & has_older].tolist())


def _unpacked(packed: pa.Array, kind: type) -> np.ndarray:
    """Read byte strings, one after another, as one array of numbers."""
    return np.concatenate([np.zeros(0, kind), *(np.frombuffer(value.as_buffer(), kind) for value in packed)])


def _fields(structs: pa.StructArray) -> dict[str, pa.Array]:
    return {field.name: column for field, column in zip(structs.type, structs.flatten(), strict=True)}


def _numbers(column: pa.Array) -> np.ndarray:
    """Convert a column of numbers, in which a null becomes NaN."""
    return column.to_numpy(zero_copy_only=False)


def _texts(column: pa.Array) -> np.ndarray:
    """Convert a column of text, in which equal values share one Python string."""
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()]
