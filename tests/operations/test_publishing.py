import json
import shutil

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError, publish
from idisc_spark.cli.failures import explain_error
from idisc_spark.io.sinks import open_sink
from tests.io.sinks.scenarios import store
from tests.operations.support import AS_OF, assert_same_scores

MORNING = "2025-09-11T06:00:00"


@pytest.fixture(scope="module")
def first_run(term, tmp_path_factory):
    out = tmp_path_factory.mktemp("published") / "scores"
    return out, publish(term.model, term.events, term.students, out=out, as_of=AS_OF)


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "risk [100%]")


@pytest.fixture
def scores(spark, first_run):
    """Stored scores, for tests of a sink alone."""
    stored = spark.read.parquet(str(first_run[0])).drop("as_of")
    return lambda as_of: stored.withColumn("as_of", F.lit(as_of))


def sink_at(spark, out=None, table=None):
    return open_sink(spark, out, table, key=["enrolment_id"], may_drop=True)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_spark_and_pandas_read_the_scores(spark, term, first_run):
    assert_same_scores(pd.read_parquet(first_run[0]), term.scores)
    assert_same_scores(spark.read.parquet(str(first_run[0])).toPandas(), term.scores)


def test_the_record_has_the_accounting_times_model_and_drift(term, first_run):
    (file,) = (first_run[0] / "_runs").iterdir()
    record = json.loads(file.read_text())
    assert (record["model_id"], record["as_of"]) == (term.model.model_id, AS_OF)
    assert record["rows"]["used"] == term.scores["events"].sum()
    assert "samples" not in record["rows"]
    assert record["students"] == {"scored": 300, "not_started": 100, "left": 0, "no_data": 0}
    assert record["seconds"]["Scoring"] > 0
    assert [(drift["horizon"], drift["students"]) for drift in record["drift"]] == [(4, 100), (6, 200)]

    trained = term.model.record.predictor.at(4)
    tonight = np.log1p(np.stack(term.scores.query("horizon == 4")["embedding"])).mean(axis=0)
    shifts = (tonight - trained.usual[: len(tonight)]) / trained.spread[: len(tonight)]
    assert list(record["drift"][0]["shifts"].values()) == pytest.approx(shifts, abs=1e-3)
    assert np.abs(shifts).max() < 0.5, "these are the training students"


def test_dropping_students_needs_replace_and_other_nights_stay(spark, term, out, scores):
    store(sink_at(spark, out), scores(MORNING), MORNING)
    before, one_course = contents(out), term.students.where("course = 'course-1'")
    with pytest.raises(IDiscError, match="for 300 students who are not in this run"):
        publish(term.model, term.events, one_course, out=out, as_of=AS_OF)
    assert contents(out) == before

    publish(term.model, term.events, one_course, out=out, as_of=AS_OF, replace=True, top=5)
    assert pd.read_parquet(out)["as_of"].value_counts().to_dict() == {MORNING: 400, AS_OF: 100}
    assert pd.read_parquet(out / f"as_of={AS_OF}")["flagged"].sum() == 5


def test_a_job_that_fails_while_writing_changes_nothing(spark, term, out):
    before = contents(out)
    twice = term.students.union(term.students.limit(1).withColumn("advisor", F.lit("another")))
    with pytest.raises(Exception, match="more than once") as raised:
        store(sink_at(spark, out), term.model.transform(term.events, twice, AS_OF), AS_OF)
    assert contents(out) == before
    assert explain_error(raised.value) == (
        "enrolment_id = 0 is on the roster more than once, with different values. "
        "Keep one row, or add a column to `key`."
    )


def test_a_column_cannot_change_type_between_nights(term, out):
    students = term.students.withColumn("advisor", F.length("advisor"))
    with pytest.raises(IDiscError, match=r"`advisor` is string in .* and int in this run"):
        publish(term.model, term.events, students, out=out, as_of=MORNING)


def test_scores_that_are_an_input_are_refused(spark, term, first_run):
    known = spark.read.parquet(str(first_run[0])).select("enrolment_id")
    with pytest.raises(IDiscError, match="also an input"):
        publish(term.model, term.events, term.students.join(known, "enrolment_id"), out=first_run[0])


def test_a_table_replaces_one_night_and_takes_new_columns(spark, first_run, scores):
    sink = sink_at(spark, table="default.`nightly`")
    assert sink.claim() is None
    store(sink, scores(MORNING), MORNING)
    store(sink, scores(AS_OF), AS_OF)
    store(sink, scores(AS_OF).limit(7).drop("advisor").withColumn("flagged", F.lit(True)), AS_OF)
    sink.keep(first_run[1])

    counts = sink.claim().groupBy("as_of").agg(F.count("*"), F.count("advisor"), F.count("flagged"))
    assert sorted(map(tuple, counts.collect())) == [(MORNING, 400, 400, 0), (AS_OF, 7, 0, 7)]
    assert spark.table("nightly_runs").first().record == first_run[1].to_json()


@pytest.mark.parametrize(
    ("table", "refusal"),
    [
        ("grades", "not a table of iDisc's scores"),
        ("nowhere.scores", "no schema `nowhere`"),
        ("scores`; DROP TABLE grades", "not the name of a table"),
    ],
)
def test_other_tables_are_refused(spark, term, table, refusal):
    spark.sql("CREATE TABLE IF NOT EXISTS grades (id INT) USING parquet")
    with pytest.raises(IDiscError, match=refusal):
        publish(term.model, term.events, term.students, table=table, as_of=AS_OF)
