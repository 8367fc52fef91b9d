"""What some students did up to a horizon, summed in the ways that the head's inputs and the reasons share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.grid import Grid
from idisc_spark.core.student_tensors import per_entry, sum_by_column

# A period's weight in "recent" events is exp(-age / memory), where the memory is this share of the horizon.
_MEMORY = 0.25


@dataclass(frozen=True)
class Summaries:
    """Sums of some students' events. Each array has a row for each student. Periods are counted from 1."""

    events: np.ndarray
    cells: np.ndarray
    """How many cells are not zero."""
    active_periods: np.ndarray
    first_active: np.ndarray
    last_active: np.ndarray
    """The first and the last period with an event, or 0 if there is none."""
    recent_events: np.ndarray
    """The events, each weighted by how recent it is."""
    totals: list[np.ndarray]
    """For each mode, of shape (students, chosen values): the events that have each value."""
    recent_totals: list[np.ndarray]
    """The same, each weighted by how recent it is."""
    last_totals: list[np.ndarray]
    """The same, within the student's last active period."""

    def scaled(self, ratio: float) -> Self:
        """Return the summaries of students who are as active as these, over `ratio` times as many periods.

        The latest period then becomes the latest of the other horizon, so recent work stays recent.
        """
        return replace(
            self,
            events=self.events * ratio,
            cells=self.cells * ratio,
            active_periods=self.active_periods * ratio,
            first_active=self.first_active * ratio,
            last_active=self.last_active * ratio,
            recent_events=self.recent_events * ratio,
            totals=[totals * ratio for totals in self.totals],
            recent_totals=[totals * ratio for totals in self.recent_totals],
        )


@dataclass(frozen=True)
class Activity:
    """All that a head and its reasons may know of some students after `periods` periods.

    Each array has a row for each student.
    """

    periods: int
    summaries: Summaries
    early_events: np.ndarray
    """Those of the events that were before the student's start."""
    embedding: np.ndarray
    """Of shape (students, patterns)."""
    attributes: list[np.ndarray]
    """Each attribute, as `Attribute.encode` gives it."""
    lateness: np.ndarray
    duration: np.ndarray
    """As in `Windows`."""
    periods_remaining: np.ndarray


def events_by_period(counts: csr_array, grid: Grid, periods: int) -> np.ndarray:
    """Sum each student's events by period, to shape (students, periods).

    `counts` is (students, cells), and must hold no event after the first `periods` periods.
    """
    return sum_by_column(counts, counts.data, grid.period(counts.indices), periods)


def summarize(counts: csr_array, grid: Grid, chosen_values: list[list[int]], periods: int) -> Summaries:
    """Sum up student tensors that hold the first `periods` periods, and no later one.

    `chosen_values` lists, for each mode, the positions of the values that get totals of their own.
    """
    entry_period = grid.period(counts.indices)
    by_period = sum_by_column(counts, counts.data, entry_period, periods)
    is_active = by_period > 0
    active_periods = np.count_nonzero(is_active, axis=1)
    has_events = active_periods > 0
    last_active = (periods - is_active[:, ::-1].argmax(axis=1)) * has_events

    recency = np.exp(np.arange(1 - periods, 1) / (_MEMORY * periods))
    recent_counts = counts.data * recency.take(entry_period)
    is_in_last_period = entry_period == per_entry(counts, (last_active - 1).astype(entry_period.dtype))
    last_counts = counts.data * is_in_last_period
    entry_columns = [_value_columns(counts, grid, mode, values) for mode, values in enumerate(chosen_values)]

    def totals_of(amounts: np.ndarray) -> list[np.ndarray]:
        """Sum an amount for each entry by student and chosen value: (students, chosen values) by mode."""
        return [
            sum_by_column(counts, amounts, columns, len(values) + 1)[:, :-1]
            if values
            else np.zeros((len(by_period), 0))
            for columns, values in zip(entry_columns, chosen_values, strict=True)
        ]

    return Summaries(
        events=by_period.sum(axis=1),
        cells=np.diff(counts.indptr),
        active_periods=active_periods,
        first_active=(is_active.argmax(axis=1) + 1) * has_events,
        last_active=last_active,
        recent_events=by_period @ recency,
        totals=totals_of(counts.data),
        recent_totals=totals_of(recent_counts),
        last_totals=totals_of(last_counts),
    )


def _value_columns(counts: csr_array, grid: Grid, mode: int, values: list[int]) -> np.ndarray:
    """Give each entry of `counts` the index of its value among `values`, or `len(values)` for any other."""
    if not values:
        return counts.indices[:0]
    column_of_value = np.full(grid.shape[mode], len(values), dtype=counts.indices.dtype)
    column_of_value[values] = np.arange(len(values))
    return column_of_value.take(grid.coordinate(counts.indices, mode))
