"""The solver's inner updates. Each sees only a small quadratic form, as in HALS, and never the tensors.

Both lower tr(XᵀQX − 2XᵀL) over X ≥ 0, one row of X at a time and in place. X is `rows`, (..., rows, columns),
Q is `quadratic`, (..., rows, rows), and L is `linear`, of X's shape. Any batch axes may come first.
"""

import numpy as np

# Keeps a row whose diagonal entry is 0 from dividing by zero.
_MIN_DIAGONAL = 1e-12


def update_unit_rows(rows: np.ndarray, quadratic: np.ndarray, linear: np.ndarray) -> None:
    """Set each row of X in turn to the non-negative unit vector that minimizes tr(XᵀQX − 2XᵀL).

    `rows` (X) and `linear` (L) are (..., rank, mode size). `quadratic` (Q) is (..., rank, rank), and must
    have a diagonal of zeros. On the unit sphere the objective is linear in a row, so the best row is the
    positive part of its coefficient, normalized. If no part is positive, the row stays as it was.
    """
    for index in range(rows.shape[-2]):
        row = slice(index, index + 1)
        direction = np.maximum(linear[..., row, :] - quadratic[..., row, :] @ rows, 0)
        norm = np.sqrt(direction @ direction.swapaxes(-1, -2))
        np.divide(direction, norm, out=rows[..., row, :], where=norm > 0)


def update_nonnegative_rows(
    rows: np.ndarray, quadratic: np.ndarray, linear: np.ndarray, passes: int
) -> np.ndarray:
    """Set each row of X in turn to the non-negative row that minimizes tr(XᵀQX − 2XᵀL), `passes` times.

    `rows` (X) and `linear` (L) are (..., rows, columns), and `quadratic` (Q) is (..., rows, rows).
    Returns the trace after the updates: (...).
    """
    row_count = rows.shape[-2]
    diagonal = np.maximum(np.einsum("...ii->...i", quadratic), _MIN_DIAGONAL)[..., None]
    coupling = quadratic * (1 - np.eye(row_count)) / diagonal
    uncoupled_minimum = linear / diagonal
    for _ in range(passes):
        for index in range(row_count):
            row = slice(index, index + 1)
            minimum = uncoupled_minimum[..., row, :] - coupling[..., row, :] @ rows
            np.maximum(minimum, 0, out=rows[..., row, :])
    return np.einsum("...ij,...ij->...", rows, quadratic @ rows - 2 * linear)
