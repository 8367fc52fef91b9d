"""Two models on the same students: their AUCs, with a paired interval, and their lists."""

from typing import Any, NamedTuple

import numpy as np

from idisc_spark.thresholds import FEWEST_PEOPLE

from .metrics import Z_95, placements


class PairedStudents(NamedTuple):
    """What a new model and an old one made of some students. Each array is (students,)."""

    label: np.ndarray
    """0 or 1, or negative where the outcome is not known."""
    person_hash: np.ndarray
    probability: np.ndarray
    probability_against: np.ndarray
    flagged: np.ndarray
    flagged_against: np.ndarray
    person_flagged_against: np.ndarray
    """Whether the old model lists the same person that night, for any course."""


def compare_paired(students: PairedStudents) -> dict[str, Any] | None:
    """Return the `paired_aucs` of those whose outcome is known, with each list's precision and the `overlap`.

    The overlap is the share of the new model's list that is on the old one's too.
    """
    known = PairedStudents(*(column[students.label >= 0] for column in students))
    aucs = paired_aucs(known.label, known.probability, known.probability_against, known.person_hash)
    if aucs is None:
        return None

    def mean(values: np.ndarray) -> float | None:
        return float(values.mean()) if len(values) >= FEWEST_PEOPLE else None

    return {
        "students": len(known.label),
        **aucs,
        "flagged": int(students.flagged.sum()),
        "overlap": mean(students.person_flagged_against[students.flagged]),
        "precision": mean(known.label[known.flagged]),
        "precision_against": mean(known.label[known.flagged_against]),
    }


def paired_aucs(
    labels: np.ndarray, new: np.ndarray, old: np.ndarray, people: np.ndarray
) -> dict[str, Any] | None:
    """Return the `auc` of the `new` probabilities, `auc_against` of the `old`, `difference` and `interval`.

    Every array is (students,), and `labels` are 0 or 1. The 95% interval is DeLong's for paired curves, with
    each of the `people` as one observation however many courses they take. The result is None if either
    class has too few people.
    """
    is_positive = labels == 1
    person = np.unique(people, return_inverse=True)[1]
    if min(len(np.unique(person[is_positive])), len(np.unique(person[~is_positive]))) < FEWEST_PEOPLE:
        return None
    new_wins, old_wins = (_wins(probability.round(12), is_positive) for probability in (new, old))
    auc, auc_against = float(new_wins[is_positive].mean()), float(old_wins[is_positive].mean())
    difference = auc - auc_against

    class_sizes = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    # How far each person pulls the difference from its value: (people,).
    influence = np.bincount(person, (new_wins - old_wins - difference) / class_sizes)
    variance = influence @ influence * len(influence) / (len(influence) - 1)
    half_width = float(Z_95 * np.sqrt(variance))
    return {
        "auc": auc,
        "auc_against": auc_against,
        "difference": difference,
        "interval": [difference - half_width, difference + half_width],
    }


def _wins(probability: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Give the share of the other class beside whom each student is in the right order: (students,).

    A tie counts half. The mean over either class is the AUC.
    """
    level = np.unique(probability, return_inverse=True)[1]
    positives, negatives = (np.bincount(level, members) for members in (is_positive, ~is_positive))
    negatives_below, positives_above = placements(positives, negatives)
    return np.where(is_positive, negatives_below[level], positives_above[level])
