"""`model.plot`: the report's figures, one call each."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from matplotlib.figure import Figure

from idisc_spark.errors import IDiscError, suggest_nearest
from idisc_spark.io.storage import PathLike
from idisc_spark.records.model import Record

from . import accuracy, evidence, findings
from .figures import behaviour, effects, prediction
from .figures.canvas import Panel, compose_figure
from .figures.cohorts import cohort_panels
from .figures.ranks import rank_panels
from .names import class_name, nouns, pattern_column, with_display_names
from .output import EvaluationLike, load_comparison, load_evaluation
from .paper import write_paper_files


class Plots:
    """A model's figures. Each method returns a matplotlib figure, for a notebook or for `savefig`."""

    def __init__(self, record: Record) -> None:
        findings.require_findings(record)
        self._record = with_display_names(record)
        self._is_bare = False

    @property
    def bare(self) -> Self:
        """The same figures with no title and no prose, for a paper whose captions give those."""
        plots = copy(self)
        plots._is_bare = True
        return plots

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
        return self._compose("Where each group's activity falls", panels, note)

    def pattern(self, name: str) -> Figure:
        """Draw one pattern, such as "L0_C1_P0", with both classes' shares along every mode."""
        record = self._record
        column = pattern_column(record, name)
        pattern = record.patterns[column]
        sentences = [
            f"{name}. {evidence.verdict_phrase(record, pattern)}.",
            evidence.rates_sentence(record, pattern),
            evidence.share_sentence(record, pattern),
            evidence.why_unsupported(pattern),
            f"Lift {pattern.lift:.2f} ({pattern.lift_low:.2f} to {pattern.lift_high:.2f}), "
            f"stability {pattern.stability:.2f}.",
        ]
        if pattern.leavers_silence:
            sentences.append("Its larger share may only reflect leavers' silence.")
        panels = behaviour.pattern_panels(record, column)
        return self._compose(pattern.description, panels, " ".join(sentences))

    def cohorts(self, name: str) -> Figure:
        """Draw, for each cohort, the gap in outcomes between those who did more and less of one pattern."""
        record = self._record
        pattern = record.patterns[pattern_column(record, name)]
        panels = cohort_panels(record, pattern)
        if not panels:
            raise IDiscError(
                f"This model has no outcome rates of {name} for two cohorts. "
                "If it is from an earlier release, fit again."
            )
        note = (
            f"{evidence.verdict_phrase(record, pattern)}. {evidence.cohorts_sentence(record, pattern)} "
            f"Each line is a 95% interval, and the dashes are the gap in all {nouns(record).cohorts}."
        )
        return self._compose(pattern.description, panels, note)

    def tree(self) -> Figure:
        """Draw each class's patterns under their parents, coloured by verdict."""
        return self._compose("The pattern tree", behaviour.tree_panels(self._record))

    def hierarchy(self) -> Figure:
        """Draw how much each pattern overlaps each pattern of its class in the level above."""
        panels = behaviour.hierarchy_panels(self._record)
        if not panels:
            raise IDiscError("This model has one level, so no hierarchy.")
        return self._compose("The pattern hierarchy", panels)

    def head(self, horizon: int | None = None) -> Figure:
        """Draw the curves of the inputs that weigh most at a horizon, which is by default the last."""
        record = self._record
        last_horizon = record.predictor.horizons[-1].periods
        if horizon is not None and horizon < 1:
            raise IDiscError(f"There is no head for horizon {horizon}; give one from 1 to {last_horizon}.")
        periods = record.predictor.at(horizon or last_horizon).periods
        panels = effects.effect_panels(record, effects.head_effects(record, periods))
        if not panels:
            raise IDiscError(f"The head for horizon {periods} uses no input.")
        title = f"Contributions to the log-odds of {class_name(record, 1)}, at horizon {periods}"
        return self._compose(title, panels)

    def convergence(self) -> Figure:
        """Draw each level's objective against the solver's sweeps."""
        return self._compose("How the fit settled", behaviour.convergence_panels(self._record))

    def evaluation(self, evaluation: EvaluationLike, split: str | None = None) -> Figure:
        """Draw AUC by horizon with its baselines, and calibration, for one split of an evaluation.

        By default the split is the first of "cohort", "saved" and "student" that the evaluation has.
        """
        loaded_evaluation = load_evaluation(evaluation)
        if "splits" not in loaded_evaluation:
            raise IDiscError("An evaluation of published lists has no figure. `report` shows its tables.")
        splits = accuracy.ordered_splits(loaded_evaluation)
        split_name = split or next(iter(splits))
        _require_known(split_name, splits, "split")
        panels = prediction.evaluation_panels(self._record, splits[split_name])
        if not panels:
            raise IDiscError("No student was judged.")
        overall = splits[split_name]["overall"]
        note = (
            accuracy.describe_auc(overall, accuracy.Scope.of(loaded_evaluation, self._record))
            if overall
            else ""
        )
        return self._compose(accuracy.SPLIT_TITLES[split_name], panels, note)

    def ranks(self, comparison: EvaluationLike) -> Figure:
        """Draw held-out error and stability against each level's rank, from `compare` or from its file."""
        note = "Each half of the students is fitted from scratch, and judged on the other half."
        return self._compose("The evidence for the ranks", rank_panels(load_comparison(comparison)), note, 2)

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
        return self._compose(title, [panel])

    def save(
        self,
        folder: PathLike,
        evaluation: EvaluationLike | None = None,
        comparison: EvaluationLike | None = None,
    ) -> list[str]:
        """Write what a paper needs in a folder, and return the files' names.

        They are every `bare` figure as a PDF, a compact table of the patterns and, with a `comparison`, the
        evidence for the ranks.
        """
        return write_paper_files(
            self._record,
            self.bare,
            folder,
            None if evaluation is None else load_evaluation(evaluation),
            None if comparison is None else load_comparison(comparison),
        )

    def _compose(self, title: str, panels: Sequence[Panel], note: str = "", per_row: int = 3) -> Figure:
        """Lay out the panels as one figure. A bare one keeps only the words that name what is drawn."""
        if self._is_bare:
            return compose_figure("", [replace(panel, note="") for panel in panels], per_row=per_row)
        return compose_figure(title, panels, note, per_row)


def _require_known(name: str, known_names: Iterable[str], kind: str) -> None:
    """Refuse a name that is not among `known_names`, and suggest the nearest one that is."""
    if name not in known_names:
        raise IDiscError(f"There is no {kind} called `{name}`. {suggest_nearest(name, known_names)}")
