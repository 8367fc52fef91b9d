"""The facts that an advisor's list states of a student, beside those of their classmates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from idisc_spark.core.student_tensors import row_range
from idisc_spark.core.students import Students, chunk_rows
from idisc_spark.thresholds import FEWEST_PEOPLE

from .activity import events_by_period
from .head import Horizon
from .reasons import NO_TOPIC, Explanation, Reasons


class ListFacts(NamedTuple):
    """What a list says of some scored students, who have all had the same periods.

    Each array has a row for each student. A mean is over those of these students who share the student's
    `part`, the student included. It is NaN where they are so few that it would tell of one of them.
    """

    topics: np.ndarray
    """Of shape (students, LISTED_REASONS): indices of the topics that raise the risk most, or NO_TOPIC."""
    amounts: np.ndarray
    mean_amounts: np.ndarray
    """The student's figure for each of those topics, and the mean figure."""
    mean_probability: np.ndarray
    """Of shape (students,): the mean probability of the positive class."""
    by_period: np.ndarray
    mean_by_period: np.ndarray
    """Of shape (students, periods): the events in each period, and their mean."""


def list_facts(
    students: Students, periods: int, horizon: Horizon, reasons: Reasons, explanation: Explanation
) -> Iterator[tuple[slice, ListFacts]]:
    """Work out the facts for the students of an `explanation`, whose counts hold `periods` periods.

    They are yielded for one run of rows at a time, as events by period can take much memory.
    """
    grid = reasons.features.grid
    _, cohort, sizes = np.unique(students.part, return_inverse=True, return_counts=True)
    chunks = list(chunk_rows(students.counts, periods))

    amounts = explanation.amounts.copy()
    period_sums = np.zeros((len(sizes), periods))
    for rows in chunks:
        counts = row_range(students.counts, rows)
        np.add.at(period_sums, cohort[rows], events_by_period(counts, grid, periods))
        for index, topic in enumerate(reasons.topics):
            if topic.named_cells is not None:
                amounts[rows, index] = topic.named_cells.project(counts, grid)[:, 0]
    period_means = (period_sums / _if_anonymous(sizes)[:, None]).astype(np.float32)
    mean_amounts = np.column_stack([_cohort_means(values, cohort) for values in amounts.T])
    mean_probability = _cohort_means(explanation.probability, cohort)

    topics = reasons.largest_risks(explanation)
    amounts = np.take_along_axis(amounts, topics, axis=1)
    mean_amounts = np.take_along_axis(mean_amounts, topics, axis=1)
    # The head compares logarithms, so now and then the plain figures would read as good news.
    directions = reasons.risk_directions(horizon)[topics]
    topics[(directions != 0) & ((amounts - mean_amounts) * directions <= 0)] = NO_TOPIC

    for rows in chunks:
        by_period = events_by_period(row_range(students.counts, rows), grid, periods).astype(np.float32)
        means = mean_amounts[rows], mean_probability[rows]
        yield rows, ListFacts(topics[rows], amounts[rows], *means, by_period, period_means[cohort[rows]])


def _cohort_means(values: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Give each student the mean of the `values` in their part, which `cohort` numbers from 0.

    NaN values are left out, and the mean is NaN where too few remain to be anonymous.
    """
    is_known = ~np.isnan(values)
    sums = np.bincount(cohort, np.where(is_known, values, 0))
    return (sums / _if_anonymous(np.bincount(cohort, is_known)))[cohort]


def _if_anonymous(sizes: np.ndarray) -> np.ndarray:
    """Replace by NaN each number of students that is too small for their mean to be shown."""
    return np.where(sizes >= FEWEST_PEOPLE, sizes, np.nan)
