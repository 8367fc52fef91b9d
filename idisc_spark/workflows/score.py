"""A model applied to tonight's events and roster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from idisc_spark.config.clock import When, clock_for
from idisc_spark.config.spelling import normal_name
from idisc_spark.core.grid import Grid
from idisc_spark.errors import IDiscError
from idisc_spark.progress import stage
from idisc_spark.records.accounting import Check, value_changes
from idisc_spark.records.model import Record
from idisc_spark.report.names import with_display_names
from idisc_spark.spark.checks import cuts, feed, keys, rows, values
from idisc_spark.spark.checks.counts import (
    EarlierCounts,
    refuse_a_jump_in_keyless_rows,
    refuse_an_accident,
    refuse_blank_columns,
)
from idisc_spark.spark.checks.starts import doubtful_starts
from idisc_spark.spark.cohort_pass import broadcast, fast_arrow_batches, map_cohorts
from idisc_spark.spark.columns.values import Field, require_field
from idisc_spark.spark.executor import scoring
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS, PassCounts
from idisc_spark.spark.log import Log, Tables, narrowed, open_log, with_roster_counted
from idisc_spark.spark.ranking import RANKING_DETAILS, SCORE_COLUMNS, eligibility

_REASONS = 3
_RECORDED_GAPS = 100
# The scores have these on their way to being published.
_WORKING_COLUMNS = (*scoring.COLUMN_TYPES.keys() - {"base"}, *RANKING_DETAILS, "_risk")
_COMPUTED = ("embedding", "status", "probability", "reasons", "horizon", "events", "course_running")


@dataclass(frozen=True)
class ScoreJob:
    """A model bound to one night's tables. Each frame that it gives is lazy, and reads the events once."""

    record: Record
    log: Log
    key: dict[str, Field]
    kept: dict[str, Field]
    """The roster's columns that the scores hold, by alias, as the pass fails on some of the user's names."""
    earlier: list[EarlierCounts]
    """What tonight's tables are compared with: training's and, where there is one, the last night's."""

    @classmethod
    def open(cls, record: Record, tables: Tables, as_of: When | None, working: Sequence[Field] = ()) -> Self:
        """Bind a model to the tables, and refuse a column that is missing or that the scores cannot hold.

        The scores also carry the roster's `working` columns, which the caller drops before publishing.
        """
        settings = record.settings
        clock = clock_for(settings, record.calendar)
        instant = clock.as_of(as_of)

        roster = tables.students
        key_fields = _by_name([require_field(roster, name, "key", "the roster") for name in settings.key])
        kept_fields = _by_name(
            [require_field(roster, name, "students.keep", "the roster") for name in settings.students.keep]
        )
        _refuse_to_carry([*key_fields.values(), *kept_fields.values()])
        others = [field for name, field in kept_fields.items() if name not in key_fields]
        if may_be_flagged := eligibility(roster, settings):
            others.append(may_be_flagged)
        key = {f"_carried_key{index}": field for index, field in enumerate(key_fields.values())}
        kept = {f"_carried{index}": field for index, field in enumerate([*others, *working])}
        columns = {alias: field.column for alias, field in (key | kept).items()}
        log = open_log(tables, settings, clock, instant, extra_columns=columns)
        return cls(record, log, key, kept, [EarlierCounts.of_training(record.training)])

    @property
    def as_of(self) -> str:
        """The night, as the scores and the run record write it."""
        return self.log.clock.show(self.log.as_of)

    @property
    def key_names(self) -> list[str]:
        return [field.name for field in self.key.values()]

    @property
    def grid(self) -> Grid:
        return self.record.predictor.grid

    def with_roster_counted(self) -> Self:
        """Refuse a faulty roster, and return a job whose plans are smaller for knowing it."""
        with stage("Checking the roster"):
            return replace(self, log=with_roster_counted(self.log))

    def scores(self, extra: Sequence[str] = ()) -> DataFrame:
        """Return the published columns, and then the `extra` ones of `scoring.COLUMN_TYPES`.

        There is a row for each student. With PASS_COUNTS, each task adds a row that has only its counts.
        """
        columns = {name: F.col(name) for name in _COMPUTED} | {
            "prediction": (F.col("probability") > 0.5).cast("int"),
            "events": F.col("events").cast("double" if self.log.settings.is_weighted else "bigint"),
            "model_id": F.lit(self.record.model_id),
            "as_of": F.lit(self.as_of),
        }
        in_order = [columns[name].alias(name) for name in SCORE_COLUMNS if name in columns]
        scored = self._scored([*_COMPUTED, *extra], _REASONS)
        return scored.select(*_renamed(self.key), *in_order, *_renamed(self.kept), *extra)

    def explanations(self) -> DataFrame:
        """Return a row for each student: the key, `status`, `horizon`, `probability`, `base` and `reasons`.

        `base` and the contributions of all the `reasons` add up to the log-odds. The last three columns are
        null for a student who is not scored.
        """
        columns = ["status", "horizon", "probability", "base", "reasons"]
        return self._scored(columns, most_reasons=None).select(*_renamed(self.key), *columns)

    def tensors(self) -> DataFrame:
        """Return a row for each student: the key, `horizon`, and the arrays `cells` and `counts`.

        `horizon` is how many periods the student has completed by `as_of`, and only events in those count.
        `cells` are the non-zero cells, as flat row-major indices in the grid. `counts` has the number of
        events in each, or their summed weight, before the transform.
        """
        schema = _schema_of(self.key).add("horizon", T.IntegerType())
        schema.add("cells", T.ArrayType(T.IntegerType())).add("counts", T.ArrayType(T.DoubleType()))
        work = partial(scoring.list_cells, self.grid, self.log.as_of, schema.names)
        tensors = map_cohorts(self.log, self.grid, work, schema, carried=list(self.key))
        return tensors.select(*_renamed(self.key), "horizon", "cells", "counts")

    def most_like(self, pattern: int, top: int) -> DataFrame:
        """Return the `top` students whose tensors are most like the pattern with this index.

        The columns are the key, `events`, and `similarity`, which is the cosine of the transformed tensor
        with the pattern. Students whose similarity is 0 are left out.
        """
        schema = _schema_of(self.key).add("similarity", T.DoubleType()).add("events", T.DoubleType())
        features = broadcast(self.log.spark, self.record.predictor.features)
        work = partial(scoring.compare_with_pattern, features, pattern, schema.names)
        students = map_cohorts(self.log, self.grid, work, schema, carried=list(self.key))
        # Equal students can differ in the last bit, by where they fell in a batch.
        order = [F.round("similarity", 12).desc(), F.desc("events"), *map(F.col, self.key)]
        best = students.where(F.col("similarity") > 0).orderBy(*order).limit(top)
        return best.select(*_renamed(self.key), "similarity", "events")

    def check(self) -> Check:
        """Run the pass only for its counts, and judge them."""
        job = self.with_roster_counted()
        with stage("Checking the events"), fast_arrow_batches(self.log.spark):
            texts = job.scores([PASS_COUNTS]).select(PASS_COUNTS).dropna().collect()
            return job.judge(PassCounts.merged(row[0] for row in texts))

    def judge(self, counts: PassCounts) -> Check:
        """Sum up what a pass counted, or refuse a log that would give plausible but wrong scores."""
        log = narrowed(self.log)
        statuses = {name: counts.running[name] + counts.finished[name] for name in scoring.STATUS_NAMES}
        if not any(statuses.values()):
            raise IDiscError("The roster had no rows by the time that it was scored. Run the job again.")
        for earlier in self.earlier:
            refuse_blank_columns(log, earlier)
        accounting = rows.account_for_rows(log, counts)
        rows.refuse_an_unused_log(self.log, counts)
        keys.refuse_other_spellings(log, counts)
        if stall := feed.describe_stall(log, counts):
            raise IDiscError(stall)
        for earlier in self.earlier:
            refuse_a_jump_in_keyless_rows(log, counts, accounting, earlier)
        feed.refuse_a_stalled_source(log, counts, self.record.training)
        values.refuse_unknown_values(log, self.grid, counts)
        new_values = values.new_values(log, self.grid, counts)
        vanished_values = values.vanished_values(self.record.predictor, counts)
        gaps = feed.feed_gaps(log, self.grid, counts)
        changes = value_changes(new_values, vanished_values)
        feed.refuse_a_broken_feed(counts, gaps, changes)
        refuse_an_accident(log, self.grid, counts, changes)

        assert log.roster_counts is not None
        newest_event = feed.newest_event(log, counts)
        return Check(
            as_of=self.as_of,
            rows=accounting,
            read_between=log.read_between,
            students=statuses,
            finished=counts.finished["scored"] if counts.running["scored"] else 0,
            outrun=int(counts.students["outrun"]),
            silent_cohorts=sorted({gap.cohort for gap in gaps if gap.problem != "quiet"} - {""}),
            gaps=gaps[:_RECORDED_GAPS],
            newest_event=None if newest_event is None else log.clock.show(newest_event),
            new_values=new_values,
            vanished_values=vanished_values,
            doubtful_starts=doubtful_starts(log, counts),
            filled=log.roster_counts.filled,
            lost_since={log.clock.show(night): students for night, students in counts.lost_since.items()},
        )

    def _scored(self, columns: Sequence[str], most_reasons: int | None) -> DataFrame:
        """Plan the scoring pass, giving the carried roster columns under their aliases, and `columns`.

        `columns` are keys of `scoring.COLUMN_TYPES`. Each student gets up to `most_reasons`, or all if it is
        None.
        """
        carried = self.key | self.kept
        schema = _schema_of(carried)
        for name in columns:
            schema.add(name, from_arrow_type(scoring.COLUMN_TYPES[name]))
        predictor = broadcast(self.log.spark, self.record.predictor)
        shown_grid = with_display_names(self.record).predictor.grid
        task = scoring.ScoringTask(
            predictor, self.log.as_of, self.log.lag, most_reasons, schema.names, shown_grid
        )
        work = partial(scoring.score_cohorts, task)
        log = cuts.with_cut_cohorts(narrowed(self.log), self.record.training)
        return map_cohorts(log, self.grid, work, schema, carried=list(carried))


def _by_name(fields: list[Field]) -> dict[str, Field]:
    return {field.name: field for field in fields}


def _schema_of(carried: dict[str, Field]) -> T.StructType:
    return T.StructType([T.StructField(alias, field.kind) for alias, field in carried.items()])


def _renamed(carried: dict[str, Field]) -> list[Column]:
    """Give carried columns their names on the roster again."""
    return [F.col(alias).alias(field.name) for alias, field in carried.items()]


def _refuse_to_carry(fields: list[Field]) -> None:
    """Refuse a column of the roster that the scores cannot hold, for its type or its name."""
    for field in fields:
        if "map<" in field.kind.simpleString():
            raise IDiscError(f"`{field.name}` is a map, which cannot be kept; keep `to_json` of it instead.")
        if normal_name(field.name) in SCORE_COLUMNS or field.name.lower() in _WORKING_COLUMNS:
            raise IDiscError(
                f"The scores have a column `{field.name}` of their own. "
                "Give the roster's another name in `students.columns`, and use that."
            )
