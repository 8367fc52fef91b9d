"""`idisc init`: a commented config to start from, with what could not be told marked TODO."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from idisc_spark.config.file import Config, apply_override, make_paths_absolute, validated
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.estimator import IDisc
from idisc_spark.io.sources.paths import looks_like_a_path
from idisc_spark.io.sources.read import read_source
from idisc_spark.progress import stage

from . import guesses
from .keys import ColumnPair, Key, guess_key, join_lookup, neighbouring_tables
from .modes import names_as_toml, write_other_modes, write_time_mode
from .page import Page, to_toml
from .profile import WHOLE_TABLE_ROWS, Profile, Sample

_ROLES = ("events", "students")


def draft_config(spark: SparkSession, events: str, students: str, overrides: Sequence[str] = ()) -> str:
    """Return the text of a config guessed from two inputs, each a path or a table's name.

    `overrides` come from `--set`, and are kept in place of guesses. A draft with no TODO is tried in a fit.
    """
    tree = {"events": _source_section(events), "students": _source_section(students)}
    # These must wait until there are modes to change.
    mode_overrides = [override for override in overrides if override.strip().startswith("modes.")]
    for override in overrides:
        if override not in mode_overrides:
            apply_override(tree, override)
    # A relative path in a config is relative to the config, which may be saved anywhere.
    for role in _ROLES:
        make_paths_absolute(tree[role], Path.cwd())
    with stage("Sampling the tables"):
        draft = _Draft(spark, Page(tree))
    with stage("Guessing the settings"):
        draft.guess_settings()
    for override in mode_overrides:
        apply_override(tree, override)
    draft.try_a_fit()
    return str(draft.page)


class _Draft:
    """A page that is being filled in, with the two tables and their samples under "events" and "students"."""

    def __init__(self, spark: SparkSession, page: Page) -> None:
        self.spark = spark
        self.page = page
        self.frames = {role: self._read_table(role) for role in _ROLES}
        self.samples = {
            "events": Sample.of(self.frames["events"]),
            "students": Sample.of(self.frames["students"], rows=WHOLE_TABLE_ROWS),
        }
        for role, sample in self.samples.items():
            if not sample.columns:
                raise IDiscError(f"The {role} have no rows, so there is nothing to go by.")
        self.key = self._choose_key(self.samples)

    def guess_settings(self) -> None:
        """Write on the page a guess, or a TODO, for each setting that the user has not given."""
        self._add_lookups()
        self._write_key()
        self.page.guess("timezone", "UTC", "the zone of days, and of times written without one")
        self._write_label_and_cohort()
        columns = self._unused_event_columns(self.samples["events"], self.key)
        time = guesses.guess_time(columns)
        weight = guesses.guess_weight(columns)
        if weight:
            self.page.guess("events.weight", weight.name, "each row counts this many times")
        if "modes" not in self.page.tree:
            self.page.tree["modes"] = []
            if time:
                write_time_mode(self.page, time, self.frames, self.samples, self._config().settings())
            other_columns = [column for column in columns if column not in (time, weight)]
            write_other_modes(self.page, other_columns, self.key, time)

    def try_a_fit(self) -> None:
        """Validate the draft and, if it has no TODO, run a quick fit. A refusal by the fit becomes a TODO."""
        self._config()
        if self.page.to_do or self.page.faults:
            return
        with tempfile.TemporaryDirectory() as folder:
            config_path = Path(folder, "config.toml")
            config_path.write_text(str(self.page), encoding="utf-8")
            try:
                idisc = IDisc.from_config(config_path, ["model.restarts=1"])
                idisc.fit(*idisc.read(self.spark))
            except IDiscError as error:
                self.page.faults.append(f"The fit refuses this draft. {error}")

    def _config(self) -> Config:
        """Return the settings so far as a Config. Raises IDiscError if they are not valid."""
        return validated(Config, self.page.tree)

    def _read_table(self, role: str) -> DataFrame:
        """Read "events" or "students" as the draft now has it. An error says which `--set` would mend it."""
        config = self._config()
        try:
            return read_source(self.spark, getattr(config, role), role, config.timezone)
        except IDiscError as error:
            setting = re.search(rf"`({role}\.(?!path)[\w.]+)`", str(error))
            advice = f" To give it to `idisc init`, add --set {setting[1]}=VALUE." if setting else ""
            raise IDiscError(f"{error}{advice}") from None

    def _choose_key(self, samples: dict[str, Sample]) -> Key:
        """Return the key that the user gave, which is trusted, or else guess one from the two samples."""
        given_names = self._config().key
        if not given_names:
            return guess_key(samples["students"], samples["events"])
        pairs = []
        for name in given_names:
            roster_column = samples["students"].find(name)
            event_column = samples["events"].find(name)
            if roster_column and event_column:
                pairs.append(ColumnPair(roster_column, event_column))
        return Key(pairs, matched_share=1.0, is_unique=True)

    def _unused_event_columns(self, events: Sample, key: Key) -> list[Profile]:
        """List the events' columns that are neither the key nor the label."""
        used_names = {normal_name(column.name) for pair in key.pairs for column in pair}
        used_names.add(normal_name(self.page.tree["students"].get("label", "")))
        return [column for column in events.columns if normal_name(column.name) not in used_names]

    def _missing_parts(self, samples: dict[str, Sample]) -> set[str]:
        """Return which of "the key", "the label" and "a mode" cannot be guessed from these samples."""
        key = self._choose_key(samples)
        missing = set()
        if not key.is_sound:
            missing.add("the key")
        if "label" not in self.page.tree["students"] and not guesses.guess_label(samples["students"].columns):
            missing.add("the label")
        if not guesses.mode_candidates(self._unused_event_columns(samples["events"], key), key):
            missing.add("a mode")
        return missing

    def _add_lookups(self) -> None:
        """Join tables from the inputs' folders as lookups, where that brings a missing key, label or mode."""
        config = self._config()
        missing = self._missing_parts(self.samples)
        if not missing:
            return
        for path, lookup in neighbouring_tables(self.spark, config.events.path + config.students.path):
            for role in _ROLES:
                join = join_lookup(self.samples[role], lookup)
                if join is None:
                    continue
                joined_samples = self.samples | {role: join.sample}
                still_missing = self._missing_parts(joined_samples)
                if still_missing < missing:  # It brings something, and loses nothing.
                    self._write_lookup(role, path, join.on, brings=min(missing - still_missing))
                    self.frames[role] = self._read_table(role)
                    self.samples = joined_samples
                    self.key = self._choose_key(joined_samples)
                    missing = still_missing
            if not missing:
                return

    def _write_lookup(self, role: str, path: str, on: list[str], brings: str) -> None:
        """Add a lookup to [events] or [students], with a comment on what it brings."""
        lookups = self.page.tree[role].setdefault("lookup", [])
        self.page.comments[f"{role}.lookup.{len(lookups)}.path"] = f"brings {brings}"
        lookups.append({"path": path, "on": on})

    def _write_key(self) -> None:
        """Write the key, or a TODO that says what is wrong with it.

        Where the events call a key column something else, they get a copy of it under the roster's name.
        """
        page = self.page
        key = self.key
        names = [pair.roster.name for pair in key.pairs]
        advice = "if another table links the two, add it as [[events.lookup]] with its `path` and `on`"
        if key.is_sound:
            page.guess("key", names, f"finds {key.matched_share:.0%} of the events on the roster")
        elif not names:
            page.ask("key", [], f"no column of the events has the values of one of the roster's; {advice}")
        elif not key.is_unique:
            page.ask("key", names, f"students are on the roster twice, and need one more column; {advice}")
        else:
            page.ask("key", names, f"finds only {key.matched_share:.0%} of the events on the roster")

        copies = {
            pair.roster.name: pair.events.sql
            for pair in key.pairs
            if normal_name(pair.roster.name) != normal_name(pair.events.name)
        }
        if copies:
            page.tree["events"]["columns"] = page.tree["events"].get("columns", {}) | copies
            page.comments["events.columns"] = "under the roster's name"
            self.frames["events"] = self._read_table("events")

    def _write_label_and_cohort(self) -> None:
        """Write the roster's label with its two classes, or TODOs for them, and any cohort columns."""
        page = self.page
        roster = self.samples["students"]
        key_columns = [pair.roster for pair in self.key.pairs]
        other_columns = [column for column in roster.columns if column not in key_columns]
        given_label = page.tree["students"].get("label")
        label = roster.find(given_label) if given_label else guesses.guess_label(other_columns)
        if label:
            label_values = sorted(label.counts.index[: guesses.MAX_LABELS])
            page.guess("students.label", label.name, f"found: {to_toml(label_values)}")
        else:
            candidates = names_as_toml(guesses.label_candidates(other_columns))
            page.ask("students.label", "", f"the outcome; perhaps one of {candidates}")
        if "positive" not in page.tree["students"]:
            self._write_classes(label)

        cohort_columns = guesses.guess_cohort([column for column in roster.columns if column is not label])
        if cohort_columns:
            names = [column.name for column in cohort_columns]
            page.guess("students.cohort", names, "names the course run; never a predictor")

    def _write_classes(self, label: Profile | None) -> None:
        """Write which of the label's values are `positive` and `negative`, or a TODO if that is unclear."""
        positive, negative = guesses.guess_classes(label) if label else ([], [])
        if positive:
            self.page.guess("students.positive", positive, "the students to find")
        else:
            self.page.ask("students.positive", [], "the students to find")
        if negative:
            self.page.guess("students.negative", negative, "those who did well")
        elif label and label.distinct_count > 2:
            self.page.ask("students.negative", [], "those who did well")


def _source_section(path_or_table: str) -> dict[str, Any]:
    """Start a section of the config that reads this input, as a `path` or as a `table`."""
    key = "path" if looks_like_a_path(path_or_table) else "table"
    return {key: path_or_table}
