"""A list's three formats, with awkward names in every field."""

import base64
import csv
import io
import re
import shutil
import subprocess
import time
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from idisc_spark.report.lists import workbook
from idisc_spark.report.lists.content import Departure, UnlistedStudent
from idisc_spark.report.lists.formats import render_csv, render_html
from idisc_spark.report.lists.workbook import render_workbook
from tests.report.browser import CHROMIUM, chromium
from tests.report.lists.documents import HEADING, LONG_ID, NAMES, sheet

REASON = "No assessment with a score of 85 or more in weeks 3 to 8; most classmates had 2 or more"


def opened(document):
    return openpyxl.load_workbook(io.BytesIO(render_workbook(document)))


def usual_list():
    """Twenty students with three long reasons each, and ten who came off."""
    document = sheet("advisor: Ada & Bo", [f"Alexandra Student-{number}" for number in range(20)])
    document.heading = replace(HEADING, optional_columns=["background"], notes=[REASON * 2] * 6)
    background = ["Previous attempts: 2, which is higher than for most classmates"]
    document.listed = [
        student._replace(reasons=[REASON] * 3, background=background) for student in document.listed
    ]
    document.came_off = [UnlistedStudent(["7", "Bo"], Departure.SILENT, REASON, 0.6, 0.5)] * 10
    return document


def test_a_workbook_keeps_text_as_text():
    book = opened(sheet())
    header, *rows = book.worksheets[0].iter_rows(max_col=6)
    assert [cell.value for cell in header] == ["rank", "id", "name", "probability", "change", "reason 1"]
    assert [cell.value for cell in rows[0]] == [1, LONG_ID, "=1+1", 0.75, "new", "=1+1"]
    assert [(row[2].value, row[2].data_type) for row in rows] == [(name, "s") for name in NAMES]
    assert list(book["Came off"].values)[1] == ("7", "Bo", "Left", "Has left the course.", 0.6, None)


def test_a_workbook_takes_no_text_for_a_link_a_number_or_markup_and_cuts_the_longest():
    names = ["{=1+1}", "mailto:ada", "1e5", "<r>x</r>", " padded ", "bell\a", "x" * 40_000]
    _header, *cells = opened(sheet(names=names))["List"]["C"]
    assert [unescape(cell.value) for cell in cells] == [name[:32_767] for name in names]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_the_same_list_is_the_same_workbook_at_any_time():
    first = render_workbook(sheet())
    time.sleep(2)  # A ZIP file records times to two seconds.
    assert render_workbook(sheet()) == first


def test_rows_beyond_a_worksheet_s_limit_go_on_another(monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_ROWS", 2)
    book = opened(sheet())
    assert book.sheetnames == ["List", "Came off", "About", "List 2", "List 3"]
    assert [cell.value for name in ("List", "List 2", "List 3") for cell in book[name]["C"][1:]] == NAMES


def test_a_csv_file_has_only_the_listed_no_formula_and_the_roster_s_own_headers():
    document = replace(sheet(), heading=replace(HEADING, labels=["Number", "Full name"]))
    rows = list(csv.DictReader(io.StringIO(render_csv(document).decode("utf-8-sig"))))
    assert list(rows[0]) == [
        *("rank", "id", "name", "probability", "change", "reason 1", "reason 2", "reason 3", "remarks"),
        *("previous probability", "classmates' probability", "as_of"),
    ]
    assert [row["name"] for row in rows] == ["'=1+1", NAMES[1], "'@SUM(A1)", *NAMES[3:]]
    assert [(row["id"], row["change"]) for row in rows[:2]] == [(LONG_ID, "new"), (LONG_ID, "still")]


def test_the_page_names_the_advisor_the_night_and_each_person():
    page = render_html(sheet("advisor: Ada", ["Cy", None])).decode()
    assert "<title>&lt;b&gt;Title · advisor: Ada · as of 2026-10-12</title>" in page
    assert re.findall("<h3>(.*?) <span", page) == ["Cy", f"Student {LONG_ID}"]
    assert "Activity is counted up to week 3." in page
    assert "Risk: 25% as of 2026-09-28, 50% as of 2026-10-05, 75% as of 2026-10-12." in page


def test_a_note_and_other_courses_are_shown_as_text():
    document = sheet(names=["Cy"])
    document.heading = replace(HEADING, optional_columns=["other courses", "last contact", "contact note"])
    note = "=1+1 <img src=x>"
    extra = {"other_courses": "Maths 40%", "last_contact": "2026-09-01", "contact_note": note}
    document.listed = [document.listed[0]._replace(**extra)]
    page = render_html(document).decode()
    assert [text in page for text in ("Maths 40%", "2026-09-01", "=1+1 &lt;img src=x&gt;")] == [True] * 3
    cells = {header.value: cell for header, cell in opened(document)["List"].iter_cols()}
    assert (cells["contact note"].value, cells["contact note"].data_type) == (note, "s")
    assert f"Maths 40%,2026-09-01,'{note}" in render_csv(document).decode()


def test_the_page_does_not_count_those_who_came_off_if_it_may_not_show_them():
    assert "4 still listed, 1 came off." in render_html(sheet()).decode()
    hidden = replace(sheet(), heading=replace(HEADING, shows_came_off=False), came_off=[])
    assert "came off" not in render_html(hidden).decode().lower()


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_libreoffice_reads_the_workbook(tmp_path):
    (tmp_path / "list.xlsx").write_bytes(render_workbook(sheet()))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", tmp_path]
    subprocess.run(["soffice", profile, "--headless", *convert, tmp_path / "list.xlsx"], check=True)
    with open(tmp_path / "list.csv", encoding="utf-8", newline="") as file:
        ids_and_names = [(row["id"], row["name"]) for row in csv.DictReader(file)]
    assert ids_and_names == [(LONG_ID, name) for name in NAMES]


@pytest.mark.heavy
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_page_is_offline_fits_any_width_and_prints_on_three_sheets(tmp_path):
    page, document = tmp_path / "list.html", sheet()
    last = document.listed[-1]
    document.listed[-1] = last._replace(chart=last.chart._replace(events=np.zeros(3)))
    page.write_bytes(render_html(document))
    with chromium(tmp_path / "profile") as tab:

        def of_each(selector, expression):
            return tab.evaluate(f"[...document.querySelectorAll('{selector}')].map(it => {expression})")

        for width in 1280, 360:
            tab.open(page, width, 800)
            assert tab.evaluate("document.documentElement.scrollWidth") == width
            requests = tab.events_named("Network.requestWillBeSent")
            assert [event["request"]["url"] for event in requests] == [page.as_uri()]
        assert of_each("article li", "it.textContent") == [f"{name}." for name in NAMES]
        assert of_each("figure:not(.history)", "it.ariaLabel") == NAMES
        assert of_each(".empty", "it.textContent") == ["No events"]
        # The student's busiest week has half the events of their classmates' busiest.
        assert of_each("figure:not(.history) .plot path", "it.getBBox().height")[:2] == [50, 100]

        dark = {"forced-colors": "active", "prefers-color-scheme": "dark"}
        tab.call("Emulation.setEmulatedMedia", features=[{"name": n, "value": v} for n, v in dark.items()])
        text_colour = tab.evaluate("getComputedStyle(document.body).color")
        assert set(of_each(".mean, .line", "getComputedStyle(it).stroke")) == {text_colour}

        page.write_bytes(render_html(usual_list()))
        tab.open(page, 1280, 800)
        pdf = base64.b64decode(tab.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])
        assert len(re.findall(rb"/Type /Page\b", pdf)) <= 3
