"""What became of every event row and every student."""

from dataclasses import dataclass, field

from idisc_spark.core.feed import Problem

# The most gaps that are printed under one heading.
_GAPS_SHOWN = 8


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
        return "\n".join(lines)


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
        return "\n".join(lines)


@dataclass(frozen=True)
class FeedGap:
    """A stretch in which a cohort had far fewer active students than the quietest cohorts of training."""

    cohort: str
    problem: Problem
    value: str | None
    """The one value whose events are lacking, such as a source; None for all events."""
    first: str
    until: str
    """The times at which the stretch starts and ends, as they are shown."""
    students: int

    def __str__(self) -> str:
        events = "events" if self.value is None else f'"{self.value}" events'
        wording_by_problem = {
            "empty": f"has hardly any {events} from {self.first} to {self.until}",
            "stopped": f"has no {events} since {self.first}",
            "late": f"has no {events} before {self.until}, although it began at {self.first}",
            "quiet": f"had few {events} from {self.first} to {self.until}, which count for nothing",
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
        lines += _gap_lines("Quiet periods:", quiet_gaps)
        lines += value_changes(self.new_values, self.vanished_values)
        return "\n".join(lines)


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
