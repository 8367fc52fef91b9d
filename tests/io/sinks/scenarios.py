"""What every sink must do. Each function takes a session, and one that opens the same new place each time.

There is no pytest here, since tests/operations also runs these on other Sparks.
"""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from pyspark.sql import functions as F

from idisc_spark import IDiscError
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS

KEY = "Student ID"
MONDAY, TUESDAY = "2025-09-08", "2025-09-09T06:00:00"


def scores(spark, students, as_of, probability=0.5, **kept):
    columns = {
        KEY: F.col("id"),
        "embedding": F.array(F.lit(1.0)),
        "status": F.lit("scored"),
        "probability": F.lit(probability),
        "model_id": F.lit("model"),
        "as_of": F.lit(as_of),
    }
    rows = spark.range(students.start, students.stop, numPartitions=2)
    return rows.select(*(column.alias(name) for name, column in (columns | kept).items()))


def staged(sink, rows, as_of, is_final=True):
    """As `publish` stages scores: with a row of counts among them."""
    counts = rows.limit(1).withColumn(PASS_COUNTS, F.lit("counts"))
    with_counts = rows.withColumn(PASS_COUNTS, F.lit(None).cast("string")).union(counts)
    return sink.staged(with_counts, as_of, rows.count(), is_final)


def store(sink, rows, as_of, is_final=True):
    with staged(sink, rows, as_of, is_final) as night:
        assert night.pass_counts == ["counts"]
        sink.replace(night.rows, as_of, rows.count())


def stored(sink, as_of, *columns):
    sink.claim()
    return sorted(map(tuple, sink.night(as_of).select(*(f"`{name}`" for name in (KEY, *columns))).collect()))


def run_record(as_of, second):
    """What a sink needs of a `Run`, for one that began at this second."""
    run_id = f"20250910T0000{second:02}Z-0123abcd"
    text = json.dumps({"as_of": as_of, "run_id": run_id, "second": second})
    return SimpleNamespace(run_id=run_id, check=SimpleNamespace(as_of=as_of), to_json=lambda: text)


@contextmanager
def refused(words):
    message = "It was not refused."
    try:
        yield
    except IDiscError as error:
        message = str(error)
    assert words in message, message


def a_night_is_replaced_and_any_header_is_kept(spark, open_place):
    odd = "Tutor (a.k.a.); `x`={y}"
    year = F.lit(2).cast("smallint")
    store(open_place(), scores(spark, range(2), MONDAY, year=year), MONDAY)
    store(open_place(), scores(spark, range(2), TUESDAY, year=year), TUESDAY, is_final=False)
    respelt = scores(spark, range(3), TUESDAY, 0.9, **{odd: F.lit("Ann")}).withColumnRenamed(
        KEY, "student_id"
    )
    store(open_place(), respelt, TUESDAY)

    assert stored(open_place(), MONDAY, "probability", "year") == [(0, 0.5, 2), (1, 0.5, 2)]
    assert stored(open_place(), TUESDAY, "probability", odd.replace("`", "``")) == [
        (i, 0.9, "Ann") for i in range(3)
    ]
    sink = open_place()
    sink.claim()
    for nights in ([TUESDAY], [MONDAY, TUESDAY]):
        counts = sink.scores_of(nights).groupBy("as_of").agg(F.count("*"), F.count("year")).collect()
        assert sorted(map(tuple, counts)) == [(MONDAY, 2, 2), (TUESDAY, 3, 0)][-len(nights) :]


def a_night_has_its_latest_record(spark, open_place):
    assert open_place().record_of(MONDAY) is None
    store(open_place(), scores(spark, range(1), MONDAY), MONDAY)
    for second, as_of in enumerate([MONDAY, TUESDAY, MONDAY]):
        assert (open_place().record_of(as_of) is None) == (second < 2)
        open_place().keep(run_record(as_of, second))
    assert [open_place().record_of(as_of)["second"] for as_of in (MONDAY, TUESDAY)] == [2, 1]


def the_slower_of_two_runs_gives_way(spark, open_place):
    slow, quick = open_place(), open_place()
    ours = scores(spark, range(2), MONDAY)
    with refused("Another run wrote the same night"), staged(slow, ours, MONDAY) as night:
        store(quick, scores(spark, range(5, 7), MONDAY), MONDAY)
        slow.replace(night.rows, MONDAY, 2)
    assert stored(open_place(), MONDAY) == [(5,), (6,)]


def students_stored_since_the_first_check_are_not_dropped(spark, open_place):
    late, ours = open_place(), scores(spark, range(2), MONDAY)
    late.claim()
    late.admit(ours, ours, MONDAY, inputs=[])
    store(open_place(), scores(spark, range(1, 4), MONDAY), MONDAY)
    with refused("for 2 students who are not in this run"):
        store(late, ours, MONDAY)
    assert stored(open_place(), MONDAY) == [(1,), (2,), (3,)]


def a_run_that_is_overtaken_as_it_commits_stores_nothing(spark, open_place):
    slow = open_place()
    commit = slow._commit

    def commit_after_a_rival(*arguments):
        store(open_place(), scores(spark, range(5, 7), MONDAY), MONDAY)
        commit(*arguments)

    slow._commit = commit_after_a_rival
    with refused("Another run wrote the same night"):
        store(slow, scores(spark, range(2), MONDAY), MONDAY)
    assert stored(open_place(), MONDAY) == [(5,), (6,)]


SCENARIOS = [
    a_night_is_replaced_and_any_header_is_kept,
    a_night_has_its_latest_record,
    the_slower_of_two_runs_gives_way,
    students_stored_since_the_first_check_are_not_dropped,
    a_run_that_is_overtaken_as_it_commits_stores_nothing,
]
