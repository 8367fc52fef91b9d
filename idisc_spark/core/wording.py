"""Patterns and the values of modes, in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .grid import MISSING, Axis, Grid

# A description names the largest values that together hold this share of a mode's vector.
_DESCRIBED_SHARE = 0.7
# The most values of a category, or peaks in time, that are named one by one.
_MAX_NAMED = 3
# Peaks in time count as one if the gap between them is at most the number of periods divided by this.
_GAP_DIVISOR = 12
# Separate peaks are named only if a single range would be over this many times as long as they are.
_MAX_RANGE_OVER_PEAKS = 1.5
# A peak that holds less than this fraction of what the largest holds is not named.
_MINOR_PEAK = 0.25
# A pattern is "throughout" if it covers more than this share of the periods, and there are enough of them.
_THROUGHOUT_SHARE = 0.75
_THROUGHOUT_MIN_PERIODS = 4


class _ModeSummary(NamedTuple):
    """What a description says of one mode."""

    text: str
    """Empty if the mode is left out."""
    positions: np.ndarray
    """The positions along the mode that the text covers. A mode that is left out covers all of them."""


def describe(vectors: Sequence[np.ndarray], grid: Grid, horizon: int | None = None) -> str:
    """Describe one pattern in words, as in "video and problem, days 22 to 29, source browser".

    `vectors` has the pattern's vector for each mode, (mode size,). With `horizon`, only the periods before
    it are described. A mode that is spread evenly is left out.
    """
    main_category = _main_category(grid)
    # The main category comes first, then time, then the rest in their order.
    modes = sorted(range(len(vectors)), key=lambda mode: (mode != main_category, mode != grid.time_axis))
    texts = [_summarize_mode(grid, mode, vectors[mode], horizon).text for mode in modes]
    return ", ".join(text for text in texts if text) or "activity of every kind"


def named_values(vectors: Sequence[np.ndarray], grid: Grid, horizon: int | None = None) -> list[np.ndarray]:
    """Return a mask for each mode, (mode size,), of the values that `describe` names for this pattern.

    A mode that the description leaves out counts in full.
    """
    masks = []
    for mode, vector in enumerate(vectors):
        summary = _summarize_mode(grid, mode, vector, horizon)
        masks.append(np.isin(np.arange(len(vector)), summary.positions))
    return masks


def value_name(grid: Grid, mode: int, position: int) -> str:
    """Name one value of a mode, as in "source mobile".

    The mode's name is left off where the label is clear alone: a weekday, or a word of the main category.
    """
    axis = grid.axes[mode]
    label = axis.labels[position]
    stands_alone = (mode == _main_category(grid) and _reads_alone(label)) or axis.unit == "weekday"
    return label if stands_alone else f"{axis.name} {label}"


def period_range(axis: Axis, first: int, last: int) -> str:
    """Name a range of periods, as in "day 3" or "days 3 to 5". Both ends are counted from 1 and included.

    Under a lead the first period also holds events from before the start, so a range from it is
    "up to day 5".
    """
    if first == 1 and axis.lead:
        return f"up to {axis.unit} {last}"
    return f"{axis.unit} {first}" if first == last else f"{axis.unit}s {first} to {last}"


def during(axis: Axis, first: int, last: int) -> str:
    """Return `period_range` with its preposition: "on day 3", "in weeks 3 to 5" or "up to week 5"."""
    periods = period_range(axis, first, last)
    if first == 1 and axis.lead:
        return periods
    return f"on {periods}" if axis.unit == "day" and first == last else f"in {periods}"


def bin_label(edges: Sequence[float], first: int, last: int) -> str:
    """Name the bins from `first` to `last`, both included, as one range such as "40 to under 55".

    Bin 0 lies below the first edge, and bin `len(edges)` runs from the last edge up.
    """
    has_upper_edge = last < len(edges)
    if first == 0:
        return f"under {edges[last]:.10g}" if has_upper_edge else "of any size"
    lower_edge = edges[first - 1]
    return (
        f"{lower_edge:.10g} to under {edges[last]:.10g}" if has_upper_edge else f"{lower_edge:.10g} or more"
    )


def join_words(words: Sequence[str]) -> str:
    """Join words as in a sentence: "a", "a and b", or "a, b and c"."""
    all_but_last = ", ".join(words[:-1])
    last = words[-1] if words else ""
    if all_but_last and last:
        return f"{all_but_last} and {last}"
    return all_but_last or last


def _summarize_mode(grid: Grid, mode: int, vector: np.ndarray, horizon: int | None) -> _ModeSummary:
    """Describe a pattern's vector along one mode, in the way that suits the mode's kind."""
    axis = grid.axes[mode]
    if axis.kind == "time":
        return _summarize_time(axis, vector[:horizon])
    if axis.kind == "category":
        return _summarize_category(axis, vector, is_main=mode == _main_category(grid))
    if axis.kind == "bins":
        return _summarize_bins(axis, vector)
    return _summarize_cycle(axis, vector)


def _main_category(grid: Grid) -> int | None:
    """Return the index of the category mode with the most values, or None if there is no category.

    That mode is taken to say what students did, so its values are shown first and without the mode's name.
    """
    categories = [mode for mode, axis in enumerate(grid.axes) if axis.kind == "category"]
    return max(categories, key=lambda mode: grid.shape[mode], default=None)


def _reads_alone(label: str) -> bool:
    """Return whether a label means something without its mode's name: "video" does, "3" and "yes" do not."""
    return label[:1].isalpha() and label.lower() not in ("true", "false", "yes", "no")


