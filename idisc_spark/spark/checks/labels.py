"""Which students have an outcome that a fit or an evaluation can use."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.config.settings import StudentSettings
from idisc_spark.config.spelling import normal_value
from idisc_spark.core.students import UNLABELLED
from idisc_spark.core.weighting import Weighting
from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import StudentAccounting
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log
from idisc_spark.thresholds import FEWEST_PEOPLE, MOST_ROSTER_GROUPS, ONE_CLASS_BY_CHANCE, STILL_WAITING_SHARE

_LABELS_SHOWN = 12


class RosterGroup(NamedTuple):
    """The students who agree in all of the first seven fields."""

    cohort: str
    cohort_hash: int
    intake: int
    """A hash shared by the students of one cohort who started at about the same time."""
    stratum: int
    label_text: str | None
    label: int | None
    is_closed: bool
    """Whether their window has closed."""
    students: int
    first_start: float
    last_close: float


@dataclass(frozen=True)
class Outcomes:
    """The students whose outcome can be used.

    They are labelled, their window has closed, and their intake is not waiting for one class's labels.
    """

    label: Column
    """For a row of the roster: 0 or 1 for those students, and UNLABELLED for the rest."""
    groups: list[RosterGroup]
    """Those students."""
    everyone: list[RosterGroup]
    labels: dict[str, int | None]
    """Each label on the roster, and its class."""

    @property
    def students(self) -> int:
        return _size(self.groups)

    @property
    def unlabelled_classmates(self) -> int:
        """How many other students their cohorts have."""
        cohorts = {group.cohort_hash for group in self.groups}
        return _size(group for group in self.everyone if group.cohort_hash in cohorts) - self.students

    def weighting(self) -> Weighting:
        """Make the weights that give both classes the same mix of strata."""
        strata, labels, sizes = np.array(
            [(group.stratum, group.label, group.students) for group in self.groups]
        ).T
        return Weighting.of(strata, labels, sizes)

    def accounting(self, counts: PassCounts | None = None) -> StudentAccounting:
        """Account for every student on the roster, as trained on or as left out for some reason.

        Without a pass's `counts`, nobody is known to lack data.
        """
        labelled = [group for group in self.everyone if group.label is not None]
        closed = _size(group for group in labelled if group.is_closed)
        if counts:
            classes = (counts.classes[0], counts.classes[1])
        else:
            classes = (self._class_size(0), self._class_size(1))
        no_data = counts.no_data if counts else Counter()

        with_data = [group for group in self.groups if group.cohort not in no_data or not group.cohort]
        negative_strata = {group.stratum for group in with_data if group.label == 0}
        mixed_strata = negative_strata & {group.stratum for group in with_data if group.label == 1}
        return StudentAccounting(
            roster=_size(self.everyone),
            classes=classes,
            unlabelled=_size(self.everyone) - _size(labelled),
            window_open=_size(labelled) - closed,
            one_class_known=closed - self.students,
            no_data=self.students - sum(classes),
            unmatched=_size(group for group in with_data if group.stratum not in mixed_strata),
            labels=self.labels,
            silent_cohorts=sorted(name for name, size in no_data.items() if name and size >= FEWEST_PEOPLE),
        )

    def _class_size(self, label: int) -> int:
        return _size(group for group in self.groups if group.label == label)


def known_outcomes(log: Log, closed_by: float) -> Outcomes:
    """Find the students whose outcome can be used, of those whose window has closed by `closed_by`.

    Refuses labels that do not make two classes beyond doubt.
    """
    is_closed = F.expr(f"coalesce(_close <= double('{closed_by}') AND _periods > 0, false)")
    intake = F.xxhash64("_cohort_hash", "_intake")
    grouped = log.roster().groupBy(
        "_cohort", "_cohort_hash", intake, "_stratum", "_label_text", "_label", is_closed
    )
    rows = grouped.agg(F.count("*"), F.min("_start"), F.max("_close")).limit(MOST_ROSTER_GROUPS + 1).collect()
    if len(rows) > MOST_ROSTER_GROUPS:
        raise IDiscError(
            f"The roster has over {MOST_ROSTER_GROUPS:,} combinations of cohort, label and course length. "
            "Check that `students.cohort` names a course run and `students.label` an outcome, not an id."
        )
    everyone = [RosterGroup(*row) for row in rows]
    labels = _classes_of_labels(everyone, log.settings.students)

    waiting = _waiting_for_labels(everyone)
    groups = [
        group
        for group in everyone
        if group.label is not None and group.is_closed and group.intake not in waiting
    ]
    label = F.when(is_closed & ~intake.isin(sorted(waiting)), F.col("_label"))
    return Outcomes(F.coalesce(label, F.lit(UNLABELLED)), groups, everyone, labels)


def refuse_an_empty_class(accounting: StudentAccounting) -> None:
    """Refuse to go on if either class has no student left to learn from."""
    if not all(accounting.classes):
        raise IDiscError(
            "Both classes need students whose window has closed and whose cohort has events. "
            f"Use a finished term, or fewer `periods`.\n{accounting}"
        )


def _size(groups: Iterable[RosterGroup]) -> int:
    return sum(group.students for group in groups)


def _waiting_for_labels(groups: list[RosterGroup]) -> set[int]:
    """Find the intakes in which only one class has labels and the other is still to come, as in mid-term.

    Either many of their students have no label, or some have none and the rest are too many to be of one
    class by chance.
    """
    by_label: defaultdict[int, Counter[int | None]] = defaultdict(Counter)
    for group in groups:
        by_label[group.intake][group.label] += group.students
    in_mixed_intakes: Counter[int | None] = Counter()
    for sizes in by_label.values():
        if sizes[0] and sizes[1]:
            in_mixed_intakes.update({0: sizes[0], 1: sizes[1]})

    waiting = set()
    for intake, sizes in by_label.items():
        if bool(sizes[0]) == bool(sizes[1]) or not sizes[None]:
            continue
        label = 1 if sizes[1] else 0
        usual_share = in_mixed_intakes[label] / in_mixed_intakes.total() if in_mixed_intakes else 1
        is_no_chance = usual_share ** sizes[label] < ONE_CLASS_BY_CHANCE
        if is_no_chance or sizes[None] >= STILL_WAITING_SHARE * sizes.total():
            waiting.add(intake)
    return waiting


def _classes_of_labels(groups: list[RosterGroup], settings: StudentSettings) -> dict[str, int | None]:
    """Map each label on the roster to its class, and refuse labels that do not make two classes.

    A label that is in no class is kept only if enough students have it, as it could name one of them.
    """
    first_spelling: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    classes: dict[str, int | None] = {}
    for group in sorted(groups, key=lambda group: group.label_text or ""):
        if group.label_text is not None:
            spelling = first_spelling.setdefault(normal_value(group.label_text), group.label_text)
            classes.setdefault(spelling, group.label)
            sizes[spelling] += group.students

    commonest = sizes.most_common(_LABELS_SHOWN)
    shown = ", ".join(f"{text} ({size:,})" for text, size in commonest) or "none"
    if len(sizes) > _LABELS_SHOWN:
        shown += ", ..."
    evidence = f"The labels in `{settings.label}` are: {shown}."
    if 1 not in classes.values():
        raise IDiscError(f"`students.positive` matches no student. {evidence} Set it to one of these.")
    if 0 not in classes.values():
        raise IDiscError(f"No student is in the negative class, and a fit needs both. {evidence}")
    if not settings.negative and list(classes.values()).count(0) > 1:
        raise IDiscError(
            f"Several labels are not in `students.positive`. {evidence} "
            "List the other class's in `students.negative`; students with any other label are left out."
        )
    common = {text for text, size in commonest if size >= FEWEST_PEOPLE}
    return {text: label for text, label in classes.items() if label is not None or text in common}
