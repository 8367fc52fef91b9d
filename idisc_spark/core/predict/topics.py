"""What a reason can be about, and its names in the scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from idisc_spark.core.grid import OTHER
from idisc_spark.core.wording import describe, named_values, value_name

from .activity import Activity
from .features import Features
from .inputs import KINDS, Input


@dataclass(frozen=True)
class Topic:
    """What one reason is about, with the student's figure for it and the ways to word it."""

    kind: Literal["pattern", "activity", "recency", "value", "attribute"]
    subject: str
    """What it is about, in words. Inputs with one kind and subject are one reason."""
    amount: Callable[[Activity], np.ndarray]
    """Gives each student's figure, or NaN where there is none."""
    names: list[str]
    """The reason's wordings. The last one is for a contribution that the student's amount does not explain.

    An attribute has one more before that, for a blank.
    """
    named_by: Literal["amount", "comparison"]
    """Either the amount indexes `names`, or they are for none, for less than the others, and for more."""
    values: list[np.ndarray] | None = None
    """For a topic about an amount of events, a mask for each mode of the values that its words name."""
    main_value: tuple[int, int] | None = None
    """For a value or a pattern, the mode and the position of the value that it is chiefly about."""

    @property
    def is_behavioural(self) -> bool:
        return self.kind != "attribute"


def topics_by_input(features: Features, periods: int) -> dict[int, Topic]:
    """Give the topic of each input that has one, by the input's index, worded for that many `periods`."""
    topics = {}
    for column, source in enumerate(features.inputs):
        match KINDS[source.kind].topic:
            case "activity":
                topics[column] = _activity_topic(features, periods)
            case "recency":
                topics[column] = _recency_topic(features, periods)
            case "value":
                topics[column] = _value_topic(features, source, periods)
            case "pattern":
                topics[column] = _pattern_topic(features, source, periods)
            case "attribute":
                topics[column] = _attribute_topic(features, source)
    return topics


def _activity_topic(features: Features, periods: int) -> Topic:
    """Make the topic of overall activity, whose amount is the student's events so far."""
    return Topic(
        kind="activity",
        subject="activity",
        amount=lambda activity: activity.summaries.events,
        names=[*_none_less_and_more("activity", features), "the mix of activity"],
        named_by="comparison",
        values=_every_value(features, periods),
    )


def _recency_topic(features: Features, periods: int) -> Topic:
    """Make the topic of when a student was last active, after that many `periods`.

    Its amount is that period, counted from 1, or 0 for never.
    """
    unit = features.grid.unit
    preposition = "on" if unit == "day" else "in"
    names = [f"last active {preposition} {unit} {period} of {periods}" for period in range(1, periods + 1)]
    if features.grid.lead:
        names[0] = f"last active by {unit} 1 of {periods}"
    return Topic(
        kind="recency",
        subject=f"last active {unit}",
        amount=lambda activity: activity.summaries.last_active,
        names=["", *names, ""],  # For either of the two blanks, the contribution goes to overall activity.
        named_by="amount",
    )


def _value_topic(features: Features, source: Input, periods: int) -> Topic:
    """Make the topic of one value of a mode, whose amount is the student's events with that value."""
    position = features.values[source.mode][source.position]
    subject = f'"{value_name(features.grid, source.mode, position)}"'
    values = _every_value(features, periods)
    values[source.mode] = np.arange(features.grid.shape[source.mode]) == position
    return Topic(
        kind="value",
        subject=subject,
        amount=lambda activity: activity.summaries.totals[source.mode][:, source.position],
        names=_none_less_and_more(subject, features),
        named_by="comparison",
        values=values,
        main_value=(source.mode, position),
    )


def _pattern_topic(features: Features, source: Input, periods: int) -> Topic:
    """Make the topic of a pattern. The two classes' copies of one pattern share it."""
    grid = features.grid
    column = features.twins[source.position]
    vectors = [factor[:, column] for factor in features.basis.factors]
    subject = f'the pattern "{describe(vectors, grid, periods)}"'
    others = _comparison_group(features)
    widest_mode = max(range(len(vectors)), key=lambda mode: len(features.values[mode]))
    return Topic(
        kind="pattern",
        subject=subject,
        amount=lambda activity: activity.embedding[:, column],
        names=[f"none of {subject}", f"less than {others} of {subject}", f"more than {others} of {subject}"],
        named_by="comparison",
        values=named_values(vectors, grid, periods),
        main_value=(widest_mode, int(vectors[widest_mode].argmax())),
    )


def _attribute_topic(features: Features, source: Input) -> Topic:
    """Make the topic of a roster attribute, whose amount is as `Attribute.encode` gives it."""
    attribute = features.attributes[source.mode]
    name = attribute.name
    if attribute.values:
        names = [f"{name}: {label}" for label in [*attribute.labels, OTHER]]
    else:
        others = _comparison_group(features)
        names = [f"{name} is {how} than {others}" for how in ("lower", "lower", "higher")]
    return Topic(
        kind="attribute",
        subject=name,
        amount=lambda activity: activity.attributes[source.mode],
        names=[*names, f"{name} is not given", f"{name}, as a correction to other reasons"],
        named_by="amount" if attribute.values else "comparison",
    )


def _every_value(features: Features, periods: int) -> list[np.ndarray]:
    """Make a mask for each mode that names all of its values, or for time the first `periods`."""
    grid = features.grid
    return [
        np.arange(size) < (periods if mode == grid.time_axis else size)
        for mode, size in enumerate(grid.shape)
    ]


def _comparison_group(features: Features) -> str:
    return "classmates" if features.relative.any() else "usual"


def _none_less_and_more(subject: str, features: Features) -> list[str]:
    others = _comparison_group(features)
    return [f"no {subject}", f"less {subject} than {others}", f"more {subject} than {others}"]
