"""Outcomes counted by slice, head and fine bin of the log-odds, which is all that the metrics need.

Two other kinds of row travel with those counts, as they are summed over tasks in the same way:

- With the head PEOPLE, each bin is the hash of a person in the slice. There are only enough of them to tell
  whether the slice has `FEWEST_PEOPLE`.
- In the slicings "term0", "term1" and so on, the head is a measure of `groups.prediction_sums`. The bins
  number each horizon's `groups.SUMS`, and `positives` holds them.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from idisc_spark.core.students import Students
from idisc_spark.thresholds import FEWEST_PEOPLE

from .groups import SUMS, prediction_sums
from .metrics import probability_metrics

BIN_WIDTH = 0.002
HEADS = ("model", "patterns", "summaries")
PEOPLE = "people"
# A slicing is a way to divide students, such as "horizon" or "cohort", and a slice is one of its values.
SLICE_COLUMNS = ["slicing", "slice", "head"]
BIN_COLUMNS = ["bin", "positives", "students"]
OUTCOME_SCHEMA = pa.schema(
    [(name, pa.string()) for name in SLICE_COLUMNS]
    + [("bin", pa.int64()), ("positives", pa.float64()), ("students", pa.int64())]
)


class JudgedSlice(NamedTuple):
    """One head's figures on one slice of the students, such as the slice "4" of the slicing "horizon"."""

    slicing: str
    slice: str
    head: str
    figures: dict[str, Any]
    """What `judge_bins` gives or, for the other kinds of row, their `bins` and `sums`."""

    def sums_by_night(self) -> np.ndarray:
        """Return the `groups.SUMS` of a slice of "term0" or the like, as (nights, SUMS)."""
        return np.array(self.figures["sums"])[np.argsort(self.figures["bins"])].reshape(-1, len(SUMS))


def count_outcomes(
    students: Students,
    rows: np.ndarray,
    log_odds: dict[str, np.ndarray],
    horizon: int | None,
    cohorts: list[str],
) -> pa.Table:
    """Count the outcomes of the students in `rows`, whose `log_odds` are by head, as an OUTCOME_SCHEMA table.

    With a `horizon`, they are counted in its slice, and each group of `students.by` is compared with its
    classmates, so the rows must be whole cohorts. With None, they are counted in the slicings "overall",
    "cohort" (for the named `cohorts` only), and "by0", "by1" and so on, one for each of `students.by`.
    """
    tables = [OUTCOME_SCHEMA.empty_table()]
    if not len(rows):
        return tables[0]
    labels = students.label[rows]
    groups = [pa.array(texts[rows], pa.string()).dictionary_encode() for texts in students.by]
    if horizon is not None:
        slices = {"horizon": _one_slice(str(horizon), len(rows))}
        for index, names in enumerate(groups):
            probabilities = expit(log_odds["model"].astype(float))
            measures = prediction_sums(students.part[rows], names.indices.to_numpy(), labels, probabilities)
            for measure, sums in measures.items():
                group, field = np.divmod(np.arange(sums.size), len(SUMS))
                bins = len(SUMS) * horizon + field
                tables.append(
                    _table(f"term{index}", names.dictionary.take(group), measure, bins, sums.ravel())
                )
    else:
        has_a_slice = set(cohorts)
        cohort_slices = [name if name in has_a_slice else None for name in students.cohort[rows]]
        slices = {
            "overall": _one_slice("", len(rows)),
            "cohort": pa.array(cohort_slices, pa.string()).dictionary_encode(),
        }
        slices |= {f"by{index}": names for index, names in enumerate(groups)}

    for slicing, names in slices.items():
        numbers = names.indices.fill_null(-1).to_numpy()
        is_sliced = numbers >= 0
        numbers = numbers[is_sliced]
        for head, values in log_odds.items():
            bins = np.rint(values[is_sliced] / BIN_WIDTH).astype(int)
            outcomes = pa.table({"slice": numbers, "bin": bins, "label": labels[is_sliced]})
            grouped = outcomes.group_by(["slice", "bin"], use_threads=False)
            counts = grouped.aggregate([("label", "sum"), ("label", "count")])
            bin_columns = counts["bin"], counts["label_sum"], counts["label_count"]
            tables.append(_table(slicing, names.dictionary.take(counts["slice"]), head, *bin_columns))
        slice_numbers, people = _first_people(numbers, students.likely_person[rows][is_sliced])
        tables.append(_table(slicing, names.dictionary.take(slice_numbers), PEOPLE, people, 0.0 * people))
    return pa.concat_tables(tables)


