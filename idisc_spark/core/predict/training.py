"""From a sample of students to the heads of each horizon."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.discovery import ClassSums
from idisc_spark.core.students import Students
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import FEWEST_PEOPLE

from .classmates import Classmates, joined_on_time
from .features import Features
from .head import Head, Horizon, clipped
from .inputs import KINDS, SUMMARIES, Input
from .logistic import fit_logistic

MAX_HORIZONS = 64
HEAD_KINDS = {"model": tuple(KINDS), "patterns": ("pattern",), "summaries": SUMMARIES}
"""The kinds of input that each head of a horizon sees. The last two heads are baselines."""

_VALUES_WITH_TOTALS = 20
_MOST_THREADS = 4
_STUDENTS_FOR_KNOTS = 2_000

# In log-odds: how far courses differ for reasons that no input shows, and a likely slope on log(length).
_COURSE_VARIANCE = 0.4**2
_SHARED_PRIOR = 1.0

# Learning curves are flat beyond these. The last head is the one that published figures are about.
_HEAD_STUDENTS = 12_000
_LAST_HEAD_STUDENTS = 40_000


def horizon_grid(longest: int) -> list[int]:
    """List the horizons up to `longest` that get a head: all of them, or MAX_HORIZONS if they are more.

    Then each is about the same multiple of the one before, so every student is proportionally near to one.
    """
    horizons = [1]
    while horizons[-1] < longest:
        ratio = (longest / horizons[-1]) ** (1 / (MAX_HORIZONS - len(horizons)))
        horizons.append(max(horizons[-1] + 1, round(horizons[-1] * ratio)))
    return horizons


def trainable_horizons(periods_enrolled: np.ndarray, labels: np.ndarray) -> list[int]:
    """List the horizons that get a head, up to the last at which both classes have a few students at risk."""
    longest = []
    for label in (0, 1):
        stays = np.sort(periods_enrolled[(labels == label) & (periods_enrolled > 0)])
        if not len(stays):
            raise IDiscError(
                "One class has nobody who is still there after the first period, so there is nothing to "
                "predict. Check that `students.exit` is blank for those who stayed."
            )
        longest.append(int(stays[-FEWEST_PEOPLE:][0]))
    return horizon_grid(min(longest))


def busiest_values(sums: ClassSums, grid: Grid) -> list[list[int]]:
    """List, for each mode, the positions of the values with the most activity, in rising order.

    The list for the time mode is empty.
    """
    pooled = sums.sums.sum(axis=(0, 1))
    values: list[list[int]] = []
    for mode in range(pooled.ndim):
        # In single precision, totals that differ only by the order of summing are equal.
        totals = np.moveaxis(pooled, mode, 0).reshape(grid.shape[mode], -1).sum(axis=1).astype(np.float32)
        busiest = np.argsort(-totals, kind="stable")[: min(_VALUES_WITH_TOTALS, np.count_nonzero(totals))]
        values.append([] if mode == grid.time_axis else sorted(busiest.tolist()))
    return values


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Open a pool of a few threads, and hold BLAS to one, as these matrices are too narrow for more."""
    with threadpool_limits(limits=1), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        yield pool


def enough_for_a_head(may_train: np.ndarray, is_last_horizon: bool) -> np.ndarray:
    """Narrow the mask `may_train` to as many students as a head needs. They must be in random order."""
    most = _LAST_HEAD_STUDENTS if is_last_horizon else _HEAD_STUDENTS
    return may_train & (np.cumsum(may_train) <= most)


def fit_horizons(features: Features, sample: Students) -> list[Horizon]:
    """Train the heads of each horizon, on the labelled students who are still enrolled then.

    `sample` is in random order. Its unlabelled students count only as classmates.
    """
    periods_enrolled = sample.windows.periods_enrolled
    horizons = trainable_horizons(periods_enrolled, sample.label)
    is_on_time = joined_on_time(sample)

    def fit(periods: int) -> Horizon:
        """Train the heads of the horizon `periods`, measuring only its students and their classmates."""
        at_risk = periods_enrolled >= periods
        is_trained = enough_for_a_head(at_risk & sample.is_labelled, periods == horizons[-1])
        is_classmate = at_risk & is_on_time & sample.with_cohorts_of(is_trained)
        needed = is_trained | is_classmate
        students = sample.where(needed)
        measured = features.measure(features.activity(students, periods), periods)
        classmates = Classmates.among(measured, students, is_classmate[needed])
        rows = np.flatnonzero(is_trained[needed])
        return fit_horizon(features, periods, students, measured.take(rows, axis=1), classmates, rows)

    # The last horizons take the longest, so they are started first.
    with thread_pool() as pool:
        return list(pool.map(fit, horizons[::-1]))[::-1]


