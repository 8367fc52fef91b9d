"""The head: a logistic model that is a sum of one piecewise-linear curve for each input."""

from dataclasses import dataclass

import numpy as np

from idisc_spark.core.arrays import Array


@dataclass(frozen=True)
class Head:
    """log-odds = base + Σ_t slope_t · (hinge_t − centre_t), where hinge_t is an input's excess over a knot.

    Each array has shape (terms,). The centres are the training means, so a contribution is measured from
    the usual student's.
    """

    base: float
    inputs: Array
    """The index of the input that each term reads."""
    knots: Array
    ceilings: Array
    """The input's largest value in training. Curves are flat outside what was seen."""
    slopes: Array
    centres: Array

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Return each student's log-odds of the positive class, from `inputs` of shape (inputs, students)."""
        return self.base + self.contributions(inputs, np.zeros(len(inputs), int))[0]

    def contributions(self, inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Split each student's log-odds among groups of inputs, giving shape (groups, students).

        `groups` numbers each input's group. A student's contributions and `base` add up to the log-odds.
        """
        term_inputs = self.inputs.astype(int)
        slopes = np.zeros((groups.max() + 1, len(term_inputs)))
        slopes[groups[term_inputs], np.arange(len(term_inputs))] = self.slopes
        terms = clipped(inputs, term_inputs, self.knots, self.ceilings)
        return slopes.astype(terms.dtype) @ terms - (slopes @ (self.knots + self.centres))[:, None]


@dataclass(frozen=True)
class Horizon:
    """What was learned from the students at risk after this many periods. Arrays have shape (inputs,)."""

    periods: int
    students: int
    positives: int
    usual: Array
    spread: Array
    """Each input's mean and standard deviation among them, before any classmates' mean is taken off."""
    reach: Array
    """How far from `usual` the furthest cohort's mean lay."""
    directions: Array
    """Whether each input, taken alone, rises with the positive class (1) or falls (-1). 0 if unknown."""
    heads: dict[str, Head]
    """"model", and the baselines "patterns" and "summaries"."""


def clipped(
    inputs: np.ndarray, term_inputs: np.ndarray, knots: np.ndarray, ceilings: np.ndarray
) -> np.ndarray:
    """Hold each term's input between its knot and its ceiling, giving shape (terms, students).

    That is the term's hinge plus its knot.
    """
    terms = inputs[term_inputs]
    return np.clip(
        terms, knots.astype(terms.dtype)[:, None], ceilings.astype(terms.dtype)[:, None], out=terms
    )
