"""What grows on the driver: its time with a category's values, and its memory with cohorts and periods.

python -m benchmarks.driver
"""

import resource
import time
import tracemalloc
from functools import partial

from pyspark.sql import functions as F

from idisc_spark import Category, IDisc, Time

from .harness import open_term, seconds, session


def judge_lists_over_many_periods():
    """Replay the lists of 100,000 students over 2,000 periods, from a saved model and from folds."""
    _, events, students = open_term(session(), 100_000)
    modes = [Time("time", origin="course_start", step="21.6m", periods=2_000), Category("event")]
    idisc = IDisc(key="enrolment_id", label="dropout", positive=1, cohort="course", modes=modes)
    model = idisc.fit(*open_term(events.sparkSession, 10_000)[1:])
    for name, evaluate in ("a saved model", model.evaluate), ("cross-validation", idisc.evaluate):
        taken = seconds(partial(evaluate, events, students, top="5%"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # In kilobytes, on Linux.
        print(
            f"Lists over 2,000 periods, {name}: {taken:.0f} s, and the driver's peak is {peak:.0f} MB",
            flush=True,
        )


def fit_with_many_values_and_judge_many_cohorts():
    idisc, events, students = open_term(session(), 50_000)
    model = idisc.fit(events, students)
    for values in (500, 5_000):
        page = Category(expr=f"pmod(hash(time), {values})", name="page", max_values=values)
        modes = [Time("time", origin="course_start", step="1d", periods=30), Category("event"), page]
        wide = IDisc(key="enrolment_id", label="dropout", positive=1, cohort="course", modes=modes)
        start = time.process_time()
        wide.fit(events, students)
        print(f"Fit with {values:,} values: {time.process_time() - start:.1f} CPU seconds on the driver")
    for cohorts in (1_000, 10_000):
        dealt = students.withColumn("course", F.col("enrolment_id") % cohorts)
        tracemalloc.start()
        model.evaluate(events, dealt)
        _, peak = tracemalloc.get_traced_memory()
        print(f"Judging a model on {cohorts:,} cohorts: a peak of {peak / 2**20:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    judge_lists_over_many_periods()
    fit_with_many_values_and_judge_many_cohorts()
