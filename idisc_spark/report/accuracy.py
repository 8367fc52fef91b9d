"""What an evaluation says about the predictions, in sentences of plain text.

An evaluation is the JSON that `evaluate` returns. It has a *split* for each way of holding students out.
A split has *results* for each horizon, overall, and for each group of `--by`. Results count the `students`
and the `positives`, and hold the *metrics* of the "model" and of its baselines, "patterns" and "summaries".
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from idisc_spark.config.settings import Settings
from idisc_spark.records.model import Record

from .evidence import name_some
from .names import Nouns, nouns, outcome
from .style import format_date, format_whole_percent, pluralize

JsonObject = Mapping[str, Any]

# The split that says most about next year's courses comes first.
SPLIT_TITLES = {
    "cohort": "Whole cohorts held out",
    "saved": "The saved model",
    "student": "Five folds by student",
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
"""A smaller group's rates are mostly chance and could identify a person, so no table shows them."""
GROUPS_ARE_NO_EXPERIMENT = (
    "Groups are no experiment. If a column was filled in during the term, such as who was called, its groups "
    "differ even if calls do nothing: for one thing, only those who had not yet left could be called. So a "
    "gap between groups, or between predicted and actual, is not an effect of calling. Only a control group "
    "can show one: see `idisc score --control`."
)


class Scope(NamedTuple):
    """Whose outcomes an evaluation has and at what time, in the words for its tables' titles."""

    whose: str
    """Such as "the 19,064 students judged"."""
    overall_at: str
    unit: str
    """The word for a period."""
    nouns: Nouns
    has_cohorts: bool = True
    """False if the config names no cohort, so that no figure can be within one."""

    @classmethod
    def of(cls, evaluation: JsonObject, record: Record | None = None) -> Self:
        """Word an evaluation's scope, with the nouns of the model that it is shown with, if there is one."""
        words = nouns(record) if record else Nouns()
        unit = record.predictor.grid.unit if record else evaluation.get("unit", "period")
        overall_at = evaluation["overall_at"]
        # Earlier releases wrote this for the middle of the window, however long the courses ran on.
        if overall_at == "the middle of each course" and record:
            overall_at = overall_time(record.settings.changed("students", exit="given"), unit)
        whose = f"the {pluralize(evaluation['sample'], words.student)} judged"
        return cls(whose, overall_at, unit, words, has_cohorts=evaluation.get("cohorts") is not None)


def overall_time(settings: Settings, unit: str) -> str:
    """Say when students are judged for the overall figures, in words that follow "at".

    With leaving dates that is halfway through their periods, since by the end every leaver has gone.
    """
    time = settings.time
    if time is None:
        return "the end of the log"
    is_midway = settings.students.exit is not None
    if settings.students.entry or (time.end and time.step):  # Windows differ in length.
        return f"the {'middle' if is_midway else 'end'} of the time that each was followed"
    return f"the end of {unit} {(time.periods + 1) // 2 if is_midway else time.periods}"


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


def when_to_act(evaluation: JsonObject, record: Record) -> list[str]:
    """Say from when the predictions are worth acting on. The verdict is first, and its evidence follows."""
    scope = Scope.of(evaluation, record)
    has_time = record.settings.time is not None
    split = next(iter(ordered_splits(evaluation).values()))
    measured_on = describe_judged(evaluation, record)
    if record.settings.students.exit:
        measured_on += " Each figure is for those of them who were still enrolled at its time."
    horizon = first_useful_horizon(split)
    if horizon is None:
        at_any_point = " at any point" if has_time else ""
        return [f"The predictions are not clearly good enough to act on{at_any_point}.", measured_on]

    results = split["by_horizon"][horizon]
    from_when = f" from the end of {scope.unit} {horizon}" if has_time else ""
    weak_cohorts = weak_cohorts_sentence(split, scope)
    exception = f", but not in every {scope.nouns.cohort}" if weak_cohorts else ""
    sentences = [f"The predictions are worth acting on{from_when}{exception}."]
    if (precision := top_tenth_precision(results)) is not None:
        sentences.append(
            f"Of the tenth of {scope.nouns.students} ranked most at risk{' then' if has_time else ''}, "
            f"{format_whole_percent(precision)} had the outcome {outcome(record, 1)}, "
            f"against {format_whole_percent(base_rate(results))} of all."
        )
    sentences.append(weak_cohorts)
    is_checked_then = not has_time or scope.overall_at == f"the end of {scope.unit} {horizon}"
    if len(split.get("by_cohort", {})) > 1 and not is_checked_then:
        when = "then" if weak_cohorts else f"at {scope.overall_at}"
        sentences.append(
            f"Each {scope.nouns.cohort} was checked only {when}, and may do worse at other times."
        )
    return [sentence for sentence in (*sentences, measured_on) if sentence]


