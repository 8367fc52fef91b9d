"""Outcomes counted by slice, head and fine bin of the log-odds, which is all that the metrics need."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from idisc_spark.core.students import Students

from .metrics import probability_metrics

BIN_WIDTH = 0.002
# A slicing is a way to divide students, such as "horizon" or "cohort", and a slice is one of its values.
SLICE_COLUMNS = ["slicing", "slice", "head"]
BIN_COLUMNS = ["bin", "positives", "students"]
OUTCOME_SCHEMA = pa.schema(
    [(name, pa.string()) for name in SLICE_COLUMNS] + [(name, pa.int64()) for name in BIN_COLUMNS]
)


class JudgedSlice(NamedTuple):
    """One head's figures on one slice of the students, such as the slice "4" of the slicing "horizon"."""

    slicing: str
    slice: str
    head: str
    figures: dict[str, Any]
    """What `judge_bins` gives."""


def count_outcomes(
    students: Students,
    rows: np.ndarray,
    log_odds: dict[str, np.ndarray],
    horizon: int | None,
    cohorts: list[str],
) -> pa.Table:
    """Count the outcomes of the students in `rows`, whose `log_odds` are by head, as an OUTCOME_SCHEMA table.

    With a `horizon`, they are counted in its slice. With None, they are counted in the slicings "overall",
    "cohort" (for the named `cohorts` only), and "by0", "by1" and so on, one for each of `students.by`.
    """
    if horizon is not None:
        slices = {"horizon": pa.repeat(str(horizon), len(rows))}
    else:
        has_a_slice = set(cohorts)
        cohort_slices = [name if name in has_a_slice else None for name in students.cohort[rows]]
        slices = {"overall": pa.repeat("", len(rows)), "cohort": pa.array(cohort_slices, pa.string())}
        slices |= {
            f"by{index}": pa.array(texts[rows], pa.string()) for index, texts in enumerate(students.by)
        }

    labels = students.label[rows]
    tables = [OUTCOME_SCHEMA.empty_table()]
    for head, values in log_odds.items():
        bins = np.rint(values / BIN_WIDTH).astype(int)
        for slicing, names in slices.items():
            outcomes = pa.table({"slice": names, "bin": bins, "label": labels}).drop_null()
            grouped = outcomes.group_by(["slice", "bin"], use_threads=False)
            counts = grouped.aggregate([("label", "sum"), ("label", "count")])
            slice_columns = [pa.repeat(slicing, len(counts)), counts["slice"], pa.repeat(head, len(counts))]
            bin_columns = [counts["bin"], counts["label_sum"], counts["label_count"]]
            tables.append(pa.table(slice_columns + bin_columns, schema=OUTCOME_SCHEMA))
    return pa.concat_tables(tables)


def judge_slices(counts: pa.Table) -> Iterator[JudgedSlice]:
    """Work out the metrics of each slice and head in an OUTCOME_SCHEMA table."""
    grouped = counts.group_by(SLICE_COLUMNS, use_threads=False)
    slices = grouped.aggregate([(name, "list") for name in BIN_COLUMNS])
    for row in range(len(slices)):
        names = [slices[name][row].as_py() for name in SLICE_COLUMNS]
        bins = [slices[f"{name}_list"][row].values.to_numpy() for name in BIN_COLUMNS]
        yield JudgedSlice(names[0], names[1], names[2], judge_bins(*bins))


def judge_bins(bins: np.ndarray, positives: np.ndarray, students: np.ndarray) -> dict[str, Any]:
    """Work out one head's `metrics` on one slice, beside the slice's `students` and `positives`.

    A bin's number times BIN_WIDTH is its log-odds. `positives` and `students` are the counts in each bin.
    """
    metrics = probability_metrics(expit(bins * BIN_WIDTH), positives, students - positives)
    return {"students": int(students.sum()), "positives": int(positives.sum()), "metrics": metrics}
