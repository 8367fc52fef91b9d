from datetime import datetime

import pytest
from pyspark.sql import functions as F

from idisc_spark.spark.columns.numbers import parse_number
from idisc_spark.spark.columns.times import numeric_time, parse_time

pytestmark = pytest.mark.usefixtures("any_sql_mode")

# 21:40:58 in London on this day is 20:40:58 UTC.
EVENING = "2026-09-25 21:40:58"
TIMES = {
    **dict.fromkeys(
        [
            EVENING,
            "2026-09-25T21:40:58",
            "2026-09-25T21:40:58.999999999",
            " 2026-09-25 21:40:58,5 ",
            "2026-09-25T20:40:58Z",
            "2026-09-25T20:40:58.123456+00:00",
            "2026-09-25 20:40:58 UTC",
            "2026-09-26T02:10:58+05:30",
            "2026-09-25 15:40:58-05",
            "2026-09-25 15:40:58 -0500",
            "2026/9/25 21:40:58",
            "1790368858",
            "1790368858.75",
            "1790368858999",
            "1790368858999999",
            "1790368858999999999",
            "46290.9034490741",
            "46290,9034490741",
            "20260925T204058Z",
            "20260925214058",
            "25/09/26, 21:40:58",
            "25.09.2026 21.40.58",
            "9/25/2026 9:40:58 PM",
            "Sep 25, 2026, 9:40:58\u202fp.m.",
            "25/09/2026 09:40:58\u00a0p.\u00a0m.",
            "Friday, 25 September 2026, 21:40:58",
            "Fri, 25 Sep 2026 20:40:58 GMT",
            "25/Sep/2026:22:40:58 +0200",
        ],
        EVENING,
    ),
    "25/09/26, 21:40": "2026-09-25 21:40",
    "2026-09-25T21:40": "2026-09-25 21:40",
    "9/25/26 12:05 AM": "2026-09-25 00:05",
    "9/25/26 12:05 PM": "2026-09-25 12:05",
    **dict.fromkeys(
        ["2026-09-07", "7 Sep 2026", "07-SEP-26", "September 7th, 2026", "20260907"], "2026-09-07"
    ),
    "09/09/2026": "2026-09-09",
    "11.9.2026 12:8:4": "2026-09-11 12:08:04",
    "46272.4": "2026-09-07 09:36",
    "46272": "2026-09-07",
    "1/1/70": "1970-01-01",
    "2028-02-29 10:00:00": "2028-02-29 10:00",
    "1969-12-31 23:59:59.9": "1969-12-31 23:59:59",
    # Clocks go back in London; and this hour does not exist in the session's zone.
    "2026-10-25T00:30:00Z": "2026-10-25 01:30",
    "2026-10-25T01:30:00Z": "2026-10-25 01:30",
    "2026-09-27 02:30:00": "2026-09-27 02:30",
}
UNREADABLE = [
    *("", "soon", "0", "-5", "99999", "1.79037E+12", "99999999999999999999", "21:40:58", "2026-09"),
    *("2026-02-29 10:00:00", "2026-09-31 10:00:00", "2026-13-01", "0000-00-00 00:00:00", "20261399"),
    *("2026-09-25 25:00:00", "2026-09-25 21:40:58 CST", "9/25/26 13:05 PM", "25/25/2026", "07/09/2026"),
    *(
        "11 Sep, 09:12:30",
        "00/00/0000 00:00",
        "2026",
        "T21:40:58",
        "25/09/26 21:61",
        "<P9>;x",
        "20:40:58-05",
        "202609251",
    ),
]


def seconds(wall_clock):
    return int((datetime.fromisoformat(wall_clock) - datetime(1970, 1, 1)).total_seconds())


def column(spark, values):
    return spark.range(1).select(F.explode(F.array(*map(F.lit, values))).alias("value"))


def results(spark, values, parse):
    """Map each value to what `parse` reads from it."""
    return dict(column(spark, values).select("value", parse(F.col("value"))).collect())


def test_every_form_of_a_time_gives_the_same_wall_clock(spark):
    readings = results(
        spark, [*TIMES, *UNREADABLE, None], lambda text: parse_time(text, "Europe/London", None)
    )
    assert readings == {text: seconds(time) for text, time in TIMES.items()} | dict.fromkeys(
        [*UNREADABLE, None]
    )


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("day-first", [seconds("2026-09-07"), seconds("2026-09-25"), None]),
        ("month-first", [seconds("2026-07-09"), None, seconds("2026-09-25")]),
    ],
)
def test_an_order_holds_for_every_date(spark, order, expected):
    readings = results(
        spark, ["7/09/26", "25/09/26", "09/25/26"], lambda text: parse_time(text, "UTC", order)
    )
    assert list(readings.values()) == expected


def test_numbers_are_epochs_or_dates(spark):
    expected = {
        1790368858.9: seconds(EVENING),
        **dict.fromkeys([1790368858999.0, 1790368858999e3, 1790368858999e6], seconds(EVENING)),
        46272.4: seconds("2026-09-07 09:36"),
        20260907.0: seconds("2026-09-07"),
        **dict.fromkeys([20260231.0, 0.0, 14.0, -5.0, 2e10, 1e300, float("inf")]),
    }
    assert results(spark, expected, lambda number: numeric_time(number, "Europe/London")) == expected


def test_a_number_is_read_only_if_it_has_one_meaning(spark):
    expected = {
        "3": 3,
        " -2.5 ": -2.5,
        "1e3": 1000,
        ".5": 0.5,
        "2,5": 2.5,
        "0,125": 0.125,
        "1234,567": 1234.567,
        ",25": 0.25,
        "-,75": -0.75,
        "−2": -2,
        "1.250": 1.25,
        **dict.fromkeys(["1.234,5", "1 234,5", "1,234.5", "1'234.5", "1,2345E3"], 1234.5),
        "1.234.567": 1234567,
    }
    expected |= dict.fromkeys(["1,250", "", "NaN", "Infinity", "3d", "1.2.3", "0x10", ",", "-", "1,2,3"])
    assert results(spark, expected, parse_number) == expected


@pytest.mark.parametrize(("mark", "expected"), [(",", [1.25, 1250, 2.5]), (".", [1250, 1.25, 2.5])])
def test_a_decimal_mark_settles_the_rest(spark, mark, expected):
    readings = results(spark, ["1,250", "1.250", "2,5"], lambda text: parse_number(text, mark))
    assert list(readings.values()) == expected


def test_a_columns_usual_format_changes_no_reading(spark):
    texts = [*TIMES, *UNREADABLE, "7/09/26, 21:40", "7/09/2026 21:40", "31/09/26, 21:40", "12/12 21:40"]
    usual = [None, "%d/%m/%y, %H:%M", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M", "%d-%m-%y %H:%M:%S", "%d/%m/%Y"]
    readings = [parse_time(F.col("value"), "Europe/London", "day-first", None, form) for form in usual]
    rows = column(spark, texts).select("value", *readings).collect()
    assert [row for row in rows if len(set(row[1:])) > 1] == []


@pytest.mark.parametrize(
    ("form", "text"),
    [("%Hh%M le %d/%m/%Y", "21h40 le 7/09/2026"), ("%Y年%m月%d日 %I:%M %p", "2026年9月7日 9:40 pm")],
)
def test_a_time_format_reads_one_more_form(spark, form, text):
    readings = results(spark, [text, "2026-09-07 21:40"], lambda value: parse_time(value, "UTC", None, form))
    assert list(readings.values()) == [seconds("2026-09-07 21:40")] * 2
