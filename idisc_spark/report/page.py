"""The report: one HTML page that has no script and loads no other file."""

from typing import Any

from markupsafe import Markup

from idisc_spark.records.findings import ActivityMap
from idisc_spark.records.model import Record
from idisc_spark.thresholds import DISTINCTIVE_LIFT, RECURRING_OVERLAP

from . import accuracy, accuracy_tables, findings
from .accuracy import JsonObject
from .figures import behaviour, prediction
from .figures.canvas import Panel, inline_svg
from .figures.cohorts import cohort_panels
from .names import outcome, period_unit
from .templating import render


def render_report(record: Record, evaluation: JsonObject | None = None) -> str:
    """Return the report's HTML for a model. With an evaluation, it has a section on accuracy too."""
    unit = period_unit(record)
    last_horizon = record.predictor.horizons[-1]
    effects = prediction.head_effects(record, last_horizon.periods)
    distinctive = findings.distinctive_patterns(record)
    column_by_name = {pattern.name: column for column, pattern in enumerate(record.patterns)}
    return render(
        "report.html",
        record,
        svg=_panel_svg,
        grid=record.predictor.features.grid,
        unit=unit,
        # Accuracy.
        evaluation=evaluation,
        useful_auc=accuracy.USEFUL_AUC,
        when_to_act=accuracy.when_to_act(evaluation, unit, outcome(record, 1)) if evaluation else [],
        splits=_split_cards(record, evaluation) if evaluation else [],
        # Patterns. Their panels are keyed by the pattern's name.
        distinctive=distinctive,
        column_by_name=column_by_name,
        pattern_panels={
            name: behaviour.pattern_panels(record, column) for name, column in column_by_name.items()
        },
        cohort_panels={
            pattern.name: cohort_panels(record, column_by_name[pattern.name]) for pattern in distinctive
        },
        # Activity.
        activity_cards=_activity_cards(record),
        # Reasons.
        last_horizon=last_horizon,
        effects=effects,
        effect_panels=prediction.effect_panels(effects),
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


def _split_cards(record: Record, evaluation: JsonObject) -> list[dict[str, Any]]:
    """Gather the tables, text and panels that accuracy.html shows for each split of the evaluation."""
    unit = period_unit(record) or "period"
    cards = []
    for name, split in accuracy.ordered_splits(evaluation).items():
        overall = split["overall"]
        cards.append(
            {
                "name": name,
                "title": accuracy.SPLIT_TITLES[name],
                "horizon_table": accuracy_tables.horizon_table(split, unit),
                "auc_text": accuracy.describe_auc(overall, evaluation["overall_at"]) if overall else "",
                "panels": prediction.evaluation_panels(record, split),
                "list_tables": accuracy_tables.list_tables(split, unit),
                "group_tables": accuracy_tables.group_tables(split),
            }
        )
    return cards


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
