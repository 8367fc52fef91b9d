"""The kinds of mode, as the user declares them."""

import re
from dataclasses import KW_ONLY
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from idisc_spark.thresholds import MAX_BINS, MAX_PERIODS, MAX_VALUES

DAY = 86_400
_SECONDS_PER_UNIT = {"m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY}
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

Value = str | bool | int | float


def parse_duration(length: str | float, may_be_zero: bool = False) -> float:
    """Convert a length of time such as "6h" to seconds. A number is in the log's units, and stays as it is.

    Raises ValueError if the text has another form, or the length is not above zero.
    """
    if isinstance(length, str):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([mhdw])\s*", length.lower())
        if not match:
            raise ValueError(f'"{length}" is not a length of time; write it like "30m", "6h", "1d" or "2w"')
        length = float(match[1]) * _SECONDS_PER_UNIT[match[2]]
    if not (length > 0 or (may_be_zero and length == 0)):
        raise ValueError("a length of time must be above zero")
    return float(length)


@dataclass(frozen=True, config=_STRICT)
class _Mode:
    """What all modes have: a `column` of the events or a SQL `expr` to read, and perhaps a `name`."""

    column: str | None = None
    _: KW_ONLY
    expr: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if (self.column is None) == (self.expr is None):
            raise ValueError("give either `column` or `expr`")

    @property
    def title(self) -> str:
        """What messages and reports call this mode."""
        return self.name or self.column or str(self.expr)


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Time(_Mode):
    """Periods of `step` since `origin`; or, with `end` and no `step`, equal parts of each course."""

    origin: str | float | datetime | date
    periods: Annotated[int, Field(ge=1, le=MAX_PERIODS)]
    step: str | float | None = None
    end: str | None = None
    lead: str | float | None = None
    """How long before their start a student's events still count. They go in the first period."""
    kind: Literal["time"] = "time"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lead is not None:
            parse_duration(self.lead, may_be_zero=True)
        if self.step is not None:
            parse_duration(self.step)  # Raises if it is no length of time.
        elif self.end is None:
            raise ValueError('give `step` (such as "1d"), or `end` for equal parts of each course')


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Category(_Mode):
    """The listed `values`, or the `max_values` most frequent; then `(other)` and `(missing)`."""

    values: Annotated[list[Value], Field(min_length=1, max_length=MAX_VALUES)] | None = None
    max_values: Annotated[int, Field(ge=1, le=MAX_VALUES)] = 50
    kind: Literal["category"] = "category"


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Cycle(_Mode):
    """The hour of the day or the day of the week, in the config's zone."""

    unit: Literal["hour", "weekday"]
    kind: Literal["cycle"] = "cycle"

    @property
    def title(self) -> str:
        """What messages and reports call this mode."""
        return self.name or self.unit


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Bins(_Mode):
    """Ranges of a number, between `edges` or at `quantiles`: a count of bins, or fractions."""

    edges: Annotated[list[float], Field(min_length=1, max_length=MAX_BINS)] | None = None
    quantiles: Annotated[int, Field(ge=2, le=MAX_BINS)] | list[Annotated[float, Field(gt=0, lt=1)]] | None = (
        None
    )
    kind: Literal["bins"] = "bins"

    def __post_init__(self) -> None:
        super().__post_init__()
        has_edges = self.edges is not None
        has_quantiles = bool(self.quantiles)
        if has_edges == has_quantiles:
            raise ValueError("give either `edges` or `quantiles`")
        if any(low >= high for low, high in pairwise(self.edges or [])):
            raise ValueError("`edges` must rise")


Mode = Annotated[Time | Category | Cycle | Bins, Field(discriminator="kind")]
MODE_CLASSES = get_args(get_args(Mode)[0])
