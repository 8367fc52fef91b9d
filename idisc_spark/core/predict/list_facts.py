"""The facts that an advisor's list states of a student, beside those of their classmates."""

from typing import NamedTuple

import numpy as np

from idisc_spark.core.student_tensors import row_range
from idisc_spark.core.students import Students, chunk_rows
from idisc_spark.thresholds import FEWEST_PEOPLE

from .activity import events_by_period
from .head import Horizon
from .reasons import NO_TOPIC, Explanation, Reasons


class ListFacts(NamedTuple):
    """Facts of scored students who have had the same periods. A mean is over those of the student's cohort.

    It is NaN where they are so few that it would tell of one of them.
    """

    topics: np.ndarray
    """Of shape (students, LISTED_REASONS): indices of the topics that raise the risk most, or NO_TOPIC."""
    amounts: np.ndarray
    mean_amounts: np.ndarray
    """The student's figure for each of those topics, and the mean figure."""
    mean_probability: np.ndarray
    by_period: np.ndarray
    mean_by_period: np.ndarray
    """Of shape (students, periods): the events in each period, and their mean."""


def list_facts(
    students: Students, periods: int, horizon: Horizon, reasons: Reasons, explanation: Explanation
) -> ListFacts:
    """Work out the facts for the students of an `explanation`, whose counts hold `periods` periods."""
    grid = reasons.features.grid
    cohort = np.unique(students.part, return_inverse=True)[1]
    chunks = [row_range(students.counts, rows) for rows in chunk_rows(students.counts, periods)]

    amounts = explanation.amounts.copy()
    for index, topic in enumerate(reasons.topics):
        if topic.named_cells is not None:
            amounts[:, index] = np.concatenate(
                [topic.named_cells.project(chunk, grid)[:, 0] for chunk in chunks]
            )
    mean_amounts = _cohort_means(amounts, cohort)

    topics = reasons.largest_risks(explanation)
    amounts = np.take_along_axis(amounts, topics, axis=1)
    mean_amounts = np.take_along_axis(mean_amounts, topics, axis=1)
    # The head compares logarithms, so now and then the plain figures would read as good news.
    directions = reasons.risk_directions(horizon)[topics]
    reads_as_good_news = (directions != 0) & ((amounts - mean_amounts) * directions <= 0)

    by_period = np.concatenate(
        [events_by_period(chunk, grid, periods).astype(np.float32) for chunk in chunks]
    )
    return ListFacts(
        topics=np.where(reads_as_good_news, NO_TOPIC, topics),
        amounts=amounts,
        mean_amounts=mean_amounts,
        mean_probability=_cohort_means(explanation.probability[:, None], cohort)[:, 0],
        by_period=by_period,
        mean_by_period=_cohort_means(by_period, cohort),
    )


def _cohort_means(figures: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """Replace each of the `figures`, of shape (students, any), by its mean in the student's cohort.

    NaN figures are left out, and a mean of too few students is NaN.
    """
    means = np.empty_like(figures)
    for column, values in enumerate(figures.T):
        is_known = ~np.isnan(values)
        sizes = np.bincount(cohort, is_known)
        sums = np.bincount(cohort, np.where(is_known, values, 0))
        means[:, column] = (sums / np.where(sizes >= FEWEST_PEOPLE, sizes, np.nan))[cohort]
    return means
