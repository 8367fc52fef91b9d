"""Candidates for what the roster says of its students: the cohort, the outcome and the person."""

import re
from collections.abc import Iterator

import pandas as pd

from .candidates import Candidate, Draft, Strength, to_toml
from .keys import Pair
from .profile import (
    COURSE_WORDS,
    MIN_GROUP_SIZE,
    NEARLY_ALL,
    PERSON_WORDS,
    Profile,
    Sample,
    Term,
    is_fixed_by,
)

# A column with more values than this is no label, though it may be a grade.
MAX_LABELS = 12
# A column that nothing else marks as the outcome is suggested if it has this correlation with staying active.
MIN_OUTCOME_CORRELATION = 0.15

_BAD = r"drop|fail|withdr|churn|quit|left\b|(?:at )?risk|incomplete|unsucc|(?:not|non) ?(?:pass|compl|fini)"
_GOOD = r"pass|complet|certif|distinction|merit|finish|graduat|succe|retain"
_OUTCOME_WORDS = f"label|outcome|result|target|grade|mark|score|{_BAD}"


def cohort_candidates(term: Term, key: list[Pair], start: pd.Series) -> Iterator[Candidate]:
    """Offer as the cohort the rest of the key, or else each column that groups students, by their starts."""
    if len(key) > 1:
        names = sorted(pair.roster.name for pair in key[1:])
        yield Candidate("students.cohort", names, Strength.PROVEN, "tells one person's enrolments apart")
        return
    columns = [column for column in term.groupings if not all(classes_in_words(column))]
    columns.sort(key=lambda column: (not column.is_named(COURSE_WORDS), -len(column.counts)))
    # A course may run several times, which only a column that goes with the start tells apart, or the start.
    has_runs = 1 < start.nunique() <= len(start) / MIN_GROUP_SIZE
    runs = [column for column in columns if has_runs and is_fixed_by(start, column.values)]
    starts = [column for column, days in term.dates.items() if has_runs and days.equals(start)]
    run = (runs or (starts if start.nunique() <= MAX_LABELS else []))[:1]
    courses = [c for c in columns if c.is_named(COURSE_WORDS) and not c.is_named(f"status|{_OUTCOME_WORDS}")]
    courses = [column for column in courses if not (run and is_fixed_by(column.values, run[0].values))]
    best = courses[: 2 - len(run)] + run
    is_proven = not courses and len({len(column.counts) for column in runs}) == 1
    alternatives = [[column] for column in columns if [column] != best]
    for choice in [best, *alternatives] if best else alternatives:
        names = [column.name for column in choice]
        groups = term.roster.groups(names)
        evidence = f"makes {groups.nunique():,} groups"
        evidence += ", each with one start" if has_runs and is_fixed_by(start, groups) else ""
        yield Candidate("students.cohort", names, Strength.of(choice is best, is_proven), evidence)


def offer_outcome(draft: Draft, term: Term, roster: Sample, cohorts: pd.Series) -> pd.Series:
    """Offer the label and its classes. Return 1 for each positive student of the term, else 0 or NaN.

    `roster` is a larger sample than the term's, and so has the rare labels too.
    """
    # The share of their classmates whom each student outlasted. Those with no events come lowest.
    staying = term.last_days.fillna(float("-inf")).groupby(cohorts).rank(pct=True)
    taken = draft.names("key") + draft.names("students.cohort")
    columns = [column for column in term.roster.columns if column.name not in taken and not column.is_time]
    draft.offer(*_label_candidates(columns, staying))

    name = draft.get("students.label") or ""
    label, whole_label = term.roster.find(name), roster.find(name)
    if not (label and whole_label):
        if name:  # It is the column that is added for a grade.
            draft.offer(Candidate("students.positive", ["true"], Strength.LIKELY, "the students to find"))
        else:
            draft.notes.append(
                "No column of the roster is a likely outcome. Give one as --set students.label."
            )
        return staying * float("nan")
    values = sorted(whole_label.counts.index[:MAX_LABELS])
    positive, negative = classes_in_words(whole_label)
    is_proven = sorted(positive + negative) == values and not draft.is_question("students.label")
    evidence = "the students to find"
    if not (positive and negative):
        by_value = staying.groupby(label.texts).mean()
        positive = sorted(by_value.index[by_value < staying[label.texts.notna()].mean()])
        negative, is_proven = [value for value in values if value not in positive], False
        evidence += "; these stop sooner than their classmates"
    if draft.get("students.positive") is None:
        strength = Strength.of(is_proven=is_proven)
        draft.offer(Candidate("students.positive", positive, strength, evidence))
        draft.offer(Candidate("students.negative", negative, strength, "any other label is left out"))
    return label.texts.isin(positive).where(label.texts.notna()).astype(float)


