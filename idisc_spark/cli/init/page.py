"""A draft's settings, comments and open questions, as the text of a config."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

_HEADING = [
    "# A starting point, guessed from the columns' names and checked against their values. Read it",
    "# through. Where a setting is marked as still to do, fill it in and remove the mark before it.",
]


@dataclass
class Page:
    """A config that is being drafted. `str` gives its TOML.

    Settings are named as in `--set`, such as "students.label".
    """

    tree: dict[str, Any]
    """The settings so far, nested as in parsed TOML."""
    comments: dict[str, str] = field(default_factory=dict)
    """For each setting, the comment at the end of its line."""
    to_do: dict[str, Any] = field(default_factory=dict)
    """For each setting that could not be told, a value to start from."""
    faults: list[str] = field(default_factory=list)
    """Problems that belong to no one setting, which are listed at the top."""

    def guess(self, setting: str, value: Any, comment: str = "") -> None:
        """Give a setting a value, unless it has one already or is marked TODO."""
        if not self._is_set(setting) and setting not in self.to_do:
            section, key = self._section_and_key(setting)
            section[key] = value
            self.comments[setting] = comment

    def ask(self, setting: str, value: Any, comment: str) -> None:
        """Mark a setting TODO, with `value` to start from, unless it has a value already."""
        if not self._is_set(setting):
            self.to_do[setting] = value
            self.comments[setting] = comment

    def __str__(self) -> str:
        faults = [
            textwrap.fill(fault, 100, initial_indent="# TODO ", subsequent_indent="#   ")
            for fault in self.faults
        ]
        return "\n".join([*_HEADING, *faults, "", *self._table_lines(self.tree, "")]) + "\n"

    def _is_set(self, setting: str) -> bool:
        section, key = self._section_and_key(setting)
        return key in section

    def _section_and_key(self, setting: str) -> tuple[dict[str, Any], str]:
        """Split a setting's name into the dict that holds it and its key there."""
        section_name, _, key = setting.rpartition(".")
        section = self.tree[section_name] if section_name else self.tree
        return section, key

    def _table_lines(self, table: dict[str, Any], prefix: str) -> Iterator[str]:
        """Yield the TOML of one table: its values, then its TODOs, then the sections under it.

        `prefix` starts the names of its settings, as "events." does, and is empty at the top level.
        """
        sections = {key: value for key, value in table.items() if _is_a_section(value, prefix)}
        for key, value in table.items():
            if key not in sections:
                yield from self._value_lines(key, value, prefix + key)
        for setting, value in self.to_do.items():
            key = setting.removeprefix(prefix)
            if setting.startswith(prefix) and "." not in key:
                yield "# TODO " + self._line(key, value, setting)
        for key, section in sections.items():
            if isinstance(section, dict):
                yield from ["", f"[{key}]"]
                yield from self._table_lines(section, f"{key}.")
            else:
                for index, entry in enumerate(section):
                    yield from ["", f"[[{prefix}{key}]]"]
                    yield from self._table_lines(entry, f"{prefix}{key}.{index}.")

    def _value_lines(self, key: str, value: Any, setting: str) -> Iterator[str]:
        """Yield the line of one setting, or a line for each entry if it is a dict such as `columns`."""
        if key == "path" and isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, dict):
            for entry_key, entry_value in value.items():
                yield self._line(f"{key}.{to_toml(entry_key)}", entry_value, setting)
        else:
            yield self._line(key, value, setting)

    def _line(self, key: str, value: Any, setting: str) -> str:
        """Write `key = value`, with the comment of `setting` if it has one."""
        line = f"{key} = {to_toml(value)}"
        # A comment can quote the user's data, and TOML allows no control characters in it.
        comment = re.sub(r"[\x00-\x1f\x7f]+", " ", self.comments.get(setting, ""))
        return f"{line}  # {comment}" if comment else line


def to_toml(value: Any) -> str:
    """Write a value as TOML, on one line."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict):
        entries = [f"{to_toml(key)} = {to_toml(item)}" for key, item in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(to_toml(item) for item in value) + "]"
    # JSON's strings and numbers are also TOML's, except that TOML needs the DEL character escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _is_a_section(value: Any, prefix: str) -> bool:
    """Whether a value gets a header: [name] for a dict at the top level, or [[name]] for a list of dicts."""
    is_list_of_tables = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
    is_top_level_table = isinstance(value, dict) and not prefix
    return is_list_of_tables or is_top_level_table
