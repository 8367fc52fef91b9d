"""The name of each advisor's file, made from roster values that can be any text."""

import json
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

from .ledger import digest

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_NAME_FOR_NO_VALUE = "(none)"
_CHARACTER_TO_ESCAPE = re.compile(
    r'[/\\:*?"<>|]'  # Some file system refuses these.
    r"|%"  # It starts an escape, so two values could otherwise get one name.
    r"|^[.~]"  # These mark a hidden or temporary file.
    r"|^\("  # The value "(none)" must not get the file of students with no value.
    r"|\.$"  # Windows drops it.
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).",  # The first letter of a device's name on Windows.
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 100

Key = TypeVar("Key")
Values = tuple[str | None, ...]
"""A student's values in some `--per` columns."""


def file_names(template: str, recipients: Collection[Values]) -> dict[Values, str]:
    """Name the file of each recipient, who has one value for each placeholder of `template`, in its order.

    No two recipients share a file, nor two values a folder, even where the file system ignores case.
    """
    stem, ending = posixpath.splitext(template)
    spellings = [
        _told_apart({value: safe_file_name(value) for value in column})
        for column in zip(*recipients, strict=True)
    ]
    stems = {
        values: _filled(stem, [spelling[value] for spelling, value in zip(spellings, values, strict=True)])
        for values in recipients
    }
    # In "{a}-{b}.csv", different values can still add up to one name.
    return {values: name + ending for values, name in _told_apart(stems).items()}


def safe_file_name(value: str | None) -> str:
    """Turn a roster value into one part of a path that any file system accepts and does not hide.

    Awkward characters are escaped as in a URL. A long name is cut, and ends in a digest of the whole, so
    different values always give different names.
    """
    if value is None:
        return _NAME_FOR_NO_VALUE
    name = _CHARACTER_TO_ESCAPE.sub(lambda match: _percent_encode(match[0]), value)
    name = "".join(character if character.isprintable() else _percent_encode(character) for character in name)
    encoded = name.encode()
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    digest_suffix = f"%{digest(encoded)[:16]}"
    # The cut may fall inside a character, whose first bytes are then dropped.
    prefix = encoded[: _MAX_NAME_BYTES - len(digest_suffix)].decode(errors="ignore")
    return prefix + digest_suffix


def _percent_encode(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def _filled(template: str, parts: Sequence[str]) -> str:
    """Put each of `parts` for one placeholder."""
    remaining_parts = iter(parts)
    return PLACEHOLDER.sub(lambda _: next(remaining_parts), template)


def _told_apart(names: dict[Key, str]) -> dict[Key, str]:
    """Add a digest of its key, as in "005Ab%~1f2e3d4c", to each name that could be taken for another."""
    uses = Counter(map(_folded, names.values()))
    return {
        key: name if uses[_folded(name)] == 1 else f"{name}%~{digest(json.dumps(key).encode())[:8]}"
        for key, name in names.items()
    }


def _folded(name: str) -> str:
    """Spell a name as do the file systems that ignore case, and how an accent is encoded."""
    return unicodedata.normalize("NFD", name.upper().casefold())
