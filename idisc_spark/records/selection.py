"""Who gave up a place on a night's lists, and what became of each row of the contacts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ContactCounts:
    """Each row of the contacts is in one of these counts."""

    used: int
    later: int
    """Dated on or after `as_of`."""
    unknown_key: int
    unreadable_date: int
    malformed: int

    def __str__(self) -> str:
        others = {
            "dated on or after this night": self.later,
            "with a key that is not on the roster": self.unknown_key,
            "with no readable date": self.unreadable_date,
            "on a malformed line": self.malformed,
        }
        not_used = ", ".join(f"{count:,} {why}" for why, count in others.items() if count)
        return f"Contacts used: {self.used:,}." + (f" Not used: {not_used}." if not_used else "")


@dataclass(frozen=True)
class SelectionCounts:
    """How many people who could have been ranked were not, by the reason."""

    other_courses: int
    """The enrolments of people who are ranked for a riskier one."""
    paused: int
    """The people outside the control group who were contacted within `pause`."""
    contacts: ContactCounts | None
    control_share: float | None
    control_seed: int | None
    held_back: int
    """The people of the control group who reached the cut."""
    examples: list[str]
    """Sentences that name faulty contacts. They are printed, and left out of the run's record."""

    def __str__(self) -> str:
        lines = []
        if self.other_courses:
            lines.append(
                f"Each person is ranked once, for their riskiest course, so {self.other_courses:,} other "
                "enrolments are not."
            )
        if self.contacts:
            lines.append(f"{self.contacts} Off the lists for now, after a contact: {self.paused:,}.")
            lines += [f"  {example}" for example in self.examples]
        if self.control_share:
            lines.append(
                f"Control: {self.control_share * 100:g}% of people are never listed. Tonight "
                f"{self.held_back:,} of them reached the cut, and their places went to the next in line."
            )
        return "\n".join(lines)
