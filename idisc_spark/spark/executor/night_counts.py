"""What the score job counts of a night, for the checks and the run record."""

import numpy as np
import pyarrow as pa

from idisc_spark.core.night import Night, Status
from idisc_spark.core.predict.inputs import pattern_inputs
from idisc_spark.core.predict.predictor import Prediction, Predictor
from idisc_spark.thresholds import SMALLEST_TYPICAL_COHORT

from .pass_counts import GapKey, PassCounts

STATUS_NAMES = [status.name.lower() for status in Status]


def count_night(
    night: Night[Prediction], keys: pa.Array, predictor: Predictor, as_of: float, pass_counts: PassCounts
) -> None:
    """Add to `pass_counts` all that the checks need to know of this night's students."""
    students = night.students
    is_running = students.windows.is_running(as_of)
    for by_status, chosen in (pass_counts.running, is_running), (pass_counts.finished, ~is_running):
        sizes = np.bincount(night.status[chosen], minlength=len(Status))
        by_status.update(dict(zip(STATUS_NAMES, sizes.tolist(), strict=True)))
    last_horizon = predictor.horizons[-1].periods
    has_outrun = students.windows.has_outrun(as_of, last_horizon)
    pass_counts.students["outrun"] += int((has_outrun & (night.status == Status.SCORED)).sum())

    should_be_active = np.isin(night.status, [Status.SCORED, Status.NO_DATA])
    idle_share = 1.0 if predictor.norms is None else 1 - predictor.norms.share_reached(night.elapsed)
    pass_counts.count_idle(students, keys, night.elapsed, should_be_active, idle_share)

    for gap in night.gaps:
        key = GapKey(students.cohort[gap.rows[0]], gap.problem, gap.value, float(gap.first), float(gap.last))
        pass_counts.gaps[key] += int((night.status[gap.rows] != Status.LEFT).sum())

    _, cohort_of_student, cohort_sizes = np.unique(students.part, return_inverse=True, return_counts=True)
    for prediction in night.predictions:
        if prediction.activity.periods > last_horizon:
            # Training has nothing to compare their patterns with.
            pass_counts.students["without a head"] += len(prediction.rows)
            continue
        cohorts, first_row, cohort_index, sizes = np.unique(
            cohort_of_student[prediction.rows], return_index=True, return_inverse=True, return_counts=True
        )
        patterns = pattern_inputs(prediction.activity.embedding)
        sums = np.array([np.bincount(cohort_index, values) for values in patterns]).T
        is_large = cohort_sizes[cohorts] >= SMALLEST_TYPICAL_COHORT
        names = np.where(is_large, students.cohort[prediction.rows[first_row]], np.array(None))
        for name, size, cohort_sums in zip(names, sizes.tolist(), sums, strict=True):
            group = (name, prediction.horizon.periods)
            pass_counts.scored[group] += size
            pass_counts.pattern_sums[group] = pass_counts.pattern_sums.get(group, 0) + cohort_sums
