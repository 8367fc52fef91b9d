"""Optional logging to MLflow."""

import math
import tempfile
from typing import Any

from .config.privacy import without_ids
from .model import IDiscModel


def log_to_mlflow(model: IDiscModel, evaluation: dict[str, Any] | None = None) -> None:
    """Log the settings, model.json, the report and the evaluation's overall figures to the active run."""
    import mlflow

    mlflow.set_tag("model_id", model.model_id)
    # Below a section's keys come the names of users' columns, which MLflow may refuse as a parameter's name.
    mlflow.log_params(_flatten(without_ids(model.settings).model_dump(exclude_none=True), depth=2))
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        model.report(f"{folder}/report", evaluation)
        mlflow.log_artifacts(folder)
    if evaluation is not None:
        mlflow.log_dict(evaluation, "evaluation.json")
        overall_by_split = {
            name: split.get("overall") for name, split in evaluation["splits"].items() if split
        }
        figures = _flatten(overall_by_split, depth=math.inf)
        metrics = {name: value for name, value in figures.items() if isinstance(value, int | float)}
        mlflow.log_metrics(metrics)


def _flatten(nested: dict[str, Any], depth: float, prefix: str = "") -> dict[str, Any]:
    """Turn nested dicts into one whose keys have up to `depth` parts: {"a": {"b": 1}} becomes {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, dict) and depth > 1:
            flat |= _flatten(value, depth - 1, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
