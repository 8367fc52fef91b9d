"""How good a set of probabilities is. Students come as counts by probability, so bins serve as well."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from idisc_spark.thresholds import FEWEST_PEOPLE

# Precision and recall are given for lists of these percentages of the students.
TOP_PERCENTS = (5, 10, 20)
CALIBRATION_BANDS = 10
# The normal quantile for a two-sided 95% interval.
Z_95 = 1.959964


class Witnesses(NamedTuple):
    """Some of the judged students, by whom it is told whether a figure is of enough different people.

    Each array is (witnesses,). They must include each calibration band's `FEWEST_PEOPLE` people with the
    highest probabilities, or all of its people if it has fewer.
    """

    probability: np.ndarray
    person: np.ndarray

    def are_enough(self, chosen: np.ndarray) -> bool:
        """Tell whether the witnesses of the mask `chosen` are enough people to be shown as a group."""
        return len(np.unique(self.person[chosen])) >= FEWEST_PEOPLE


def calibration_band(probability: np.ndarray) -> np.ndarray:
    """Number the band of each probability, from 0 to CALIBRATION_BANDS − 1."""
    return np.minimum(probability.round(12) * CALIBRATION_BANDS, CALIBRATION_BANDS - 1).astype(int)


def probability_metrics(
    probability: np.ndarray, positives: np.ndarray, negatives: np.ndarray, witnesses: Witnesses | None = None
) -> dict[str, Any]:
    """Return the AUC, average precision, Brier score, calibration and top-of-list figures, as plain data.

    The three arrays have the same length: `positives` and `negatives` count the students of each class who
    were given each `probability`. A metric that needs both classes is None if one is absent. Without
    `witnesses`, each student is taken to be a different person.
    """
    # Merge equal probabilities, and put them in rising order, as the functions below need.
    probability, merged_index = np.unique(probability.round(12), return_inverse=True)
    positives = np.bincount(merged_index, positives, len(probability))
    negatives = np.bincount(merged_index, negatives, len(probability))
    students = positives + negatives
    student_count = students.sum()
    if witnesses is None:
        repeated = np.repeat(probability, np.minimum(students, FEWEST_PEOPLE).astype(int))
        witnesses = Witnesses(repeated, np.arange(len(repeated)))

    auc = auc_interval = average_precision = None
    if positives.any() and negatives.any():
        auc, auc_interval = _auc(positives, negatives)
        average_precision = _average_precision(positives, students)
    squared_error = positives @ (1 - probability) ** 2 + negatives @ probability**2
    bands = calibration_band(probability)
    # (bands, 3): the students, and how many positives were expected and found among them.
    band_sums = np.column_stack(
        [np.bincount(bands, counts) for counts in (students, students * probability, positives)]
    )
    return {
        "auc": auc,
        "auc_interval": auc_interval,
        "average_precision": average_precision,
        "brier": float(squared_error / student_count),
        "mean_probability": float(students @ probability / student_count),
        "calibration_error": float(np.abs(band_sums[:, 1] - band_sums[:, 2]).sum() / student_count),
        "calibration": _calibration(band_sums, witnesses),
        "top": [
            _top_of_list(percent, probability, positives, students, witnesses) for percent in TOP_PERCENTS
        ],
    }


def placements(positives: np.ndarray, negatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give, at each probability, the fraction of negatives below it and that of positives above it.

    Both arrays are counts by rising probability. Ties count half.
    """
    negatives_below = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    positives_above = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    return negatives_below, positives_above


def _auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, list[float]]:
    """Return the AUC and the ends of its 95% interval, from each class's counts by rising probability.

    The interval is DeLong's, taken on the logit scale so that it stays between 0 and 1.
    """
    positive_count = positives.sum()
    negative_count = negatives.sum()
    negatives_below, positives_above = placements(positives, negatives)
    auc = float(positives @ negatives_below / positive_count)
    if min(positive_count, negative_count) < 2:  # A variance needs two students of each class.
        return auc, [0.0, 1.0]
    if not 0 < auc < 1:
        return auc, [auc, auc]

    positive_variance = positives @ (negatives_below - auc) ** 2 / (positive_count * (positive_count - 1))
    negative_variance = negatives @ (positives_above - auc) ** 2 / (negative_count * (negative_count - 1))
    half_width = Z_95 * np.sqrt(positive_variance + negative_variance) / (auc * (1 - auc))
    return auc, expit(logit(auc) + np.array([-half_width, half_width])).tolist()


def _average_precision(positives: np.ndarray, students: np.ndarray) -> float:
    """Return the mean, over the positive students, of the precision of the list that reaches down to them.

    Both arrays are counts by rising probability: of the positive class, and of all students.
    """
    positives_listed = np.cumsum(positives[::-1])
    students_listed = np.cumsum(students[::-1])
    precisions = positives_listed / np.maximum(students_listed, 1)
    return float(positives[::-1] @ precisions / positives.sum())


def _calibration(band_sums: np.ndarray, witnesses: Witnesses) -> list[dict[str, Any]]:
    """Return each band's students, their mean probability, and their rate of the positive class.

    `band_sums` is (bands, 3): the students, and the positives expected and found. A band that would give the
    outcomes of a few people is joined to its neighbour.
    """
    bands = calibration_band(witnesses.probability)
    starts = [0]
    for band in range(1, len(band_sums)):
        if witnesses.are_enough((bands >= starts[-1]) & (bands < band)) and witnesses.are_enough(
            bands >= band
        ):
            starts.append(band)
    joined = np.add.reduceat(band_sums, starts)
    return [
        {"students": round(size), "probability": float(expected / size), "rate": float(found / size)}
        for size, expected, found in joined
    ]


def _top_of_list(
    percent: int, probability: np.ndarray, positives: np.ndarray, students: np.ndarray, witnesses: Witnesses
) -> dict[str, Any]:
    """Return the precision and recall of flagging the `percent` of students with the highest probabilities.

    `positives` and `students` are counts by rising `probability`. Students tied at the cut count in
    proportion, as if they were drawn by lot. Recall is None if no student is positive, and both are if so few
    people are flagged that the figures would tell their outcomes.
    """
    flagged = students.sum() * percent / 100
    students_listed = np.cumsum(np.append(0, students[::-1]))
    cut = probability[-np.searchsorted(students_listed, flagged)]
    if flagged < FEWEST_PEOPLE or not witnesses.are_enough(witnesses.probability.round(12) >= cut):
        return {"percent": percent, "precision": None, "recall": None}
    positives_listed = np.cumsum(np.append(0, positives[::-1]))
    true_positives = float(np.interp(flagged, students_listed, positives_listed))
    recall = true_positives / float(positives.sum()) if positives.any() else None
    return {"percent": percent, "precision": true_positives / float(flagged), "recall": recall}
