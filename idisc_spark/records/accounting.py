"""What became of every event row and every student."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from idisc_spark.core.feed import Problem

# The most gaps that are printed under one heading.
_GAPS_SHOWN = 8

_LOAD_THE_EVENTS = (
    "Load the missing events, or give an earlier --as-of. If a recent silence is real, raise "
    "`events.max_lag`; if the platform has changed, rename values in `events.columns` or fit again."
)
_REMOVE_THE_COPY = "Remove the second copy, or name the columns that tell rows apart in `events.unique`."
_RESTORE_THE_EVENTS = "Load the missing events. If they were removed on purpose, run once with --replace."
_REMEDIES: dict[Problem, str] = {
    "empty": _LOAD_THE_EVENTS,
    "stopped": _LOAD_THE_EVENTS,
    "late": _LOAD_THE_EVENTS,
    "value stopped": _LOAD_THE_EVENTS,
    "source empty": "Check that source's export, its `where`, and that its key is the roster's.",
    "idle": "Load the missing events. With `students.cohort` set, only the course concerned would wait.",
    "doubled": _REMOVE_THE_COPY,
    "doubled since": _REMOVE_THE_COPY,
    "unfamiliar": "Mend the export, rename the values in `events.columns`, or fit a model on this log.",
    "no exits": 'Mend the export. If the roster no longer holds students who left, set `students.exit = ""`.',
    "exits gone since": "Mend the export. If those students have come back, run once with --replace.",
    "cut": (
        "Students are judged beside their classmates, so let `students.where` keep whole cohorts. "
        "To flag only some students, use `students.eligible`."
    ),
    "lost": _RESTORE_THE_EVENTS,
    "shrunk since": _RESTORE_THE_EVENTS,
}


@dataclass(frozen=True)
class RowAccounting:
    """How many event rows were used, and why the rest were not. `read` is the sum of the other counts."""

    read: int
    used: int
    outside_window: int
    no_key: int
    not_on_roster: int
    unreadable: dict[str, int]
    """How many rows could not be read, by reason."""
    samples: dict[str, list[str]] = field(default_factory=dict)
    """A few values for each reason. A model keeps none, as a malformed line can hold a student's key."""
    filtered_out: int = 0
    """The rows of students whom `students.where` removed."""
    by_source: dict[str, "RowAccounting"] = field(default_factory=dict)
    """The same for each of the [[events]], by its name."""
    longest_silence: int = 0
    """For one of the [[events]], the most days in a row on which only the others had events."""

    def parts(self) -> dict[str, int]:
        """Return the counts that add up to `read`, each under the words that it is shown with."""
        parts = {
            "used": self.used,
            "outside the window": self.outside_window,
            "no key": self.no_key,
            "not on the roster": self.not_on_roster,
        }
        if self.filtered_out:
            parts["of students whom `students.where` removed"] = self.filtered_out
        parts["unreadable"] = sum(self.unreadable.values())
        return parts

    def faults(self) -> list[str]:
        """Return a line for each reason that rows were unreadable, with its count and any sample values."""
        lines = []
        for reason, count in self.unreadable.items():
            line = f"{reason}: {count:,}"
            samples = self.samples.get(reason)
            if samples:
                line += f", such as {_quoted(samples)}"
            lines.append(line)
        return lines

    def __str__(self) -> str:
        lines = [_format_counts("Event rows read", self.read, self.parts())]
        lines += [f"    {fault}" for fault in self.faults()]
        for name, rows in self.by_source.items():
            parts = [f"{count:,} {words}" for words, count in rows.parts().items() if count]
            lines.append(f"  From {name}: {', '.join(parts) or 'no rows'}")
        return "\n".join(lines)


@dataclass(frozen=True)
class DoubtfulStart:
    """Some students whose start is blank, or lies after all their events. They count as not yet started."""

    column: str
    is_blank: bool
    students: int
    cohorts: Annotated[list[str], Field(exclude=True)] = field(default_factory=list)
    """Their cohorts. No file keeps these, as a cohort may be one person's."""

    def __str__(self) -> str:
        who = "1 student" if self.students == 1 else f"{self.students:,} students"
        if self.cohorts:
            who += f" (in {', '.join(self.cohorts)})"
        if self.is_blank:
            return f"Warning: `{self.column}` is blank for {who}, so their events are not counted."
        return f"Warning: all the events of {who} lie long before their `{self.column}`. Check that date."


