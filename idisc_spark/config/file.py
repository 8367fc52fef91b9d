"""The TOML config: settings and sources, with `--set` overrides and errors in plain words."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from idisc_spark.errors import IDiscError, suggest_nearest

from .modes import MODE_CLASSES
from .settings import (
    Display,
    Duration,
    EventSettings,
    ModelSettings,
    Settings,
    StudentSettings,
    TableSettings,
)
from .sources import Lookup, Source

Validated = TypeVar("Validated", bound=BaseModel)

# `idisc init` starts a draft with this heading, and each of its questions with this mark.
DRAFT_HEADING = "# A draft from `idisc init`."
TODO_MARK = "# TODO "


class EventsSection(EventSettings, Source):
    """The whole of [events]: where the log is, and how to read it."""


class StudentsSection(StudentSettings, Source):
    """The whole of [students]: where the roster is, and what its columns mean."""


class ContactsSection(TableSettings, Source):
    """The whole of [contacts]: where the calls that were made are recorded, and what its columns mean."""

    date: str
    note: str | None = None
    pause: Duration | None = None


class Config(Settings):
    """A whole config file: the settings, and the sources of the tables."""

    events: EventsSection = EventsSection()
    sources: Sequence[EventsSection] = []
    students: StudentsSection = StudentsSection()
    contacts: ContactsSection | None = None

    @property
    def event_sources(self) -> Sequence[EventsSection]:
        """Each source of events: [events], or all the [[events]]."""
        return self.sources or [self.events]

    def settings(self) -> Settings:
        """Return the config without its sources, which can hold passwords and students' keys."""
        source_keys = set(Source.model_fields)
        tree = self.model_dump(exclude={"students": source_keys, "contacts": True, "sources": True})
        tree["events"] = [section.model_dump(exclude=source_keys) for section in self.event_sources]
        return Settings.model_validate(tree)


# The valid keys of each section, of each kind of mode, and of the top level, whose name is empty.
_KEYS_BY_SECTION: dict[str, list[str]] = {
    "": [key for key in Config.model_fields if key != "sources"],
    "events": list(EventsSection.model_fields),
    "students": list(StudentsSection.model_fields),
    "contacts": list(ContactsSection.model_fields),
    "model": list(ModelSettings.model_fields),
    "display": list(Display.model_fields),
    "lookup": list(Lookup.model_fields),
    **{mode.kind: [field.name for field in fields(mode)] for mode in MODE_CLASSES},
}
_ALL_KEYS = {key for keys in _KEYS_BY_SECTION.values() for key in keys}
# A source has only one of these.
_LOCATION_KEYS = {"path", "table", "query"}


def load_config(
    path: str | os.PathLike[str], overrides: Iterable[str] = (), content: bytes | None = None
) -> Config:
    """Read a TOML config, apply `overrides` to it, and validate it. Any fault raises an IDiscError.

    Each override is `section.key=VALUE`, as for `--set`. Relative paths in the file are relative to its
    folder. Where `path` is a URI, the caller reads it and passes its `content`.
    """
    folder = str(Path(path).absolute().parent) if content is None else str(path).rpartition("/")[0]
    try:
        if content is None:
            content = Path(path).read_bytes()
        text = content.decode("utf-8-sig")
        tree = tomllib.loads(text)
    except OSError as error:
        raise IDiscError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IDiscError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    _refuse_open_questions(text, path)
    for role in ("events", "students", "contacts"):
        make_paths_absolute(tree.get(role), folder)
    for override in overrides:
        apply_override(tree, override)
    return validated(Config, tree)


def _refuse_open_questions(text: str, path: str | os.PathLike[str]) -> None:
    """Refuse a draft that still has a question. It would run without that setting, and might mislead."""
    questions = [line for line in text.splitlines() if line.startswith(TODO_MARK)]
    if questions and DRAFT_HEADING in text:
        advice = f'Remove "{TODO_MARK}" to accept a line, or change or delete it'
        raise IDiscError("\n".join([f"The draft {path} still has questions. {advice}:", *questions]))


def validated(kind: type[Validated], tree: Mapping[str, Any]) -> Validated:
    """Build the pydantic model `kind` from nested dicts, or raise an IDiscError that explains one fault."""
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        faults = [_as_the_config_has_it(fault) for fault in error.errors()]
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        unknown_keys = [fault for fault in faults if _is_unknown_key(fault)]
        main_fault = unknown_keys[0] if unknown_keys else faults[0]
        raise IDiscError(_describe_fault(main_fault)) from None


