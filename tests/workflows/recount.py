"""Recount every statement of a night's workbooks with pandas, from the raw tables and the stored scores.

Nothing here comes from the product. A sentence that these patterns do not know fails the test.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

REASONS = ["reason 1", "reason 2", "reason 3"]
SILENT, ACTIVE, OTHER = "Silent, and still at risk", "Resumed or continued work", "Other reasons"
_AS_HIGH = "The risk may be as high as before."
_WHEN = r"(?P<when> (?:up to|in|on) (?:week|day)s? \d.*?)"
_WHO = r"(?P<who>most|\d+% of) classmates(?P<same_point> at the same point)?"


@dataclass
class Term:
    """The raw tables and what the config says of them. Every time is a number of days."""

    events: pd.DataFrame
    """`id`, `time`, `kind`, and perhaps `source` and `score`."""
    roster: pd.DataFrame
    """By id: `cohort`, `person`, `advisor`, `origin`, `start`, `close`, `exit`, and any attributes."""
    step: int
    lead: int = 28
    has_end: bool = False
    event: str = "event"
    cohort: str = "course"
    training: pd.DataFrame | None = None
    """The training roster, with `positive` and the attributes under their plain names."""


@dataclass
class Recount:
    """Checks one night after another, and counts the kinds of statement that it has seen."""

    nights: dict = field(default_factory=dict)
    seen: Counter = field(default_factory=Counter)

    def check(self, term, now, scores, workbooks):
        """`scores` is indexed by id. `workbooks` has each advisor's sheets, and these have `id`."""
        then = max(self.nights, default=None)
        night = _Night(term, now, scores, then, self.nights.get(then), self.seen)
        flagged = night.students[night.students.flagged]
        assert set(flagged.advisor) <= set(workbooks)
        for advisor, sheets in workbooks.items():
            theirs = flagged[flagged.advisor == advisor].sort_values("rank")
            assert sheets["List"].id.tolist() == theirs.index.tolist()
            for _, row in sheets["List"].iterrows():
                night.check_listed(row)
                self._check_history(row, night.students.loc[row.id])
            night.check_came_off(advisor, sheets["Came off"])
            notes = " ".join(sheets["About"].iloc[:, 0])
            assert ("no earlier list" in notes) == (then is None)
            is_new_model = then is not None and set(night.before.model_id) != set(scores.model_id)
            assert ("The model has changed" in notes) == is_new_model
            assert ("Nothing from before" in notes) == (term.lead == 0)
            self.seen["new model"] += is_new_model
        self.nights[now] = night.students

    def check_charts(self, term, now, scores, page):
        """Check what a page tells a screen reader of each student's chart. The key must be the name."""
        night = _Night(term, now, scores, None, None, self.seen)
        for key, text in re.findall(
            r'<h3>Student (\w+) .*?<figure role="img" aria-label="(.+?)"', page, re.S
        ):
            night.check_chart(text, night.students.loc[key])

    def _check_history(self, row, student):
        listings = [
            (night.flagged & (night.person == student.person)).sum() for night in self.nights.values()
        ]
        assert row["times listed"] == 1 + sum(listings)
        shown = row.filter(like="as of ").tolist()
        stored = [night.probability.get(row.id, np.nan) for night in self.nights.values()]
        # Nights before any listed student began have no column.
        assert [np.nan] * (len(stored) - len(shown)) + shown == pytest.approx(stored, nan_ok=True)
        self.seen["history"] += int(pd.notna(shown).sum())


