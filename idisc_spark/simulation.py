"""Simulated terms with known patterns, from a few hundred students to millions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import betainc

from .config.modes import DAY
from .errors import IDiscError

SOURCES = ("browser", "mobile")
EVENTS = ("video", "problem", "forum", "wiki", "navigate", "download", "grades")


class _Pattern(NamedTuple):
    """A planted way of studying."""

    timing: tuple[float, float]
    """The two parameters of the Beta distribution of its sessions over the course."""
    source_shares: tuple[float, float]
    """Its mix of SOURCES."""
    event_percents: tuple[int, ...]
    """Its mix of EVENTS, in whole percent."""
    sessions: tuple[float, float]
    """The relative number of its sessions for a student who completes, and for one who drops out."""


_PATTERNS = {
    "lectures": _Pattern((1.0, 1.2), (0.85, 0.15), (80, 2, 1, 7, 8, 2, 0), (4.0, 2.8)),
    "practice": _Pattern((4.0, 1.6), (0.95, 0.05), (3, 78, 0, 3, 4, 0, 12), (3.0, 0.9)),
    "discussion": _Pattern((2.5, 2.5), (0.15, 0.85), (2, 2, 72, 18, 6, 0, 0), (1.5, 0.5)),
    "sampling": _Pattern((1.0, 9.0), (0.35, 0.65), (6, 0, 1, 3, 55, 35, 0), (0.7, 1.6)),
}
_MEAN_EVENTS_PER_SESSION = 8
_STUDENTS_PER_FILE = 25_000
_STUDENTS_PER_ADVISOR = 200
# The config counts time in days for courses up to this long, and in weeks for longer ones.
_MAX_DAILY_COURSE_DAYS = 35
_HOUR = 3_600

_CONFIG = """\
# A simulated term. To use your own data, change the title, the paths and the column names.
key = ["enrolment_id"]

[display]
title = "A simulated term, with no real students"

[events]
path = "events"

[students]
path = "students"
label = "dropout"
positive = 1
cohort = ["course"]
keep = ["advisor"]
{students}
[[modes]]
kind = "time"
name = "{unit}"
column = "time"
origin = "course_start"
{end}step = "{step}d"
periods = {periods}

[[modes]]
kind = "category"
column = "source"