def fit_horizon(
    features: Features,
    periods: int,
    students: Students,
    measured: np.ndarray,
    classmates: Classmates,
    rows: np.ndarray,
) -> Horizon:
    """Train the heads of one horizon on the `rows` of `students`.

    `measured`, (inputs, rows), is their inputs before any classmates' mean is taken off.
    """
    labels = students.label[rows]
    usual = measured.mean(axis=1)
    untrained = Horizon(
        periods=periods,
        students=len(labels),
        positives=int(labels.sum()),
        usual=usual,
        spread=measured.std(axis=1),
        reach=classmates.reach(usual),
        directions=np.zeros(0),
        heads={},
    )
    inputs = classmates.head_inputs(measured, rows, features, untrained)
    # Parts are hashes, so adding the duration tells apart the courses of different lengths within one.
    courses = len(np.unique(students.part[rows] + students.windows.duration[rows].astype(int)))
    covariances = inputs @ (labels - labels.mean()).astype(inputs.dtype)
    heads = fit_heads(inputs, labels, courses, features.inputs)
    return replace(untrained, directions=np.sign(covariances.round(6)), heads=heads)


def fit_heads(
    inputs: np.ndarray,
    labels: np.ndarray,
    courses: int,
    sources: Sequence[Input],
    names: Iterable[str] = tuple(HEAD_KINDS),
) -> dict[str, Head]:
    """Train each named head on `inputs`, of shape (inputs, students), whose rows `sources` describes.

    The students are of both classes, and come from that many `courses`.
    """
    term_inputs, knots, ceilings = _choose_terms(inputs, sources)
    # Single precision is ample for finding the slopes, and twice as fast. `design` is (terms, students).
    lowest = inputs.min(axis=1, keepdims=True)
    floors = lowest[term_inputs, 0]
    design = clipped((inputs - lowest).astype(np.float32), term_inputs, knots - floors, ceilings - floors)
    means = design.mean(axis=1, dtype=float)
    design -= means[:, None].astype(np.float32)
    deviations = np.sqrt(np.einsum("ts,ts->t", design, design) / design.shape[1])
    centres = means + floors - knots

    kinds = [sources[column].kind for column in term_inputs]
    scales = np.array([KINDS[kind].scale for kind in kinds], float)
    # A small course needs the full penalty, and many students can afford finer curves.
    penalty = 100 * min(1, np.sqrt(1000 / len(labels)))
    # What a whole course shares has only as many samples as there are courses: the design effect.
    shared_factor = _SHARED_PRIOR / np.sqrt(1 + len(labels) / courses * _COURSE_VARIANCE / 4)

    heads = {}
    for name in names:
        terms = np.flatnonzero([kind in HEAD_KINDS[name] for kind in kinds])
        # A baseline has only one kind of input, so it has none to be shrunk in favour of.
        factors = (scales[terms] if name == "model" else 1) / deviations[terms] / np.sqrt(penalty)
        factors = np.nan_to_num(factors, nan=shared_factor)
        base, slopes = fit_logistic(design[terms] * factors[:, None].astype(np.float32), labels)
        heads[name] = Head(
            base, term_inputs[terms], knots[terms], ceilings[terms], slopes * factors, centres[terms]
        )
    return heads


def _choose_terms(inputs: np.ndarray, sources: Sequence[Input]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the hinge terms, as three arrays: each one's input, knot and ceiling. A constant gets none.

    `inputs` is (inputs, students). Each array is (terms,), and the first indexes the rows of `inputs`.
    """
    terms: list[tuple[int, float, float]] = []
    sorted_inputs = np.sort(inputs[:, :_STUDENTS_FOR_KNOTS])
    lows = inputs.min(axis=1)
    highs = inputs.max(axis=1)
    for column, (values, low, high, source) in enumerate(
        zip(sorted_inputs, lows, highs, sources, strict=True)
    ):
        above_lowest = values[np.searchsorted(values, low, side="right") :]
        quantiles = KINDS[source.kind].knots if len(above_lowest) else ()
        bends = [above_lowest[int(quantile * len(above_lowest))] for quantile in quantiles]
        # Most students share a value, often zero, so taking off each cohort's mean leaves them in clumps.
        # Knots between the clumps would learn the cohorts by heart, so the mean itself is the one knot.
        if source.relative and bends:
            bends = [0.0]
        # Values that differ by rounding alone are one knot, whatever order they were summed in.
        smallest_gap = max(1e-4 * (high - low), 1e-9 * (1 + abs(high)))
        previous_knot = -np.inf
        for knot in (low, *bends):
            if min(knot - previous_knot, high - knot) > smallest_gap:
                terms.append((column, knot, high))
                previous_knot = knot
    term_inputs, knots, ceilings = np.array(terms).reshape(-1, 3).T
    return term_inputs.astype(int), knots, ceilings
