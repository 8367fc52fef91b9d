"""Whether the window holds the outcome itself, as when dropping out means having no event after week 40."""

from typing import NamedTuple

import numpy as np

from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.discovery import ClassSums
from idisc_spark.core.student_tensors import per_entry
from idisc_spark.core.students import Students
from idisc_spark.thresholds import FEWEST_MISSED_STUDENTS, LEAST_RELATIVE_ACTIVITY


class Silence(NamedTuple):
    """A class that has no event after some period, although its students are still enrolled."""

    label: int
    last_active: int
    """The last period in which it has an event, counted from 1."""
    students: int
    """How many of its students are enrolled after that."""
    active_others: int
    """How many students of the other class have an event after that."""


def find_silent_class(sums: ClassSums, sample: Students, grid: Grid) -> Silence | None:
    """Find a class that has no event at all from some period on while the other goes on, or return None.

    `sums` are of all the students, and `sample` is labelled. A silence does not count if the class's students
    had left by then, or if so few were expected that it may be chance.
    """
    if grid.time_axis is None:
        return None
    by_period = np.moveaxis(sums.sums, 2 + grid.time_axis, 0)  # (periods, buckets, 2, ...)
    last_active = [
        next((period for period in range(grid.periods, 0, -1) if by_period[period - 1, :, label].any()), 0)
        for label in (0, 1)
    ]
    label = int(np.argmin(last_active))
    silent_from = last_active[label]
    if silent_from == last_active[1 - label]:
        return None

    _, missed, active_others = _active_students(sample, grid, label, silent_from, grid.periods)
    just_before = max(0, 2 * silent_from - grid.periods)
    active, expected, _ = _active_students(sample, grid, label, just_before, silent_from)
    relative_activity = np.clip(active / max(expected, 1), LEAST_RELATIVE_ACTIVITY, 1)
    if missed * relative_activity < FEWEST_MISSED_STUDENTS:
        return None
    enrolled = (sample.label == label) & (sample.windows.periods_enrolled > silent_from)
    return Silence(label, silent_from, int(enrolled.sum()), active_others)


def _active_students(
    sample: Students, grid: Grid, label: int, start: int, stop: int
) -> tuple[int, float, int]:
    """Count the students with an event from the period `start` up to `stop`, which are counted from 0.

    Returns those of class `label`; how many of them there would be, were each as active while enrolled as
    their classmates of the other class; and those of the other class.
    """
    periods = grid.period(sample.counts.indices)
    is_inside = (periods >= start) & (periods < stop) & (sample.counts.data > 0)
    first_active = np.full(len(sample), stop)
    np.minimum.at(
        first_active, per_entry(sample.counts, np.arange(len(sample)))[is_inside], periods[is_inside]
    )

    enrolled_until = np.minimum(sample.windows.periods_enrolled, stop)
    is_of_class = (sample.label == label) & (enrolled_until > start)
    is_other = (sample.label != label) & (enrolled_until > start)
    # In the order of these keys, each stratum's students come together, the first to be active first.
    stratum_keys = np.unique(sample.stratum, return_inverse=True)[1] * (stop + 1)
    other_keys = np.sort((stratum_keys + first_active)[is_other])

    def others_active_before(period: np.ndarray | int) -> np.ndarray:
        """For each student of the class, count their stratum's others who were active before `period`."""
        keys = stratum_keys[is_of_class]
        return np.searchsorted(other_keys, keys + period) - np.searchsorted(other_keys, keys)

    chances = others_active_before(enrolled_until[is_of_class]) / np.maximum(
        others_active_before(stop + 1), 1
    )
    is_active = first_active < stop
    return int((is_active & is_of_class).sum()), float(chances.sum()), int((is_active & is_other).sum())
