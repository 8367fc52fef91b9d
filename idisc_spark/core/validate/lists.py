"""How well advisors' lists did, from counts of the students who were ranked for them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from idisc_spark.thresholds import FEWEST_PEOPLE

from .anonymity import INCLUDES_OTHERS, groups_with_hidden_lists, is_few, members_of_shown_groups
from .groups import judge_gaps, share_sums
from .rates import wilson_interval


class ListCounts(NamedTuple):
    """Counts of some ranked students. All but the first count only students whose outcome is known."""

    flagged: int
    known: int
    positives: int
    known_flagged: int
    positives_flagged: int
    probability_sum: float
    people: int
    people_flagged: int
    """How many different people `known` and `known_flagged` are."""


def judge_list(counts: ListCounts) -> dict[str, Any]:
    """Work out a list's precision and reach, beside the base rate of those who were ranked for it.

    Precision is the share of the flagged who are positive, and reach the share of the positive who were
    flagged. Both count only known outcomes. A share is None if it is of nobody, or would tell the outcomes of
    a few people.
    """
    tells_outcomes = is_few(counts.people_flagged)
    return {
        "flagged": counts.flagged,
        "precision": None if tells_outcomes else _share(counts.positives_flagged, counts.known_flagged),
        "reach": None if tells_outcomes else _share(counts.positives_flagged, counts.positives),
        "base_rate": _share(counts.positives, counts.known) if counts.people >= FEWEST_PEOPLE else None,
    }


def judge_groups(counts_by_group: dict[str, ListCounts]) -> dict[str, dict[str, Any]]:
    """Work out the figures that show whether the lists serve each group alike. A tiny group has none."""
    groups = _shown_groups(counts_by_group)
    return {
        name: {
            "students": counts.known,
            **_share_with_interval("flag_rate", counts.known_flagged, counts.known),
            **_share_with_interval("reach", counts.positives_flagged, counts.positives if has_reach else 0),
            "mean_probability": counts.probability_sum / counts.known,
            **_share_with_interval("rate", counts.positives, counts.known),
            **({INCLUDES_OTHERS: True} if len(members) > 1 else {}),
        }
        for name, (members, counts, has_reach) in groups.items()
    }


def judge_groups_over_term(
    counts_by_group: dict[str, ListCounts], counts_by_cell: dict[str, ListCounts]
) -> dict[str, dict[str, Any]]:
    """Compare how many of each group were ever listed with how many of their classmates were.

    Both arguments count each student once, as flagged if they were on any list of the term. A cell's name is
    its course's number, a space, and its group. A tiny group has no figures.
    """
    if not counts_by_cell:
        return {}
    shown = _shown_groups(counts_by_group)
    counted_as = {member: name for name, group in shown.items() for member in group.members}
    cells = defaultdict(list)
    for cell, counts in counts_by_cell.items():
        course, name = cell.split(" ", 1)
        cells[course, counted_as.get(name, name)].append(counts)
    course_names, group_names = zip(*cells, strict=True)
    courses = np.unique(course_names, return_inverse=True)[1]
    names, groups = np.unique(np.array(group_names, object), return_inverse=True)
    _, known, positives, known_flagged, positives_flagged, *_ = np.array(list(map(_total, cells.values()))).T
    measures = {
        "flag_rate": share_sums(courses, groups, known_flagged, known),
        "reach": share_sums(courses, groups, positives_flagged, positives),
    }
    sums_by_group = {
        name: {measure: sums[[number]] for measure, sums in measures.items()}
        for number, name in enumerate(names)
        if name in shown
    }
    judged = {}
    for name, gaps in judge_gaps(sums_by_group).items():
        members, counts, has_reach = shown[name]
        judged[name] = {"students": counts.known, **gaps, "reach": gaps["reach"] if has_reach else None}
        if len(members) > 1:
            judged[name][INCLUDES_OTHERS] = True
    return judged


def judge_lead(leavers: Counter[float | None]) -> dict[str, Any]:
    """Work out how many leavers were flagged before their exit, and the median number of periods before.

    `leavers` counts them by the periods from their first flag to their exit, and None is for never flagged.
    """
    leads = sorted(lead for lead in leavers if lead is not None)
    leavers_before = np.cumsum([0, *(leavers[lead] for lead in leads)])
    flagged = int(leavers_before[-1])
    middle = np.searchsorted(leavers_before, [(flagged - 1) // 2, flagged // 2], side="right") - 1
    return {
        "leavers": leavers.total(),
        "flagged_before_exit": flagged,
        "median_periods": float(np.take(leads, middle).mean()) if flagged >= FEWEST_PEOPLE else None,
    }


class _ShownGroup(NamedTuple):
    """A group of `--by` that is large enough for figures of its own."""

    members: list[str]
    """The groups that are counted in it: itself, and any tiny ones."""
    counts: ListCounts
    has_reach: bool
    """False if its reach would tell the outcomes of a few people who were listed."""


def _shown_groups(counts_by_group: dict[str, ListCounts]) -> dict[str, _ShownGroup]:
    """Choose the groups and the reaches to show, so that neither they nor the rest are of a few people."""
    members = members_of_shown_groups({name: counts.people for name, counts in counts_by_group.items()})
    totals = {name: _total(counts_by_group[member] for member in members[name]) for name in members}
    without_reach = groups_with_hidden_lists(
        {name: counts.people_flagged for name, counts in totals.items()},
        sum(counts.people_flagged for counts in counts_by_group.values()),
    )
    return {name: _ShownGroup(members[name], totals[name], name not in without_reach) for name in members}


def _total(counts: Iterable[ListCounts]) -> ListCounts:
    return ListCounts(*map(sum, zip(*counts, strict=True)))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _share_with_interval(name: str, part: int, whole: int) -> dict[str, Any]:
    """Return the share under `name`, and its 95% interval under `name` + "_interval". Both may be None."""
    interval = list(map(float, wilson_interval(part / whole, whole))) if whole else None
    return {name: _share(part, whole), f"{name}_interval": interval}
