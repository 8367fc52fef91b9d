"""The one rule for who is on a list, for the score job and for its evaluation."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from idisc_spark.config.settings import Settings, column_names
from idisc_spark.core.quota import MILLION, Quota
from idisc_spark.errors import IDiscError

from .columns.expressions import quoted
from .columns.values import Field, normal_form, require_field, text_of
from .modes import sql_field

# The scores' own columns, in their order. The last three are there only when asked for.
SCORE_COLUMNS = (
    "embedding",
    "status",
    "probability",
    "prediction",
    "reasons",
    "horizon",
    "events",
    "model_id",
    "as_of",
    "course_running",
    "may_be_flagged",
    "rank",
    "flagged",
)
RANKING_DETAILS = ("_ranked_students", "_is_tied")


def flag_top(scores: DataFrame, top: int | str, per: str | Sequence[str] = ()) -> DataFrame:
    """Add `rank` (1 is most at risk) and `flagged`, within each value of `per`. `top` is 20, say, or "5%".

    Only scored students who may be flagged have a rank. While any course is running, finished ones have none.
    Ties go by key, so that no more than `top` students are flagged, and the same ones in every run.
    """
    key = [name for name in scores.columns if name not in SCORE_COLUMNS]
    ranked = rank_students(scores, key, Quota.of(top), column_names(per))
    return unrank_finished(ranked, any_course_running(ranked)).drop(*RANKING_DETAILS)


def rank_students(scores: DataFrame, key: Sequence[str], quota: Quota, per: Sequence[str]) -> DataFrame:
    """Add `rank` and `flagged` for each night and value of `per`, and the RANKING_DETAILS.

    `_ranked_students` is how many are ranked for the same list. `_is_tied` marks those on either side of a
    cut that falls among equal probabilities. Running and finished courses are ranked apart, so that
    `unrank_finished` can settle afterwards which of the two the lists are made from.
    """
    groups = [
        text_of(require_field(scores, name, "per", "the scores (add it to `students.keep`)")) for name in per
    ]
    same_list = Window.partitionBy(
        *map(normal_form, groups), "as_of", _unless_false(scores, "course_running")
    )
    competes = (F.col("status") == "scored") & _unless_false(scores, "may_be_flagged")
    # Equal students can differ in the last bit, by where they fell in a batch.
    risk = F.when(competes, F.floor(F.col("probability") * 1e12 + 0.5))
    by_risk = same_list.orderBy(F.desc_nulls_last("_risk"), *map(quoted, key))
    whole_list = by_risk.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)

    rank = F.col("rank")
    length = F.expr(list_length(quota))
    last_listed = F.max(F.when(rank == length, F.col("_risk"))).over(whole_list)
    first_left_out = F.max(F.when(rank == length + 1, F.col("_risk"))).over(whole_list)
    is_tied = (F.col("_risk") == last_listed) & (F.col("_risk") == first_left_out)
    return (
        scores.withColumn("_risk", risk)
        .withColumn("rank", F.when(F.col("_risk").isNotNull(), F.row_number().over(by_risk)))
        .withColumn("_ranked_students", F.count("_risk").over(whole_list))
        .withColumn("flagged", F.coalesce(rank <= length, F.lit(False)))
        .withColumn("_is_tied", F.coalesce(is_tied, F.lit(False)))
        .drop("_risk")
    )


def any_course_running(scores: DataFrame) -> Column:
    """Make the column that tells whether any scored student's course is running on a row's night."""
    is_scored_and_running = (F.col("status") == "scored") & _unless_false(scores, "course_running")
    return F.max(is_scored_and_running).over(Window.partitionBy("as_of"))


def unrank_finished(ranked: DataFrame, any_running: Column) -> DataFrame:
    """Take the students of finished courses off the lists, on the nights for which `any_running` is true."""
    stays_ranked = _unless_false(ranked, "course_running") | ~any_running
    ranked = ranked.withColumn("rank", F.when(stays_ranked, F.col("rank")))
    return ranked.withColumns(
        {name: F.col(name) & F.col("rank").isNotNull() for name in ("flagged", "_is_tied")}
    )


def eligibility(roster: DataFrame, settings: Settings) -> Field | None:
    """Make the scores' column `may_be_flagged` from `students.eligible`, if that is set."""
    sql = settings.students.eligible
    if not sql:
        return None
    test = sql_field(roster, sql, "may_be_flagged", "Bad `students.eligible`", settings.timezone)
    if not isinstance(test.kind, BooleanType):
        raise IDiscError('`students.eligible` must be true or false, such as "contacted IS NULL".')
    return test._replace(column=F.coalesce(test.column, F.lit(False)))


def list_length(quota: Quota) -> str:
    """Write SQL for a list's length, from `_ranked_students`. A share is rounded up, so no list is empty."""
    return str(quota.students or f"(_ranked_students * {quota.millionths} + {MILLION - 1}) div {MILLION}")


def _unless_false(scores: DataFrame, name: str) -> Column:
    """Read a true-or-false column as true where it is null or absent, as in nights that 0.1.0 stored."""
    return F.coalesce(name, F.lit(True)) if name in scores.columns else F.lit(True)
