"""What a list for each of 1,000 advisors adds to the score job for 200,000 students.

    python -m benchmarks.lists [--repeats N] [--formats xlsx csv html]

The job is `publish` with `top=20, per="advisor"`, in a warm session, with a previous night to compare with.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from datetime import timedelta

from idisc_spark import Simulation, publish

from .harness import cpu_seconds, open_term, print_added_time, session

STUDENTS = 200_000
TONIGHT = Simulation().start + timedelta(days=28)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--formats", nargs="+", default=["xlsx", "csv", "html"])
    arguments = parser.parse_args()
    spark = session()
    # What the model learned from makes no difference to the time that it takes to score.
    idisc, *small_term = open_term(spark, STUDENTS // 10)
    model, (_, *tables) = idisc.fit(*small_term), open_term(spark, STUDENTS)

    with tempfile.TemporaryDirectory() as folder:

        def job(ending, as_of=TONIGHT):
            path = ending and f"{folder}/{ending}/{{advisor}}.{ending}"
            wall, cpu = time.perf_counter(), cpu_seconds()
            run = publish(
                model, *tables, out=f"{folder}/scores", as_of=as_of, top=20, per="advisor", list=path
            )
            figures = time.perf_counter() - wall, cpu_seconds() - cpu
            print(f"{ending or 'no list'}: {run.seconds} {run.lists or ''}", flush=True)
            return figures

        job(arguments.formats[0], TONIGHT - timedelta(days=7))
        job(arguments.formats[0])  # Warms up the comparison, and gives every timed run a night to replace.
        times = defaultdict(list)
        for _ in range(arguments.repeats):
            for ending in None, *arguments.formats:
                times[ending].append(job(ending))

    print_added_time("list", {ending or "none": rounds for ending, rounds in times.items()})


if __name__ == "__main__":
    main()
