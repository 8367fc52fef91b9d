"""What the stored nights counted, as evidence of what tonight's tables should hold."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.io.sinks.base import Sink
from idisc_spark.spark.checks.counts import EarlierCounts
from idisc_spark.spark.columns.values import find_field, require_field
from idisc_spark.spark.log import Log
from idisc_spark.spark.roster import student_hash

from .score import ScoreJob

# Each older night is read again every night, for as long as its students' events are missing.
_MOST_OLDER_NIGHTS = 5


def beside_stored_nights(job: ScoreJob, sink: Sink, earlier: list[str]) -> ScoreJob:
    """Return a job that also compares its tables with the last of a claimed `sink`'s `earlier` nights.

    Those are listed with the latest first. Students whose events had vanished by the last one are compared
    with the night that still had them.
    """
    log = job.log
    run = sink.record_of(earlier[0]) if earlier else None
    if run is None:
        return job
    job = replace(job, earlier=[*job.earlier, EarlierCounts.of_run(run)])

    lost_since = run.get("lost_since", {})
    older = sorted(lost_since.keys() & set(earlier), key=lambda night: (-lost_since[night], night))
    nights = [earlier[0], *older[:_MOST_OLDER_NIGHTS]]
    # Another model may count other periods, or give the events other weights.
    scores = sink.scores_of(nights) if run["model_id"] == job.record.model_id else None
    # The sink itself refuses scores that have another key.
    if scores is None or not all(find_field(scores, name) for name in log.settings.key):
        return job
    stored_events = _events_by_student(scores, {night: log.clock.instant(night) for night in nights}, log)
    return replace(job, log=replace(log, stored_events=stored_events))


def _events_by_student(scores: DataFrame, instants: dict[str, float], log: Log) -> DataFrame:
    """Plan `Log.stored_events` from some nights' `scores`. Each student gets the night with most events."""
    key = [require_field(scores, name, "key", "the stored scores") for name in log.settings.key]
    instant_by_night = F.create_map(*(F.lit(item) for pair in instants.items() for item in pair))
    stored = F.struct(
        F.col("events").cast("double").alias("events"),
        instant_by_night[F.col("as_of")].alias("as_of"),
        F.col("horizon").cast("double").alias("periods"),
        (F.col("status") == "left").cast("double").alias("had_left"),
    )
    keyed = log.keys.with_key_columns(scores, key)
    students = keyed.groupBy(student_hash(log.keys, log.settings).alias("_student"))
    return students.agg(F.max(stored).alias("_stored"))
