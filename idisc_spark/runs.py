"""The record that each scoring run leaves. It holds counts and times, and nothing of any one student."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from .accounting import Check
from .progress import logger


@dataclass(frozen=True)
class Drift:
    """How the students scored at one horizon differ from the training students at that horizon."""

    horizon: int
    students: int
    shifts: dict[str, float | None]
    """By pattern, the change in the mean of log(1 + embedding), in training standard deviations.

    None where the training students did not vary.
    """


@dataclass(frozen=True)
class Run:
    run_id: str
    """Starts with the time in UTC, so that runs sort by it."""
    version: str
    model_id: str
    check: Check
    drift: list[Drift]
    seconds: dict[str, float]
    """By stage."""

    def to_json(self) -> str:
        tree = asdict(self)
        check = tree.pop("check")
        del check["rows"]["samples"]  # A malformed line can hold a student's key.
        return json.dumps(check | tree, indent=1, ensure_ascii=False, allow_nan=False)

    def __str__(self) -> str:
        commonest = max(self.drift, key=lambda drift: drift.students, default=None)
        if commonest is None or not any(commonest.shifts.values()):
            return str(self.check)
        pattern, shift = max(commonest.shifts.items(), key=lambda item: abs(item[1] or 0))
        return (
            f"{self.check}\nLargest drift from training, among the {commonest.students:,} students at "
            f"horizon {commonest.horizon}: {pattern}, {shift:+.2f} standard deviations"
        )


class _StageTimes(logging.Filter):
    """Sees every stage, and lets through only what the logger showed before."""

    def __init__(self) -> None:
        super().__init__()
        self.shown_from = logger.getEffectiveLevel()
        self.seconds: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if (seconds := getattr(record, "seconds", None)) is not None:
            name = vars(record)["stage"]
            self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 3)
        return record.levelno >= self.shown_from


@contextmanager
def timing_stages() -> Iterator[dict[str, float]]:
    """Seconds by stage, filled in as stages end. An inner use shares the outer one's."""
    if outer := next((own for own in logger.filters if isinstance(own, _StageTimes)), None):
        yield outer.seconds
        return
    times, level = _StageTimes(), logger.level
    logger.addFilter(times)
    logger.setLevel(min(logging.INFO, times.shown_from))
    try:
        yield times.seconds
    finally:
        logger.removeFilter(times)
        logger.setLevel(level)
