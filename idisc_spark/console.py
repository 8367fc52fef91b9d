"""Progress on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .progress import logger


@contextmanager
def showing_progress() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
