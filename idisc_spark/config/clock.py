"""Instants as plain numbers: wall-clock seconds in the config's zone, or the log's own units.

Wall-clock seconds make every day 86,400 long, so periods are calendar days across a change of the clocks.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import isfinite
from zoneinfo import ZoneInfo

from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import DEFAULT_LEAD_SECONDS, DEFAULT_LEAD_STEPS, DEFAULT_MAX_LAG_SECONDS

from .modes import DAY, Time, parse_duration
from .settings import Settings

When = str | float | date | datetime
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Clock:
    """Converts between the times that a user writes and instants, the plain numbers that the jobs work in."""

    zone: str
    calendar: bool
    """Whether the log's times are dates. If not, they are numbers, such as days since a course began."""
    step: float | None = None
    """The length of a period. None if there is no time mode, or if each course is cut into equal parts."""

    def instant(self, when: When, setting: str = "--as-of") -> float:
        """Convert a user's date, time or number to an instant.

        Raises an IDiscError that names `setting` if `when` is not of the kind that this log's times are.
        """
        with suppress(ValueError):
            if self.calendar:
                return self._wall_seconds(datetime.fromisoformat(str(when).strip()))
            number = float(str(when))
            if isfinite(number):
                return number
        wanted = "a date such as 2026-09-07" if self.calendar else "a number such as 84"
        raise IDiscError(f'{setting} is "{when}", but this log\'s time needs {wanted}.')

    def as_of(self, when: When | None) -> float:
        """Return the instant up to which a score job counts events.

        That is `when`, or by default the start of today, or of the current step if a step is under a day.
        A log whose time is a number has no today, so there `when` is required.
        """
        if when is not None:
            return self.instant(when)
        if not self.calendar:
            raise IDiscError("This log's time is a number, so there is no today; give --as-of, such as 84.")
        now = self._wall_seconds(datetime.now(ZoneInfo(self.zone)))
        rounding = min(self.step or DAY, DAY)
        return now // rounding * rounding

    def until(self, when: When | None) -> float:
        """Return the instant up to which a finished term's events count.

        This is `as_of`, except that where the log's time is a number and `when` is None, all events count.
        """
        if when is None and not self.calendar:
            return float("inf")
        return self.as_of(when)

    def show(self, instant: float) -> str:
        """Write an instant for a person: as a number, or an ISO date with any time other than midnight."""
        if not self.calendar:
            return f"{instant:.15g}"
        moment = _EPOCH + timedelta(seconds=instant)
        return moment.isoformat(timespec="seconds").removesuffix("T00:00:00")

    def length(self, written: str | float, setting: str) -> float:
        """Convert the length of time that `setting` gives to this clock's units.

        With dates, a bare number counts days. Where time is a number, a length with a unit is refused.
        """
        has_a_unit = isinstance(written, str)
        if has_a_unit and not self.calendar:
            raise IDiscError(f'`{setting}` is "{written}", but this log\'s time is a number; write a number.')
        length = parse_duration(written, may_be_zero=True)
        return length * DAY if self.calendar and not has_a_unit else length

    def lag(self, max_lag: str | float | None) -> float | None:
        """Return how old a source's newest event may be: its `max_lag`, or by default two days or one step.

        None stands for each course's own step, where time is a number that is cut into equal parts.
        """
        if max_lag is not None:
            return self.length(max_lag, "events.max_lag")
        return DEFAULT_MAX_LAG_SECONDS if self.calendar else self.step

    def lead(self, time: Time) -> float | None:
        """Return how long before their start a student's events count: `lead`, or 28 days or four steps.

        None stands for four of each course's own steps, where time is a number that is cut into equal parts.
        """
        if time.lead is not None:
            return self.length(time.lead, "lead")
        if self.calendar:
            return DEFAULT_LEAD_SECONDS
        return self.step and DEFAULT_LEAD_STEPS * self.step

    def _wall_seconds(self, moment: datetime) -> float:
        """Count the seconds from 1970-01-01 00:00 to what the clocks in `zone` show at `moment`.

        A moment with no zone is taken to be in `zone` already.
        """
        local = moment.astimezone(ZoneInfo(self.zone)) if moment.tzinfo else moment
        return (local.replace(tzinfo=None) - _EPOCH).total_seconds()


def clock_for(settings: Settings, calendar: bool) -> Clock:
    """Make the clock with the settings' zone and step. `calendar` says whether the log's times are dates."""
    step = settings.time.step if settings.time else None
    return Clock(settings.timezone, calendar, None if step is None else parse_duration(step))
