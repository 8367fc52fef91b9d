"""Where a night's lists go, and putting them there without harming any other file.

A hidden ledger beside the lists has the name and digest of each file that was written. Only a file with such
a digest is ever replaced or removed, so a list in which an advisor has made notes is never lost.
"""

import json
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage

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

Result = TypeVar("Result")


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
        # Each template has a separate ledger, so that several jobs can write to one folder.
        template_digest = _digest(self._name_template.encode())
        self._ledger_path = self._full_path(f".idisc-list-{template_digest[:12]}.json")

    def name(self, values: Sequence[str | None]) -> str:
        """Return the name of the file for one value of each placeholder, in the path's order.

        It depends on these values alone, so an advisor's file keeps its name whoever else is on the roster.
        """
        remaining_values = iter(values)
        return _PLACEHOLDER.sub(lambda _: _safe_file_name(next(remaining_values)), self._name_template)

    def claim(self, names: Collection[str] = ()) -> None:
        """Check that the files can be written, so that a job can fail before it scores anyone.

        It refuses a folder that is not writable, two names that would be one file, and a file in the way.
        `names` are the files that may be written. A path with no placeholder does not need them.
        """
        storage.require_writable(self.root)
        folded_names: set[str] = set()
        for name in names:
            # Some file systems ignore case, and how an accent is encoded.
            folded_name = unicodedata.normalize("NFD", name).casefold()
            if folded_name in folded_names:
                raise IDiscError(
                    f"Two lists would both be {self._root_as_given}{name}. "
                    "Give each placeholder in --list a folder of its own, or use a column of ids."
                )
            folded_names.add(folded_name)
        names_to_write = names if self.split_by else [self._name_template]
        self._refuse_foreign_files(names_to_write, self._read_ledger())

    def write(self, sheets: dict[str, ListDocument]) -> None:
        """Write each sheet to the file that its key names, and remove earlier lists that have no sheet now.

        Every file is staged before any is replaced, so a failure in making one leaves the old lists whole.
        """
        earlier_files = self._read_ledger()
        render = RENDERER_BY_SUFFIX[self.ending]

        def stage(name: str) -> tuple[str, str]:
            content = render(sheets[name])
            storage.write_bytes(self._staging_path(name), content)
            return name, _digest(content)

        def move_in(name: str) -> None:
            storage.move(self._staging_path(name), self._full_path(name))

        try:
            new_files = _map_in_threads(stage, sheets)
            self._refuse_foreign_files(sheets, earlier_files)
            # A run that is killed from here on leaves files of two nights, and the next must know both.
            self._write_ledger(earlier_files + new_files)
            for name, digest in earlier_files:
                if name not in sheets and self._current_digest(name) == digest:
                    storage.remove(self._full_path(name))
            _map_in_threads(move_in, sheets)
        except BaseException:
            for name in sheets:
                with suppress(IDiscError):
                    storage.remove(self._staging_path(name))
            raise
        self._write_ledger(new_files)

    def _refuse_foreign_files(self, names: Iterable[str], ledger: list[tuple[str, str]]) -> None:
        """Raise IDiscError if a named file exists, is not empty, and has no digest in the ledger."""
        replaceable_digests = {digest for _, digest in ledger} | {_digest(b"")}
        for name in names:
            digest = self._current_digest(name)
            if digest is not None and digest not in replaceable_digests:
                raise IDiscError(
                    f"{self._root_as_given}{name} was not written by this --list, or has been edited since, "
                    "so it was left alone. Move it, or write somewhere else."
                )

    def _current_digest(self, name: str) -> str | None:
        """Return the digest of the named file as it is now, or None if it does not exist."""
        path = self._full_path(name)
        return _digest(storage.read_bytes(path)) if storage.exists(path) else None

    def _full_path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def _staging_path(self, name: str) -> str:
        """Return a hidden path beside the named file. There it has that folder's permissions at once."""
        folder, file_name = posixpath.split(self._full_path(name))
        return f"{folder}/.{file_name}.waiting"

    def _read_ledger(self) -> list[tuple[str, str]]:
        """Return the name and digest of each file that an earlier run wrote."""
        if not storage.exists(self._ledger_path):
            return []
        try:
            return [(name, digest) for name, digest in json.loads(storage.read_bytes(self._ledger_path))]
        except (ValueError, TypeError):
            raise IDiscError(f"{self._ledger_path} is damaged. Remove it and the lists beside it.") from None

    def _write_ledger(self, names_and_digests: list[tuple[str, str]]) -> None:
        storage.write_bytes(self._ledger_path, json.dumps(names_and_digests).encode())


def _map_in_threads(function: Callable[[str], Result], names: Iterable[str]) -> list[Result]:
    """Call `function` on each name, several at a time, as much of a call is waiting for the storage."""
    with ThreadPoolExecutor(_WRITER_THREADS) as pool:
        return list(pool.map(function, names))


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
