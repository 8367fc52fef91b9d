"""What the driver knows of the two tables, from samples of them. No Spark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY
from idisc_spark.config.spelling import normal_name, normal_value
from idisc_spark.spark.columns.time_patterns import reads_as_time

NEARLY_ALL = 0.9
COURSE_WORDS = "course|module|presentation|cohort|term|semester"
PERSON_WORDS = "enrol|student|learner|user|actor|person"
BAD_OUTCOME_WORDS = (
    r"drop|fail|withdr|churn|quit|left\b|(?:at )?risk|incomplete|unsucc|(?:not|non) ?(?:pass|compl|fini)"
)
_GOOD_OUTCOME_WORDS = "pass|complet|certif|distinction|merit|finish|graduat|succe|retain"
# A column with more values than this is no label, though it may be a grade.
MAX_LABELS = 12
# A column that groups students has at least this many of them for each value, on average.
MIN_GROUP_SIZE = 5
# A date that is further than this from the events is a birthday, or a placeholder such as 9999-12-31.
FAR_DAYS = 3_650
_TESTED_VALUES = 100
_LIKE_A_TIME = r"\D*\d+\D+\d+\D+(\d+\D+)?\d\d?[:h]\d\d\b|\D*\d\d?\W\D{3,}(?:19|20)\d\d$"


@dataclass(frozen=True, eq=False)
class Profile:
    """The sampled values of one column or nested field."""

    name: str
    sql: str
    """How SQL refers to it."""
    texts: pd.Series
    """One for each row of the sample, null where it is blank."""

    @cached_property
    def counts(self) -> pd.Series:
        """The number of rows with each text, the commonest first."""
        return self.texts.value_counts()

    @cached_property
    def values(self) -> pd.Series:
        """`texts` in the one spelling in which keys and categories are compared."""
        return self.texts.map({text: normal_value(text) for text in self.counts.index}).astype(object)

    @cached_property
    def numbers(self) -> pd.Series:
        """`texts` as numbers, with either decimal mark, and NaN where they are none."""
        return pd.to_numeric(self.texts.str.replace(",", "."), errors="coerce")

    @cached_property
    def filled_share(self) -> float:
        return float(self.texts.notna().mean())

    @cached_property
    def is_number(self) -> bool:
        return self.mostly_matches(r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?$")

    @cached_property
    def is_time(self) -> bool:
        """Whether nearly all the values read as times. Numbers can, if they are as large as an epoch."""
        return sum(map(reads_as_time, self._tested_texts)) > NEARLY_ALL * len(self._tested_texts)

    @cached_property
    def may_be_time(self) -> bool:
        """Whether the values are times, perhaps in a form that needs a `time_format`.

        The commonest value may stand for no time, as Moodle's 0 and "Never" do.
        """
        others = self.counts.index[1:_TESTED_VALUES]
        has_other_times = sum(map(reads_as_time, others)) > NEARLY_ALL * len(others)
        return self.is_time or has_other_times or self.mostly_matches(_LIKE_A_TIME)

    @cached_property
    def classes_in_words(self) -> tuple[list[str], list[str]]:
        """The values that say a bad outcome, and those that say a good one.

        For a column of yes and no, its name says which is which.
        """
        values = sorted(self.counts.index) if len(self.counts) <= MAX_LABELS else []
        yes = [value for value in values if value.lower() in ("1", "true", "yes", "y")]
        no = [value for value in values if value.lower() in ("0", "false", "no", "n")]
        if yes and no and len(yes + no) == len(values):
            if self.is_named(BAD_OUTCOME_WORDS):
                return yes, no
            if self.is_named(_GOOD_OUTCOME_WORDS):
                return no, yes
        words = {value: re.sub(r"[\W_]+", " ", value.lower()) for value in values}
        bad = [value for value in values if re.search(rf"\b(?:{BAD_OUTCOME_WORDS})", words[value])]
        others = [value for value in values if value not in bad]
        # Beside "dropped" or "withdrawn", the only other value is the good outcome whatever it is called.
        if len(others) == 1 and any(re.search("drop|withdr", words[value]) for value in bad):
            return bad, others
        return bad, [value for value in others if re.match(_GOOD_OUTCOME_WORDS, words[value])]

    def mostly_matches(self, pattern: str) -> bool:
        """Whether nearly all the values start with a match of the regular expression `pattern`."""
        matching = [text for text in self._tested_texts if re.match(pattern, text)]
        return len(matching) > NEARLY_ALL * len(self._tested_texts)

    def is_named(self, pattern: str) -> bool:
        """Whether `pattern` matches from the start of a word in the name, be it snake or camel case."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()
        return bool(re.search(rf"\b(?:{pattern})", words))

    @cached_property
    def _tested_texts(self) -> list[str]:
        """A few values from all over the sample, on which patterns are tried."""
        filled = self.texts.dropna()
        return list(filled.iloc[:: len(filled) // _TESTED_VALUES + 1])


@dataclass(frozen=True)
class Sample:
    """Some rows of a table, kept column by column."""

    columns: list[Profile]
    """Each column and nested field that holds any value."""
    fraction: float = 1.0
    """The share of the table's rows that it has."""

    def __len__(self) -> int:
        return len(self.columns[0].texts) if self.columns else 0

    def find(self, name: str) -> Profile | None:
        """Return the column called `name`, whatever its case and spacing, or None."""
        matches = [column for column in self.columns if normal_name(column.name) == normal_name(name)]
        return matches[0] if matches else None

    def groups(self, names: Iterable[str]) -> pd.Series:
        """Return for each row a text that is the same for the rows that agree in these columns."""
        columns = [column for column in map(self.find, names) if column]
        return joined_values(columns) if columns else pd.Series("", index=range(len(self)))


@dataclass(frozen=True)
class Term:
    """A sample of students with all their events, against which the roster's columns are tried.

    Days are whole, and count from 1970 or are the log's own numbers. A student is a row number of `roster`.
    """

    roster: Sample
    dates: dict[Profile, pd.Series]
    """Each student's day, for each column of the roster that reads as a time."""
    events: pd.Series
    """Each day on which a student has an event, indexed by that student."""
    clock: Clock

    @classmethod
    def of(
        cls, roster: Sample, dates: dict[Profile, pd.Series], events: pd.Series, keys: pd.Series, clock: Clock
    ) -> "Term":
        """Match `events`, which are indexed by key, to the students' `keys`, and drop the far dates."""
        keys = keys.dropna().drop_duplicates()
        events = events[events.index.isin(keys)].dropna()
        events.index = keys.index[pd.Index(keys).get_indexer(events.index)]
        near = {name: days.where((days - events.median()).abs() < FAR_DAYS) for name, days in dates.items()}
        return cls(roster, {name: days for name, days in near.items() if days.notna().any()}, events, clock)

    @cached_property
    def first_days(self) -> pd.Series:
        return self.events.groupby(level=0).min().reindex(range(len(self.roster)))

    @cached_property
    def last_days(self) -> pd.Series:
        return self.events.groupby(level=0).max().reindex(range(len(self.roster)))

    @cached_property
    def groupings(self) -> list[Profile]:
        """The roster's columns, other than dates and outcomes, that put nearly everyone in large groups."""
        columns = [column for column in self.roster.columns if column.filled_share > NEARLY_ALL]
        columns = [column for column in columns if not all(column.classes_in_words)]
        columns = [column for column in columns if not (self.clock.calendar and column in self.dates)]
        return [column for column in columns if 1 < len(column.counts) <= len(self.roster) / MIN_GROUP_SIZE]

    def staying(self, start: pd.Series, cohorts: pd.Series) -> pd.Series:
        """Return the share of their classmates whom each student outlasted. No events come lowest."""
        return (self.last_days - start).fillna(float("-inf")).groupby(cohorts).rank(pct=True)

    def since(self, days: pd.Series) -> pd.Series:
        """Return how long after its student's entry in `days` each of `events` is, where there is one."""
        return (self.events - days.reindex(self.events.index)).dropna()


def joined_values(columns: Iterable[Profile]) -> pd.Series:
    """Join each row's values in these columns into one text, which is null where any of them is blank."""
    first, *others = [column.values for column in columns]
    return first.str.cat(others, sep="\x1f") if others else first


def day_length(clock: Clock) -> float:
    """Return a day's length on a clock. Where time is a number, its unit is taken for a day."""
    return DAY if clock.calendar else 1


def percent(share: float) -> str:
    """Write a share as a whole percentage, which is 100% only if it is all."""
    return f"{share if share == 1 else min(share, 0.99):.0%}"


def is_fixed_by(values: pd.Series, groups: pd.Series, share: float = 0.99) -> bool:
    """Whether over `share` of the rows are in a group with just one value. Groups of one are left out."""
    by_group = values.groupby(groups).agg(["count", "nunique"]).query("count > 1")
    return bool(by_group["count"][by_group["nunique"] == 1].sum() > share * by_group["count"].sum())
