"""The figures that an advisor's list states of a student, beside those of their classmates.

Here a student's classmates are the other scored students of their part who are at the same point.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.student_tensors import row_range
from idisc_spark.core.students import Students, chunk_rows
from idisc_spark.thresholds import FEWEST_PEOPLE

from .activity import events_by_period
from .head import Horizon
from .reasons import Explanation, Reasons
from .topics import Topic

LISTED_REASONS = 3
NO_TOPIC = -1
_LISTED_BACKGROUND = 2
# In log-odds: less than this moves a probability by under a point.
_WORTH_LISTING = 0.04
# A figure does not set a student apart unless this share of their classmates have a safer one.
FEWEST_SAFER_CLASSMATES = 0.1
# A sentence cannot name more of a category's values than this, so it then counts them all.
_MOST_NAMED_VALUES = 4
# Sums of weights that differ only by the order of adding are equal to this many decimals.
_DECIMALS = 6


class Risks(NamedTuple):
    """What raises some students' risk. Each array has a row for each student, and a column for each risk."""

    topic: np.ndarray
    """An index into `Reasons.topics`, or NO_TOPIC."""
    figure: np.ndarray
    """The events that `counted_values` names, the last active period, or the attribute's encoded value."""
    direction: np.ndarray
    """1 where a larger figure goes with more risk, and -1 where a smaller one does."""
    median: np.ndarray
    """Most classmates have this figure, or a safer one."""
    safer_share: np.ndarray
    """The share of classmates whose figure is safer than the student's."""


class ListFacts(NamedTuple):
    """What a list says of some scored students. Each array has a row for each student.

    Any figure of classmates is NaN where they are so few that it would tell of one of them.
    """

    risks: Risks
    """First those of behaviour and then those of background, each with the largest first."""
    mean_probability: np.ndarray
    """Of shape (students,): the mean among the student and their classmates."""
    by_period: np.ndarray
    mean_by_period: np.ndarray
    """Of shape (students, periods): the events in each period, and their mean among those same students."""


def list_facts(
    students: Students,
    horizon: Horizon,
    reasons: Reasons,
    explanation: Explanation,
    shown_grid: Grid,
) -> Iterator[tuple[slice, ListFacts]]:
    """Work out the facts for the students of an `explanation`, whose counts hold `reasons.periods`.

    `shown_grid` has the labels that the list will use. The facts are yielded for one run of rows at a time,
    as events by period can take much memory.
    """
    _, cohort, sizes = np.unique(students.part, return_inverse=True, return_counts=True)
    people = np.bincount(np.unique([cohort, students.likely_person], axis=1)[0])
    shown_sizes = np.where(people > FEWEST_PEOPLE, sizes, np.nan)  # The student is one of those people.
    risks = _largest_risks(students, cohort, shown_sizes, horizon, reasons, explanation, shown_grid)
    mean_probability = np.bincount(cohort, explanation.probability) / shown_sizes

    def by_period(rows: slice) -> np.ndarray:
        return events_by_period(row_range(students.counts, rows), shown_grid, reasons.periods)

    chunks = list(chunk_rows(students.counts, reasons.periods))
    period_sums = np.zeros((len(sizes), reasons.periods))
    for rows in chunks:
        np.add.at(period_sums, cohort[rows], by_period(rows))
    period_means = period_sums / shown_sizes[:, None]
    for rows in chunks:
        theirs = Risks(*(field[rows] for field in risks))
        cohorts = cohort[rows]
        yield rows, ListFacts(theirs, mean_probability[cohorts], by_period(rows), period_means[cohorts])


def counted_values(topic: Topic, shown_grid: Grid) -> list[np.ndarray]:
    """Return a mask for each mode, (mode size,), of the values whose events a list counts for this topic.

    They are all that its sentence names, so they include any value that is shown under the same name.
    """
    assert topic.values is not None
    masks = []
    for axis, mask in zip(shown_grid.axes, topic.values, strict=True):
        labels = np.array(axis.labels)
        names = np.unique(labels[mask])
        are_too_many = axis.kind == "category" and len(names) > _MOST_NAMED_VALUES
        masks.append(np.isin(labels, names) | are_too_many)
    return masks


