"""Where a night's lists go, and putting them there without harming any other file.

A hidden ledger beside the lists has the name and digest of each file that was written. Only a file with such
a digest is ever replaced or removed, so a list in which an advisor has made notes is never lost.
"""

import json
import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage
from idisc_spark.records.run import Owner

from .content import ListDocument
from .formats import RENDERER_BY_SUFFIX

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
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
_WRITER_THREADS = 8

Key = TypeVar("Key")
Result = TypeVar("Result")
Values = tuple[str | None, ...]
"""A student's values in some `--per` columns."""


@dataclass(frozen=True)
class Ledger:
    """What has been written at one `--list` path, and by which job. Release 0.2.0 stored only `files`."""

    files: list[tuple[str, str]] = field(default_factory=list)
    """The name and digest of each file. After a killed run, a name can have two."""
    inherited: list[str] = field(default_factory=list)
    """The names of files that were written for another roster, and so are never removed."""
    owner: Owner | None = None
    last_run: str | None = None
    """A digest of the id of the run that last delivered here."""
    roster_sample: list[int] = field(default_factory=list)
    listed: dict[str, list[str]] = field(default_factory=dict)
    """For the last nights delivered, a digest of each listed student's key, salted with the run's id."""


_LEDGER_JSON = TypeAdapter(Ledger)


class Written(NamedTuple):
    """What became of one list."""

    name: str | None
    """The file that has it, or None if it could not be written."""
    notice: str | None = None
    """What the operator should know, if it did not simply replace the last one."""


