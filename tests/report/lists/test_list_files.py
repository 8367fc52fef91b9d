"""The three formats, and the files that hold them, with awkward names in every field."""

import csv
import re
import shutil
import subprocess
import time

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from idisc_spark import IDiscError
from idisc_spark.io import storage
from idisc_spark.report.lists.content import ListDocument, ListedStudent, ListHeading, UnlistedStudent
from idisc_spark.report.lists.files import ListFiles
from tests.report.browser import CHROMIUM, chromium

LONG_ID = "0012345678901234567890"
NAMES = ["=1+1", "<script>alert(1)</script> & Zoë", "@SUM(A1)", "1-2", "x" * 200]
HEADING = ListHeading(
    title="<b>Title",
    outcome="“left”",
    as_of="2026-10-12",
    previous="2026-10-05",
    columns=["id", "name"],
    key_columns=1,
    per=[],
    unit="week",
    model_changed=False,
    calendar=True,
)


def sheet(owner="", names=NAMES):
    weeks = np.array([4.0, 0, 1])
    listed = [
        ListedStudent(
            rank=rank,
            roster=[LONG_ID, name],
            probability=0.75,
            previous=None if rank == 1 else 0.5,
            reasons=[name],
            remarks=[],
            by_period=weeks,
            classmates_probability=0.3,
            classmates_by_period=weeks[::-1] * 2,
        )
        for rank, name in enumerate(names, 1)
    ]
    return ListDocument(
        HEADING, owner, listed, [UnlistedStudent(["7", "Bo"], "Has left the course.", 0.6, None)]
    )


def write(path, *owners):
    files = ListFiles(path, ["advisor"])
    files.write({files.name([owner]): sheet(owner) for owner in owners or [""]})
    return path


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_workbook_keeps_text_as_text(tmp_path):
    book = openpyxl.load_workbook(write(tmp_path / "list.xlsx"))
    header, *rows = book.worksheets[0].iter_rows(max_col=6)
    assert [cell.value for cell in header] == ["rank", "id", "name", "probability", "change", "reason 1"]
    assert [cell.value for cell in rows[0]] == [1, LONG_ID, "=1+1", 0.75, "new", "=1+1"]
    assert [(row[2].value, row[2].data_type) for row in rows] == [(name, "s") for name in NAMES]
    assert list(book["Came off"].values)[1] == ("7", "Bo", "Has left the course.", 0.6, None)


def test_a_workbook_takes_no_text_for_a_link_a_number_or_markup_and_cuts_the_longest(tmp_path):
    names = ["{=1+1}", "mailto:ada", "1e5", "<r>x</r>", " padded ", "bell\a", "x" * 40_000]
    ListFiles(tmp_path / "list.xlsx", []).write({"list.xlsx": sheet(names=names)})
    _header, *cells = openpyxl.load_workbook(tmp_path / "list.xlsx")["List"]["C"]
    assert [unescape(cell.value) for cell in cells] == [name[:32_767] for name in names]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_the_same_list_is_the_same_workbook_at_any_time(tmp_path):
    first = write(tmp_path / "list.xlsx").read_bytes()
    time.sleep(2)  # A ZIP file records times to two seconds.
    assert write(tmp_path / "list.xlsx").read_bytes() == first


