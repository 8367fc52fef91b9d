import base64
import re
from pathlib import Path

import pytest

from idisc_spark import IDiscModel
from idisc_spark.workflows.fit import fit_record
from tests.records.freeze import FROZEN

from .browser import CHROMIUM, LAYOUT, chromium
from .models import TRICKY, evaluated, fitted
from .terms import EVALUATIONS, awkward_term, term

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.mark.parametrize("case", ["tricky", "wide", "deep", "timeless", "alike"])
def test_the_page_is_quiet_offline_and_legible_at_any_width(tab, tmp_path, case):
    page = Path(fitted(case).report(tmp_path, evaluated(case)))
    for width, height in [(1280, 800), (360, 800), (320, 800)]:
        tab.open(page, width, height)
        layout = tab.evaluate(LAYOUT)
        assert layout["faults"] == []
        assert layout["width"] == width
        assert layout["smallest"] >= (10 if width >= 360 else 9)
        assert layout["findingsEnd"] < height or width < 600
        menu = "scrollTo(0, 3000), document.querySelector('nav').getBoundingClientRect().top"
        assert tab.evaluate(menu) == 0
        assert tab.events_named("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown") == []
        requested = [event["request"]["url"] for event in tab.events_named("Network.requestWillBeSent")]
        assert [url for url in requested if not url.startswith("data:")] == [page.as_uri()]


def test_a_report_with_many_courses_is_legible_and_prints_on_a_few_pages(tab, tmp_path):
    model = IDiscModel(fit_record(term(courses=20)))
    tab.open(Path(model.report(tmp_path, evaluated("plain"))), 360, 800)
    printed = base64.b64decode(tab.call("Page.printToPDF")["data"])
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", printed)) <= 10
    assert tab.evaluate(LAYOUT)["faults"] == []


def test_no_table_is_clipped_on_a_narrow_phone_and_a_print_says_what_it_leaves_out(tab, tmp_path):
    with_lists = IDiscModel.load(FROZEN / "format-2"), EVALUATIONS / "0.2.0.json"
    for model, evaluation in with_lists, awkward_term():
        tab.open(Path(model.report(tmp_path, evaluation)), 320, 800)
        layout = tab.evaluate(LAYOUT)
        assert (layout["faults"], layout["width"]) == ([], 320)

    tab.open(tmp_path / "report.html", 800, 800)
    tab.call("Emulation.setEmulatedMedia", media="print")
    prefixes = tab.evaluate(
        "[...document.querySelectorAll('summary')].map(title => getComputedStyle(title, '::before').content)"
    )
    tab.call("Emulation.setEmulatedMedia", media="")
    assert len(prefixes) > 2
    assert set(prefixes) == {'"Left out of this print: "'}


def test_odd_names_are_drawn_as_they_are_written(tab, tmp_path):
    tab.open(Path(fitted("tricky").report(tmp_path)), 1280, 800)
    drawn = tab.evaluate("[...document.querySelectorAll('svg text')].map(text => text.textContent)")
    assert set(TRICKY) <= set(drawn)
    assert tab.evaluate("document.scripts.length") == 0
