"""Models fitted without Spark, on students drawn from three planted patterns."""

from functools import cache, reduce

import numpy as np
from scipy.sparse import csr_array

from idisc_spark import Category, IDisc, IDiscModel, Time
from idisc_spark.core.grid import MISSING, OTHER, Axis, Grid
from idisc_spark.core.validate.folds import class_sums
from idisc_spark.records.accounting import RowAccounting, StudentAccounting
from idisc_spark.workflows.evaluate import cross_validate
from idisc_spark.workflows.fit import fit_record
from idisc_spark.workflows.study import Study
from tests.students import make_students

TRICKY = ["<script>alert(1)</script>", "$x_1$", "=1+1"]
LONG = "Week 3: an introduction to the analysis of variance, with worked examples and a self-assessment"
CHINESE = [
    "观看视频",
    "提交作业",
    "第三章：线性代数中的特征值与特征向量及其在数据分析中的应用（课后练习与讨论）",
]

# Each class's mean events in the early, the middle and the late pattern.
RATES = np.array([[12, 30, 40], [9, 9, 2]])


def days(count):
    return Axis("day", "time", [str(day + 1) for day in range(count)], "day")


def category(name, labels):
    return Axis(name, "category", [*labels, OTHER, MISSING])


def study_of(axes, students=400, rates=RATES, **settings):
    """Pattern k peaks on the kth third of time and on every third value from the kth."""
    random, grid = np.random.default_rng(0), Grid(axes)

    def vector(axis, k):
        positions = np.arange(len(axis.labels))
        if axis.kind in ("time", "cycle"):
            return np.exp(-(((positions + 0.5) / len(positions) - (k + 0.5) / 3) ** 2) * 40)
        used = [label not in (OTHER, MISSING) for label in axis.labels]
        return np.where(positions % 3 == k, 1, 0.02) * used / (1 + positions // 3)

    labels = np.arange(students) % 2
    events = random.poisson(rates[labels] * random.gamma(1.5, 1 / 1.5, (students, 3)))
    rows, cells = [], []
    for k in range(3):
        weights = reduce(np.multiply.outer, [vector(axis, k) for axis in axes]).ravel()
        rows.append(np.repeat(np.arange(students), events[:, k]))
        cells.append(random.choice(grid.size, len(rows[-1]), p=weights / weights.sum()))
    positions = np.concatenate(rows), np.concatenate(cells)
    counts = csr_array((np.ones(events.sum()), positions), shape=(students, grid.size))
    sample = make_students(counts, grid.periods, label=labels, person=random.integers(2**40, size=students))
    # The grid is given, so the declared modes need only say which one is time.
    modes = [
        Time(axis.name, origin=0, step=1, periods=grid.periods)
        if axis.kind == "time"
        else Category(axis.name)
        for axis in axes
    ]
    settings = {"ranks": [3, 1], "restarts": 2, "label": "dropout", **settings}
    config = IDisc(key="id", positive=1, modes=modes, **settings).config.settings()
    total = int(events.sum())
    return Study(
        config,
        False,
        np.inf,
        None,
        grid,
        class_sums(sample, grid, config.model.transform),
        sample,
        RowAccounting(total + 1_239, total, 1_200, 0, 32, {"bad time": 7}),
        StudentAccounting(students + 5, (students // 2,) * 2, 5, 0, 0, {"0": 0, "1": 1}, []),
    )


PLAIN = [days(9), category("event", ["browse", "video", "quiz"])]
_CASES = {
    "plain": (PLAIN, {}),
    "tricky": ([days(6), category("event", TRICKY)], {"label": "<i>$y$</i>"}),
    "alike": (PLAIN, {"students": 40, "rates": RATES[[0, 0]]}),
    "ntf": (PLAIN, {"method": "ntf", "ranks": [3], "transform": "binary"}),
    "discriminant": (PLAIN, {"method": "discriminant-ntf", "transform": "none", "normalize": False}),
    "pooled": (PLAIN, {"method": "hierarchical-ntf", "ranks": [2, 1]}),
    "timeless": ([category("area", [LONG, *CHINESE]), category("degree", ["none", "BA", "MA"])], {}),
    "wide": (
        [days(12), category("page", [*CHINESE, LONG, "x" * 90, *(f"page_{n}" for n in range(495))])],
        {"label": "是否退课"},
    ),
    "deep": (
        [
            category("event", ["browse", LONG, CHINESE[2]]),
            days(6),
            Axis("hour", "cycle", [f"{hour:02}:00" for hour in range(24)], "hour"),
            Axis("weekday", "cycle", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "weekday"),
            Axis("score", "bins", ["under 40", "40 to under 70", "70 or more", MISSING], edges=[40, 70]),
        ],
        {"ranks": [3, 2, 2], "label": "did_not_complete_the_course_within_the_registration_period"},
    ),
}


def _study(case):
    axes, settings = _CASES[case]
    return study_of(axes, **settings)


@cache
def fitted(case):
    return IDiscModel(fit_record(_study(case)))


@cache
def evaluated(case):
    return cross_validate(_study(case), [])
