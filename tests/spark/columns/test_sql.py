"""A user's SQL means what it means to Spark: on typed columns, and in a session in the config's zone."""

from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.user_sql import columns_in, user_sql


def results(frame, expressions, to_column):
    """Map each SQL expression to its values on `frame`, once `to_column` has made it a column."""
    rows = frame.select(*map(to_column, expressions)).collect()
    return {sql: [row[i] for row in rows] for i, sql in enumerate(expressions)}


@contextmanager
def session_zone(spark, zone):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        yield
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


ON_NUMBERS = [
    *("score != 0", "0 < score", "score * 2", "-score", "score + pass", "score < `pass`", "(score) > (1)"),
    *("score BETWEEN 0 AND 1", "score NOT IN (0, 9)", "id = 9007199254740993", "id % 5", "id div 2"),
    *("coalesce(score, 0) > 0", "floor(score / 2)", "round(score, 0)", "concat(id, ' - 1')"),
    *("CASE WHEN score >= 1 THEN 2 ELSE 0 END > 1", "CASE pass WHEN 10 THEN 'a' END"),
    *("score > length(kind) - 5", "score < pass / 4", "try_cast(score AS DOUBLE)", "5 BETWEEN score AND 8"),
    *("CASE WHEN score >= 5 THEN kind WHEN score > 0 THEN 'low' END", "if(score > 1, kind, 'low')"),
    *("kind -- comment", "kind /* score > 1 */ || '\\\\d -- ' || r'\\d'", "CASE WHEN 1 = 1 THEN kind END"),
    *("transform(array(1, 2), kind -> kind + score)", "kind = 'quiz' AND -1 < score"),
    *("end >= '2026-09-08'", "end + 1", "end - 7 > DATE '2026-09-01'", "from + 1", "closed - end"),
]


@pytest.mark.usefixtures("any_sql_mode")
def test_sql_means_the_same_on_text_as_on_typed_columns(spark):
    typed = spark.sql(
        "SELECT *, `end` AS `from`, `end` + INTERVAL 90 MINUTES AS closed"
        " FROM VALUES (9007199254740993, 0.5D, 10, DATE '2026-09-07', 'quiz'),"
        " (9007199254740992, 9D, 0, DATE '2026-09-30', 'video'), (7, NULL, 3, NULL, NULL)"
        " AS log(id, score, pass, `end`, kind)"
    )
    text = typed.select(*(typed[name].cast("string") for name in typed.columns))
    text = text.withColumn("score", F.translate("score", ".", ","))
    assert results(text, ON_NUMBERS, lambda sql: user_sql(text, sql)) == results(typed, ON_NUMBERS, F.expr)


def test_an_exact_name_wins_over_a_loose_one(spark):
    frame = spark.sql(
        "SELECT 'A' AS event_type, 'B' AS `Event type`, 'C' AS `User name`, 'D' AS `value.user_id`,"
        " named_struct('a b', 'E', 'n', '2,5') AS context, map('k', 'F') AS `My map`"
    )
    expected = {"lower(event_type)": "a", "`event type`": "B", "user_name": "C", "value.user_id": "D"}
    expected |= {"context.a_b": "E", "context.n * 2": 5, "my_map.k": "F"}
    assert results(frame, expected, lambda sql: user_sql(frame, sql)) == {k: [v] for k, v in expected.items()}


def test_a_number_in_sql_follows_its_own_column(spark):
    frame = spark.sql("SELECT * FROM VALUES ('1.250', '1.250'), ('2', '1.234,5') AS log(alone, german)")
    actual = results(frame, ["alone * 1", "german * 1"], lambda sql: user_sql(frame, sql))
    assert actual == {"alone * 1": [1.25, 2], "german * 1": [1250, 1234.5]}


def test_a_sum_with_a_date_in_another_form_is_refused(spark):
    with pytest.raises(IDiscError, match=r'dates such as "25/09/2026".*to_date'):
        user_sql(spark.sql("SELECT '25/09/2026' AS last_day"), "last_day + 1")


