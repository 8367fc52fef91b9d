"""Some values of each mode, in words that go round the noun for an event."""

from collections.abc import Callable, Sequence

import numpy as np

from idisc_spark.core.grid import MISSING, OTHER, Axis, Grid
from idisc_spark.core.wording import bin_label, value_name


def kind_of_events(
    masks: Sequence[np.ndarray], grid: Grid, column_name: Callable[[str], str]
) -> tuple[str, str]:
    """Describe the events that have, for each mode but time, a value in its mask.

    Returns the words before the noun, such as "“video” or “quiz”", and those after it, such as
    " with a score under 40". A mode whose values all count is left out.
    """
    kind = ""
    qualities = []
    for mode, (axis, mask) in enumerate(zip(grid.axes, masks, strict=True)):
        if axis.kind == "time" or mask.all():
            continue
        name = column_name(axis.name)
        positions = np.flatnonzero(mask).tolist()
        labels = list(dict.fromkeys(axis.labels[position] for position in positions))
        if axis.kind == "bins":
            qualities.append(f" with {_bins(axis, mask, name)}")
        elif axis.unit == "weekday":
            qualities.append(f" on {_either(labels)}")
        elif axis.unit == "hour" and labels == [f"{hour:02}:00" for hour in positions]:
            hours = [f"between {first:02}:00 and {last + 1:02}:00" for first, last in runs_in(mask)]
            qualities.append(f" {_either(hours)}")
        elif all(value_name(grid, mode, position) == axis.labels[position] for position in positions):
            kind = _either([f"“{label}”" for label in labels])
        else:
            qualities.append(f" with {_values(labels, name)}")
    return kind, "".join(qualities)


def runs_in(mask: np.ndarray) -> list[tuple[int, int]]:
    """List the first and last position of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [(start, stop - 1) for start, stop in edges.reshape(-1, 2).tolist()]


def _values(labels: Sequence[str], name: str) -> str:
    """Name some values of the mode `name`, as in "source “app” or no source"."""
    quoted = [f"“{label}”" for label in labels if label not in (OTHER, MISSING)]
    choices = [f"{name} {_either(quoted)}"] if quoted else []
    if OTHER in labels:
        choices.append(f"an uncommon {name}")
    if MISSING in labels:
        choices.append(f"no {name}")
    return _either(choices)


def _bins(axis: Axis, mask: np.ndarray, name: str) -> str:
    """Name some bins of the mode `name`, as in "a score from 40 to under 55 or no score"."""
    ranges = []
    for first, last in runs_in(mask[:-1]):
        preposition = "" if first == 0 else "of " if last == len(axis.edges) else "from "
        ranges.append(preposition + bin_label(axis.edges, first, last))
    article = "an" if name.lower().startswith(tuple("aeio")) else "a"
    choices = [f"{article} {name} {_either(ranges)}"] if ranges else []
    return _either([*choices, f"no {name}"] if mask[-1] else choices)


def _either(choices: Sequence[str]) -> str:
    """Join choices as in "a", "a or b", or "a, b or c"."""
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
