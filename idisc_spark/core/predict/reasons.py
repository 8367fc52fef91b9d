"""Group a head's inputs into reasons, and word each reason for each student."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from idisc_spark.core.wording import during

from .activity import Activity
from .features import Features
from .head import Horizon
from .topics import Topic, topics_by_input

# Overall activity is the first topic.
_ACTIVITY = 0


class Explanation(NamedTuple):
    """Why some students got their scores. All but `base` have shape (students, topics)."""

    base: np.ndarray
    """The log-odds of the usual student at this horizon, with this course length and joining time."""
    contributions: np.ndarray
    """Each topic's part of the log-odds, beyond `base`."""
    wordings: np.ndarray
    """Indices into `Reasons.names`."""
    amounts: np.ndarray
    """The student's figure for each topic, as `Topic.amount` gives it."""
    evidence: np.ndarray
    """Positive where that figure, taken alone, went with the positive class in training, and negative where
    it went with the other. 0 if that is not known.
    """

    @property
    def probability(self) -> np.ndarray:
        return expit(self.base + self.contributions.sum(axis=1))


@dataclass(frozen=True)
class Reasons:
    """The reasons that a model can give after some number of periods."""

    features: Features
    periods: int
    topics: list[Topic]
    groups: np.ndarray
    """The index of each input's topic. An input that only sets the base has the index after the last."""
    leads: np.ndarray
    """The index of each topic's first input, which says whether a student has more of it or less."""
    names: list[str]
    """Each topic's wordings in turn, then the one for no events; and then all again for late joiners."""

    @classmethod
    def of(cls, features: Features, periods: int) -> Self:
        """Group the inputs by the subject of their topic, and word them for that many `periods`."""
        topic_of_input = topics_by_input(features, periods)
        subject_of_input = {column: (topic.kind, topic.subject) for column, topic in topic_of_input.items()}
        lead_of_subject: dict[tuple[str, str], int] = {}
        for column in [*features.columns("events")[:1], *topic_of_input]:
            lead_of_subject.setdefault(subject_of_input[column], column)
        subjects = list(lead_of_subject)
        groups = np.full(len(features.inputs), len(subjects))
        for column, subject in subject_of_input.items():
            groups[column] = subjects.index(subject)
        topics = [topic_of_input[column] for column in lead_of_subject.values()]

        grid = features.grid
        no_activity = "no activity"
        if grid.time_axis is not None:
            no_activity += f" {during(grid.axes[grid.time_axis], 1, periods)}"
        names = [*(name for topic in topics for name in topic.names), no_activity]
        names_a_period = re.compile(rf"\b{grid.unit}s? \d")
        names += [f"{name} since joining" if names_a_period.search(name) else name for name in names]
        return cls(features, periods, topics, groups, np.array(list(lead_of_subject.values())), names)

    def explain(self, horizon: Horizon, inputs: np.ndarray, activity: Activity) -> Explanation:
        """Split some students' log-odds among the topics, and choose each topic's wording.

        `inputs` is what the head sees of them, with shape (inputs, students).
        """
        head = horizon.heads["model"]
        by_group = head.contributions(inputs, self.groups).T
        contributions = by_group[:, :-1]
        base = head.base + by_group[:, -1]

        centres = np.where(self.features.relative, 0, horizon.usual)
        excess = inputs[self.leads].T - centres[self.leads]
        amounts = np.column_stack([topic.amount(activity) for topic in self.topics])
        evidence = self._evidence(horizon, excess, amounts)
        is_behavioural = np.array([topic.is_behavioural for topic in self.topics])
        is_consistent = contributions * evidence >= 0

        # Topics overlap, so a head can give one a part that only corrects another's: "more wiki" can raise
        # the risk, although wiki readers stay. Such a part is about overall activity, as is all of silence.
        is_silent = activity.summaries.events == 0
        is_moved = (~is_consistent | is_silent[:, None]) & is_behavioural
        moved = np.where(is_moved, contributions, 0).sum(axis=1)
        contributions = np.where(is_moved, 0, contributions)
        contributions[:, _ACTIVITY] += moved
        is_consistent[:, _ACTIVITY] = is_silent | (contributions[:, _ACTIVITY] * evidence[:, _ACTIVITY] >= 0)

        wordings = self._wordings(amounts, excess, is_consistent, is_silent, activity.lateness > 0)
        return Explanation(base, contributions, wordings, amounts, evidence)

    def _evidence(self, horizon: Horizon, excess: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Work out `Explanation.evidence`. It and the two arrays, as in `_wordings`, are (students, topics).

        An amount speaks by its excess. Each value of a roster category, and a blank, speaks for itself.
        """
        sources = self.features.inputs
        is_an_amount = np.array([sources[lead].kind != "category" for lead in self.leads])
        evidence = excess * horizon.directions[self.leads] * is_an_amount
        for column in [*self.features.columns("category"), *self.features.columns("blank")]:
            topic = self.groups[column]
            is_blank = sources[column].kind == "blank"
            applies = (
                np.isnan(amounts[:, topic]) if is_blank else amounts[:, topic] == sources[column].position
            )
            evidence[applies, topic] = horizon.directions[column]
        return evidence

    def _wordings(
        self,
        amounts: np.ndarray,
        excess: np.ndarray,
        is_consistent: np.ndarray,
        is_silent: np.ndarray,
        joined_late: np.ndarray,
    ) -> np.ndarray:
        """Choose the index in `names` of each student's wording for each topic.

        The result and the first three arrays are (students, topics), and the last two are (students,).
        `excess` is how far each topic's first input is above the classmates' mean, or else training's.
        """
        name_counts = np.array([len(topic.names) for topic in self.topics])
        first_name = np.cumsum(name_counts) - name_counts
        is_named_by_amount = np.array([topic.named_by == "amount" for topic in self.topics])
        none_less_or_more = np.where(excess > 0, 2, amounts != 0)
        within_topic = np.where(is_named_by_amount, amounts, none_less_or_more)
        within_topic = np.where(np.isnan(amounts), name_counts - 2, within_topic)
        within_topic = np.where(is_consistent, within_topic, name_counts - 1)
        wordings = first_name + within_topic.astype(int)
        no_activity = name_counts.sum()
        wordings[is_silent, _ACTIVITY] = no_activity
        wordings[joined_late] += no_activity + 1
        return wordings
