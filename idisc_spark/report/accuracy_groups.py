"""How the groups of `--by` fared, as tables that say in a sentence which gaps are clear."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from idisc_spark.core.validate.anonymity import INCLUDES_OTHERS
from idisc_spark.core.wording import join_words
from idisc_spark.thresholds import FEWEST_PEOPLE

from .accuracy import MIN_GROUP_STUDENTS, JsonObject, Scope, base_rate
from .accuracy_tables import NO_VALUE, Table, format_auc_with_interval, list_night, percent_cells
from .style import format_percent, pluralize

_MAX_GROUPS_SHOWN = 40
_MAX_GAPS_NAMED = 6


class _Measure(NamedTuple):
    """How to show one of the figures in which a group is compared with its classmates."""

    heading: str
    format_value: Callable[[float], str]
    format_gap: Callable[[float], str]
    wording: str
    """A clear gap in words, with places for the group's `value` and that of the `others`."""


def _signed_points(share: float) -> str:
    return f"{100 * share:+.1f}".replace("-", "−")


_MEASURES = {
    "auc": _Measure(
        "AUC",
        "{:.3f}".format,
        lambda gap: f"{gap:+.3f}".replace("-", "−"),
        "an AUC of {value} against {others}",
    ),
    "excess": _Measure(
        "predicted less actual",
        _signed_points,
        _signed_points,
        "a predicted rate {value} points from the actual one, against {others}",
    ),
    "flag_rate": _Measure(
        "ever listed", format_percent, _signed_points, "{value} ever listed against {others}"
    ),
    "reach": _Measure("reach", format_percent, _signed_points, "a reach of {value} against {others}"),
}


def cohort_table(split: JsonObject, scope: Scope) -> list[Table]:
    """Tabulate accuracy in each cohort, or return no table if there are not two to compare."""
    cohorts = split.get("by_cohort", {})
    if len(cohorts) < 2:
        return []
    noun = scope.nouns.cohort
    return [_accuracy_table(f"Accuracy by {noun}", noun, cohorts, scope)]


def group_tables(split: JsonObject, scope: Scope) -> list[Table]:
    """Tabulate the predictions and the lists for each column of `--by`: over the term, and then on one night.

    An evaluation of an earlier release has only the one night.
    """
    lists = split.get("lists") or {}
    tables = []
    for column, groups in split["by"].items():
        name = scope.nouns.column(column)
        sizes = {group: results["students"] for group, results in groups.items()}
        over_term = split.get("by_over_term", {}).get(column, {})
        one_night = _accuracy_table(f"Accuracy by {name}", name, groups, scope)
        tables += _term_and_night(f"Accuracy by {name}", name, over_term, sizes, one_night, scope)
    for column, groups in lists.get("by", {}).items():
        name = scope.nouns.column(column)
        over_term = lists.get("by_over_term", {}).get(column, {})
        sizes = {group: results["students"] for group, results in over_term.items()}
        one_night = _list_table(f"The lists by {name}", name, groups, list_night(lists, scope), scope)
        tables += _term_and_night(f"The lists by {name}", name, over_term, sizes, one_night, scope)
    return tables


def others_included(groups: JsonObject) -> str:
    """Say which of the `groups` also counts the few people of those too small to show. Empty if none does."""
    return " ".join(
        f"“{name}” also counts fewer than {FEWEST_PEOPLE} people from groups that are too small to show."
        for name, figures in groups.items()
        if figures.get(INCLUDES_OTHERS)
    )


def _term_and_night(
    title: str, column: str, gaps: JsonObject, sizes: dict[str, int], one_night: Table, scope: Scope
) -> list[Table]:
    """Return the table of the term's `gaps`, if any group could be compared, and then that of `one_night`."""
    nouns = scope.nouns
    measures = [name for name in _MEASURES if any(figures.get(name) for figures in gaps.values())]
    warning = (
        f"This is one night, with all {nouns.cohorts} pooled, so a gap may be chance, or come from the "
        f"{nouns.cohorts} that a group takes."
    )
    one_night = one_night._replace(note=f"{warning} {one_night.note}".strip())
    shown, left_out = _largest_groups({group: sizes[group] for group in gaps}, scope)
    if not (measures and shown):
        return [one_night]

    rows = [[column, *(text for name in measures for text in (_MEASURES[name].heading, "gap (95%)"))]]
    for group in shown:
        rows.append([group, *(cell for name in measures for cell in _gap_cells(name, gaps[group].get(name)))])
    large_groups = {group: gaps[group] for group in gaps if sizes[group] >= MIN_GROUP_STUDENTS}
    summary = f"{_clear_gaps_sentence(large_groups, measures, scope)} {others_included(large_groups)}"
    if scope.has_cohorts:
        within = f" and within {nouns.cohorts}"
        compared_with = f" of the same {nouns.cohorts}, in points where it is a rate"
    else:
        within = ""
        compared_with = (
            f", in points where it is a rate. No `cohort` is set, so a gap may come from the {nouns.cohorts} "
            "that a group takes"
        )
    note = (
        f"A gap is a group’s figure less that of the other {nouns.students}{compared_with}. A gap counts as "
        f"clear only after allowing for the number of comparisons, and a dash was not tested. {left_out}"
    )
    full_title = f"{title}, over the whole term{within}, for those scored in it out of {scope.whose}"
    term = Table(full_title, rows, note.strip(), summary=summary.strip())
    return [term, one_night._replace(is_folded=True)]


