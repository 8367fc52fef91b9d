"""Optional logging to MLflow."""

import tempfile
from typing import Any

from .model import IDiscModel


def log_to_mlflow(model: IDiscModel, evaluation: dict[str, Any] | None = None) -> None:
    """Log the settings, model.json, the report and the evaluation's overall figures to the active run."""
    import mlflow

    mlflow.set_tag("model_id", model.model_id)
    mlflow.log_params(_flat(model.settings.model_dump(exclude_none=True)))
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        model.report(f"{folder}/report", evaluation)
        mlflow.log_artifacts(folder)
    if evaluation is not None:
        mlflow.log_dict(evaluation, "evaluation.json")
        figures = _flat({name: split.get("overall") for name, split in evaluation["splits"].items() if split})
        mlflow.log_metrics({name: value for name, value in figures.items() if isinstance(value, int | float)})


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