class _Night:
    def __init__(self, term, now, scores, then, before, seen):
        self.term, self.now, self.then, self.before, self.seen = term, now, then, before, seen
        self.unit = {1: "day", 7: "week"}[term.step]
        columns = ["status", "probability", "horizon", "rank", "flagged", "model_id"]
        students = term.roster.join(scores[columns], how="inner")
        self.students = students.assign(elapsed=self._complete(students, now))
        scored = self.students[self.students.status == "scored"]
        self.classes = dict(iter(scored.groupby(["cohort", "elapsed", "horizon"])))
        events = term.events.join(students[["start", "close"]], on="id", how="inner")
        events = events[(events.time < events.close) & (events.time >= events.start - term.lead)]
        self.events = events.assign(period=(events.time - events.start) // term.step + 1)
        self._counts = {}

    def _complete(self, students, instant):
        in_all = np.ceil((students.close - students.start) / self.term.step)
        whole = np.maximum((instant - students.start) // self.term.step, 0)
        return np.where(students.close <= instant, in_all, whole)

    def _class_of(self, student):
        """The student and their classmates, or None if those are under five people."""
        members = self.classes[student.cohort, student.elapsed, student.horizon]
        return members if members.person.nunique() > 5 else None

    def check_listed(self, row):
        student = self.students.loc[row.id]
        assert (row["rank"], row.probability) == (student["rank"], pytest.approx(student.probability))
        members = self._class_of(student)
        mean = np.nan if members is None else members.probability.mean()
        assert row["classmates' probability"] == pytest.approx(mean, nan_ok=True)
        reasons = row[REASONS].dropna().tolist()
        assert len(set(reasons)) == len(reasons)
        for reason in reasons:
            self._check_reason(reason, student)
        if pd.notna(row.get("background")):
            for fact in row.background.split("; "):
                self._check_background(fact, student)
        if "other courses" in row:
            self._check_other_courses(row["other courses"], student)

        earlier = self._earlier_listing(student)
        assert row.change == ("new" if earlier is None else "still")
        previous = np.nan if earlier is None else earlier.probability
        assert row["previous probability"] == pytest.approx(previous, nan_ok=True)
        cohort = self.term.cohort
        late = " at the same point" if student.start > student.origin else ""
        remarks = {
            "Tied with others who did not fit on the list.": self._is_tied(student),
            "No one thing in their activity stands out.": not reasons,
            f"No more at risk than classmates{late} are on average.": student.probability <= mean + 1e-9,
            f"Was listed for another {cohort}, which the earlier risk is for.": earlier is not None
            and earlier.name != row.id,
            "Was on another list before.": earlier is not None and earlier.advisor != student.advisor,
        }
        expected = [remark for remark, holds in remarks.items() if holds] + self._caveats(student)
        assert ("" if pd.isna(row.remarks) else row.remarks) == " ".join(expected)
        self.seen.update(remark.split(",")[0] for remark in expected)
        self.seen[row.change] += 1

    def check_chart(self, text, student):
        statements, mean = re.fullmatch(r"(.+)\. The \w+’s average is ([\d.]+) in all\.", text).groups()
        total, _, by_period = statements.partition(": ")
        counts, _ = self._check_statement(total, student)
        assert float(mean) == pytest.approx(counts[self._class_of(student).index].mean(), abs=0.006)
        parts = [(int(number), int(period)) for number, period in re.findall(r"(\d+) \D+(\d+)", by_period)]
        assert sum(number for number, _ in parts) == counts[student.name], text
        assert all(self._count("", [period])[student.name] == number for number, period in parts), text
        self.seen["chart"] += 1

    def _earlier_listing(self, student):
        if self.before is None:
            return None
        listings = self.before[self.before.flagged & (self.before.person == student.person)]
        return (
            None
            if listings.empty
            else listings.loc[student.name if student.name in listings.index else listings.index[0]]
        )

    def _rivals(self, student):
        return self.students[(self.students.advisor == student.advisor) & self.students["rank"].notna()]

    def _is_tied(self, student):
        rivals = self._rivals(student)
        return rivals.flagged[(rivals.probability - student.probability).abs() < 1e-12].nunique() == 2

    def _caveats(self, student):
        skipped = int(student.elapsed - student.horizon)
        periods = f"{skipped} {self.unit}{'s' * (skipped != 1)}"
        quiet = f"The risk leaves out {periods} in which the {self.term.cohort} was unusually quiet."
        return [quiet] if skipped else []

    def _check_reason(self, text, student):
        statement, _, comparison = text.removesuffix(". Having more of these is a warning sign").partition(
            "; "
        )
        counts, periods = self._check_statement(statement, student)
        mine, members = counts[student.name], self._class_of(student)
        assert bool(comparison) == (members is not None), text
        self.seen["reason"] += 1
        if members is None:
            return
        parts = re.fullmatch(rf"{_WHO} had (?P<what>.+)", comparison)
        assert bool(parts["same_point"]) == (student.start > student.origin), text
        what = parts["what"].replace(",", "")
        if latest := re.fullmatch(rf"one [io]n {self.unit}s? (\d+)(?: to (\d+))?( since joining)?", what):
            assert int(latest[2] or latest[1]) == periods[-1], text
            periods = periods[periods.index(int(latest[1])) :]
            counts = self._count("", periods)
        others = counts[members.index.drop(student.name)]
        if bound := re.fullmatch(r"(\d+) or (more|fewer)", what):
            holds = others >= int(bound[1]) if bound[2] == "more" else others <= int(bound[1])
            assert int(bound[1]) > mine if bound[2] == "more" else int(bound[1]) < mine, text
        elif what in ("none", "none either", "fewer"):
            holds = others < mine if what == "fewer" else others == 0
            assert (mine == 0) == (what == "none either"), text
        else:
            assert latest or what in ("some", "more", "one in that time"), text
            holds = others > mine
        assert ("warning sign" in text) == (what == "none" or what.endswith("fewer")), text
        if parts["who"] == "most":
            assert holds.mean() > 0.5, text
        else:
            assert parts["who"] == f"{holds.mean():.0%} of", text
        self.seen["more is worse"] += "warning sign" in text

    def _check_statement(self, text, student):
        """Check such words as "2 “quiz” events in weeks 3 to 5". Returns all the counts, and the periods."""
        noun = self.term.event
        if silence := re.fullmatch(rf"No {noun} for (\d+) {self.unit}s \((\w+ (\d+) to (\d+).*)\)", text):
            assert int(silence[1]) == int(silence[4]) - int(silence[3]) + 1, text
            assert int(silence[4]) == student.elapsed, text
            text = f"No {noun} in {silence[2]}"
        parts = re.fullmatch(
            rf"(?P<n>No|[\d,]+) (?P<kind>“.+” )?{noun}(?P<s>s?)(?P<with> with .+?)?,?{_WHEN}", text
        )
        assert parts, text
        number = int(parts["n"].replace("No", "0").replace(",", ""))
        assert bool(parts["s"]) == (number > 1), text

        when, _, lead = parts["when"].partition(", or in the ")
        assert ("since joining" in when) == (student.start > student.origin), text
        assert lead in ("", f"{self.term.lead // self.term.step} {self.unit}s before", "4 weeks before"), text
        periods = []
        for up_to, first, last in re.findall(r"(up to \w+ )?(\d+)(?: to (\d+))?", when):
            periods += range(-99 if up_to or (lead and first == "1") else int(first), int(last or first) + 1)
        assert max(periods) <= student.elapsed, text
        # To say "none", a list must say how far back it looked.
        assert number or "up to" not in when, text
        assert bool(lead) == (number == 0 and 1 in periods and self.term.lead > 0), text

        counts = self._count((parts["kind"] or "") + (parts["with"] or ""), periods)
        assert counts[student.name] == number, (text, student.name)
        self.seen["late joiner"] += "since joining" in when
        return counts, periods

    def _count(self, words, periods):
        if (words, *periods) not in self._counts:
            events = self.events[self.events.period.isin(periods)]
            kinds, *qualities = words.split(" with ")
            if kinds:
                events = events[events.kind.isin(re.findall("“(.+?)”", kinds))]
            for quality in qualities:
                events = events[_has(quality, events)]
            counts = events.groupby("id").size().reindex(self.students.index, fill_value=0)
            self._counts[words, *periods] = counts
        return self._counts[words, *periods]

    def _check_background(self, text, student):
        parts = re.fullmatch(r"(.+?): (.+?)(?:, which is (higher|lower) than for most classmates.*)?", text)
        name, value, side = parts.groups()
        assert str(student[name]) == value, text
        training = self.term.training
        if side:
            others = self._class_of(student)[name].drop(student.name)
            sign = 1 if side == "higher" else -1
            assert ((student[name] - others) * sign > 0).mean() > 0.5, text
            is_alike = (training[name] - student[name]) * sign >= 0
        else:
            is_alike = training[name] == student[name]
        assert training.positive[is_alike].mean() > training.positive[~is_alike].mean(), text
        self.seen["background"] += 1

    def _check_other_courses(self, text, student):
        students = self.students.drop(student.name)
        others = students[(students.person == student.person) & (students.status == "scored")]
        others = others[others.close >= self.now]
        expected = {f"{other.cohort} {_percent(other.probability)}" for other in others.itertuples()}
        assert (set() if pd.isna(text) else set(text.split("; "))) == expected
        self.seen["other courses"] += len(expected)

    def check_came_off(self, advisor, rows):
        if self.before is None:
            assert rows.empty
            return
        students = self.students
        still = students.person[students.flagged & (students.advisor == advisor)]
        was = self.before[self.before.flagged & (self.before.advisor == advisor)]
        gone = was[~was.person.isin(still)]
        moved = gone.index[students.advisor.reindex(gone.index, fill_value=advisor) != advisor]
        unnamed = rows[rows.id.isna()]
        assert len(unnamed) == len(moved)
        assert unnamed["why it came off"].str.fullmatch(r"One student now has another \w+\.").all()
        assert unnamed.drop(columns=["what happened", "why it came off"]).isna().all(axis=None)
        self.seen["new advisor"] += len(moved)
        named = rows[rows.id.notna()]
        assert sorted(named.id) == sorted(gone.index.drop(moved))
        for _, row in named.iterrows():
            assert row["previous probability"] == pytest.approx(was.probability[row.id])
            assert row.probability == pytest.approx(students.probability.get(row.id, np.nan), nan_ok=True)
            self._check_departure(row["what happened"], row["why it came off"], row.id)

    def _check_departure(self, group, why, key):
        cohort = self.term.cohort
        student = self.students.loc[key] if key in self.students.index else None
        if student is None:
            expected = OTHER, "Is no longer on the roster."
        elif student.exit <= self.now:
            expected = "Left", f"Has left the {cohort}."
        elif student.status == "no_data":
            why_not = "Could not be scored, because of a fault in the data."
            expected = OTHER, f"{why_not} {_AS_HIGH}"
        elif not student.get("eligible", True):
            expected = OTHER, "Is no longer eligible for the list."
        elif pd.isna(student["rank"]):
            is_ranked_elsewhere = self.students["rank"][self.students.person == student.person].notna().any()
            assert student.close <= self.now or is_ranked_elsewhere
            is_over = student.close <= self.now
            expected = OTHER, f"The {cohort} is over." if is_over else f"Is now ranked for another {cohort}."
            if is_over and not self.term.has_end:
                last = f"{self.unit} {student.elapsed:.0f}" + " since joining" * bool(
                    student.start > student.origin
                )
                expected = OTHER, f"Is past {last}, the last that the model covers. {_AS_HIGH}"
        else:
            self._check_work(group, why, student)
            self.seen[group] += 1
            return
        assert (group, why) == expected
        self.seen[why] += 1

    def _check_work(self, group, why, student):
        statement, standing, *caveats = re.split(r"(?<=\.) ", why)
        assert caveats == self._caveats(student)
        rank, tie = int(student["rank"]), ", and tied with the last one listed" * bool(self._is_tied(student))
        expected = rf"At {_percent(student.probability)}, now {rank:,}(st|nd|rd|th) most at risk "
        assert re.fullmatch(rf"{expected}of {len(self._rivals(student)):,}{tie}\.", standing), why

        unchanged = statement.endswith(", as for the last list.")
        counts, periods = self._check_statement(statement.removesuffix(".").split(", as for")[0], student)
        new_periods = range(int(self._complete(student, self.then)) + 1, int(student.elapsed) + 1)
        assert periods[-1] == student.elapsed, why
        assert unchanged == (not new_periods and counts[student.name] > 0), why
        members = self._class_of(student)
        is_above = members is not None and student.probability > members.probability.mean() + 1e-9
        if unchanged:
            assert group == OTHER, why
        elif counts[student.name]:
            assert (group, periods) == (ACTIVE, list(new_periods)), why
        else:
            assert set(new_periods) <= set(periods), why
            assert group == (SILENT if is_above or student.probability >= 0.5 else OTHER), why


def _has(quality, events):
    """Which events such words name as "source “browser”" or "a score under 40 or from 55 to under 70"."""
    if quality.startswith("source "):
        return events.source.isin(re.findall("“(.+?)”", quality))
    chosen = events.score.isna() & quality.endswith("no score")
    for low, high, under, least in re.findall(
        r"from (\d+) to under (\d+)|under (\d+)|of (\d+) or more", quality
    ):
        chosen |= (events.score >= float(low or least or "-inf")) & (
            events.score < float(high or under or "inf")
        )
    return chosen


def _percent(share):
    return "under 1%" if share <= 0.005 else "over 99%" if share >= 0.995 else f"{share:.0%}"


def read_workbooks(folder, key):
    """Each file's sheets, by the file's name, with the key's text as `id`."""
    workbooks = {}
    for file in folder.glob("*.xlsx"):
        sheets = workbooks[file.stem] = pd.read_excel(file, None, dtype=dict.fromkeys(key, str))
        for name in "List", "Came off":
            sheets[name]["id"] = [
                " ".join(parts) if pd.notna(parts[0]) else None for parts in sheets[name][key].to_numpy()
            ]
    return workbooks
