"""What the roster says of a student, as numbers for the head."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from idisc_spark.core.students import AttributeColumn
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import FEWEST_PEOPLE, FEWEST_VALUES_OF_AN_ID, NUMERIC_ATTRIBUTE_SHARE

_MOST_VALUES = 30


@dataclass(frozen=True)
class Attribute:
    """What a fit learned of one roster column.

    It is a category if it has `values`, and otherwise a number.
    """

    name: str
    values: list[str] = field(default_factory=list)
    """The normal forms of the commonest values that enough people share."""
    labels: list[str] = field(default_factory=list)
    """How the roster spells each value."""
    median: float = 0.0
    bounds: tuple[float, float] = (0.0, 0.0)
    """A number is held within these, so that the model keeps no one person's extreme."""

    @classmethod
    def learn(cls, name: str, column: AttributeColumn, people: np.ndarray) -> Self:
        """Learn a column's values or range from the training students, whose `people` are hashes.

        Refuses a column that is blank or looks like an id.
        """
        is_given = column.normal_form != ""
        numbers = np.sort(column.number[np.isfinite(column.number)])
        readable = (is_given & ~np.isinf(column.number)).sum()
        if len(numbers) >= max(FEWEST_PEOPLE, NUMERIC_ATTRIBUTE_SHARE * readable):
            if not _looks_like_an_id(numbers):
                low, high = sorted(numbers[[FEWEST_PEOPLE - 1, -FEWEST_PEOPLE]].tolist())
                return cls(name, median=float(np.median(numbers)), bounds=(low, high))
        elif is_given.any():
            texts = column.normal_form[is_given]
            values, first_row, value_index = np.unique(texts, return_index=True, return_inverse=True)
            value_of_each_person = np.unique([value_index, people[is_given]], axis=1)[0]
            people_with_value = np.bincount(value_of_each_person)
            shared_values = min(_MOST_VALUES, (people_with_value >= FEWEST_PEOPLE).sum())
            commonest = np.argsort(-people_with_value, kind="stable")[:shared_values]
            if len(commonest):
                spellings = column.spelling[is_given][first_row[commonest]]
                return cls(name, values[commonest].tolist(), spellings.tolist())
        raise IDiscError(
            f"`students.attributes` names `{name}`, which is blank or looks like an id: no {FEWEST_PEOPLE} "
            "people share one of its values. Remove it, or group its values in `students.columns`."
        )

    def encode(self, column: AttributeColumn) -> np.ndarray:
        """Return each student's number or, for a category, the index of their value in `values`.

        Any other value has the index `len(values)`, and a blank is NaN.
        """
        if not self.values:
            return np.where(np.isfinite(column.number), column.number, np.nan)
        indices = {"": np.nan} | {value: index for index, value in enumerate(self.values)}
        return np.array([indices.get(text, len(self.values)) for text in column.normal_form], float)

    def bounded(self, numbers: np.ndarray) -> np.ndarray:
        """Fill in blank `numbers` with the median, and hold the rest within `bounds`."""
        return np.nan_to_num(numbers, nan=self.median).clip(*self.bounds)


def _looks_like_an_id(sorted_numbers: np.ndarray) -> bool:
    """Tell whether the numbers are many, whole and all different."""
    are_whole = not (sorted_numbers % 1).any()
    are_all_different = bool(np.diff(sorted_numbers).all())
    return len(sorted_numbers) >= FEWEST_VALUES_OF_AN_ID and are_whole and are_all_different
