"""A nightly run: score into a staging place, judge that same pass, swap the night in, and leave a record."""

import dataclasses
import os
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import When
from idisc_spark.config.settings import column_names
from idisc_spark.config.spelling import normal_name
from idisc_spark.core.control import control_for
from idisc_spark.core.quota import Quota, quota_for
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage
from idisc_spark.io.sinks import open_sink
from idisc_spark.progress import record_stage_times, stage
from idisc_spark.records import VERSION
from idisc_spark.records.model import Record
from idisc_spark.records.run import DominantCohort, FlagCounts, Run
from idisc_spark.report.lists.files import ListFiles
from idisc_spark.report.names import class_name
from idisc_spark.spark.checks.drift import drift_by_horizon, unusual_cohorts
from idisc_spark.spark.cohort_pass import fast_arrow_batches
from idisc_spark.spark.columns.values import require_field
from idisc_spark.spark.contacts import Contacts
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS, PassCounts
from idisc_spark.spark.log import Tables
from idisc_spark.spark.ranking import unrank_finished
from idisc_spark.thresholds import FEWEST_PEOPLE

from .lists import Lists
from .ownership import Claimant
from .recipients import Delivery
from .score import ScoreJob
from .selection import Selection
from .stored_nights import beside_stored_nights

_FILE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".html")
# A cohort crowds the lists if it has over half of the flags, and this much more than its share of the
# students.
_CROWDING_MARGIN = 0.1


def publish_night(
    record: Record,
    tables: Tables,
    *,
    out: storage.PathLike | None = None,
    table: str | None = None,
    as_of: When | None = None,
    top: int | str | None = None,
    per: str | Sequence[str] = (),
    list_path: storage.PathLike | None = None,
    roster_source: str | None = None,
    replace: bool = False,
    contacts: Contacts | None = None,
    control: str | None = None,
    control_seed: int = 0,
) -> Run:
    """Score the tables, and store the night in `out` or `table` if the checks pass.

    `idisc_spark.publish` describes the options. `roster_source` is the `source` of the run's `Owner`.
    """
    per = column_names(per)
    quota, files = checked_options(out, top, per, list_path)
    control_group = control_for(control, control_seed, quota)
    selection = Selection(record.settings, tables, quota, per, control_group, contacts) if quota else None
    run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
    spark = tables.events.sparkSession
    sink = open_sink(spark, out, table, key=record.settings.key, may_drop=replace)

    with record_stage_times() as seconds:
        sink.claim()
        working = selection.working_columns if selection else []
        job = ScoreJob.open(_keeping(record, tables.students, per), tables, as_of, working)
        job = job.with_roster_counted()
        claimant = Claimant(job, roster_source, takes_over=replace)
        if not replace:
            job = beside_stored_nights(job, sink, claimant.nights_before(sink.dates()))
        rows, details = _rows_to_stage(job, selection, for_lists=files is not None)
        with stage("Checking the output"):
            roster = tables.students.select(*(field.column.alias(field.name) for field in job.key.values()))
            sink.admit(rows.drop(PASS_COUNTS, *details), roster, job.as_of, [tables.events, tables.students])
            claimant.claim_scores(sink)
            notices = selection.control_changes(sink, claimant) if selection else []
            delivery = Delivery(claimant, tables.students, per, files, sink, run_id) if files else None
            lists = None
            if delivery and not delivery.newer_night:
                lists = Lists(
                    claimant, tables.students, per, delivery, sink, has_contacts=contacts is not None
                )

        assert job.log.roster_counts is not None
        students = job.log.roster_counts.students
        with ExitStack() as staging:
            with stage("Scoring"), fast_arrow_batches(spark):
                staged = staging.enter_context(sink.staged(rows, job.as_of, students, is_final=not details))
            with stage("Checking the events"):
                counts = PassCounts.merged(staged.pass_counts)
                check = job.judge(counts)
            scores = staged.rows
            flags = passed_over = None
            if quota and selection:
                ranked = unrank_finished(staged.rows, F.lit(counts.running["scored"] > 0))
                scores = ranked.drop(*details)
                if delivery and lists:
                    # A night is published by one task, which leaves room to gather the lists meanwhile.
                    thread = staging.enter_context(ThreadPoolExecutor(1))
                    gathered = thread.submit(lists.gather, ranked)
                    listed = thread.submit(delivery.listed_digests, ranked)
                with stage("Counting the flags"):
                    flags = _count_flags(ranked, record, quota, per)
                    passed_over = selection.count(ranked)
            with stage("Publishing"):
                sink.replace(scores, job.as_of, students)

        drift = drift_by_horizon(record, counts)
        run = Run(
            run_id,
            VERSION,
            record.model_id,
            check,
            drift,
            unusual_cohorts(record, counts),
            dict(seconds),
            flags,
            selection=passed_over,
            owner=claimant.owner,
        )
        try:
            if delivery and lists:
                with stage("Writing the lists"):
                    changes = delivery.deliver(*gathered.result(), listed.result())
                run = dataclasses.replace(run, seconds=dict(seconds), lists=changes)
        except IDiscError as error:
            raise IDiscError(f"The scores were published, but not the lists. {error}") from None
        finally:
            sink.keep(run)
        sink.align_columns()
    return dataclasses.replace(run, notices=notices + (delivery.outcome() if delivery else []))


