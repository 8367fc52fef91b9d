"""What the stored nights of a whole term add to the score job with lists, for 200,000 students.

    python -m benchmarks.history [--repeats N] [--nights N] [--students N]

The job is `publish` with 20 students in a workbook for each advisor, in a warm session. It is timed with one
earlier night stored, and with `--nights` of them. Those are copies of one night.
"""

import argparse
import shutil
import tempfile
import time
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from idisc_spark import Simulation, publish

from .harness import cpu_seconds, open_term, print_added_time, session

START = datetime.fromisoformat(str(Simulation().start))
TONIGHT = START + timedelta(days=28)
LAST_NIGHT = TONIGHT - timedelta(days=1)


def store_earlier_nights(scores, count):
    """The simulated courses are short, so the nights are hours apart. All lie within the courses."""
    (night,) = scores.glob("as_of=*")
    for hours in range(1, count + 1):
        as_of = LAST_NIGHT - timedelta(hours=hours)
        shutil.copytree(night, scores / f"as_of={quote(as_of.isoformat())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--students", type=int, default=200_000)
    arguments = parser.parse_args()
    spark = session()
    # What the model learned from makes no difference to the time that it takes to score.
    idisc, *small_term = open_term(spark, arguments.students // 10)
    model, (_, *tables) = idisc.fit(*small_term), open_term(spark, arguments.students)

    with tempfile.TemporaryDirectory() as scratch:

        def job(nights, as_of=TONIGHT):
            options = {"out": f"{scratch}/{nights}/scores", "list": f"{scratch}/{nights}/{{advisor}}.xlsx"}
            wall, cpu = time.perf_counter(), cpu_seconds()
            run = publish(model, *tables, as_of=as_of, top=20, per="advisor", **options)
            figures = time.perf_counter() - wall, cpu_seconds() - cpu
            print(f"{nights} stored: {run.seconds}", flush=True)
            return figures

        job(1, LAST_NIGHT)
        shutil.copytree(f"{scratch}/1", f"{scratch}/{arguments.nights}")
        store_earlier_nights(Path(scratch, str(arguments.nights), "scores"), arguments.nights - 1)
        times = defaultdict(list)
        for _ in range(1 + arguments.repeats):
            for nights in 1, arguments.nights:
                times[nights].append(job(nights))

    # The first round only warms the session up.
    print_added_time("nights stored", {nights: rounds[1:] for nights, rounds in times.items()})


if __name__ == "__main__":
    main()
