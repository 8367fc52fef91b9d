"""What an evaluation says about the predictions, in sentences of plain text.

An evaluation is the JSON that `evaluate` returns. It has a *split* for each way of holding students out.
A split has *results* for each horizon, overall, and for each group of `--by`. Results count the `students`
and the `positives`, and hold the *metrics* of the "model" and of its baselines, "patterns" and "summaries".
"""

from collections.abc import Mapping
from typing import Any

from .style import format_whole_percent

JsonObject = Mapping[str, Any]

# The split that says most about next year's courses comes first.
SPLIT_TITLES = {
    "cohort": "Whole cohorts held out",
    "saved": "The saved model",
    "student": "Five folds by student",
}
_HOW_SPLIT_WAS_MEASURED = {
    "cohort": "This was measured on whole courses that the model had not seen.",
    "saved": "This was measured on students whose outcomes are now known.",
    "student": "This was measured on unseen students of the same courses; a new course may do worse.",
}

CHANCE_AUC = 0.5
"""The AUC of a random ranking. A model is clearly better only if its whole 95% interval is above this."""
USEFUL_AUC = 0.7
"""Predictions are worth acting on from this AUC, the usual rule of thumb for an acceptable ranking."""
_MIN_AUC_LOWER_BOUND = 0.6
"""A useful AUC's 95% interval must also start this high, so that a lucky small sample does not pass."""
_MIN_GAIN_OVER_SUMMARIES = 0.015
"""A smaller gain in AUC hardly changes a list, so the summaries are said to do nearly as well."""
MIN_GROUP_STUDENTS = 20
"""A smaller group's rates are mostly chance and could identify a person, so the page leaves them out."""


def ordered_splits(evaluation: JsonObject) -> dict[str, JsonObject]:
    """Return an evaluation's splits by name, starting with the one that says most about new courses."""
    splits = evaluation["splits"]
    return {name: splits[name] for name in SPLIT_TITLES if name in splits}


def first_useful_horizon(split: JsonObject) -> str | None:
    """Return the horizon from which the predictions are worth acting on, or None if there is none.

    It is the first whose AUC is useful, and not by chance, and after which no AUC is clearly below useful.
    """
    first_useful = None
    for horizon, results in split["by_horizon"].items():
        auc = results["model"]["auc"]
        if auc is None or results["students"] < MIN_GROUP_STUDENTS:
            continue
        auc_low, auc_high = results["model"]["auc_interval"]
        if auc_high < USEFUL_AUC:
            first_useful = None
        elif first_useful is None and auc >= USEFUL_AUC and auc_low >= _MIN_AUC_LOWER_BOUND:
            first_useful = horizon
    return first_useful


def when_to_act(evaluation: JsonObject, unit: str | None, positive_outcome: str) -> list[str]:
    """Say from when the predictions are worth acting on. The verdict is first, and its evidence follows.

    `unit` is the word for a period, such as "week", or None for a model with no time mode.
    """
    splits = ordered_splits(evaluation)
    strictest = next(iter(splits))
    split = splits[strictest]
    how_measured = _HOW_SPLIT_WAS_MEASURED[strictest]
    horizon = first_useful_horizon(split)
    if horizon is None:
        at_any_point = " at any point" if unit else ""
        return [f"The predictions are not clearly good enough to act on{at_any_point}.", how_measured]

    results = split["by_horizon"][horizon]
    from_when = f" from the end of {unit} {horizon}" if unit else ""
    then = " then" if unit else ""
    return [
        f"The predictions are worth acting on{from_when}.",
        f"Of the tenth of students ranked most at risk{then}, "
        f"{format_whole_percent(top_tenth_precision(results))} had the outcome {positive_outcome}, "
        f"against {format_whole_percent(base_rate(results))} of all.",
        how_measured,
    ]


def describe_auc(results: JsonObject, when: str) -> str:
    """State the model's AUC with both baselines', and warn if it barely beats chance or the summaries.

    `when` says when the students were judged, such as "the last horizon".
    """
    model_auc = results["model"]["auc"]
    if model_auc is None:
        return "These students are all of one class, so there is no AUC."
    auc_low, auc_high = results["model"]["auc_interval"]
    patterns_auc = results["patterns"]["auc"]
    summaries_auc = results["summaries"]["auc"]
    text = (
        f"At {when}, AUC is {model_auc:.3f} (95% interval {auc_low:.3f} to {auc_high:.3f}) on "
        f"{results['students']:,} students. Patterns alone reach {patterns_auc:.3f}, "
        f"and simple summaries of activity alone {summaries_auc:.3f}."
    )
    if auc_low <= CHANCE_AUC:
        return f"{text} That is not clearly better than chance."
    if model_auc - summaries_auc < _MIN_GAIN_OVER_SUMMARIES:
        degree = "nearly" if summaries_auc < model_auc else "at least"
        return f"{text} The summaries do {degree} as well: here the patterns explain more than they predict."
    return text


def base_rate(results: JsonObject) -> float:
    """Return the share of the judged students who are in the positive class."""
    return float(results["positives"] / results["students"])


def top_tenth_precision(results: JsonObject) -> float:
    """Return the share in the positive class among the 10% of students whom the model ranks most at risk."""
    precision_by_percent = {top["percent"]: top["precision"] for top in results["model"]["top"]}
    return float(precision_by_percent[10])
