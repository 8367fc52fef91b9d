"""iDisc's jobs as a user calls them. They use only documented names, so an earlier release can run them too.

As a program, it keeps a warm session, and for each job named on standard input prints the seconds.
"""

import shutil
import sys

from idisc_spark import publish

from .harness import FOLDER, open_term, seconds, session, shuffled, summed_by_day, with_a_million_cells


def idisc_jobs(spark, students):
    """A function that publishes the scores of any log, and each job by name."""
    idisc, events, roster = open_term(spark, students)
    quarter, *quarter_tables = open_term(spark, students // 4)
    # What a model learned from makes no difference to the time that it takes to score.
    _, *small_tables = open_term(spark, students // 20)
    model, wide_model = idisc.fit(*small_tables), with_a_million_cells().fit(*small_tables)
    disordered = spark.read.parquet(str(shuffled(spark, students)))
    summed = spark.read.parquet(str(summed_by_day(spark, students)))

    def score(log, model=model, **options):
        shutil.rmtree(FOLDER / "published", ignore_errors=True)
        publish(model, log, roster, out=FOLDER / "published", **options)

    return score, {
        "score": lambda: score(events),
        "score, shuffled": lambda: score(disordered),
        "score, summed by day": lambda: score(summed, model.adjusted(weight="count")),
        "score, a million cells": lambda: score(events, wide_model),
        "score, top 20 for each advisor": lambda: score(events, top=20, per="advisor"),
        "fit": lambda: idisc.fit(events, roster),
        "cross-validate": lambda: quarter.evaluate(*quarter_tables),
    }


def warm_up(jobs):
    """Java's compiler needs about three runs to settle."""
    for _ in range(3):
        jobs["score"]()


if __name__ == "__main__":
    _, jobs = idisc_jobs(session(), int(sys.argv[1]))
    warm_up(jobs)
    print("ready", flush=True)
    for name in sys.stdin:
        print(seconds(jobs[name.strip()]), flush=True)