def _largest_positions(vector: np.ndarray) -> np.ndarray:
    """Return the fewest positions that together hold `_DESCRIBED_SHARE` of the vector, largest first."""
    largest_first = np.argsort(-vector.round(6), kind="stable")
    cumulative = np.cumsum(vector[largest_first])
    count = np.searchsorted(cumulative, _DESCRIBED_SHARE * vector.sum()) + 1
    return largest_first[:count]


def _shortest_range(vector: np.ndarray) -> tuple[int, int]:
    """Return the first and last position of the shortest range that holds `_DESCRIBED_SHARE` of the vector.

    Of several that are as short, it is the one that holds the most.
    """
    cumulative = np.concatenate([[0], np.cumsum(vector)])
    for length in range(1, len(vector) + 1):
        range_sums = (cumulative[length:] - cumulative[:-length]).round(6)
        if range_sums.max() >= _DESCRIBED_SHARE * cumulative[-1]:
            first = int(range_sums.argmax())
            return first, first + length - 1
    return 0, len(vector) - 1


def _group_into_ranges(positions: np.ndarray, max_gap: int = 0) -> list[tuple[int, int]]:
    """Group positions into ranges (first, last), in rising order. A range may skip `max_gap` in a row."""
    ordered = np.sort(positions)
    group_starts = np.flatnonzero(np.diff(ordered) > max_gap + 1) + 1
    return [(int(group[0]), int(group[-1])) for group in np.split(ordered, group_starts)]


