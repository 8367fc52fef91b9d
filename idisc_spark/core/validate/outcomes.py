"""Outcomes counted by slice, head and fine bin of the log-odds, which is all that the metrics need.

Two other kinds of row travel with those counts, as they are summed over tasks in the same way:

- With a head such as "people of model", each bin is one of that head's `Witnesses` in the slice: the hash of
  a person, followed by _BIN_BITS bits for their bin.
- In the slicings "term0", "term1" and so on, the head is a measure of `groups.prediction_sums`. The bins
  number each horizon's `groups.SUMS`, and `positives` holds them.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from idisc_spark.core.students import Students
from idisc_spark.thresholds import FEWEST_PEOPLE

from .anonymity import INCLUDES_OTHERS, host_of_the_few, last_people
from .groups import SUMS, prediction_sums
from .metrics import CALIBRATION_BANDS, Witnesses, calibration_band, probability_metrics

BIN_WIDTH = 0.002
HEADS = ("model", "patterns", "summaries")
_PEOPLE_OF = "people of "
_BIN_BITS = 16
# A slicing is a way to divide students, such as "horizon" or "cohort", and a slice is one of its values.
SLICE_COLUMNS = ["slicing", "slice", "head"]
BIN_COLUMNS = ["bin", "positives", "students"]
OUTCOME_SCHEMA = pa.schema(
    [(name, pa.string()) for name in SLICE_COLUMNS]
    + [("bin", pa.int64()), ("positives", pa.float64()), ("students", pa.int64())]
)

_Counts = dict[str, list[np.ndarray]]
"""One slice's BIN_COLUMNS by head. A bin's number times BIN_WIDTH is its log-odds."""


class JudgedSlice(NamedTuple):
    """One head's figures on one slice of the students, such as the slice "4" of the slicing "horizon"."""

    slicing: str
    slice: str
    head: str
    figures: dict[str, Any]
    """The slice's `students` and `positives` and the head's `metrics`; for other heads, `bins` and `sums`."""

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
    "cohort", and "by0", "by1" and so on, one for each of `students.by`. The students of all but the named
    `cohorts` share a slice whose name is null.
    """
    tables = [OUTCOME_SCHEMA.empty_table()]
    if not len(rows):
        return tables[0]
    labels, people = students.label[rows], students.likely_person[rows]
    groups = [pa.array(texts[rows], pa.string()).dictionary_encode() for texts in students.by]
    if horizon is not None:
        slices = {"horizon": _one_slice(str(horizon), len(rows))}
        for index, names in enumerate(groups):
            probabilities = expit(log_odds["model"].astype(float))
            measures = prediction_sums(
                students.part[rows], names.indices.to_numpy(), labels, probabilities, people
            )
            for measure, sums in measures.items():
                group, field = np.divmod(np.arange(sums.size), len(SUMS))
                bins = len(SUMS) * horizon + field
                tables.append(
                    _table(f"term{index}", names.dictionary.take(group), measure, bins, sums.ravel())
                )
    else:
        slices = {"overall": _one_slice("", len(rows))}
        slices |= {f"by{index}": names for index, names in enumerate(groups)}
        if has_a_slice := set(cohorts):
            cohort_slices = [name if name in has_a_slice else None for name in students.cohort[rows]]
            slices["cohort"] = pa.array(cohort_slices, pa.string()).dictionary_encode(null_encoding="encode")

    for slicing, names in slices.items():
        numbers = names.indices.to_numpy()
        for head, values in log_odds.items():
            bins = np.rint(values / BIN_WIDTH).astype(int)
            outcomes = pa.table({"slice": numbers, "bin": bins, "label": labels})
            grouped = outcomes.group_by(["slice", "bin"], use_threads=False)
            counts = grouped.aggregate([("label", "sum"), ("label", "count")])
            bin_columns = counts["bin"], counts["label_sum"], counts["label_count"]
            tables.append(_table(slicing, names.dictionary.take(counts["slice"]), head, *bin_columns))
            their_slices, witnesses = _pack_witnesses(numbers, bins, people)
            their_names = names.dictionary.take(their_slices)
            tables.append(_table(slicing, their_names, _PEOPLE_OF + head, witnesses, 0.0 * witnesses))
    return pa.concat_tables(tables)


def judge_slices(counts: pa.Table) -> Iterator[JudgedSlice]:
    """Work out the figures of each slice and head in an OUTCOME_SCHEMA table that has each bin once.

    A slice of too few people has no figures. If all such slices of a slicing hold only a few people, they are
    counted in its largest slice, whose figures then have the key INCLUDES_OTHERS.
    """
    grouped = counts.group_by(SLICE_COLUMNS, use_threads=False)
    slices = grouped.aggregate([(name, "list") for name in BIN_COLUMNS])
    return _judge_listed(
        [slices.rename_columns([name.removesuffix("_list") for name in slices.column_names])]
    )


def judge_collected_slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Do as `judge_slices` for rows whose BIN_COLUMNS are lists, and give each one's `figures` as JSON.

    It runs on the executors, so the driver gets no bins. The batches must hold whole slicings.
    """
    for judged in _judge_listed(batches):
        yield pa.RecordBatch.from_pylist([judged._asdict() | {"figures": json.dumps(judged.figures)}])


