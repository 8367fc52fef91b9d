"""Whether `students.where` has cut cohorts unevenly.

Students are judged beside their classmates. If only a cohort's least active students are kept, each of them
looks ordinary. A cut that has nothing to do with activity, such as one advisor's students, does no harm.
"""

from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark import thresholds
from idisc_spark.records.model import TrainingRecord
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.log import Log
from idisc_spark.spark.roster import FILLED
from idisc_spark.spark.row_status import event_weight, with_row_status
from idisc_spark.spark.sources import union_of


class KeptShares(NamedTuple):
    """The share of the students whom `students.where` keeps, in the cohorts of which it keeps any."""

    overall: float
    lowest: float
    """In the cohort that it cuts most."""


def count_kept_shares(log: Log) -> KeptShares:
    """Run a small job on the roster for the shares that `students.where` keeps, if a cut could matter."""
    if not _may_be_cut(log):
        return KeptShares(1, 1)
    shares = _cohort_sizes(_everyone(log)).selectExpr("sum(kept) / sum(students)", "min(kept / students)")
    overall, lowest = shares.collect()[0]
    return KeptShares(round(overall or 1, 3), lowest or 1)


def with_cut_cohorts(log: Log, training: TrainingRecord) -> Log:
    """Return the log with its `cut_cohorts`, for a model with this `training`.

    Where the roster has been counted, a small job first shows whether any cohort is cut far enough to matter.
    """
    least_share = _least_kept_share(training)
    if not (_may_be_cut(log) and least_share):
        return log
    if log.roster_counts and count_kept_shares(log).lowest >= least_share:
        return log
    return replace(log, cut_cohorts=_unevenly_cut_cohorts(log, least_share))


def _least_kept_share(training: TrainingRecord) -> float:
    """Return the share of a cohort that `students.where` must keep, to cut it no more than training's did."""
    kept = training.students.kept_share
    if kept is None:  # Formats 1 and 2 record only whether any row was removed.
        return 0 if training.rows.filtered_out else thresholds.WHOLE_COHORT_SHARE
    if kept >= thresholds.WHOLE_COHORT_SHARE:
        return thresholds.WHOLE_COHORT_SHARE * kept
    return thresholds.ROUTINE_CUT_SHARE * kept


def _unevenly_cut_cohorts(log: Log, least_share: float) -> DataFrame:
    """Plan `Log.cut_cohorts`: those with under `least_share` kept, who are more or less active than the rest.

    Where any cohort is cut so far, the plan reads the events a second time.
    """
    everyone = _everyone(log)
    cut = _cohort_sizes(everyone).where(F.col("kept") < least_share * F.col("students"))
    in_cut_cohorts = everyone.join(F.broadcast(cut), "_cohort_hash", "left_semi")
    students = _with_activity(replace(log, roster_rows=in_cut_cohorts, filtered_out=None, roster_counts=None))
    cohorts = students.groupBy("_cohort_hash").agg(
        F.expr("count_if(_is_kept) AS kept"),
        F.expr("try_divide(avg(if(_is_kept, activity, NULL)) - avg(activity), stddev(activity)) AS shift"),
        F.expr("try_divide(1, count_if(_is_kept)) - 1 / count(*) AS variance"),
    )
    # Small cohorts are too noisy to be judged alone, so all that are cut are also judged together.
    together = cohorts.dropna().selectExpr(
        "sum(kept * shift) / sum(kept) AS common_shift",
        "sum(kept * kept * variance) / pow(sum(kept), 2) AS common_variance",
    )
    is_uneven = " OR ".join(
        f"abs({prefix}shift) > {thresholds.UNEVEN_CUT_SHIFT} "
        f"+ {thresholds.UNEVEN_CUT_STANDARD_ERRORS} * sqrt({prefix}variance)"
        for prefix in ("", "common_")
    )
    return cohorts.crossJoin(together).where(is_uneven).select("_cohort_hash", F.lit(True).alias("_is_cut"))


def _may_be_cut(log: Log) -> bool:
    settings = log.settings
    return log.filtered_out is not None and settings.model.classmates and bool(settings.students.cohort)


def _everyone(log: Log) -> DataFrame:
    """Return a roster row for each student who has not left, kept or removed, as `_is_kept` tells."""
    removed = log.removed_rows().where("_row_fault IS NULL")
    columns = [name for name in removed.columns if not name.startswith(FILLED)]
    kept = log.roster_rows.select(columns)
    removed = removed.select(columns).join(kept.select("_student"), "_student", "left_anti")
    rows = kept.withColumn("_is_kept", F.lit(True)).unionByName(removed.withColumn("_is_kept", F.lit(False)))
    return rows.where("NOT coalesce(_exit < _stop, false)").dropDuplicates(["_student"])


def _cohort_sizes(everyone: DataFrame) -> DataFrame:
    """Count the `students` and the `kept` ones of each cohort that has any who are kept."""
    sizes = everyone.groupBy("_cohort_hash").agg(
        F.count("*").alias("students"), F.expr("count_if(_is_kept) AS kept")
    )
    return sizes.where("kept > 0")


def _with_activity(log: Log) -> DataFrame:
    """Give each student on the log's roster an `activity`, which is log(1 + their used events)."""
    by_source = [
        with_row_status(log, source, [])
        .where(f"_status = {RowStatus.USED} AND _address IS NOT NULL")
        .select("_address", event_weight(source))
        for source in log.sources
    ]
    totals = union_of(by_source).groupBy("_address").agg(F.log1p(F.sum("_weight")).alias("activity"))
    return log.roster().join(totals, "_address", "left").fillna(0.0, "activity")