def judge_slices(counts: pa.Table) -> Iterator[JudgedSlice]:
    """Work out the figures of each slice and head in an OUTCOME_SCHEMA table that has each bin once."""
    grouped = counts.group_by(SLICE_COLUMNS, use_threads=False)
    slices = grouped.aggregate([(name, "list") for name in BIN_COLUMNS])
    return _judge_listed(slices.rename_columns([name.removesuffix("_list") for name in slices.column_names]))


def judge_collected_slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Replace each slice's lists of bins and counts by its `figures` as JSON, so the driver gets no bins."""
    for batch in batches:
        figures = pa.array([json.dumps(judged.figures) for judged in _judge_listed(batch)], pa.string())
        columns = {name: batch[name] for name in SLICE_COLUMNS}
        yield pa.RecordBatch.from_pydict(columns | {"figures": figures})


def judge_bins(bins: np.ndarray, positives: np.ndarray, students: np.ndarray) -> dict[str, Any]:
    """Work out one head's `metrics` on one slice, beside the slice's `students` and `positives`.

    A bin's number times BIN_WIDTH is its log-odds. `positives` and `students` are the counts in each bin.
    """
    metrics = probability_metrics(expit(bins * BIN_WIDTH), positives, students - positives)
    return {"students": int(students.sum()), "positives": int(positives.sum()), "metrics": metrics}


def _judge_listed(slices: pa.Table | pa.RecordBatch) -> Iterator[JudgedSlice]:
    """Work out the figures of each row of `slices`, whose BIN_COLUMNS are lists."""
    for row in range(len(slices)):
        slicing, name, head = (slices[column][row].as_py() for column in SLICE_COLUMNS)
        bins, positives, students = (slices[column][row].values.to_numpy() for column in BIN_COLUMNS)
        if head in HEADS:
            figures = judge_bins(bins, positives, students)
        else:
            figures = {"bins": bins.tolist(), "sums": positives.tolist()}
        yield JudgedSlice(slicing, name, head, figures)


def _one_slice(name: str, students: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(students, np.int32), [name])


def _table(slicing: str, names: Any, head: str, bins: Any, sums: Any, students: Any = None) -> pa.Table:
    """Make OUTCOME_SCHEMA rows for one slicing and head. The other arguments have an entry for each row."""
    size = len(bins)
    students = np.zeros(size, int) if students is None else students
    columns = [pa.repeat(slicing, size), names, pa.repeat(head, size), bins, sums, students]
    return pa.table(columns, names=OUTCOME_SCHEMA.names).cast(OUTCOME_SCHEMA)


def _first_people(slices: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick up to `FEWEST_PEOPLE` different people of each slice, and return their slices and their hashes.

    Both arguments are (students,), and slices are numbered from 0. This needs no sort, as counting all would.
    """
    picked_slices, picked_people = [], []
    for _ in range(FEWEST_PEOPLE):
        with_people = np.flatnonzero(np.bincount(slices))
        one_of_slice = np.zeros(slices.max(initial=0) + 1, np.int64)
        one_of_slice[slices] = people
        picked_slices.append(with_people)
        picked_people.append(one_of_slice[with_people])
        is_another = people != one_of_slice[slices]
        slices, people = slices[is_another], people[is_another]
    return np.concatenate(picked_slices), np.concatenate(picked_people)
