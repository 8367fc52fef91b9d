"""Read an evaluation, and write the report's files."""

import json
import os
from collections.abc import Mapping
from typing import Any

from idisc_spark.errors import IDiscError
from idisc_spark.io.storage import PathLike, read_bytes, write_bytes
from idisc_spark.progress import stage
from idisc_spark.records.model import Record

from .names import with_display_names
from .page import render_report
from .tables import cohort_table, factor_table, pattern_table, to_csv

EvaluationLike = Mapping[str, Any] | PathLike


def write_report(record: Record, path: PathLike, evaluation: EvaluationLike | None) -> str:
    """Write the page and its three CSV tables in the folder `path`, and return the page's path.

    A path that ends in .html gets the page alone.
    """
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
    parsed: object
    if isinstance(evaluation, str | os.PathLike):
        source_name = os.fspath(evaluation)
        content = read_bytes(evaluation)
        try:
            parsed = json.loads(content)
        except ValueError:
            parsed = None
    else:
        source_name = "`evaluation`"
        parsed = evaluation
    if not isinstance(parsed, Mapping) or "overall_at" not in parsed or "splits" not in parsed:
        raise IDiscError(f"{source_name} is not a whole iDisc evaluation. Make one with `idisc evaluate`.")
    return parsed
