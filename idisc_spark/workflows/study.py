"""All that fitting, cross-validation and comparison need from Spark, after two passes over the events."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from pyspark.sql.pandas.types import from_arrow_schema

from idisc_spark.config.clock import When
from idisc_spark.config.settings import EVENTS_NAME, Settings
from idisc_spark.config.spelling import normal_name
from idisc_spark.core import budget
from idisc_spark.core.coverage import Norms
from idisc_spark.core.feed import judge_feed
from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.patterns.discovery import ClassSums, PatternOptions
from idisc_spark.core.predict.attributes import Attribute
from idisc_spark.core.predict.features import Features
from idisc_spark.core.predict.training import busiest_values
from idisc_spark.core.rows import stack_rows
from idisc_spark.core.sampling import Sampling, in_random_order
from idisc_spark.core.students import Students
from idisc_spark.errors import IDiscError
from idisc_spark.progress import stage
from idisc_spark.records.accounting import RowAccounting, StudentAccounting
from idisc_spark.spark.axes import learn_grid
from idisc_spark.spark.checks.cuts import count_kept_shares
from idisc_spark.spark.checks.labels import Outcomes
from idisc_spark.spark.checks.rows import refuse_an_unused_source
from idisc_spark.spark.cohort_pass import broadcast, map_cohorts
from idisc_spark.spark.executor import summing
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log, Tables
from idisc_spark.spark.vocabulary import count_values
from idisc_spark.spark.windows import uses_calendar

from .finished import open_labelled_log, run_on_finished_students


@dataclass(frozen=True)
class Study:
    """A finished term, reduced to what the driver can hold."""

    settings: Settings
    """With the forms of time and number that the data proved."""
    calendar: bool
    """Whether the log's times are dates, and not plain numbers."""
    as_of: float
    lag: float | None
    """How long the feed may be silent, or None for one step."""
    grid: Grid
    sums: ClassSums
    """Of all the students trained on."""
    sample: Students
    """As many of them as the driver can hold, in random order, among their unlabelled classmates."""
    rows: RowAccounting
    students: StudentAccounting

    @cached_property
    def labelled(self) -> Students:
        """The sample's labelled students."""
        return self.sample.where(self.sample.is_labelled)

    @property
    def options(self) -> PatternOptions:
        """The settings that the search for patterns needs."""
        return PatternOptions(
            **self.settings.model.model_dump(exclude={"transform", "embedding", "classmates"})
        )

    @property
    def has_classmates(self) -> bool:
        """Whether inputs are taken beside classmates', which needs `model.classmates` and a named cohort."""
        return self.settings.model.classmates and bool(self.settings.students.cohort)

    @cached_property
    def norms(self) -> Norms | None:
        columns = [normal_name(mode.column or "") for mode in self.settings.modes]
        source_modes = tuple(mode for mode, column in enumerate(columns) if column == EVENTS_NAME)
        return Norms.learn(
            self.sample, self.grid, self.has_classmates, source_modes if self.sample.sources else ()
        )

    @cached_property
    def attributes(self) -> list[Attribute]:
        """What the sample's labelled students show of each of `students.attributes`."""
        columns = zip(self.settings.students.attributes, self.labelled.attributes, strict=True)
        return [Attribute.learn(name, column, self.labelled.likely_person) for name, column in columns]

    def features(self, basis: Basis, twins: list[int] | None = None) -> Features:
        """Make the head's inputs for these patterns. With no `twins`, each pattern is a reason of its own."""
        features = Features(
            grid=self.grid,
            basis=basis,
            twins=twins or list(range(len(basis))),
            transform=self.settings.model.transform,
            embedding=self.settings.model.embedding,
            values=busiest_values(self.sums, self.grid),
            attributes=self.attributes,
            inputs=[],
        )
        return features.with_inputs(self.has_classmates)