def _label_candidates(columns: list[Profile], staying: pd.Series) -> list[Candidate]:
    """Offer each column of a few values, and each of numbers as a grade, by how it goes with `staying`.

    Where some columns have a good and a bad outcome in words, only those are offered.
    """
    in_words = [column for column in columns if all(classes_in_words(column))]
    ranked = []
    for column in in_words or columns:
        is_grade = column.is_number and len(column.counts) > MAX_LABELS and column.filled_share > 0.5
        if not (is_grade or 2 <= len(column.counts) <= MAX_LABELS):
            continue
        expected = column.numbers.rank() if is_grade else staying.groupby(column.texts).transform("mean")
        correlation = expected.corr(staying) if expected.nunique() > 1 and staying.nunique() > 1 else 0.0
        chance = (2 + (1 if is_grade else len(column.counts)) ** 0.5) / len(staying) ** 0.5
        is_named = column.is_named(_OUTCOME_WORDS)
        is_likely = bool(in_words) or is_named or correlation > max(MIN_OUTCOME_CORRELATION, chance)
        name, needs = column.name, {}
        evidence = f"`{name}` correlates {correlation:.2f} with staying active"
        if is_grade:
            mark = column.numbers.quantile(1 / 3, interpolation="higher")
            sql = f"try_cast(replace(string({column.sql}), ',', '.') AS DOUBLE) < {mark:g}"
            name, needs = "below_pass_mark", {"students.columns.below_pass_mark": sql}
            evidence += f"; about a third are under {mark:g}, so put your own pass mark in its place"
        else:
            evidence += f"; found: {to_toml(sorted(column.counts.index))}"
        candidate = Candidate("students.label", name, Strength.of(is_likely, bool(in_words)), evidence, needs)
        ranked.append((not is_named, -correlation, candidate))
    return [candidate for *_, candidate in sorted(ranked, key=lambda entry: entry[:2])]


def classes_in_words(label: Profile) -> tuple[list[str], list[str]]:
    """Return a column's values that say a bad outcome, and those that say a good one.

    For a column of yes and no, its name says which is which.
    """
    values = sorted(label.counts.index) if len(label.counts) <= MAX_LABELS else []
    yes = [value for value in values if value.lower() in ("1", "true", "yes", "y")]
    no = [value for value in values if value.lower() in ("0", "false", "no", "n")]
    if yes and no and len(yes + no) == len(values) and label.is_named(f"{_BAD}|{_GOOD}"):
        return (yes, no) if label.is_named(_BAD) else (no, yes)
    words = {value: re.sub(r"[\W_]+", " ", value.lower()) for value in values}
    bad = [value for value in values if re.search(rf"\b(?:{_BAD})", words[value])]
    others = [value for value in values if value not in bad]
    # Beside "dropped" or "withdrawn", the only other value is the good outcome whatever it is called.
    if len(others) == 1 and any(re.search("drop|withdr", words[value]) for value in bad):
        return bad, others
    return bad, [value for value in others if re.match(_GOOD, words[value])]


def person_candidates(draft: Draft, roster: Sample, key: list[Pair]) -> Iterator[Candidate]:
    """Offer as the person each column whose values are on a few rows each, which are in different cohorts."""
    cohorts = roster.groups(draft.names("students.cohort"))
    is_in_key = len(key) > 1
    for column in [key[0].roster] if is_in_key else [c for c in roster.columns if c is not key[0].roster]:
        repeats = column.values.dropna().duplicated().sum()
        has_ids = column.filled_share > NEARLY_ALL and len(column.counts) > max(
            len(roster) / MIN_GROUP_SIZE, MAX_LABELS
        )
        is_a_measure = column.mostly_matches(r"-?\d*[.,]\d+$") or (column.is_time and not column.is_number)
        if repeats and (is_in_key or (has_ids and not is_a_measure)):
            elsewhere = repeats - (column.values + cohorts).dropna().duplicated().sum()
            evidence = (
                f"{repeats:,} sampled rows repeat one of these, {elsewhere:,} of them in another cohort"
            )
            is_likely = is_in_key or elsewhere == repeats or column.is_named(PERSON_WORDS)
            yield Candidate("students.person", column.name, Strength.of(is_likely, is_in_key), evidence)
