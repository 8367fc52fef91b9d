"""What a fit found, as the report needs it: each pattern's evidence, and the data behind the charts."""

from dataclasses import replace

import numpy as np

from idisc_spark.config.clock import clock_for
from idisc_spark.config.settings import Settings
from idisc_spark.core.grid import Grid
from idisc_spark.core.patterns.basis import Basis
from idisc_spark.core.patterns.factorization import Factorization
from idisc_spark.core.patterns.multilinear import contract_others, project, project_sparse
from idisc_spark.core.student_tensors import transformed
from idisc_spark.core.validate.cohorts import CohortFigures, described_cohorts, figures_by_cohort
from idisc_spark.core.validate.facts import Headcount, plain_facts
from idisc_spark.core.validate.leavers import lifts_while_present
from idisc_spark.core.validate.rates import IDLE, LITTLE, MUCH, Sides, sign_or_share
from idisc_spark.core.validate.roster import Roster
from idisc_spark.core.validate.verdicts import judge_patterns
from idisc_spark.core.weighting import Weighting
from idisc_spark.core.wording import describe, named_values
from idisc_spark.records.findings import ActivityMap, Findings, LevelRecord, Pattern
from idisc_spark.thresholds import DISTINCTIVE_LIFT

from .study import Study

_MAPPED_VALUES = 40
_MAPPED_PERIODS = 1_000


def findings_of(study: Study, factorization: Factorization, basis: Basis) -> Findings:
    """Test and describe the patterns of a factorization, and sum up the data for the report's charts."""
    students = study.labelled
    means = study.sums.means()
    roster = Roster.of(students)
    named_cells = _named_cells(basis, study.grid)
    named_events = project_sparse(students.counts, named_cells)
    events = students.counts.sum(axis=1)
    windows = students.windows
    all_sides = _sides(study, roster, named_cells, named_events)
    named_shares = project(means, named_cells) / means.reshape(2, -1).sum(axis=1, keepdims=True)
    patterns = [
        _with_rates(replace(pattern, named_share=tuple(shares)), sides, roster)
        for pattern, shares, sides in zip(
            _patterns(study, factorization, basis), named_shares.T.tolist(), all_sides, strict=True
        )
    ]
    cohorts: list[CohortFigures] = []
    if study.settings.students.cohort:
        cohorts, patterns = _by_cohort(study, patterns, all_sides, roster, basis, named_events)
    levels = [
        LevelRecord(level.hierarchy, [pairs.tolist() for pairs in level.pairs], **vars(level.diagnostics))
        for level in factorization.levels
    ]
    findings = Findings(
        patterns=patterns,
        levels=levels,
        activity=(float(means[0].sum()), float(means[1].sum())),
        activity_maps=_activity_maps(means, study.grid),
        profiles=_profiles(means, basis),
        facts=plain_facts(events, roster, windows.periods_enrolled >= windows.periods),
        headcount=Headcount.of(students, events, roster),
        cohort_count=len(roster.cohort_names) if study.settings.students.cohort else None,
        cohorts=cohorts,
    )
    active_by_class = [(roster.labels == label) & (events > 0) for label in (0, 1)]
    return findings if all(map(roster.is_anonymous, active_by_class)) else findings.withheld()


def first_and_last_day(
    settings: Settings, calendar: bool, first_start: float, last_close: float
) -> tuple[str, str] | None:
    """Return the first and the last day of some students' windows, or None unless times are dates."""
    if settings.time is None or not calendar:
        return None
    clock = clock_for(settings, calendar)
    return clock.show(first_start).partition("T")[0], clock.show(last_close - 1).partition("T")[0]


def _patterns(study: Study, factorization: Factorization, basis: Basis) -> list[Pattern]:
    """Make each pattern's record, with its name, words and verdict, in the order of the embedding."""

    def name(depth: int, label: int, index: int) -> str:
        return f"L{depth}_C{label}_P{index}" if factorization.classes == 2 else f"L{depth}_P{index}"

    all_evidence = judge_patterns(study.sums, factorization, study.options)
    present_lifts = lifts_while_present(study.labelled, study.grid, basis, study.settings.model.transform)
    patterns: list[Pattern] = []
    for depth, level in enumerate(factorization.levels):
        for label, masses in enumerate(level.weights):
            for index, mass in enumerate(masses):
                column = len(patterns)
                evidence = all_evidence[column]
                parent = -1 if level.parents is None else level.parents[label][index]
                fades = (
                    present_lifts is not None and present_lifts[evidence.favours, column] < DISTINCTIVE_LIFT
                )
                pattern = Pattern(
                    name=name(depth, label, index),
                    level=depth,
                    label=evidence.favours,
                    description=describe([factor[:, column] for factor in basis.factors], study.grid),
                    parent=name(depth - 1, label, parent) if parent >= 0 else None,
                    mass=float(mass),
                    distinctiveness=float(level.distinctiveness[label][index]),
                    leavers_silence=bool(fades and evidence.verdict == "distinctive"),
                    **{field: value for field, value in vars(evidence).items() if field != "favours"},
                )
                patterns.append(pattern)
    return patterns


