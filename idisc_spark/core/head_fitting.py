"""Fit the heads of one horizon."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from .features import CONTEXT, SUMMARIES, Input
from .head import Head, hinges

_QUARTERS = (0.25, 0.5, 0.75, 0.92)

# For each kind of input: knots, as quantiles of its non-zeros, and the scale of its standardized terms.
# One ridge penalty serves all terms, so a smaller scale shrinks harder. The patterns overlap each other
# and the summaries, and with few labels they overfit first. Context must set each group's base rate.
_TERMS: dict[str, tuple[tuple[float, ...], float]] = {
    "pattern": ((0.5, 0.9), 0.4),
    **dict.fromkeys(SUMMARIES, ((0, *_QUARTERS), 1.0)),
    "recent": (_QUARTERS, 1.0),
    "total": ((0, 0.5), 0.7),
    "total_recent": ((0.5,), 0.7),
    "total_last": ((), 0.7),
    **dict.fromkeys(CONTEXT, ((0, 0.25, 0.5, 0.75), 3.0)),
}
PREDICTORS = {"model": tuple(_TERMS), "patterns": ("pattern",), "summaries": SUMMARIES}


def fit_heads(
    measured: np.ndarray,
    labels: np.ndarray,
    inputs: Sequence[Input],
    predictors: Sequence[str] = tuple(PREDICTORS),
) -> dict[str, Head]:
    """A head for each named predictor, from the inputs (students × inputs) and 0/1 labels."""
    if len(np.unique(labels)) < 2:
        measured = np.zeros((1, len(inputs)))
    columns, knots, ceilings = _place_knots(measured, inputs)
    design = hinges(measured, columns, knots, ceilings)
    centres = design.mean(axis=1)
    design -= centres[:, None]
    kinds = [inputs[column].kind for column in columns]
    scales = np.array([_TERMS[kind][1] for kind in kinds])
    deviations = np.sqrt(np.einsum("ts,ts->t", design, design) / design.shape[1])

    heads = {}
    for name in predictors:
        own = np.flatnonzero([kind in PREDICTORS[name] for kind in kinds])
        # A baseline has only one kind of input, and nothing to be shrunk in favour of.
        factors = (scales[own] if name == "model" else 1) / deviations[own]
        base, slopes = _logistic((design[own] * factors[:, None]).T, labels)
        heads[name] = Head(base, columns[own], knots[own], ceilings[own], slopes * factors, centres[own])
    return heads


def _place_knots(measured: np.ndarray, inputs: Sequence[Input]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each term's input, knot and ceiling. An input that does not vary gets no term."""
    terms: list[tuple[int, float, float]] = []
    for column, (values, source) in enumerate(zip(np.sort(measured.T, axis=1), inputs, strict=True)):
        low, high = values[0], values[-1]
        nonzero = values[np.searchsorted(values, 0, side="right") :] if low >= 0 else values
        ranks = [int(quantile * len(nonzero)) for quantile in _TERMS[source.kind][0] if len(nonzero)]
        knot = -np.inf
        for candidate in (low, *nonzero[ranks]):
            # Values that differ by rounding alone are one knot, whatever order they were summed in.
            if min(candidate - knot, high - candidate) > 1e-7 * (1 + abs(high)):
                terms.append((column, knot := candidate, high))
    columns, knots, ceilings = np.array(terms).reshape(-1, 3).T
    return columns.astype(int), knots, ceilings


def _logistic(design: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    if not design.shape[1]:
        positives = labels.sum()
        return float(np.log((positives + 0.5) / (len(labels) - positives + 0.5))), np.zeros(0)
    # A small course needs the full penalty; many students can afford finer curves.
    penalty = 100 * min(1, np.sqrt(1000 / len(labels)))
    fitted = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-6).fit(design, labels)
    return float(fitted.intercept_[0]), fitted.coef_[0]
