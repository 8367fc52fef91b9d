"""Candidates for each student's window, from trying each of the roster's dates against their events."""

from collections.abc import Iterator
from math import ceil, floor

import numpy as np
import pandas as pd

from idisc_spark.config.modes import DAY, parse_duration
from idisc_spark.thresholds import DEFAULT_LEAD_SECONDS, MAX_PERIODS

from .candidates import Candidate, Draft, Strength
from .profile import NEARLY_ALL, Profile, Term, day_length, is_fixed_by, percent

# A course of more days than this gets weekly periods.
MAX_DAILY_PERIODS = 60
# Where nothing bounds the window, at most a usual term is suggested. A longer log may hold the outcome.
SUGGESTED_DAYS = 84
# A date is a proven start or end only if the events come this close to it.
NEAR_DAYS = 7
# A start that classmates do not share is preferred only if the events span this much less time from it.
SHORTER_SPAN = 1.5
# A group of students with fewer active days than this does not show when its course begins or ends.
MIN_GROUP_DAYS = 50
MOST = 0.75
_MAX_LISTED_STARTS = 50


def offer_origin(draft: Draft, term: Term) -> pd.Series:
    """Offer each date with which the events begin as the `origin`, and return each student's start."""
    first_day, first_days = _origin_from_events(term)
    if draft.get("modes.0.kind") != "time" or not draft.get("modes.0.column"):
        return first_days
    # The best start cuts few events off, and the rest follow it most closely.
    ranked = [(False, SHORTER_SPAN * (_span(term.since(first_days)) + NEAR_DAYS), first_day)]
    for column, days in term.dates.items():
        elapsed, is_shared = term.since(days), _is_shared(term, column)
        share = (elapsed >= 0).mean()
        # Any column of small numbers is before the events, so a number must also rise with them.
        is_a_day = term.clock.calendar or (days.nunique() > 1 and days.corr(term.first_days) > 0.5)
        if len(elapsed) > len(term.events) / 2 and share > MOST and is_a_day:
            is_proven = is_shared and share >= 0.95 and (first_days - days).max() < NEAR_DAYS
            evidence = f"{percent(share)} of the activity is from this date on; "
            evidence += "classmates share it" if is_shared else "each student has their own"
            candidate = Candidate("modes.0.origin", column.name, Strength.of(is_shared, is_proven), evidence)
            span = _span(elapsed) * (1 if is_shared else SHORTER_SPAN)
            ranked.append((share < NEARLY_ALL, span, candidate))
    best, *others = [candidate for *_, candidate in sorted(ranked, key=lambda entry: entry[:2])]
    draft.offer(best._replace(strength=max(best.strength, Strength.LIKELY)))
    for other in others:
        is_a_copy = _dates_of(term, other.value).equals(_dates_of(term, best.value))
        if other is not first_day and not is_a_copy:
            draft.offer(other._replace(strength=min(other.strength, Strength.LIKELY)))

    origin = draft.get("modes.0.origin")
    if term.roster.find(str(origin)):
        return _dates_of(term, origin)
    if origin == first_day.value:
        return first_days
    return pd.Series(term.clock.instant(origin, "`origin`") / day_length(term.clock), first_days.index)