@dataclass(frozen=True)
class StudentAccounting:
    """How many students a fit trained on, and why the rest were left out.

    `roster` is the sum of the other counts, apart from `unmatched`, which is a part of `classes`.
    """

    roster: int
    classes: tuple[int, int]
    """Those trained on: negative and positive."""
    unlabelled: int
    window_open: int
    """Those left out because their window has not closed yet."""
    no_data: int
    """Those left out because their cohort's log is empty or cut short."""
    labels: dict[str, int | None]
    """Each label on the roster, and its class; None for a label that belongs to neither."""
    silent_cohorts: list[str]
    """The cohorts of the students in `no_data`."""
    unmatched: int = 0
    """Those trained on whose cohort and window length have one class only, and so no weight."""
    one_class_known: int = 0
    """Those left out because, in their cohort, only one class has its labels yet."""
    doubtful_starts: list[DoubtfulStart] = field(default_factory=list)
    filled: dict[str, float] = field(default_factory=dict)
    """By the roster's column, the share of the students who have a value."""
    kept_share: float | None = None
    """The share of their cohorts' students whom `students.where` kept."""

    def parts(self) -> dict[str, int]:
        """Return the counts that add up to `roster`, each under the words that it is shown with."""

        def labels_of(wanted_class: int | None) -> str:
            return ", ".join(text for text, label_class in self.labels.items() if label_class == wanted_class)

        parts = {
            f"negative class: {labels_of(0)}": self.classes[0],
            f"positive class: {labels_of(1)}": self.classes[1],
            _with_detail("left out, unlabelled", labels_of(None)): self.unlabelled,
            "left out, window not closed": self.window_open,
        }
        if self.one_class_known:
            parts["left out, only one class of their cohort has labels yet"] = self.one_class_known
        if self.no_data:
            cohorts = ", ".join(self.silent_cohorts)
            parts[_with_detail("left out, log empty or cut short", cohorts)] = self.no_data
        return parts

    def __str__(self) -> str:
        lines = [_format_counts("Students on the roster", self.roster, self.parts())]
        if self.unmatched:
            lines.append(
                f"{self.unmatched:,} students train the heads but not the patterns: "
                "nobody of the other class shares their cohort and length of window."
            )
        lines += map(str, self.doubtful_starts)
        return "\n".join(lines)


@dataclass(frozen=True)
class FeedGap:
    """A stretch in which a cohort had far too few active students, or in which its data met an accident."""

    cohort: str
    problem: Problem
    value: str | None
    """The one value whose events are lacking, such as a source; None for all events."""
    first: str
    until: str
    """The times at which the stretch starts and ends, as they are shown."""
    students: int
    source: str | None = None
    """The one of the [[events]] that it is about, if any."""

    def __str__(self) -> str:
        events = "events" if self.value is None else f'"{self.value}" events'
        if self.source:
            events += f" in the source {self.source}"
        wording_by_problem = {
            "empty": f"has hardly any {events} from {self.first} to {self.until}",
            "stopped": f"has no {events} since {self.first}",
            "late": f"has no {events} before {self.until}, although it began at {self.first}",
            "quiet": f"had few {events} from {self.first} to {self.until}, which count for nothing",
            "doubled": f"seems to have {events} that are loaded twice",
            "unfamiliar": "has a mode that is blank, or has only values that the model has never seen",
            "no exits": "has no exit date for any student, although some should have left by now",
            "idle": "has far more students with no event than any course of training",
            "cut": "is cut by `students.where` to students who are more or less active than the rest",
            "lost": "has students whose events an earlier night counted, and which have now vanished",
        }
        return f"{self.cohort or 'The log'} {wording_by_problem[self.problem]} ({self.students:,} students)"


