"""No command or call overwrites a file that iDisc did not write."""

import pytest

from idisc_spark import IDiscError, IDiscModel, Simulation
from idisc_spark.cli import main
from idisc_spark.report.destination import claim_report
from tests.operations.support import ROOT

MODEL = ROOT / "tests/records/frozen/format-2/model.json"
MINE = "cohort,pattern\nAAA,evenings\n"


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


@pytest.mark.parametrize("name", ["cohorts.csv", "patterns.csv", "factors.csv", "report.html"])
def test_a_report_is_refused_whole(tmp_path, capsys, name):
    (tmp_path / name).write_text(MINE)
    assert main(["report", f"--model={MODEL}", f"--out={tmp_path}"]) == 2
    assert f"{name} is not a" in capsys.readouterr().err
    assert contents(tmp_path) == {name: MINE}


def test_a_fit_refuses_such_a_report_before_it_starts(tmp_path, capsys):
    config = Simulation(students=10).write(tmp_path)
    (tmp_path / "cohorts.csv").write_text(MINE)
    assert main(["fit", str(config), f"--model={tmp_path}/model", f"--report={tmp_path}"]) == 2
    assert "cohorts.csv is not a" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_a_report_of_any_release_can_be_replaced(tmp_path):
    # As releases 0.1.0 and 0.2.0 began them.
    page = '<link rel="icon" href="data:,"><section id="findings"></section><section id="patterns">'
    old = {
        "report.html": page,
        "patterns.csv": "\ufeffpattern,level,class,description,parent,mass\r\n",
        "factors.csv": "pattern,level,class,mode,value,weight,activity_0,activity_1\r\n",
        "cohorts.csv": "pattern,cohort,students,lift,lift_low,lift_high,counted\r\n",
    }
    for name, text in old.items():
        (tmp_path / name).write_text(text, "utf-8")
    IDiscModel.load(MODEL).report(tmp_path)
    assert all(
        len(contents(tmp_path)[name]) > len(text) for name, text in old.items() if name != "cohorts.csv"
    )
    claim_report(tmp_path)


def test_a_model_replaces_only_a_model(tmp_path):
    model = IDiscModel.load(MODEL)
    (tmp_path / "model.json").write_bytes((MODEL.parents[1] / "format-1/model.json").read_bytes())
    model.save(tmp_path)
    assert IDiscModel.load(tmp_path).model_id == model.model_id
    (tmp_path / "model.json").write_text('{"layers": []}')
    with pytest.raises(IDiscError, match="not an iDisc model"):
        model.save(tmp_path)
    assert contents(tmp_path) == {"model.json": '{"layers": []}'}


def test_a_simulation_leaves_a_config_alone(tmp_path):
    (tmp_path / "config.toml").write_text(MINE)
    with pytest.raises(IDiscError, match="left alone"):
        Simulation(students=10).write(tmp_path)
    assert contents(tmp_path) == {"config.toml": MINE}


@pytest.mark.parametrize("name", ["evaluation.json", "model/model.json", "report/cohorts.csv", "list.html"])
def test_a_second_demo_leaves_a_file_that_was_put_in_its_folder(tmp_path, capsys, name):
    (tmp_path / "config.toml").write_text(Simulation().config())
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(MINE)
    assert main(["demo", f"--out={tmp_path}"]) == 2
    assert "left alone" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == MINE
