"""Words and a table for `evaluate --against`: whether a new model should replace the one in use."""

from idisc_spark.report.accuracy import JsonObject
from idisc_spark.report.accuracy_tables import Table, horizons_to_show, percent_cells
from idisc_spark.report.style import format_percent, pluralize

from .section import Section

# A smaller gain in AUC is hardly seen in a list, however sure it is.
_SMALL_GAIN = 0.01


def two_models_section(model_id: str, against: JsonObject) -> Section:
    """Answer whether the model `model_id` should replace the old one, from the evaluation's `against`."""
    overall = against["overall"]
    when = f"As of {against['overall_at']}" if against["overall_at"] else "Halfway through the courses"
    verdict = _model_verdict(against)
    details = [f"The new model is {model_id}, and the old one is {against['model_id']}."]
    if overall:
        low, high = overall["interval"]
        verdict += (
            f" {when}, the new model's AUC is {overall['auc']:.3f} and the old one's "
            f"{overall['auc_against']:.3f}, a difference of {_signed(overall['difference'])} (95% interval: "
            f"{_signed(low)} to {_signed(high)})."
        )
        if overall["overlap"] is not None:
            details.append(
                f"Of the {overall['flagged']:,} places on the new model's lists then, "
                f"{format_percent(overall['overlap'])} go to people whom the old one would have listed too."
            )
    by_horizon = against["by_horizon"]
    better = sum(figures["interval"][0] > 0 for figures in by_horizon.values())
    worse = sum(figures["interval"][1] < 0 for figures in by_horizon.values())
    details.append(
        f"Of the {pluralize(len(by_horizon), against['unit'])} compared, the new model is clearly ahead in "
        f"{better} and clearly behind in {worse}."
    )
    if not against["fitted_on_these"]:
        details.append("The comparison is fair only if neither model was fitted on these students.")
    return Section("Old model", "Should the old model be replaced?", verdict, details, [_table(against)])


def _table(against: JsonObject) -> Table:
    """Set the two models' AUCs and lists side by side at each horizon."""
    by_horizon = against["by_horizon"]
    lists = ["overlap", "new precision", "old precision"]
    rows = [["after", "students", "new AUC", "old AUC", "difference (95%)", *lists]]
    for horizon in horizons_to_show(list(by_horizon), None):
        figures = by_horizon[horizon]
        low, high = figures["interval"]
        rows.append(
            [
                f"{against['unit']} {horizon}",
                f"{figures['students']:,}",
                f"{figures['auc']:.3f}",
                f"{figures['auc_against']:.3f}",
                f"{_signed(figures['difference'])} ({_signed(low)} to {_signed(high)})",
                *percent_cells(figures, "overlap", "precision", "precision_against"),
            ]
        )
    per = f" for each {' and '.join(against['per'])}" if against["per"] else ""
    note = (
        f"The lists are the top {against['top']}{per}. Overlap is how much of the new model's list is on the "
        f"old one's. Precision is how many of the listed had the outcome “{against['outcome']}”."
    )
    return Table("The two models on the same students", rows, note)


def _model_verdict(against: JsonObject) -> str:
    """Answer whether to replace the old model, in a sentence or two."""
    match against["verdict"]:
        case "better" if against["overall"]["difference"] < _SMALL_GAIN:
            return "Yes, but little will change: the new model is only slightly better."
        case "better":
            return "Yes: the new model ranks these students better."
        case "worse":
            return "No: the new model ranks these students worse."
        case "unfair":
            names = {"model": "the new model", "against": "the old model"}
            fitted = " and ".join(names[name] for name in against["fitted_on_these"])
            return (
                f"This cannot tell. These students seem to have been used to fit {fitted}, which flatters a "
                "model. Compare the two on a term that neither has seen."
            )
    if against["overall"] is None:
        return "There are too few students to tell."
    return "There is no clear reason to: the difference could be chance."


def _signed(difference: float) -> str:
    return f"{difference:+.3f}".replace("-", "−")
