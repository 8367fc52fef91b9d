"""Refuse a night on which a count falls far short of training's or the last night's, and name the accident.

`core.comparisons` has the rule. Most of the counts come from there, and the rest from the rows and roster.
"""

from typing import Any, NamedTuple, Self

from idisc_spark import thresholds
from idisc_spark.config.spelling import normal_name
from idisc_spark.core.comparisons import falls_short, has_happened
from idisc_spark.core.grid import Grid
from idisc_spark.core.wording import value_name
from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import RowAccounting, remedies
from idisc_spark.records.model import TrainingRecord
from idisc_spark.spark.event_source import naming_source
from idisc_spark.spark.executor.pass_counts import ComparisonKey, PassCounts
from idisc_spark.spark.log import Log

from .keys import excess_of_idle_students


class EarlierCounts(NamedTuple):
    """What training, or the last stored night, recorded of the two tables."""

    when: str
    """As a message says it, such as "in training"."""
    filled: dict[str, float]
    """The share of the students with a value, by the roster's column."""
    keyless: dict[str | None, float]
    """The share of the event rows with no key, by the source's name. None stands for the whole log."""
    remedy: str
    """What to do if the change is meant."""

    @classmethod
    def of_training(cls, training: TrainingRecord) -> Self:
        by_source = [(None, training.rows), *training.rows.by_source.items()]
        keyless = {name: rows.no_key / max(rows.read, 1) for name, rows in by_source}
        return cls("in training", training.students.filled, keyless, "fit again without it")

    @classmethod
    def of_run(cls, run: dict[str, Any]) -> Self:
        """Read a run record's parsed JSON. One from an earlier release has fewer counts."""
        by_source = [(None, run["rows"]), *run["rows"].get("by_source", {}).items()]
        keyless = {name: rows["no_key"] / max(rows["read"], 1) for name, rows in by_source}
        return cls(f"on {run['as_of']}", run.get("filled", {}), keyless, "run once with --replace")


def refuse_blank_columns(log: Log, earlier: EarlierCounts) -> None:
    """Refuse a counted roster with a column that had values `earlier`, and now has next to none."""
    assert log.roster_counts is not None
    students = log.roster_counts.students
    attributes = list(map(normal_name, log.settings.students.attributes))
    for name, share in log.roster_counts.filled.items():
        share_before = earlier.filled.get(name, 0)
        # A column such as the day of joining late fills up as the term goes on.
        is_expected = share_before > thresholds.USUALLY_FILLED_SHARE or name in attributes
        if is_expected and falls_short(share * students, share_before * students):
            raise IDiscError(
                f"The roster's column `{name}` has gone blank: {share:.0%} of the students have a value, and "
                f"{share_before:.0%} had one {earlier.when}. Mend the export. If the column is no longer "
                f"kept, take it out of the config, or {earlier.remedy}."
            )


def refuse_a_jump_in_keyless_rows(
    log: Log, counts: PassCounts, accounting: RowAccounting, earlier: EarlierCounts
) -> None:
    """Refuse a source in which far more rows have no key than had none `earlier`.

    Where such rows are routine, as with visitors who have not signed in, their share varies through a term.
    So there a jump counts only if students have gone missing too.
    """
    without_a_feed = sum(size for gap, size in counts.gaps.items() if gap.problem in ("empty", "stopped"))
    students_are_missing = excess_of_idle_students(counts) or without_a_feed >= thresholds.FEWEST_MISSING
    for source in log.settings.event_sources:
        rows = accounting if source.name is None else accounting.by_source[source.name]
        share_before = earlier.keyless.get(source.name)
        if share_before is None or not rows.read:
            continue
        share = rows.no_key / rows.read
        keyed, expected = rows.read - rows.no_key, rows.read * (1 - share_before)
        is_routine = share < thresholds.ROUTINE_KEYLESS_FACTOR * share_before
        if falls_short(keyed, expected, thresholds.KEYED_ROWS_SHARE) and (
            students_are_missing or not is_routine
        ):
            with naming_source(source):
                raise IDiscError(
                    f"{rows.no_key:,} event rows ({share:.0%}) have no key, against {share_before:.0%} "
                    f"{earlier.when}. Check whether {' or '.join(log.settings.key)} is blank or has another "
                    "name in some files. If those rows are nobody's, leave them out with `events.where`."
                )


def refuse_an_accident(log: Log, grid: Grid, counts: PassCounts, value_changes: list[str]) -> None:
    """Refuse a night on which any count that the executors compared falls short over all the cohorts."""
    # What a stored night shows is the most exact, and one source's count says more than the whole log's.
    for key in sorted(counts.compared, key=lambda key: (" since" not in key.accident, key.source is None)):
        found, expected = counts.compared[key]
        if has_happened(key.accident, found, expected):
            cause = _describe(key, round(found), round(expected), log, grid)
            raise IDiscError("\n".join([cause, *value_changes, *remedies([key.accident])]))


def _describe(key: ComparisonKey, found: int, expected: int, log: Log, grid: Grid) -> str:
    """Say in a sentence what has happened, and which count shows it."""
    events = "The log" if key.source is None else f"The source {log.settings.sources[key.source].name}"
    mode = "" if key.mode is None else grid.axes[key.mode].name
    value = "" if key.mode is None or key.position is None else value_name(grid, key.mode, key.position)
    exit_column = log.settings.students.exit
    by_training = f"where training suggests at least {expected:,}"
    causes = {
        "doubled": f"{events} seems to be loaded twice: next to no student did anything just once.",
        "unfamiliar": f"The mode {mode} has gone blank, or has only values that the model has never seen.",
        "no exits": f"`{exit_column}` has gone blank: {found:,} students have left, {by_training}.",
        "idle": f"Only {found:,} students have any event, {by_training}, so a course's feed seems lost.",
        "source empty": f"{events} has events for {found:,} students, {by_training}.",
        "value stopped": f'"{value}" events have stopped, for longer than `events.max_lag`; the rest go on.',
        "shrunk since": (
            f"The log has lost events: periods in which an earlier night counted {expected:,} have {found:,}."
        ),
        "doubled since": (
            f"The log seems to be loaded twice: for {expected - found:,} of {expected:,} students, the "
            "events that an earlier night counted have exactly doubled or tripled."
        ),
        "exits gone since": (
            f"`{exit_column}` has gone blank: of {expected:,} students who had left on an earlier night, "
            f"{found:,} still have one."
        ),
    }
    return causes[key.accident]
