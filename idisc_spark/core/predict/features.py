"""Which inputs a model's heads see, and their values for some students."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.rows import stack_rows
from idisc_spark.core.student_tensors import cut, row_range, transformed
from idisc_spark.core.students import Students, chunk_rows

from .activity import Activity, summarize
from .attributes import Attribute
from .inputs import CONTEXT, KINDS, SUMMARIES, VALUE_TOTALS, Input

# Beside classmates, these also stay as they are. Keeping all inputs so would tie a model to its own year.
_ALSO_ABSOLUTE = ("events", "active", "last", "recent")


@dataclass(frozen=True)
class Features:
    """All that is needed to turn students into the inputs of a model's heads."""

    grid: Grid
    basis: Basis
    twins: list[int]
    """For each pattern, the one whose reason it counts under: itself, or the other class's copy."""
    transform: Literal["log1p", "none", "binary"]
    embedding: Literal["projection", "nnls"]
    values: list[list[int]]
    """For each mode, the positions of the values whose totals the head sees. Time has none."""
    attributes: list[Attribute]
    inputs: list[Input]
    """What each row of `measure` is."""

    def with_inputs(self, classmates: bool) -> Self:
        """Return these features with every input that their patterns, modes and attributes allow."""
        inputs = [Input("pattern", position=index) for index in range(len(self.basis))]
        inputs += map(Input, SUMMARIES)
        if self.grid.lead:
            inputs.append(Input("early"))
        for mode, values in enumerate(self.values):
            inputs += [Input(kind, mode, index) for kind in VALUE_TOTALS for index in range(len(values))]
        for number, attribute in enumerate(self.attributes):
            if attribute.values:
                inputs += [Input("category", number, index) for index in range(len(attribute.values))]
            else:
                inputs.append(Input("number", number))
            inputs.append(Input("blank", number))
        if classmates:
            inputs = [source._replace(relative=True) for source in inputs]
            inputs += map(Input, _ALSO_ABSOLUTE)
        if self.grid.time_axis is None:
            inputs = [source for source in inputs if not KINDS[source.kind].needs_time]
        return replace(self, inputs=[*inputs, *map(Input, CONTEXT)])

    @property
    def relative(self) -> np.ndarray:
        """For each input, whether the classmates' mean is taken off it."""
        return np.array([source.relative for source in self.inputs])

    @property
    def also_relative(self) -> np.ndarray:
        """For each input, whether it is the absolute copy of one that the model also has as relative."""
        inputs = set(self.inputs)
        return np.array([source._replace(relative=True) in inputs for source in self.inputs]) & ~self.relative

    def columns(self, kind: str) -> list[int]:
        """List the indices of the inputs of one kind."""
        return [column for column, source in enumerate(self.inputs) if source.kind == kind]

    def project(self, counts: csr_array) -> np.ndarray:
        """Transform student tensors and project them on the patterns, giving shape (students, patterns)."""
        projections = [
            self.basis.project(transformed(row_range(counts, rows), self.transform), self.grid)
            for rows in chunk_rows(counts, periods=1)
        ]
        return np.concatenate(projections)

    def embed(self, counts: csr_array) -> np.ndarray:
        """Embed student tensors on the patterns, giving shape (students, patterns)."""
        projections = self.project(counts)
        return self.basis.coefficients(projections) if self.embedding == "nnls" else projections

    def activity(self, students: Students, periods: int) -> Activity:
        """Sum up and embed what the students did in their first `periods` periods."""
        counts = cut(students.counts, self.grid, periods)
        summaries = [
            summarize(row_range(counts, rows), self.grid, self.values, periods)
            for rows in chunk_rows(counts, periods)
        ]
        columns = zip(self.attributes, students.attributes, strict=True)
        return Activity(
            periods=periods,
            summaries=stack_rows(summaries),
            early_events=np.zeros(len(students)) if students.early_events is None else students.early_events,
            embedding=self.embed(counts),
            attributes=[attribute.encode(column) for attribute, column in columns],
            lateness=students.windows.lateness,
            duration=students.windows.duration,
            periods_remaining=np.maximum(students.windows.periods - periods, 0),
        )

    def measure(self, activity: Activity, head_periods: int) -> np.ndarray:
        """Return the inputs for the head of `head_periods`, before any classmates' mean is taken off.

        The shape is (inputs, students). Where the students have had another number of periods, their
        summaries are first put on the head's scale.
        """
        if head_periods != activity.periods:
            activity = replace(activity, summaries=activity.summaries.scaled(head_periods / activity.periods))
        measured = np.empty((len(self.inputs), len(activity.lateness)))
        for row, source in zip(measured, self.inputs, strict=True):
            row[:] = KINDS[source.kind].value(activity, source)
            if source.kind == "number":
                row[:] = self.attributes[source.mode].bounded(row)
        return measured
