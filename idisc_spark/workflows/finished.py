"""What fitting and judging a saved model share: one checked pass over the students whose outcome is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import When, clock_for
from idisc_spark.config.settings import Settings
from idisc_spark.core.grid import MISSING
from idisc_spark.errors import IDiscError
from idisc_spark.progress import stage
from idisc_spark.records.accounting import RowAccounting, StudentAccounting
from idisc_spark.spark.axes import learn_grid
from idisc_spark.spark.checks.feed import describe_stall, newest_event
from idisc_spark.spark.checks.keys import refuse_other_spellings
from idisc_spark.spark.checks.labels import Outcomes, known_outcomes, refuse_an_empty_class
from idisc_spark.spark.checks.rows import account_for_rows, refuse_an_unused_log
from idisc_spark.spark.checks.starts import doubtful_starts
from idisc_spark.spark.cohort_pass import fast_arrow_batches
from idisc_spark.spark.columns.values import require_field, text_of
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log, Tables, open_log, with_roster_counted
from idisc_spark.spark.vocabulary import Vocabulary
from idisc_spark.thresholds import MOST_SLICES

Result = TypeVar("Result")


class FitAccounting(NamedTuple):
    """Whose outcomes a pass used, and what became of every row and student."""

    outcomes: Outcomes
    rows: RowAccounting
    students: StudentAccounting
    counts: PassCounts


def open_labelled_log(
    tables: Tables, settings: Settings, calendar: bool, as_of: When | None, by: Sequence[str]
) -> Log:
    """Open a log whose roster has labels, and check and count that roster. It also gets the `by_columns`."""
    clock = clock_for(settings, calendar)
    # This refuses far too many cells before any job starts.
    learn_grid(settings.modes, clock, Vocabulary({}, {}, 0))
    columns = by_columns(tables.students, by)
    log = open_log(tables, settings, clock, clock.until(as_of), labelled=True, extra_columns=columns)
    with stage("Checking the roster"):
        for name, column in zip(by, columns, strict=True):
            if log.roster_rows.select(column).distinct().count() > MOST_SLICES:
                raise IDiscError(
                    f"--by {name} has over {MOST_SLICES:,} values; choose a column that groups students."
                )
        return with_roster_counted(log)


def by_columns(roster: DataFrame, by: Sequence[str]) -> dict[str, Column]:
    """Read the roster's `--by` columns as text, under the names `_by0`, `_by1` and so on."""
    texts = [text_of(require_field(roster, name, "--by", "the roster")) for name in by]
    return {f"_by{index}": F.coalesce(text, F.lit(MISSING)) for index, text in enumerate(texts)}


def run_on_finished_students(
    log: Log, run_pass: Callable[[Outcomes], tuple[Result, PassCounts]], closed_by: float, has_date: bool
) -> tuple[Result, FitAccounting]:
    """Call `run_pass` for the students whose window closed by `closed_by`, and refuse an untrustworthy log.

    Unless the user gave a date, a feed that has stalled is taken for an old export, made while its last
    courses were running. The pass is then run again without those courses.

    Returns what `run_pass` made, and the accounting of its rows and students.
    """
    with stage("Checking the labels"):
        outcomes = known_outcomes(log, closed_by)
        refuse_an_empty_class(outcomes.accounting())
    with fast_arrow_batches(log.spark):
        result, counts = run_pass(outcomes)
        rows = account_for_rows(log, counts)
        refuse_an_unused_log(log, counts)
        refuse_other_spellings(log, counts)
        if stall := describe_stall(log, counts):
            outcomes = known_outcomes(log, (newest_event(log, counts) or 0) + log.longest_lag)
            if has_date or not outcomes.groups:
                raise IDiscError(stall)
            result, counts = run_pass(outcomes)
    students = replace(outcomes.accounting(counts), doubtful_starts=doubtful_starts(log, counts))
    refuse_an_empty_class(students)
    return result, FitAccounting(outcomes, rows, students, counts)
