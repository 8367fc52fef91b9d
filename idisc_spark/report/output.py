"""Read an evaluation, and write the report's files."""

import json
import os
from collections.abc import Mapping
from typing import Any

from idisc_spark.errors import IDiscError
from idisc_spark.io.storage import PathLike, read_bytes, write_bytes
from idisc_spark.progress import stage
from idisc_spark.records.model import Record

from .destination import claim_report
from .findings import require_findings
from .names import with_display_names
from .page import render_report
from .tables import cohort_table, factor_table, pattern_table, to_csv

EvaluationLike = Mapping[str, Any] | PathLike


def write_report(record: Record, path: PathLike, evaluation: EvaluationLike | None) -> str:
    """Write the page and its three CSV tables in the folder `path`, and return the page's path.

    A path that ends in .html gets the page alone.
    """
    require_findings(record)
    claim_report(path)
    destination = os.fspath(path)
    with stage("Writing the report"):
        loaded_evaluation = None if evaluation is None else load_evaluation(evaluation)
        html = render_report(with_display_names(record), loaded_evaluation)
        if destination.endswith(".html"):
            page_path = destination
        else:
            folder = destination.rstrip("/")
            write_bytes(f"{folder}/patterns.csv", to_csv(pattern_table(record)))
            write_bytes(f"{folder}/factors.csv", to_csv(factor_table(record)))
            write_bytes(f"{folder}/cohorts.csv", to_csv(cohort_table(record)))
            page_path = f"{folder}/report.html"
        write_bytes(page_path, html.encode())
    return page_path


def load_evaluation(evaluation: EvaluationLike) -> Mapping[str, Any]:
    """Return an evaluation, given the result of `evaluate` or the path of its file. Refuse anything else."""
    return _load(evaluation, ("kind", "students"), "evaluation", "evaluate")


def load_comparison(comparison: EvaluationLike) -> Mapping[str, Any]:
    """Return a comparison, given the result of `compare` or the path of its file. Refuse anything else."""
    return _load(comparison, ("methods", "ranks"), "comparison of this release", "compare")


def _load(result: EvaluationLike, keys: tuple[str, ...], kind: str, command: str) -> Mapping[str, Any]:
    """Return the `result` of a command, read from its file if it is a path, and refuse one without `keys`."""
    parsed: object = result
    source_name = "That"
    if isinstance(result, str | os.PathLike):
        source_name = os.fspath(result)
        content = read_bytes(result)
        try:
            parsed = json.loads(content)
        except ValueError:
            parsed = None
    if not isinstance(parsed, Mapping) or not all(key in parsed for key in keys):
        raise IDiscError(f"{source_name} is not a whole iDisc {kind}. Make one with `idisc {command}`.")
    return parsed
