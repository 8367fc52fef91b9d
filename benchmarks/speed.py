"""The whole jobs beside their peers and the last release, in warm sessions, on the same files.

python -m benchmarks.speed [STUDENTS [ROUNDS]]
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from . import one_machine, peers
from .harness import FOLDER, in_three_sources, open_term, seconds, session, shuffled, sink, ten_terms, term
from .jobs import idisc_jobs, warm_up

LAST_RELEASE = "ee03144"
# These are timed in every round, as iDisc is. For the other comparisons one round is enough.
IN_EVERY_ROUND = {
    "the last release": ("score", "score, shuffled", "score, a million cells", "fit", "cross-validate"),
    "pivot and MLlib's boosted trees": ("score",),
    "iDisc, from three sources": ("score",),
}
ROOT = Path(__file__).parents[1]


def last_release(students):
    """A function that runs a job in that commit's code, in a process of its own."""
    folder = FOLDER / LAST_RELEASE
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", LAST_RELEASE, "idisc_spark"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    command = [sys.executable, "-m", "benchmarks.jobs", str(students)]
    paths = {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, cwd=folder, env=os.environ | paths, **pipes)
    assert process.stdout.readline() == "ready\n"

    def run(name):
        print(name, file=process.stdin, flush=True)
        float(process.stdout.readline())

    return run


def contenders(spark, students):
    """By work, and then by who does it. iDisc comes first."""
    score, ours = idisc_jobs(spark, students)
    _, events, roster = open_term(spark, students)
    files = term(students).parent / "events", term(students).parent / "students"
    trees, boosters = peers.fit_trees(events, roster), one_machine.fit(*files, every_horizon=False)
    years = str(ten_terms(students))
    basis, released = np.random.default_rng(0).random((peers.CELLS, 12)), last_release(students)
    jobs = {name: {"iDisc": job, "the last release": partial(released, name)} for name, job in ours.items()}
    for name, folder in ("score", files[0]), ("score, shuffled", shuffled(spark, students)):
        log = spark.read.parquet(str(folder))
        local = partial(one_machine.score, boosters, folder, files[1], FOLDER / "boosted.parquet")
        jobs[name] |= {
            "the floor: scan and sum by student": lambda log=log: sink(peers.floor(log, roster)),
            "pivot and MLlib's boosted trees": lambda log=log: sink(peers.score_trees(trees, log, roster)),
            "DuckDB and LightGBM": partial(local, reasons=False),
        }
    jobs["score"] |= {
        "DuckDB and LightGBM, with three reasons": partial(
            one_machine.score, boosters, *files, FOLDER / "boosted.parquet", True
        ),
        "two group-bys and an Arrow UDF, embedding only": lambda: sink(
            peers.embed_by_two_group_bys(basis, events, roster)
        ),
        "iDisc, from a table of ten terms": lambda: score(spark.read.parquet(years)),
    }
    of_sources, *small_tables = in_three_sources(spark, students // 20)
    stacked = in_three_sources(spark, students)[1]
    jobs["score"]["iDisc, from three sources"] = partial(score, stacked, of_sources.fit(*small_tables))
    idisc, *small_tables = open_term(spark, students // 20)
    model = idisc.fit(*small_tables)
    jobs["score"]["iDisc's `transform`"] = lambda: sink(model.transform(events, roster))
    jobs["fit"] |= {
        "pivot and MLlib's boosted trees": lambda: peers.fit_trees(events, roster),
        "DuckDB and LightGBM": partial(one_machine.fit, *files, every_horizon=False),
        "DuckDB and LightGBM, a model for each horizon": partial(one_machine.fit, *files, every_horizon=True),
    }
    warm_up(ours)
    return jobs


def main(students=200_000, rounds=3):
    spark = session()
    jobs, times = contenders(spark, students), {}
    # Rounds take turns, so that a slow minute of the machine falls on every side.
    for _ in range(rounds):
        for work, sides in jobs.items():
            for who, job in sides.items():
                if (work, who) in times and who != "iDisc" and work not in IN_EVERY_ROUND.get(who, ()):
                    continue
                times.setdefault((work, who), []).append(seconds(job))
                print(f"{work}, {who}: {times[work, who][-1]:.1f} s", file=sys.stderr, flush=True)
    print(f"| work | who | seconds | beside iDisc's time |\n{'|---' * 4}|")
    for (work, who), runs in times.items():
        print(f"| {work} | {who} | {median(runs):.1f} | {median(runs) / median(times[work, 'iDisc']):.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
