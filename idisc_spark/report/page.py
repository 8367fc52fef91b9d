"""The report: one HTML page that has no script and loads no other file."""

from typing import Any

from markupsafe import Markup

from idisc_spark.records.findings import ActivityMap
from idisc_spark.records.model import Record
from idisc_spark.thresholds import DISTINCTIVE_LIFT, RECURRING_OVERLAP

from . import accuracy, accuracy_groups, accuracy_tables, evidence
from .accuracy import JsonObject
from .behaviours import behaviours
from .figures import behaviour, effects, prediction
from .figures.canvas import Panel, inline_svg
from .figures.cohorts import cohort_panels
from .follow_up import follow_up_section
from .names import nouns, period_unit
from .style import pluralize
from .tables import compact_table
from .templating import render


def render_report(record: Record, evaluation: JsonObject | None = None) -> str:
    """Return the report's HTML for a model. With an evaluation, it has a section on accuracy too."""
    follow_up = follow_up_section(evaluation) if evaluation else None
    if evaluation and "splits" not in evaluation:
        evaluation = None
    last_horizon = record.predictor.horizons[-1]
    head_effects = effects.head_effects(record, last_horizon.periods)
    cards = behaviours(record)
    column_by_name = {pattern.name: column for column, pattern in enumerate(record.patterns)}
    return render(
        "report.html",
        record,
        svg=_panel_svg,
        grid=record.predictor.features.grid,
        unit=period_unit(record),
        # Accuracy.
        follow_up=follow_up,
        evaluation=evaluation,
        **(_accuracy_values(record, evaluation) if evaluation else {}),
        # Patterns. Their panels are keyed by the pattern's name.
        behaviours=cards,
        summary_table=_summary_table(record),
        column_by_name=column_by_name,
        pattern_panels={
            pattern.name: behaviour.pattern_panels(record, column_by_name[pattern.name])
            for pattern, _ in cards
        },
        cohort_panels={
            pattern.name: cohort_panels(record, pattern)
            for pattern, _ in cards
            if pattern.sign_of is not None
        },
        # Activity.
        activity_cards=_activity_cards(record),
        # Reasons.
        last_horizon=last_horizon,
        effects=head_effects,
        effect_panels=effects.effect_panels(record, head_effects),
        earlier_topics=effects.topics_of_earlier_heads(record),
        # Appendix.
        min_lift=DISTINCTIVE_LIFT,
        min_stability=RECURRING_OVERLAP,
        overlaps=record.predictor.features.basis.gram(),
        hierarchy_panels=behaviour.hierarchy_panels(record),
        convergence_panels=behaviour.convergence_panels(record),
    )


def _panel_svg(panel: Panel, subject: str) -> Markup:
    """Draw a panel for the template. A screen reader calls it by `subject` and then its title."""
    return Markup(inline_svg(panel, f"{subject}: {panel.title}"))


def _accuracy_values(record: Record, evaluation: JsonObject) -> dict[str, Any]:
    """Gather the sentences on accuracy, and the tables, text and panels of each split of the evaluation."""
    scope = accuracy.Scope.of(evaluation, record)
    splits = [
        {
            "name": name,
            "title": accuracy.SPLIT_TITLES[name],
            "horizon_table": accuracy_tables.horizon_table(split, scope),
            "auc_text": accuracy.describe_auc(split["overall"], scope) if split["overall"] else "",
            "panels": prediction.evaluation_panels(record, split),
            "weak_cohorts": accuracy.weak_cohorts_sentence(split, scope),
            "cohort_tables": accuracy_groups.cohort_table(split, scope),
            "list_tables": accuracy_tables.list_tables(split, scope),
            "group_tables": accuracy_groups.group_tables(split, scope),
        }
        for name, split in accuracy.ordered_splits(evaluation).items()
    ]
    return {
        "scope": scope,
        "splits": splits,
        "useful_auc": accuracy.USEFUL_AUC,
        "no_experiment": accuracy.GROUPS_ARE_NO_EXPERIMENT,
        "when_to_act": accuracy.when_to_act(evaluation, record),
        "judged": accuracy.describe_judged(evaluation, record),
    }


def _summary_table(record: Record) -> accuracy_tables.Table:
    """Tabulate each behaviour's outcome rates, with the columns of `compact_table` that fit on a phone."""
    words = nouns(record)
    table = compact_table(record)
    table = table[table["did_more"] != ""]
    remarks = table["verdict"].map(lambda verdict: "unsupported" if verdict == "unsupported" else "no sign")
    table = table.assign(
        outcome=table["outcome"].where(table["sign"] == "yes", table["outcome"] + " (" + remarks + ")")
    )
    headings = {
        "description": "behaviour",
        "outcome": "outcome",
        "did_more": "did more",
        "did_less": "did less" if record.headcount else "the others",
        "did_nothing": "did nothing",
        "holds_in": f"holds in {words.cohorts}",
    }
    shown = [column for column in headings if (table[column] != "").any()]
    title = (
        f"How many had the outcome, among the {pluralize(record.training.sample, words.student)} of the fit"
    )
    if any(evidence.any_is_weighted(record, pattern) for pattern in record.patterns):
        title += f", {evidence.weighting_phrase(record)}"
    note = ""
    if any(pattern.little_includes_idle for pattern in record.patterns):
        note = "Where “did nothing” is blank, “did less” includes any who did nothing."
    rows = [[headings[column] for column in shown], *table[shown].to_numpy().tolist()]
    return accuracy_tables.Table(title, rows, note)


def _activity_cards(record: Record) -> list[tuple[tuple[int, int], list[Panel]]]:
    """Pair each activity map's two modes with its heat maps. Categories come first, then more rows first."""
    axes = record.predictor.features.grid.axes

    def sort_key(activity_map: ActivityMap) -> tuple[bool, int]:
        row_axis = axes[activity_map.modes[0]]
        row_count = len(activity_map.positions[0])
        return row_axis.kind != "category", -row_count

    return [
        (activity_map.modes, behaviour.activity_panels(record, activity_map))
        for activity_map in sorted(record.activity_maps, key=sort_key)
    ]
