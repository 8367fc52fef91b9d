"""The steps of `idisc init`, which sets what the values prove and asks about the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from idisc_spark.config.file import Config, apply_override, make_paths_absolute, validated
from idisc_spark.errors import IDiscError
from idisc_spark.estimator import IDisc
from idisc_spark.io.sources.paths import looks_like_a_path
from idisc_spark.progress import stage
from idisc_spark.workflows.refusals import OutcomeInWindowError

from . import modes, sampling, students, window
from .candidates import Candidate, Draft, Strength
from .keys import Pair, offer_key
from .lookups import add_lookups
from .profile import Profile, Sample, Term


def draft_config(spark: SparkSession, events: str, roster: str, overrides: Sequence[str] = ()) -> str:
    """Return the text of a config for two inputs, each a path or a table. `overrides` are from `--set`."""
    inputs = {"events": events, "students": roster}
    tree = {role: {"path" if looks_like_a_path(name) else "table": name} for role, name in inputs.items()}
    for override in overrides:
        apply_override(tree, override)
    for role in inputs:  # A relative path would be relative to the config, which may be saved anywhere.
        make_paths_absolute(tree[role], Path.cwd())
    draft = Draft()
    draft.offer(*_given(tree))

    with stage("Sampling the tables"):
        samples = {role: sampling.sample_table(spark, draft, role) for role in inputs}
        add_lookups(spark, draft, samples)
    with stage("Weighing the candidates"):
        key = weigh(draft, samples, partial(sampling.sample_term, spark, draft, samples))
    validated(Config, draft.accepted())
    if draft.get("students.positive") and not draft.notes:
        _try_a_fit(spark, draft, key[0], sampling.student_share(samples))
    return str(draft)


def weigh(
    draft: Draft, samples: dict[str, Sample], sample_term: Callable[[list[Pair], Profile | None], Term]
) -> list[Pair]:
    """Fill the draft's table, each setting from the choices before it, and return the key's columns.

    `samples` has random rows of "events" and "students". `sample_term` takes the key and the events' time.
    """
    key = offer_key(draft, samples)
    if not key:
        return key
    draft.offer(
        Candidate("timezone", "UTC", Strength.PROVEN, "the zone of days, and of times written without one")
    )
    has_given_modes = bool(draft.get("modes.0.kind"))
    time = modes.offer_time(draft, samples["events"], key)
    term = sample_term(key, time)
    start = window.offer_origin(draft, term)
    draft.offer(*students.cohort_candidates(term, key, start))
    cohorts = term.roster.groups(draft.names("students.cohort"))
    is_positive = students.offer_outcome(draft, term, samples["students"], term.staying(start, cohorts))
    draft.offer(*students.person_candidates(draft, samples["students"], key))
    if time and len(term.events):
        draft.offer(*window.end_candidates(term, start, cohorts))
        end = draft.get("modes.0.end")
        draft.offer(*window.entry_and_exit_candidates(term, start, cohorts, is_positive, end))
        draft.offer(*modes.weight_candidates(samples["events"], key, time))
    if time:
        window.offer_periods(draft, term, start)
    if not has_given_modes:
        modes.offer_other_modes(draft, samples["events"], key, time)
    modes.rename_namesakes(draft, samples["events"])
    return key


def _given(tree: dict[str, Any], prefix: str = "") -> Iterator[Candidate]:
    """Yield each setting of a parsed config as a candidate that no other can beat."""
    for name, value in tree.items():
        if name == "modes" and isinstance(value, list):
            value = {str(index): mode for index, mode in enumerate(value)}
        if isinstance(value, dict) and prefix.count(".") < 2:
            yield from _given(value, f"{prefix}{name}.")
        else:
            is_one_path = name == "path" and len(value) == 1
            yield Candidate(prefix + name, value[0] if is_one_path else value, Strength.GIVEN)


def _try_a_fit(spark: SparkSession, draft: Draft, person: Pair, share: float) -> None:
    """Fit `share` of the students with every suggestion accepted, and make any refusal a question."""
    tree = draft.accepted()
    apply_override(tree, "model.restarts=1")
    try:
        idisc = IDisc.of(validated(Config, tree))
        events, roster = idisc.read(spark)
        events = sampling.of_some_students(events, person.events.name, share)
        idisc.fit(events, sampling.of_some_students(roster, person.roster.name, share))
    except OutcomeInWindowError as error:
        evidence = "one class is silent after this, so a longer window would give the outcome away"
        shorter = Candidate("modes.0.periods", error.periods, Strength.LIKELY, evidence)
        draft.table[shorter.setting] = [shorter]
    except IDiscError as error:
        sampled = f" It had only {share:.1%} of the students, which may be the cause." if share < 1 else ""
        draft.notes.append(f"A trial fit refuses this draft. {error}{sampled}")
