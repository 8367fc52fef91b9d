"""What a list says of one student: why they are on it, or why they came off it."""

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from idisc_spark.report.style import format_whole_percent

from .content import ActivityChart, Cell, Departure, History, ListedStudent, ListHeading
from .sentences import Facts, Sentences

# With no classmates to compare with, a student who came off is "still at risk" from this probability up.
_AT_RISK = 0.5
# Equal students' probabilities, and so their mean, can differ in the last bits.
_ROUNDING = 1e-9


class Standing(NamedTuple):
    """Where a student stands tonight."""

    status: str
    probability: float
    facts: Facts | None
    """None if they are not scored."""
    rank: int | None
    ranked_students: int
    """How many have a rank on the same list."""
    is_tied: bool
    """Whether the list's end falls among students with this probability."""
    course_running: bool
    is_eligible: bool
    left_off: str | None
    """Why the ranking passed them over, as in its column `_left_off`."""
    other_courses: Sequence[tuple[str, float]]
    """The cohort and the probability of each of the person's other running courses."""
    last_contact: str | None
    contact_note: str | None

    @property
    def is_above_classmates(self) -> bool | None:
        """Whether their risk is above the mean of their classmates', or None if those are too few."""
        if self.facts is None or isnan(self.facts.mean_probability):
            return None
        return self.probability > self.facts.mean_probability + _ROUNDING


def listed_student(
    now: Standing,
    roster: Sequence[Cell],
    previous: float | None,
    changes: Sequence[str],
    history: History,
    sentences: Sentences,
) -> ListedStudent:
    """Word the facts of a flagged student.

    `previous` is their probability on the previous list, and `changes` are remarks about that list.
    """
    facts = now.facts
    assert facts is not None
    assert now.rank is not None
    has_classmates = now.is_above_classmates is not None
    reasons, background = sentences.reasons(facts)
    remarks = []
    if now.is_tied:
        remarks.append("Tied with others who did not fit on the list.")
    if not reasons:
        remarks.append("No one thing in their activity stands out.")
    if now.is_above_classmates is False:
        remarks.append(f"No more at risk than {sentences.others(facts)} are on average.")
    chart = None
    if sentences.has_time:
        first = sentences.first_period()
        ends = first, sentences.period(facts.periods, facts) if facts.periods > 1 else first
        means = facts.mean_by_period if has_classmates else None
        chart = ActivityChart(facts.by_period, means, *ends, sentences.chart(facts))
    other_courses = [f"{name} {format_whole_percent(risk)}".lstrip() for name, risk in now.other_courses]
    return ListedStudent(
        rank=now.rank,
        roster=roster,
        probability=now.probability,
        previous=previous,
        classmates_probability=facts.mean_probability if has_classmates else None,
        reasons=reasons,
        background=background,
        remarks=[*remarks, *changes, *sentences.caveats(facts)],
        chart=chart,
        history=history,
        other_courses="; ".join(other_courses),
        last_contact=now.last_contact,
        contact_note=now.contact_note,
    )


def why_came_off(
    now: Standing, events_before: float, heading: ListHeading, sentences: Sentences
) -> tuple[Departure, str]:
    """Group and explain a student who was on the previous list, is still on the roster, and is not listed.

    It goes by what they did, as a probability also moves when others do something, or the model changes.
    `events_before` is their count on the previous list's night, which only a model with no time needs.
    """
    if now.status == "left":
        return Departure.LEFT, f"Has left the {heading.cohort}."
    if now.facts is None or now.rank is None:
        return Departure.OTHER, _why_not_ranked(now, heading, sentences)
    assert heading.previous is not None
    departure, what_they_did = _work_since(now.facts, heading.previous.instant, events_before, sentences)
    if departure is Departure.SILENT and not (now.is_above_classmates or now.probability >= _AT_RISK):
        departure = Departure.OTHER
    risk = format_whole_percent(now.probability)
    standing = f"At {risk}, now {_ordinal(now.rank)} most at risk of {now.ranked_students:,}"
    if now.is_tied:
        standing += ", and tied with the last one listed"
    return departure, " ".join([f"{what_they_did}.", f"{standing}.", *sentences.caveats(now.facts)])


def _why_not_ranked(now: Standing, heading: ListHeading, sentences: Sentences) -> str:
    """Say why a student who has not left has no rank tonight."""
    if now.status == "not_started":
        return f"Could not be scored, as they now have no complete {heading.unit}."
    if now.status != "scored":
        return "Could not be scored, because of a fault in the data. The risk may be as high as before."
    if not now.is_eligible:
        return "Is no longer eligible for the list."
    if now.left_off == "contacted":
        return f"Was contacted ({now.last_contact}), and can return to the list later."
    if now.course_running:
        return f"Is now ranked for another {heading.cohort}."
    if now.facts and not now.facts.has_end:
        last = sentences.period(now.facts.periods, now.facts)
        return f"Is past {last}, the last that the model covers. The risk may be as high as before."
    return f"The {heading.cohort} is over."


def _work_since(facts: Facts, then: float, events_then: float, sentences: Sentences) -> tuple[Departure, str]:
    """Say what a student has done in the periods that have ended since the instant `then`, and group them.

    Someone is silent only if that includes their latest period, which is counted, and has no event.
    """
    if not sentences.has_time:
        more = round(facts.events - events_then, 2)
        if more > 0:
            return Departure.ACTIVE, f"{sentences.count(more, 'more')} than for the last list"
        return Departure.SILENT, f"{sentences.count(0, 'further')} since the last list"
    first_new = facts.periods_complete(then) + 1
    if facts.by_period[first_new - 1 :].any():
        return Departure.ACTIVE, sentences.events_from(first_new, facts)
    if facts.by_period[-1]:
        return Departure.OTHER, f"{sentences.events_from(facts.periods, facts)}, as for the last list"
    return Departure.OTHER if facts.has_outrun else Departure.SILENT, sentences.silence(facts)


def _ordinal(number: int) -> str:
    """Write a rank as in "21st" or "1,112th"."""
    endings = {} if number // 10 % 10 == 1 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number:,}{endings.get(number % 10, 'th')}"
