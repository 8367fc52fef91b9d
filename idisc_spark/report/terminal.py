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
from .accuracy import JsonObject, Scope
from .accuracy_groups import group_tables
from .behaviours import shown_class
from .findings import WITHHELD
from .follow_up import follow_up_section
from .names import nouns, outcome, with_display_names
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
    tables = WITHHELD if record.is_withheld else _pattern_tables(with_display_names(record))
    return f"Model {record.model_id}: {students:,} students, {modes}\n\n{tables}"


def evaluation_summary(evaluation: dict[str, Any], record: Record | None = None) -> str:
    """Summarize an evaluation: for each split, a table of accuracy and any tables on lists and groups.

    With the model's `record`, the text has its nouns.
    """
    scope = Scope.of(evaluation, record)
    students = scope.nouns.students
    lines = [f"Judged on {evaluation['sample']:,} of {evaluation['students']:,} labelled {students}."]
    lines += evaluation.get("notes", [])
    for name, split in accuracy.ordered_splits(evaluation).items():
        lines += ["", accuracy.SPLIT_TITLES[name], _accuracy_table(split, scope)]
        if weak_cohorts := accuracy.weak_cohorts_sentence(split, scope):
            lines.append(_printable(weak_cohorts))
        for further in accuracy_tables.list_tables(split, scope) + group_tables(split, scope):
            lines += ["", _titled(further)]
    lines += [
        "",
        f"Base rate: how many of the {students} are positive. Top tenth: how many of the 10% most at risk.",
    ]
    return "\n".join(lines)


def follow_up_summary(evaluation: dict[str, Any]) -> str:
    """Write the tables of `--scores` or `--against`, and then the verdict. Empty for other evaluations."""
    section = follow_up_section(evaluation)
    if section is None:
        return ""
    answer = "\n".join(map(_printable, [section.question, section.verdict, *section.details]))
    return "\n\n".join([*map(_titled, section.tables), answer])


def _titled(figures: accuracy_tables.Table) -> str:
    """Lay out a table between its title and its note."""
    note = f"{figures.summary} {figures.note}".strip()
    return "\n".join([_printable(figures.title), table(figures.rows), _printable(note)]).rstrip()


def comparison_summary(comparison: dict[str, Any]) -> str:
    """Tabulate the result of `idisc compare`: each method of factorization, and then each rank."""
    horizons = list(comparison["methods"][0]["by_horizon"])
    auc_titles = [f"AUC, {comparison['unit']} {horizon}" for horizon in horizons]
    rows = [["method", "size", "error", "stability", *auc_titles[:-1], f"{auc_titles[-1]} (95%)"]]
    for result in comparison["methods"]:
        early_aucs = [accuracy_tables.format_auc(result["by_horizon"][horizon]) for horizon in horizons[:-1]]
        fit = [str(result["size"]), f"{result['error']:.3f}", f"{result['stability']:.2f}"]
        rows.append([result["method"], *fit, *early_aucs, accuracy_tables.format_auc_with_interval(result)])

    rank_rows = [["level", "rank", "held-out error", "stability", "weakest", ""]]
    for row in comparison["ranks"]:
        figures = [f"{row['error']:.3f}", f"{row['stability']:.2f}", f"{row['weakest']:.2f}"]
        rank_rows.append(
            [str(row["level"]), str(row["rank"]), *figures, "in use" if row["is_chosen"] else ""]
        )
    return (
        f"The embedding alone, five folds of {comparison['sample']:,} students\n{table(rows)}\n\n"
        f"iDisc at each rank, fitted to halves of {comparison['students']:,} students\n{table(rank_rows)}"
    )


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows of text in aligned columns.

    The last column wraps to the terminal's width. It does not if it would be left too narrow to read, or
    if the output is piped.
    """
    # rich never reads a Text as markup.
    cells = [[Text(_printable(cell)) for cell in row] for row in rows]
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


def _printable(text: str) -> str:
    """Blank the control characters in some text, as they could redraw the screen."""
    return _CONTROL_CHARACTER.sub(" ", text)


def _pattern_tables(record: Record) -> str:
    """Tabulate each class's patterns, indented under their parents, and explain the columns below."""
    words = nouns(record)
    header = ["pattern", "verdict", "reading", "rate", "lift", "share", "what and when"]
    lines = []
    for label in (0, 1):
        rows = [_pattern_row(record, pattern, depth) for pattern, depth in walk_pattern_tree(record, label)]
        lines += [f"Patterns of {words.students} with {outcome(record, label)}", table([header, *rows]), ""]
    others = "of the others"
    if record.headcount:
        others = f"of active {words.classmates} who did less / of those who did nothing"
    lines += [
        f"Rate: how many are in that group, of those who did more of it / {others}.",
        "A sign goes with the group's outcome. A matter of share is only a larger part of what it does.",
        "Share: of that group's activity / of the other's. Lift compares shares, weighted by the pattern.",
    ]
    if any(evidence.any_is_weighted(record, pattern) for pattern in record.patterns):
        lines.append(f"The rates are {evidence.weighting_phrase(record)}.")
    if any(pattern.little_includes_idle for pattern in record.patterns):
        lines.append("Where there are only two rates, the second includes any who did nothing.")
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
    rates = [side.rate for side in evidence.shown_rates(record, pattern).values()]
    if shown_class(pattern) != pattern.label:
        rates = [1 - rate for rate in rates]
    return [
        indent + pattern.name,
        pattern.verdict + footnote_mark,
        evidence.short_reading(pattern),
        "/".join(f"{rate:.0%}" for rate in rates),
        f"{pattern.lift:.2f}",
        f"{share[pattern.label]:.1%}/{share[1 - pattern.label]:.1%}",
        pattern.description,
    ]


def _accuracy_table(split: JsonObject, scope: Scope) -> str:
    """Tabulate a split's accuracy by horizon, and then overall."""
    horizons = accuracy_tables.accuracy_horizons(split)
    titled_results = [(f"{scope.unit} {horizon}", split["by_horizon"][horizon]) for horizon in horizons]
    titled_results.append((f"overall, at {scope.overall_at}", split["overall"]))
    header = [
        "",
        scope.nouns.students,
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
    """Format the figures of one horizon, or of everyone, as a row of the accuracy table."""
    return [
        title,
        *accuracy_tables.accuracy_cells(results),
        accuracy_tables.format_auc(results["patterns"]),
        accuracy_tables.format_auc(results["summaries"]),
        f"{results['model']['calibration_error']:.3f}",
    ]
