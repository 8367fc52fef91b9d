"""The driver's part of a fit: from a study to a model's record."""

from dataclasses import replace

import numpy as np

from . import __version__
from .core.basis import Basis
from .core.discovery import RECURRING_OVERLAP, discover
from .core.factorization import Factorization
from .core.grid import Grid
from .core.leavers import lifts_while_present
from .core.multilinear import contract_others
from .core.predictor import Predictor
from .core.training import fit_horizons
from .core.verdicts import DISTINCTIVE_LIFT, judge
from .core.wording import describe
from .progress import stage
from .record import FORMAT, ActivityMap, LevelRecord, Pattern, Record, Training
from .study import Study

_MAPPED_VALUES = 40
_MAPPED_PERIODS = 1_000


def fit_record(study: Study) -> Record:
    with stage("Finding the patterns"):
        factorization = discover(study.sums, study.options)
        features = study.features(factorization, study.sums)
    with stage("Testing the patterns"):
        patterns = _patterns(study, factorization, features.basis)
    with stage("Training a head for each horizon"):
        horizons = fit_horizons(features, study.sample)
    means = study.sums.means()
    training = Training(
        __version__,
        replace(study.rows, samples={}),
        study.students,
        len(study.sample),
        list(factorization.ranks),
        factorization.stopped_early,
    )
    levels = [
        LevelRecord(level.hierarchy, [pairs.tolist() for pairs in level.pairs], **vars(level.diagnostics))
        for level in factorization.levels
    ]
    return Record(
        format=FORMAT,
        model_id="",
        settings=study.settings,
        calendar=study.calendar,
        training=training,
        patterns=patterns,
        levels=levels,
        activity=(float(means[0].sum()), float(means[1].sum())),
        activity_maps=_activity_maps(means, study.grid),
        profiles=_profiles(means, features.basis),
        predictor=Predictor(features, horizons, _twins(factorization, features.basis, patterns)),
    ).identified()


def _patterns(study: Study, factorization: Factorization, basis: Basis) -> list[Pattern]:
    def name(depth: int, label: int, place: int) -> str:
        return f"L{depth}_C{label}_P{place}" if factorization.classes == 2 else f"L{depth}_P{place}"

    places = [
        (depth, level, label, place)
        for depth, level in enumerate(factorization.levels)
        for label, weights in enumerate(level.weights)
        for place in range(len(weights))
    ]
    evidence = judge(study.sums, factorization, study.options)
    present_lifts = lifts_while_present(study.sample, study.grid, basis, study.settings.model.transform)
    patterns = []
    for column, ((depth, level, label, place), found) in enumerate(zip(places, evidence, strict=True)):
        parent = -1 if level.parents is None else level.parents[label][place]
        fades = present_lifts is not None and present_lifts[found.favours, column] < DISTINCTIVE_LIFT
        patterns.append(
            Pattern(
                name=name(depth, label, place),
                level=depth,
                label=found.favours,
                description=describe([factor[:, column] for factor in basis.factors], study.grid),
                parent=name(depth - 1, label, parent) if parent >= 0 else None,
                mass=float(level.weights[label][place]),
                distinctiveness=float(level.distinctiveness[label][place]),
                leavers_silence=bool(fades and found.verdict == "distinctive"),
                **{key: value for key, value in vars(found).items() if key != "favours"},
            )
        )
    return patterns


def _twins(factorization: Factorization, basis: Basis, patterns: list[Pattern]) -> list[int]:
    """The positive class's copy of a pattern counts under the negative class's."""
    pairs = [
        (depth, pair)
        for depth, level in enumerate(factorization.levels)
        for own in level.pairs
        for pair in own
    ]
    gram, twins = basis.gram(), list(range(len(basis)))
    negatives, positives = ([k for k, own in enumerate(basis.classes) if own == label] for label in (0, 1))

    def are_copies(one: int, other: int) -> bool:
        both_common = patterns[one].verdict == patterns[other].verdict == "common"
        # A pair whose mass is not shared can hold two unrelated patterns.
        return bool(
            gram[one, other] >= (0.5 if both_common and pairs[one] == pairs[other] else RECURRING_OVERLAP)
        )

    for copy in positives:
        twins[copy] = max(
            (k for k in negatives if are_copies(copy, k)), key=gram[copy].__getitem__, default=copy
        )
    return twins


def _profiles(means: np.ndarray, basis: Basis) -> list[np.ndarray]:
    rows = [(factor / factor.max(axis=0)).T for factor in basis.factors]
    flat = np.broadcast_to(means.reshape(2, 1, -1), (2, len(basis), means[0].size))
    return [contract_others(flat, rows, mode) * own for mode, own in enumerate(rows)]


def _activity_maps(means: np.ndarray, grid: Grid) -> list[ActivityMap]:
    """Each mode against time, or against the first mode where there is no time."""
    across = grid.time_axis or 0
    maps = []
    for mode in range(len(grid.axes)):
        if mode != across:
            summed = np.einsum(means, list(range(means.ndim)), [0, mode + 1, across + 1])
            rows, columns = (
                _busiest(summed.sum(axis=(0, 2)), grid, mode),
                _busiest(summed.sum(axis=(0, 1)), grid, across),
            )
            maps.append(ActivityMap((mode, across), (rows, columns), summed[:, rows][:, :, columns]))
    return maps


def _busiest(totals: np.ndarray, grid: Grid, mode: int) -> list[int]:
    if grid.axes[mode].kind in ("time", "cycle"):
        return list(range(min(len(totals), _MAPPED_PERIODS)))
    return sorted(
        np.argsort(-totals, kind="stable")[: min(_MAPPED_VALUES, np.count_nonzero(totals))].tolist()
    )
