"""Some students: their tensors, and what the roster says of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from . import budget
from .rows import take_rows
from .windows import Windows

UNLABELLED = -1


@dataclass(frozen=True)
class AttributeColumn:
    """One of `students.attributes` in three forms. Each array has shape (students,)."""

    spelling: np.ndarray
    """The text as the roster writes it, or "" if blank."""
    normal_form: np.ndarray
    """The same text without differences of letter case, by which values are matched."""
    number: np.ndarray
    """The value as a number, or NaN if it is none."""


@dataclass(frozen=True)
class SourceActivity:
    """What some students did in one of several sources of events."""

    by_period: csr_array
    """Their events from that source, of shape (students, periods)."""
    lag: np.ndarray
    """Of shape (students,): how long the source may be silent."""


@dataclass(frozen=True)
class StoredEvents:
    """What an earlier night's scores say of some students. Each array is (students,), and NaN if nothing."""

    as_of: np.ndarray
    """That night."""
    periods: np.ndarray
    events: np.ndarray
    """The student's `horizon` and `events` on it."""
    had_left: np.ndarray
    """1 if their status was `left`, and else 0."""


@dataclass(frozen=True)
class Students:
    """Some students' tensors, windows and roster values. Each array has one row for each student."""

    counts: csr_array
    """The student tensors before the transform, of shape (students, cells)."""
    windows: Windows
    cohort: np.ndarray
    """The cohort's name, or "" where the config names no cohort."""
    part: np.ndarray
    """An id shared by the students who are judged together: a whole cohort, or one part of a huge cohort.

    Where no cohort is named, it is shared by those who started at about the same time.
    """
    student_hash: np.ndarray
    """A 64-bit hash of the key."""
    person: np.ndarray
    """A non-negative hash that all the enrolments of one person share."""
    likely_person: np.ndarray
    """The same or, where no person is named, a guess at it, by which people are counted for privacy."""
    stratum: np.ndarray
    """A hash of the cohort and the length of the window, within which the classes are balanced."""
    label: np.ndarray
    """1 for the positive class, 0 for the negative, and UNLABELLED where the outcome is not to be used."""
    sample_weight: np.ndarray
    """How many of their cohort's students each one stands for. It is 1 except in a fit's sample."""
    attributes: list[AttributeColumn]
    by: list[np.ndarray]
    """The text in each roster column by which an evaluation is sliced."""
    early_events: np.ndarray | None = None
    """How many of the events in each student's first period were before their start. None means none."""
    sources: list[SourceActivity] = field(default_factory=list)
    """One for each of the [[events]]."""
    stored: StoredEvents | None = None
    """Only the score job has this, and only where earlier nights are stored."""
    is_cut: np.ndarray | None = None
    """Whether `students.where` has left the student with classmates who are unlike the whole cohort."""
    lacks_leavers: np.ndarray | None = None
    """Whether it has removed any of the cohort who withdraw."""

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @property
    def is_labelled(self) -> np.ndarray:
        return self.label != UNLABELLED

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the students with these row numbers, in that order."""
        return take_rows(self, rows)

    def where(self, chosen: np.ndarray) -> Self:
        """Return the students for whom the mask `chosen` is true."""
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def with_cohorts_of(self, chosen: np.ndarray) -> np.ndarray:
        """Widen the mask `chosen` to everyone who shares a part with a chosen student."""
        return np.isin(self.part, np.unique(self.part[chosen]))

    def people(self, rows: np.ndarray) -> int:
        """Count the people among these `rows`, since one person can be several students."""
        return len(np.unique(self.likely_person[rows]))


def chunk_rows(counts: csr_array, periods: int) -> Iterator[slice]:
    """Split the rows of `counts` into runs whose arithmetic over `periods` takes tens of megabytes."""
    students = counts.shape[0]
    nonzeros_before = counts.indptr[:-1]
    load = nonzeros_before / budget.CHUNK_NONZEROS + np.arange(students) * (periods / budget.CHUNK_PERIODS)
    starts = np.flatnonzero(np.diff(np.floor(load), prepend=-1)).tolist()
    for start, stop in pairwise([*(starts or [0]), students]):
        yield slice(start, stop)
