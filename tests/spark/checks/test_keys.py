"""Keys in other spellings match where that is safe, and are refused where it is not."""

import hashlib
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError
from idisc_spark.cli import main
from idisc_spark.spark.executor.spellings import bare
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.score import ScoreJob

from .conftest import THIS_YEAR, TONIGHT


def spelt(table, form):
    return table.assign(enrolment_id=table.enrolment_id.map(form))


def on_the_roster(n):
    forms = [
        "S{}@Example.org",
        unicodedata.normalize("NFD", "José{}"),
        "Zoë{}",
        "{}00000",
        "Twin{}",
        "tWIN{}",
    ]
    return forms[n % 6].format(n - (n % 6 == 5))


def in_the_events(n):
    key = on_the_roster(n)
    forms = [key.lower(), unicodedata.normalize("NFC", key).upper(), unicodedata.normalize("NFD", key)]
    return [*forms, f"{n * 1e5:.4e}", key, key][n % 6]


def test_case_unicode_form_and_exponents_match_unless_two_students_share_them(year):
    scores, run = year.night(spelt(year.events, in_the_events), spelt(year.roster, on_the_roster))
    as_listed = scores.loc[list(map(on_the_roster, range(1_200)))]
    assert as_listed.events.tolist() == year.clean.events.tolist()
    np.testing.assert_allclose(as_listed.probability, year.clean.probability, atol=1e-9)
    assert run.check.rows == year.clean_run.check.rows


MISSPELT = {
    "leading zeros": (lambda n: f"{n:05}" if n > 200 else str(n), r"'0(\d+)' and the roster has '\d+'"),
    "a few leading zeros": (lambda n: f"{n:05}" if n == 77 else str(n), "'00077' and the roster has '77'"),
    "a prefix": (lambda n: f"stu-{n}" if n % 10 == 0 else str(n), r"'stu-(\d+)' and the roster has '\1'"),
    "a domain": (
        lambda n: f"{n}@x.org" if n % 100 == 0 else str(n),
        r"'(\d+)@x.org' and the roster has '\1'",
    ),
    "hashed": (
        lambda n: hashlib.md5(bytes(n)).hexdigest() if n % 5 == 0 else str(n),
        "the events have '[0-9a-f]{32}'",
    ),
}


@pytest.mark.parametrize("fault", MISSPELT)
def test_idle_students_whose_events_lie_under_another_spelling_are_refused(year, fault):
    form, message = MISSPELT[fault]
    with pytest.raises(IDiscError, match=message):
        year.night(spelt(year.events, form))


def test_staff_are_not_taken_for_idle_students(year):
    staff = spelt(year.events.query("enrolment_id < 60"), "t{}".format)
    scores, run = year.night(pd.concat([spelt(year.events, str), staff]))
    assert run.check.rows.not_on_roster == len(staff)
    assert year.shift(scores) < 1e-12


def test_a_few_staff_who_are_numbered_as_idle_students_are_no_misspelling(year):
    idle = [1, 2, 4]
    staff = spelt(year.events.query("1 <= enrolment_id <= 4"), "T{:03}".format)
    students = spelt(year.events[~year.events.enrolment_id.isin(idle)], "S{:03}".format)
    _, run = year.night(pd.concat([students, staff]), spelt(year.roster, "S{:03}".format))
    assert run.check.rows.not_on_roster == len(staff)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("123 500 456", "123500456", True),
        ("mailto:É@x.org", "e@x.org", True),
        ("j@staff.org", "j@x.org", False),
        ("12-345", "123-45", False),
        ("-1", "1", False),
        ("10", "1", False),
    ],
)
def test_bare_keys(one, other, same):
    assert (bare(one) == bare(other)) == same


def test_rows_of_students_whom_where_removed_are_told_from_strangers(year, tmp_path, capsys):
    config = THIS_YEAR.write(tmp_path / "term")
    next((tmp_path / "term" / "students").iterdir()).unlink()
    year.roster.query("enrolment_id >= 10").to_parquet(tmp_path / "term" / "students" / "part.parquet")
    year.model.save(tmp_path / "model")
    places = ["--model", str(tmp_path / "model"), "--out", str(tmp_path / "out"), "--as-of", TONIGHT]
    assert main(["score", str(config), *places, "--set", "students.where=course != 'course-2'"]) == 0
    printed, known = capsys.readouterr().out, year.events.query("enrolment_id >= 10")
    assert f" {len(year.events) - len(known):,}  not on the roster" in printed
    assert f" {sum(known.course == 'course-2'):,}  of students whom `students.where` removed" in printed


def test_a_removed_student_s_events_do_not_go_to_a_namesake(year):
    events, roster = year.frames(spelt(year.events, in_the_events), spelt(year.roster, on_the_roster))
    twins = F.col("enrolment_id").startswith("tWIN")
    check = ScoreJob.open(
        year.model.record, Tables(events, roster.where(~twins), roster.where(twins)), TONIGHT
    ).check()
    assert check.rows.filtered_out == sum(year.events.enrolment_id % 6 == 5)
