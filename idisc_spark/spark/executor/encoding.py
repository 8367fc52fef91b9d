"""How an event travels from Spark to Python: as two 64-bit numbers, since each further column is slow.

    address   bucket of cohorts (10 bits) | hash of the student's key (54 bits)
    code      row status (5 bits) | cell (23 bits) | time in ticks (36 bits)

`spark.cells` writes them in SQL, and `partial_sums` reads them.
"""

from enum import IntEnum
from math import floor, log10
from typing import NamedTuple, Self

import numpy as np

BUCKET_BITS = 10
STUDENT_BITS = 64 - BUCKET_BITS
# Enough for `thresholds.MAX_CELLS`.
CELL_BITS = 23
TICK_BITS = 36
STATUS_BITS = 64 - CELL_BITS - TICK_BITS

NO_TICK = 0
"""The tick of an event that has no time, or none before `as_of`."""
TICK_OF_TIME_ZERO = 2 ** (TICK_BITS - 1)


class RowStatus(IntEnum):
    """What became of an event row. Each way of being unreadable has a number from UNREADABLE up."""

    USED = 0
    AFTER_WINDOW = 1
    BEFORE_WINDOW = 2
    """Also for a student whose course has no start."""
    NOT_ON_ROSTER = 3
    FILTERED_OUT = 4
    NO_KEY = 5
    USED_EARLY = 6
    """Only in a `code`, for a used event from before its student's start. It is counted as USED."""
    UNREADABLE = 7


class TimeScale(NamedTuple):
    """Turns instants into whole numbers of ticks. They serve only to tell how fresh the feed is."""

    ticks_per_unit: float
    day: float
    """The length of a day or, where time is a number, of a step."""

    @classmethod
    def reaching(cls, largest_instant: float, day: float) -> Self:
        """Choose the finest ticks, in powers of ten, whose range still holds `largest_instant`.

        For dates, a tick is a tenth of a second.
        """
        return cls(10.0 ** floor(log10(TICK_OF_TIME_ZERO / max(largest_instant, 1))), day)

    def instant(self, tick: int) -> float:
        return (tick - TICK_OF_TIME_ZERO) / self.ticks_per_unit

    def days(self, ticks: np.ndarray) -> np.ndarray:
        """Number the day of each tick, from the day that begins at the instant 0."""
        return (ticks - TICK_OF_TIME_ZERO) // max(round(self.day * self.ticks_per_unit), 1)
