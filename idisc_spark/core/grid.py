"""The labelled modes of a tensor, and the numbering of its cells."""

from dataclasses import dataclass, field
from math import prod
from typing import Literal

import numpy as np

OTHER = "(other)"
"""The label for a category's values that are not in its vocabulary."""
MISSING = "(missing)"
"""The label for events that have no value."""

Value = tuple[int, int]
"""One value of a mode, as (mode, position on its axis)."""


@dataclass(frozen=True)
class Axis:
    """One mode of the tensor, with a label for each position along it.

    A category's labels end with OTHER and MISSING. The labels of bins end with MISSING.
    """

    name: str
    kind: Literal["time", "category", "cycle", "bins"]
    labels: list[str]
    unit: str = ""
    """For time, the word for one period ("day"); for a cycle, "hour" or "weekday"."""
    edges: list[float] = field(default_factory=list)
    """For bins, the boundaries between them, in rising order."""
    present_share: float = 1.0
    """For a category, the share of training events that had a value."""
    known_share: float = 1.0
    """For a category, the share of the training events with a value whose value is in the vocabulary."""
    lead: str = ""
    """For time, how long before the start the first period reaches, such as "4 weeks", or else ""."""

    @property
    def known_values(self) -> int:
        """How many positions, from the first, are neither OTHER nor MISSING."""
        return len(self.labels) - {"category": 2, "bins": 1}.get(self.kind, 0)


@dataclass(frozen=True)
class Grid:
    """The modes of a tensor. Its cells are numbered in C order, so the last mode varies fastest."""

    axes: list[Axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each mode."""
        return tuple(len(axis.labels) for axis in self.axes)

    @property
    def size(self) -> int:
        """The number of cells."""
        return prod(self.shape)

    @property
    def time_axis(self) -> int | None:
        """The index of the time mode, or None if there is none."""
        return next((mode for mode, axis in enumerate(self.axes) if axis.kind == "time"), None)

    @property
    def periods(self) -> int:
        """The size of the time mode. A log with no time mode is one period."""
        return 1 if self.time_axis is None else self.shape[self.time_axis]

    @property
    def unit(self) -> str:
        """The word for one period, such as "day"."""
        return "period" if self.time_axis is None else self.axes[self.time_axis].unit

    @property
    def lead(self) -> str:
        """How long before a student's start their events count, in words, or "" if they do not."""
        return "" if self.time_axis is None else self.axes[self.time_axis].lead

    def stride(self, mode: int) -> int:
        """Return how much a cell's number grows with one step along `mode`."""
        return prod(self.shape[mode + 1 :])

    @property
    def period_stride(self) -> int:
        """How much a cell's number grows from one period to the next; 0 if there is no time mode."""
        return 0 if self.time_axis is None else self.stride(self.time_axis)

    def coordinate(self, cells: np.ndarray, mode: int) -> np.ndarray:
        """Return the position along `mode` of each cell number in `cells`."""
        if cells.size > self.size:  # A table look-up is faster than integer division.
            position_by_cell = self.coordinate(np.arange(self.size, dtype=cells.dtype), mode)
            return position_by_cell.take(cells)
        return cells // self.stride(mode) % self.shape[mode]

    def period(self, cells: np.ndarray) -> np.ndarray:
        """Return the period of each cell number in `cells`, counted from 0."""
        return np.zeros_like(cells) if self.time_axis is None else self.coordinate(cells, self.time_axis)
