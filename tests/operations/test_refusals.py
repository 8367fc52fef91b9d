"""What the commands refuse before Spark starts, and how they say it."""

import json
import shutil
import sys
from importlib import import_module
from tomllib import loads

import pytest

from idisc_spark.cli import main
from idisc_spark.cli.failures import explain_error
from idisc_spark.io import storage
from tests.operations.support import IDISC, ROOT, environment, run


@pytest.fixture
def refused(term, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of the term's folder, and gives its message once it has changed nothing."""
    monkeypatch.chdir(shutil.copytree(term.folder, tmp_path / "term"))

    def refusal(command, *options):
        before = {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}
        assert main([command, "config.toml", *options]) == 2
        assert {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")} == before
        message = capsys.readouterr().err
        assert "Starting Spark" not in message
        return message

    return refusal


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score --model model --out events", "overlaps the input `events`"),
        ("score --model model --out students/scores", "overlaps the input `students`"),
        ("score --model model --out .", "overlaps the input"),
        ("score --model model --out logs/new --set events.path=logs/*", "overlaps the input"),
        ("score --model model --out model", "holds model.json, which iDisc did not write"),
        ("score --model model --out config.toml", "is a file"),
        ("score --model model --out config.toml/scores", "Cannot"),
        ("fit --model events", "overlaps the input"),
        ("fit --model config.toml", "Cannot write in"),
        ("evaluate --out config.toml", "is not an iDisc evaluation"),
        ("evaluate --out model", "is not a file"),
        ("compare --out model/model.json", "is not an iDisc comparison"),
        ("compare --out students/part-0000.parquet", "overlaps the input"),
    ],
)
def test_an_output_that_is_not_ours_is_left_alone(refused, command, message):
    assert message in refused(*command.split())


def test_another_programs_partitions_and_model_are_left_alone(refused):
    storage.write_bytes("theirs/as_of=2025-09-12/part-0.parquet", b"PAR1")
    assert "holds as_of=2025-09-12/part-0.parquet" in refused("score", "--model", "model", "--out", "theirs")
    storage.write_bytes("theirs/model.json", b'{"format": "layers-model"}')
    assert "is not an iDisc model" in refused("fit", "--model", "theirs")


def test_a_truncated_model_and_a_newer_one_are_explained(refused):
    whole = storage.read_bytes("model/model.json")
    storage.write_bytes("model/model.json", whole[: len(whole) // 2])
    assert "is cut short" in refused("score", "--model", "model", "--out", "scores")
    storage.write_bytes("model/model.json", json.dumps(json.loads(whole) | {"format": 99}).encode())
    assert "has format 99, newer than" in refused("score", "--model", "model", "--out", "scores")


def test_missing_java_is_explained(term, tmp_path):
    no_java = environment(PATH=tmp_path, JAVA_HOME="")
    done = run([*IDISC, "init", term.folder / "events", term.folder / "students"], status=2, env=no_java)
    assert done.stderr.startswith("idisc: Spark needs Java, and there is none on PATH. Install Java 17")


def test_a_corrupt_file_is_named_without_a_stack_trace(spark, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(Exception, match=r"cut\.parquet") as raised:
        spark.read.schema("id int").parquet(str(tmp_path)).collect()
    assert "cut.parquet" in explain_error(raised.value)
    assert "\n" not in explain_error(raised.value)


def test_the_databricks_task_raises_on_a_fault_and_only_then(term, tmp_path, monkeypatch):
    (task,) = json.loads((ROOT / "conf" / "databricks-job.json").read_text())["tasks"]
    scripts = loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts[task["python_wheel_task"]["entry_point"]].split(":")
    entry = getattr(import_module(module), function)

    monkeypatch.setattr(sys, "argv", ["idisc", *task["python_wheel_task"]["parameters"]])
    with pytest.raises(SystemExit, match="2"):
        entry()  # The config is on a Volume.
    monkeypatch.setattr(sys, "argv", ["idisc", "report", f"--model={term.folder}/model", f"--out={tmp_path}"])
    entry()
    assert (tmp_path / "report.html").is_file()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("file:/data/a b%20", "/data/a b%20"),
        ("file:///data/x/", "/data/x"),
        ("dbfs:/Volumes/main/x", "/Volumes/main/x"),
        ("dbfs:/models/x", "/dbfs/models/x"),
        ("s3a://bucket/x/", "s3a://bucket/x"),
    ],
)
def test_paths_are_understood_as_spark_spells_them(path, expected):
    assert storage.absolute(path) == expected