def _named_cells(basis: Basis, grid: Grid) -> list[np.ndarray]:
    """Mark the values that each pattern's description names, with 1 among zeros.

    The result is row factors: (patterns, mode size) for each mode. So projecting a tensor on them sums the
    cells that each description names.
    """
    by_pattern = [
        named_values([factor[:, column] for factor in basis.factors], grid) for column in range(len(basis))
    ]
    return [np.array(masks, dtype=float) for masks in zip(*by_pattern, strict=True)]


def _sides(
    study: Study, roster: Roster, named_cells: list[np.ndarray], named_events: np.ndarray
) -> list[Sides]:
    """Divide the labelled students by their events in each pattern's named cells.

    `named_events` has shape (students, patterns). A student is active if they have any event in the named
    periods. Only those still enrolled at the last of them count, so nothing after it enters the figures.

    If too few of the active differ, as when there is one piece of work to hand in, the only question left is
    whether a student did it. The idle then count as doing little.
    """
    students = study.labelled
    windows = students.windows
    time_axis = study.grid.time_axis
    named_periods = [
        masks if mode == time_axis else np.ones_like(masks) for mode, masks in enumerate(named_cells)
    ]
    is_active = project_sparse(students.counts, named_periods) > 0
    is_described = described_cohorts(roster, students.counts.sum(axis=1) > 0)
    all_sides = []
    for column, events in enumerate(named_events.T):
        last_period = 1 if time_axis is None else np.flatnonzero(named_cells[time_axis][column])[-1] + 1
        is_enrolled = windows.periods_enrolled >= np.minimum(windows.periods, last_period)
        for is_compared in is_active[:, column], None:
            sides = Sides.of(events, roster, is_enrolled, is_compared).without_a_few(roster, is_described)
            if sides.overall(roster).is_anonymous[0, [MUCH, LITTLE]].all():
                break
        all_sides.append(sides)
    return all_sides


def _with_rates(pattern: Pattern, sides: Sides, roster: Roster) -> Pattern:
    """Add to a pattern the outcome's rate on each of its sides, and the reading that they give."""
    much, little, idle = map(sides.overall(roster).rate_of, (MUCH, LITTLE, IDLE))
    rates = (much, little) if much and little else None
    reading = sign_or_share(pattern.label, rates) if pattern.verdict == "distinctive" else None
    includes_idle = rates is not None and not sides.sets_idle_apart
    return replace(
        pattern, rates=rates, idle_rate=rates and idle, little_includes_idle=includes_idle, reading=reading
    )


def _by_cohort(
    study: Study,
    patterns: list[Pattern],
    all_sides: list[Sides],
    roster: Roster,
    basis: Basis,
    named_events: np.ndarray,
) -> tuple[list[CohortFigures], list[Pattern]]:
    """Work out each pattern's rates and lift within each cohort. Return them, and the patterns with tallies.

    `named_events`, (students, patterns), is each labelled student's events in each pattern's named cells.
    """
    students = study.labelled
    tensors = transformed(students.counts, study.settings.model.transform)
    weights = Weighting.among(students).of_students(students)
    pattern_activity = project_sparse(tensors, [factor.T for factor in basis.factors]) * weights[:, None]
    favoured_classes = np.array([pattern.label for pattern in patterns])
    rates = [sides.by_cohort(roster) for sides in all_sides]
    cohorts, tallies, agreements = figures_by_cohort(
        pattern_activity, tensors.sum(axis=1) * weights, named_events, rates, roster, favoured_classes
    )
    return cohorts, [
        replace(pattern, rate_tally=tally, agreement=agreement)
        for pattern, tally, agreement in zip(patterns, tallies, agreements, strict=True)
    ]


def _profiles(means: np.ndarray, basis: Basis) -> list[np.ndarray]:
    """Split each class's activity in each pattern along each mode: (2, patterns, mode size) by mode.

    `means` holds the two collective tensors. A pattern's peak cell counts in full.
    """
    peak_scaled = [(factor / factor.max(axis=0)).T for factor in basis.factors]
    for_each_pattern = np.broadcast_to(means.reshape(2, 1, -1), (2, len(basis), means[0].size))
    return [
        contract_others(for_each_pattern, peak_scaled, mode) * factor
        for mode, factor in enumerate(peak_scaled)
    ]


def _activity_maps(means: np.ndarray, grid: Grid) -> list[ActivityMap]:
    """Sum the two collective tensors, `means`, down to a map of each other mode against time.

    With no time mode, the first mode takes its place.
    """
    across = grid.time_axis or 0
    maps = []
    for mode in range(len(grid.axes)):
        if mode != across:
            # Of shape (2, this mode's values, the values across).
            summed = np.einsum(means, list(range(means.ndim)), [0, mode + 1, across + 1])
            rows = _mapped_positions(summed.sum(axis=(0, 2)), grid, mode)
            columns = _mapped_positions(summed.sum(axis=(0, 1)), grid, across)
            maps.append(ActivityMap((mode, across), (rows, columns), summed[:, rows][:, :, columns]))
    return maps


def _mapped_positions(totals: np.ndarray, grid: Grid, mode: int) -> list[int]:
    """Choose the positions of a mode that a map shows, in rising order.

    They are the first ones of a time or a cycle, and otherwise those with the largest `totals`.
    """
    if grid.axes[mode].kind in ("time", "cycle"):
        return list(range(min(len(totals), _MAPPED_PERIODS)))
    busiest = np.argsort(-totals, kind="stable")[: min(_MAPPED_VALUES, np.count_nonzero(totals))]
    return sorted(busiest.tolist())
