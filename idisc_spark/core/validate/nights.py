"""The nights on which a finished term is judged, and what is noted of the students scored on each."""

from dataclasses import dataclass

import numpy as np

from idisc_spark.core.night import score_at
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.core.students import Students
from idisc_spark.core.windows import ROUNDING, Windows, first_night_after


@dataclass(frozen=True)
class Schedule:
    """When a term's students are judged: at each horizon, and once each for the overall figures."""

    horizons: list[int]
    midway: bool
    """Whether that once is halfway through a course, as by its end every leaver has gone, or at its end."""
    as_of: float
    """The log holds no later event."""
    is_midterm: bool
    """Whether some course is still running at `as_of`."""
    night_length: float | None
    """The time between nightly jobs, as `first_night_after` takes it."""

    def night_of(self, windows: Windows, periods: int | np.ndarray, since: np.ndarray) -> np.ndarray:
        """Return, for each student, the first night on which that many `periods` have passed `since`."""
        return first_night_after(np.fmin(since + periods * windows.step, windows.close), self.night_length)

    def at_horizon(self, windows: Windows, periods: int, since: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each student's night for the horizon `periods`, and whether their course gets that far."""
        night = self.night_of(windows, periods, since)
        is_reached = (periods <= windows.periods_until_close(since)) & (night <= self.as_of)
        return np.minimum(night, self.as_of), is_reached

    def overall_night(self, windows: Windows, since: np.ndarray) -> np.ndarray:
        """Return the night on which each student is judged for the overall figures.

        For a course that is still running at `as_of`, it is `as_of`.
        """
        length = windows.periods_until_close(since)
        night = self.night_of(windows, (length + 1) // 2 if self.midway else length, since)
        return np.where(windows.close > self.as_of, self.as_of, np.minimum(night, self.as_of))

    def list_nights(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """List the nights, up to `as_of`, on which a course with one of these origins reaches a horizon.

        `origins` and `steps` give each course's beginning and the length of its periods. The nights are
        instants, in rising order.
        """
        instants = origins[:, None] + steps[:, None] * np.array(self.horizons)
        nights = np.unique(first_night_after(instants, self.night_length))
        return nights[nights <= self.as_of]

    def horizon_reached_on(self, windows: Windows, night: float) -> np.ndarray:
        """Give the horizon that each student's course reaches on just this `night`, or else 0."""
        passed = np.nan_to_num(np.floor((night - windows.origin) / windows.step + ROUNDING))
        is_tonight = first_night_after(windows.origin + passed * windows.step, self.night_length) == night
        return np.where(is_tonight & np.isin(passed, self.horizons), passed, 0).astype(int)

    def overall_list_horizon(self, windows: Windows) -> np.ndarray:
        """Give the horizon whose list stands for each student's course in the overall figures."""
        length = windows.periods_until_close(windows.origin)
        # On the night that a course ends it is no longer running, so its last list is the one before.
        wanted = (length + 1) // 2 if self.midway else length - (windows.end <= windows.close)
        return np.take(self.horizons, np.maximum(np.searchsorted(self.horizons, wanted, side="right") - 1, 0))


def log_odds_on(
    night: float, students: Students, wanted: np.ndarray, predictor: Predictor, lag: float | None
) -> dict[str, np.ndarray]:
    """Score the `wanted` students as that night's job would have, and return each head's log-odds.

    A student who is not wanted, or would not have been scored, has NaN.
    """
    log_odds = {head: np.full(len(students), np.nan) for head in predictor.horizons[0].heads}
    is_needed = students.with_cohorts_of(wanted)
    needed_rows = np.flatnonzero(is_needed)
    for prediction in score_at(
        students.where(is_needed), predictor, night, lag, wanted[is_needed]
    ).predictions:
        for head, values in prediction.log_odds().items():
            log_odds[head][needed_rows[prediction.rows]] = values
    return log_odds
