"""Students made by hand, for tests that need no Spark."""

from dataclasses import fields, replace

import numpy as np
from scipy.sparse import csr_array

from idisc_spark.core.students import UNLABELLED, Students
from idisc_spark.core.windows import Windows


def make_students(counts, periods, **columns):
    """One cohort whose course starts at 0 and has `periods` steps of 1, but for the `columns` given."""
    size = counts.shape[0]
    zeros, unknown = np.zeros(size), np.full(size, np.nan)
    windows = Windows.of(zeros, zeros, zeros + 1, zeros + periods, unknown, unknown, np.full(size, periods))
    students = Students(
        counts=csr_array(counts.reshape(size, -1).astype(float)),
        windows=windows,
        cohort=np.full(size, "", object),
        part=np.zeros(size, int),
        student_hash=np.arange(size),
        person=np.arange(size),
        likely_person=columns.get("person", np.arange(size)),
        stratum=np.zeros(size, int),
        label=np.full(size, UNLABELLED),
        sample_weight=np.ones(size),
        attributes=[],
        by=[],
    )
    return with_columns(students, **columns)


def with_columns(students, **columns):
    """Replace fields of the students, or of their windows."""
    dates = {field.name: columns.pop(field.name) for field in fields(Windows) if field.name in columns}
    return replace(students, windows=replace(students.windows, **dates), **columns)
