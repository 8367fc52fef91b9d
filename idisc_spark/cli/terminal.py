"""Progress on standard error: a live line on a terminal, and one plain line a stage elsewhere."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from idisc_spark.progress import logger


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress and warnings on standard error while the `with` block runs."""
    can_redraw = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    handler = _SpinnerHandler(sys.stderr) if can_redraw else _LineHandler(sys.stderr)
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        handler.close()


def _starts_a_stage(record: logging.LogRecord) -> bool:
    """Whether `progress.stage` logged this on entering a stage, when it has no duration yet."""
    return hasattr(record, "stage") and vars(record)["seconds"] is None


class _LineHandler(logging.StreamHandler):
    """Prints a line for each stage when it ends, with its duration, and for every other message."""

    def emit(self, record: logging.LogRecord) -> None:
        if not _starts_a_stage(record):
            super().emit(record)


class _SpinnerHandler(_LineHandler):
    """Prints the lines of `_LineHandler`, and under them the running stage with a spinner and a timer."""

    def __init__(self, stream: TextIO) -> None:
        # Imported here, so that `idisc --help` and jobs that write to a log do not wait for rich.
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        super().__init__(stream)
        self._progress = Progress(
            SpinnerColumn("line"),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
            console=Console(file=stream),
            transient=True,
            redirect_stdout=False,  # rich would move a command's results to standard error.
            redirect_stderr=False,
        )

    def emit(self, record: logging.LogRecord) -> None:
        """Take the spinner away, print the record's line, and bring it back for the innermost stage."""
        progress = self._progress
        stage_name = getattr(record, "stage", "")
        progress.stop()
        if _starts_a_stage(record):
            progress.add_task(stage_name, total=None)
        else:
            # Remove a stage that has ended, and any inside it that failed and so never logged their end.
            while stage_name in (task.description for task in progress.tasks):
                progress.remove_task(progress.task_ids[-1])
        super().emit(record)
        for task_id in progress.task_ids:
            progress.update(task_id, visible=task_id == progress.task_ids[-1])
        if progress.tasks:  # Between stages the terminal is free for the command's results.
            progress.start()

    def close(self) -> None:
        self._progress.stop()
        super().close()
