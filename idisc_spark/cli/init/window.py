"""The time mode, judged by the events that its window holds."""

from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY
from idisc_spark.config.settings import Settings
from idisc_spark.spark.columns.values import instant_of, require_field, text_of
from idisc_spark.thresholds import MAX_PERIODS

# A course of more days than this gets weekly periods.
MAX_DAILY_PERIODS = 60
# The log is taken to start and end at these quantiles of its times, so that stray dates do not stretch it.
_START_QUANTILE = 0.001
_END_QUANTILE = 0.99


@dataclass(frozen=True)
class Window:
    """A proposed time mode, and how well it fits the events."""

    settings: dict[str, Any]
    """The time mode's `origin`, `step`, `periods` and perhaps `end`."""
    event_share: float
    """The share of the events that fall inside it, among those that have a time."""


def measure_window(
    events: DataFrame,
    roster: DataFrame,
    settings: Settings,
    clock: Clock,
    time_column: str,
    bounds: dict[str, str],
) -> Window:
    """Choose the time mode's step and number of periods, and measure the share of `events` that it holds.

    `bounds` maps "origin", and perhaps "end", to a column of the roster. If it is empty, the window starts on
    the log's first day, or at 0 where time is a number.
    """
    instants = _collect_instants(events, roster, settings, clock, time_column, bounds)
    has_events = len(instants) > 0
    if not has_events:
        instants = np.zeros((1, 1 + len(bounds)))
    days = instants / (DAY if clock.calendar else 1)  # (events, 1 + bounds)
    event_days = days[:, 0]

    first_day = floor(np.quantile(event_days, _START_QUANTILE)) if clock.calendar else 0
    origin_days = days[:, 1] if bounds else first_day
    days_since_origin = event_days - origin_days
    course_lengths = days[:, 2] - origin_days if "end" in bounds else None

    if course_lengths is None:
        window_days = max(floor(np.quantile(days_since_origin, _END_QUANTILE)) + 1, 1)
    else:
        window_days = max(ceil(np.max(course_lengths)), 1)
    step = 1 if window_days <= MAX_DAILY_PERIODS else 7
    periods = ceil(window_days / step)
    if course_lengths is None:
        # Without an end, a last week that the log does not fill would look like a feed that has stalled.
        filled_periods = floor(days_since_origin.max() + 1) // step
        periods = min(periods, filled_periods)
    periods = min(max(periods, 1), MAX_PERIODS)

    end_days = periods * step if course_lengths is None else np.minimum(periods * step, course_lengths)
    is_inside = (days_since_origin >= 0) & (days_since_origin < end_days)
    mode_settings = {
        "origin": clock.show(first_day * DAY) if clock.calendar else 0,
        **bounds,
        "step": f"{step}d" if clock.calendar else step,
        "periods": periods,
    }
    return Window(mode_settings, float(np.mean(is_inside)) if has_events else 0.0)


def _collect_instants(
    events: DataFrame,
    roster: DataFrame,
    settings: Settings,
    clock: Clock,
    time_column: str,
    bounds: dict[str, str],
) -> np.ndarray:
    """Collect each event's time, and then its student's `bounds`, in an array of shape (events, 1 + bounds).

    An event is left out if any of these is missing, or if there is a key and it is not on the roster.
    """

    def keys_and_instants(frame: DataFrame, role: str, column_by_setting: dict[str, str]) -> DataFrame:
        keys = [
            F.lower(text_of(require_field(frame, name, "key", role))).alias(name) for name in settings.key
        ]
        instants = []
        for setting, name in column_by_setting.items():
            field = require_field(frame, name, setting, role)
            instants.append(instant_of(field, clock, getattr(settings, role)).alias(f"_{setting}"))
        return frame.select(*keys, *instants)

    timed_events = keys_and_instants(events, "events", {"time": time_column})
    if settings.key:
        students = keys_and_instants(roster, "students", bounds)
        timed_events = timed_events.join(students, students.columns[: len(settings.key)], "inner")
    instant_columns = [f"_{setting}" for setting in ["time", *bounds]]
    return np.array(timed_events.select(*instant_columns).dropna().collect(), dtype=float)
