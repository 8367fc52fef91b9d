"""An evaluation as tables of plain text, for the page and the terminal. `accuracy.py` gives its layout."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

from .accuracy import MIN_GROUP_STUDENTS, JsonObject, base_rate, first_useful_horizon, top_tenth_precision
from .style import format_percent, pluralize

_HORIZONS_SHOWN = 15
_MAX_GROUPS_SHOWN = 40
_NO_VALUE = "–"


class Table(NamedTuple):
    """A table whose cells are already formatted."""

    title: str
    rows: list[list[str]]
    """The first is the header."""
    note: str = ""
    highlighted: str = ""
    """The first cell of the row to highlight."""


def horizon_table(split: JsonObject, unit: str) -> Table:
    """Tabulate accuracy by horizon, and highlight the one from which predictions are worth acting on.

    `unit` is the word for a period, such as "week". A horizon with too few students is left out.
    """
    by_horizon = split["by_horizon"]
    useful_horizon = first_useful_horizon(split)
    horizons = [horizon for horizon in by_horizon if by_horizon[horizon]["students"] >= MIN_GROUP_STUDENTS]
    rows = [["after", "students", "base rate", "top tenth", "AUC (95%)"]]
    for horizon in horizons_to_show(horizons, useful_horizon):
        rows.append([f"{unit} {horizon}", *accuracy_cells(by_horizon[horizon])])
    return Table("", rows, highlighted=f"{unit} {useful_horizon}")


def list_tables(split: JsonObject, unit: str) -> list[Table]:
    """Tabulate how well the advisors' lists did: by horizon, by length, and by each column of `--by`.

    There are no tables unless the evaluation was given `--top`. `unit` is the word for a period.
    """
    lists = split.get("lists")
    if not lists:
        return []
    tables = [_lists_by_horizon(lists, unit, first_useful_horizon(split)), _lists_by_length(lists)]
    for column, groups in lists["by"].items():
        header = [column, "students", "listed (95%)", "reach (95%)", "predicted", "actual (95%)"]
        tables.append(_group_table(f"The lists by {column}", header, groups, _group_list_cells))
    return tables


def group_tables(split: JsonObject) -> list[Table]:
    """Tabulate accuracy for each group of students, with one table for each column of `--by`."""
    tables = []
    for column, groups in split["by"].items():
        header = [column, "students", "predicted", "actual", "AUC (95%)"]
        tables.append(_group_table(f"Accuracy by {column}", header, groups, _group_accuracy_cells))
    return tables


def horizons_to_show(horizons: Sequence[str], required: str | None) -> list[str]:
    """Thin the horizons to few enough for a table: evenly spaced, with the first, the last and `required`."""
    step = max(1, ceil(len(horizons) / _HORIZONS_SHOWN))
    evenly_spaced = horizons[step - 1 :: step]
    chosen = {*evenly_spaced, *horizons[:1], *horizons[-1:], required}
    return [horizon for horizon in horizons if horizon in chosen]


def accuracy_cells(results: JsonObject) -> list[str]:
    """Format four table cells: the students, the base rate, the top tenth's precision and the AUC."""
    return [
        f"{results['students']:,}",
        format_percent(base_rate(results)),
        format_percent(top_tenth_precision(results)),
        format_auc_with_interval(results["model"]),
    ]


def format_auc(metrics: JsonObject) -> str:
    """Write the AUC, or a dash if the students were all of one class."""
    return _NO_VALUE if metrics["auc"] is None else f"{metrics['auc']:.3f}"


def format_auc_with_interval(metrics: JsonObject) -> str:
    """Write the AUC and its 95% interval, as in "0.800 (0.780 to 0.820)"."""
    if metrics["auc"] is None:
        return "one class only"
    low, high = metrics["auc_interval"]
    return f"{metrics['auc']:.3f} ({low:.3f} to {high:.3f})"


