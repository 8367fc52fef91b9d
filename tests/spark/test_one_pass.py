"""The pass reads the events once, and gives the same students however its rows are cut up."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from scipy.special import expit

from idisc_spark import Simulation, publish
from idisc_spark.config.modes import DAY
from idisc_spark.core import budget
from idisc_spark.core.night import score_at
from idisc_spark.spark import log as log_module
from idisc_spark.spark.executor import partial_sums
from idisc_spark.spark.executor.encoding import (
    CELL_BITS,
    STUDENT_BITS,
    TICK_BITS,
    TICK_OF_TIME_ZERO,
    TimeScale,
)
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.score import ScoreJob
from idisc_spark.workflows.study import gather
from tests.frames import open_term, to_pandas, to_spark
from tests.students import make_students

TERM = Simulation(students=1_500, courses=30, days=[6], events_per_student=30)


@pytest.fixture(scope="module")
def term(spark):
    return open_term(spark, TERM, "model.ranks=[2]")


@pytest.fixture(scope="module")
def model(term):
    return term[0].fit(*term[1:])


@pytest.fixture(scope="module")
def dense(model):
    """Students × cells."""
    events, roster = (table.to_pandas() for table in TERM.tables())
    events = events.merge(roster)
    day = (events.time.dt.tz_localize(None) - events.course_start.astype("datetime64[s]")).dt.days
    places = [events[axis.name].map(axis.labels.index) for axis in model.axes[1:]]
    counts = np.zeros((TERM.students, *(len(axis.labels) for axis in model.axes)))
    np.add.at(counts, (events.enrolment_id, day, *places), 1)
    return counts.reshape(TERM.students, -1)


def test_publishing_reads_each_event_once(spark, model, term, tmp_path):
    seen = spark.sparkContext.accumulator(0)

    def counted(batches):
        for batch in batches:
            seen.add(len(batch))
            yield batch

    _, events, students = term
    run = publish(model, events.mapInArrow(counted, events.schema), students, out=tmp_path, top=3)
    assert seen.value == run.check.rows.read == run.check.rows.used == events.count()


@pytest.mark.parametrize("time", ["time", pytest.param("unix_millis(time)", marks=pytest.mark.heavy)])
def test_a_night_asks_its_source_only_for_its_own_term(spark, model, term, time):
    events = TERM.tables()[0].to_pandas()
    years = pd.concat([events.assign(time=events.time + timedelta(days=365 * n)) for n in (-1, 0, 1)])
    years.iloc[0, years.columns.get_loc("time")] = pd.NaT
    check = model.check(to_spark(spark, years).withColumn("time", F.expr(time)), term[2])
    assert (check.rows.read, check.rows.unreadable) == (len(events) + 1, {"bad time in `time`": 1})
    assert "Only rows from 2025-07-28 to 2025-09-28 were read" in str(check)


def test_a_small_sample_and_flushed_sums_change_no_tensor(term, dense, monkeypatch):
    monkeypatch.setattr(budget, "SAMPLE_STUDENTS", 500)
    monkeypatch.setattr(budget, "PARTIAL_SUM_NONZEROS", 1)
    idisc, events, students = term
    tables = Tables(events, students.withColumn("number", F.col("enrolment_id") % 1_000))
    study = gather(tables, idisc.config.settings(), None, ["number", "course"])
    roster = TERM.tables()[1].to_pandas()
    rate = roster.groupby("course").dropout.transform("mean")
    for label, mean in enumerate(study.sums.means()):
        weights = (roster.dropout == label) * (1 - rate if label else rate)
        np.testing.assert_allclose(mean.ravel(), np.average(np.log1p(dense), 0, weights), atol=1e-12)

    sample = study.sample
    number, course = sample.by
    ids = pd.Series(roster.index, roster.course + " " + (roster.index % 1_000).astype(str))[
        course + " " + number
    ]
    np.testing.assert_array_equal(sample.counts.toarray(), dense[ids])
    assert 250 < len(sample) < 800
    # Each cohort in the sample stands for its 50 students.
    assert pd.Series(sample.sample_weight).groupby(course).sum().mean() == pytest.approx(50, abs=5)


def published(model, events, students, folder):
    publish(model, events, students, out=folder)
    return pd.read_parquet(folder).set_index("enrolment_id").sort_index()


def test_classmates_are_the_whole_cohort_however_its_keys_are_spelt(model, term, dense, tmp_path):
    _, events, students = term
    one_cohort = students.withColumn("course", F.lit("all"))
    scores = published(model, events, one_cohort, tmp_path / "numbers")
    respelt = [
        table.withColumn("enrolment_id", F.expr("concat('s', enrolment_id)"))
        for table in (events, one_cohort)
    ]
    again = published(model, *respelt, tmp_path / "texts").rename(lambda key: int(key[1:])).sort_index()
    np.testing.assert_allclose(again.probability, scores.probability, atol=1e-12)

    # The relative input for the number of events is its log, less the mean of all 1,500 and of the prior.
    predictor = model.record.predictor
    (prediction,) = score_at(
        make_students(dense, 6, end=np.full(len(dense), 6.0 * DAY)), predictor, 6, None
    ).predictions
    column = predictor.features.columns("events")[0]
    logs = np.log1p(dense.sum(axis=1))
    mean = (logs.sum() + 8 * prediction.horizon.usual[column]) / (len(logs) + 8)
    np.testing.assert_allclose(prediction.inputs[column], logs - mean, atol=1e-12)
    np.testing.assert_allclose(scores.probability, expit(prediction.log_odds()["model"]), atol=1e-12)


def test_a_huge_cohort_is_published_in_parts(model, term, dense, tmp_path, monkeypatch):
    one_cohort = term[2].withColumn("course", F.lit("all"))
    whole = published(model, term[1], one_cohort, tmp_path / "whole")
    monkeypatch.setattr(budget, "WHOLE_COHORT_STUDENTS", 500)
    dealt = published(model, term[1], one_cohort, tmp_path / "dealt")
    assert dealt.events.tolist() == dense.sum(axis=1).tolist()
    assert 0 < (dealt.probability - whole.probability).abs().mean() < 0.02
    np.testing.assert_allclose(to_pandas(model.transform(term[1], one_cohort)).probability, dealt.probability)


def test_a_roster_too_large_to_broadcast_gives_the_same_night(
    spark, model, term, tmp_path, monkeypatch, capsys
):
    expected = published(model, *term[1:], tmp_path / "broadcast")
    monkeypatch.setattr(log_module, "BROADCAST_STUDENTS", 100)
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    try:
        ScoreJob.open(model.record, Tables(*term[1:]), None).with_roster_counted().scores().explain()
        shuffled = published(model, *term[1:], tmp_path / "shuffled")
    finally:
        spark.conf.unset("spark.sql.autoBroadcastJoinThreshold")
    assert "Broadcast" not in capsys.readouterr().out
    assert shuffled.events.tolist() == expected.events.tolist()
    np.testing.assert_allclose(shuffled.probability, expected.probability, atol=1e-12)


def test_partial_sums_add_up_however_the_events_are_cut(monkeypatch):
    random = np.random.default_rng(0)
    addresses = random.integers(-(2**63), 2**63, 300)
    student, cell = random.integers(300, size=5_000), random.integers(40, size=5_000)
    status, weight = random.choice([0, 0, 0, 1], 5_000), random.random(5_000)
    ticks = TICK_OF_TIME_ZERO + random.permutation(5_000)
    codes = np.where(status == 0, cell, status << CELL_BITS) << TICK_BITS | ticks
    events = pa.table({"address": addresses[student], "code": codes, "weight": weight})
    monkeypatch.setattr(partial_sums, "_EVENTS_AT_ONCE", 700)
    *rows, last = pa.Table.from_batches(
        partial_sums.sum_events(TimeScale(1, 1), None, events.to_batches(300))
    ).to_pylist()

    summed, expected = np.zeros((2, 300, 40))
    np.add.at(expected, (student, cell), weight * (status == 0))
    for row in rows:
        arrays = {name: np.frombuffer(row[name], kind) for name, kind in partial_sums.ARRAY_TYPES.items()}
        assert set(arrays["addresses"] >> np.uint64(STUDENT_BITS)) == {row["bucket"]}
        owners = pd.Index(addresses).get_indexer(arrays["addresses"].view(np.int64))
        summed[np.repeat(owners, arrays["lengths"]), arrays["cells"]] += arrays["counts"]
    np.testing.assert_allclose(summed, expected)
    counts = PassCounts.from_json(last["pass_counts"])
    assert counts.rows == dict(enumerate(np.bincount(status)))
    latest = pd.Series(ticks - TICK_OF_TIME_ZERO).groupby(student).max().nlargest(4)
    assert sorted(counts.latest_events.values()) == sorted(latest)


def test_no_count_is_dropped_however_many_windows_there_are():
    tasks = [PassCounts(counted_until=Counter(range(first, first + 25_000))) for first in (0, 25_000)]
    assert PassCounts.merged(task.to_json() for task in tasks).counted_until.total() == 50_000


def test_the_session_and_its_thread_are_left_as_they_were(spark, model, term):
    before = dict(spark.conf.getAll)
    model.check(*term[1:])
    assert spark.conf.getAll == before
    assert spark.sparkContext.getLocalProperty("spark.sql.execution.arrow.maxBytesPerBatch") is None


def test_counts_beyond_32_bits_are_exact(model, term):
    _, events, students = term
    weighted = model.adjusted(weight="n").transform(events.withColumn("n", F.lit(2**40 + 1)), students)
    assert weighted.where("enrolment_id = 7").first().events == events.where("enrolment_id = 7").count() * (
        2**40 + 1
    )