def _origin_from_events(term: Term) -> tuple[Candidate, pd.Series]:
    """Suggest the log's first day, or each group's if they differ. Also return each student's start."""

    def first_of(days: pd.Series) -> float:
        """Return the first day, but for strays that are long before all the others."""
        return float(days[days >= days.quantile(0.01, "higher") - DEFAULT_LEAD_SECONDS / DAY].min())

    first = first_of(term.events) if len(term.events) else 0
    if not term.clock.calendar and first < SUGGESTED_DAYS:
        first = 0
    starts = pd.Series(first, index=term.first_days.index, dtype=float)
    origin = term.clock.show(first * DAY) if term.clock.calendar else first
    evidence = "where the log begins; no column of the roster is a closer start"
    candidate = Candidate("modes.0.origin", origin, Strength.LIKELY, evidence)
    most_groups = min(_MAX_LISTED_STARTS, len(term.events) / MIN_GROUP_DAYS) if term.clock.calendar else 0
    for column in [column for column in term.groupings if len(column.counts) <= most_groups]:
        firsts = term.events.groupby(column.texts[term.events.index].to_numpy()).agg(first_of)
        if (column.texts.map(firsts) - starts).mean() > NEAR_DAYS / 2:
            starts = column.texts.map(firsts).astype(float)
            cases = [f"WHEN {_sql(text)} THEN '{term.clock.show(day * DAY)}'" for text, day in firsts.items()]
            needs = {"students.columns.first_day": f"CASE trim(string({column.sql})) {' '.join(cases)} END"}
            evidence = f"each `{column.name}` begins on its own day; better, add their starts to the roster"
            candidate = Candidate("modes.0.origin", "first_day", Strength.LIKELY, evidence, needs)
    return candidate, starts


def end_candidates(term: Term, start: pd.Series, cohorts: pd.Series) -> list[Candidate]:
    """Offer as the `end` each later date that classmates share. A student's own would tell the outcome."""
    ranked = []
    for column, days in term.dates.items():
        is_shared = _is_shared(term, column) or is_fixed_by(days, start)
        elapsed = term.since(days)
        if not is_shared or (days > start).mean() <= NEARLY_ALL or elapsed.empty:
            continue
        share = (elapsed < 0).mean()
        by_cohort = elapsed.groupby(cohorts[elapsed.index].to_numpy()).agg(["max", "count"])
        is_large = by_cohort["count"] >= min(MIN_GROUP_DAYS, by_cohort["count"].max())
        silence = -by_cohort["max"][is_large].min()
        is_likely = share > MOST and silence <= SUGGESTED_DAYS / 2
        # One date for everybody may be just the day of the export.
        is_of_courses = days.nunique() > 1 or column.is_named("end|finish|close|until|to$")
        is_proven = share > 0.999 and silence <= NEAR_DAYS and days.notna().all() and is_of_courses
        if is_likely or term.clock.calendar:
            evidence = f"{percent(share)} of the activity is before this date, and the rest would not count"
            candidate = Candidate("modes.0.end", column.name, Strength.of(is_likely, is_proven), evidence)
            ranked.append((abs(silence), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda entry: entry[0])]


def entry_and_exit_candidates(
    term: Term, start: pd.Series, cohorts: pd.Series, is_positive: pd.Series, end: str | None
) -> Iterator[Candidate]:
    """Offer each student's own dates as the `entry` or the `exit`, by the events before and after them.

    Neither is ever proven, as the day of a first or last visit looks much the same.
    """
    firsts, lasts = (term.first_days - start).dropna(), (term.last_days - start).dropna()
    stayed = is_positive == 0 if (is_positive == 0).any() else term.staying(start, cohorts) > 0.5
    # Of the students who have each date, the share who are positive. An exit's is highest, and comes first.
    positive_shares = {column: is_positive[days.notna()].mean() for column, days in term.dates.items()}
    for column in sorted(term.dates, key=lambda column: -np.nan_to_num(positive_shares[column])):
        days, positive_share = term.dates[column], positive_shares[column]
        is_for_all = days.notna().mean() > NEARLY_ALL
        offsets = (days - start)[firsts.index].dropna()
        late = offsets[offsets > 0]
        if (late.empty and is_for_all) or _is_shared(term, column) or column.name == end:
            continue
        none_before, is_entry = _share_within(-firsts, -late)
        none_after, is_exit = _share_within(lasts, offsets)
        if (is_entry and not is_exit) or (is_for_all and none_before > none_after):
            setting = "students.entry"
            is_likely = is_entry and (firsts[late.index] == late).mean() < NEARLY_ALL  # Else a first visit.
            evidence = f"no events before this date for {percent(none_before)} of those who have it late"
        else:
            setting = "students.exit"
            is_on_last_day = (lasts[offsets.index] == offsets).mean() > NEARLY_ALL
            is_last_visit = is_on_last_day and len(offsets) > MOST * len(lasts)
            # Those who stay have no exit, or have the latest: the course's end, or a placeholder.
            # They do have a day of their last login, and one of completion.
            is_early = days < days.fillna(np.inf).groupby(cohorts).transform("max")
            is_for_leavers = is_early[~stayed].mean() > 2 * is_early[stayed].mean()
            tells_outcome = term.clock.calendar and positive_share > NEARLY_ALL
            is_likely = (is_exit or tells_outcome) and is_for_leavers and not is_last_visit
            evidence = f"no events after this date for {percent(none_after)} of those who have one"
            evidence += f"; {percent(positive_share)} of them are positive" if positive_share >= 0 else ""
        # Any column of numbers could be days, so one needs more than that to be offered at all.
        if is_likely or term.clock.calendar or column.is_named("date|day|week") or not is_for_all:
            yield Candidate(setting, column.name, Strength.of(is_likely), evidence)


