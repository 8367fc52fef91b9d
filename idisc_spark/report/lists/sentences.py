"""A student's figures as sentences that an advisor can say aloud.

Every sentence about activity names the periods that were counted, as nothing is known of any other time.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import ceil, floor, isnan
from typing import NamedTuple

import numpy as np

from idisc_spark.core.grid import Grid
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.list_facts import FEWEST_SAFER_CLASSMATES, counted_values
from idisc_spark.core.predict.reasons import Reasons
from idisc_spark.core.windows import ROUNDING
from idisc_spark.report.names import Nouns
from idisc_spark.report.style import plural

from .phrases import kind_of_events, runs_in

# A chart is read out period by period only if at most this many of them have any event.
_MOST_SPOKEN_PERIODS = 12


class Risk(NamedTuple):
    """One thing that raises a student's risk. The fields are those of `list_facts.Risks`."""

    topic: int
    figure: float
    direction: int
    median: float
    safer_share: float


class Facts(NamedTuple):
    """What is known of one scored student. A figure of classmates is NaN where they are too few."""

    risks: list[Risk]
    mean_probability: float
    by_period: np.ndarray
    mean_by_period: np.ndarray
    """(periods,): the student's events in each complete period, and the mean with their classmates."""
    start: float
    step: float
    counted_until: float
    """When the first of those periods began, how long each is, and when the last one ended."""
    joined_late: bool
    skipped: int
    """How many of the periods the risk leaves out, because the cohort was quiet."""
    has_outrun: bool
    """Whether the student has completed periods beyond the model's last, whose events are not counted."""
    has_end: bool
    """Whether it is known when the course ends. If not, it runs until the model's last period."""

    @property
    def periods(self) -> int:
        return len(self.by_period)

    @property
    def events(self) -> float:
        return float(self.by_period.sum(dtype=float))

    def periods_complete(self, instant: float) -> int:
        """Count how many of the periods had ended by an earlier `instant`."""
        if instant >= self.counted_until:
            return self.periods
        return max(0, floor((instant - self.start) / self.step + ROUNDING))


