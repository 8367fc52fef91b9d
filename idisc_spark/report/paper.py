"""What a paper needs: a compact table of the patterns, the evidence for the ranks, and bare figures."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from idisc_spark.io.storage import PathLike, write_bytes
from idisc_spark.records.model import Record

from .accuracy import JsonObject
from .destination import claim_paper_file
from .evidence import MIN_COHORTS_TO_COMPARE, cohorts_with_rates
from .figures.canvas import to_pdf
from .tables import compact_table, rank_table, to_csv

if TYPE_CHECKING:
    from .plots import Plots


def write_paper_files(
    record: Record,
    plots: "Plots",
    folder: PathLike,
    evaluation: JsonObject | None,
    comparison: JsonObject | None,
) -> list[str]:
    """Write each table as CSV and each of the `plots` as a PDF, and return the files' names.

    Nothing is written if one of them would replace a file that iDisc did not write.
    """
    contents = {"behaviours.csv": to_csv(compact_table(record))}
    if comparison:
        contents["ranks.csv"] = to_csv(rank_table(comparison))
    for name, figure in _figures(record, plots, evaluation, comparison):
        contents[f"{name}.pdf"] = to_pdf(figure)
    folder = os.fspath(folder).rstrip("/")
    for name in contents:
        claim_paper_file(folder, name)
    for name, content in contents.items():
        write_bytes(f"{folder}/{name}", content)
    return list(contents)


def _figures(
    record: Record, plots: "Plots", evaluation: JsonObject | None, comparison: JsonObject | None
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure that the model and these results allow, with a name for its file."""
    yield "activity", plots.activity()
    yield "tree", plots.tree()
    if len(record.levels) > 1:
        yield "hierarchy", plots.hierarchy()
    for pattern in record.patterns:
        yield f"pattern-{pattern.name}", plots.pattern(pattern.name)
        if len(cohorts_with_rates(record, pattern)) >= MIN_COHORTS_TO_COMPARE:
            yield f"cohorts-{pattern.name}", plots.cohorts(pattern.name)
    if len(record.predictor.horizons[-1].heads["model"].inputs):
        yield "head", plots.head()
    if evaluation and "splits" in evaluation:
        yield "evaluation", plots.evaluation(evaluation)
    if comparison:
        yield "ranks", plots.ranks(comparison)
