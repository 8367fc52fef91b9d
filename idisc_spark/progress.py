"""Logs the stages of a run to the `idisc_spark` logger, and times them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("idisc_spark")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log one message when the `with` block starts, and one with its duration when it ends without an error.

    Both log records have the attributes `stage` and `seconds`, for handlers that show or record progress.
    In the first record, `seconds` is None.
    """
    logger.info("%s ...", name, extra={"stage": name, "seconds": None})
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    logger.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})


class _StageTimeFilter(logging.Filter):
    """A log filter that adds up the seconds of each stage.

    To receive the stages, the logger has to be lowered to INFO. So this filter also drops the records that
    are below the logger's original level, and the user sees no more messages than before.
    """

    def __init__(self) -> None:
        super().__init__()
        self.original_level = logger.getEffectiveLevel()
        self.seconds_by_stage: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        """Count the record's seconds if it ends a stage, and return whether to show it."""
        seconds = getattr(record, "seconds", None)
        if seconds is not None:
            stage_name = vars(record)["stage"]
            total = self.seconds_by_stage.get(stage_name, 0) + seconds
            self.seconds_by_stage[stage_name] = round(total, 3)
        return record.levelno >= self.original_level


@contextmanager
def record_stage_times() -> Iterator[dict[str, float]]:
    """Yield a dict of seconds by stage name, which fills as stages end inside the `with` block.

    A nested use yields the same dict as the outer one.
    """
    for log_filter in logger.filters:
        if isinstance(log_filter, _StageTimeFilter):
            yield log_filter.seconds_by_stage
            return

    time_filter = _StageTimeFilter()
    level_to_restore = logger.level
    logger.addFilter(time_filter)
    logger.setLevel(min(logging.INFO, time_filter.original_level))
    try:
        yield time_filter.seconds_by_stage
    finally:
        logger.removeFilter(time_filter)
        logger.setLevel(level_to_restore)