ON_TIMES = [
    *("to_timestamp(dotted, 'dd.MM.yyyy HH:mm')", "try_to_timestamp(dotted, 'dd.MM.yyyy HH:mm')", "instant"),
    *("to_timestamp(zoned, \"yyyy-MM-dd'T'HH:mm:ssXXX\")", "to_timestamp(zoned)", "CAST(local AS TIMESTAMP)"),
    *("timestamp_seconds(epoch)", "from_unixtime(epoch)", "from_unixtime(epoch, 'HH')", "timestamp(epoch)"),
    *("unix_timestamp(local)", "unix_timestamp(dotted, 'dd.MM.yyyy HH:mm')", "unix_millis(instant)"),
    *("hour(instant)", "hour(zoned)", "to_date(instant)", "date_trunc('day', instant)", "bigint(instant)"),
    *("instant >= '2026-09-25 23:00:00'", "instant + INTERVAL 1 HOUR -- later", "CAST(instant AS BIGINT)"),
    *("to_timestamp(local) < TIMESTAMP '2026-09-25 23:45:00'", "if(epoch > 1L, (instant), NULL)"),
]


@pytest.mark.parametrize("zone", ["Europe/London", "UTC"])
def test_sql_on_times_means_what_it_would_in_the_configs_zone(spark, zone):
    frame = spark.sql(
        "SELECT '25.09.2026 23:30' AS dotted, '2026-09-25 23:30:00' AS local, 1790375400 AS epoch,"
        " '2026-09-25T22:30:00Z' AS zoned, timestamp_seconds(1790375400) AS instant"
    )
    in_auckland = {sql: user_sql(frame, sql, zone) for sql in ON_TIMES}
    analysed = frame.select(*(column.alias(f"c{i}") for i, column in enumerate(in_auckland.values())))
    values = analysed.localCheckpoint()
    with session_zone(spark, zone):
        actual = values.select(*(values[name].cast("string") for name in values.columns)).first()
        expected = frame.select(*(F.expr(sql).cast("string") for sql in ON_TIMES)).first()
    assert dict(zip(ON_TIMES, actual, strict=True)) == dict(zip(ON_TIMES, expected, strict=True))


@pytest.mark.parametrize("zone", ["Etc/GMT+12", "Pacific/Kiritimati"])
def test_today_and_now_are_the_configs(spark, zone):
    """These zones are 26 hours apart, so at any moment one has another date than the session's."""
    frame = spark.sql("SELECT named_struct('current_date', 'kept') AS context")
    todays = ["current_date()", "current_date", "curdate()", "CURRENT_DATE + 0", "to_date(current_timestamp)"]
    hours = ["hour(current_timestamp)", "hour(current_timestamp())", "hour(now())", "hour(localtimestamp())"]
    others = ["current_timezone()", "context.current_date", "unix_seconds(current_timestamp)"]
    before = datetime.now(ZoneInfo(zone))
    actual = results(frame, todays + hours + others, lambda sql: user_sql(frame, sql, zone))
    after = datetime.now(ZoneInfo(zone))
    assert [sql for sql in todays if actual[sql][0] not in (before.date(), after.date())] == []
    assert [sql for sql in hours if actual[sql][0] not in (before.hour, after.hour)] == []
    named_zone, field, epoch = (actual[sql][0] for sql in others)
    assert (named_zone, field) == (zone, "kept")
    assert before.timestamp() - 1 <= epoch <= after.timestamp()


def test_an_hour_that_the_sessions_clock_skips_is_kept(spark):
    frame = spark.sql("SELECT '27.09.2026 02:30' AS dotted")
    column = user_sql(frame, "to_timestamp(dotted, 'dd.MM.yyyy HH:mm')", "Europe/London")
    assert frame.select(column.cast("string")).first()[0] == "2026-09-27 02:30:00"


def test_the_columns_that_sql_mentions():
    sql = "if(`Final Result` = 'score', year(context.Time), 0) -- outcome"
    assert columns_in(sql) == {"final_result", "context", "context.time"}
    assert "outcome" in columns_in("outcome +")
