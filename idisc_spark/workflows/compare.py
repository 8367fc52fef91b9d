"""iDisc beside the five methods that lead up to it, on the same folds and the same head."""

from collections import defaultdict
from dataclasses import replace
from math import ceil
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
from idisc_spark.core.validate.ranks import rank_evidence
from idisc_spark.progress import stage

from .evaluate import is_judged_midway, training_sums
from .refusals import refuse_a_window_with_its_outcome
from .study import Study


def compare_methods(study: Study) -> dict[str, Any]:
    """Cross-validate each method's patterns, with a head that sees only the students' projections on them.

    The result has `methods`, with a row of figures for each, and the `horizon` of their `auc`. A row's
    `by_horizon` has earlier ones too. `ranks` is the evidence for the number of patterns. `students` counts
    those whom a fit would train on, and `sample` those who were cross-validated.
    """
    refuse_a_window_with_its_outcome(study)
    ranks = resolve_ranks(study.sums, study.options)
    options = replace(study.options, ranks=ranks)
    # With leavers, the students who are still there at the end are nearly all of one class.
    length = int(np.median(study.labelled.windows.periods))
    horizon = (length + 1) // 2 if is_judged_midway(study.settings) else length
    horizons = sorted({ceil(horizon / 4), ceil(horizon / 2), horizon})
    results = []
    for method in METHODS:
        with stage(f"Cross-validating {method}"):
            results.append(_judge_method(study, method, options, horizons))
    with stage("Trying other ranks"):
        evidence = rank_evidence(study.sums, options, ranks)
    return {
        "students": sum(study.students.classes),
        "sample": len(study.labelled),
        "unit": study.grid.unit,
        "horizon": horizon,
        "methods": results,
        "ranks": evidence,
    }


def _judge_method(study: Study, method: str, options: PatternOptions, horizons: list[int]) -> dict[str, Any]:
    """Work out one method's row of the comparison. `size` and `error` are means over the folds."""
    sizes, errors = [], []
    predictions = defaultdict(list)  # By horizon, each fold's probabilities over its labels.
    for is_training, is_test in folds.by_student(study.labelled):
        training, test = study.labelled.where(is_training), study.labelled.where(is_test)
        basis, error = fit_basis(method, training_sums(study, training), options, study.grid.time_axis)
        sizes.append(basis.shape[1])
        errors.append(error)
        sources = [Input("pattern", position=index) for index in range(basis.shape[1])]
        for horizon in horizons:
            inputs, labels = _inputs_and_labels(study, training, basis, horizon)
            head = fit_heads(inputs, labels, 1, sources, ["patterns"])["patterns"]
            inputs, labels = _inputs_and_labels(study, test, basis, horizon)
            predictions[horizon].append([expit(head.log_odds(inputs)), labels])
    by_horizon = {}
    for horizon in horizons:
        probabilities, positives = np.hstack(predictions[horizon])
        metrics = probability_metrics(probabilities, positives, 1 - positives)
        by_horizon[str(horizon)] = {"auc": metrics["auc"], "auc_interval": metrics["auc_interval"]}
    return {
        "method": method,
        "size": round(np.mean(sizes)),
        "error": float(np.mean(errors)),
        "stability": stability(method, study.sums, options, study.grid.time_axis),
        **by_horizon[str(horizons[-1])],
        "by_horizon": by_horizon,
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
