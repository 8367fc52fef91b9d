"""A sheet of calls as advisors type it."""

from datetime import datetime

import pandas as pd
import pytest

from idisc_spark import IDiscError
from idisc_spark.config.clock import Clock
from idisc_spark.config.file import Config
from idisc_spark.io.sources.contacts import read_contacts
from idisc_spark.records.selection import ContactCounts
from idisc_spark.spark.contacts import match_contacts
from idisc_spark.spark.people import person_of
from tests.frames import to_spark

CLOCK = Clock("Europe/London", calendar=True)
ROSTER = pd.DataFrame(
    {"id": range(1, 7), "who": ["007", "007", "s2", "005Ab", "005aB", "NA"], "advisor": list("ABAAAA")}
)


def matched(spark, path, **settings):
    contacts = {"path": str(path), "date": "called on", "note": "note", **settings}
    config = Config(key="id", students={"person": "who"}, contacts=contacts)
    night = CLOCK.instant("2026-10-20")
    roster = to_spark(spark, ROSTER)
    contacts = match_contacts(read_contacts(spark, config), roster, config, CLOCK, night, ["advisor"])
    students = roster.withColumn("_person", person_of(roster, ["who"], ["id"], "the roster"))
    rows = contacts.add_latest(students).where("_last_contact IS NOT NULL").collect()
    latest = {row.id: (CLOCK.show(row._last_contact), row._contact_note) for row in rows}
    return latest, *contacts.account()


def test_a_workbook_with_typing_mistakes(spark, tmp_path):
    rows = [
        (7, datetime(2026, 10, 1), "first"),
        (7, "14/10/2026", '=HYPERLINK("x")\nSaid <b>no</b>'),
        ("007", datetime(2026, 10, 20), "on the night itself"),
        (" S2 ", datetime(2026, 10, 19, 23, 30), None),
        ("005aB", datetime(2026, 10, 2), "0123"),
        ("005aB", datetime(2026, 10, 2), "later that day"),
        ("NA", datetime(2026, 10, 2), "could be anyone with no id"),
        ("005ab", datetime(2026, 10, 2), "could be either"),
        (None, None, None),
        (99, datetime(2026, 10, 2), "a private note"),
        ("005Ab", "last Tuesday", "a private note"),
        ("005Ab", None, "a private note"),
    ]
    options = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter(tmp_path / "calls.xlsx", engine="xlsxwriter", engine_kwargs=options) as writer:
        pd.DataFrame(rows, columns=["Who", "Called on", "Note"]).to_excel(writer, index=False)
    latest, counts, sentences = matched(spark, tmp_path / "calls.xlsx")
    assert latest == {
        1: ("2026-10-14", '=HYPERLINK("x")\nSaid <b>no</b>'),
        2: ("2026-10-14", '=HYPERLINK("x")\nSaid <b>no</b>'),
        3: ("2026-10-19T23:30:00", None),
        5: ("2026-10-02", "0123 / later that day"),
    }
    assert counts == ContactCounts(used=5, later=1, unknown_key=3, unreadable_date=2, malformed=0)
    assert sentences == [
        'Not on the roster: "005ab", "99", "NA".',
        'Not a date: "" for "005Ab", "last Tuesday" for "005Ab".',
    ]


def test_a_contact_by_key_is_with_that_person_and_its_note_stays_with_that_advisor(spark, tmp_path):
    (tmp_path / "calls.csv").write_text(
        "id,called on,note\n3,2026-10-07,c,d\n2,2026-10-05,a\n6,2026-10-06,b\n"
    )
    latest, counts, sentences = matched(spark, tmp_path / "calls.csv")
    assert latest == {1: ("2026-10-05", None), 2: ("2026-10-05", "a"), 6: ("2026-10-06", "b")}
    assert (counts.used, counts.malformed) == (2, 1)
    assert sentences == ['Too many or too few cells, on the line for: "3".']


def test_dates_that_fit_both_orders_are_not_guessed(spark, tmp_path):
    (tmp_path / "calls.csv").write_text("who,called on,note\n007,05/10/2026,\ns2,2026-10-06,\n")
    latest, counts, sentences = matched(spark, tmp_path / "calls.csv")
    assert (list(latest), counts.unreadable_date) == ([3], 1)
    assert "Set `contacts.date_order`" in sentences[-1]
    assert matched(spark, tmp_path / "calls.csv", date_order="day-first")[0][1][0] == "2026-10-05"


def test_a_sheet_with_no_calls_yet(spark, tmp_path):
    (tmp_path / "calls.csv").write_text("who,called on,note\n")
    assert matched(spark, tmp_path / "calls.csv") == ({}, ContactCounts(0, 0, 0, 0, 0), [])


def test_a_sheet_that_names_nobody_is_refused(spark, tmp_path):
    (tmp_path / "calls.csv").write_text("name,called on,note\nAda,2026-10-05,\n")
    with pytest.raises(IDiscError, match="in `who` or `id`"):
        matched(spark, tmp_path / "calls.csv")
