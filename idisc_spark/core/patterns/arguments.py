"""The checks on what a user passes to `factorize`."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from idisc_spark.core.penalties import Penalties
from idisc_spark.errors import IDiscError


def checked_pair(x0: ArrayLike, x1: ArrayLike) -> np.ndarray:
    """Stack two tensors as floats, (2, *shape). Raise `IDiscError` if they cannot be factorized together."""
    first = _checked_tensor("x0", x0)
    second = _checked_tensor("x1", x1)
    if first.shape != second.shape:
        raise IDiscError(
            f"`x0` has shape {first.shape} and `x1` has {second.shape}; give both the same modes."
        )
    if not first.any() and not second.any():
        raise IDiscError("Both tensors are empty, so there is no pattern to find; check how they were built.")
    return np.stack([first, second])


def check_settings(ranks: Sequence[int], restarts: int, seed: int, penalties: Penalties) -> None:
    """Raise `IDiscError` for the first setting that is of the wrong type or out of range."""
    if np.ndim(ranks) != 1 or len(ranks) == 0 or not all(_is_whole(rank, minimum=1) for rank in ranks):
        raise IDiscError(f"`ranks` is {ranks!r}; give a whole number from 1 up for each level, as in [4, 2].")
    if not _is_whole(restarts, minimum=1):
        raise IDiscError(f"`restarts` is {restarts!r}; give a whole number from 1 up.")
    if not _is_whole(seed, minimum=0):
        raise IDiscError(f"`seed` is {seed!r}; give a whole number from 0 up.")
    for name, penalty in vars(penalties).items():
        if not (isinstance(penalty, Real) and 0 <= float(penalty) < np.inf):
            raise IDiscError(f"`{name}` is {penalty!r}; give a finite number from 0 up.")


def _is_whole(value: object, minimum: int) -> bool:
    """Return whether `value` is an integer of at least `minimum`."""
    return isinstance(value, Integral) and int(value) >= minimum


def _checked_tensor(name: str, argument: ArrayLike) -> np.ndarray:
    """Return the argument as floats. Refuse it unless it is finite, non-negative and of two modes or more."""
    try:
        tensor = np.asarray(argument).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise IDiscError(f"`{name}` is not an array of real numbers; pass a dense numpy array.") from None
    if tensor.ndim < 2:
        raise IDiscError(f"`{name}` has shape {tensor.shape}; give a tensor of two modes or more.")
    if not np.isfinite(tensor).all():
        raise IDiscError(f"`{name}` holds NaN or infinity; put 0 in cells that have no events.")
    if (tensor < 0).any():
        raise IDiscError(f"`{name}` holds negative values; pass counts or other amounts, uncentred.")
    return tensor
