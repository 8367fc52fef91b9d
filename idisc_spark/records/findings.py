"""The part of model.json that the report shows. Scoring needs none of it."""

from dataclasses import dataclass, field, replace
from typing import Any

from idisc_spark.core.arrays import Array
from idisc_spark.core.validate.cohorts import Agreement, CohortFigures, RateTally
from idisc_spark.core.validate.facts import Fact, Headcount
from idisc_spark.core.validate.rates import Rate, Reading, class_that_goes_with


@dataclass(frozen=True)
class Pattern:
    """One pattern, with its description and the evidence for it. docs/method.md defines the figures."""

    name: str
    """Its level, class and index, as in "L0_C1_P2"."""
    level: int
    label: int
    """Its class; for a pattern of the pooled tensor, the class with the larger share."""
    description: str
    parent: str | None
    """The name of the pattern of its class in the level above that it overlaps most."""
    mass: float
    """Its weight in the factorization: common mass plus own mass."""
    distinctiveness: float
    """The fraction of `mass` that is its class's own mass."""
    verdict: str
    stability: float
    """How well it recurs in halves of the students, from 0 to 1."""
    lift: float
    """Its share in class `label`, over its share in the other class."""
    lift_low: float
    lift_high: float
    """The ends of the lift's 95% interval."""
    share: tuple[float, float]
    """By class, the fraction of the class's activity that is in the pattern."""
    activity: tuple[float, float]
    """By class, the mean student's activity in the pattern."""
    leavers_silence: bool
    """True if it is distinctive only because leavers fall silent: among those still enrolled, it is not."""

    # A model of format 1 has none of the following.
    named_share: tuple[float, float] | None = None
    """For each class, the fraction of its activity that is in exactly the cells which `description` names."""
    rates: tuple[Rate, Rate] | None = None
    """The outcomes of the students with many events in those cells, and of their classmates with fewer."""
    reading: Reading | None = None
    """For a distinctive pattern, whether it is a sign of its class or only a matter of share."""
    agreement: Agreement | None = None
    """In how many cohorts its lift is over 1. None if the config names no cohort."""

    # Nor has a model of format 2.
    idle_rate: Rate | None = None
    """The outcomes of the students who had no event of any kind in the named periods."""
    rate_tally: RateTally | None = None
    """In how many cohorts `rates` point each way. None if the config names no cohort."""
    little_includes_idle: bool = False
    """Whether the second of `rates` includes those who did nothing, because too few of the active differ."""

    @property
    def sign_of(self) -> int | None:
        """The class that doing much of it goes with, or None. It may be the one with the smaller share."""
        if self.reading == "sign":
            return self.label
        if self.verdict == "unsupported" or self.rates is None:
            return None
        return class_that_goes_with(*self.rates)


@dataclass(frozen=True)
class LevelRecord:
    """How one level's patterns pair up, and how the solver fared on it."""

    hierarchy: Array | None
    """P, from this level's pairs (rows) to those of the level above (columns)."""
    pairs: list[list[int]]
    """By class, the pair that each pattern belongs to."""
    objective: list[float]
    """At the start, and after each sweep."""
    error: float
    """The relative error after this level and those above it."""
    stop_reason: str


@dataclass(frozen=True)
class ActivityMap:
    """The collective tensors, not normalized, summed down to two modes and cut to their busiest values."""

    modes: tuple[int, int]
    positions: tuple[list[int], list[int]]
    """For each of the two modes, the positions along it that are kept."""
    means: Array
    """(classes, the first mode's positions, the second mode's positions)"""


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a fit learned about how the classes differ."""

    patterns: list[Pattern]
    """In the order of the embedding."""
    levels: list[LevelRecord]
    activity: tuple[float, float]
    """The sum of each class's collective tensor."""
    activity_maps: list[ActivityMap]
    profiles: list[Array]
    """For each mode, (classes, patterns, mode size): each `Pattern.activity`, split along that mode."""
    facts: list[Fact] = field(default_factory=list)
    cohort_count: int | None = None
    """How many cohorts the sample has, with those that are too small to list."""
    cohorts: list[CohortFigures] = field(default_factory=list)
    """The patterns' figures within each of the largest cohorts."""
    headcount: Headcount | None = None
    """None before format 3, when `facts` included leavers, and `rates` those who did nothing."""
    is_withheld: bool = False
    """Whether a class has so few people that every figure of the classes has been blanked."""

    def withheld(self) -> "Findings":
        """Return these findings without any figure of either class. Scoring uses none of them."""
        blank: dict[str, Any] = dict.fromkeys(["named_share", "rates", "idle_rate", "reading"])
        blank |= {"share": (0.0, 0.0), "activity": (0.0, 0.0), "lift": 1.0, "lift_low": 1.0, "lift_high": 1.0}
        return Findings(
            patterns=[replace(pattern, **blank) for pattern in self.patterns],
            levels=self.levels,
            activity=(0.0, 0.0),
            activity_maps=[],
            profiles=[0 * profile for profile in self.profiles],
            is_withheld=True,
        )
