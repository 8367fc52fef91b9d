"""Studies from which no honest model can be made: it would know the outcome, or single somebody out."""

from idisc_spark.config.privacy import id_columns
from idisc_spark.config.settings import Settings
from idisc_spark.config.spelling import normal_name
from idisc_spark.core.validate.leakage import find_silent_class
from idisc_spark.errors import IDiscError
from idisc_spark.report.names import name_of_class
from idisc_spark.spark.columns.user_sql import columns_in

from .study import Study


class OutcomeInWindowError(IDiscError):
    """The refusal of a window that holds its own outcome. `periods` is the most that would not."""

    periods: int


def refuse_a_window_with_its_outcome(study: Study) -> None:
    """Raise IDiscError if one class has no event from some period on, and no exit accounts for that.

    Such a model looks nearly perfect, and its first finding is the definition of the label.
    """
    silence = find_silent_class(study.sums, study.labelled, study.grid)
    time = study.settings.time
    if silence is None or time is None:
        return
    unit = study.grid.unit
    last = silence.last_active
    silent_class = name_of_class(study.settings, study.students.labels, silence.label)
    if last == 0:
        raise IDiscError(
            f"None of the {silence.students:,} students with “{silent_class}” has any event, so a model "
            "would only read the outcome off that. Check that the log has them, under the same `key`."
        )
    if time.step is None:
        remedy = f"Give the time mode an `end` that is no later than the end of {unit} {last}"
    else:
        remedy = f"Set the time mode's `periods` to {last} or less"
    if study.settings.students.exit:
        other_remedy = "If they had left by then, `students.exit` is blank or too late for them."
    else:
        other_remedy = "If they withdrew on known dates, give `students.exit` instead."
    refusal = OutcomeInWindowError(
        f"The window holds the outcome: from {unit} {last + 1} on, none of the {silence.students:,} students "
        f"with “{silent_class}” has any event, while {silence.active_others:,} of the others do. A model "
        f"would only read the outcome off that silence. {remedy}, so that the window ends before the time in "
        f"which the outcome is decided. {other_remedy}"
    )
    refusal.periods = last
    raise refusal


def refuse_ids_in_modes(study: Study) -> None:
    """Raise IDiscError if a mode has SQL that names somebody, since a model must keep its modes."""
    for number, mode in enumerate(study.settings.modes):
        if mode.expr and (column := _id_compared_with_values(mode.expr, study.settings)):
            raise IDiscError(
                f"The `expr` of `modes.{number}` compares `{column}` with values, and a saved model would "
                "keep those ids. Move the SQL to `events.columns` or `students.columns`, which a model does "
                "not keep, and give the mode that `column`."
            )


def _id_compared_with_values(sql: str, settings: Settings) -> str | None:
    """Return the name of a column that identifies students and that `sql` tests against a written value."""
    mentioned = id_columns(settings) & columns_in(sql)
    if not mentioned:
        return None
    # sqlglot is slow to import, and only a config with SQL has loaded it.
    from sqlglot import exp

    from idisc_spark.spark.columns.parsing import name_parts, parse_sql

    tree = parse_sql(sql)
    if tree is None:
        return min(mentioned)
    for column in tree.find_all(exp.Column):
        name = ".".join(part.name for part in name_parts(column))
        comparison = column.find_ancestor(exp.Predicate, exp.Case, exp.ArrayContains, exp.Anonymous)
        if normal_name(name) in mentioned and comparison and comparison.find(exp.Literal):
            return name
    return None
