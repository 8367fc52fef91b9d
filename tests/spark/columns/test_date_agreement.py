"""Dates that disagree on the order of day and month are refused, and those that agree never are."""

import json
import random
from datetime import date, datetime, timedelta

import pytest
from openpyxl import Workbook

from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source
from idisc_spark.spark.columns.date_agreement import count_dates, find_disagreements
from idisc_spark.spark.columns.forms import infer_formats
from idisc_spark.spark.columns.values import find_field
from idisc_spark.spark.sources import split_sources, stack_sources
from tests.io.sources.term import write_csv
from tests.spark.columns.test_forms import configured, read_times

DAY_FIRST, MONTH_FIRST, ISO = "%d/%m/%Y 09:00", "%m/%d/%Y 09:00", "%Y-%m-%d 09:00"


def days(first, count):
    return [date.fromisoformat(first) + timedelta(days=number) for number in range(count)]


def written(dates, form, file=""):
    return [(file, day.strftime(form)) for day in dates for _ in range(5)]


def half_swapped(dates, cell_form="%Y-%d-%m 09:00"):
    """As a month-first spreadsheet leaves a day-first log."""
    return [("", day.strftime(DAY_FIRST if day.day > 12 else cell_form)) for day in dates]


def disagreement(texts, is_log=True):
    return find_disagreements(count_dates(texts), is_log).get("day-first", "")


TERM, YEAR, TWELVE_DAYS = days("2026-09-07", 84), days("2026-01-01", 365), days("2026-10-01", 12)
EARLY_DAYS = [day for day in TERM if day.day <= 12]
MIXED = {
    "both orders proven": written(TERM, DAY_FIRST) + written(days("2026-09-13", 1), MONTH_FIRST),
    "a file with no day over 12": written(TERM, DAY_FIRST, "a") + written(TWELVE_DAYS, MONTH_FIRST, "b"),
    "the same within a year": written(YEAR, DAY_FIRST, "a") + written(TWELVE_DAYS[:3], MONTH_FIRST, "b"),
    "two such files": written(days("2026-09-01", 12), DAY_FIRST, "a")
    + written(TWELVE_DAYS, MONTH_FIRST, "b"),
    "two files of a term's early days": written(EARLY_DAYS, DAY_FIRST, "a")
    + written(EARLY_DAYS, MONTH_FIRST, "b"),
    "the two run together": written(TERM, DAY_FIRST) + written(TWELVE_DAYS, MONTH_FIRST),
    "a file a day": written(TERM, DAY_FIRST)
    + [text for day in TWELVE_DAYS for text in written([day], MONTH_FIRST, str(day))],
    "last night's file": written(days("2026-09-07", 25), DAY_FIRST, "a")
    + written(TWELVE_DAYS[1:2], MONTH_FIRST, "b"),
    "one day's file among the others": [
        text
        for day in TERM
        for text in written([day], MONTH_FIRST if day == TWELVE_DAYS[2] else DAY_FIRST, str(day))
    ],
    "half swapped": half_swapped(TERM),
    "half swapped all year": half_swapped(YEAR),
}


@pytest.mark.parametrize("name", MIXED)
def test_a_disagreement_is_found(name):
    assert disagreement(MIXED[name])


def test_a_rosters_dates_may_lie_anywhere_but_not_be_half_swapped():
    starts = [date(2026, month, 1) for month in (9, 10, 11)]
    texts = written(starts, DAY_FIRST, "a") + written([date(2026, 1, 15)], DAY_FIRST, "b")
    assert not disagreement(texts, is_log=False)
    assert "A spreadsheet does this" in disagreement(half_swapped(days("2026-09-07", 8)[::7]), is_log=False)