class ListFiles:
    """The files that a `--list` path stands for, such as one for each advisor in "lists/{advisor}.xlsx".

    A file's *name* is its path below `root`. The constructor checks the path's suffix, and that each
    placeholder is one of the `per` columns. It reads and writes nothing.
    """

    def __init__(self, path: storage.PathLike, per: Sequence[str]) -> None:
        self.path = os.fspath(path)
        self.ending = posixpath.splitext(self.path)[1].lower()
        if self.ending not in RENDERER_BY_SUFFIX:
            raise IDiscError(f"--list is {self.path}; it must end in {', '.join(RENDERER_BY_SUFFIX)}.")

        per_columns = [normal_name(column) for column in per]
        self.split_by: list[int] = []
        """For each placeholder, the index of its column in `per`."""
        for column in _PLACEHOLDER.findall(self.path):
            if normal_name(column) not in per_columns:
                raise IDiscError(f"--list has {{{column}}} in its path, so it needs --per {column}.")
            self.split_by.append(per_columns.index(normal_name(column)))

        before_first_placeholder = _PLACEHOLDER.split(self.path)[0]
        root_length = before_first_placeholder.rfind("/") + 1
        self._root_as_given = self.path[:root_length]
        self._name_template = self.path[root_length:]
        self.root = storage.absolute(self._root_as_given or ".")
        """The deepest folder whose path has no placeholder."""
        self.id = _digest(self._full_path(self._name_template).encode())[:12]
        """Stands for this path in a run record."""
        # Each template has a separate ledger, so that several jobs can write to one folder.
        self._ledger_name = f".idisc-list-{_digest(self._name_template.encode())[:12]}.json"

    def names(self, recipients: Collection[Values]) -> dict[Values, str]:
        """Name the file of each recipient, who has one value for each placeholder, in the path's order.

        No two recipients share a file, nor two values a folder, even where the file system ignores case.
        """
        spellings = [
            _told_apart({value: _safe_file_name(value) for value in column})
            for column in zip(*recipients, strict=True)
        ]
        stems = {}
        for values in recipients:
            parts = [spelling[value] for spelling, value in zip(spellings, values, strict=True)]
            stems[values] = self._filled(parts)[: -len(self.ending)]
        # In "{a}-{b}.csv", different values can still add up to one name.
        ending = self._name_template[-len(self.ending) :]
        return {values: stem + ending for values, stem in _told_apart(stems).items()}

    def refuse_files_in_the_way(self, names: Iterable[str]) -> None:
        """Refuse a path that has no ledger, and yet has a file with one of these `names`."""
        if self.read_ledger() is None:
            for name in names:
                storage.refuse_other_file(self._root_as_given + name, "a list of this job", lambda _: False)

    def read_ledger(self) -> Ledger | None:
        """Return the ledger, or None if it is missing or damaged."""
        if self._exists(self._ledger_name):
            with suppress(ValueError):
                tree = json.loads(storage.read_bytes(self._full_path(self._ledger_name)))
                return _LEDGER_JSON.validate_python({"files": tree} if isinstance(tree, list) else tree)
        return None

    def write_ledger(self, ledger: Ledger) -> None:
        storage.write_bytes(self._full_path(self._ledger_name), _LEDGER_JSON.dump_json(ledger))

    def has_lists(self, ledger: Ledger) -> bool:
        """Tell whether any file in the ledger is still there."""
        return any(self._exists(name) for name, _ in ledger.files)

    def write(
        self, sheets: dict[str, ListDocument], as_of: str, ledger: Ledger
    ) -> tuple[dict[str, Written], Ledger]:
        """Write each sheet to the file that its key names, and remove earlier lists that have no sheet now.

        Returns what became of each sheet, and the ledger with the files that are now there, for the caller
        to complete and store. A file that cannot be written does not stop the others.
        """
        render = RENDERER_BY_SUFFIX[self.ending]
        contents = _for_each(lambda name: render(sheets[name]), sheets)
        replaceable = {None, _digest(b""), *(digest for _, digest in ledger.files)}
        known_names = {name for name, _ in ledger.files}

        self.remove_partial_files([*known_names, *sheets])
        for name in known_names - {*sheets, *ledger.inherited}:
            if self._current_digest(name) in replaceable:
                with suppress(IDiscError):  # It stays in the ledger, so the next run tries again.
                    storage.remove(self._full_path(name))

        # A run that is killed from here on leaves files of two nights, and the next must know both.
        spares = _for_each(lambda name: self._free_name(name, as_of, sheets), sheets)
        digests = {name: _digest(content) for name, content in contents.items()}
        planned = [(target, digests[name]) for name in sheets for target in (name, spares[name])]
        self.write_ledger(replace(ledger, files=ledger.files + planned))

        def write_one(name: str) -> Written:
            shown = self._root_as_given + name
            notice = None
            with suppress(IDiscError):
                is_free = self._current_digest(name) in replaceable
                if not is_free and name in known_names and storage.is_file(self._full_path(name)):
                    kept_name = self._free_name(name, f"edited before {as_of}", sheets)
                    storage.move(self._full_path(name), self._full_path(kept_name))
                    notice = f"{shown} had been edited, and is kept as {posixpath.basename(kept_name)}."
                if is_free or notice:
                    storage.write_bytes(self._full_path(name), contents[name])
                    return Written(name, notice)
            try:
                storage.write_bytes(self._full_path(spares[name]), contents[name])
            except IDiscError as error:
                return Written(None, str(error))
            spare = posixpath.basename(spares[name])
            return Written(spares[name], f"{shown} is in use or is not iDisc's, so its list is in {spare}.")

        written = _for_each(write_one, sheets)
        new_files = {file.name: digests[name] for name, file in written.items() if file.name}
        others = [entry for entry in ledger.files if entry[0] not in new_files]
        remaining = [(name, digest) for name, digest in others if self._exists(name)]
        return written, replace(ledger, files=[*remaining, *new_files.items()])

    def remove_partial_files(self, names: Iterable[str]) -> None:
        """Remove what a killed run left of these files. A folder that cannot be read is passed over."""
        names_by_folder = defaultdict(set)
        for name in [*names, self._ledger_name]:
            folder, file_name = posixpath.split(self._full_path(name))
            names_by_folder[folder].add(file_name)

        def clear(folder: str) -> None:
            with suppress(IDiscError):
                storage.remove_partial_files(folder, names_by_folder[folder])

        _for_each(clear, names_by_folder)

    def _free_name(self, name: str, remark: str, taken: Collection[str]) -> str:
        """Return a name that no file has, made of `name` and a remark, such as "ada (2026-10-12).xlsx"."""
        stem, ending = posixpath.splitext(name)
        numbers = (f" {number}" if number > 1 else "" for number in count(1))
        choices = (f"{stem} ({_safe_file_name(remark)}){number}{ending}" for number in numbers)
        return next(choice for choice in choices if choice not in taken and not self._exists(choice))

    def _exists(self, name: str) -> bool:
        with suppress(IDiscError):  # In a folder that cannot be read, writing fails too, and is reported.
            return storage.exists(self._full_path(name))
        return False

    def _current_digest(self, name: str) -> str | None:
        """Return the digest of the named file as it is now, or None if it does not exist."""
        try:
            return _digest(storage.read_bytes(self._full_path(name))) if self._exists(name) else None
        except IDiscError:
            return "unreadable"

    def _filled(self, parts: list[str]) -> str:
        """Put each of `parts` for one placeholder of the path below `root`."""
        remaining_parts = iter(parts)
        return _PLACEHOLDER.sub(lambda _: next(remaining_parts), self._name_template)

    def _full_path(self, name: str) -> str:
        return f"{self.root}/{name}"


def _for_each(function: Callable[[str], Result], names: Collection[str]) -> dict[str, Result]:
    """Map each name to the function's result, with several calls at a time, as they wait for the storage."""
    with ThreadPoolExecutor(_WRITER_THREADS) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))


def _told_apart(names: dict[Key, str]) -> dict[Key, str]:
    """Add a digest of its key, as in "005Ab%~1f2e3d4c", to each name that could be taken for another."""
    uses = Counter(map(_folded, names.values()))
    return {
        key: name if uses[_folded(name)] == 1 else f"{name}%~{_digest(json.dumps(key).encode())[:8]}"
        for key, name in names.items()
    }


def _folded(name: str) -> str:
    """Spell a name as do the file systems that ignore case, and how an accent is encoded."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def _safe_file_name(value: str | None) -> str:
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
    digest_suffix = f"%{_digest(encoded)[:16]}"
    # The cut may fall inside a character, whose first bytes are then dropped.
    prefix = encoded[: _MAX_NAME_BYTES - len(digest_suffix)].decode(errors="ignore")
    return prefix + digest_suffix


def _percent_encode(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