def sort_into_sections(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Sort keyword arguments into the config's sections, so that `seed=1` gives {"model": {"seed": 1}}.

    A key that both tables have, such as `date_order`, goes to both. A section's key that is None is left out.
    An unknown one raises IDiscError. `events` is a list with a dict for each source, to which the other keys
    of [events] are added.
    """
    keys_by_section = {
        "events": [key for key in EventSettings.model_fields if key != "name"],
        "students": list(StudentSettings.model_fields),
        "model": list(ModelSettings.model_fields),
    }
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        if name in ("key", "timezone", "modes", "display"):
            tree[name] = value
            continue
        if name == "events":
            continue
        sections = [section for section, keys in keys_by_section.items() if name in keys]
        if not sections:
            valid_names = ["key", "timezone", "modes", *chain.from_iterable(keys_by_section.values())]
            raise IDiscError(f"Unknown setting `{name}`. {suggest_nearest(name, valid_names)}")
        if value is not None:
            for section in sections:
                tree.setdefault(section, {})[name] = value
    if "events" in flat:
        tree["events"] = [tree.get("events", {}) | dict(source) for source in flat["events"]]
    return tree


def make_paths_absolute(source: Any, folder: Path | str) -> None:
    """Put `folder` before each relative `path` of a source and of its lookups, changing `source` in place.

    `source` is a section of TOML, or a list of them. It is not yet validated, so whatever has the wrong type
    is passed over.
    """
    if isinstance(source, list):
        for section in source:
            make_paths_absolute(section, folder)
    if not isinstance(source, dict):
        return
    if "path" in source:
        paths = source["path"] if isinstance(source["path"], list) else [source["path"]]
        source["path"] = [_absolute_path(path, folder) if isinstance(path, str) else path for path in paths]
    make_paths_absolute(source.get("lookup"), folder)


def _absolute_path(path: str, folder: Path | str) -> str:
    """Join a relative path to `folder`, which may be a URI. One that starts with `${NAME}` is left alone."""
    is_a_uri = ":/" in path
    if is_a_uri or path.startswith("${") or os.path.isabs(path):
        return path
    if ":/" in str(folder):
        return f"{folder}/{path}"
    return os.path.normpath(Path(folder, os.path.expanduser(path)))


def apply_override(tree: dict[str, Any], override: str) -> None:
    """Apply one `--set`, such as "modes.0.periods=14", to a config's parsed TOML, in place.

    The value is read as TOML, or else as plain text. Setting a source's `path`, `table` or `query` removes
    the other two. With [[events]], "events.max_lag=5d" is for every source.
    """
    setting, equals_sign, value_text = override.partition("=")
    if not equals_sign:
        raise IDiscError(f"--set {setting} has no value; write --set section.key=VALUE.")
    try:
        value = tomllib.loads(f"value = {value_text}")["value"]
    except tomllib.TOMLDecodeError:
        value = value_text
    *sections, key = setting.strip().split(".")
    node: Any = tree
    try:
        for section in sections:
            node = _entry_of(node, section) if isinstance(node, list) else node.setdefault(section, {})
        if (
            sections == ["events"]
            and isinstance(node, list)
            and (len(node) == 1 or key not in _LOCATION_KEYS)
        ):
            targets = node
        else:
            targets = [node]
        for target in targets:
            target[key] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        raise IDiscError(
            f"--set {setting} names no setting; write it like model.seed=1, modes.0.periods=14 or, for one "
            "of several sources, events.clicks.path=clicks.csv."
        ) from None
    if sections and key in _LOCATION_KEYS:
        for other_key in _LOCATION_KEYS - {key}:
            targets[0].pop(other_key, None)


def _entry_of(entries: list[Any], name: str) -> Any:
    """Choose among the entries of a list such as [[events]]: by its `name`, or else by its index from 0."""
    named = [entry for entry in entries if entry.get("name") == name]
    return named[0] if named else entries[int(name)]


def _as_the_config_has_it(fault: Mapping[str, Any]) -> dict[str, Any]:
    """Return one of pydantic's errors with `sources` in its location called "events", as users know it."""
    return {**fault, "loc": ["events" if part == "sources" else part for part in fault["loc"]]}


def _is_unknown_key(fault: Mapping[str, Any]) -> bool:
    return fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")


def _describe_fault(fault: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors in plain words, naming the setting as `--set` would."""
    # pydantic's location also names the member of a union that it tried, which means nothing to the user.
    setting = ".".join(str(part) for part in fault["loc"] if isinstance(part, int) or part in _ALL_KEYS)
    if _is_unknown_key(fault):
        return _describe_unknown_key([str(part) for part in fault["loc"]])
    if fault["type"].startswith("union_tag"):
        *kinds, last_kind = [mode.kind for mode in MODE_CLASSES]
        return f"`{setting}.kind` must be {', '.join(kinds)} or {last_kind}."
    if fault["type"] == "missing":
        return f"The config needs `{setting}`."
    cause = fault["msg"].removeprefix("Value error, ")
    return f"Bad `{setting}` in the config: {cause}." if setting else f"Bad config: {cause}."


def _describe_unknown_key(location: list[str]) -> str:
    """Name an unknown key and the nearest valid one. `location` is pydantic's path to it, the key last."""
    *parents, key = location
    sections = [part for part in parents if part in _KEYS_BY_SECTION]
    innermost_section = sections[-1] if sections else ""
    shown_parents = [part for part in parents if part.isdigit() or part in _ALL_KEYS]
    setting = ".".join([*shown_parents, key])
    return (
        f"Unknown key `{setting}` in the config. {suggest_nearest(key, _KEYS_BY_SECTION[innermost_section])}"
    )