def gather(
    tables: Tables, settings: Settings, as_of: When | None, by: Sequence[str] = (), grid: Grid | None = None
) -> Study:
    """Run Spark's part of a fit: check the tables, learn the grid, and fetch the class sums and a sample.

    A `grid` that is given is used as it is. `by` names roster columns that the sample is to carry as text.
    """
    log = open_labelled_log(tables, settings, uses_calendar(tables.students, settings), as_of, by)
    run_pass = partial(_learn_grid_and_sum, log, grid)
    (grid, sums, sample), accounting = run_on_finished_students(log, run_pass, log.as_of, as_of is not None)
    refuse_an_unused_source(log, accounting.counts)
    assert log.roster_counts is not None
    students = replace(
        accounting.students, filled=log.roster_counts.filled, kept_share=count_kept_shares(log).overall
    )
    if students.unmatched == sum(students.classes):
        raise IDiscError(
            "No cohort and course length has students of both classes, so a course's design cannot be "
            "told from its students' behaviour. Check that `students.cohort` names the course run, "
            "and that the time mode's `end` is the course's end, not the student's."
        )
    for label, name in enumerate(("negative", "positive")):
        if not sums.sums[:, label].any():
            raise IDiscError(
                f"No student of the {name} class has an event, so there is nothing to compare. "
                f"Check that the export covers both classes.\n{students}"
            )
    assert sample is not None
    return Study(
        log.settings, log.clock.calendar, log.as_of, log.lag, grid, sums, sample, accounting.rows, students
    )


def _learn_grid_and_sum(
    log: Log, given_grid: Grid | None, outcomes: Outcomes
) -> tuple[tuple[Grid, ClassSums, Students | None], PassCounts]:
    """Run both passes over the events. The sample is None if no labelled student has a sound feed."""
    with stage("Counting the values"):
        vocabulary = count_values(log, outcomes.label >= 0)
        grid = given_grid or learn_grid(log.settings.modes, log.clock, vocabulary)
    # A student has no more non-zeros than events, or than cells.
    nonzeros_each = min(vocabulary.rows / outcomes.students, grid.size)
    task = summing.SummingTask(
        grid=grid,
        transform=log.settings.model.transform,
        weighting=outcomes.weighting(),
        sampling=Sampling.within_budget(outcomes.students, outcomes.unlabelled_classmates, nonzeros_each),
        norms=None,
        as_of=log.as_of,
        lag=log.lag,
        most_nonzeros=budget.PARTIAL_SUM_NONZEROS,
    )
    with stage("Building the tensors"):
        sums, sample, counts = _sum_and_sample(log, outcomes, task)
        if sample is not None:
            # Only now are there other cohorts to compare with. Rarely, that shows one to be cut short.
            norms = Norms.for_screening(sample, grid)
            feed = judge_feed(sample, sample.windows.periods_complete(log.as_of), grid, norms, log.lag)
            if (feed.broken & sample.is_labelled).any():
                sums, sample, counts = _sum_and_sample(log, outcomes, replace(task, norms=norms))
    return (grid, sums, sample), counts


def _sum_and_sample(
    log: Log, outcomes: Outcomes, task: summing.SummingTask
) -> tuple[ClassSums, Students | None, PassCounts]:
    """Run the pass for the class sums, the sample in random order, and the counts."""
    grid = task.grid
    schema = from_arrow_schema(summing.RESULT_SCHEMA)
    work = partial(summing.sum_and_sample, broadcast(log.spark, task))
    by_task = map_cohorts(log, grid, work, schema, label=outcomes.label)
    # Merging on the executors keeps what the driver receives from growing with the number of tasks.
    together = by_task.repartition("kind", "index").sortWithinPartitions("kind", "index")
    rows = together.mapInArrow(partial(summing.merge_class_sums, grid.size), schema).collect()

    buckets = budget.bucket_count(grid.size)
    sums = np.zeros((2 * buckets, grid.size))
    weights = np.zeros(2 * buckets)
    samples: list[Students] = []
    counts = PassCounts()
    while rows:  # Each payload is freed as it is read.
        kind, index, payload = rows.pop()
        if kind == summing.CLASS_SUM:
            class_sum: summing.ClassSum = pickle.loads(payload)
            sums[index, class_sum.cells] += class_sum.values
            weights[index] += class_sum.weight
        elif kind == summing.SAMPLE:
            samples.append(pickle.loads(payload))
        else:
            counts.add(PassCounts.from_json(payload.decode()))
    class_sums = ClassSums(sums.reshape(buckets, 2, *grid.shape), weights.reshape(buckets, 2))
    if not samples:
        return class_sums, None, counts
    sample = stack_rows(samples)
    del samples
    return class_sums, in_random_order(sample), counts
