"""Simulated terms as studies, counted with pandas so that no test of them waits for Spark."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from idisc_spark import Simulation
from idisc_spark.core.validate.folds import class_sums
from idisc_spark.simulation import EVENTS, SOURCES
from tests.students import with_columns

from .models import category, days, study_of

DAYS = 15


def term(exits=False, **simulated):
    """With `exits`, the study is told who withdrew and when."""
    events, roster = (table.to_pandas() for table in Simulation(days=[DAYS], **simulated).tables())
    axes = [days(DAYS), category("source", SOURCES), category("event", EVENTS)]
    given = {"exit": "withdrew"} if exits else {}
    blank = study_of(axes, len(roster), cohort="course", ranks=[4, 2], **given)

    start, withdrew = (roster[name].astype("datetime64[s]") for name in ("course_start", "withdrew"))
    student = events["enrolment_id"].to_numpy()
    day = (events["time"].dt.tz_localize(None) - start.to_numpy()[student]).dt.days.clip(upper=DAYS - 1)
    positions = [day, events["source"].map(SOURCES.index), events["event"].map(EVENTS.index)]
    cells = np.ravel_multi_index([np.array(position, int) for position in positions], blank.grid.shape)
    columns = {
        "label": roster["dropout"].to_numpy(),
        "cohort": roster["course"].to_numpy(object),
        "stratum": roster["course"].factorize()[0],
    }
    if exits:
        columns["exit"] = (withdrew - start).dt.days.to_numpy(float)
        columns["periods_enrolled"] = ((withdrew - start).dt.days - 1).fillna(DAYS).to_numpy(int)
    counts = csr_array((np.ones(len(cells)), (student, cells)), shape=blank.sample.counts.shape)
    return with_changed_sample(blank, counts=counts, **columns)


def with_changed_sample(study, **columns):
    sample = with_columns(study.sample, **columns)
    students = replace(study.students, classes=tuple(np.bincount(sample.label).tolist()))
    return replace(study, sample=sample, sums=class_sums(sample, study.grid, "log1p"), students=students)