def test_a_csv_file_has_only_the_listed_and_no_formula(tmp_path):
    with open(write(tmp_path / "list.csv"), encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", NAMES[1], "'@SUM(A1)", *NAMES[3:]]
    assert [(row["id"], row["change"]) for row in rows[:2]] == [(LONG_ID, "new"), (LONG_ID, "still")]


@given(st.lists(st.text("aZ./\\%(:\0 é", min_size=1, max_size=4), unique=True))
@example(["..", "a/b", "a%2Fb", "a_b", "(none)", "CON", "x" * 300, "x" * 301, "{advisor}"])
def test_each_value_has_a_different_and_plain_file_name(values):
    names = [ListFiles("{advisor}/list.csv", ["advisor"]).name([value]) for value in [None, *values]]
    assert len(set(names)) == len(names)
    for folder, _ in (name.split("/") for name in names):
        assert folder.isprintable()
        assert len(folder.encode()) <= 100
        assert not re.search(r"^CON$|^\.|\.$|[\\:]", folder)


def test_two_lists_never_share_a_file(tmp_path):
    files = ListFiles(tmp_path / "{a}-{b}.csv", ["a", "b"])
    with pytest.raises(IDiscError, match="Two lists"):
        files.claim([files.name(["x-y", "z"]), files.name(["x", "Y-z"])])


def test_a_stale_list_goes_and_no_other_file_does(tmp_path):
    write(tmp_path / "{advisor}.csv", "ada", "bo", "cy")
    write(tmp_path / "all.csv")
    shutil.copy(tmp_path / "bo.csv", tmp_path / "bo last week.csv")
    (tmp_path / "cy.csv").write_text("my notes")
    write(tmp_path / "{advisor}.csv", "ada")
    assert {file.stem for file in tmp_path.glob("*.csv")} == {"ada", "all", "bo last week", "cy"}


def test_an_edited_list_is_not_replaced_and_nor_is_any_other(tmp_path):
    write(tmp_path / "{advisor}.html", "ada", "bo")
    (tmp_path / "bo.html").write_text("my notes")
    before = contents(tmp_path)
    with pytest.raises(IDiscError, match=r"bo\.html .* edited"):
        write(tmp_path / "{advisor}.html", "cy", "bo")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", ["write_bytes", "move"])
def test_a_failed_night_is_mended_by_the_next(tmp_path, monkeypatch, step):
    files = ListFiles(tmp_path / "{advisor}.csv", ["advisor"])
    real_step = getattr(storage, step)
    files.write({name: sheet(names=["first"]) for name in ("ada.csv", "bo.csv")})
    before = contents(tmp_path)

    def fails_for_bo(path, other):
        if "bo.csv" in path:
            raise IDiscError("The disk is full.")
        real_step(path, other)

    with monkeypatch.context() as patch:
        patch.setattr(storage, step, fails_for_bo)
        with pytest.raises(IDiscError, match="full"):
            files.write({name: sheet(names=["second"]) for name in ("ada.csv", "bo.csv")})
    assert contents(tmp_path) == before or step == "move"
    files.write({"bo.csv": sheet(names=["third"])})
    assert [file.name for file in tmp_path.glob("*.csv*")] == ["bo.csv"]
    assert "third" in (tmp_path / "bo.csv").read_text()


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_libreoffice_reads_the_workbook(tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", tmp_path]
    subprocess.run(["soffice", profile, "--headless", *convert, write(tmp_path / "list.xlsx")], check=True)
    with open(tmp_path / "list.csv", encoding="utf-8", newline="") as file:
        ids_and_names = [(row["id"], row["name"]) for row in csv.DictReader(file)]
    assert ids_and_names == [(LONG_ID, name) for name in NAMES]


@pytest.mark.heavy
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_page_is_offline_and_fits_any_width(tmp_path):
    page = write(tmp_path / "list.html")
    with chromium(tmp_path / "profile") as tab:
        for width in 1280, 360:
            tab.open(page, width, 800)
            assert tab.evaluate("document.documentElement.scrollWidth") == width
            requests = tab.events_named("Network.requestWillBeSent")
            assert [event["request"]["url"] for event in requests] == [page.as_uri()]
        assert (
            tab.evaluate("[...document.querySelectorAll('article li')].map(item => item.textContent)")
            == NAMES
        )
        # The student's busiest week has half the events of their classmates' busiest.
        heights = "[...document.querySelector('svg').children].map(path => path.getBBox().height)"
        assert tab.evaluate(heights) == [50, 100]
