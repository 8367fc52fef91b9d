"""How each group of `--by` fares beside the other students of its courses, over a whole term.

Groups take different courses, and courses differ in how well they are predicted, so a gap between pooled
figures is often one between courses. Here each figure is compared within a course, and then averaged.

A cell is the students of one group in one course. The comparison needs only the four SUMS of each group on
each night, which add up over courses, so executors can work them out.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from idisc_spark.thresholds import FAMILY_WISE_ERROR_RATE, FEWEST_PEOPLE

from .anonymity import last_people
from .metrics import Z_95

SUMS = ("weight", "weighted value", "weighted value of the others", "weighted variance")

# A group's weight is at most its own number of students, and at most the others'. A comparison with less
# would rest on a handful of students.
SMALLEST_COMPARED_WEIGHT = 10
# An AUC's variance by chance is this, times 1 / positives + 1 / negatives. A higher AUC has less.
_AUC_VARIANCE = 1 / 12


def prediction_sums(
    courses: np.ndarray, groups: np.ndarray, labels: np.ndarray, probabilities: np.ndarray, people: np.ndarray
) -> dict[str, np.ndarray]:
    """Compare one night's predictions for each group with its classmates', and return (groups, SUMS).

    Each array is (students,), and `groups` are numbered from 0. The result has two measures: "auc", and
    "excess", which is the mean probability less the actual rate.
    """
    group_count = groups.max() + 1
    course_numbers = np.unique(courses, return_inverse=True)[1]
    keys, cells = np.unique(course_numbers * group_count + groups, return_inverse=True)
    cell_courses, cell_groups = np.divmod(keys, group_count)

    students = np.bincount(cells)
    positives = np.bincount(cells, labels)
    pairs = positives * (students - positives)
    aucs = _pairs_in_order(cells, labels, probabilities) / np.maximum(pairs, 1)
    excesses = (np.bincount(cells, probabilities) - positives) / students
    variances = _binomial_variances(cell_courses, positives, students)
    are_others = _may_be_others(cell_courses, np.bincount(cells[last_people(cells, people)]))
    return {
        "auc": _sums(cell_courses, cell_groups, aucs, pairs / students, _AUC_VARIANCE, are_others),
        "excess": _sums(cell_courses, cell_groups, excesses, students, variances, are_others),
    }


def share_sums(courses: np.ndarray, groups: np.ndarray, parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Compare each group's share, `parts` of `wholes`, with its classmates', and return (groups, SUMS).

    Each array is (cells,). Courses and groups are numbered from 0.
    """
    variances = _binomial_variances(courses, parts, wholes)
    return _sums(courses, groups, parts / np.maximum(wholes, 1), wholes, variances)


def judge_gaps(sums_by_group: dict[str, dict[str, np.ndarray]]) -> dict[str, dict[str, Any]]:
    """Turn the sums of each group and measure, (nights, SUMS), into the figures of the evaluation file.

    A measure is None where too few of the group share a course with other students. A gap `is_clear` if it
    stands after allowing for how many are tested. One group alone is compared with nothing, as its
    classmates are then those of the groups that are too small to show.
    """
    group_count = len(sums_by_group)
    if group_count < 2:
        return {}
    comparisons = 1 if group_count == 2 else group_count  # Two groups are each other's classmates.
    judged = {}
    for group, measures in sorted(sums_by_group.items()):
        critical_z = ndtri(1 - FAMILY_WISE_ERROR_RATE / (2 * comparisons * len(measures)))
        judged[group] = {name: _judge_gap(sums, critical_z) for name, sums in sorted(measures.items())}
    return judged


def _judge_gap(sums: np.ndarray, critical_z: float) -> dict[str, Any] | None:
    """Average one measure of one group over the nights of `sums`, (nights, SUMS)."""
    weights, values, others, variances = sums.T
    if weights.max() < SMALLEST_COMPARED_WEIGHT:
        return None
    value, of_others = float(values.sum() / weights.sum()), float(others.sum() / weights.sum())
    gap = value - of_others
    # The same students are judged on every night, so the nights' errors are added as if they all agreed.
    standard_error = float(np.sqrt(variances).sum() / weights.sum())
    return {
        "value": value,
        "others": of_others,
        "gap": gap,
        "gap_interval": [gap - Z_95 * standard_error, gap + Z_95 * standard_error],
        "is_clear": bool(abs(gap) > max(critical_z * standard_error, 1e-9)),
    }


def _may_be_others(courses: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Tell which cells count among the others of their course. Each array is (cells,).

    Where two large cells share a course with only a few more people, one's others less the other's own value
    would be those few. So they are left out there.
    """
    is_large = people >= FEWEST_PEOPLE
    has_only_a_few_more = np.bincount(courses, people * ~is_large) < FEWEST_PEOPLE
    gives_them_away = has_only_a_few_more & (np.bincount(courses, is_large) >= 2)
    return is_large | ~gives_them_away[courses]


def _sums(
    courses: np.ndarray,
    groups: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
    variances: np.ndarray | float,
    are_others: np.ndarray | bool = True,
) -> np.ndarray:
    """Set each cell's value beside the mean of its course's other cells, and sum by group: (groups, SUMS).

    Each array is (cells,). A value's variance is `variances` / `sizes`. The weights are Mantel and
    Haenszel's, so a cell that is alone in its course has none. Only cells that `are_others` enter a mean.
    """
    sizes_as_others = sizes * are_others
    other_sizes = (np.bincount(courses, sizes_as_others)[courses] - sizes_as_others).round(9)
    other_totals = np.bincount(courses, sizes_as_others * values)[courses] - sizes_as_others * values
    others = other_totals / np.where(other_sizes > 0, other_sizes, 1)
    weights = sizes * other_sizes / np.where(other_sizes > 0, sizes + other_sizes, 1)
    return np.column_stack([np.bincount(groups, weights * term) for term in (1, values, others, variances)])


def _binomial_variances(courses: np.ndarray, parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Return, for each cell, the variance of one student at the share that the cell's whole course has."""
    sizes = np.bincount(courses, wholes)
    totals = np.bincount(courses, parts)
    return (totals * (sizes - totals) / np.maximum(sizes * (sizes - 1), 1))[courses]


def _pairs_in_order(cells: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Count each cell's pairs in which a positive student ranks above a negative one. A tie counts half."""
    ranks = np.unique(probabilities.round(12), return_inverse=True)[1]
    keys = cells * len(cells) + ranks
    negative_keys = np.sort(keys[labels == 0])
    in_earlier_cells = np.searchsorted(negative_keys, cells * len(cells))
    below = (np.searchsorted(negative_keys, keys) + np.searchsorted(negative_keys, keys, side="right")) / 2
    return np.bincount(cells, labels * (below - in_earlier_cells))
