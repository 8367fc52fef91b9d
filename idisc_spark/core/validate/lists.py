"""How well advisors' lists did, from counts of the students who were ranked for them."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from idisc_spark.thresholds import FEWEST_PEOPLE

from .rates import wilson_interval


class ListCounts(NamedTuple):
    """Counts of some ranked students. All but the first count only students whose outcome is known."""

    flagged: int
    known: int
    positives: int
    known_flagged: int
    positives_flagged: int
    probability_sum: float


def judge_list(counts: ListCounts) -> dict[str, Any]:
    """Work out a list's precision and reach, beside the base rate of those who were ranked for it.

    Precision is the share of the flagged who are positive, and reach the share of the positive who were
    flagged. Both count only known outcomes. A share of nobody is None.
    """
    return {
        "flagged": counts.flagged,
        "precision": _share(counts.positives_flagged, counts.known_flagged),
        "reach": _share(counts.positives_flagged, counts.positives),
        "base_rate": _share(counts.positives, counts.known),
    }


def judge_groups(counts_by_group: dict[str, ListCounts]) -> dict[str, dict[str, Any]]:
    """Work out the figures that show whether the lists serve each group alike. Tiny groups are left out."""
    return {
        group: {
            "students": counts.known,
            **_share_with_interval("flag_rate", counts.known_flagged, counts.known),
            **_share_with_interval("reach", counts.positives_flagged, counts.positives),
            "mean_probability": counts.probability_sum / counts.known,
            **_share_with_interval("rate", counts.positives, counts.known),
        }
        for group, counts in sorted(counts_by_group.items())
        if counts.known >= FEWEST_PEOPLE
    }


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
        "median_periods": float(np.take(leads, middle).mean()) if flagged else None,
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _share_with_interval(name: str, part: int, whole: int) -> dict[str, Any]:
    """Return the share under `name`, and its 95% interval under `name` + "_interval". Both may be None."""
    interval = list(wilson_interval(part / whole, whole)) if whole else None
    return {name: _share(part, whole), f"{name}_interval": interval}
