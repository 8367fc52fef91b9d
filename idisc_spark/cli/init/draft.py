"""`idisc init`: a commented config to start from, with what could not be told marked TODO."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from idisc_spark.config.clock import Clock
from idisc_spark.config.file import Config, apply_override, make_paths_absolute, validated
from idisc_spark.errors import IDiscError
from idisc_spark.estimator import IDisc
from idisc_spark.io.sources.paths import looks_like_a_path
from idisc_spark.io.sources.read import read_source
from idisc_spark.progress import stage
from idisc_spark.spark.columns.expressions import plain
from idisc_spark.spark.columns.forms import settle_forms
from idisc_spark.spark.columns.values import require

from . import guesses
from .keys import Key, guess_key, looked_up, neighbours
from .page import Page, toml
from .profile import Profile, Sample
from .window import measure_window

MAX_GUESSED_MODES = 2
_ROLES = ("events", "students")


def draft_config(spark: SparkSession, events: str, students: str, overrides: Sequence[str] = ()) -> str:
    """The text of a config for two inputs, each a path or a table. `overrides` come from `--set`."""
    tree = {"events": _place(events), "students": _place(students)}
    of_modes = [override for override in overrides if override.strip().startswith("modes.")]
    for override in overrides:
        if override not in of_modes:
            apply_override(tree, override)
    # A relative path in a config is relative to the config, which may be saved anywhere.
    for role in _ROLES:
        make_paths_absolute(tree[role], Path.cwd())
    with stage("Sampling the tables"):
        draft = _Draft(spark, Page(tree))
    with stage("Guessing the settings"):
        draft.guess()
    for override in of_modes:
        apply_override(tree, override)
    draft.try_it()
    return str(draft.page)


class _Draft:
    def __init__(self, spark: SparkSession, page: Page) -> None:
        self.spark, self.page = spark, page
        self.frames = {role: self._read(role) for role in _ROLES}
        # The whole roster where it can be, so that every event of the sample can find its student.
        self.samples = {
            "events": Sample.of(self.frames["events"]),
            "students": Sample.of(self.frames["students"], rows=500_000),
        }
        for role, sample in self.samples.items():
            if not sample.columns:
                raise IDiscError(f"The {role} have no rows, so there is nothing to go by.")
        self.key = self._key(*self.samples.values())

    def guess(self) -> None:
        self._add_lookups()
        self._write_key()
        self.page.guess("timezone", "UTC", "the zone of days, and of times written without one")
        self._write_roster()
        free = self._free(self.samples["events"], self.key)
        time, weight = guesses.guess_time(free), guesses.guess_weight(free)
        if weight:
            self.page.guess("events.weight", weight.name, "each row counts this many times")
        if "modes" not in self.page.tree:
            self.page.tree["modes"] = []
            if time:
                self._write_time(time)
            self._write_modes([p for p in free if p not in (time, weight)], time)

    def try_it(self) -> None:
        """Only a fit can show that a draft fits."""
        self._config()
        if self.page.to_do or self.page.faults:
            return
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "config.toml")).write_text(str(self.page), encoding="utf-8")
            try:
                quick = IDisc.from_config(file, ["model.restarts=1"])
                quick.fit(*quick.read(self.spark))
            except IDiscError as error:
                self.page.faults.append(f"The fit refuses this draft. {error}")

    def _config(self) -> Config:
        return validated(Config, self.page.tree)

    def _read(self, role: str) -> DataFrame:
        config = self._config()
        try:
            return read_source(self.spark, getattr(config, role), role, config.timezone)
        except IDiscError as error:
            setting = re.search(rf"`({role}\.(?!path)[\w.]+)`", str(error))
            advice = f" To give it to `idisc init`, add --set {setting[1]}=VALUE." if setting else ""
            raise IDiscError(f"{error}{advice}") from None

    def _key(self, events: Sample, roster: Sample) -> Key:
        given = [(roster.find(name), events.find(name)) for name in self._config().key]
        if not given:
            return guess_key(roster, events)
        return Key([(own, other) for own, other in given if own and other], 1.0, True)

    def _free(self, events: Sample, key: Key) -> list[Profile]:
        """The events' columns that are neither the key nor the label."""
        taken = {plain(p.name) for pair in key.pairs for p in pair}
        taken.add(plain(self.page.tree["students"].get("label", "")))
        return [p for p in events.columns if plain(p.name) not in taken]

    def _needs(self, events: Sample, roster: Sample) -> set[str]:
        key = self._key(events, roster)
        found = {
            "the key": key.is_sound,
            "the label": "label" in self.page.tree["students"] or guesses.guess_label(roster.columns),
            "a mode": guesses.mode_candidates(self._free(events, key), key),
        }
        return {need for need, is_met in found.items() if not is_met}

    def _add_lookups(self) -> None:
        """Join a table from the same folder where that brings something that is lacking."""
        config, needs = self._config(), self._needs(*self.samples.values())
        for path, table in neighbours(self.spark, config.events.path + config.students.path) if needs else ():
            for role in _ROLES:
                if not (joined := looked_up(self.samples[role], table)):
                    continue
                samples = self.samples | {role: joined[1]}
                if (left := self._needs(*samples.values())) < needs:
                    lookups = self.page.tree[role].setdefault("lookup", [])
                    self.page.comments[f"{role}.lookup.{len(lookups)}.path"] = f"brings {min(needs - left)}"
                    lookups.append({"path": path, "on": joined[0]})
                    self.samples, needs, self.frames[role] = samples, left, self._read(role)
                    self.key = self._key(*samples.values())
            if not needs:
                return

    def _write_key(self) -> None:
        key, names = self.key, [own.name for own, _ in self.key.pairs]
        lookup = "if another table links the two, add it as [[events.lookup]] with its `path` and `on`"
        if key.is_sound:
            self.page.guess("key", names, f"finds {key.matched:.0%} of the events on the roster")
        elif not names:
            self.page.ask(
                "key", [], f"no column of the events has the values of one of the roster's; {lookup}"
            )
        elif not key.is_unique:
            self.page.ask(
                "key", names, f"students are on the roster twice, and need one more column; {lookup}"
            )
        else:
            self.page.ask("key", names, f"finds only {key.matched:.0%} of the events on the roster")
        if renamed := {
            own.name: other.sql for own, other in key.pairs if plain(own.name) != plain(other.name)
        }:
            self.page.tree["events"]["columns"] = self.page.tree["events"].get("columns", {}) | renamed
            self.page.comments["events.columns"] = "under the roster's name"
            self.frames["events"] = self._read("events")

    def _write_roster(self) -> None:
        page, roster = self.page, self.samples["students"]
        free = [p for p in roster.columns if p not in dict(self.key.pairs)]
        given = page.tree["students"].get("label")
        label = roster.find(given) if given else guesses.guess_label(free)
        positive, negative = guesses.guess_classes(label) if label else ([], [])
        if label:
            found = toml(sorted(label.counts.index[: guesses.MAX_LABELS]))
            page.guess("students.label", label.name, f"found: {found}")
        else:
            page.ask(
                "students.label", "", f"the outcome; perhaps one of {_list(guesses.label_candidates(free))}"
            )
        if "positive" not in page.tree["students"]:
            (page.guess if positive else page.ask)("students.positive", positive, "the students to find")
            if negative or (label and label.distinct > 2):
                (page.guess if negative else page.ask)("students.negative", negative, "those who did well")
        if cohort := guesses.guess_cohort([p for p in roster.columns if p is not label]):
            page.guess("students.cohort", [p.name for p in cohort], "names the course run; never a predictor")

    def _write_time(self, time: Profile) -> None:
        roster, settings = self.samples["students"].columns, self._config().settings()
        clock = Clock(settings.timezone, time.kind != "number")
        choices: list[dict[str, str]] = []
        for origin in guesses.origin_candidates(roster) if clock.calendar and settings.key else []:
            end = guesses.guess_end(roster, [origin, *guesses.guess_cohort(roster)])
            choices.append({"origin": origin.name} | ({"end": end.name} if end else {}))
        for bounds in [*choices, {}]:
            for role, names in zip(_ROLES, ([time.name], bounds.values()), strict=True):
                frame = self.frames[role]
                fields = [require(frame, name, "time", role) for name in names if clock.calendar]
                try:
                    settings = settle_forms(settings, role, frame, fields, [])
                except IDiscError as error:
                    self.page.ask(
                        f"{role}.{'date_order' if 'date_order' in str(error) else 'time_format'}",
                        "",
                        str(error),
                    )
                    settings = settings.changed(role, date_order="day-first")
                else:
                    if order := getattr(settings, role).order:
                        self.page.guess(f"{role}.date_order", order)
            log = self.frames["events"].sample(fraction=self.samples["events"].fraction, seed=0)
            window = measure_window(log, self.frames["students"], settings, clock, time.name, bounds)
            if window.share >= 0.5:
                break
        self._add_mode("time", time, **window.settings)
        self.page.comments["modes.0.periods"] = f"holds {window.share:.0%} of the students' events"
        if clock.calendar and not bounds:
            self.page.comments["modes.0.origin"] = (
                "the log's first day; better, a roster column of courses' starts"
            )
        if window.share < 0.5 and not self.page.to_do:
            self.page.faults.append("Most events are outside the time mode's window. Check its `origin`.")

    def _write_modes(self, free: list[Profile], time: Profile | None) -> None:
        modes, candidates = self.page.tree["modes"], guesses.mode_candidates(free, self.key)
        for column in candidates[:MAX_GUESSED_MODES]:
            self._add_mode(*(("category", column) if column.kind == "text" else ("bins", column)))
        if rest := candidates[MAX_GUESSED_MODES:]:
            self.page.comments[f"modes.{len(modes) - 1}.kind"] = f"other columns for modes: {_list(rest)}"
        if len(modes) == 1 and time and time.kind != "number":
            self._add_mode("cycle", time, unit="weekday")
            self.page.comments["modes.1.kind"] = f"no column looks like a category; there are {_list(free)}"
        if len(modes) < 2:
            self.page.faults.append(
                f"A model needs two [[modes]]. Make more from the events' columns, {_list(free)}, "
                "or from those of another table that you add as [[events.lookup]]."
            )

    def _add_mode(self, kind: str, column: Profile, **settings: Any) -> None:
        modes = self.page.tree["modes"]
        source = {"name": column.name, "expr": column.sql} if column.is_nested else {"column": column.name}
        settings |= {"quantiles": 4} if kind == "bins" else {"name": "weekday"} if kind == "cycle" else {}
        examples = ", ".join(toml(text[:60]) for text in column.counts.index[:3])
        self.page.comments[f"modes.{len(modes)}.{list(source)[-1]}"] = f"such as {examples}"
        modes.append({"kind": kind, **source, **settings})


def _place(name: str) -> dict[str, Any]:
    return {"path" if looks_like_a_path(name) else "table": name}


def _list(profiles: Iterable[Profile]) -> str:
    return toml([p.name for p in profiles])
