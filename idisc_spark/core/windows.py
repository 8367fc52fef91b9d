"""Each student's window of periods, and where the student stands in it at any moment.

Instants are plain numbers, as `config.clock` makes them. A date that a student lacks is NaN.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Equal parts have steps that are not exact in binary, and an instant on a boundary must not slip over it.
ROUNDING = 1e-9

Instants = float | np.ndarray
"""One instant for all students, or one for each."""


@dataclass(frozen=True)
class Windows:
    """The dates of some students. Each array has shape (students,)."""

    origin: np.ndarray
    """When the course begins."""
    start: np.ndarray
    """When the student's first period begins: at the origin, or on the day that a late joiner joins."""
    step: np.ndarray
    """The length of a period."""
    close: np.ndarray
    """When the student's last period ends: at the course's end, or sooner if the model has fewer periods."""
    end: np.ndarray
    """When the course ends."""
    exit: np.ndarray
    """When the student withdrew."""
    periods: np.ndarray
    """How many periods lie between `start` and `close`. The last may be short."""
    periods_enrolled: np.ndarray
    """How many of those end before the student's exit."""

    @classmethod
    def of(
        cls,
        origin: np.ndarray,
        start: np.ndarray,
        step: np.ndarray,
        close: np.ndarray,
        end: np.ndarray,
        exit: np.ndarray,
        periods: np.ndarray,
    ) -> Self:
        """Make the windows from these fields, working out `periods_enrolled`."""
        before_exit = _count(np.ceil((exit - start) / step - ROUNDING) - 1, periods)
        return cls(
            origin, start, step, close, end, exit, periods, np.where(exit < close, before_exit, periods)
        )

    def periods_complete(self, now: Instants) -> np.ndarray:
        """Count each student's periods that have ended by `now`.

        `spark.windows` counts them in the same way, to tell which event rows are used.
        """
        complete = _count(np.floor((now - self.start) / self.step + ROUNDING), self.periods)
        return np.where(self.close <= now, self.periods, complete)

    def periods_until_close(self, since: np.ndarray) -> np.ndarray:
        """Count the periods from `since` to the close of each window, and at least one."""
        return np.fmax(np.ceil((self.close - since) / self.step - ROUNDING), 1).astype(int)

    def end_of_period(self, periods: np.ndarray) -> np.ndarray:
        """Return the instant at which each student completes that many `periods`."""
        return np.fmin(self.close, self.start + periods * self.step)

    def has_left(self, now: Instants) -> np.ndarray:
        """Tell whether each student has withdrawn by `now`."""
        return self.withdraws & (self.exit <= now)

    def is_running(self, now: Instants) -> np.ndarray:
        """Tell whether each course is not yet over: before its end or, with no end, within its periods."""
        return np.where(np.isnan(self.end), ~(now > self.close), now < self.end)

    def has_outrun(self, now: Instants, periods: int) -> np.ndarray:
        """Tell whether each student has completed more periods by `now` than a model with `periods` has.

        That takes a whole further period, in a course that does not end within those `periods`. In a log with
        no time mode, nobody has.
        """
        another_has_passed = now >= self.start + (periods + 1) * self.step
        ends_within_them = self.end <= self.start + (periods + ROUNDING) * self.step
        return another_has_passed & ~ends_within_them & np.isfinite(self.close)

    @property
    def withdraws(self) -> np.ndarray:
        """Whether each student withdraws at some time. An exit at the course's end is an ordinary finish."""
        return ~np.isnan(self.exit) & ~(self.exit >= self.end)

    @property
    def duration(self) -> np.ndarray:
        """The length of each student's course, or 1 where it has no dates."""
        last = np.where(np.isnan(self.end), self.close, self.end)
        return np.where(self.close > self.origin, last - self.origin, 1.0)

    @property
    def lateness(self) -> np.ndarray:
        """The share of the course that had passed when each student joined."""
        return np.where(self.close > self.origin, (self.start - self.origin) / self.duration, 0.0)


def first_night_after(instants: np.ndarray, night_length: float | None) -> np.ndarray:
    """Round `instants` up to when a nightly job would first see them.

    Jobs run at whole multiples of `night_length`, such as each midnight. With None they run at any instant.
    """
    if night_length is None:
        return instants
    return np.ceil(instants / night_length - ROUNDING) * night_length


def _count(periods: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Turn `periods` into whole numbers from 0 to `most`. NaN, as where there is no origin yet, gives 0."""
    return np.minimum(np.fmax(periods, 0), most).astype(int)
