"""`model_id` follows the content."""

import json

import pytest

from idisc_spark import IDiscError, IDiscModel
from idisc_spark.records.model import FORMAT
from tests.records.freeze import FROZEN
from tests.report.models import fitted


def saved(model, folder):
    model.save(folder)
    return json.loads((folder / "model.json").read_text())


def test_an_edited_model_is_refused_and_an_indented_one_is_not(tmp_path):
    tree = saved(fitted("plain"), tmp_path)
    (tmp_path / "model.json").write_text(json.dumps(tree, indent=2, sort_keys=True))
    assert IDiscModel.load(tmp_path).model_id == fitted("plain").model_id
    tree["predictor"]["features"]["grid"]["axes"][1]["labels"][0] = "skim"
    (tmp_path / "model.json").write_text(json.dumps(tree))
    with pytest.raises(IDiscError, match="has been edited"):
        IDiscModel.load(tmp_path)


def test_an_adjusted_model_has_its_own_id(tmp_path):
    model = fitted("plain")
    adjusted = model.adjusted(max_lag=3)
    assert saved(adjusted, tmp_path)["model_id"] == IDiscModel.load(tmp_path).model_id != model.model_id
    assert adjusted.adjusted(max_lag=None).model_id == model.model_id


def test_format_1_opens_as_saved_or_adjusted_but_not_with_a_label_deleted(tmp_path):
    content = (FROZEN / "format-1" / "model.json").read_bytes()
    tree, original = json.loads(content), IDiscModel.load(FROZEN / "format-1")
    assert saved(original, tmp_path)["format"] == FORMAT
    assert IDiscModel.load(tmp_path).model_id == original.model_id == tree["model_id"]

    (tmp_path / "model.json").write_bytes(content.replace(b'"max_lag":null', b'"max_lag":"5d"'))
    adjusted = IDiscModel.load(tmp_path)
    assert (adjusted.settings.events.max_lag, adjusted.model_id == original.model_id) == ("5d", False)

    del tree["predictor"]["features"]["grid"]["axes"][2]["labels"][0]
    (tmp_path / "model.json").write_text(json.dumps(tree))
    with pytest.raises(IDiscError, match="labels do not match"):
        IDiscModel.load(tmp_path)
