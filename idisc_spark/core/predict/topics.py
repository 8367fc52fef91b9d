"""What a reason can be about, and the words for it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Literal

import numpy as np

from idisc_spark.core.grid import OTHER
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.wording import describe, named_values, value_name

from .activity import Activity
from .features import Features
from .inputs import KINDS, Input


@dataclass(frozen=True)
class Topic:
    """What one reason is about, with the student's figure for it and the ways to word it."""

    id: str
    """Stays the same under any display names, so executors and the driver can both refer to the topic."""
    subject: str
    """What it is about, in words. Inputs with one subject are one reason."""
    amount: Callable[[Activity], np.ndarray]
    """Gives each student's figure, or NaN where there is none."""
    names: list[str]
    """The reason's wordings. The last one is also for a student whose amount explains nothing."""
    named_by: Literal["amount", "comparison"]
    """Either the amount indexes `names`, or they are for none, for less than the others, and for more."""
    fact: Callable[[float, float], str]
    """Words a student's figure beside their classmates' mean, which is NaN where there is none."""
    theme: str = ""
    """A list shows one reason at most for each theme. By default it is the subject."""
    is_behavioural: bool = True
    named_cells: Basis | None = None
    """For a pattern, the cells that its words name, as a basis of one pattern that is 1 in just those.

    Its fact counts the events in them, which can be checked.
    """
    rises_with_input: bool = True
    """Whether the amount rises with the topic's first input."""


def topics_by_input(features: Features, periods: int) -> dict[int, Topic]:
    """Give the topic of each input that has one, by the input's index, worded for that many `periods`."""
    topics = {}
    for column, source in enumerate(features.inputs):
        match KINDS[source.kind].topic:
            case "activity":
                topics[column] = _activity_topic(features)
            case "recency":
                topics[column] = _recency_topic(features, periods)
            case "value":
                topics[column] = _value_topic(features, source)
            case "pattern":
                topics[column] = _pattern_topic(features, source, periods)
            case "attribute":
                topics[column] = _attribute_topic(features, source)
    return topics


def _activity_topic(features: Features) -> Topic:
    """Make the topic of overall activity, whose amount is the student's events so far."""
    return Topic(
        id="activity",
        subject="activity",
        amount=lambda activity: activity.summaries.events,
        names=[*_none_less_and_more("activity", features), "the mix of activity"],
        named_by="comparison",
        fact=lambda events, mean: f"{_quantity(events, 'event')} so far{_beside_classmates(mean)}",
    )


def _recency_topic(features: Features, periods: int) -> Topic:
    """Make the topic of when a student was last active, after that many `periods`.

    Its amount is how many periods ago that was: 1 for the latest complete period, and NaN for never.
    """
    unit = features.grid.unit
    preposition = "on" if unit == "day" else "in"
    names = [
        f"last active {preposition} {unit} {periods + 1 - ago} of {periods}" for ago in range(periods + 1)
    ]

    def periods_ago(activity: Activity) -> np.ndarray:
        last_active = activity.summaries.last_active
        return np.where(last_active > 0, periods + 1 - last_active, np.nan)

    return Topic(
        id="recency",
        subject=f"last active {unit}",
        amount=periods_ago,
        names=[*names, ""],
        named_by="amount",
        fact=lambda ago, mean: f"last active {_quantity(ago, unit)} ago{_beside_classmates(mean)}",
        rises_with_input=False,
    )


def _value_topic(features: Features, source: Input) -> Topic:
    """Make the topic of one value of a mode, whose amount is the student's events with that value."""
    position = features.values[source.mode][source.position]
    subject = _quoted_value(features, source.mode, position)
    return Topic(
        id=f"mode {source.mode} value {position}",
        subject=subject,
        amount=lambda activity: activity.summaries.totals[source.mode][:, source.position],
        names=_none_less_and_more(subject, features),
        named_by="comparison",
        fact=lambda events, mean: f"{subject}: {_quantity(events, 'event')}{_beside_classmates(mean)}",
    )


def _pattern_topic(features: Features, source: Input, periods: int) -> Topic:
    """Make the topic of a pattern. The two classes' copies of one pattern share it."""
    grid = features.grid
    column = features.twins[source.position]
    vectors = [factor[:, column] for factor in features.basis.factors]
    words = f'"{describe(vectors, grid, periods)}"'
    subject = f"the pattern {words}"
    others = _comparison_group(features)
    masks = named_values(vectors, grid, periods)
    widest_mode = max(range(len(vectors)), key=lambda mode: len(features.values[mode]))
    return Topic(
        id=f"pattern {column}",
        subject=subject,
        amount=lambda activity: activity.embedding[:, column],
        names=[f"none of {subject}", f"less than {others} of {subject}", f"more than {others} of {subject}"],
        named_by="comparison",
        fact=lambda events, mean: f"{words}: {_quantity(events, 'event')}{_beside_classmates(mean)}",
        named_cells=Basis([mask[:, None].astype(float) for mask in masks], [0], [None]),
        theme=_quoted_value(features, widest_mode, int(vectors[widest_mode].argmax())),
    )


def _attribute_topic(features: Features, source: Input) -> Topic:
    """Make the topic of a roster attribute, whose amount is as `Attribute.encode` gives it."""
    attribute = features.attributes[source.mode]
    name = attribute.name
    blank = f"{name} is not given"
    if attribute.values:
        names = [f"{name}: {label}" for label in [*attribute.labels, OTHER]]
    else:
        others = _comparison_group(features)
        names = [f"{name} is {how} than {others}" for how in ("lower", "lower", "higher")]

    def fact(amount: float, mean: float) -> str:
        """Word a student's value: a category by its label, and a number beside the classmates' `mean`."""
        if isnan(amount):
            return blank
        return (
            names[int(amount)] if attribute.values else f"{name} is {amount:.10g}{_beside_classmates(mean)}"
        )

    return Topic(
        id=f"attribute {source.mode}",
        subject=name,
        amount=lambda activity: activity.attributes[source.mode],
        names=[*names, blank],
        named_by="amount" if attribute.values else "comparison",
        fact=fact,
        is_behavioural=False,
    )


def _comparison_group(features: Features) -> str:
    return "classmates" if features.relative.any() else "usual"


def _quoted_value(features: Features, mode: int, position: int) -> str:
    return f'"{value_name(features.grid, mode, position)}"'


def _none_less_and_more(subject: str, features: Features) -> list[str]:
    others = _comparison_group(features)
    return [f"no {subject}", f"less {subject} than {others}", f"more {subject} than {others}"]


def _beside_classmates(mean: float) -> str:
    return "" if isnan(mean) else f"; classmates {_figure(mean)}"


def _quantity(amount: float, unit: str) -> str:
    return f"{_figure(amount)} {unit}" if amount == 1 else f"{_figure(amount)} {unit}s"


def _figure(amount: float) -> str:
    """Write a number for a reader: whole from 10 up, and with one decimal below that."""
    if 0 < abs(amount) < 0.05:
        return "under 0.1"
    return f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.1f}".removesuffix(".0")
