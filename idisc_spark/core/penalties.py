"""The weights of the objective's terms.

They are kept apart from the solver, so that a config can be checked without importing numpy.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Penalties:
    """How much each penalty counts, beside the fit to the two tensors. docs/method.md has the formula."""

    alpha: float = 1.0
    """Own masses should explain what the classes do not share."""
    beta: float = 1.0
    """Common masses should explain what the classes share."""
    gamma: float = 1.0
    """The two patterns of a pair should agree, the more so the larger their common mass."""
    delta: float = 0.1
    """The level above should be a non-negative mix of this one."""


NO_PENALTIES = Penalties(alpha=0, beta=0, gamma=0, delta=0)
