"""Time `factorize` beside TensorLy's HALS on planted problems: python -m benchmarks.solver

Both get the same rank and number of restarts, and their default stopping rules. TensorLy fits each
tensor separately and keeps the restart with the least error. Times are the process's CPU time.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tensorly.decomposition import non_negative_parafac_hals

from idisc_spark.core.patterns.levels import factorize
from idisc_spark.core.planted import factor_match_score, plant

# Each shape with the speed-up aimed at, and how many planted problems to average over.
CASES = [((30, 2, 7), 3, 5), ((5, 34, 6, 54), 5, 3), ((408, 68, 4, 10), 5, 3)]
RANK = 4
RESTARTS = 8

Factors = list[list[np.ndarray]]


def with_idisc(tensors: np.ndarray) -> Factors:
    return factorize(tensors[0], tensors[1], [RANK], RESTARTS).levels[0].factors


def with_tensorly(tensors: np.ndarray) -> Factors:
    factors_by_class = []
    for tensor in tensors:
        # Its random starts have entries near 1, so it gets data on that scale.
        fits = [
            non_negative_parafac_hals(
                tensor / tensor.mean(), RANK, init="random", random_state=seed, return_errors=True
            )
            for seed in range(RESTARTS)
        ]
        best, _ = min(fits, key=lambda fit: fit[1][-1])
        factors_by_class.append(best.factors)
    return factors_by_class


def measure(solver: Callable[[np.ndarray], Factors], shape: tuple[int, ...], count: int) -> list[float]:
    """The mean seconds and the mean factor match score over `count` planted problems."""
    results = []
    for seed in range(count):
        planted = plant(shape, common=RANK // 2, distinctive=RANK // 2, seed=seed)
        start = time.process_time()
        estimates = solver(planted.tensors)
        seconds = time.process_time() - start
        results.append([seconds, np.mean(list(map(factor_match_score, planted.factors, estimates)))])
    return np.mean(results, axis=0).tolist()


def run() -> list[dict[str, Any]]:
    rows = []
    for shape, target, count in CASES:
        seconds, match = measure(with_idisc, shape, count)
        peer_seconds, peer_match = measure(with_tensorly, shape, count)
        rows.append(
            {
                "shape": " × ".join(map(str, shape)),
                "seconds": seconds,
                "peer_seconds": peer_seconds,
                "ratio": peer_seconds / seconds,
                "target": target,
                "match": match,
                "peer_match": peer_match,
            }
        )
    return rows


def main() -> None:
    print(f"{'shape':20}{'iDisc':>9}{'TensorLy':>10}{'ratio':>8}{'target':>8}   factor match score")
    for row in run():
        print(
            "{shape:20}{seconds:8.2f}s{peer_seconds:9.2f}s{ratio:7.1f}×{target:7}×   "
            "iDisc {match:.3f}, TensorLy {peer_match:.3f}".format(**row)
        )


if __name__ == "__main__":
    main()
