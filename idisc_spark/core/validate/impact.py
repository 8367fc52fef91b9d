"""Whether the lists helped: the outcomes of those who were listed, beside those of the control group.

Both groups are the people who reached the cut. Until the night on which a person first does, being in the
control group has changed nothing for them, so that chance alone decides which group they are in.
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from idisc_spark.thresholds import FEWEST_PEOPLE

from .rates import wilson_interval

# The smallest effect is the one that four terms in five would show.
POWER = 0.8


def compare_groups(people: np.ndarray, positives: np.ndarray) -> dict[str, Any]:
    """Return the evaluation's `impact`: each group's rate, the `difference`, and its 95% `interval`.

    Both arrays count people whose outcome is known, and are (strata, 2), with the listed first and the
    control group second. A stratum is those who first reached the cut under one size of control group. The
    rates give the strata the same weights, or a share that changed in mid-term would put more of one group
    among the early crossers. The figures are None if either group has too few people.
    """
    has_both = people.all(axis=1)
    if has_both.any():
        people, positives = people[has_both], positives[has_both]
    listed, control = ({"people": int(count), "rate": None} for count in people.sum(axis=0))
    impact = {"listed": listed, "control": control}
    if not has_both.any() or people.sum(axis=0).min() < FEWEST_PEOPLE:
        return impact | dict.fromkeys(("difference", "interval", "smallest_effect"))

    weights = people.prod(axis=1) / people.sum(axis=1)  # Mantel and Haenszel's: (strata,).
    weights /= weights.sum()
    rates = np.minimum(weights @ (positives / people), 1).tolist()
    effective_sizes = (1 / (weights**2 @ (1 / people))).tolist()
    return {
        "listed": listed | {"rate": rates[0]},
        "control": control | {"rate": rates[1]},
        "difference": rates[0] - rates[1],
        "interval": _newcombe_interval(rates, effective_sizes),
        "smallest_effect": _smallest_effect(rates[1], effective_sizes),
    }


def _newcombe_interval(rates: list[float], sizes: list[float]) -> list[float]:
    """Return the 95% interval of the first rate less the second, from each one's Wilson interval.

    Unlike the usual normal interval, it holds where a rate is near 1, as it is at the top of a list.
    """
    first, second = rates
    (first_low, first_high), (second_low, second_high) = map(wilson_interval, rates, sizes)
    return [
        first - second - float(np.hypot(first - first_low, second_high - second)),
        first - second + float(np.hypot(first_high - first, second - second_low)),
    ]


def _smallest_effect(control_rate: float, sizes: list[float]) -> float | None:
    """Return the fall from `control_rate` whose interval would be wholly below 0 with the chance POWER.

    `sizes` are those of the listed and the control group. It is None if even a fall to zero would not do.
    """

    def shortfall(fall: float) -> float:
        """The top of the interval in a term that is unlucky by as much as POWER allows for."""
        rates = np.array([control_rate - fall, control_rate])
        variances = rates * (1 - rates) / sizes
        bad_luck = ndtri(POWER) * variances / np.sqrt(variances.sum() or 1) * [1, -1]
        return _newcombe_interval(np.clip(rates + bad_luck, 0, 1).tolist(), sizes)[1]

    return float(brentq(shortfall, 0, control_rate)) if shortfall(control_rate) < 0 else None