def _judge_listed(batches: Iterable[pa.Table | pa.RecordBatch]) -> Iterator[JudgedSlice]:
    """Work out the figures of some whole slicings, from a row for each slice and head with lists of bins."""
    slicings: dict[str, dict[str | None, _Counts]] = defaultdict(lambda: defaultdict(dict))
    for batch in batches:
        for row in range(len(batch)):
            slicing, name, head = (batch[column][row].as_py() for column in SLICE_COLUMNS)
            columns = [batch[column][row].values.to_numpy() for column in BIN_COLUMNS]
            if head.removeprefix(_PEOPLE_OF) in HEADS:
                slicings[slicing][name][head] = columns
            else:
                figures = {"bins": columns[0].tolist(), "sums": columns[1].tolist()}
                yield JudgedSlice(slicing, name, head, figures)
    for slicing, slices in slicings.items():
        yield from _judge_slicing(slicing, slices)


def _judge_slicing(slicing: str, slices: dict[str | None, _Counts]) -> Iterator[JudgedSlice]:
    """Work out each head's figures on the slices of one slicing that have a name and enough people."""
    people = {name: set(_witnesses([counts], "model").person.tolist()) for name, counts in slices.items()}
    sizes = {
        name: int(counts["model"][2].sum())
        for name, counts in slices.items()
        if name is not None and len(people[name]) >= FEWEST_PEOPLE
    }
    left_out = [name for name in slices if name not in sizes]
    host = host_of_the_few(sizes, len({person for name in left_out for person in people[name]}))
    for name in sizes:
        members = [slices[member] for member in ([name, *left_out] if name == host else [name])]
        for head in (head for head in HEADS if head in slices[name]):
            bins, positives, students = map(np.concatenate, zip(*(one[head] for one in members), strict=True))
            figures: dict[str, Any] = {"students": int(students.sum()), "positives": int(positives.sum())}
            figures["metrics"] = probability_metrics(
                expit(bins * BIN_WIDTH), positives, students - positives, _witnesses(members, head)
            )
            yield JudgedSlice(
                slicing, name, head, figures | ({INCLUDES_OTHERS: True} if name == host else {})
            )


def _one_slice(name: str, students: int) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(np.zeros(students, np.int32), [name])


def _table(slicing: str, names: Any, head: str, bins: Any, sums: Any, students: Any = None) -> pa.Table:
    """Make OUTCOME_SCHEMA rows for one slicing and head. The other arguments have an entry for each row."""
    size = len(bins)
    students = np.zeros(size, int) if students is None else students
    columns = [pa.repeat(slicing, size), names, pa.repeat(head, size), bins, sums, students]
    return pa.table(columns, names=OUTCOME_SCHEMA.names).cast(OUTCOME_SCHEMA)


def _pack_witnesses(
    slices: np.ndarray, bins: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pick each slice's `Witnesses`, and return their slices, and each one's person and bin as one number.

    The arguments are (students,), and slices are numbered from 0.
    """
    half_range = 2 ** (_BIN_BITS - 1)
    offset_bins = (bins.clip(-half_range, half_range - 1) + half_range).astype(np.uint16)
    rising = np.argsort(offset_bins, kind="stable")
    slice_and_band = CALIBRATION_BANDS * slices + calibration_band(expit(bins * BIN_WIDTH))
    rows = rising[last_people(slice_and_band[rising], people[rising])]
    return slices[rows], people[rows].astype(np.int64) << _BIN_BITS | offset_bins[rows]


def _witnesses(slices: list[_Counts], head: str) -> Witnesses:
    """Unpack one head's witnesses in some slices, from what `_pack_witnesses` made."""
    packed = np.concatenate([counts[_PEOPLE_OF + head][0] for counts in slices])
    people, offset_bins = np.divmod(packed, 2**_BIN_BITS)
    return Witnesses(expit((offset_bins - 2 ** (_BIN_BITS - 1)) * BIN_WIDTH), people)
