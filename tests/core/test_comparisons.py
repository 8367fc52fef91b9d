"""Counts that are regular or low for a sound reason are no accident."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from idisc_spark.core.comparisons import has_happened
from idisc_spark.core.coverage import Norms
from idisc_spark.core.feed import judge_feed
from idisc_spark.core.grid import Axis, Grid
from idisc_spark.core.student_tensors import cut
from idisc_spark.core.students import SourceActivity, StoredEvents
from tests.students import make_students, with_columns

WEEKS, SIZE = 12, 1_200
GRID = Grid(
    [
        Axis("week", "time", [str(week + 1) for week in range(WEEKS)]),
        Axis("action", "category", ["click", "attend", "(other)", "(missing)"]),
    ]
)


def counts_of(seed):
    """Clicks, and attendance at five sessions a week. The fourth week has four."""
    random = np.random.default_rng(seed)
    counts = np.zeros((SIZE, *GRID.shape))
    counts[..., 0] = random.geometric(0.02, (SIZE, WEEKS))
    counts[..., 1] = random.binomial(np.where(np.arange(WEEKS) == 3, 4, 5), 0.9, (SIZE, WEEKS))
    return counts


def term(counts, lags=(), **columns):
    part = np.arange(SIZE) % 4
    sources = [
        SourceActivity(csr_array(counts[..., index]), np.full(SIZE, lag)) for index, lag in enumerate(lags)
    ]
    cohort = part.astype(str).astype(object)
    return make_students(counts, WEEKS, part=part, cohort=cohort, sources=sources, **columns)


def accidents(students, now, lags=()):
    """The accidents for which the night is refused, and how many students are no_data."""
    norms = Norms.learn(term(counts_of(0), lags), GRID, has_classmates=True)
    elapsed = students.windows.periods_complete(now)
    feed = judge_feed(
        replace(students, counts=cut(students.counts, GRID, elapsed)), elapsed, GRID, norms, 0.3
    )
    refused = {
        one.accident for one in feed.comparisons if has_happened(one.accident, one.found, one.expected)
    }
    return refused, feed.broken.sum()


def test_a_short_week_is_no_doubled_log_but_a_doubled_week_is():
    lags = (0.3, 0.3)
    counts = counts_of(1)
    assert accidents(term(counts, lags), 8, lags) == (set(), 0)
    counts[::4, 5] *= 2
    assert accidents(term(counts, lags), 8, lags) == (set(), SIZE // 4)


def test_a_value_may_lag_as_far_as_its_source():
    counts = counts_of(1)
    counts[:, 7:, 1] = 0
    assert accidents(term(counts), 8)[0] == {"value stopped"}
    assert accidents(term(counts, (0.3, 3)), 8, (0.3, 3)) == (set(), 0)


def test_a_finished_course_does_not_hide_that_a_value_has_stopped():
    counts = counts_of(1)
    is_running = np.arange(SIZE) % 4 > 0
    counts[is_running, 6:, 1] = 0
    start = np.where(is_running, 0.0, -20.0)
    assert accidents(term(counts, origin=start, start=start, close=start + WEEKS), 8)[0] == {"value stopped"}


@pytest.mark.parametrize(("end", "lost"), [(30.0, SIZE // 10), (12.0, 0)])
def test_events_may_vanish_only_once_their_course_is_over(end, lost):
    counts = counts_of(1)
    stored = StoredEvents(np.full(SIZE, 13.0), np.full(SIZE, WEEKS), counts.sum(axis=(1, 2)), np.zeros(SIZE))
    counts[::10] = 0
    students = with_columns(term(counts), end=np.full(SIZE, end), stored=stored)
    assert accidents(students, 14) == (set(), lost)