def checked_options(
    out: storage.PathLike | None,
    top: int | str | None,
    per: Sequence[str],
    list_path: storage.PathLike | None,
) -> tuple[Quota | None, ListFiles | None]:
    """Read `--top` and `--list`, and refuse options that cannot work together. This needs no Spark.

    It also refuses a list that could not be written.
    """
    # A folder with a name like a file's is accepted if it already holds nights.
    is_named_like_a_file = out is not None and os.fspath(out).lower().endswith(_FILE_ENDINGS)
    if out is not None and is_named_like_a_file and (storage.is_file(out) or not storage.names_in(out)):
        raise IDiscError(
            f"--out is a folder of Parquet files with everyone's scores, so it cannot be {out}. "
            f"For a file that advisors can open, use --out scores --top 20 --list {_as_list_path(out)}."
        )
    quota = quota_for(top, per)
    if list_path is None:
        return quota, None
    if quota is None:
        raise IDiscError("--list needs --top, the number of students to list.")
    files = ListFiles(list_path, per)
    if out is not None and f"{files.root}/".startswith(f"{storage.absolute(out)}/"):
        raise IDiscError(f"--list is inside {out}, which may hold only scores. Write it somewhere else.")
    storage.require_writable(files.root)
    return quota, files


def _as_list_path(out: storage.PathLike) -> str:
    """Give a path the nearest ending that a list can have."""
    stem, ending = os.path.splitext(out)
    return stem + {".tsv": ".csv", ".xls": ".xlsx"}.get(ending.lower(), ending)


def _keeping(record: Record, roster: DataFrame, per: list[str]) -> Record:
    """Return the model with the `--per` columns added to those that its scores keep."""
    for name in per:
        require_field(roster, name, "--per", "the roster")
    keep = [*record.settings.students.keep, *per]
    return dataclasses.replace(record, settings=record.settings.changed("students", keep=keep))


def _rows_to_stage(
    job: ScoreJob, selection: Selection | None, for_lists: bool
) -> tuple[DataFrame, list[str]]:
    """Plan the scores, ranked if there are lists, with the rows that hold the tasks' PASS_COUNTS.

    Also return the names of the columns that only flags and lists need, which are not published.
    """
    if selection is None:
        return job.scores([PASS_COUNTS]), []
    details = ["_cohort", "_facts"] if for_lists else ["_cohort"]
    ranked, ranking_details = selection.rank(job, job.scores([*details, PASS_COUNTS]), for_lists)
    return ranked, [*details, *ranking_details]


def _count_flags(ranked: DataFrame, record: Record, quota: Quota, per: list[str]) -> FlagCounts:
    """Count the ranked and the flagged students and the ties, and see whether one cohort crowds the lists."""
    figures = {
        "students": "count(rank)",
        "flagged": "count_if(flagged)",
        "tied_flagged": "count_if(_is_tied AND flagged)",
        "tied_left_out": "count_if(_is_tied AND NOT flagged)",
    }
    cohorts = (
        ranked.groupBy("_cohort").agg(*(F.expr(sql).alias(name) for name, sql in figures.items())).collect()
    )
    students, flagged, tied_flagged, tied_left_out = [
        sum(cohort[name] for cohort in cohorts) for name in figures
    ]

    crowding = None
    fullest = max(cohorts, key=lambda cohort: cohort.flagged)
    not_in_per = [
        name for name in record.settings.students.cohort if normal_name(name) not in map(normal_name, per)
    ]
    if not_in_per and fullest.flagged >= FEWEST_PEOPLE:
        fair_share = fullest.students / students
        if fullest.flagged / flagged > max(0.5, fair_share + _CROWDING_MARGIN):
            crowding = DominantCohort(fullest["_cohort"], fullest.flagged, fullest.students, not_in_per)
    return FlagCounts(
        quota.top, per, class_name(record, 1), students, flagged, tied_flagged, tied_left_out, crowding
    )
