"""A small made-up term, and what the pipeline should count in it."""

import csv
import random
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from idisc_spark import Category, IDisc, Time
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.study import gather

# The clocks go back in London on the 26th.
ZONE = ZoneInfo("Europe/London")
START = datetime(2025, 10, 20)
DAYS = 21
AS_OF = "2025-11-10"
KINDS = ["video", "quiz", "forum"]


class Event(NamedTuple):
    student: str
    time: datetime
    kind: str

    @property
    def day(self):
        return (self.time - START).days

    @property
    def utc(self):
        return self.time.replace(tzinfo=ZONE).astimezone(ZoneInfo("UTC"))


# Each student, and whether they dropped out.
STUDENTS = {str(100 + number): number % 2 == 1 for number in range(40)}


def _events():
    rng = random.Random(0)
    # Close to midnight, so that an hour's error changes the day.
    clocks = [timedelta(minutes=30), timedelta(hours=23, minutes=30)]
    # A few who fail stay to the end, or else the window would hold the outcome.
    return [
        Event(student, START + timedelta(days=day) + rng.choice(clocks), rng.choice(KINDS))
        for student, dropped in STUDENTS.items()
        for day in rng.choices(range(9 if dropped and student < "130" else DAYS), k=8)
    ]


EVENTS = _events()
EXPECTED = Counter((event.student, event.day + 1, event.kind) for event in EVENTS)
LOG = [(event.student, str(event.time), event.kind) for event in EVENTS]
ROSTER = [(student, "2025-10-20", "Fail" if dropped else "Pass") for student, dropped in STUDENTS.items()]


def idisc(**settings):
    modes = [Time("time", origin="start", step="1d", periods=DAYS), Category("kind")]
    usual = {"key": "id", "label": "result", "positive": "Fail", "modes": modes, "timezone": ZONE.key}
    return IDisc(**usual | {"ranks": [2], "restarts": 1} | settings)


def frame(spark, rows, names):
    """Text columns, built in the JVM: rows from Python would start a worker for every job."""
    text = "\x1e".join("\x1f".join(row) for row in rows)
    cells = spark.sql(
        "SELECT split(row, '\x1f') AS cells FROM explode(split(:text, '\x1e')) AS t(row)", {"text": text}
    )
    return cells.select(*(cells.cells[i].alias(name) for i, name in enumerate(names.split())))


def frames(spark, log=LOG, roster=ROSTER):
    return frame(spark, log, "id time kind"), frame(spark, roster, "id start result")


def write_csv(path, header, rows, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows] if header else rows)
    return path


def study(estimator, events, students, as_of=AS_OF):
    """Spark's part of a fit, which makes nearly every refusal. The sample's `by` columns are the key."""
    settings = estimator.config.settings()
    return gather(Tables(events, students), settings, as_of, settings.key)


def counts(studied):
    """The weight in each (student, period, category, ...). A key of several columns is joined by "/"."""
    sample, grid, weights = studied.labelled, studied.grid, Counter()
    entries = sample.counts.tocoo()
    for row, cell, weight in zip(entries.row, entries.col, entries.data, strict=True):
        positions = np.unravel_index(cell, grid.shape)
        period, *others = (
            axis.labels[position].lower() for axis, position in zip(grid.axes, positions, strict=True)
        )
        key = "/".join(texts[row] for texts in sample.by)
        weights[key, int(period), *others] = weight
    return weights
