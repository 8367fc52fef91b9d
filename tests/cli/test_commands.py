"""The commands as a new user meets them."""

import json
import subprocess
import sys

import pytest

from idisc_spark import Simulation
from idisc_spark.cli import main


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return str(Simulation(students=1_000, courses=3, days=[6]).write(tmp_path_factory.mktemp("term")))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.rank=[3]", "Unknown key `model.rank` in the config. The nearest is `ranks`."),
        ("modes.0.step=1 fortnight", 'write it like "30m", "6h", "1d" or "2w"'),
        ("timezone=CEST", "is not a time zone"),
        ("model.method=nmf", "serves `idisc compare` only"),
        ("students.negative=true", "in both `students.positive` and `students.negative`"),
        ("students.exit=course_start", "tells the outcome"),
        ("model.ranks", "--set model.ranks has no value"),
    ],
)
def test_a_mistake_in_the_config_is_answered_without_spark(config, tmp_path, override, message):
    program = "import sys, idisc_spark.cli as c; code = c.main(); print('pyspark' in sys.modules); exit(code)"
    arguments = ["fit", config, "--model", str(tmp_path), "--set", override]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (2, "False")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_demo_runs_and_its_last_advice_works(spark, tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "simulated" in printed
    assert float(printed.partition("Held-out AUC: ")[2][:5]) > 0.8
    assert (tmp_path / "list.html").read_text("utf-8").count("<article>") == 20
    advice = next(line.split() for line in printed.splitlines() if line.strip().startswith("idisc score"))
    assert main([*advice[1:], "--top", "3", "--per", "course"]) == 0
    flagged = spark.read.parquet(str(tmp_path / "scores")).where("flagged").groupBy("course").count()
    assert [row["count"] for row in flagged.collect()] == [3] * 4


def test_the_demo_leaves_other_files_alone(tmp_path, capsys):
    (tmp_path / "config.toml").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert "holds other files" in capsys.readouterr().err
    assert (tmp_path / "config.toml").read_text() == "mine"


def test_a_fit_can_evaluate_and_report_from_the_same_passes(spark, config, tmp_path, capsys):
    assert (
        main(["fit", config, "--model", str(tmp_path / "model"), "--report", str(tmp_path / "report")]) == 0
    )
    assert capsys.readouterr().err.count("Building the tensors") == 1
    evaluation = json.loads((tmp_path / "report" / "evaluation.json").read_text())
    auc = evaluation["splits"]["cohort"]["by_horizon"]["6"]["model"]["auc"]
    assert auc > 0.7
    assert f"{auc:.3f}" in (tmp_path / "report" / "report.html").read_text()


def test_shuffled_labels_are_evaluated_near_a_half(spark, config, tmp_path):
    out = tmp_path / "evaluation.json"
    shuffled = "students.columns.dropout=pmod(hash(enrolment_id), 2)"
    assert main(["evaluate", config, "--out", str(out), "--by", "advisor", "--set", shuffled]) == 0
    evaluation = json.loads(out.read_text())
    assert (evaluation["sample"], list(evaluation["splits"])) == (1_000, ["cohort", "student"])
    for split in evaluation["splits"].values():
        assert split["overall"]["model"]["auc"] == pytest.approx(0.5, abs=0.06)
        assert list(split["by_cohort"]) == ["course-1", "course-2", "course-3"]
        assert sum(block["students"] for block in split["by"]["advisor"].values()) == 1_000


@pytest.mark.heavy
def test_compare_runs_six_methods_at_one_size(spark, config, tmp_path):
    assert main(["compare", config, "--out", str(tmp_path / "c.json"), "--set", "model.ranks=[3, 1]"]) == 0
    comparison = json.loads((tmp_path / "c.json").read_text())
    methods = {result["method"]: result for result in comparison["methods"]}
    assert len(methods) == 6
    assert {methods[name]["size"] for name in ("ntf", "hierarchical-ntf", "idisc")} == {8}
    # The classes differ in when they study, which plain NMF sums away.
    assert 0.5 < methods["nmf"]["auc"] < 0.7 < methods["idisc"]["auc"]
    assert methods["idisc"]["error"] < methods["nmf"]["error"]


@pytest.mark.heavy
@pytest.mark.parametrize("method", ["ntf", "discriminant-ntf", "hierarchical-ntf"])
def test_other_methods_are_fitted_saved_and_judged(spark, config, tmp_path, method):
    model, out = str(tmp_path / "model"), tmp_path / "evaluation.json"
    settings = ["--set", f"model.method={method}", "--set", "model.embedding=nnls"]
    assert main(["fit", config, "--model", model, *settings]) == 0
    assert main(["evaluate", config, "--model", model, "--out", str(out)]) == 0
    assert json.loads(out.read_text())["splits"]["saved"]["overall"]["patterns"]["auc"] > 0.75
