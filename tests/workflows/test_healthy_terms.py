"""No night of a healthy term is refused, and none of its students is no_data."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDisc, Simulation, publish
from idisc_spark.core.comparisons import has_happened
from idisc_spark.core.feed import judge_feed
from idisc_spark.core.student_tensors import cut
from idisc_spark.core.students import StoredEvents
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.study import gather
from tests.frames import open_term, to_spark

pytestmark = pytest.mark.heavy


def feeds(study, norms):
    """Yield the feed of every night on which some student completes a period, beside the night before."""
    students, windows = study.sample, study.sample.windows
    ends = [windows.end_of_period(np.full(len(students), count + 1)) for count in range(study.grid.periods)]
    stored = None
    for now in np.unique(ends):
        elapsed = windows.periods_complete(now)
        tonight = replace(students, counts=cut(students.counts, study.grid, elapsed), stored=stored)
        yield tonight, now, judge_feed(tonight, elapsed, study.grid, norms, study.lag)
        events = tonight.counts.sum(axis=1)
        stored = StoredEvents(np.full(len(students), now), elapsed, events, windows.has_left(now))


def alarms(study, norms):
    found = set()
    for students, now, feed in feeds(study, norms):
        is_no_data = feed.broken & ~students.windows.has_left(now)
        found |= {
            (gap.problem, students.cohort[gap.rows[0]]) for gap in feed.gaps if is_no_data[gap.rows].any()
        }
        found |= {
            (comparison.accident, now)
            for comparison in feed.comparisons
            if has_happened(comparison.accident, comparison.found, comparison.expected)
        }
    return found


def studies(spark, config, training, tonight):
    idisc = IDisc.from_config(config)
    events, roster = idisc.read(spark)
    settings = idisc.config.settings()
    earlier = gather(Tables(events, roster.where(training)), settings, None)
    return earlier, gather(Tables(events, roster.where(tonight)), earlier.settings, None, grid=earlier.grid)


@pytest.mark.parametrize(
    ("name", "training", "tonight"),
    [
        ("oulad-term", "year = 2013", "year = 2014"),
        ("oulad", "code_presentation < '2014'", "code_presentation > '2014'"),
        ("kdd-events", "fold < 3", "fold >= 3"),
        ("kdd-daily", "fold < 3", "fold >= 3"),
    ],
)
def test_real_terms_raise_no_alarm(spark, real_data, name, training, tonight):
    earlier, later = studies(spark, real_data / name / "config.toml", training, tonight)
    assert alarms(later, earlier.norms) == set()


def test_a_model_that_knows_one_course_discards_no_healthy_week(spark, real_data):
    everyone, later = studies(spark, real_data / "oulad-term" / "config.toml", "year = 2013", "year = 2014")
    skipped = defaultdict(int)
    for course in np.unique(everyone.sample.cohort):
        norms = replace(everyone, sample=everyone.sample.where(everyone.sample.cohort == course)).norms
        assert alarms(later, norms) == set()
        for _, _, feed in feeds(later, norms):
            skipped[course] += len(feed.skipped_slots)
    assert not any(skipped.values()), skipped


def test_a_term_whose_roster_grows_and_whose_students_withdraw_is_published_every_night(spark, tmp_path):
    last_year = Simulation(students=1_500, courses=3, days=[56], leaving=0.6, late=0.25)
    idisc, *training = open_term(spark, last_year, "model.ranks=[2]")
    model = idisc.fit(*training)
    this_year = replace(last_year, start=date(2026, 9, 7), seed=1)
    events, roster = (table.to_pandas() for table in this_year.tables())
    for week in range(1, 11):
        night = this_year.start + timedelta(weeks=week)
        # The tables hold only what is known by that night.
        known = roster[roster.joined < night].copy()
        known["withdrew"] = pd.to_datetime(known.withdrew).where(lambda day: day < str(night))  # noqa: B023
        log = events[events.time < pd.Timestamp(night, tz="UTC")]
        check = publish(model, to_spark(spark, log), to_spark(spark, known), out=tmp_path, as_of=night).check
        assert check.students["no_data"] == 0
    assert check.students["left"] == roster.withdrew.notna().sum()
