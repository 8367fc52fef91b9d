"""A fit's work on whole cohorts: each class's summed tensors, and a sample of the students."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from idisc_spark.core.budget import bucket_count
from idisc_spark.core.coverage import Norms
from idisc_spark.core.feed import judge_feed
from idisc_spark.core.grid import Grid
from idisc_spark.core.rows import rows_by_group
from idisc_spark.core.sampling import Sampling
from idisc_spark.core.students import UNLABELLED, Students
from idisc_spark.core.weighting import Weighting

from .cohorts import Cohorts, read_cohorts
from .pass_counts import PASS_COUNTS, PassCounts, cohort_name

# A row's `kind` says what its payload is: a pickled `ClassSum`, pickled `Students`, or `PassCounts` as JSON.
# Its `index` is the class sum's row number, and for the other kinds only spreads them over the tasks.
CLASS_SUM, SAMPLE = "class sum", "sample"
RESULT_SCHEMA = pa.schema([("kind", pa.string()), ("index", pa.int64()), ("payload", pa.binary())])


class ClassSum(NamedTuple):
    """Some students' weighted tensors, summed. They are of one class and one hash bucket.

    `cells` are the flat indices of the sum's non-zero `values`, and `weight` is the students' summed weight.
    """

    cells: np.ndarray
    values: np.ndarray
    weight: float


@dataclass(frozen=True)
class SummingTask:
    """What `sum_and_sample` needs on an executor."""

    grid: Grid
    transform: str
    weighting: Weighting
    sampling: Sampling
    norms: Norms | None
    as_of: float
    lag: float | None
    most_nonzeros: int
    """When a task's class sums pass this size, it sends them on and starts again."""


def sum_and_sample(broadcast: Any, buckets: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield a task's class sums, sample and counts as RESULT_SCHEMA rows. `broadcast` is a `SummingTask`."""
    task: SummingTask = broadcast.value
    pass_counts = PassCounts()
    hash_buckets = bucket_count(task.grid.size)
    sums = csr_array((2 * hash_buckets, task.grid.size))
    weights = np.zeros(2 * hash_buckets)
    for cohorts in read_cohorts(buckets, task.grid, pass_counts):
        students = _with_sound_feed(cohorts, task, pass_counts)
        labelled = students.where(students.is_labelled)
        more_sums, more_weights = task.weighting.class_sums(labelled, task.transform, hash_buckets)
        sums, weights = sums + more_sums, weights + more_weights
        if sums.nnz > task.most_nonzeros:
            yield from _class_sum_rows(sums, weights)
            sums, weights = csr_array(sums.shape), np.zeros_like(weights)
        sample = task.sampling.draw(students)
        if len(sample):
            yield _row(SAMPLE, int(sample.person[0]), pickle.dumps(sample))
    yield from _class_sum_rows(sums, weights)
    yield _row(PASS_COUNTS, 0, pass_counts.to_json().encode())


def count_labelled(
    cohorts: Cohorts, elapsed: np.ndarray, lacks_data: np.ndarray, pass_counts: PassCounts
) -> None:
    """Count the labelled students by class, or by cohort where the mask `lacks_data` is true."""
    students = cohorts.students
    has_begun = np.minimum(students.windows.periods_enrolled, elapsed) > 0
    pass_counts.count_idle(students, elapsed, students.is_labelled & has_begun, idle_share=1.0)
    pass_counts.classes.update(Counter(students.label[students.is_labelled & ~lacks_data].tolist()))
    left_out = np.flatnonzero(students.is_labelled & lacks_data)
    for index in rows_by_group(students.part[left_out]):
        pass_counts.no_data[cohort_name(students, left_out[index[0]])] += len(index)


def merge_class_sums(cells: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Add up each run of class sums that have one index, and pass the other rows on.

    Sorting the rows makes the runs long, but the result is right without it.
    """
    rows = (batch.slice(row, 1).to_pylist()[0] for batch in batches for row in range(len(batch)))
    for (kind, index), run in groupby(rows, key=lambda row: (row["kind"], row["index"])):
        if kind != CLASS_SUM:
            yield from (_row(kind, index, row["payload"]) for row in run)
            continue
        total = np.zeros(cells)
        total_weight = 0.0
        for row in run:
            class_sum: ClassSum = pickle.loads(row["payload"])
            total[class_sum.cells] += class_sum.values
            total_weight += class_sum.weight
        filled = np.flatnonzero(total).astype(np.int32)
        yield _row(CLASS_SUM, index, pickle.dumps(ClassSum(filled, total[filled], total_weight)))


def _with_sound_feed(cohorts: Cohorts, task: SummingTask, pass_counts: PassCounts) -> Students:
    """Count the students, and take the label from those whose feed is broken.

    A student is then taken as enrolled only for the periods whose events are known, and so is a classmate
    only in those.
    """
    students = cohorts.students
    elapsed = students.windows.periods_complete(task.as_of)
    is_broken = judge_feed(students, elapsed, task.grid, task.norms, task.lag).broken
    count_labelled(cohorts, elapsed, is_broken, pass_counts)
    periods_known = np.where(is_broken, 0, np.minimum(students.windows.periods_enrolled, elapsed))
    windows = replace(students.windows, periods_enrolled=periods_known)
    return replace(students, label=np.where(is_broken, UNLABELLED, students.label), windows=windows)


def _class_sum_rows(sums: csr_array, weights: np.ndarray) -> Iterator[pa.RecordBatch]:
    """Yield a CLASS_SUM row for each row of `sums` that has weight. Its index is 2 × bucket + label."""
    for index in np.flatnonzero(weights).tolist():
        entries = slice(sums.indptr[index], sums.indptr[index + 1])
        class_sum = ClassSum(sums.indices[entries], sums.data[entries], weights[index])
        yield _row(CLASS_SUM, index, pickle.dumps(class_sum))


def _row(kind: str, index: int, payload: bytes) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"kind": [kind], "index": [index], "payload": [payload]}, RESULT_SCHEMA)
