"""Who gets which file of a night's lists, and who was listed before."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.io.sinks.base import Sink
from idisc_spark.report.lists.files import ListFiles
from idisc_spark.spark.columns.values import Field, normal_form, require_field, text_of

from .score import ScoreJob

Values = tuple[str | None, ...]
"""A student's values in some `--per` columns."""


class Delivery:
    """Where one night's lists go, and which earlier list they follow.

    The constructor refuses files that could not be written, so call it before the heavy work.
    """

    def __init__(
        self, job: ScoreJob, roster: DataFrame, per: Sequence[str], files: ListFiles, sink: Sink
    ) -> None:
        self.files = files
        fields = [require_field(roster, per[index], "--per", "the roster") for index in files.split_by]
        self.names = {key: files.name(values) for key, values in find_recipients(roster, fields).items()}
        """The name of each recipient's file. A recipient is as `group_column` spells the roster's values."""
        files.claim(list(self.names.values()))
        self.previous_as_of, self.previously_flagged = previous_night(job, sink)


def previous_night(job: ScoreJob, sink: Sink) -> tuple[str | None, DataFrame | None]:
    """Return the `as_of` of the latest stored night before the job's, and its flagged students' rows.

    Both are None if there is no such night, or if it flagged nobody. Nights before it are not tried.
    """
    instant = job.log.clock.instant
    for as_of in sorted(sink.dates(), key=instant, reverse=True):
        night = sink.night(as_of) if instant(as_of) < instant(job.as_of) else None
        if night is not None:
            # In a table, a night that was scored without `--top` has the column, with nulls in it.
            if "flagged" in night.columns and not night.where("flagged").isEmpty():
                return as_of, night.where("flagged")
            break
    return None, None


def find_recipients(roster: DataFrame, fields: list[Field]) -> dict[Values, Values]:
    """Map each recipient of a file, as their values of `fields` in normal form, to one spelling of those.

    The ranking goes by the same normal form. With no `fields` there is one file, whose recipient is ().
    """
    if not fields:
        return {(): ()}
    texts = list(map(text_of, fields))
    rows = roster.groupBy(*map(normal_form, texts)).agg(*map(F.min, texts)).collect()
    return {row[: len(fields)]: row[len(fields) :] for row in map(tuple, rows)}


def group_column(field: Field | None) -> Column:
    """Read a `--per` column in normal form, or as null where the night lacks it."""
    return F.lit(None).cast("string") if field is None else normal_form(text_of(field))
