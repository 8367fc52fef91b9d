"""Which columns each mode reads, and which it may not."""

from pyspark.sql import DataFrame

from idisc_spark.config.modes import Mode
from idisc_spark.config.settings import Settings
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError

from .columns.explained import with_plain_errors
from .columns.user_sql import columns_in, user_sql
from .columns.values import Field, find_field, require_field


def mode_field(mode: Mode, frame: DataFrame, zone: str) -> Field:
    """Find a mode's `column` in the frame, or make its `expr`, with times in `zone`."""
    if mode.expr is None:
        return require_field(frame, str(mode.column), f"the mode {mode.title}", "the events or the roster")
    return sql_field(frame, mode.expr, mode.title, f"Bad `expr` for the mode {mode.title}", zone)


def sql_field(frame: DataFrame, sql: str, name: str, failure: str, zone: str) -> Field:
    """Make a field from the user's `sql`. If Spark rejects it, the message starts with `failure`."""
    selected = with_plain_errors(lambda: frame.select(user_sql(frame, sql, zone)), failure, frame)
    return Field(user_sql(frame, sql, zone), selected.schema[0].dataType, name)


def roster_columns(mode: Mode, events: DataFrame, students: DataFrame, settings: Settings) -> set[str]:
    """Name the roster's columns that a mode uses, and refuse a mode that uses the label or the exit.

    Where both tables have a name, it means the events' column.
    """
    names = {normal_name(mode.column)} if mode.column else columns_in(str(mode.expr))
    for setting in ("label", "exit"):
        outcome = getattr(settings.students, setting)
        if outcome and normal_name(outcome) in names:
            raise IDiscError(
                f"The mode {mode.title} uses `{outcome}`, which is `students.{setting}`, "
                "so the model would be told the outcome. Remove that mode or, if the events' column only "
                "shares the name, give it another in `events.columns`."
            )
    # A field of a struct, such as `home.region`, needs the whole column.
    names |= {name.partition(".")[0] for name in names}
    return {name for name in students.columns if normal_name(name) in names and not find_field(events, name)}
