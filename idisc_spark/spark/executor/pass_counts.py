"""All that one pass over the events tells the checks. The counts of different tasks add up in any order."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.comparisons import Accident
from idisc_spark.core.feed import Problem
from idisc_spark.core.grid import Grid, Value
from idisc_spark.core.students import Students
from idisc_spark.thresholds import FEWEST_PEOPLE, MOST_STRAY_STUDENTS

PASS_COUNTS = "_pass_counts"
"""Names the column, or the kind of row, in which a task's counts travel to the driver as JSON."""

LATEST_STUDENTS = MOST_STRAY_STUDENTS + 1
NO_STUDENT = 0
"""The address of an event row that belongs to no student on the roster."""
SMALL_COHORT = "(a cohort of very few people)"


class GapKey(NamedTuple):
    """A `core.feed.Gap`, with its cohort's name in place of its students."""

    cohort: str
    problem: Problem
    value: Value | None
    first: float
    last: float
    source: int | None


class ComparisonKey(NamedTuple):
    """What a `core.comparisons.Comparison` is of."""

    accident: Accident
    mode: int | None
    position: int | None
    source: int | None


@dataclass
class PassCounts:
    """What one task, or a whole pass, counted for the checks.

    Every field is a dict. All but the first two are added up key by key.
    """

    latest_events: dict[int, float] = field(default_factory=dict)
    """The newest event before `as_of`, by address: of NO_STUDENT, and of the few who were active last."""
    by_source: dict[int, "PassCounts"] = field(default_factory=dict)
    """With [[events]], each source's `rows`, `latest_events` and `active_days`."""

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
    active_days: Counter[int] = field(default_factory=Counter)
    """Its keys are the days on which there is a used event, numbered by `TimeScale.days`."""
    without_start: Counter[str] = field(default_factory=Counter)
    before_start: Counter[str] = field(default_factory=Counter)
    """By cohort: the students whose origin is blank, and those whose events all lie before their window."""

    # Only scoring has these.
    compared: dict[ComparisonKey, np.ndarray] = field(default_factory=dict)
    """For each comparison, the count that was found and the one that was expected."""
    lost_since: Counter[float] = field(default_factory=Counter)
    """The students whose stored events have vanished, by the instant of the night that counted them."""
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

    def of_source(self, index: int) -> "PassCounts":
        """Return the counts of one source. With [events] alone, they are these."""
        return self.by_source.get(index, PassCounts()) if self.by_source else self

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
        ends, students_ending = np.unique(
            students.windows.end_of_period(elapsed)[should_be_active].round(3), return_counts=True
        )
        self.counted_until.update(dict(zip(ends.tolist(), students_ending.tolist(), strict=True)))

    def add(self, other: Self) -> None:
        """Add another task's counts to these."""
        for address, instant in other.latest_events.items():
            self.note_event(address, instant)
        for index, counts in other.by_source.items():
            self.by_source.setdefault(index, PassCounts()).add(counts)
        for name in vars(self).keys() - {"latest_events", "by_source"}:
            ours = getattr(self, name)
            for key, amount in getattr(other, name).items():
                ours[key] = ours.get(key, 0) + amount

    def to_json(self) -> str:
        """Write each field, under its name, as a list of its keys and values."""
        by_source = {index: counts.to_json() for index, counts in self.by_source.items()}
        fields = vars(self) | {"by_source": by_source}
        return json.dumps({name: list(items.items()) for name, items in fields.items()}, default=list)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote, restoring its tuples, arrays and records."""
        counts = cls()
        for name, items in json.loads(text).items():
            target = getattr(counts, name)
            for key, amount in items:
                target[_as_tuples(key)] = np.array(amount) if isinstance(amount, list) else amount
        counts.gaps = Counter({GapKey(*key): students for key, students in counts.gaps.items()})
        counts.compared = {ComparisonKey(*key): pair for key, pair in counts.compared.items()}
        counts.by_source = {index: cls.from_json(str(text)) for index, text in counts.by_source.items()}
        return counts

    @classmethod
    def merged(cls, texts: Iterable[str]) -> Self:
        """Add up the counts of all tasks, each from `to_json`."""
        total = cls()
        for text in texts:
            total.add(cls.from_json(text))
        return total


def cohort_name(students: Students, row: int) -> str:
    """Name a student's cohort, or give SMALL_COHORT if it has so few people that its name could be theirs."""
    name = str(students.cohort[row])
    is_small = students.people(students.part == students.part[row]) < FEWEST_PEOPLE
    return SMALL_COHORT if name and is_small else name


def _as_tuples(key: Any) -> Any:
    """Undo JSON's turning of a key's tuples into lists."""
    return tuple(map(_as_tuples, key)) if isinstance(key, list) else key