class Sentences:
    """Words the facts of one model's students. `shown_grid` is its grid with the labels of `[display]`."""

    def __init__(self, features: Features, shown_grid: Grid, nouns: Nouns) -> None:
        self.has_time = shown_grid.time_axis is not None
        self._features = features
        self._grid = shown_grid
        self._nouns = nouns
        self._unit = shown_grid.unit
        self._reasons_after = cache(lambda periods: Reasons.of(features, periods))
        self._counted = cache(self._describe_counted)

    def reasons(self, facts: Facts) -> tuple[list[str], list[str]]:
        """Return what raises a student's risk: the sentences about their behaviour, and their background."""
        reasons = self._reasons_after(facts.periods)
        behaviour, background = [], []
        for risk in facts.risks:
            kind = reasons.topics[risk.topic].kind
            if kind == "attribute":
                background.append(self._background(risk, facts))
            elif kind == "recency":
                behaviour.append(self.silence(facts) + self._classmates_since(risk, facts))
            else:
                behaviour.append(self._amount(risk, facts) + self._classmates_amount(risk, facts))
        return list(dict.fromkeys(behaviour)), background

    def caveats(self, facts: Facts) -> list[str]:
        """Return what a reader must know of the periods behind a student's figures."""
        caveats = []
        if facts.skipped:
            skipped = _quantity(facts.skipped, self._unit)
            caveats.append(
                f"The risk leaves out {skipped} in which the {self._nouns.cohort} was unusually quiet."
            )
        if facts.has_outrun:
            caveats.append(f"Nothing after {self.period(facts.periods, facts)} is counted.")
        return caveats

    def silence(self, facts: Facts) -> str:
        """Say for how long a student has had no event. They must have had none in their last period."""
        first = int(np.flatnonzero(facts.by_period).max(initial=-1)) + 2
        if first in (1, facts.periods):
            return self.events_from(first, facts)
        length = _quantity(facts.periods - first + 1, self._unit)
        periods = f"{self._unit}s {first} to {facts.periods}{_since_joining(facts)}"
        return f"No {self._nouns.event} for {length} ({periods})"

    def events_from(self, first: int, facts: Facts) -> str:
        """Say how many events a student has had from the period `first`, counted from 1, to their last."""
        events = float(facts.by_period[first - 1 :].sum(dtype=float))
        return self.count(events) + self._during([(first, facts.periods)], facts, events)

    def count(self, events: float, kind: str = "") -> str:
        """Write a number of events, perhaps of a `kind`: "No assessment", or "3 “quiz” assessments"."""
        noun = f"{kind} {self._nouns.event}".lstrip()
        return _quantity(events, noun) if events else f"No {noun}"

    def period(self, number: int, facts: Facts) -> str:
        """Name one of a student's periods, as in "week 8" or "week 3 since joining"."""
        return f"{self._unit} {number}{_since_joining(facts)}"

    def others(self, facts: Facts) -> str:
        """Name those with whom a student is compared. For a late joiner they are seldom the whole class."""
        classmates = self._nouns.classmates
        return f"{classmates} at the same point" if facts.joined_late else classmates

    def first_period(self) -> str:
        """Label the start of a student's chart."""
        return f"up to {self._unit} 1" if self._grid.lead else f"{self._unit} 1"

    def chart(self, facts: Facts) -> str:
        """Say what the chart of a student's events by period shows, for a reader who cannot see it."""
        active = (np.flatnonzero(facts.by_period) + 1).tolist()
        text = self.events_from(1, facts)
        if len(active) > _MOST_SPOKEN_PERIODS:
            text += (
                f", in {len(active)} different {self._unit}s, of which the last was {self._unit} {active[-1]}"
            )
        elif active:
            text += ": " + ", ".join(
                _figure(facts.by_period[period - 1]) + self._during([(period, period)], facts, 1)
                for period in active
            )
        mean = float(facts.mean_by_period.sum())
        return (
            f"{text}."
            if isnan(mean)
            else f"{text}. The {self._nouns.cohort}’s average is {_figure(mean)} in all."
        )

    def _amount(self, risk: Risk, facts: Facts) -> str:
        """Say how many of a topic's events a student has had, as in "2 “quiz” events in weeks 3 to 5"."""
        kind, qualities, periods = self._counted(risk.topic, facts.periods)
        when = self._during(periods, facts, risk.figure)
        # Without a pause, "a score under 40 up to week 3" sounds like one range.
        pause = "," if qualities and when.startswith(" up to") else ""
        return self.count(risk.figure, kind) + qualities + pause + when

    def _describe_counted(self, topic: int, periods: int) -> tuple[str, str, list[tuple[int, int]]]:
        """Return the words before and after the noun for a topic's events, and their ranges of periods."""
        masks = counted_values(self._reasons_after(periods).topics[topic], self._grid)
        time = self._grid.time_axis
        ranges = [] if time is None else [(first + 1, last + 1) for first, last in runs_in(masks[time])]
        return *kind_of_events(masks, self._grid, self._nouns.column), ranges

    def _during(self, ranges: Sequence[tuple[int, int]], facts: Facts, events: float) -> str:
        """Name the ranges of periods (first, last), counted from 1, in which there were so many `events`.

        The result follows the noun, and so starts with a space. Under a lead the first period also holds
        earlier events, and to say that there were none it must be said how far back they were looked for.
        """
        if not self.has_time:
            return " so far"
        unit, lead = self._unit, self._grid.lead
        if lead and ranges[0][0] == 1 and events:
            opening = f" up to {self.period(ranges[0][1], facts)}"
            return f"{opening} or{self._during(ranges[1:], facts, events)}" if ranges[1:] else opening
        is_one = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
        numbers = " or ".join(str(first) if first == last else f"{first} to {last}" for first, last in ranges)
        preposition = "on" if is_one and unit == "day" else "in"
        text = f" {preposition} {unit if is_one else f'{unit}s'} {numbers}{_since_joining(facts)}"
        if lead and ranges[0][0] == 1:
            text += f", or in the {lead.removeprefix('1 ')} before"
        return text

    def _classmates_amount(self, risk: Risk, facts: Facts) -> str:
        """Set a number of events beside the classmates', and say so where it is having more that is bad."""
        others = self.others(facts)
        is_too_many = risk.direction > 0 and risk.figure > 0
        if isnan(risk.median):
            text = ""
        elif is_too_many and risk.median < risk.figure:
            text = f"; most {others} had " + (
                f"{_figure(risk.median, ceil)} or fewer" if risk.median else "none"
            )
        elif risk.direction < 0 and risk.median > risk.figure:
            text = f"; most {others} had {_figure(risk.median, floor)} or more"
        elif risk.safer_share >= FEWEST_SAFER_CLASSMATES:
            how = "fewer" if is_too_many else "more" if risk.figure else "some"
            text = f"; {risk.safer_share:.0%} of {others} had {how}"
        else:  # Only silence is listed when it sets nobody apart.
            text = "" if risk.median else f"; most {others} had none either"
        return f"{text}. Having more of these is a warning sign" if is_too_many else text

    def _classmates_since(self, risk: Risk, facts: Facts) -> str:
        """Say how many classmates were active while the student was silent. The figures are last periods."""
        others = self.others(facts)
        if isnan(risk.median):
            return ""
        if risk.median <= risk.figure:
            return f"; {risk.safer_share:.0%} of {others} had one in that time"
        if risk.median == risk.figure + 1:
            return f"; most {others} had one in that time"
        return f"; most {others} had one" + self._during([(int(risk.median), facts.periods)], facts, 1)

    def _background(self, risk: Risk, facts: Facts) -> str:
        """State a student's value of a roster attribute, as in "Previous attempts: 2"."""
        lead = self._reasons_after(facts.periods).leads[risk.topic]
        attribute = self._features.attributes[self._features.inputs[lead].mode]
        name = self._nouns.column(attribute.name)
        if isnan(risk.figure):
            return f"{name}: not given"
        if attribute.values:
            return f"{name}: {attribute.labels[int(risk.figure)]}"
        how = "higher" if risk.direction > 0 else "lower"
        beside = "" if isnan(risk.median) else f", which is {how} than for most {self.others(facts)}"
        return f"{name}: {risk.figure:.10g}{beside}"


def _since_joining(facts: Facts) -> str:
    return " since joining" if facts.joined_late else ""


def _quantity(amount: float, noun: str) -> str:
    figure = _figure(amount)
    return f"{figure} {noun if figure == '1' else plural(noun)}"


def _figure(amount: float, rounding: Callable[[float], int] = round) -> str:
    """Write a count in full, and a sum of weights or a mean with two decimals, or two digits if it is tiny.

    A bound must be rounded towards the side on which it still holds.
    """
    decimals = 2 if amount >= 0.1 or amount == 0 else 1 - floor(np.log10(amount))
    rounded = rounding(round(float(amount) * 10**decimals, 6)) / 10**decimals
    return f"{rounded:,.{decimals}f}".rstrip("0").removesuffix(".")
