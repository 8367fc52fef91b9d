"""The manual's examples, run as they are written, and its links."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from idisc_spark import IDisc, Simulation
from idisc_spark.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def code_blocks(name):
    return re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)


def run_page(name, spark):
    names = {"spark": spark}
    for language, code in code_blocks(name):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert main(shlex.split(line)[1:]) == 0, line
    return names


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.heavy
def test_guide_page():
    """Each command runs in a shell, because Spark looks for a `--set` path in the folder where it started."""
    printed = ""
    for language, code in code_blocks("guide.md"):
        if language == "python":
            exec(code, {})
        elif code.startswith("idisc "):
            command = code.replace("idisc", f"{shlex.quote(sys.executable)} -m idisc_spark", 1)
            printed += subprocess.check_output(command, shell=True, encoding="utf-8")
            if code.startswith("idisc init"):
                draft = Path("config.toml").read_text()
                [question] = re.findall(r"^# TODO .*", draft, re.MULTILINE)
                assert question in (ROOT / "docs" / "guide.md").read_text()
                Path("config.toml").write_text(draft.replace("\n# TODO ", "\n"))
    guide = (ROOT / "docs" / "guide.md").read_text()
    for quoted in ("Event rows read: 202,840", "That is 100 of the 2,000 students", "Wrote 10 lists"):
        assert quoted in guide
        assert quoted in printed
    assert Path("report/report.html").exists()
    assert Path("lists/advisor-1.xlsx").exists()


def test_python_page(spark):
    names = run_page("python.md", spark)
    assert names["tonight"].count() == 5 * 20
    assert names["level"].cp(0).shape == (6, 9)


@pytest.mark.heavy
def test_term_page(spark, tmp_path):
    names = run_page("term.md", spark)
    flagged = pd.read_parquet("scores").query("flagged").merge(pd.read_parquet("this-year/students"))
    assert flagged.person_id.nunique() == len(flagged) == 2 * 30 * 20
    assert len(list(Path("lists").glob("*.xlsx"))) == len(list(Path("pages").glob("*.html"))) == 30

    planted = (
        flagged.dropout.mean()
        - names["this_year"].tables()[1]["dropout"].to_numpy()[flagged.enrolment_id].mean()
    )
    low, high = json.loads(Path("impact.json").read_text())["impact"]["interval"]
    assert low < planted < high < 0
    assert "<b>Yes. Of the 1,200 people who were listed" in Path("report/report.html").read_text()
    assert json.loads(Path("comparison.json").read_text())["against"]["overall"]["auc"] > 0.65


@pytest.mark.heavy
def test_example_config(spark, tmp_path):
    Simulation(students=400, days=[28], late=0.2, leaving=0.2).write(tmp_path)
    (tmp_path / "config.toml").write_text((ROOT / "conf" / "example.toml").read_text())
    idisc = IDisc.from_config("config.toml")
    model = idisc.fit(*idisc.read(spark))
    assert [len(axis.labels) for axis in model.axes] == [30, 9, 7]
    assert [horizon.periods for horizon in model.record.predictor.horizons] == [1, 2, 3, 4]
