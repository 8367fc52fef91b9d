import csv
import html
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from idisc_spark import Category, IDisc, IDiscModel, Simulation, Time
from idisc_spark.cli import main
from idisc_spark.report.behaviours import behaviours
from idisc_spark.report.tables import factor_table, to_csv
from tests.records.freeze import FROZEN

from .models import CHINESE, TRICKY, evaluated, fitted

WITHOUT_SPARK = (
    "import sys; sys.modules['pyspark'] = None; from idisc_spark.cli import main; sys.exit(main())"
)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def tricky(tmp_path_factory):
    """A report made by the command, with no Java on PATH and pyspark refusing to import."""
    folder = tmp_path_factory.mktemp("tricky")
    fitted("tricky").save(folder)
    (folder / "evaluation.json").write_text(json.dumps(evaluated("tricky")))
    arguments = ["report", "--model", folder, "--out", folder, "--evaluation", folder / "evaluation.json"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        process = subprocess.run(
            [sys.executable, "-c", WITHOUT_SPARK, *arguments], capture_output=True, text=True
        )
    assert (process.returncode, process.stdout) == (0, f"Wrote {folder}/report.html\n"), process.stderr
    return folder


def test_the_page_has_its_sections_in_order_with_the_models_figures(tricky):
    page = (tricky / "report.html").read_text("utf-8")
    record = fitted("tricky").record
    sections = re.findall('<section id="(.*?)"', page)
    assert sections == ["findings", "evaluation", "patterns", "activity", "head", "appendix"]
    for results in evaluated("tricky")["splits"]["student"]["by_horizon"].values():
        base = results["positives"] / results["students"]
        top = results["model"]["top"][1]["precision"]
        assert f"<td>{base:.1%}</td><td>{top:.1%}</td><td>{results['model']['auc']:.3f}" in page
    assert f"{record.training.rows.read:,}" in page
    assert "outside the window, which for each student is their first 6 days, counted from time 0" in page
    shown, folded = page.split('<details class="doubtful">')
    cards = [behaviour.pattern for behaviour in behaviours(record)]
    assert folded.count("It failed the") == [pattern.verdict for pattern in cards].count("unsupported")
    for pattern in cards:
        assert f'id="{pattern.name}"' in (folded if pattern.verdict == "unsupported" else shown)
        assert f"{pattern.named_share[0]:.1%}" in page
    for pattern in record.patterns:
        assert f"{pattern.lift_low:.2f} to {pattern.lift_high:.2f}" in page


def test_links_lead_somewhere_charts_have_names_and_codes_keep_to_the_appendix(tricky):
    page = (tricky / "report.html").read_text("utf-8")
    targets = set(re.findall(' href="#(.*?)"', page))
    findings = re.findall('id="finding-(.*?)"', page)
    assert targets <= set(re.findall(' id="(.*?)"', page))
    assert findings
    assert {*findings, *(f"finding-{name}" for name in findings)} <= targets
    assert page.count("<svg") == len(re.findall('<svg role="img" aria-label="[^"]+"', page))
    assert not re.search(r"L\d_C\d", re.sub("<.*?>", "", page.split('id="appendix"')[0], flags=re.DOTALL))


def test_display_names_need_no_refit(tmp_path, capsys):
    fitted("plain").save(tmp_path)
    config = tmp_path / "names.toml"
    config.write_text(
        '[display]\ntitle = "<Spring>"\npositive = "Left"\nvalues = { Quiz = "tests & quizzes" }'
    )
    command = ["report", "--model", str(tmp_path), "--out", str(tmp_path), "--config", str(config)]
    assert main([*command, "--set", "display.negative=Stayed"]) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<h1>&lt;Spring&gt;</h1>" in page
    assert "A sign of “Stayed”" in page
    assert "dropout =" not in page
    assert not re.search(r"\bquiz\b", page)
    assert "tests & quizzes, days" in (tmp_path / "patterns.csv").read_text()
    assert "quiz" in {row["value"] for row in rows_of(tmp_path / "factors.csv")}
    assert main([*command, "--set", "model.seed=1"]) == 2
    assert "only the keys of [display]" in capsys.readouterr().err

    named = fitted("plain").adjusted(display={"positive": "Left", "values": {"quiz": "tests"}})
    assert named.class_names == ("dropout = 0", "Left")
    assert "tests, days" in repr(named)
    assert "tests, days" in named._repr_html_()


def test_a_model_of_format_1_gets_a_report_that_claims_no_more_than_it_knows(tmp_path):
    model = IDiscModel.load(FROZEN / "format-1")
    model.report(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "distinctive" in set(model.patterns["verdict"])
    assert "A larger share with" in page
    assert not re.search("A sign of|Did more|plainest facts|by course", page)
    assert all(f'id="{name}"' in page for name in model.embedding_names)
    assert model.patterns[["reading", "rate_much"]].isna().all(axis=None)
    assert rows_of(tmp_path / "cohorts.csv") == []
    assert model.embedding_names[0] in repr(model)


def test_odd_names_stay_text(tricky):
    page = (tricky / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "<i>$y$" not in page
    assert set(TRICKY) <= set(map(html.unescape, re.findall("<text[^>]*>(.*?)</text>", page)))
    values = {row["value"] for row in rows_of(tricky / "factors.csv") if row["mode"] == "event"}
    assert values == {"<script>alert(1)</script>", "$x_1$", "'=1+1"}
    assert any(row["description"].startswith("event =1+1") for row in rows_of(tricky / "patterns.csv"))
    assert "<script" not in fitted("tricky")._repr_html_()
    assert "&lt;script&gt;alert(1)" in fitted("tricky")._repr_html_()


def test_empty_reserved_slots_are_hidden(tricky):
    assert not re.search(r"\((other|missing)\)", (tricky / "report.html").read_text("utf-8"))


def test_patterns_csv_is_the_models_table(tricky):
    written = pd.read_csv(tricky / "patterns.csv")
    table = fitted("tricky").patterns
    pd.testing.assert_frame_equal(written.astype(object).fillna(""), table.astype(object).fillna(""))


@pytest.mark.parametrize("case", ["plain", "pooled", "timeless"])
def test_each_mode_has_unit_weights_and_splits_the_patterns_activity(case):
    table = factor_table(fitted(case).record)
    patterns = fitted(case).patterns.set_index("pattern")
    for (name, _), rows in table.groupby(["pattern", "mode"]):
        assert (rows["weight"] ** 2).sum() == pytest.approx(1)
        for column in ("activity_0", "activity_1"):
            assert rows[column].sum() == pytest.approx(patterns.loc[name, column])


def test_a_spreadsheet_gets_no_formula_and_can_read_chinese():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-5", "a=b"]
    written = to_csv(pd.DataFrame({"value": cells})).decode("ascii").splitlines()
    assert written == ["value", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "' =1", "-5", "a=b"]
    assert to_csv(pd.DataFrame({"value": CHINESE[:1]})).decode() == "\ufeffvalue\r\n观看视频\r\n"


@pytest.mark.parametrize("case", ["ntf", "discriminant", "pooled", "timeless"])
def test_every_kind_of_model_has_each_pattern_on_one_card(case, tmp_path):
    model = fitted(case)
    model.report(tmp_path / "page.html")
    assert [file.name for file in tmp_path.iterdir()] == ["page.html"]
    page = (tmp_path / "page.html").read_text("utf-8")
    for name_regex in ('class="(?:card pattern|note copy)" id="(.*?)"', 'class="node [a-z]*" href="#(.*?)"'):
        assert sorted(re.findall(name_regex, page)) == sorted(model.embedding_names)
    assert page.count("<figcaption>Weighted share by") == len(model.axes) * page.count("<article")
    assert ("Difference in share" in page) == model.settings.model.normalize
    assert not re.search(r"\b(nan|inf|None)\b", re.sub("<.*?>", " ", page, flags=re.DOTALL))


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_needs_no_font_where_the_page_is_made(monkeypatch, tmp_path):
    monkeypatch.setattr("idisc_spark.report.figures.canvas.font_families", lambda: ["DejaVu Sans"])
    fitted("timeless").report(tmp_path)
    assert f">{CHINESE[0]}</text>" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("content", ["", "[]", '{"methods": []}'])
def test_a_file_that_is_no_evaluation_is_refused(content, tmp_path, capsys):
    fitted("plain").save(tmp_path)
    file = tmp_path / "other.json"
    file.write_text(content)
    assert main(["report", "--model", str(tmp_path), "--out", str(tmp_path), "--evaluation", str(file)]) == 2
    assert "other.json is not a whole iDisc evaluation" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()


@pytest.mark.heavy
def test_no_students_key_reaches_the_report(spark, tmp_path):
    config = Simulation(students=200, events_per_student=30, days=(5,)).write(tmp_path / "term")
    events, students = (
        table.selectExpr("*", "concat('learner-', enrolment_id) AS login")
        for table in IDisc.from_config(config).read(spark)
    )
    modes = [Time("time", origin="course_start", step="1d", periods=5), Category("event")]
    model = IDisc(key="login", label="dropout", positive=1, modes=modes, ranks=[2]).fit(events, students)
    evaluation = model.evaluate(events, students, by="login")
    assert "learner-" not in json.dumps(evaluation)
    model.report(tmp_path / "report", evaluation)
    written = [file.read_text("utf-8") for file in (tmp_path / "report").iterdir()]
    assert len(written) == 4
    assert not any("learner-" in text for text in written)
