"""The table of candidates for each setting, and the config's text that is written from it."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum
from typing import Any, NamedTuple

from idisc_spark.config.file import DRAFT_HEADING, TODO_MARK
from idisc_spark.config.settings import column_names

_INSTRUCTIONS = f"""{DRAFT_HEADING} Each line that is marked as still to do is a question, and no command
# takes this file until all are answered. Remove the mark to accept a line, or change or delete the line."""


class Strength(IntEnum):
    """How far the values support a candidate."""

    POSSIBLE = 0  # It is offered, but the suggestion is to do without it.
    LIKELY = 1  # It is suggested.
    PROVEN = 2  # It is set, unless another candidate is likely.
    GIVEN = 3  # It comes from `--set`.

    @classmethod
    def of(cls, is_likely: bool = True, is_proven: bool = False) -> "Strength":
        return cls.POSSIBLE if not is_likely else cls.PROVEN if is_proven else cls.LIKELY


class Candidate(NamedTuple):
    """A value that a setting might have. Settings are named as in `--set`, such as "students.label"."""

    setting: str
    value: Any
    strength: Strength
    evidence: str = ""
    needs: Mapping[str, str] = {}
    """The SQL of each column that must be added for it, by a setting such as "events.columns.id"."""


@dataclass
class Draft:
    """A config that is being drafted. `str` gives its TOML."""

    table: dict[str, list[Candidate]] = field(default_factory=dict)
    """Each setting's candidates, the strongest first. Equals stay in the order in which they were offered."""
    notes: list[str] = field(default_factory=list)
    """Questions that no one line answers, which are listed at the top."""

    def offer(self, *candidates: Candidate) -> None:
        """Add candidates to the table, except for the settings that the user gave."""
        for candidate in candidates:
            rivals = self.table.setdefault(candidate.setting, [])
            if not rivals or rivals[0].strength < Strength.GIVEN:
                rivals.append(candidate)
                rivals.sort(key=lambda rival: -rival.strength)

    def get(self, setting: str) -> Any:
        """Return a setting's given, proven or suggested value, or None."""
        best = self.table[setting][0] if setting in self.table else None
        return best.value if best and best.strength >= Strength.LIKELY else None

    def names(self, setting: str) -> list[str]:
        """Return the columns of a setting that takes one or a list."""
        return column_names(self.get(setting) or [])

    def is_question(self, setting: str) -> bool:
        """Whether a setting has candidates, and either none is proven or a second one is likely."""
        strengths = [candidate.strength for candidate in self.table.get(setting, [])]
        has_a_rival = len(strengths) > 1 and strengths[1] >= Strength.LIKELY
        return has_a_rival or (bool(strengths) and strengths[0] < Strength.PROVEN)

    def accepted(self) -> dict[str, Any]:
        """Return the parsed TOML that a user gets by accepting every suggestion."""
        return tomllib.loads(str(self).replace(f"\n{TODO_MARK}", "\n"))

    def __str__(self) -> str:
        sections = {"": [_INSTRUCTIONS, *(f"{TODO_MARK}# {_printable(note)}" for note in self.notes), ""]}
        for setting in self.table:
            for section, line in self._lines(setting):
                header = "[[modes]]" if section.startswith("modes.") else f"[{section}]"
                sections.setdefault(section, ["", header]).append(line)
        order = sorted(sections, key=lambda section: (section.startswith("modes."), section))
        return "".join(f"{line}\n" for section in order for line in sections[section])

    def _lines(self, setting: str) -> Iterator[tuple[str, str]]:
        """Yield each line about a setting, with its section: the choice, and then the other candidates."""
        others = list(self.table[setting])
        mark = TODO_MARK if self.is_question(setting) else ""
        if self.get(setting) is None:
            section, key = _section_and_key(setting)
            yield section, f"{mark}# Do without `{key}`,"
        else:
            best = others.pop(0)
            for name, sql in best.needs.items():
                yield _line(mark, name, sql, f"for `{setting}`")
            yield _line(mark, setting, best.value, best.evidence)
        for other in others:
            needs = [f"needs {name} = {to_toml(sql)}" for name, sql in other.needs.items()]
            yield _line("#   or ", setting, other.value, "; ".join([other.evidence, *needs]))


def to_toml(value: Any) -> str:
    """Write a value as TOML, on one line."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)} = {to_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(to_toml(item) for item in value) + "]"
    # JSON's strings and numbers are also TOML's, except that TOML needs the DEL character escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _line(mark: str, setting: str, value: Any, comment: str) -> tuple[str, str]:
    section, key = _section_and_key(setting)
    return section, f"{mark}{key} = {to_toml(value)}" + (f"  # {_printable(comment)}" if comment else "")


def _section_and_key(setting: str) -> tuple[str, str]:
    """Split a setting, so that "events.columns.User ID" gives `events` and `columns."User ID"`."""
    parts = setting.split(".", 2)
    depth = min(2 if parts[0] == "modes" else 1, len(parts) - 1)
    return ".".join(parts[:depth]), ".".join(map(_key, parts[depth:]))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else to_toml(name)


def _printable(comment: str) -> str:
    """Remove control characters, which TOML forbids in a comment and the user's data may have."""
    return re.sub(r"[\x00-\x1f\x7f]+", " ", comment)
