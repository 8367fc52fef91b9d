"""The record that each scoring run leaves. It holds counts and times, and nothing of any one student."""

import json
from dataclasses import asdict, dataclass, field

from .accounting import Check
from .selection import SelectionCounts

# The most unusual cohorts that are printed. The JSON has the others too.
_COHORTS_SHOWN = 5
_NOTICES_SHOWN = 10


@dataclass(frozen=True)
class Drift:
    """How the students scored at one horizon differ from the training students at that horizon."""

    horizon: int
    students: int
    shifts: dict[str, float | None]
    """By pattern, the change in the mean of log(1 + embedding), in training standard deviations.

    None where the training students did not vary.
    """


@dataclass(frozen=True)
class UnusualCohort:
    """A cohort that shows far more of a pattern, or far less, than any cohort of training did."""

    cohort: str
    horizon: int
    students: int
    pattern: str
    description: str
    shift: float
    """How far the cohort's mean is from that of training, in training standard deviations."""

    def __str__(self) -> str:
        direction = "more" if self.shift > 0 else "less"
        return (
            f"{self.cohort or 'The roster'} shows {direction} of "
            f'"{self.description}" ({self.shift:+.1f} standard deviations, {self.students:,} students)'
        )


@dataclass(frozen=True)
class DominantCohort:
    """A cohort that has most of the flagged students, and more than its size explains."""

    cohort: str
    flagged: int
    students: int
    per: list[str]
    """The columns that would give each cohort a separate list."""


@dataclass(frozen=True)
class FlagCounts:
    """How many students `--top` flagged, and how close the cut was."""

    top: int | str
    """How many were asked for: a number, or a percentage as text."""
    per: list[str]
    """The columns whose values each get a separate list."""
    outcome: str
    """The name of the positive class."""
    ranked: int
    """How many students could be flagged."""
    flagged: int
    tied_flagged: int
    tied_left_out: int
    """Where a cut fell among equal probabilities, how many of those students were flagged, and were not."""
    crowding: DominantCohort | None

    def __str__(self) -> str:
        per = f" for each {' and '.join(self.per)}" if self.per else ""
        lines = [
            f"Flagged: the {self.top} likeliest to have {self.outcome}{per}. "
            f"That is {self.flagged:,} of the {self.ranked:,} students who could be flagged."
        ]
        if self.tied_flagged:
            lines.append(
                f"Ties at the cut: {self.tied_flagged:,} flagged and {self.tied_left_out:,} not flagged have "
                "the same probability as the last on their list. The order of the key chose between them."
            )
        if self.crowding:
            crowding = self.crowding
            options = " ".join(f"--per {name}" for name in crowding.per)
            lines.append(
                f"{crowding.cohort} fills {crowding.flagged:,} of the {self.flagged:,} places, with "
                f"{crowding.students / self.ranked:.0%} of the students. To give each cohort its own places, "
                f"add {options}."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class ListChanges:
    """How the lists that `--list` wrote differ from the last that were delivered."""

    files: int
    """How many lists were written."""
    since: str | None
    """The night of those lists, or None if there are none."""
    new: int
    """The students who are listed tonight, and were not then."""
    still: int
    """Those listed on both nights."""
    came_off: int
    """Those who were listed then, and are not tonight."""
    path_id: str | None = None
    """A digest of the `--list` path."""

    def __str__(self) -> str:
        if self.since is None:
            return "There is no earlier list to compare with, so everyone is new."
        return (
            f"Since {self.since}: {self.new:,} new, {self.still:,} still listed, {self.came_off:,} came off."
        )


@dataclass(frozen=True)
class Owner:
    """What a later run with other students needs, to tell whether it may write where this one did."""

    source: str | None
    """A digest of where the config reads the roster. None for a call from Python."""
    running_until: float | None
    """The instant by which a third of the students of running courses will have finished or left."""


@dataclass(frozen=True)
class Run:
    """One scoring run: what it read, how its students compare with training, and what it flagged."""

    run_id: str
    """Starts with the time in UTC, so that runs sort by it."""
    version: str
    model_id: str
    check: Check
    drift: list[Drift]
    unusual_cohorts: list[UnusualCohort]
    seconds: dict[str, float]
    """How long each stage took."""
    flags: FlagCounts | None = None
    lists: ListChanges | None = None
    selection: SelectionCounts | None = None
    owner: Owner | None = None
    notices: list[str] = field(default_factory=list)
    """Any change of control group, and what became of lists that were edited or in use. Not stored."""

    def to_json(self) -> str:
        """Return the record as JSON, with the check's fields at the top level and without sample values."""
        run_fields = asdict(self)
        del run_fields["notices"]
        check_fields = run_fields.pop("check")
        del check_fields["rows"]["samples"]  # A malformed line can hold a student's key.
        if self.selection:
            del run_fields["selection"]["examples"]
        for start in check_fields["doubtful_starts"]:
            del start["cohorts"]
        return json.dumps(check_fields | run_fields, indent=1, ensure_ascii=False, allow_nan=False)

    def __str__(self) -> str:
        lines = [str(self.check)]
        if self.unusual_cohorts:
            lines.append("Unlike any cohort in training, so read their probabilities with care:")
            lines += [f"  {cohort}" for cohort in self.unusual_cohorts[:_COHORTS_SHOWN]]
        if self.flags:
            lines += ["", str(self.flags)]
            lines += str(self.selection or "").splitlines()
            if self.lists:
                lines.append(str(self.lists))
        lines += self.notices[:_NOTICES_SHOWN]
        if len(self.notices) > _NOTICES_SHOWN:
            lines.append(f"{len(self.notices) - _NOTICES_SHOWN:,} more lists were edited or in use.")
        return "\n".join(lines)
