"""Candidates for what the roster says of its students: the cohort, the outcome and the person."""

from collections.abc import Iterator

import pandas as pd

from idisc_spark.config.spelling import normal_value

from .candidates import Candidate, Draft, Strength, to_toml
from .keys import Pair
from .profile import (
    BAD_OUTCOME_WORDS,
    COURSE_WORDS,
    MAX_LABELS,
    MIN_GROUP_SIZE,
    NEARLY_ALL,
    PERSON_WORDS,
    Profile,
    Sample,
    Term,
    is_fixed_by,
    percent,
)

# A column goes with staying active if it has this correlation with it, and more than chance would give.
MIN_OUTCOME_CORRELATION = 0.15

_OUTCOME_WORDS = f"label|outcome|result|target|grade|mark|score|{BAD_OUTCOME_WORDS}"
# A course's name or id, and not what a student did in it, such as `modules_completed` or `course_grade`.
_NAMES_A_COURSE = rf"(?:{COURSE_WORDS}) ?(?:id|code|key|run|title|\w* ?name|\w* ?number)?$"


def cohort_candidates(term: Term, key: list[Pair], start: pd.Series) -> Iterator[Candidate]:
    """Offer as the cohort the rest of the key, or else each column that groups students, by their starts."""
    if len(key) > 1:
        names = sorted(pair.roster.name for pair in key[1:])
        yield Candidate("students.cohort", names, Strength.PROVEN, "tells one person's enrolments apart")
        return
    columns = sorted(term.groupings, key=lambda c: (not c.is_named(_NAMES_A_COURSE), -len(c.counts)))
    # A course may run several times, which only a column that goes with the start tells apart, or the start.
    has_runs = 1 < start.nunique() <= len(start) / MIN_GROUP_SIZE
    runs = [column for column in columns if has_runs and is_fixed_by(start, column.values)]
    starts = [column for column, days in term.dates.items() if has_runs and days.equals(start)]
    run = (runs or (starts if start.nunique() <= MAX_LABELS else []))[:1]
    courses = [column for column in columns if column.is_named(_NAMES_A_COURSE)]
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


def offer_outcome(draft: Draft, term: Term, roster: Sample, staying: pd.Series) -> pd.Series:
    """Offer the label and its classes. Return 1 for each positive student of the term, else 0 or NaN.

    `roster` is a larger sample than the term's, and so has the rare labels too. `staying` is `Term.staying`.
    """
    taken = draft.names("key") + draft.names("students.cohort")
    columns = [
        column for column in term.roster.columns if column.name not in taken and not column.may_be_time
    ]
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
    positive, negative = whole_label.classes_in_words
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
    chosen = draft.get("students.positive")
    is_positive = label.values.isin(map(normal_value, chosen if isinstance(chosen, list) else [chosen]))
    return is_positive.where(label.texts.notna()).astype(float)


def _label_candidates(columns: list[Profile], staying: pd.Series) -> list[Candidate]:
    """Offer each column of a few values, and each of numbers as a grade, by how it goes with `staying`.

    Words alone prove nothing, as a pass or a fail may be of an earlier course.
    """
    ranked = []
    for column in columns:
        is_grade = column.is_number and len(column.counts) > MAX_LABELS and column.filled_share > 0.5
        if not (is_grade or 2 <= len(column.counts) <= MAX_LABELS):
            continue
        expected = column.numbers.rank() if is_grade else staying.groupby(column.texts).transform("mean")
        correlation = expected.corr(staying) if expected.nunique() > 1 and staying.nunique() > 1 else 0.0
        chance = (2 + (1 if is_grade else len(column.counts)) ** 0.5) / len(staying) ** 0.5
        goes_with_staying = correlation > max(MIN_OUTCOME_CORRELATION, chance)
        is_in_words = all(column.classes_in_words)
        is_named = is_in_words or column.is_named(_OUTCOME_WORDS)
        name, needs = column.name, {}
        evidence = f"`{name}` correlates {correlation:.2f} with staying active"
        if is_grade:
            grades = column.numbers.dropna()
            # Where many have the lowest grade, a mark at that grade would fail nobody.
            mark = max(grades.quantile(1 / 3, interpolation="higher"), grades[grades > grades.min()].min())
            sql = f"try_cast(replace(string({column.sql}), ',', '.') AS DOUBLE) < {mark:g}"
            name, needs = "below_pass_mark", {"students.columns.below_pass_mark": sql}
            evidence += f"; {percent((grades < mark).mean())} are under {mark:g}, but put your own pass mark"
        else:
            evidence += f"; found: {to_toml(sorted(column.counts.index))}"
        strength = Strength.of(is_named or goes_with_staying, is_proven=is_in_words and goes_with_staying)
        ranked.append(
            (not is_named, -correlation, Candidate("students.label", name, strength, evidence, needs))
        )
    candidates = [candidate for *_, candidate in sorted(ranked, key=lambda entry: entry[:2])]
    # A proven label has no rival among the columns that are ranked below it, unless they are proven too.
    proven = [index for index, candidate in enumerate(candidates) if candidate.strength == Strength.PROVEN]
    return candidates[: proven[-1] + 1] if proven else candidates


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
