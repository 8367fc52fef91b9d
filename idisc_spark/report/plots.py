"""`model.plot`: the report's figures, one call each."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure

from idisc_spark.errors import IDiscError, suggest_nearest
from idisc_spark.records.model import Record

from . import accuracy, evidence, findings
from .figures import behaviour, prediction
from .figures.canvas import compose_figure
from .figures.cohorts import cohort_panels
from .names import class_name, pattern_column, with_display_names
from .output import EvaluationLike, load_evaluation


class Plots:
    """A model's figures. Each method returns a matplotlib figure, for a notebook or for `savefig`."""

    def __init__(self, record: Record) -> None:
        self._record = with_display_names(record)

    def activity(self, mode: str | None = None) -> Figure:
        """Draw heat maps of each class's activity and their difference, for one mode or all, against time."""
        record = self._record
        axes = record.predictor.features.grid.axes
        map_by_mode = {
            axes[activity_map.modes[0]].name: activity_map for activity_map in record.activity_maps
        }
        if mode is not None:
            _require_known(mode, map_by_mode, "mode with a heat map")
            map_by_mode = {mode: map_by_mode[mode]}
        panels = []
        for activity_map in map_by_mode.values():
            panels += behaviour.activity_panels(record, activity_map)
        note = f"Activity is {findings.activity_unit(record)}."
        return compose_figure("Where each group's activity falls", panels, note)

    def pattern(self, name: str) -> Figure:
        """Draw one pattern, such as "L0_C1_P0", with both classes' shares along every mode."""
        record = self._record
        column = pattern_column(record, name)
        pattern = record.patterns[column]
        sentences = [
            f"{name}. {evidence.verdict_phrase(record, pattern)}.",
            evidence.rates_sentence(record, pattern),
            evidence.why_only_share(record, pattern),
            evidence.why_unsupported(pattern),
            f"Lift {pattern.lift:.2f} ({pattern.lift_low:.2f} to {pattern.lift_high:.2f}), "
            f"stability {pattern.stability:.2f}.",
        ]
        if pattern.leavers_silence:
            sentences.append("Its larger share may only reflect leavers' silence.")
        panels = behaviour.pattern_panels(record, column)
        return compose_figure(pattern.description, panels, " ".join(sentences))

    def cohorts(self, name: str) -> Figure:
        """Draw one pattern's lift in each cohort, with 95% intervals."""
        record = self._record
        column = pattern_column(record, name)
        pattern = record.patterns[column]
        panels = cohort_panels(record, column)
        if not panels:
            raise IDiscError(f"This model has no lifts of {name} for two cohorts.")
        note = (
            f"{evidence.verdict_phrase(record, pattern)}. {evidence.cohorts_sentence(record, pattern)} "
            "The dashes are the lift in all courses."
        )
        return compose_figure(pattern.description, panels, note)

    def tree(self) -> Figure:
        """Draw each class's patterns under their parents, coloured by verdict."""
        return compose_figure("The pattern tree", behaviour.tree_panels(self._record))

    def hierarchy(self) -> Figure:
        """Draw how much each pattern overlaps each pattern of its class in the level above."""
        panels = behaviour.hierarchy_panels(self._record)
        if not panels:
            raise IDiscError("This model has one level, so no hierarchy.")
        return compose_figure("The pattern hierarchy", panels)

    def head(self, horizon: int | None = None) -> Figure:
        """Draw the curves of the inputs that weigh most at a horizon, which is by default the last."""
        record = self._record
        last_horizon = record.predictor.horizons[-1].periods
        if horizon is not None and horizon < 1:
            raise IDiscError(f"There is no head for horizon {horizon}; give one from 1 to {last_horizon}.")
        periods = record.predictor.at(horizon or last_horizon).periods
        panels = prediction.effect_panels(prediction.head_effects(record, periods))
        if not panels:
            raise IDiscError(f"The head for horizon {periods} uses no input.")
        title = f"Contributions to the log-odds of {class_name(record, 1)}, at horizon {periods}"
        return compose_figure(title, panels)

    def convergence(self) -> Figure:
        """Draw each level's objective against the solver's sweeps."""
        return compose_figure("How the fit settled", behaviour.convergence_panels(self._record))

    def evaluation(self, evaluation: EvaluationLike, split: str | None = None) -> Figure:
        """Draw AUC by horizon with its baselines, and calibration, for one split of an evaluation.

        By default the split is the first of "cohort", "saved" and "student" that the evaluation has.
        """
        loaded_evaluation = load_evaluation(evaluation)
        splits = accuracy.ordered_splits(loaded_evaluation)
        split_name = split or next(iter(splits))
        _require_known(split_name, splits, "split")
        panels = prediction.evaluation_panels(self._record, splits[split_name])
        if not panels:
            raise IDiscError("No student was judged.")
        overall = splits[split_name]["overall"]
        note = accuracy.describe_auc(overall, loaded_evaluation["overall_at"]) if overall else ""
        return compose_figure(accuracy.SPLIT_TITLES[split_name], panels, note)

    def student(self, row: Any) -> Figure:
        """Draw one student's reasons, from a row of `model.explain(...)`: a Spark or pandas row, or dict."""
        fields: Mapping[str, Any] = row.asDict(recursive=True) if hasattr(row, "asDict") else dict(row)
        if "base" not in fields:
            raise IDiscError("Give a row of `model.explain(...)`; the scores hold only the largest reasons.")
        if fields["status"] != "scored":
            raise IDiscError(f"This student's status is `{fields['status']}`, so they have no reasons.")
        title = (
            f"{fields['probability']:.0%} probability of {class_name(self._record, 1)}, "
            f"at horizon {fields['horizon']}"
        )
        panel = prediction.student_panel(self._record, fields["reasons"], fields["base"])
        return compose_figure(title, [panel])


def _require_known(name: str, known_names: Iterable[str], kind: str) -> None:
    """Refuse a name that is not among `known_names`, and suggest the nearest one that is."""
    if name not in known_names:
        raise IDiscError(f"There is no {kind} called `{name}`. {suggest_nearest(name, known_names)}")
