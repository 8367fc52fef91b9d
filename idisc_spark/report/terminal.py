"""Models, evaluations and comparisons as text for a terminal."""

import re
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record

from . import accuracy, accuracy_tables, evidence
from .accuracy import JsonObject
from .names import outcome, with_display_names
from .pattern_tree import walk_pattern_tree

# Widths are in characters.
_COLUMN_GAP = 2
_MIN_WRAPPED_WIDTH = 24
_UNLIMITED_WIDTH = 1_000_000
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def model_summary(record: Record) -> str:
    """Summarize a model: its id, its students and modes, and a table of each class's patterns."""
    grid = record.predictor.features.grid
    modes = " × ".join(f"{axis.name} ({len(axis.labels)})" for axis in grid.axes)
    students = sum(record.training.students.classes)
    tables = _pattern_tables(with_display_names(record))
    return f"Model {record.model_id}: {students:,} students, {modes}\n\n{tables}"


def evaluation_summary(evaluation: dict[str, Any]) -> str:
    """Summarize an evaluation: for each split, a table of accuracy and any tables on advisors' lists."""
    lines = [f"Judged on {evaluation['sample']:,} of {evaluation['students']:,} labelled students."]
    lines += evaluation.get("notes", [])
    for name, split in accuracy.ordered_splits(evaluation).items():
        lines += ["", accuracy.SPLIT_TITLES[name], _accuracy_table(split, evaluation["overall_at"])]
        for list_table in accuracy_tables.list_tables(split, "period"):
            lines += ["", list_table.title, table(list_table.rows)]
            if list_table.note:
                lines.append(list_table.note)
    lines += [
        "",
        "Base rate: how many of all the students are positive. Top tenth: how many of the 10% most at risk.",
    ]
    return "\n".join(lines)


def comparison_summary(comparison: dict[str, Any]) -> str:
    """Tabulate the result of `idisc compare`, with a row for each method of factorization."""
    rows = [["method", "size", "error", "stability", "AUC (95%)"]]
    for result in comparison["methods"]:
        rows.append(
            [
                result["method"],
                str(result["size"]),
                f"{result['error']:.3f}",
                f"{result['stability']:.2f}",
                accuracy_tables.format_auc_with_interval(result),
            ]
        )
    title = (
        f"The embedding alone, five folds of {comparison['sample']:,} students, "
        f"at horizon {comparison['horizon']}"
    )
    return f"{title}\n{table(rows)}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows of text in aligned columns.

    The last column wraps to the terminal's width. It does not if it would be left too narrow to read, or
    if the output is piped.
    """
    # rich never reads a Text as markup. Control characters are blanked, as they could redraw the screen.
    cells = [[Text(_CONTROL_CHARACTER.sub(" ", cell)) for cell in row] for row in rows]
    columns = list(zip(*cells, strict=True))
    unwrapped_widths = [max(cell.cell_len for cell in column) + _COLUMN_GAP for column in columns[:-1]]

    grid = Table.grid(padding=(0, 0, 0, _COLUMN_GAP), pad_edge=True)
    for _ in unwrapped_widths:
        grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in cells:
        grid.add_row(*row)

    width = shutil.get_terminal_size().columns
    if not sys.stdout.isatty() or width - sum(unwrapped_widths) < _MIN_WRAPPED_WIDTH:
        width = _UNLIMITED_WIDTH
    rendered = Console(width=width, height=len(rows)).render_lines(grid, pad=False)
    lines = ["".join(segment.text for segment in line).rstrip() for line in rendered]
    return "\n".join(lines)


def _pattern_tables(record: Record) -> str:
    """Tabulate each class's patterns, indented under their parents, and explain the columns below."""
    header = ["pattern", "verdict", "reading", "rate", "lift", "share", "what and when"]
    lines = []
    for label in (0, 1):
        rows = [_pattern_row(record, pattern, depth) for pattern, depth in walk_pattern_tree(record, label)]
        lines += [f"Patterns of students with {outcome(record, label)}", table([header, *rows]), ""]
    lines += [
        "Rate: how many are in that group, of those who did more of it than most classmates / of the others.",
        "A sign goes with the group's outcome. A matter of share is only a larger part of what it does.",
        "Share: of that group's activity / of the other's. Lift compares shares, weighted by the pattern.",
    ]
    if any(pattern.leavers_silence for pattern in record.patterns):
        lines.append(
            "* Its lift may only reflect leavers' silence: it fades among those who were still there."
        )
    if record.training.stopped_early:
        lines.append(record.training.stopped_early)
    return "\n".join(lines)


def _pattern_row(record: Record, pattern: Pattern, depth: int) -> list[str]:
    """Format one pattern's cells, with its name indented to its `depth` in the tree."""
    indent = "  " * depth + "- " if depth else ""
    footnote_mark = "*" if pattern.leavers_silence else ""
    share, _ = evidence.share_and_activity(record, pattern)
    return [
        indent + pattern.name,
        pattern.verdict + footnote_mark,
        pattern.reading or "",
        "/".join(f"{side.rate:.0%}" for side in evidence.rates_of_pattern_class(pattern)),
        f"{pattern.lift:.2f}",
        f"{share[pattern.label]:.1%}/{share[1 - pattern.label]:.1%}",
        pattern.description,
    ]


def _accuracy_table(split: JsonObject, overall_at: str) -> str:
    """Tabulate a split's accuracy by horizon, then overall, then for each group of `--by`."""
    by_horizon = split["by_horizon"]
    horizons = accuracy_tables.horizons_to_show(list(by_horizon), accuracy.first_useful_horizon(split))
    titled_results = [(f"horizon {horizon}", by_horizon[horizon]) for horizon in horizons]
    titled_results.append((f"overall, at {overall_at}", split["overall"]))
    for column, groups in split["by"].items():
        titled_results += [(f"{column} = {value}", results) for value, results in groups.items()]

    header = [
        "",
        "students",
        "base rate",
        "top tenth",
        "AUC (95%)",
        "patterns alone",
        "summaries alone",
        "calibration error",
    ]
    rows = [_accuracy_row(title, results) for title, results in titled_results if results]
    return table([header, *rows])


def _accuracy_row(title: str, results: JsonObject) -> list[str]:
    """Format the figures of one horizon, of one group, or of everyone, as a row of the accuracy table."""
    return [
        title,
        *accuracy_tables.accuracy_cells(results),
        accuracy_tables.format_auc(results["patterns"]),
        accuracy_tables.format_auc(results["summaries"]),
        f"{results['model']['calibration_error']:.3f}",
    ]
