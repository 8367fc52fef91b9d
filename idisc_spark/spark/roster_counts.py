"""One small query that checks the roster, and finds its size and its dates."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from idisc_spark.config.settings import Settings
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import FEWEST_EARLY_EXITS, MOST_EARLY_EXITS

from .keys import Keys
from .roster import FILLED, one_row_a_student

# Each figure's SQL within a cohort, and the function that then combines the cohorts.
_FIGURES = {
    "students": ("count(*)", "sum"),
    "largest_cohort": ("count(*)", "max"),
    "irregular": ("count_if(_is_irregular)", "sum"),
    "early_exits": ("count_if(_exit <= _origin)", "sum"),
    "first_start": ("min(_start)", "min"),
    "last_close": ("max(_close)", "max"),
    "longest_step": ("max(_step)", "max"),
}


@dataclass(frozen=True)
class RosterCounts:
    """What `count_roster` found: the roster's size and dates, and which shortcuts a plan may take."""

    students: int
    largest_cohort: int
    span: tuple[float, float] | None
    """From the first window's start to the last one's close. None if no student has a window yet."""
    longest_step: float
    is_plain: bool
    """Whether each student has one row, and a key that is ASCII and no other student's in any spelling."""
    person_key: int | None
    """With no `students.person`, the index of the key's column with most values, which tells people apart."""
    filled: dict[str, float]
    """For each column that the settings name, but the label and the exit, the share who have a value."""


def count_roster(rows: DataFrame, settings: Settings, keys: Keys) -> RosterCounts:
    """Count the `roster_rows`, and refuse a faulty roster.

    A roster that proves plain, as most do, spares each later job two shuffles.
    """
    shares_a_spelling = F.expr(f"count(*) OVER (PARTITION BY xxhash64({', '.join(keys.loose)})) > 1")
    is_irregular = shares_a_spelling | keys.beyond_ascii() | F.col("_row_fault").isNotNull()
    figures = _size_dates_and_faults(rows.withColumn("_is_irregular", is_irregular))
    if not figures.students:
        raise IDiscError("The roster has no rows. Check `students.where` and where the roster is read from.")
    is_plain = not figures.irregular
    if not is_plain:
        roster = one_row_a_student(rows, settings.key, keys)
        fault = roster.agg(F.min("_fault")).collect()[0][0]
        if fault:
            raise IDiscError(fault)
        figures = _size_dates_and_faults(roster.withColumn("_is_irregular", F.lit(False)))
    if figures.early_exits >= max(FEWEST_EARLY_EXITS, MOST_EARLY_EXITS * figures.students):
        raise IDiscError(
            f"{figures.early_exits:,} of {figures.students:,} students have a `{settings.students.exit}` "
            "before their course began, so it is probably a placeholder for those who stayed. Make it blank "
            "with `students.columns`, or leave out those who never began with `students.where`."
        )

    person_key = None
    if len(keys.exact) > 1 and not settings.students.person:
        distinct_values = rows.agg(*map(F.approx_count_distinct, keys.exact)).collect()[0]
        person_key = distinct_values.index(max(distinct_values))
    has_windows = figures.first_start is not None and figures.last_close is not None
    filled = {
        bytes.fromhex(flag.removeprefix(FILLED)).decode(): round(figures[flag] / figures.students, 3)
        for flag in _filled_flags(rows)
    }
    return RosterCounts(
        students=figures.students,
        largest_cohort=figures.largest_cohort,
        span=(figures.first_start, figures.last_close) if has_windows else None,
        longest_step=figures.longest_step or 0,
        is_plain=is_plain,
        person_key=person_key,
        filled=filled,
    )


def _filled_flags(rows: DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(FILLED)]


def _size_dates_and_faults(rows: DataFrame) -> Row:
    """Return one row with the roster's size, its dates, and its counts of irregular rows and early exits.

    They are named as in _FIGURES, and are followed by the sum of each FILLED flag. `rows` must have the
    column `_is_irregular`. Grouping by cohort first gives the largest cohort in the same query.
    """
    figures = _FIGURES | {flag: (f"count_if({flag})", "sum") for flag in _filled_flags(rows)}
    within_cohort = [F.expr(f"{sql} AS {name}") for name, (sql, _) in figures.items()]
    over_cohorts = [F.expr(f"{combine}({name}) AS {name}") for name, (_, combine) in figures.items()]
    return rows.groupBy("_cohort_hash").agg(*within_cohort).agg(*over_cohorts).collect()[0]
