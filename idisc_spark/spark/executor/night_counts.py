"""What the score job counts of a night, for the checks and the run record."""

import numpy as np

from idisc_spark.core.night import Night, Status
from idisc_spark.core.predict.inputs import pattern_inputs
from idisc_spark.core.predict.predictor import Prediction, Predictor
from idisc_spark.thresholds import SMALLEST_TYPICAL_COHORT

from .pass_counts import SMALL_COHORT, ComparisonKey, GapKey, PassCounts, cohort_name

STATUS_NAMES = [status.name.lower() for status in Status]


def count_night(
    night: Night[Prediction], predictor: Predictor, as_of: float, pass_counts: PassCounts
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
    pass_counts.count_idle(students, night.elapsed, should_be_active, idle_share)

    for gap in night.feed.gaps:
        name = cohort_name(students, gap.rows[0])
        key = GapKey(name, gap.problem, gap.value, float(gap.first), float(gap.last), gap.source)
        pass_counts.gaps[key] += int((night.status[gap.rows] != Status.LEFT).sum())
    for accident, found, expected, rows, *subject in night.feed.comparisons:
        compared = ComparisonKey(accident, *subject)
        so_far = pass_counts.compared.get(compared, np.zeros(2))
        pass_counts.compared[compared] = so_far + np.array([found, expected])
        if accident == "lost" and students.stored is not None:
            still_enrolled = rows[night.status[rows] != Status.LEFT]
            pass_counts.lost_since.update(students.stored.as_of[still_enrolled].tolist())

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
        names = [
            cohort_name(students, row) if large else SMALL_COHORT
            for row, large in zip(prediction.rows[first_row], is_large, strict=True)
        ]
        for name, size, cohort_sums in zip(names, sizes.tolist(), sums, strict=True):
            group = (None if name == SMALL_COHORT else name, prediction.horizon.periods)
            pass_counts.scored[group] += size
            pass_counts.pattern_sums[group] = pass_counts.pattern_sums.get(group, 0) + cohort_sums