[[modes]]
kind = "category"
column = "event"
"""


class _Students(NamedTuple):
    """A batch of simulated students. Every field is (students,)."""

    ids: np.ndarray
    course: np.ndarray
    course_start: np.ndarray
    """In days since 1970."""
    course_days: np.ndarray
    drops_out: np.ndarray
    withdraws: np.ndarray
    """Whether the student is a dropout who leaves before the course ends."""
    join_day: np.ndarray
    leave_day: np.ndarray
    """Both are counted from the course's start. A student who stays leaves at `course_days`."""


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """A simulated term, in which students study in sessions that each follow one of four patterns.

    "lectures" is nearly common to both classes, "practice" and "discussion" are the completers', and
    "sampling" is the dropouts'. `days` and `dropout_rates` are dealt to the courses in turn.
    """

    students: int = 4_000
    events_per_student: float = 100
    courses: int = 4
    days: Sequence[int] = (30,)
    dropout_rates: Sequence[float] = (0.35, 0.5)
    start: date = date(2025, 9, 1)
    difference: float = 1.0
    """How far the classes differ: 1 as above, 0 not at all."""
    design: float = 0.15
    """How far the courses differ in their mix of patterns."""
    leaving: float = 0.0
    """The share of dropouts who withdraw on some day, and are silent from then on."""
    late: float = 0.0
    """The share of students who join in the first third of their course."""
    enrolments_per_person: int = 1
    silent_courses: int = 0
    """How many of the courses do not use the platform."""
    calls: Mapping[int, date] = field(default_factory=dict, hash=False)
    """The day on which each person was first called, by `person_id`."""
    persuaded: float = 0.0
    """The chance that a call keeps a dropout who has not yet left. They then study as completers do."""
    seed: int = 0

    def tables(self) -> tuple[pa.Table, pa.Table]:
        """Return the events and the roster, as Arrow tables in memory."""
        event_tables, roster_tables = zip(*self._batches(), strict=True)
        return pa.concat_tables(event_tables), pa.concat_tables(roster_tables)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write `events/`, `students/` and a config into a new or empty folder. Returns the config's path."""
        events_folder = Path(folder) / "events"
        students_folder = Path(folder) / "students"
        config_path = Path(folder) / "config.toml"
        for path in (events_folder, students_folder, config_path):
            if path.exists():
                raise IDiscError(f"{path} exists, and was left alone. Give a new or empty folder.")
        events_folder.mkdir(parents=True)
        students_folder.mkdir()
        for number, (events, roster) in enumerate(self._batches()):
            file_name = f"part-{number:04}.parquet"
            pq.write_table(events, events_folder / file_name)
            pq.write_table(roster, students_folder / file_name)
        config_path.write_text(self.config(), encoding="utf-8")
        return config_path

    def planted(self) -> dict[str, dict[str, dict[str, float]]]:
        """Return the true patterns, as `{pattern: {mode: {value: share}}}`.

        The days are those of the longest course, counted from 1.
        """
        day_edges = np.linspace(0, 1, max(self.days) + 1)
        planted = {}
        for name, pattern in _PATTERNS.items():
            day_shares = np.diff(betainc(*pattern.timing, day_edges))
            event_shares = [percent / 100 for percent in pattern.event_percents]
            planted[name] = {
                "day": {str(day): share for day, share in enumerate(day_shares, start=1)},
                "source": dict(zip(SOURCES, pattern.source_shares, strict=True)),
                "event": dict(zip(EVENTS, event_shares, strict=True)),
            }
        return planted

    def config(self) -> str:
        """Return the text of the config that `write` saves."""
        longest = max(self.days)
        step_days = 1 if longest <= _MAX_DAILY_COURSE_DAYS else 7
        # Each course's end must be given unless they all last the same whole number of periods.
        needs_end = any(days != longest or days % step_days for days in self.days)
        student_keys = ""
        if self.late:
            student_keys += 'entry = "joined"\n'
        if self.leaving:
            student_keys += 'exit = "withdrew"\n'
        if self.enrolments_per_person > 1:
            student_keys += 'person = "person_id"\n'
        return _CONFIG.format(
            students=student_keys,
            unit="day" if step_days == 1 else "week",
            end='end = "course_end"\n' if needs_end else "",
            step=step_days,
            periods=ceil(longest / step_days),
        )

    def _batches(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield the events and the roster for one file's worth of students at a time."""
        course_rng = np.random.default_rng(self.seed)
        course_effects = course_rng.lognormal(0, self.design, (self.courses, len(_PATTERNS)))
        for first_id in range(0, self.students, _STUDENTS_PER_FILE):
            ids = np.arange(first_id, min(first_id + _STUDENTS_PER_FILE, self.students))
            rng = np.random.default_rng([self.seed, first_id, 1])
            students = self._draw_students(ids, rng)
            rng_if_kept = deepcopy(rng)  # So that a student has the same tastes and diligence either way.
            events = _draw_events(students, self._draw_session_counts(students, course_effects, rng), rng)
            if self.calls and self.persuaded:
                students, events = self._answer_calls(students, events, course_effects, rng_if_kept)
            yield events, self._draw_roster(students, rng)

    def _answer_calls(
        self, students: _Students, events: pa.Table, course_effects: np.ndarray, rng: np.random.Generator
    ) -> tuple[_Students, pa.Table]:
        """Return the students and their events after the `calls`, which change nothing before their day.

        No draw depends on who was called, so a term can be played night by night, with more calls each time.
        """
        nobody = np.zeros(len(students.ids), bool)
        completers = students._replace(drops_out=nobody, withdraws=nobody, leave_day=students.course_days)
        events_if_kept = _draw_events(
            completers, self._draw_session_counts(completers, course_effects, rng), rng
        )
        listens = rng.random(len(nobody)) < self.persuaded

        people = (students.ids // self.enrolments_per_person).tolist()
        call_dates = [self.calls.get(person, date.max) for person in people]
        call_day = np.array(call_dates, "datetime64[D]").astype(int)
        is_kept = students.drops_out & listens & (call_day < students.course_start + students.leave_day)

        def is_after_a_good_call(table: pa.Table) -> np.ndarray:
            student = table["enrolment_id"].to_numpy() - students.ids[0]
            day = table["time"].to_numpy().astype("datetime64[D]").astype(int)
            return is_kept[student] & (day >= call_day[student])

        parts = [
            events.filter(~is_after_a_good_call(events)),
            events_if_kept.filter(is_after_a_good_call(events_if_kept)),
        ]
        after_calls = students._replace(
            drops_out=students.drops_out & ~is_kept, withdraws=students.withdraws & ~is_kept
        )
        return after_calls, pa.concat_tables(parts).sort_by("time")

    def _draw_students(self, ids: np.ndarray, rng: np.random.Generator) -> _Students:
        """Deal the students to the courses, and draw who drops out and when each joins and leaves."""
        count = len(ids)
        course = ids % self.courses
        course_days = np.take(self.days, course, mode="wrap")
        # The courses start in three successive weeks.
        course_start = (self.start - date(1970, 1, 1)).days + 7 * (course % 3)
        drops_out = rng.random(count) < np.take(self.dropout_rates, course, mode="wrap")
        is_late = rng.random(count) < self.late
        join_day = np.where(is_late, rng.integers(1, course_days // 3 + 2), 0)
        withdraws = drops_out & (rng.random(count) < self.leaving)
        earliest_leave_day = np.minimum(join_day + 1, course_days - 1)
        leave_day = np.where(withdraws, rng.integers(earliest_leave_day, course_days), course_days)
        return _Students(ids, course, course_start, course_days, drops_out, withdraws, join_day, leave_day)

    def _draw_session_counts(
        self, students: _Students, course_effects: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw each student's sessions of each pattern, as if enrolled throughout: (students, patterns).

        `course_effects`, (courses, patterns), multiplies each pattern's rate in each course.
        """
        count = len(students.ids)
        sessions = np.array([pattern.sessions for pattern in _PATTERNS.values()])  # (patterns, classes)
        mean_sessions = sessions.mean(axis=1)
        class_rates = mean_sessions + self.difference * (sessions.T - mean_sessions)  # (classes, patterns)
        # Students differ in their taste for each pattern, and in how much they do. Both have a mean of 1.
        tastes = rng.gamma(2.5, 1 / 2.5, (count, len(_PATTERNS)))
        diligence = rng.lognormal(-0.405, 0.9, count)

        rates = class_rates[students.drops_out.astype(int)] * course_effects[students.course] * tastes
        rates *= (diligence * students.course_days / np.mean(self.days))[:, None]
        rates *= self.events_per_student / _MEAN_EVENTS_PER_SESSION / class_rates.sum(axis=1).mean()
        in_silent_course = students.course >= self.courses - self.silent_courses
        rates[in_silent_course] = 0
        return rng.poisson(rates)

    def _draw_roster(self, students: _Students, rng: np.random.Generator) -> pa.Table:
        """Return the students as a roster table, with an advisor drawn for each."""
        advisor_count = max(1, self.students // _STUDENTS_PER_ADVISOR)
        advisor = rng.integers(advisor_count, size=len(students.ids))
        return pa.table(
            {
                "enrolment_id": students.ids,
                "person_id": students.ids // self.enrolments_per_person,
                "course": np.char.add("course-", (students.course + 1).astype(str)),
                "advisor": np.char.add("advisor-", (advisor + 1).astype(str)),
                "course_start": _dates(students.course_start),
                "course_end": _dates(students.course_start + students.course_days),
                "joined": _dates(students.course_start + students.join_day),
                "withdrew": _dates(students.course_start + students.leave_day, missing=~students.withdraws),
                "dropout": students.drops_out.astype(int),
            }
        )


def _draw_events(students: _Students, session_counts: np.ndarray, rng: np.random.Generator) -> pa.Table:
    """Draw each session's time, source and events, and return the events as a table in order of time.

    `session_counts` is (students, patterns). A session is dropped if its student is not enrolled that day.
    """
    timings = np.array([pattern.timing for pattern in _PATTERNS.values()])
    browser_shares = np.array([pattern.source_shares[0] for pattern in _PATTERNS.values()])
    # (patterns, 100): each event's index as often as its percentage, so a uniform draw follows the mix.
    event_by_percentile = np.array(
        [np.repeat(np.arange(len(EVENTS)), pattern.event_percents) for pattern in _PATTERNS.values()]
    )

    # These arrays have one entry for each session.
    flat_index = np.repeat(np.arange(session_counts.size), session_counts.ravel())
    student, pattern_index = np.divmod(flat_index, len(_PATTERNS))
    course_fraction = rng.beta(timings[pattern_index, 0], timings[pattern_index, 1])
    day = (course_fraction * students.course_days[student]).astype(int)
    is_enrolled = (day >= students.join_day[student]) & (day < students.leave_day[student])
    student = student[is_enrolled]
    pattern_index = pattern_index[is_enrolled]
    day = day[is_enrolled]
    session_count = len(day)
    start_hour = rng.triangular(7, 20, 23, session_count)
    start_seconds = (students.course_start[student] + day) * DAY + (start_hour * _HOUR).astype(int)
    source = (rng.random(session_count) > browser_shares[pattern_index]).astype(int)
    event_counts = rng.geometric(1 / _MEAN_EVENTS_PER_SESSION, session_count)

    # These have one entry for each event. A session's events fall within an hour of its start.
    session = np.repeat(np.arange(session_count), event_counts)
    seconds = start_seconds[session] + rng.integers(0, _HOUR, len(session))
    by_time = np.argsort(seconds, kind="stable")
    session = session[by_time]
    event = event_by_percentile[pattern_index[session], rng.integers(0, 100, len(session))]
    return pa.table(
        {
            "enrolment_id": students.ids[student][session],
            "time": pa.array(seconds[by_time] * 1_000_000, pa.timestamp("us", "UTC")),
            "source": pa.array(SOURCES).take(source[session]),
            "event": pa.array(EVENTS).take(event),
        }
    )


def _dates(days: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """Convert days since 1970 to Arrow dates, with nulls where `missing` is true."""
    return pa.array(days.astype(np.int32), pa.date32(), mask=missing)
