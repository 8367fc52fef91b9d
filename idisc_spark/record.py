"""What model.json holds. It is plain data, with no student's key."""

import hashlib
import json
from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from .accounting import RowAccounting, StudentAccounting
from .core.arrays import Array
from .core.predictor import Predictor
from .errors import IDiscError
from .settings import Settings

FORMAT = 1


@dataclass(frozen=True)
class Pattern:
    name: str
    level: int
    label: int
    """Its class; for a pattern of the pooled tensor, the class with the larger share."""
    description: str
    parent: str | None
    mass: float
    distinctiveness: float
    verdict: str
    stability: float
    lift: float
    lift_low: float
    lift_high: float
    share: tuple[float, float]
    activity: tuple[float, float]
    leavers_silence: bool
    """It is distinctive, but not among students who were still there."""


@dataclass(frozen=True)
class LevelRecord:
    hierarchy: Array | None
    """P, from this level's pairs (rows) to those of the level above (columns)."""
    pairs: list[list[int]]
    """By class, the pair that each pattern belongs to."""
    objective: list[float]
    error: float
    stop_reason: str


@dataclass(frozen=True)
class ActivityMap:
    """The collective tensors, not normalized, summed down to two modes and cut to their busiest values."""

    modes: tuple[int, int]
    positions: tuple[list[int], list[int]]
    means: Array
    """Classes × the first mode's positions × the second's."""


@dataclass(frozen=True)
class Training:
    version: str
    rows: RowAccounting
    students: StudentAccounting
    sample: int
    """How many students the driver held for the heads."""
    ranks: list[int]
    stopped_early: str | None


@dataclass(frozen=True)
class Record:
    format: int
    model_id: str
    settings: Settings
    calendar: bool
    training: Training
    patterns: list[Pattern]
    """In the order of the embedding."""
    levels: list[LevelRecord]
    activity: tuple[float, float]
    """The sum of each class's collective tensor."""
    activity_maps: list[ActivityMap]
    profiles: list[Array]
    """For each mode, classes × patterns × values: each `Pattern.activity`, split along that mode."""
    predictor: Predictor

    def identified(self) -> "Record":
        """With a digest of its content as `model_id`."""
        return replace(self, model_id=hashlib.sha256(replace(self, model_id="").to_json()).hexdigest()[:12])

    def to_json(self) -> bytes:
        return _JSON.dump_json(self)


_JSON = TypeAdapter(Record)


def from_json(content: bytes, place: str) -> Record:
    remedy = "Copy it again from where it was saved, or fit again."
    try:
        tree = json.loads(content)
    except ValueError:
        raise IDiscError(f"{place} is cut short or damaged: it is not whole JSON. {remedy}") from None
    version = tree.get("format") if isinstance(tree, dict) else None
    if not isinstance(version, int):
        raise IDiscError(f"{place} is not an iDisc model: it has no format version.")
    if version > FORMAT:
        raise IDiscError(
            f"{place} has format {version}, newer than this release's {FORMAT}. Upgrade idisc-spark."
        )
    try:
        return _JSON.validate_python(tree)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise IDiscError(f"{place} is damaged at `{where}`. {remedy}") from None