def test_no_night_of_a_healthy_log_is_refused():
    """Two terms of daily, weekly or sparse events with a few strays, in files of any length and form."""
    rng = random.Random(0)
    for _ in range(300):
        start = date(2026, 1, 1) + timedelta(days=rng.randrange(365))
        next_start = start + timedelta(days=rng.randrange(100, 300))
        step, days_a_file = rng.choice([1, 1, 2, 7]), rng.choice([1, 3, 7, 30, 1_000])
        active = days(str(start), 84)[::step] + days(str(next_start), rng.randrange(1, 84))[::step]
        forms = rng.choice([[DAY_FIRST], [DAY_FIRST, ISO]])
        texts = []
        for day in active:
            file = (day - start).days // days_a_file
            texts += written([day], forms[file % len(forms)], str(file)) * 10
        texts += [("0", f"{start + timedelta(days=rng.randrange(365)):{DAY_FIRST}}") for _ in range(3)]
        assert disagreement(texts) == "", (start, next_start, step, days_a_file)


def read(spark, path, **source):
    return read_source(spark, Source(path=str(path), **source), "events")


def settle(events, **settings):
    return infer_formats(configured(**settings), "events", events, [find_field(events, "time")], [])


@pytest.mark.parametrize(("suffix", "encoding"), [("csv", None), ("csv", "windows-1252"), ("json", None)])
def test_the_file_in_the_other_order_is_named(spark, tmp_path, suffix, encoding):
    def write(name, dates, form):
        rows = [(f"{name}{number}", time) for number, (_, time) in enumerate(written(dates, form))]
        if suffix == "csv":
            write_csv(tmp_path / f"{name}.csv", ["id", "time"], rows)
        else:
            (tmp_path / f"{name}.json").write_text("\n".join(json.dumps({"time": time}) for _, time in rows))

    write("a", YEAR, DAY_FIRST)
    write("b", TWELVE_DAYS, MONTH_FIRST)
    events = read(spark, tmp_path, encoding=encoding)
    for time_format in None, "%d/%m/%Y %H:%M":
        with pytest.raises(IDiscError, match=rf'disagree.*"10/01/2026" in \S+b.{suffix} would be 2026-01-10'):
            settle(events, time_format=time_format)
    if suffix == "json":
        settle(read(spark, tmp_path, columns={"time": "to_timestamp(time, 'd/M/y H:mm')"}))
        write("b", TWELVE_DAYS, DAY_FIRST)
        assert settle(read(spark, tmp_path)).events.order == "day-first"


@pytest.mark.parametrize("name", ["log.xlsx", "log.csv"])
def test_a_spreadsheets_swapped_cells_are_refused_even_far_down(spark, tmp_path, name):
    cells = [
        f"{day:{DAY_FIRST}}" if day.day > 12 else datetime(day.year, day.day, day.month, 9)
        for day in days("2026-09-07", 14)
        for _ in range(200)
    ]
    workbook = Workbook()
    for cell in ["time", *cells]:
        workbook.active.append([cell])
    workbook.save(tmp_path / "log.xlsx")
    write_csv(tmp_path / "log.csv", ["time"], [[cell] for cell in cells])
    with pytest.raises(IDiscError, match=r'"13/09/2026" all have a day over 12.*A spreadsheet does this'):
        settle(read(spark, tmp_path / name))


def test_each_source_of_events_is_judged_by_its_own_dates(spark, tmp_path):
    dates = {
        "clicks": written(TERM, DAY_FIRST),
        "marks": written(TERM, MONTH_FIRST),
        "calls": half_swapped(TERM),
    }
    frames = {}
    for name, texts in dates.items():
        path = write_csv(tmp_path / f"{name}.csv", ["time"], [[text] for _, text in texts])
        frames[name] = read_source(spark, Source(path=str(path)), f"events.{name}")
    clicks, marks, calls = split_sources(stack_sources(frames), list(frames))
    assert [settle(source).events.order for source in (clicks, marks)] == ["day-first", "month-first"]
    with pytest.raises(IDiscError, match=r"calls.csv never have"):
        settle(calls)


def test_a_dataframe_is_checked_too(spark):
    with pytest.raises(IDiscError, match="only if day and month are swapped"):
        read_times(spark, [text for _, text in MIXED["the two run together"]])
