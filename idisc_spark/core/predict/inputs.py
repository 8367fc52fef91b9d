"""Each kind of input to the head: its value, the knots of its curve, and the reason that it counts under."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .activity import Activity


class Input(NamedTuple):
    """One number that a head sees of each student."""

    kind: str
    """A key of KINDS."""
    mode: int = -1
    """The mode, or the attribute, that it is about."""
    position: int = -1
    """Its index among the patterns, among that mode's `Features.values`, or among the attribute's values."""
    relative: bool = False
    """Whether the classmates' mean is taken off."""


@dataclass(frozen=True)
class InputKind:
    """How one kind of input is measured, how its curve is fitted, and what its reason is about."""

    value: Callable[[Activity, Input], np.ndarray]
    """Gives the input for each student."""
    knots: tuple[float, ...]
    """Where its curve may bend, as quantiles of the values above the lowest."""
    scale: float | None
    """What its standardized terms are multiplied by. One penalty serves all, so a small scale shrinks hard.

    None is for what a whole cohort shares. Such terms keep their units, so a narrow range earns little
    weight.
    """
    topic: Literal["pattern", "activity", "recency", "value", "attribute"] | None
    """What its reason is about. With None it sets the base, and is no reason."""
    needs_time: bool = False


def _log_one_plus(values: np.ndarray) -> np.ndarray:
    """Return log(1 + values). `np.log1p` takes several times as long, for digits that no head could use."""
    return np.log(1 + values)


def pattern_inputs(embedding: np.ndarray) -> np.ndarray:
    """Turn embeddings of shape (students, patterns) into inputs of shape (patterns, students)."""
    return _log_one_plus(embedding.T)


def _pattern(activity: Activity, source: Input) -> np.ndarray:
    return pattern_inputs(activity.embedding[:, source.position])


def _total(activity: Activity, source: Input) -> np.ndarray:
    return _log_one_plus(activity.summaries.totals[source.mode][:, source.position])


def _recent_total(activity: Activity, source: Input) -> np.ndarray:
    return _log_one_plus(activity.summaries.recent_totals[source.mode][:, source.position])


def _last_total(activity: Activity, source: Input) -> np.ndarray:
    return _log_one_plus(activity.summaries.last_totals[source.mode][:, source.position])


def _attribute(activity: Activity, source: Input) -> np.ndarray:
    return activity.attributes[source.mode]


def _has_value(activity: Activity, source: Input) -> np.ndarray:
    return activity.attributes[source.mode] == source.position


def _is_blank(activity: Activity, source: Input) -> np.ndarray:
    return np.isnan(activity.attributes[source.mode])


def _log_summary(name: str) -> Callable[[Activity, Input], np.ndarray]:
    return lambda activity, _: _log_one_plus(getattr(activity.summaries, name))


def _summary(name: str) -> Callable[[Activity, Input], np.ndarray]:
    return lambda activity, _: getattr(activity.summaries, name)


_QUARTILES = (0.25, 0.5, 0.75, 0.92)
# The quantile 0 is the step from none to some.
_STEPS = (0, *_QUARTILES)

# model.json stores these names.
KINDS = {
    # Patterns overlap each other and the summaries, and with few labels they overfit first.
    "pattern": InputKind(_pattern, (0.5, 0.9), 0.4, "pattern"),
    "events": InputKind(_log_summary("events"), _STEPS, 1.0, "activity"),
    "cells": InputKind(_log_summary("cells"), _STEPS, 1.0, "activity"),
    "active": InputKind(_summary("active_periods"), _STEPS, 1.0, "activity", needs_time=True),
    "first": InputKind(_summary("first_active"), _STEPS, 1.0, "activity", needs_time=True),
    "last": InputKind(_summary("last_active"), _STEPS, 1.0, "recency", needs_time=True),
    "recent": InputKind(_log_summary("recent_events"), _QUARTILES, 1.0, "recency", needs_time=True),
    # The first period holds these too, but work that was carried over says something else than a quick start.
    "early": InputKind(
        lambda activity, _: _log_one_plus(activity.early_events), (0.25, 0.5, 0.75), 1.0, "activity"
    ),
    "total": InputKind(_total, (0, 0.5), 0.4, "value"),
    "total_recent": InputKind(_recent_total, (0.5,), 0.4, "value", needs_time=True),
    "total_last": InputKind(_last_total, (0.5,), 0.4, "value", needs_time=True),
    "number": InputKind(_attribute, (0.25, 0.5, 0.75), 1.0, "attribute"),
    "category": InputKind(_has_value, (), 1.0, "attribute"),
    "blank": InputKind(_is_blank, (), 1.0, "attribute"),
    "late": InputKind(lambda activity, _: activity.lateness > 0, (), 3.0, None),
    "lateness": InputKind(lambda activity, _: activity.lateness, (0, 0.25, 0.5, 0.75), 3.0, None),
    "duration": InputKind(lambda activity, _: np.log(activity.duration), (0.5,), None, None),
    # The more periods remain, the more of the students who are still here have yet to leave.
    "remaining": InputKind(lambda activity, _: _log_one_plus(activity.periods_remaining), (0.5,), None, None),
}
SUMMARIES = ("events", "cells", "active", "first", "last", "recent")
VALUE_TOTALS = ("total", "total_recent", "total_last")
CONTEXT = tuple(name for name, kind in KINDS.items() if kind.topic is None)
