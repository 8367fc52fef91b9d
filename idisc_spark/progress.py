"""The stages of a run, told to the `idisc_spark` logger."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("idisc_spark")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log the start and the end. Both records carry `stage`, and the second `seconds`."""
    logger.info("%s ...", name, extra={"stage": name, "seconds": None})
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    logger.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})
