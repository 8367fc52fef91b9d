"""Simulated terms as studies, counted with pandas so that no test of them waits for Spark."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from idisc_spark import IDiscModel, Simulation
from idisc_spark.core.students import AttributeColumn
from idisc_spark.core.validate.folds import class_sums
from idisc_spark.simulation import EVENTS, SOURCES
from idisc_spark.workflows.evaluate import cross_validate
from idisc_spark.workflows.fit import fit_record
from tests.students import with_columns

from .models import category, days, study_of

DAYS = 15
EVALUATIONS = Path(__file__).parent / "evaluations"
"""What each earlier release wrote for its frozen model, with `by="course"` and, from 0.2.0, `top="10%"`."""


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


@cache
def awkward_term():
    """The last course has its outcomes the other way round, and the roster has groups of every size.

    One person has six enrolments in a cohort of their own, and is all of one group.
    """
    study = term(exits=True, leaving=0.3, students=2_400, courses=6)
    sample = study.sample
    stayed = np.isnan(sample.windows.exit)
    label = np.where((sample.cohort == "course-6") & stayed, 1 - sample.label, sample.label)
    numbers = np.arange(len(sample))
    is_loner = np.isin(numbers, np.flatnonzero(stayed)[:6])
    gender = np.where(is_loner, "loner", np.where(numbers // 6 % 2, "F", "M")).astype(object)
    gender[np.flatnonzero(stayed)[6]] = "solo"
    school = np.where(np.random.default_rng(0).random(len(sample)) < 0.3 + 0.4 * label, "none", "degree")
    school = school.astype(object)
    study = with_changed_sample(
        study,
        label=label,
        cohort=np.where(is_loner, "tutorial", sample.cohort).astype(object),
        part=np.where(is_loner, 9, sample.stratum),
        stratum=np.where(is_loner, 9, sample.stratum),
        likely_person=np.where(is_loner, -1, numbers),
        by=[gender],
        attributes=[AttributeColumn(school, school, np.full(len(sample), np.nan))],
    )
    study = replace(study, settings=study.settings.changed("students", attributes=["highest_education"]))
    return IDiscModel(fit_record(study)), cross_validate(study, ["gender"])
