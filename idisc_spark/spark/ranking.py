"""The one rule for who is on a list, for the score job and for its evaluation."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from idisc_spark.config.privacy import WITHHELD_SQL
from idisc_spark.config.settings import Settings, column_names
from idisc_spark.core.control import Control
from idisc_spark.core.quota import MILLION, Quota
from idisc_spark.errors import IDiscError

from .columns.expressions import quoted
from .columns.values import Field, require_field
from .list_values import list_value
from .modes import sql_field
from .people import is_in_control, person_of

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
CONTROL_COLUMNS = ("control", "control_share", "reached_cut")
"""The further columns of scores that were ranked with a control group."""
_THE_SCORES = "the scores (add it to `students.keep`)"


def flag_top(
    scores: DataFrame, top: int | str, per: str | Sequence[str] = (), person: str | Sequence[str] = ()
) -> DataFrame:
    """Add `rank` (1 is most at risk) and `flagged`, within each value of `per`. `top` is 20, say, or "5%".

    Only scored students who may be flagged have a rank. While any course is running, finished ones have none.
    Ties go by key, so that no more than `top` students are flagged, and the same ones in every run. Of the
    rows that agree in the columns `person`, only the riskiest has a rank.
    """
    key = [name for name in scores.columns if name not in SCORE_COLUMNS]
    if person:
        scores = scores.withColumn("_person", person_of(scores, column_names(person), key, _THE_SCORES))
        scores = with_riskiest_course(scores, key)
    ranked = rank_students(scores, key, Quota.of(top), column_names(per))
    return unrank_finished(ranked, any_course_running(ranked)).drop(*RANKING_DETAILS, "_person", "_left_off")


def with_riskiest_course(scores: DataFrame, key: Sequence[str], describe_others: bool = False) -> DataFrame:
    """Let only one row of each `_person` compete on each night: the riskiest of those that could.

    The others get "other_course" as their `_left_off`. With `describe_others`, that one row gets
    `_other_courses`, which has the `cohort` and `probability` of the person's other scored rows.
    """
    by_risk = Window.partitionBy("_person", "as_of", _unless_false(scores, "course_running")).orderBy(
        F.desc_nulls_last(_risk(scores)), *map(quoted, key)
    )
    is_first = F.row_number().over(by_risk) == 1
    columns = {"_left_off": F.when(_risk(scores).isNotNull() & ~is_first, "other_course")}
    if describe_others:
        course = F.struct(F.col("probability"), F.col("_cohort").alias("cohort"))
        all_courses = by_risk.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
        courses = F.collect_list(F.when(F.col("status") == "scored", course)).over(all_courses)
        others = F.sort_array(F.slice(courses, 2, F.size(courses)), asc=False)
        columns["_other_courses"] = F.when(_risk(scores).isNotNull() & is_first, others)
    return scores.withColumns(columns)


def rank_students(
    scores: DataFrame, key: Sequence[str], quota: Quota, per: Sequence[str], control: Control | None = None
) -> DataFrame:
    """Add `rank` and `flagged` for each night and value of `per`, and the RANKING_DETAILS.

    `_ranked_students` is how many are ranked for the same list. `_is_tied` marks those on either side of a
    cut that falls among equal probabilities. Running and finished courses are ranked apart, so that
    `unrank_finished` can settle afterwards which of the two the lists are made from.

    A row has no rank if `_left_off` gives a reason, or if `_is_paused` is true. A `control` needs `_person`,
    and adds the CONTROL_COLUMNS. Those who give up their places are passed over, so the ranks have no gaps.
    """
    lists = {
        f"_list{index}": list_value(require_field(scores, name, "per", _THE_SCORES))
        for index, name in enumerate(per)
    }
    if lists:  # Spark Connect refuses an empty mapping.
        scores = scores.withColumns(lists)
    same_list = Window.partitionBy(*lists, "as_of", _unless_false(scores, "course_running"))
    by_risk = same_list.orderBy(F.desc_nulls_last("_risk"), *map(quoted, key))
    whole_list = by_risk.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    rows_ahead = by_risk.rowsBetween(Window.unboundedPreceding, -1)

    other_course = F.col("_left_off") if "_left_off" in scores.columns else F.lit(None).cast("string")
    is_paused = F.col("_is_paused") if "_is_paused" in scores.columns else F.lit(False)
    in_control = F.col("control") if control else F.lit(False)
    if control:
        scores = scores.withColumn("control", is_in_control(F.col("_person"), control))
    is_available = F.col("_risk").isNotNull() & ~is_paused
    has_rank = is_available & ~in_control

    # A share is of all who compete, so neither calls nor the control group change the length of a list.
    length = F.expr(list_length(quota, "_competitors"))
    scores = scores.withColumn("_risk", F.when(other_course.isNull(), _risk(scores))).withColumns(
        {
            "_next_rank": F.count_if(has_rank).over(rows_ahead).cast("int") + 1,
            "_competitors": F.count("_risk").over(whole_list),
            "_ranked_students": F.count_if(has_rank).over(whole_list),
        }
    )
    rank = F.when(has_rank, F.col("_next_rank"))
    last_listed = F.max(F.when(rank == length, F.col("_risk"))).over(whole_list)
    first_left_out = F.max(F.when(rank == length + 1, F.col("_risk"))).over(whole_list)
    is_tied = has_rank & (F.col("_risk") == last_listed) & (F.col("_risk") == first_left_out)
    columns = {
        "rank": rank,
        "flagged": F.coalesce(rank <= length, F.lit(False)),
        "_is_tied": F.coalesce(is_tied, F.lit(False)),
    }
    if control:
        # This asks only how many others are ahead, so the answer is the same in either group.
        reached_cut = is_available & (F.col("_next_rank") <= length)
        columns |= {"control_share": F.lit(control.share), "reached_cut": reached_cut}
    if "_person" in scores.columns:
        was_contacted = is_paused & _risk(scores).isNotNull()
        columns["_left_off"] = (
            F.when(in_control, "control").when(was_contacted, "contacted").otherwise(other_course)
        )
    return scores.withColumns(columns).drop(*lists, "_risk", "_next_rank", "_competitors", "_is_paused")


def any_course_running(scores: DataFrame) -> Column:
    """Make the column that tells whether any scored student's course is running on a row's night."""
    is_scored_and_running = (F.col("status") == "scored") & _unless_false(scores, "course_running")
    return F.max(is_scored_and_running).over(Window.partitionBy("as_of"))


def unrank_finished(ranked: DataFrame, any_running: Column) -> DataFrame:
    """Take the students of finished courses off the lists, on the nights for which `any_running` is true."""
    stays = F.col("_stays_ranked")
    marks = ["flagged", "_is_tied", *(["reached_cut"] if has_control(ranked) else [])]
    columns = {"rank": F.when(stays, F.col("rank"))} | {name: F.col(name) & stays for name in marks}
    if "_left_off" in ranked.columns:
        columns["_left_off"] = F.when(stays | (F.col("_left_off") == "control"), F.col("_left_off"))
    ranked = ranked.withColumn("_stays_ranked", _unless_false(ranked, "course_running") | ~any_running)
    return ranked.withColumns(columns).drop("_stays_ranked")


def has_control(scores: DataFrame) -> bool:
    """Tell whether the scores have the CONTROL_COLUMNS. One such name alone is a column of the roster."""
    return set(CONTROL_COLUMNS) <= set(scores.columns)


def eligibility(roster: DataFrame, settings: Settings) -> Field | None:
    """Make the scores' column `may_be_flagged` from `students.eligible`, if that is set."""
    sql = settings.students.eligible
    if not sql:
        return None
    if sql == WITHHELD_SQL:
        raise IDiscError(
            "This model's `students.eligible` could name students, so it was not saved. Give it again in the "
            'config or with `model.adjusted(eligible=...)`, or give "" to let everyone be flagged.'
        )
    test = sql_field(roster, sql, "may_be_flagged", "Bad `students.eligible`", settings.timezone)
    if not isinstance(test.kind, BooleanType):
        raise IDiscError('`students.eligible` must be true or false, such as "contacted IS NULL".')
    return test._replace(column=F.coalesce(test.column, F.lit(False)))


def list_length(quota: Quota, students: str = "_ranked_students") -> str:
    """Write SQL for a list's length, from the column `students`. A share is rounded up, so none is empty."""
    return str(quota.students or f"({students} * {quota.millionths} + {MILLION - 1}) div {MILLION}")


def _risk(scores: DataFrame) -> Column:
    """Make the number by which students are ranked. It is null for one who is not scored or not eligible."""
    competes = (F.col("status") == "scored") & _unless_false(scores, "may_be_flagged")
    # Equal students can differ in the last bit, by where they fell in a batch.
    return F.when(competes, F.floor(F.col("probability") * 1e12 + 0.5))


def _unless_false(scores: DataFrame, name: str) -> Column:
    """Read a true-or-false column as true where it is null or absent, as in nights that 0.1.0 stored."""
    return F.coalesce(name, F.lit(True)) if name in scores.columns else F.lit(True)
