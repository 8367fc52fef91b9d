"""The files that hold the lists."""

import re
import shutil

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from idisc_spark import IDiscError
from idisc_spark.io import storage
from idisc_spark.report.lists.files import ListFiles
from tests.report.lists.documents import sheet


def write(path, *owners):
    files = ListFiles(path, ["advisor"])
    files.write({files.name([owner]): sheet(owner) for owner in owners or [""]})
    return path


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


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