@dataclass(frozen=True)
class Check:
    """What `IDiscModel.check` found in a log that is fit to score."""

    as_of: str
    rows: RowAccounting
    read_between: tuple[str, str] | None
    """The source was asked only for rows between these times. None if it was read whole."""
    students: dict[str, int]
    """How many students have each status."""
    finished: int
    """The scored students whose course is over, where another is still running."""
    outrun: int
    """The scored students who are past the model's last horizon, and so have no head of their own."""
    silent_cohorts: list[str]
    """The cohorts with students whose status is `no_data`."""
    gaps: list[FeedGap]
    """The gaps in the feed that affect the most students."""
    newest_event: str | None
    new_values: dict[str, list[str]]
    """By mode, the values that the model has never seen."""
    vanished_values: dict[str, list[str]]
    """By mode, the values that training had and this log lacks."""
    doubtful_starts: list[DoubtfulStart] = field(default_factory=list)
    filled: dict[str, float] = field(default_factory=dict)
    """By the roster's column, the share of the students who have a value."""
    lost_since: dict[str, int] = field(default_factory=dict)
    """The students whose stored events have vanished, by the night that counted those events."""

    def __str__(self) -> str:
        lines = [str(self.rows)]
        if self.read_between:
            start, end = self.read_between
            lines.append(f"Only rows from {start} to {end} were read; no window holds any other.")
        student_count = sum(self.students.values())
        lines.append(_format_counts(f"Students as of {self.as_of}", student_count, self.students))
        if self.finished:
            lines.append(
                f"{self.finished:,} of the scored are in a course that is over, and are never flagged."
            )
        if self.outrun:
            lines.append(
                f"{self.outrun:,} students are past the model's last horizon, so their scores are less "
                "sure, and periods beyond the time mode's `periods` are not counted. If their courses are "
                "still running, give the time mode an `end`, or they count as finished; and fit on courses "
                "as long as theirs."
            )
        no_data_gaps = [gap for gap in self.gaps if gap.problem != "quiet"]
        quiet_gaps = [gap for gap in self.gaps if gap.problem == "quiet"]
        lines += _gap_lines("Too little data to score, so no_data:", no_data_gaps)
        problems = [gap.problem for gap in no_data_gaps]
        if self.lost_since:
            lines.append(f"Students whose stored events have vanished: {sum(self.lost_since.values()):,}.")
            problems.append("lost")
        lines += remedies(problems)
        lines += _gap_lines("Quiet periods:", quiet_gaps)
        lines += value_changes(self.new_values, self.vanished_values)
        lines += map(str, self.doubtful_starts)
        return "\n".join(lines)


def remedies(problems: Iterable[Problem]) -> list[str]:
    """Say what to do about each of these problems, and say nothing twice. A quiet stretch needs no remedy."""
    return list(dict.fromkeys(_REMEDIES[problem] for problem in problems if problem != "quiet"))


def value_changes(new: dict[str, list[str]], vanished: dict[str, list[str]]) -> list[str]:
    """Return a sentence for each mode that has new values, and then for each whose values have vanished."""
    sentences = []
    for mode, values in new.items():
        sentences.append(f"Values of {mode} that the model has never seen: {_quoted(values)}.")
    for mode, values in vanished.items():
        sentences.append(f"Values of {mode} that have vanished since training: {_quoted(values)}.")
    return sentences


def _gap_lines(title: str, gaps: list[FeedGap]) -> list[str]:
    """Return the title, a line for each of the first few gaps, and a count of the rest. Empty if no gaps."""
    if not gaps:
        return []
    lines = [title]
    lines += [f"  {gap}" for gap in gaps[:_GAPS_SHOWN]]
    if len(gaps) > _GAPS_SHOWN:
        lines.append(f"  and {len(gaps) - _GAPS_SHOWN} more")
    return lines


def _format_counts(title: str, total: int, parts: dict[str, int]) -> str:
    """Return a line with the title and the total, and below it a line for each part, with counts aligned."""
    width = len(f"{total:,}")
    lines = [f"{title}: {total:,}"]
    lines += [f"  {count:>{width},}  {name}" for name, count in parts.items()]
    return "\n".join(lines)


def _with_detail(text: str, detail: str) -> str:
    """Return "text: detail", or the text alone if the detail is empty."""
    return f"{text}: {detail}" if detail else text


def _quoted(values: list[str]) -> str:
    """Return the values in quotes, with commas between them."""
    return ", ".join(repr(value) for value in values)