def weak_cohorts_sentence(split: JsonObject, scope: Scope) -> str:
    """Name the cohorts in which the AUC is clearly below useful, the worst first. Empty if there are none."""
    cohorts = split.get("by_cohort", {})
    weak = [
        (results["model"]["auc"], name)
        for name, results in cohorts.items()
        if results["students"] >= MIN_GROUP_STUDENTS
        and results["model"]["auc"] is not None
        and results["model"]["auc_interval"][1] < USEFUL_AUC
    ]
    if not weak or len(cohorts) < 2:
        return ""
    names = [f"{name} (AUC {auc:.2f})" for auc, name in sorted(weak)]
    named = name_some(names, len(names), scope.nouns.cohort)
    return f"At {scope.overall_at} they were not worth acting on in {named}."


def describe_judged(evaluation: JsonObject, record: Record) -> str:
    """Say whose outcomes the first split's figures are, and whether the model had seen those students."""
    words = nouns(record)
    name, split = next(iter(ordered_splits(evaluation).items()))
    students = pluralize(evaluation["sample"], words.student)
    if evaluation["sample"] < evaluation["students"]:
        students = f"a sample of {students}"
    if evaluation.get("cohorts"):
        students += f" in {pluralize(evaluation['cohorts'], words.cohort)}"
    if evaluation.get("dates"):
        students += ", between {} and {}".format(*map(format_date, evaluation["dates"]))
    if name == "cohort":
        return f"This was measured on {students}, with whole {words.cohorts} hidden from the model in turn."
    if name == "student":
        return (
            f"This was measured on {students}, each hidden from a model that saw their {words.classmates}; "
            f"a new {words.cohort} may do worse."
        )

    judged = list(split.get("by_cohort", {}))
    fitted_on = {cohort.name for cohort in record.cohorts}
    text = f"This was measured on {students}."
    if evaluation.get("fit_id", record.fit_id) != record.fit_id:
        return f"{text} It is of another model than this page, namely {evaluation['model_id']}."
    if judged and len(fitted_on) == record.cohort_count and fitted_on.isdisjoint(judged):
        examples = " and ".join(sorted({judged[0], judged[-1]}))
        return (
            f"{text} They are not the {words.cohorts} that the model was fitted on, and include {examples}."
        )
    return f"{text} If the model was fitted on any of them, that flatters it."


def describe_auc(results: JsonObject, scope: Scope) -> str:
    """State the overall AUC with both baselines', and warn if it barely beats chance or the summaries."""
    model_auc = results["model"]["auc"]
    if model_auc is None:
        return f"These {scope.nouns.students} are all of one class, so there is no AUC."
    auc_low, auc_high = results["model"]["auc_interval"]
    patterns_auc = results["patterns"]["auc"]
    summaries_auc = results["summaries"]["auc"]
    text = (
        f"At {scope.overall_at}, AUC is {model_auc:.3f} (95% interval {auc_low:.3f} to {auc_high:.3f}) on "
        f"{pluralize(results['students'], scope.nouns.student)}. Patterns alone reach {patterns_auc:.3f}, "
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


def top_tenth_precision(results: JsonObject) -> float | None:
    """Return the positive share of the 10% whom the model ranks most at risk, or None if they are too few."""
    precision: float | None = next(
        top["precision"] for top in results["model"]["top"] if top["percent"] == 10
    )
    return precision
