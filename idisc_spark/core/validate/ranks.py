"""The evidence for the ranks: how the held-out error and the patterns' stability vary with each."""

from dataclasses import replace
from typing import Any

import numpy as np

from idisc_spark.core.patterns.discovery import (
    MAX_AUTO_RANKS,
    ClassSums,
    PatternOptions,
    fit_halves,
    held_out_error,
    weakest_overlap,
)

from .methods import mean_matched_overlap

_RANKS_BEYOND_THE_CHOSEN = 2


def rank_evidence(sums: ClassSums, options: PatternOptions, chosen: tuple[int, ...]) -> list[dict[str, Any]]:
    """Fit halves of the students at each rank of each level, under the `chosen` ranks of the levels above.

    A row has the `level`, the `rank` and whether it `is_chosen`; the relative `error` on the opposite half;
    the mean overlap of matched patterns between the halves, `stability`; and the `weakest` one's of that
    level.
    """
    options = replace(options, method="idisc")
    rows = []
    for level, chosen_rank in enumerate(chosen):
        highest = max(MAX_AUTO_RANKS[min(level, 1)], chosen_rank + _RANKS_BEYOND_THE_CHOSEN)
        for rank in range(1, highest + 1):
            fits = fit_halves(sums, options, (*chosen[:level], rank))
            patterns = [[fit.row_factors(label) for label in (0, 1)] if fit else [] for fit in fits]
            rows.append(
                {
                    "level": level,
                    "rank": rank,
                    "is_chosen": rank == chosen_rank,
                    "error": held_out_error(sums, options, fits),
                    "stability": float(
                        np.mean(list(map(mean_matched_overlap, patterns[::2], patterns[1::2])))
                    ),
                    "weakest": float(np.median(list(map(weakest_overlap, fits[::2], fits[1::2])))),
                }
            )
    return rows