def _lists_by_horizon(lists: JsonObject, unit: str, useful_horizon: str | None) -> Table:
    """Tabulate the lists' precision and reach at each horizon, and on the evaluation's date if it has one."""

    def row(when: str, results: JsonObject) -> list[str]:
        return [when, f"{results['flagged']:,}", *_percent_cells(results, "base_rate", "precision", "reach")]

    rows = [["after", "listed", "base rate", "precision", "reach"]]
    for horizon in horizons_to_show(list(lists["by_horizon"]), useful_horizon):
        rows.append(row(f"{unit} {horizon}", lists["by_horizon"][horizon]))
    on_date = lists.get("on_date")
    if on_date:
        rows.append(row(f"as of {on_date['as_of']}", on_date))

    title = f"Lists of the top {lists['top']}"
    if lists["per"]:
        title += f" for each {' and '.join(lists['per'])}"
    return Table(title, rows, _lead_time_sentence(lists["lead"], unit))


def _lists_by_length(lists: JsonObject) -> Table:
    """Tabulate the precision and reach that listing other shares of the students would have had."""
    rows = [["students listed", "precision", "reach"]]
    for results in lists["capacity"]:
        rows.append(_percent_cells(results, "share", "precision", "reach"))
    return Table("Longer and shorter lists", rows)


def _lead_time_sentence(lead: JsonObject | None, unit: str) -> str:
    """Say how many leavers had been listed before they left, and how early. Empty if too few left."""
    if not lead or lead["leavers"] < MIN_GROUP_STUDENTS:
        return ""
    text = f"Of {lead['leavers']:,} students who left, {lead['flagged_before_exit']:,} had been on a list"
    if lead["median_periods"] is None:
        return f"{text}."
    return f"{text}, typically {pluralize(lead['median_periods'], unit)} before leaving."


def _group_table(
    title: str, header: list[str], groups: JsonObject, format_cells: Callable[[JsonObject], list[str]]
) -> Table:
    """Tabulate the largest groups in order of name, with a note of how many were left out and why.

    `groups` has each group's results by its name. A row is the name, the size, and `format_cells(results)`.
    """
    sizes = {name: results["students"] for name, results in groups.items()}
    large_enough = [name for name in groups if sizes[name] >= MIN_GROUP_STUDENTS]
    largest_first = sorted(large_enough, key=lambda name: -sizes[name])
    shown = sorted(largest_first[:_MAX_GROUPS_SHOWN])
    rows = [[name, f"{sizes[name]:,}", *format_cells(groups[name])] for name in shown]

    left_out = {
        f"of fewer than {MIN_GROUP_STUDENTS} students": len(groups) - len(large_enough),
        f"beyond the largest {_MAX_GROUPS_SHOWN}": len(large_enough) - len(shown),
    }
    notes = [f"Not shown: {pluralize(count, 'group')} {why}." for why, count in left_out.items() if count]
    return Table(title, [header, *rows], " ".join(notes))


def _group_accuracy_cells(results: JsonObject) -> list[str]:
    """Format a group's predicted and actual rates of the positive class, and its AUC."""
    return [
        format_percent(results["model"]["mean_probability"]),
        format_percent(base_rate(results)),
        format_auc_with_interval(results["model"]),
    ]


def _group_list_cells(results: JsonObject) -> list[str]:
    """Format the share of a group that was listed, the reach in it, and its predicted and actual rates."""
    return [
        _percent_with_interval(results, "flag_rate"),
        _percent_with_interval(results, "reach"),
        *_percent_cells(results, "mean_probability"),
        _percent_with_interval(results, "rate"),
    ]


def _percent_cells(results: JsonObject, *keys: str) -> list[str]:
    return [_NO_VALUE if results[key] is None else format_percent(results[key]) for key in keys]


def _percent_with_interval(results: JsonObject, key: str) -> str:
    if results[key] is None:
        return _NO_VALUE
    low, high = results[f"{key}_interval"]
    return f"{format_percent(results[key])} ({format_percent(low)} to {format_percent(high)})"
