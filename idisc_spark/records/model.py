"""What model.json holds. It is plain data, with no student's key."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from idisc_spark.config.privacy import without_ids
from idisc_spark.config.settings import Settings
from idisc_spark.core.predict.predictor import Predictor
from idisc_spark.errors import IDiscError

from .accounting import RowAccounting, StudentAccounting
from .findings import Findings
from .migrations import from_format_1, from_format_2

FORMAT = 3


@dataclass(frozen=True)
class TrainingRecord:
    """What a model was trained on, by which release, and at which ranks."""

    version: str
    rows: RowAccounting
    students: StudentAccounting
    sample: int
    """How many students the driver held for the heads."""
    ranks: list[int]
    stopped_early: str | None
    dates: tuple[str, str] | None = None
    """The first and the last day of the windows, where times are dates."""


@dataclass(frozen=True)
class _Heading:
    """First in the file, so that even a model that was cut short can be recognized."""

    format: int
    model_id: str


@dataclass(frozen=True)
class Record(Findings, _Heading):
    """A whole model."""

    settings: Settings
    calendar: bool
    """Whether the log's times are dates, and not plain numbers."""
    training: TrainingRecord
    predictor: Predictor

    def __post_init__(self) -> None:
        """Raise `ValueError` unless each mode's factor has a row for each of the mode's labels."""
        features = self.predictor.features
        if features.grid.shape != tuple(map(len, features.basis.factors)):
            raise ValueError("the modes' labels do not match the patterns")

    def with_settings(self, settings: Settings) -> "Record":
        """Return this model under tonight's `settings`. With no `students.exit`, it expects no exits."""
        predictor = self.predictor
        norms = predictor.norms
        if norms and norms.usual and not settings.students.exit:
            usual = replace(norms.usual, left=0 * norms.usual.left, left_overall=0 * norms.usual.left)
            predictor = replace(predictor, norms=replace(norms, usual=usual))
        return replace(self, settings=settings, predictor=predictor)

    @property
    def fit_id(self) -> str:
        """A digest of what the last head learned. Unlike `model_id`, it stays when settings are adjusted."""
        slopes = self.predictor.horizons[-1].heads["model"].slopes
        return hashlib.sha256(json.dumps(slopes.tolist()).encode()).hexdigest()[:12]

    def identified(self) -> "Record":
        """Return this model with a digest of its content as its `model_id`."""
        return replace(self, model_id=_digest(replace(self, model_id="")._dump())[:12])

    def to_json(self) -> bytes:
        """Write model.json. Its last field is a checksum of the rest, by which an edited file is known."""
        content = self._dump()
        return content[:-1] + f',"checksum":"{_digest(content)}"}}'.encode()

    def _dump(self) -> bytes:
        return _JSON.dump_json(replace(self, settings=without_ids(self.settings)))


_JSON = TypeAdapter(Record)


def from_json(content: bytes, path: str) -> Record:
    """Read the `content` of a model.json of any released format, and refuse one that is damaged or newer."""
    remedy = "Copy it again from where it was saved, or fit again."
    try:
        tree = json.loads(content)
    except ValueError:
        raise IDiscError(f"{path} is cut short or damaged: it is not whole JSON. {remedy}") from None
    version = tree.get("format") if isinstance(tree, dict) else None
    if not isinstance(version, int):
        raise IDiscError(f"{path} is not an iDisc model: it has no format version.")
    if version > FORMAT:
        raise IDiscError(
            f"{path} has format {version}, newer than this release's {FORMAT}. Upgrade idisc-spark."
        )
    if version > 1 and tree.pop("checksum", None) != _digest(content):
        raise IDiscError(
            f"{path} has been edited or damaged since it was saved, so it is no longer the model that its "
            f"`model_id` names. {remedy} To change a setting, use `model.adjusted(...)`."
        )
    try:
        if version == 1:
            from_format_1(tree, content)
        if version <= 2:
            from_format_2(tree)
        return _JSON.validate_python(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        where = f" at `{'.'.join(map(str, fault['loc']))}`" if fault["loc"] else f": {fault['ctx']['error']}"
        raise IDiscError(f"{path} is damaged{where}. {remedy}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise IDiscError(f"{path} is damaged at {error}. {remedy}") from None


def _digest(content: bytes) -> str:
    """Hash the data in some JSON, whatever its indenting, its order of keys, or its spelling of 1.0."""
    tree: dict[str, Any] = json.loads(content, parse_int=float)
    tree.pop("checksum", None)
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()