def _positions_in(ranges: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return every position in the ranges (first, last), with both ends included."""
    return np.concatenate([np.arange(first, last + 1) for first, last in ranges])


def _summarize_category(axis: Axis, vector: np.ndarray, is_main: bool) -> _ModeSummary:
    """Name a category's largest values, as in "video, forum, wiki and 2 others" or "source mobile".

    Any category but the main one is left out if the pattern is spread over most of its values.
    """
    largest = _largest_positions(vector)
    vocabulary_size = len(vector) - 2  # Without OTHER and MISSING.
    if not is_main and len(largest) >= max(2, _DESCRIBED_SHARE * vocabulary_size):
        return _ModeSummary("", np.arange(len(vector)))

    # One value over the limit is named too, in place of "1 others".
    named = largest if len(largest) == _MAX_NAMED + 1 else largest[:_MAX_NAMED]
    labels = [axis.labels[position] for position in named]
    unnamed_count = len(largest) - len(named)
    text = join_words([*labels, f"{unnamed_count} others"] if unnamed_count else labels)
    if is_main and all(_reads_alone(label) for label in labels):
        return _ModeSummary(text, largest)
    return _ModeSummary(f"{axis.name} {text}", largest)


def _summarize_time(axis: Axis, vector: np.ndarray) -> _ModeSummary:
    """Say when a pattern is active, as in "days 3 to 9", "weeks 1 and 6 to 7" or "throughout"."""
    period_count = len(vector)
    ranges = _active_ranges(vector)
    positions = _positions_in(ranges)
    if period_count >= _THROUGHOUT_MIN_PERIODS and len(positions) > _THROUGHOUT_SHARE * period_count:
        return _ModeSummary("throughout", np.arange(period_count))
    numbered = [(first + 1, last + 1) for first, last in ranges]
    if len(ranges) == 1 or (axis.lead and positions[0] == 0):
        return _ModeSummary(join_words([period_range(axis, *ends) for ends in numbered]), positions)
    texts = [f"{first}" if first == last else f"{first} to {last}" for first, last in numbered]
    return _ModeSummary(f"{axis.unit}s {join_words(texts)}", positions)


def _active_ranges(vector: np.ndarray) -> list[tuple[int, int]]:
    """Return the ranges of periods (first, last) that hold most of a time vector, counted from 0.

    That is a single range, unless the vector has a few separate peaks that are much shorter than it.
    """
    largest = _largest_positions(vector)
    peaks = _group_into_ranges(largest, max_gap=len(vector) // _GAP_DIVISOR)
    first, last = _shortest_range(vector)
    if len(peaks) > _MAX_NAMED or last - first + 1 <= _MAX_RANGE_OVER_PEAKS * len(largest):
        return [(first, last)]
    peak_sums = [vector[peak_first : peak_last + 1].sum() for peak_first, peak_last in peaks]
    least_sum = _MINOR_PEAK * max(peak_sums)
    return [peak for peak, peak_sum in zip(peaks, peak_sums, strict=True) if peak_sum >= least_sum]


def _summarize_bins(axis: Axis, vector: np.ndarray) -> _ModeSummary:
    """Name a pattern's largest bins, with neighbours joined, as in "score 40 to under 70 and (missing)"."""
    largest = _largest_positions(vector)
    missing_position = len(vector) - 1
    bins = largest[largest != missing_position]
    texts = []
    if len(bins):
        texts = [bin_label(axis.edges, first, last) for first, last in _group_into_ranges(bins)]
    if missing_position in largest:
        texts.append(MISSING)
    return _ModeSummary(f"{axis.name} {join_words(texts)}", largest)


def _summarize_cycle(axis: Axis, vector: np.ndarray) -> _ModeSummary:
    """Name a pattern's hours, as in "22:00 to 02:00", or its weekdays. An even spread is left out."""
    largest = _largest_positions(vector)
    is_even = len(largest) >= _DESCRIBED_SHARE * len(vector) and np.ptp(vector) < vector.max() / 2
    if is_even:
        return _ModeSummary("", np.arange(len(vector)))

    ranges = _group_into_ranges(largest, max_gap=1 if axis.unit == "hour" else 0)
    positions = _positions_in(ranges)
    # A cycle wraps round, so a range at its end and one at its start are the same range.
    opening_first, opening_last = ranges[0]
    closing_first, closing_last = ranges[-1]
    if len(ranges) > 1 and opening_first == 0 and closing_last == len(vector) - 1:
        ranges = [*ranges[1:-1], (closing_first, opening_last)]

    if axis.unit == "hour":
        texts = [f"{first:02}:00 to {last + 1:02}:00" for first, last in ranges]
    else:
        days = axis.labels
        texts = [days[first] if first == last else f"{days[first]} to {days[last]}" for first, last in ranges]
    return _ModeSummary(join_words(texts), positions)