def offer_periods(draft: Draft, term: Term, start: pd.Series) -> None:
    """Offer `step` and `periods`. Only an `end` proves them."""
    elapsed = term.since(start)
    log_days = elapsed[elapsed <= _span(elapsed) + NEAR_DAYS].max() + 1 if len(elapsed) else 1
    days = (_dates_of(term, draft.get("modes.0.end")) - start).max()
    has_an_end = days > 0
    evidence = "up to the end of the longest course"
    if not has_an_end:
        days = min(log_days, SUGGESTED_DAYS)
        evidence = (
            "no `end` is set" if "modes.0.end" in draft.table else "nothing on the roster ends the course"
        )
        evidence += f", and the log runs for {log_days:,.0f} "
        evidence += f"{'days' if term.clock.calendar else 'units'}; stop before the outcome is decided"

    step = 1 if days <= MAX_DAILY_PERIODS else 7
    draft.offer(Candidate("modes.0.step", f"{step}d" if term.clock.calendar else step, Strength.PROVEN))
    steps = days * day_length(term.clock) / parse_duration(draft.get("modes.0.step"))
    # Short of an end, a last period that the log does not fill would look like a feed that has stalled.
    periods = max(ceil(steps) if has_an_end else floor(steps), 1)
    is_proven = has_an_end and not draft.is_question("modes.0.end") and periods <= MAX_PERIODS
    strength = Strength.of(is_proven=is_proven)
    draft.offer(Candidate("modes.0.periods", min(periods, MAX_PERIODS), strength, evidence))


def _share_within(days: pd.Series, limits: pd.Series) -> tuple[float, bool]:
    """Return the share of the students with a limit whose day is within it, and whether that beats chance."""
    if limits.empty:
        return 1.0, False
    share = float((days[limits.index] <= limits).mean())
    by_chance = float(np.searchsorted(np.sort(days), limits, side="right").mean()) / len(days)
    return share, share > MOST and 3 * (1 - share) < 1 - by_chance


def _is_shared(term: Term, column: Profile) -> bool:
    """Whether nearly everyone has this date, and it is the same for all or for each group of some column."""
    days = term.dates[column]
    groups = [other.values for other in term.groupings if other is not column]
    is_fixed = days.nunique() == 1 or any(is_fixed_by(days, group) for group in groups)
    return days.notna().mean() > NEARLY_ALL and is_fixed


def _dates_of(term: Term, name: object) -> pd.Series:
    """Return each student's day in the roster's column `name`, or NaN if there is no such column of dates."""
    column = term.roster.find(str(name or ""))
    return term.dates[column] if column in term.dates else term.first_days * np.nan


def _span(elapsed: pd.Series) -> float:
    """Return how long the events run on, but for a few strays."""
    return float(elapsed.quantile(0.99)) + 1


def _sql(text: object) -> str:
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"
