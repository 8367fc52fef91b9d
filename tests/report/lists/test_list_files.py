"""The files that hold the lists: their names, and what happens to whatever is in their way."""

import json
import re
import shutil
import unicodedata
import zipfile
from hashlib import sha256

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from idisc_spark import IDiscError
from idisc_spark.io import storage, stores
from idisc_spark.report.lists.files import ListFiles
from idisc_spark.report.lists.ledger import Ledger
from tests.report.lists.documents import sheet

NIGHT = "2026-10-12"


class Killed(BaseException):
    pass


def write(path, *owners, student="Zed"):
    files = ListFiles(path, ["advisor"])
    names = files.names([(owner,) for owner in owners] or [()])
    sheets = {name: sheet(names=[f"{student} of {values}"]) for values, name in names.items()}
    written, ledger = files.write(sheets, NIGHT, files.read_ledger() or Ledger())
    files.write_ledger(ledger)
    return written


def texts(folder):
    """Every file but the ledger, hidden ones included."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".json")
    return {str(file.relative_to(folder)): file.read_text("utf-8", "replace") for file in files}


@given(st.lists(st.text("aAZ./\\%~(:\0 éßsS", min_size=1, max_size=4), unique=True))
@example(["..", "a/b", "a%2Fb", "a_b", "(none)", "CON", "x" * 300, "x" * 301, "{advisor}", "005Ab", "005aB"])
def test_each_value_has_a_plain_file_name_that_no_file_system_confuses(values):
    names = (
        ListFiles("{advisor}/list.csv", ["advisor"]).names([(value,) for value in [None, *values]]).values()
    )
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(values) + 1
    for folder, _ in (name.split("/") for name in names):
        assert folder.isprintable()
        assert len(folder.encode()) <= 110
        assert not re.search(r"^CON$|^\.|\.$|[\\:]", folder)


def test_only_names_that_would_be_one_file_are_changed():
    names = ListFiles("{a}-{b}.csv", ["a", "b"]).names([("x-y", "z"), ("x", "y-z"), ("Ada", "z")])
    assert len(set(names.values())) == 3
    assert names["Ada", "z"] == "Ada-z.csv"


def test_two_advisors_do_not_share_a_folder_where_case_is_ignored():
    names = ListFiles("{a}/{b}.csv", ["a", "b"]).names([("005Ab", "maths"), ("005aB", "art")])
    assert len({name.split("/")[0].casefold() for name in names.values()}) == 2


def test_a_stale_list_goes_and_no_other_file_does(tmp_path):
    write(tmp_path / "{advisor}.csv", "ada", "bo", "cy")
    write(tmp_path / "all.csv")
    shutil.copy(tmp_path / "bo.csv", tmp_path / "bo last week.csv")
    (tmp_path / "cy.csv").write_text("my notes")
    write(tmp_path / "{advisor}.csv", "ada")
    assert {file.stem for file in tmp_path.glob("*.csv")} == {"ada", "all", "bo last week", "cy"}


def test_each_edited_list_is_kept_and_tonights_has_the_usual_name(tmp_path):
    path = tmp_path / "{advisor}" / "list.csv"
    write(path, "ada", "bo")
    for notes in ("my notes", "more notes"):
        (tmp_path / "bo" / "list.csv").write_text(notes)
        written = write(path, "ada", "bo", student="Tonight")
        assert "had been edited" in written["bo/list.csv"].notice
    write(path, "ada", "bo", student="Tonight")
    found = texts(tmp_path)
    assert found.pop(f"bo/list (edited before {NIGHT}).csv") == "my notes"
    assert found.pop(f"bo/list (edited before {NIGHT}) 2.csv") == "more notes"
    assert {name: "Tonight" in text for name, text in found.items()} == {
        "ada/list.csv": True,
        "bo/list.csv": True,
    }


def add_a_librarys_properties(path):
    """As SharePoint does on upload."""
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    parts["customXml/item1.xml"] = b"<properties/>"
    for name in ("[Content_Types].xml", "docProps/core.xml", "xl/_rels/workbook.xml.rels"):
        parts[name] += b"\n"
    with zipfile.ZipFile(path, "w") as book:
        for name in sorted(parts):
            book.writestr(name, parts[name])


def test_a_workbook_in_sharepoint_is_kept_only_if_someone_has_edited_it(tmp_path):
    write(tmp_path / "{advisor}.xlsx", "ada", "bo", "cy")
    book = openpyxl.load_workbook(tmp_path / "bo.xlsx")
    book.active["Z2"] = "called"
    book.save(tmp_path / "bo.xlsx")
    for file in tmp_path.glob("*.xlsx"):
        add_a_librarys_properties(file)
    edited = (tmp_path / "bo.xlsx").read_bytes()

    write(tmp_path / "{advisor}.xlsx", "ada", "bo", student="Tonight")
    kept = f"bo (edited before {NIGHT}).xlsx"
    assert texts(tmp_path).keys() == {"ada.xlsx", "bo.xlsx", kept}
    assert (tmp_path / kept).read_bytes() == edited
    for name in ("ada.xlsx", "bo.xlsx"):
        assert "Tonight" in str(list(openpyxl.load_workbook(tmp_path / name).active.values))


def test_a_workbook_that_is_cut_short_is_kept_too(tmp_path):
    write(tmp_path / "list.xlsx")
    (tmp_path / "list.xlsx").write_bytes((tmp_path / "list.xlsx").read_bytes()[:-100])
    assert "had been edited" in write(tmp_path / "list.xlsx")["list.xlsx"].notice


def test_a_list_goes_beside_a_file_that_is_not_ours_until_that_is_moved(tmp_path):
    write(tmp_path / "{advisor}.csv", "ada")
    (tmp_path / "bo.csv").write_text("my notes")
    for student in ("First", "Second"):
        write(tmp_path / "{advisor}.csv", "bo", student=student)
        assert texts(tmp_path).keys() == {"bo.csv", f"bo ({NIGHT}).csv"}
        assert student in texts(tmp_path)[f"bo ({NIGHT}).csv"]
    assert texts(tmp_path)["bo.csv"] == "my notes"
    (tmp_path / "bo.csv").unlink()
    write(tmp_path / "{advisor}.csv", "bo")
    assert texts(tmp_path).keys() == {"bo.csv"}


def test_a_locked_file_or_folder_keeps_no_other_list_back(tmp_path, monkeypatch):
    path, rename = tmp_path / "{advisor}" / "list.csv", stores.ArrowStore.rename
    write(path, "ada", "bo", "cy")

    def locked(store, source, target):
        if target.endswith("/ada/list.csv") or "/bo/" in target:
            raise PermissionError(13, "in use")
        rename(store, source, target)

    with monkeypatch.context() as patch:
        patch.setattr(stores.ArrowStore, "rename", locked)
        written = write(path, "ada", "bo", "cy", student="Tonight")
    assert [file.name for file in written.values()] == [f"ada/list ({NIGHT}).csv", None, "cy/list.csv"]
    assert "Permission denied" in written["bo/list.csv"].notice
    assert not any(file.notice for file in write(path, "ada", "bo", "cy").values())
    assert texts(tmp_path).keys() == {"ada/list.csv", "bo/list.csv", "cy/list.csv"}


def test_a_path_that_has_never_had_lists_refuses_a_file_in_the_way(tmp_path):
    (tmp_path / "roster.csv").write_text("mine")
    with pytest.raises(IDiscError, match="left alone"):
        ListFiles(tmp_path / "roster.csv", []).refuse_files_in_the_way(["roster.csv"])


@pytest.mark.parametrize("victim", ["ada/list.csv", "cy/list.csv", ".json"])
def test_a_killed_run_leaves_nothing_after_the_next(tmp_path, monkeypatch, victim):
    path, rename = tmp_path / "{advisor}" / "list.csv", stores.ArrowStore.rename
    write(path, "ada", "bo")

    def killed(store, source, target):
        if target.endswith(victim):
            raise Killed
        rename(store, source, target)

    with monkeypatch.context() as patch:
        patch.setattr(stores.ArrowStore, "rename", killed)
        patch.setattr(stores.ArrowStore, "remove_file", lambda *_: None)
        with pytest.raises(Killed):
            write(path, "ada", "bo", "cy", student="Killed")
    assert list(tmp_path.rglob("*.partial"))
    assert write(path, "bo", student="Next")["bo/list.csv"].notice is None
    assert texts(tmp_path).keys() == {"bo/list.csv"}


def test_the_ledger_and_the_leftovers_of_release_0_2_0_are_known(tmp_path):
    for name in ("ada.csv", "bo.csv", ".ada.csv.waiting", f".{'a1' * 16}.partial", ".mine.partial"):
        storage.write_bytes(tmp_path / name, b"old")
    ledger = tmp_path / f".idisc-list-{sha256(b'{advisor}.csv').hexdigest()[:12]}.json"
    ledger.write_text(json.dumps([[name, sha256(b"old").hexdigest()] for name in ("ada.csv", "bo.csv")]))
    write(tmp_path / "{advisor}.csv", "ada")
    assert texts(tmp_path).keys() == {"ada.csv", ".mine.partial"}


def test_a_damaged_ledger_loses_nothing(tmp_path):
    write(tmp_path / "list.csv", student="First")
    next(tmp_path.glob(".idisc-list-*")).write_text("{")
    write(tmp_path / "list.csv", student="Second")
    assert "First" in texts(tmp_path)["list.csv"]
    assert "Second" in texts(tmp_path)[f"list ({NIGHT}).csv"]