def _largest_risks(
    students: Students,
    cohort: np.ndarray,
    shown_sizes: np.ndarray,
    horizon: Horizon,
    reasons: Reasons,
    explanation: Explanation,
    shown_grid: Grid,
) -> Risks:
    """Choose the topics that raise each student's risk most, among those whose figures bear that out.

    `cohort` numbers each student's part from 0, and `shown_sizes` is each part's size, or NaN if too small.
    """
    topics = reasons.topics
    is_silent = np.diff(students.counts.indptr) == 0
    is_background = np.array([not topic.is_behavioural for topic in topics])
    # Until the last lines, arrays are (students, topics).
    is_a_risk = (explanation.contributions >= _WORTH_LISTING) & np.where(
        is_background, explanation.evidence > 0, (explanation.evidence >= 0) | is_silent[:, None]
    )
    figures = explanation.amounts.astype(float)
    medians = np.full(figures.shape, np.nan)
    safer_shares = np.full(figures.shape, np.nan)
    # A model of format 1 has no directions, so it is never made to say that more is worse.
    directions = np.where(horizon.directions[reasons.leads] > 0, 1, -1)
    for index in np.flatnonzero(is_a_risk.any(axis=0)):
        topic = topics[index]
        if not topic.is_behavioural and topic.named_by == "amount":
            continue  # A roster category has no order.
        if topic.values is not None:
            figures[:, index] = _count_events(students, counted_values(topic, shown_grid), shown_grid)
        figure, direction = figures[:, index], directions[index]
        median, safer, riskier = _beside_classmates(figure * direction, cohort, shown_sizes)
        medians[:, index], safer_shares[:, index] = median * direction, safer

        # The head compares logarithms and means, so now and then the plain figures would read as good news.
        if topic.is_behavioural:
            stands_out = np.isnan(safer) | ((safer > riskier) & (safer >= FEWEST_SAFER_CLASSMATES))
            stands_out &= _can_be_said(topic, figure, direction, reasons.periods)
            is_a_risk[:, index] &= stands_out | is_silent
        else:
            is_a_risk[:, index] &= np.isnan(safer) | np.isnan(figure) | (figure * direction > median)

    weights = np.where(is_a_risk, explanation.contributions, 0)
    themes = np.unique([_theme(topic, shown_grid) for topic in topics], return_inverse=True)[1]
    of_behaviour = _largest(weights * ~is_background, themes, LISTED_REASONS)
    chosen = np.hstack([of_behaviour, _largest(weights * is_background, themes, _LISTED_BACKGROUND)])
    figures, medians, safer_shares = (
        np.take_along_axis(values, chosen, axis=1) for values in (figures, medians, safer_shares)
    )
    return Risks(chosen, figures, directions[chosen], medians, safer_shares)


def _can_be_said(topic: Topic, figure: np.ndarray, direction: int, periods: int) -> np.ndarray:
    """Tell for each student whether their `figure` could be a warning, whatever their classmates have done.

    Work in the latest period is no silence, and none of something is not too much of it.
    """
    if topic.kind == "recency":
        return (figure < periods) & (direction < 0)
    return (figure > 0) | (direction < 0)


def _count_events(students: Students, masks: list[np.ndarray], grid: Grid) -> np.ndarray:
    """Sum each student's events in the cells that have, for each mode, a value in its mask."""
    cells = Basis([mask[:, None].astype(float) for mask in masks], levels=[0], classes=[None])
    return cells.project(students.counts, grid)[:, 0].round(_DECIMALS)


def _beside_classmates(
    dangers: np.ndarray, cohort: np.ndarray, shown_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Set each student's figure, which `dangers` has with the riskier as the larger, among their part's.

    Returns for each student the least figure that more than half of the part do not exceed, and the shares
    of classmates with a smaller figure and with a larger. A blank figure is never the safer one.
    """
    levels, level = np.unique(np.where(np.isnan(dangers), np.inf, dangers), return_inverse=True)
    keys = cohort * len(levels) + level
    ordered = np.sort(keys)
    sizes = np.bincount(cohort)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    medians = np.where(np.isnan(shown_sizes), np.nan, levels[ordered[starts + sizes // 2] % len(levels)])
    safer = np.searchsorted(ordered, keys, side="left") - starts[cohort]
    riskier = ends[cohort] - np.searchsorted(ordered, keys, side="right")
    classmates = shown_sizes[cohort] - 1
    return medians[cohort], safer / classmates, riskier / classmates


def _theme(topic: Topic, shown_grid: Grid) -> str:
    """Name what a topic is chiefly about. A list gives one reason at most for each theme."""
    if topic.main_value is None:
        return f"{topic.kind} {topic.subject}"
    mode, position = topic.main_value
    return f"{mode} {shown_grid.axes[mode].labels[position]}"


def _largest(weights: np.ndarray, themes: np.ndarray, most: int) -> np.ndarray:
    """Choose each student's `most` heaviest topics of different `themes`, from (students, topics) `weights`.

    The result is (students, most), heaviest first, with NO_TOPIC where too few have any weight.
    """
    chosen = []
    for _ in range(most):
        heaviest = weights.argmax(axis=1)
        chosen.append(np.where(weights.max(axis=1) > 0, heaviest, NO_TOPIC))
        weights = np.where(themes == themes[heaviest, None], 0, weights)
    return np.column_stack(chosen)
