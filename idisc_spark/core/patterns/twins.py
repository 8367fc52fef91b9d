"""Which patterns of the two classes are twins: copies of the same behaviour."""

from collections.abc import Sequence

from idisc_spark.thresholds import RECURRING_OVERLAP

from .basis import Basis
from .factorization import Factorization

# The two patterns of one pair are twins at this lower overlap, if both have the verdict "common". Being a
# pair is not enough alone: a pair whose mass is not shared can hold two unrelated patterns.
COMMON_PAIR_OVERLAP = 0.5


def find_twins(factorization: Factorization, basis: Basis, verdicts: Sequence[str]) -> list[int]:
    """For each pattern of `basis`, return the index of the pattern that it is to be counted under.

    A pattern of the positive class that copies one of the negative class counts under that one, or under
    the one that it overlaps most if there are several. Every other pattern counts under itself.
    `verdicts` is in the order of `basis`.
    """
    level_and_pair = []
    for depth, level in enumerate(factorization.levels):
        for class_pairs in level.pairs:
            level_and_pair += [(depth, pair) for pair in class_pairs]
    overlap = basis.gram()

    def are_twins(one: int, other: int) -> bool:
        """Tell whether two patterns overlap enough. A pair whose patterns are both common needs less."""
        both_common = verdicts[one] == verdicts[other] == "common"
        same_pair = level_and_pair[one] == level_and_pair[other]
        least_overlap = COMMON_PAIR_OVERLAP if both_common and same_pair else RECURRING_OVERLAP
        return bool(overlap[one, other] >= least_overlap)

    negative_patterns = [index for index, label in enumerate(basis.classes) if label == 0]
    positive_patterns = [index for index, label in enumerate(basis.classes) if label == 1]
    counted_under = list(range(len(basis)))
    for positive in positive_patterns:
        twins = [negative for negative in negative_patterns if are_twins(positive, negative)]
        if twins:
            counted_under[positive] = twins[overlap[positive, twins].argmax()]
    return counted_under
