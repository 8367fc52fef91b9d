"""The product beside its peers, in one warm session, on the same input and with the same sink.

python -m benchmarks.speed [STUDENTS]
"""

import sys
from statistics import median

import numpy as np

from . import peers, solver
from .harness import open_term, seconds, session, sink

ROUNDS = 3
ONCE_ONLY_SECONDS = 60


def jobs(idisc, events, students):
    model, trees = idisc.fit(events, students), peers.fit_trees(events, students)
    basis = np.random.default_rng(0).random((peers.CELLS, len(model.embedding_names)))
    return {
        "score": lambda: sink(model.transform(events, students)),
        "check": lambda: model.check(events, students),
        "fit": lambda: idisc.fit(events, students),
        "the floor: scan and sum by student": lambda: sink(peers.floor(events, students)),
        "pivot and GBT": lambda: sink(peers.score_trees(trees, events, students)),
        "two group-bys and an Arrow UDF": lambda: sink(peers.embed_by_two_group_bys(basis, events, students)),
        "applyInPandas per student": lambda: sink(peers.embed_per_student(basis, events, students)),
        "pivot and GBT's fit": lambda: peers.fit_trees(events, students),
    }


def main(students=200_000):
    spark = session()
    for warm_up in jobs(*open_term(spark, 2_000)).values():
        warm_up()
    timed, times = jobs(*open_term(spark, students)), {}
    # Rounds take turns, so that a slow minute of the machine falls on every side.
    for round_ in range(ROUNDS):
        for name, job in timed.items():
            if not (round_ and times[name][0] > ONCE_ONLY_SECONDS):
                times.setdefault(name, []).append(seconds(job))
                print(f"{name}: {times[name][-1]:.1f} s", file=sys.stderr, flush=True)
    spark.stop()

    typical = {name: median(own) for name, own in times.items()}
    print(f"| work | seconds | peer | seconds | iDisc is |\n{'|---' * 5}|")
    for name, theirs in list(typical.items())[3:]:
        work = "fit" if name.endswith("fit") else "score"
        ours = typical[work]
        ratio = f"{ours / theirs:.1f}× its time" if "floor" in name else f"{theirs / ours:.1f}× as fast"
        print(f"| {work} | {ours:.1f} | {name} | {theirs:.1f} | {ratio} |")
    print(f"\n`check`, which the score job also runs: {typical['check']:.1f} s\n")
    solver.main()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
