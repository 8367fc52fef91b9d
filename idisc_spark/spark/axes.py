"""From the modes and their values to the tensor's labelled axes."""

import numpy as np

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY, Bins, Category, Cycle, Mode, Time
from idisc_spark.config.spelling import normal_value
from idisc_spark.core.grid import MISSING, OTHER, Axis, Grid
from idisc_spark.core.wording import bin_label
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import DEFAULT_LEAD_STEPS, MAX_CELLS

from .vocabulary import Frequency, Vocabulary

_UNITS = {3_600: "hour", DAY: "day", 7 * DAY: "week"}
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_HOW_TO_SHRINK = {
    "time": "use a longer `step` and fewer `periods`",
    "category": "lower its `max_values`, or list fewer `values`",
    "bins": "use fewer bins",
    "cycle": "remove it",
}


def learn_grid(modes: list[Mode], clock: Clock, vocabulary: Vocabulary) -> Grid:
    """Make an axis for each mode, and refuse a grid with too many cells.

    An empty vocabulary gives the smallest grid that the modes allow, by which a huge one shows at once.
    """
    axes = []
    for index, mode in enumerate(modes):
        frequencies = vocabulary.values.get(index, [])
        match mode:
            case Time():
                labels = [str(period + 1) for period in range(mode.periods)]
                unit = _period_unit(mode, clock)
                axes.append(Axis(mode.title, "time", labels, unit, lead=_lead_in_words(mode, clock, unit)))
            case Cycle():
                labels = _WEEKDAYS if mode.unit == "weekday" else [f"{hour:02}:00" for hour in range(24)]
                axes.append(Axis(mode.title, "cycle", labels, mode.unit))
            case Bins():
                edges = mode.edges or _quantile_edges(mode, frequencies)
                labels = [bin_label(edges, position, position) for position in range(len(edges) + 1)]
                axes.append(Axis(mode.title, "bins", [*labels, MISSING], edges=edges))
            case Category():
                axes.append(
                    _category_axis(mode, frequencies, vocabulary.present.get(index, 0), vocabulary.rows)
                )
    grid = Grid(axes)
    if grid.size > MAX_CELLS:
        largest = max(axes, key=lambda axis: len(axis.labels))
        raise IDiscError(
            f"The modes make {' × '.join(map(str, grid.shape))} = {grid.size:,} cells, over the limit of "
            f"{MAX_CELLS:,}. The largest is {largest.name}: {_HOW_TO_SHRINK[largest.kind]}."
        )
    return grid


def _period_unit(mode: Time, clock: Clock) -> str:
    """Choose the word for one period, from the step or, where time is a number, from the mode's name."""
    if clock.step is None:
        return "part"
    if clock.calendar:
        return _UNITS.get(int(clock.step), "period")
    return mode.name if mode.name in (*_UNITS.values(), "month") else "period"


def _lead_in_words(mode: Time, clock: Clock, unit: str) -> str:
    """Write the mode's `lead`, such as "4 weeks", or "" if it is 0. `unit` is the word for one period."""
    lead = clock.lead(mode)
    if lead == 0:
        return ""
    if lead is None:
        amount = float(DEFAULT_LEAD_STEPS)
    elif clock.calendar:
        seconds = max((seconds for seconds in _UNITS if lead % seconds == 0), default=min(_UNITS))
        amount, unit = lead / seconds, _UNITS[seconds]
    elif clock.step:
        amount = lead / clock.step
    else:
        amount, unit = lead, "time unit"
    return f"{amount:g} {unit}" if amount == 1 else f"{amount:g} {unit}s"


def _category_axis(mode: Category, frequencies: list[Frequency], rows_with_a_value: int, rows: int) -> Axis:
    """Make a category's axis from its listed `values`, or else from the commonest ones in the log."""
    frequencies = [value for value in frequencies if value.spelling.lower() not in (OTHER, MISSING)]
    labels = [value.spelling for value in frequencies]
    known_rows = sum(value.rows for value in frequencies)
    if mode.values:
        listed = {normal_value(value): str(value).strip() for value in mode.values}
        labels = list(listed.values())
        known_rows = sum(value.rows for value in frequencies if normal_value(value.spelling) in listed)
        if frequencies and not known_rows:
            raise IDiscError(
                f"Hardly any event has one of the `values` of the mode {mode.title}. "
                f"The commonest are {', '.join(repr(value.spelling) for value in frequencies[:5])}."
            )
    return Axis(
        mode.title,
        "category",
        [*labels, OTHER, MISSING],
        present_share=rows_with_a_value / max(rows, 1),
        known_share=known_rows / max(rows_with_a_value, 1),
    )


def _quantile_edges(mode: Bins, histogram: list[Frequency]) -> list[float]:
    """Find the distinct edges at the mode's `quantiles`, from a histogram of its rounded values."""
    if len(histogram) < 2:
        return []
    quantiles = mode.quantiles or []
    fractions = np.arange(1, quantiles) / quantiles if isinstance(quantiles, int) else np.array(quantiles)
    bars = sorted((float(f"{float(bar.spelling):.4g}"), bar.rows) for bar in histogram)
    values, rows = np.array(bars).T
    indices = np.searchsorted(np.cumsum(rows), fractions * rows.sum(), side="right")
    # An edge on the smallest value would leave the first bin empty, as where most values are zero.
    return np.unique(values[indices.clip(1, len(values) - 1)]).tolist()
