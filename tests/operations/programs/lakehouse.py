"""A table format's scenarios, in one JVM: python lakehouse.py FORMAT TERM first|second

The first run ends in the middle of a write, where the test kills it. The second finds what is left.
"""

import sys
from functools import partial
from pathlib import Path

import pandas as pd
from pyspark.sql import functions as F

from idisc_spark import IDisc, IDiscModel, publish
from idisc_spark.cli import main
from idisc_spark.cli.session import command_session
from idisc_spark.config.sources import Source
from idisc_spark.io.sinks import open_sink
from idisc_spark.io.sinks import table as table_sink
from idisc_spark.io.sinks.table import TableSink
from idisc_spark.io.sources.read import read_source
from tests.io.sinks.scenarios import KEY, MONDAY, SCENARIOS, scores, store
from tests.operations.support import AS_OF, assert_same_scores

kind, term, part = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
spark = command_session(verbose=False, catalog=kind == "delta")
schema = "lake.lms" if kind == "iceberg" else "lms"
EVENTS, RISK, DAY_BEFORE = f"{schema}.events", f"{schema}.risk", "2025-09-11"
# Appending all the events again would be refused, as a log that is loaded twice.
APPENDED = "enrolment_id % 3 == 0"
expected = pd.read_parquet(term / "expected.parquet")


def score(as_of, *options):
    """The command, on the events' table."""
    settings = ["--set=events.path=[]", f"--set=events.table={EVENTS}", *options]
    arguments = [f"{term}/config.toml", f"--model={term}/model", f"--table={RISK}", f"--as-of={as_of}"]
    assert main(["score", *arguments, *settings]) == 0


def night(as_of):
    return spark.table(RISK).where(F.col("as_of") == as_of).toPandas()


def commits(table):
    history = spark.sql(f"DESCRIBE HISTORY {table}") if kind == "delta" else spark.table(f"{table}.history")
    return len(history.collect())


def two_nights_a_rerun_a_new_column_and_an_append():
    events = spark.read.parquet(f"{term}/events")
    events.writeTo(EVENTS).using(kind).create()
    score(DAY_BEFORE)
    score(AS_OF)
    assert_same_scores(night(AS_OF), expected)

    sources = [
        Source(table=EVENTS),
        Source(query=f"SELECT *, extract(day FROM time) AS day, 'from {EVENTS}' AS note FROM {EVENTS} e"),
        Source(path=str(Path(f"warehouse/lms{'.db' * (kind == 'delta')}/events").absolute()), format=kind),
    ]
    opened, before, stage = (
        [read_source(spark, source, "events") for source in sources],
        commits(RISK),
        TableSink._stage,
    )

    def stage_after_an_append(sink, rows):
        events.where(APPENDED).writeTo(EVENTS).append()
        return stage(sink, rows)

    TableSink._stage = stage_after_an_append
    score(
        AS_OF,
        '--set=students.columns={"Tutor, (main)" = "upper(advisor)"}',
        "--set=students.keep=Tutor, (main)",
    )
    TableSink._stage = stage
    assert spark.table(EVENTS).count() == events.count() + events.where(APPENDED).count()
    assert [frame.count() for frame in opened] == [events.count()] * 3
    assert opened[1].first().note == f"from {EVENTS}"
    assert commits(RISK) - before <= 1 + (kind == "delta"), "Delta also turns column mapping on"

    tonight, earlier = night(AS_OF), night(DAY_BEFORE)
    assert_same_scores(tonight, expected)
    assert tonight["Tutor, (main)"].str.isupper().all()
    assert (len(earlier), earlier["Tutor, (main)"].count()) == (len(expected), 0)
    assert spark.table(f"{RISK}_runs").count() == 3


def a_night_is_one_commit_by_many_tasks():
    table = f"{schema}.{SCENARIOS[-1].__name__}"
    sink = open_sink(spark, None, table, key=[KEY], may_drop=True)
    before = commits(table)
    store(sink, scores(spark, range(2_000_001), MONDAY), MONDAY)
    assert commits(table) == before + 1
    files = sink.night(MONDAY).select(F.input_file_name()).distinct().collect()
    assert len(files) == 2, files


def stall_in_mid_write():
    """One task writes its file, and the other never ends."""

    def never_finishing(rows, *_):
        sleep = F.expr("reflect('java.lang.Thread', 'sleep', 3600000L * spark_partition_id())")
        Path("writing").touch()
        return rows.repartition(2).withColumn("status", sleep)

    table_sink.in_shares = never_finishing
    idisc = IDisc.from_config(term / "config.toml")
    publish(IDiscModel.load(term / "model"), *idisc.read(spark), table=RISK, as_of=AS_OF)


def scratch_tables():
    return spark.sql(f"SHOW TABLES IN {schema} LIKE '*_staging_*'").count()


if part == "first":
    spark.sql(f"CREATE NAMESPACE {schema}")
    for scenario in SCENARIOS:
        scenario(
            spark, partial(open_sink, spark, None, f"{schema}.{scenario.__name__}", key=[KEY], may_drop=False)
        )
    a_night_is_one_commit_by_many_tasks()
    two_nights_a_rerun_a_new_column_and_an_append()
    assert scratch_tables() == 0
    stall_in_mid_write()
else:
    assert_same_scores(night(AS_OF), expected)
    assert scratch_tables() == 1
    score(AS_OF, "--top=5")
    tonight = night(AS_OF)
    appended = expected.query(APPENDED)["events"].sum()
    assert tonight["events"].sum() == expected["events"].sum() + appended, "a new run sees what was appended"
    assert (tonight["flagged"].sum(), len(night(DAY_BEFORE)), scratch_tables()) == (5, len(expected), 0)
    print(spark.version)
