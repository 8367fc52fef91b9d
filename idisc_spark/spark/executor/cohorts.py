"""The step after the shuffle: turn each bucket's partial sums and roster rows into whole cohorts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from idisc_spark.core.grid import Grid
from idisc_spark.core.students import AttributeColumn, Students
from idisc_spark.core.windows import Windows
from idisc_spark.errors import IDiscError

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


def read_cohorts(buckets: Iterable[pa.RecordBatch], grid: Grid, pass_counts: PassCounts) -> Iterator[Cohorts]:
    """Yield the students in rows from `cohort_pass.map_cohorts`, a few whole cohorts at a time.

    What the earlier tasks counted, and the totals of each mode's values, are added to `pass_counts`.
    """
    for batch in buckets:
        students_so_far = np.cumsum(pc.list_value_length(batch["roster"]).to_numpy())
        starts = np.flatnonzero(np.diff((students_so_far - 1) // _STUDENTS_AT_ONCE, prepend=-2)).tolist()
        for start, stop in pairwise([*starts, len(batch)]):
            partial_sums = batch["partial_sums"][start:stop].flatten()
            for text in pc.struct_field(partial_sums, "pass_counts").drop_null().to_pylist():
                pass_counts.add(PassCounts.from_json(text))
            cohorts = _assemble(batch["roster"][start:stop].flatten(), partial_sums, grid)
            if len(cohorts.students):
                pass_counts.count_values(cohorts.students.counts, grid)
                yield cohorts


def _assemble(roster: pa.StructArray, partial_sums: pa.StructArray, grid: Grid) -> Cohorts:
    """Make the students of some buckets, in an order that does not depend on how their rows arrived."""
    order = np.lexsort([pc.struct_field(roster, name).to_numpy() for name in ("address", "part")])
    columns = _fields(roster.take(order))
    dates = {name: _numbers(column) for name, column in _fields(columns["window"]).items()}
    attributes = [_fields(column) for name, column in columns.items() if name.startswith("attribute")]
    students = Students(
        counts=_student_tensors(columns["address"].to_numpy().view(np.uint64), partial_sums, grid),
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
    )
    carried = {name: column for name, column in columns.items() if name.startswith("_")}
    return Cohorts(students, columns["key"], carried)


def _student_tensors(addresses: np.ndarray, partial_sums: pa.StructArray, grid: Grid) -> csr_array:
    """Add up the partial sums into one row for each of the students' `addresses`."""
    packed = _fields(partial_sums)
    arrays = {name: _unpacked(packed[name], kind) for name, kind in ARRAY_TYPES.items()}
    has_entries = arrays["lengths"] > 0
    rows = pc.index_in(arrays["addresses"][has_entries], pa.array(addresses))
    if rows.null_count or len(np.unique(addresses)) < len(addresses):
        raise IDiscError("The roster changed while it was being read. Run the job again.")
    entry_rows = np.repeat(rows.to_numpy(), arrays["lengths"][has_entries])
    # This also sorts each student's cells, so that no later sum depends on the order of the events.
    counts = csr_array((arrays["counts"], (entry_rows, arrays["cells"])), shape=(len(addresses), grid.size))
    counts.eliminate_zeros()
    return counts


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
