"""Other tables in the inputs' folders that bring what the inputs lack."""

import os
from copy import deepcopy
from dataclasses import replace

from pyspark.sql import SparkSession

from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source

from .candidates import Candidate, Draft, Strength
from .keys import offer_key
from .modes import mode_columns
from .profile import Sample
from .sampling import WHOLE_TABLE_ROWS, sample_rows

# A table can be a lookup only if more than this share of the rows find their row in it.
MIN_LOOKUP_MATCH_SHARE = 0.5
_MAX_NEIGHBOURS = 12
_MAX_LOOKUP_BYTES = 20_000_000


def add_lookups(spark: SparkSession, draft: Draft, samples: dict[str, Sample]) -> None:
    """Add to the draft each table beside the inputs that brings a missing key, label or mode.

    Its columns are added to `samples`. If something is still missing, each unreadable table gets a note.
    """
    missing = _missing_parts(draft, samples)
    unreadable = []
    for path in _neighbours(draft.names("events.path") + draft.names("students.path")):
        if not missing:
            break
        try:
            lookup = sample_rows(read_source(spark, Source(path=[path]), "lookup"), WHOLE_TABLE_ROWS)
        except IDiscError as error:
            unreadable.append(f"A table that may be needed as a `lookup` could not be tried. {error}")
            continue
        for role in list(samples):
            on, joined = _join(samples[role], lookup)
            still_missing = _missing_parts(draft, samples | {role: joined}) if on else missing
            if still_missing < missing:  # It brings something, and loses nothing.
                setting = f"{role}.lookup"
                lookups = [*(draft.get(setting) or []), {"path": path, "on": on}]
                evidence = f"brings {min(missing - still_missing)}"
                draft.table[setting] = [Candidate(setting, lookups, Strength.PROVEN, evidence)]
                samples[role], missing = joined, still_missing
    if missing - {"a mode"}:
        draft.notes += unreadable


def _missing_parts(draft: Draft, samples: dict[str, Sample]) -> set[str]:
    """Return which of "the key", "the label" and "a mode" these samples do not show."""
    trial = Draft(deepcopy(draft.table))
    key = offer_key(trial, samples)
    has_a_label = any(all(column.classes_in_words) for column in samples["students"].columns)
    is_found = {
        "the key": key and not trial.is_question("key"),
        "the label": has_a_label or draft.get("students.label"),
        "a mode": key and mode_columns(samples["events"], key),
    }
    return {part for part, found in is_found.items() if not found}


def _neighbours(paths: list[str]) -> list[str]:
    """List the other small tables in the local folders of `paths`."""
    files = []
    for folder in sorted({os.path.dirname(path) for path in paths if os.path.exists(path)}):
        for entry in os.scandir(folder):
            is_a_table = entry.name.lower().endswith((".csv", ".tsv", ".parquet", ".xlsx"))
            if is_a_table and entry.path not in paths and entry.stat().st_size <= _MAX_LOOKUP_BYTES:
                files.append(entry.path)
    return sorted(files)[:_MAX_NEIGHBOURS]


def _join(sample: Sample, lookup: Sample) -> tuple[list[str], Sample]:
    """Return the columns on which `lookup` joins `sample`, if any do, and the sample with its columns added.

    Each column that both have is tried alone, and then all together. It must be unique in `lookup`.
    """
    shared = [column.name for column in lookup.columns if sample.find(column.name)]
    for on in [*([name] for name in shared), shared] if shared else []:
        lookup_keys, sample_keys = lookup.groups(on), sample.groups(on)
        matched_share = sample_keys.isin(lookup_keys.dropna()).mean()
        if lookup_keys.is_unique and matched_share > MIN_LOOKUP_MATCH_SHARE * lookup.fraction:
            added = [
                replace(column, texts=sample_keys.map(column.texts.set_axis(lookup_keys)))
                for column in lookup.columns
                if column.name not in shared
            ]
            return on, replace(sample, columns=sample.columns + [new for new in added if new.filled_share])
    return [], sample
