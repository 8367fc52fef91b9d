"""All that one pass over the events tells the checks. The counts of different tasks add up in any order."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from idisc_spark.core.coverage import Value
from idisc_spark.core.feed import Problem
from idisc_spark.core.grid import Grid
from idisc_spark.core.students import Students
from idisc_spark.thresholds import MOST_STRAY_STUDENTS

from .spellings import sample_of_keys

PASS_COUNTS = "_pass_counts"
"""Names the column, or the kind of row, in which a task's counts travel to the driver as JSON."""

LATEST_STUDENTS = MOST_STRAY_STUDENTS + 1
NO_STUDENT = 0
"""The address of an event row that belongs to no student on the roster."""


class GapKey(NamedTuple):
    """A `core.feed.Gap`, with its cohort's name in place of its students."""

    cohort: str
    problem: Problem
    value: Value | None
    first: float
    last: float


@dataclass
class PassCounts:
    """What one task, or a whole pass, counted for the checks.

    Every field is a dict. All but `latest_events` and `idle_keys` are added up key by key.
    """

    latest_events: dict[int, float] = field(default_factory=dict)
    """The newest event before `as_of`, by address: of NO_STUDENT, and of the few who were active last."""
    idle_keys: dict[str, int] = field(default_factory=dict)
    """A sample of the keys of students who should have events and have none, each with its `sampling_rank`.
    """

    rows: Counter[int] = field(default_factory=Counter)
    """Event rows, by `RowStatus`."""
    value_totals: dict[str, np.ndarray] = field(default_factory=dict)
    """By the mode's name, the used events at each position of its axis."""
    students: dict[str, float] = field(default_factory=lambda: defaultdict(int))
    """Those who are "active", "idle" or "expected idle", and those who have "outrun" the last horizon.

    Of the last, the ones "without a head" have later periods that count, and are left out of `scored`.
    """
    counted_until: Counter[float] = field(default_factory=Counter)
    """The students who should have events, by the end of their last complete period."""

    # Only scoring has these.
    running: Counter[str] = field(default_factory=Counter)
    finished: Counter[str] = field(default_factory=Counter)
    """The students of running courses and of finished ones, by status."""
    gaps: Counter[GapKey] = field(default_factory=Counter)
    """The students who have not left, by each gap that touches them."""
    scored: Counter[tuple[str | None, int]] = field(default_factory=Counter)
    pattern_sums: dict[tuple[str | None, int], np.ndarray] = field(default_factory=dict)
    """By cohort and head's horizon: the scored students, and the sums of their patterns' inputs.

    Cohorts that are too small to be judged by themselves are counted together, under None.
    """

    # Only fitting and evaluating have these.
    classes: Counter[int] = field(default_factory=Counter)
    """The labelled students with a sound feed, by label."""
    no_data: Counter[str] = field(default_factory=Counter)
    """The other labelled students, by cohort."""

    def note_event(self, address: int, instant: float) -> None:
        """Note an event of the student with this address, and forget all students but the latest few."""
        self.latest_events[address] = max(instant, self.latest_events.get(address, -np.inf))
        students = sorted(self.latest_events.keys() - {NO_STUDENT}, key=self.latest_events.__getitem__)
        for earlier_student in students[:-LATEST_STUDENTS]:
            del self.latest_events[earlier_student]

    def count_values(self, counts: csr_array, grid: Grid) -> None:
        """Add the events in these student tensors to the totals of the values of each mode but time."""
        for mode, axis in enumerate(grid.axes):
            if axis.kind != "time":
                totals = np.bincount(grid.coordinate(counts.indices, mode), counts.data, len(axis.labels))
                self.value_totals[axis.name] = self.value_totals.get(axis.name, 0.0) + totals

    def count_idle(
        self,
        students: Students,
        keys: pa.Array,
        elapsed: np.ndarray,
        should_be_active: np.ndarray,
        idle_share: np.ndarray | float,
    ) -> None:
        """Count who has events in their `elapsed` periods, and who has none although they `should_be_active`.

        `idle_share` is each student's chance of having none, in the quietest cohorts of training.
        """
        has_events = np.diff(students.counts.indptr) > 0
        is_idle = should_be_active & ~has_events
        self.students["active"] += int(has_events.sum())
        self.students["idle"] += int(is_idle.sum())
        self.students["expected idle"] += float((idle_share * should_be_active).sum())
        self.idle_keys = sample_of_keys(self.idle_keys, keys.filter(is_idle).to_pylist())
        ends, students_ending = np.unique(
            students.windows.end_of_period(elapsed)[should_be_active].round(3), return_counts=True
        )
        self.counted_until.update(dict(zip(ends.tolist(), students_ending.tolist(), strict=True)))

    def add(self, other: Self) -> None:
        """Add another task's counts to these."""
        for address, instant in other.latest_events.items():
            self.note_event(address, instant)
        self.idle_keys = sample_of_keys(self.idle_keys | other.idle_keys, [])
        for name in vars(self).keys() - {"latest_events", "idle_keys"}:
            ours = getattr(self, name)
            for key, amount in getattr(other, name).items():
                ours[key] = ours.get(key, 0) + amount

    def to_json(self) -> str:
        """Write each field, under its name, as a list of its keys and values."""
        return json.dumps({name: list(items.items()) for name, items in vars(self).items()}, default=list)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote, restoring its tuples, arrays and `GapKey`s."""
        counts = cls()
        for name, items in json.loads(text).items():
            target = getattr(counts, name)
            for key, amount in items:
                target[_as_tuples(key)] = np.array(amount) if isinstance(amount, list) else amount
        counts.gaps = Counter({GapKey(*key): students for key, students in counts.gaps.items()})
        return counts

    @classmethod
    def merged(cls, texts: Iterable[str]) -> Self:
        """Add up the counts of all tasks, each from `to_json`."""
        total = cls()
        for text in texts:
            total.add(cls.from_json(text))
        return total


def _as_tuples(key: Any) -> Any:
    """Undo JSON's turning of a key's tuples into lists."""
    return tuple(map(_as_tuples, key)) if isinstance(key, list) else key
