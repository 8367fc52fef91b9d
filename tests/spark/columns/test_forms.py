"""What a column's first values settle, in a fit and on a later night."""

from datetime import datetime

import pytest

from idisc_spark.config.clock import Clock
from idisc_spark.config.file import validated
from idisc_spark.config.settings import Settings
from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.forms import infer_formats
from idisc_spark.spark.columns.values import find_field, instant_of, number_of
from tests.io.sources.term import frame

SEVENTH = (datetime(2026, 9, 7) - datetime(1970, 1, 1)).total_seconds()


def read_times(spark, values, settings=None):
    """Settle the forms of a column of times. Return the new settings, and each value as it is then read."""
    table = frame(spark, [[value] for value in values], "Time")
    field = find_field(table, "time")
    settled = infer_formats(settings or Settings(), "events", table, [field], [])
    readings = table.select(instant_of(field, Clock("UTC", True), settled.events)).collect()
    return settled, [row[0] for row in readings]


def configured(**events):
    return validated(Settings, {"events": events})


def test_a_date_far_down_settles_the_order_and_a_short_night_keeps_it(spark):
    fitted, readings = read_times(spark, ["7/09/26, 00:00"] * 1_200 + ["99/99/99", "25/09/26, 21:40"])
    assert readings[0] == SEVENTH
    assert fitted.events.seen_formats == {"Time": "%d/%m/%y, %H:%M"}
    saved = Settings.model_validate_json(fitted.model_dump_json())
    assert read_times(spark, ["7/09/26, 00:00"], saved)[1] == [SEVENTH]

    assert read_times(spark, ["9/7/2026", "9/25/2026"], saved)[1][0] == SEVENTH
    assert read_times(spark, ["2026-09-07"], saved)[1] == [SEVENTH]
    with pytest.raises(IDiscError, match=r'`Time`, such as "9/7/2026", fits both.*`events.date_order`'):
        read_times(spark, ["9/7/2026"], saved)


def test_dates_against_the_order_that_is_set_are_refused(spark):
    with pytest.raises(IDiscError, match=r'month-first dates, such as "9/25/26".*`events.date_order`'):
        read_times(spark, ["9/7/26", "9/25/26"], configured(date_order="day-first"))


def test_dates_with_dots_are_day_first(spark):
    assert read_times(spark, ["7.9.2026 0:0:0"])[1] == [SEVENTH]


@pytest.mark.parametrize("stray", ["00/00/0000 00:00", "01/02/2026"])
def test_a_stray_date_is_one_unreadable_row(spark, stray):
    assert read_times(spark, ["2026-09-07"] * 240 + [stray])[1] == [SEVENTH] * 240 + [None]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("11 Sep, 09:40", "It has no year.*`events.time_format`"),
        ("28 Xyzzy 26, 19:31", '"Xyzzy" is not a month in a language that is tried.*`events.language`'),
        ("28 déc., 19:31:55", "It has no year"),
        ("2026-09-07 09:40:00 CST", '"CST" is not a month.*or a zone'),
        ("Mon Sep 07 09:40:00 2026", 'set `events.time_format = "%a %b %d %H:%M:%S %Y"`'),
    ],
)
def test_an_unknown_form_is_refused_with_its_cause(spark, value, cause):
    with pytest.raises(IDiscError, match=f'`Time` holds "{value}".*{cause}'):
        read_times(spark, [value])


def test_the_offered_format_reads_the_column(spark):
    settings = configured(time_format="%a %b %d %H:%M:%S %Y")
    assert read_times(spark, ["Mon Sep  7 00:00:00 2026"], settings)[1] == [SEVENTH]


@pytest.mark.parametrize(("form", "cause"), [("dd/MM/yyyy", "needs a year"), ("%Y %j", "%j is not one")])
def test_a_bad_time_format(form, cause):
    with pytest.raises(IDiscError, match=f"`events.time_format`.*{cause}"):
        configured(time_format=form)


def test_each_column_keeps_its_own_decimal_mark(spark):
    def numbers(rows, settings):
        table = frame(spark, rows, "weight other")
        fields = [find_field(table, name) for name in table.columns]
        settled = infer_formats(settings, "events", table, [], fields)
        return settled, tuple(table.select(*(number_of(field, settled.events) for field in fields)).first())

    fitted, first = numbers([("1.250", "1.250"), ("2", "1,2")], Settings())
    assert first == (1.25, 1250)
    assert numbers([("1.250", "1.250")], fitted)[1] == (1.25, 1250)
    assert numbers([("1.250", "1.250"), ("2", "1.2")], fitted)[1] == (1.25, 1.25)


def test_typed_columns_start_no_job(spark):
    table = spark.range(1).where("raise_error('a job ran') IS NULL")
    fields = [find_field(table, "id")]
    assert infer_formats(Settings(), "events", table, fields, fields) == Settings()