def _gap_cells(measure: str, figures: JsonObject | None) -> list[str]:
    """Format a group's value of one measure, and its gap with the interval."""
    if figures is None:
        return [NO_VALUE, NO_VALUE]
    formats = _MEASURES[measure]
    gap, low, high = map(formats.format_gap, [figures["gap"], *figures["gap_interval"]])
    return [formats.format_value(figures["value"]), f"{gap} ({low} to {high})"]


def _clear_gaps_sentence(gaps: JsonObject, measures: list[str], scope: Scope) -> str:
    """Say which groups clearly differ from their classmates, and in what."""
    sentences = []
    for group, by_measure in gaps.items():
        clear = []
        for name in measures:
            figures, formats = by_measure.get(name), _MEASURES[name]
            if figures and figures["is_clear"]:
                value, others = (formats.format_value(figures[key]) for key in ("value", "others"))
                clear.append(formats.wording.format(value=value, others=others))
        if clear:
            rest = f"its {scope.nouns.classmates}" if scope.has_cohorts else "the rest"
            sentences.append(f"“{group}” clearly differs from {rest}: {', and '.join(clear)}.")
    if not sentences:
        return "No gap is clear, which does not show that there is none."
    unnamed = len(sentences) - _MAX_GAPS_NAMED
    ending = f"So do {unnamed:,} more." if unnamed > 0 else "No other gap is clear."
    return " ".join([*sentences[:_MAX_GAPS_NAMED], ending])


def _accuracy_table(title: str, column: str, groups: JsonObject, scope: Scope) -> Table:
    """Tabulate each group's predicted and actual rates of the positive class and its AUC, on one night."""
    shown, note = _largest_groups({name: results["students"] for name, results in groups.items()}, scope)
    rows = [[column, scope.nouns.students, "predicted", "actual", "AUC (95%)"]]
    for name in shown:
        results = groups[name]
        rates = results["model"]["mean_probability"], base_rate(results)
        auc = format_auc_with_interval(results["model"])
        rows.append([name, f"{results['students']:,}", *map(format_percent, rates), auc])
    return _one_night(
        f"{title} at {scope.overall_at}", rows, note, {name: groups[name] for name in shown}, scope
    )


def _list_table(title: str, column: str, groups: JsonObject, night: str, scope: Scope) -> Table:
    """Tabulate the share of each group that was listed on one `night`, the reach in it, and its rates."""
    shown, note = _largest_groups({name: results["students"] for name, results in groups.items()}, scope)
    rows = [[column, scope.nouns.students, "listed (95%)", "reach (95%)", "predicted", "actual (95%)"]]
    for name in shown:
        results = groups[name]
        listed, reach, actual = _percents_with_intervals(results, ["flag_rate", "reach", "rate"])
        predicted = percent_cells(results, "mean_probability")
        rows.append([name, f"{results['students']:,}", listed, reach, *predicted, actual])
    return _one_night(f"{title} at {night}", rows, note, {name: groups[name] for name in shown}, scope)


def _one_night(title: str, rows: list[list[str]], note: str, shown: JsonObject, scope: Scope) -> Table:
    """Make a table of the `shown` groups, whose title says how many of the judged students it holds."""
    students = sum(results["students"] for results in shown.values())
    whose = f"{students:,} of {scope.whose}" if shown else scope.whose
    return Table(f"{title}, for {whose}", rows, note, summary=others_included(shown))


def _largest_groups(sizes: dict[str, int], scope: Scope) -> tuple[list[str], str]:
    """Choose the groups to show, in order of name, and write a note of how many were left out and why."""
    large_enough = [name for name in sizes if sizes[name] >= MIN_GROUP_STUDENTS]
    shown = sorted(sorted(large_enough, key=lambda name: -sizes[name])[:_MAX_GROUPS_SHOWN])
    left_out = {
        f"of fewer than {MIN_GROUP_STUDENTS} {scope.nouns.students}": len(sizes) - len(large_enough),
        f"beyond the largest {_MAX_GROUPS_SHOWN}": len(large_enough) - len(shown),
    }
    notes = [f"{pluralize(count, 'group')} {why}" for why, count in left_out.items() if count]
    return shown, f"Not shown: {join_words(notes)}." if notes else ""


def _percents_with_intervals(results: JsonObject, keys: Iterable[str]) -> list[str]:
    cells = []
    for key in keys:
        if results[key] is None:
            cells.append(NO_VALUE)
        else:
            low, high = map(format_percent, results[f"{key}_interval"])
            cells.append(f"{format_percent(results[key])} ({low} to {high})")
    return cells
