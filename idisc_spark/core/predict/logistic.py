"""Ridge logistic regression by Newton's method.

A fit solves a hundred of these, and an evaluation a thousand. This solver works in the design's precision,
which is single, and reuses the Hessian once the loss has settled. That makes it several times as fast as
scikit-learn's.
"""

import numpy as np
from scipy.special import expit

# Stop once a step lowers the loss by less than this.
_TOLERANCE = 1e-3
_MAX_STEPS = 50
# The Hessian is computed again only after a step that lowered the loss by more than this fraction of it.
_NEW_HESSIAN_GAIN = 0.01
# The fractions of a Newton step that are tried in turn, until one does not raise the loss.
_STEP_LENGTHS = 0.5 ** np.arange(20)


def fit_logistic(design: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit a logistic regression with a ridge penalty. Return its intercept, and its slopes as (terms,).

    `design` is (terms, students), and `labels` is (students,) with both 0 and 1 in it. Each term must be
    centred, and scaled so that N(0, 1) is the right prior for its slope. The intercept has no penalty.
    """
    term_count = len(design)
    with_intercept = np.vstack([np.ones(len(labels), design.dtype), design])  # (1 + terms, students)
    ridge = np.r_[0, np.ones(term_count)]
    base_rate = labels.mean()
    coefficients = np.r_[np.log(base_rate / (1 - base_rate)), np.zeros(term_count)]

    def penalized_loss(log_odds: np.ndarray, coefficients: np.ndarray) -> float:
        softplus = np.maximum(log_odds, 0) + np.log(1 + np.exp(-np.abs(log_odds)))
        return float(softplus.sum() - labels @ log_odds + ridge @ coefficients**2 / 2)

    log_odds = np.full(len(labels), coefficients[0])
    loss = penalized_loss(log_odds, coefficients)
    gain = np.inf
    for _ in range(_MAX_STEPS):
        probability = expit(log_odds)
        if gain > _NEW_HESSIAN_GAIN * loss:
            weighted = with_intercept * np.sqrt(probability * (1 - probability)).astype(design.dtype)
            inverse_hessian = np.linalg.inv(weighted @ weighted.T + np.diag(ridge))
        residuals = (labels - probability).astype(design.dtype)
        negative_gradient = with_intercept @ residuals - ridge * coefficients
        step = inverse_hessian @ negative_gradient
        log_odds_step = step.astype(design.dtype) @ with_intercept

        for length in _STEP_LENGTHS:
            trial_log_odds = log_odds + length * log_odds_step
            trial_coefficients = coefficients + length * step
            gain = loss - penalized_loss(trial_log_odds, trial_coefficients)
            if gain >= 0:
                log_odds = trial_log_odds
                coefficients = trial_coefficients
                loss -= gain
                break
        if gain < _TOLERANCE:
            break
    return float(coefficients[0]), coefficients[1:]
