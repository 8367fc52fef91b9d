"""The manual's code for MLflow and MLlib, and names of Iceberg's versions."""

import json
import os
from importlib.util import find_spec

import pytest

from idisc_spark import IDisc, IDiscModel
from tests.operations import support
from tests.operations.manual import code_under
from tests.operations.support import need

pytestmark = pytest.mark.heavy


def test_mlflow_gets_the_settings_metrics_model_and_report(term, tmp_path, monkeypatch):
    need(find_spec("mlflow"), "the `mlflow` extra")
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    idisc = IDisc.from_config(term.config, ['events.decimal_marks={"grade %" = ","}', "model.restarts=1"])
    tables = {"events": term.events, "students": term.students}
    names = {"idisc": idisc, "model": idisc.fit(**tables)} | tables
    exec(code_under("operating.md", "MLflow")[0], names)

    logged = names["mlflow"].last_active_run().data
    assert (logged.params["model.ranks"], logged.params["events.decimal_marks"]) == (
        "[4, 2]",
        "{'grade %': ','}",
    )
    (evaluation,) = tmp_path.rglob("evaluation.json")
    splits = json.loads(evaluation.read_text())["splits"]
    assert logged.metrics["student.model.auc"] == splits["student"]["overall"]["model"]["auc"]
    (report,) = tmp_path.rglob("report.html")
    assert IDiscModel.load(report.parents[1] / "model").model_id == names["model"].model_id
    assert (tmp_path / "mlflow.db").exists()


def test_mllibs_cross_validator(term):
    idisc = IDisc.from_config(term.config, ["model.restarts=1"])
    names = {"idisc": idisc, "events": term.events, "students": term.students}
    exec(code_under("operating.md", "MLlib")[0], names)
    assert names["best"].model.settings.model.ranks in ([3], [4, 2])
    assert names["evaluator"].evaluate(names["best"].transform(term.students)) > 0.7


def test_an_iceberg_name_may_choose_a_version(spark35, tmp_path):
    jars = ",".join(support.jars("iceberg-spark35"))
    env = support.checkout_environment(PYSPARK_SUBMIT_ARGS=f"--jars {jars} pyspark-shell")
    done = support.run([spark35, support.PROGRAMS / "iceberg_versions.py"], env=env, cwd=tmp_path)
    rows = {"branch": 2, "tag": 1, "snapshot": 1, "main": 3, "table named like a tag": 3}
    assert json.loads(done.stdout.splitlines()[-1]) == {name: [count] * 3 for name, count in rows.items()}
