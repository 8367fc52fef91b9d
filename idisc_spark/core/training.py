"""From class sums and a sample of students to features and a head for each horizon."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from .discovery import ClassSums
from .features import Features
from .grid import Grid
from .head import Horizon
from .head_fitting import fit_heads
from .students import Students

MAX_HORIZONS = 64
_EARLY_HORIZONS = 14
_HEAD_VALUES = 20
_MOST_THREADS = 4

# Learning curves are flat beyond these. The last head is the one that published figures are about.
_HEAD_STUDENTS = 12_000
_LAST_HEAD_STUDENTS = 40_000


def horizon_grid(longest: int) -> list[int]:
    """Every horizon or, where they are many, the early ones and then even steps."""
    if longest <= MAX_HORIZONS:
        return list(range(1, longest + 1))
    later = np.linspace(_EARLY_HORIZONS, longest, MAX_HORIZONS - _EARLY_HORIZONS + 1).round().astype(int)
    return [*range(1, _EARLY_HORIZONS), *later.tolist()]


def head_values(sums: ClassSums, grid: Grid) -> list[list[int]]:
    """For each mode but time, the values with the most activity."""
    pooled = sums.sums.sum(axis=(0, 1))
    values: list[list[int]] = []
    for mode in range(pooled.ndim):
        totals = (np.moveaxis(pooled, mode, 0).reshape(grid.shape[mode], -1).sum(axis=1)).astype(np.float32)
        busiest = np.argsort(-totals, kind="stable")[: min(_HEAD_VALUES, np.count_nonzero(totals))]
        values.append([] if mode == grid.time_axis else sorted(busiest.tolist()))
    return values


def fit_horizons(features: Features, sample: Students) -> list[Horizon]:
    """Heads for each horizon, from the students at risk then. The sample must be in random order."""
    stays, inputs = sample["stays"], features.inputs
    longest = int(stays.max(initial=1))

    def fit(periods: int) -> Horizon:
        limit = _LAST_HEAD_STUDENTS if periods == longest else _HEAD_STUDENTS
        at_risk = sample.take(np.flatnonzero(stays >= periods)[:limit])
        labels = at_risk["label"]
        measured = features.measure_at(at_risk, periods) if len(labels) else np.zeros((1, len(inputs)))
        heads = fit_heads(measured, labels, inputs)
        return Horizon(periods, len(labels), int(labels.sum()), measured.mean(0), measured.std(0), heads)

    # The matrices are too narrow for BLAS's own threads, so the horizons run side by side instead.
    # scikit-learn changes the warning filters as it goes, which threads can leave half undone.
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with threadpool_limits(limits=1), warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(fit, horizon_grid(longest)[::-1]))[::-1]
