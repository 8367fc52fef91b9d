"""iDisc beside the five methods that lead up to it, on the same folds and the same head."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from idisc_spark.core.patterns.discovery import PatternOptions, resolve_ranks
from idisc_spark.core.predict.inputs import Input, pattern_inputs
from idisc_spark.core.predict.training import fit_heads
from idisc_spark.core.student_tensors import cut, transformed
from idisc_spark.core.students import Students
from idisc_spark.core.validate import folds
from idisc_spark.core.validate.methods import METHODS, fit_basis, stability
from idisc_spark.core.validate.metrics import probability_metrics
from idisc_spark.progress import stage

from .evaluate import is_judged_midway, training_sums
from .study import Study


def compare_methods(study: Study) -> dict[str, Any]:
    """Cross-validate each method's patterns, with a head that sees only the students' projections on them.

    The result has `methods`, with a row of figures for each, and the `horizon` at which all were judged.
    `students` counts those whom a fit would train on, and `sample` those who were cross-validated.
    """
    options = replace(study.options, ranks=resolve_ranks(study.sums, study.options))
    # With leavers, the students who are still there at the end are nearly all of one class.
    length = int(np.median(study.labelled.windows.periods))
    horizon = (length + 1) // 2 if is_judged_midway(study.settings) else length
    results = []
    for method in METHODS:
        with stage(f"Cross-validating {method}"):
            results.append(_judge_method(study, method, options, horizon))
    return {
        "students": sum(study.students.classes),
        "sample": len(study.labelled),
        "horizon": horizon,
        "methods": results,
    }


def _judge_method(study: Study, method: str, options: PatternOptions, horizon: int) -> dict[str, Any]:
    """Work out one method's row of the comparison. `size` and `error` are means over the folds."""
    sizes, errors, probabilities, outcomes = [], [], [], []
    for is_training, is_test in folds.by_student(study.labelled):
        training = study.labelled.where(is_training)
        basis, error = fit_basis(method, training_sums(study, training), options, study.grid.time_axis)
        sources = [Input("pattern", position=index) for index in range(basis.shape[1])]
        inputs, labels = _inputs_and_labels(study, training, basis, horizon)
        head = fit_heads(inputs, labels, 1, sources, ["patterns"])["patterns"]
        inputs, labels = _inputs_and_labels(study, study.labelled.where(is_test), basis, horizon)
        sizes.append(basis.shape[1])
        errors.append(error)
        probabilities.append(expit(head.log_odds(inputs)))
        outcomes.append(labels)
    positives = np.concatenate(outcomes)
    metrics = probability_metrics(np.concatenate(probabilities), positives, 1 - positives)
    return {
        "method": method,
        "size": round(np.mean(sizes)),
        "error": float(np.mean(errors)),
        "stability": stability(method, study.sums, options, study.grid.time_axis),
        "auc": metrics["auc"],
        "auc_interval": metrics["auc_interval"],
    }


def _inputs_and_labels(
    study: Study, students: Students, basis: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Project the students who are still enrolled at `horizon` on a `basis` of shape (cells, patterns).

    Only their first `horizon` periods count. Returns the head's inputs, (patterns, students), and the labels.
    """
    at_risk = students.where(students.windows.periods_enrolled >= horizon)
    tensors = transformed(cut(at_risk.counts, study.grid, horizon), study.settings.model.transform)
    return pattern_inputs(tensors @ basis), at_risk.label
