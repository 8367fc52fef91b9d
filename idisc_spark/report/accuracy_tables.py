"""An evaluation as tables of plain text, for the page and the terminal. `accuracy.py` gives its layout."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from .accuracy import (
    MIN_GROUP_STUDENTS,
    JsonObject,
    Scope,
    base_rate,
    first_useful_horizon,
    top_tenth_precision,
)
from .style import format_percent, pluralize

_HORIZONS_SHOWN = 15
NO_VALUE = "–"


class Table(NamedTuple):
    """A table whose cells are already formatted."""

    title: str
    rows: list[list[str]]
    """The first is the header."""
    note: str = ""
    highlighted: str = ""
    """The first cell of the row to highlight."""
    is_folded: bool = False
    """Whether the page shows it only on request."""
    summary: str = ""
    """Sentences that go before the note. They may hold users' names for things, so backticks mean nothing."""


def horizon_table(split: JsonObject, scope: Scope) -> Table:
    """Tabulate accuracy by horizon, and highlight the one from which predictions are worth acting on."""
    rows = [["after", scope.nouns.students, "base rate", "top tenth", "AUC (95%)"]]
    for horizon in accuracy_horizons(split):
        rows.append([f"{scope.unit} {horizon}", *accuracy_cells(split["by_horizon"][horizon])])
    title = f"Accuracy by {scope.unit}, for those scored then out of {scope.whose}"
    return Table(title, rows, highlighted=f"{scope.unit} {first_useful_horizon(split)}")


def accuracy_horizons(split: JsonObject) -> list[str]:
    """Choose the horizons for a table of accuracy. One with too few students is left out."""
    by_horizon = split["by_horizon"]
    horizons = [horizon for horizon in by_horizon if by_horizon[horizon]["students"] >= MIN_GROUP_STUDENTS]
    return horizons_to_show(horizons, first_useful_horizon(split))


def list_tables(split: JsonObject, scope: Scope) -> list[Table]:
    """Tabulate how well replayed lists did, by horizon and by length. There are none without `--top`."""
    lists = split.get("lists")
    if not lists:
        return []
    return [_lists_by_horizon(lists, scope, first_useful_horizon(split)), _lists_by_length(lists, scope)]


def list_night(lists: JsonObject, scope: Scope) -> str:
    """Say which night's list stands for each student in the figures by length and by group."""
    on_date = lists.get("on_date")
    is_midterm = on_date and scope.overall_at.endswith(on_date["as_of"])
    # Only an evaluation with leaving dates has a `lead`.
    return scope.overall_at if is_midterm or lists["lead"] else f"the last list of each {scope.nouns.cohort}"


def horizons_to_show(horizons: Sequence[str], required: str | None) -> list[str]:
    """Thin the horizons to few enough for a table: evenly spaced, with the first, the last and `required`."""
    step = max(1, ceil(len(horizons) / _HORIZONS_SHOWN))
    evenly_spaced = horizons[step - 1 :: step]
    chosen = {*evenly_spaced, *horizons[:1], *horizons[-1:], required}
    return [horizon for horizon in horizons if horizon in chosen]


def accuracy_cells(results: JsonObject) -> list[str]:
    """Format four table cells: the students, the base rate, the top tenth's precision and the AUC."""
    precision = top_tenth_precision(results)
    return [
        f"{results['students']:,}",
        format_percent(base_rate(results)),
        NO_VALUE if precision is None else format_percent(precision),
        format_auc_with_interval(results["model"]),
    ]


def format_auc(metrics: JsonObject) -> str:
    """Write the AUC, or a dash if the students were all of one class."""
    return NO_VALUE if metrics["auc"] is None else f"{metrics['auc']:.3f}"


def format_auc_with_interval(metrics: JsonObject) -> str:
    """Write the AUC and its 95% interval, as in "0.800 (0.780 to 0.820)"."""
    if metrics["auc"] is None:
        return "one class only"
    low, high = metrics["auc_interval"]
    return f"{metrics['auc']:.3f} ({low:.3f} to {high:.3f})"


def _lists_by_horizon(lists: JsonObject, scope: Scope, useful_horizon: str | None) -> Table:
    """Tabulate the lists' precision and reach at each horizon, and on the evaluation's date if it has one."""

    def row(when: str, results: JsonObject) -> list[str]:
        return [when, f"{results['flagged']:,}", *percent_cells(results, "base_rate", "precision", "reach")]

    rows = [["after", "listed", "base rate", "precision", "reach"]]
    for horizon in horizons_to_show(list(lists["by_horizon"]), useful_horizon):
        rows.append(row(f"{scope.unit} {horizon}", lists["by_horizon"][horizon]))
    on_date = lists.get("on_date")
    if on_date:
        rows.append(row(f"as of {on_date['as_of']}", on_date))

    title = f"A replay of the lists of the top {lists['top']}"
    if lists["per"]:
        title += f" for each {' and '.join(map(scope.nouns.column, lists['per']))}"
    note = (
        "These are not the lists that were published. A replay makes them again from today’s tables, so it "
        "differs wherever a column has changed since, such as one in `students.eligible`, and it knows of no "
        "calls. `idisc evaluate --scores` judges the published lists. "
        f"{_lead_time_sentence(lists['lead'], scope)}"
    )
    return Table(f"{title}, for those ranked then out of {scope.whose}", rows, note.strip())


def _lists_by_length(lists: JsonObject, scope: Scope) -> Table:
    """Tabulate the precision and reach that listing other shares of the students would have had."""
    rows = [[f"{scope.nouns.students} listed", "precision", "reach"]]
    for results in lists["capacity"]:
        rows.append(percent_cells(results, "share", "precision", "reach"))
    night = list_night(lists, scope)
    return Table(f"Longer and shorter lists at {night}, for those ranked then out of {scope.whose}", rows)


def _lead_time_sentence(lead: JsonObject | None, scope: Scope) -> str:
    """Say how many leavers had been listed before they left, and how early. Empty if too few left."""
    if not lead or lead["leavers"] < MIN_GROUP_STUDENTS:
        return ""
    leavers = pluralize(lead["leavers"], scope.nouns.student)
    text = f"Of {leavers} who left, {lead['flagged_before_exit']:,} had been on a list"
    if lead["median_periods"] is None:
        return f"{text}."
    return f"{text}, typically {pluralize(lead['median_periods'], scope.unit)} before leaving."


def percent_cells(results: JsonObject, *keys: str) -> list[str]:
    """Format the shares that `results` has under these keys, with a dash for one that is None."""
    return [NO_VALUE if results[key] is None else format_percent(results[key]) for key in keys]
