"""Where a night's lists go, and putting them there without harming any other file.

Only a file whose digest is in the ledger is ever replaced or removed, so a list in which an advisor has made
notes is never lost. Nor does it hold up tonight's list: it is renamed or, failing that, written beside.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeVar

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage

from .content import ListDocument
from .file_names import PLACEHOLDER, Values, file_names, safe_file_name
from .formats import RENDERER_BY_SUFFIX
from .ledger import Ledger, digest, digest_as_found, digests_as_written

_WRITER_THREADS = 8

Result = TypeVar("Result")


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
        for column in PLACEHOLDER.findall(self.path):
            if normal_name(column) not in per_columns:
                raise IDiscError(f"--list has {{{column}}} in its path, so it needs --per {column}.")
            self.split_by.append(per_columns.index(normal_name(column)))

        before_first_placeholder = PLACEHOLDER.split(self.path)[0]
        root_length = before_first_placeholder.rfind("/") + 1
        self._root_as_given = self.path[:root_length]
        self._name_template = self.path[root_length:]
        self.root = storage.absolute(self._root_as_given or ".")
        """The deepest folder whose path has no placeholder."""
        self.id = digest(self._full_path(self._name_template).encode())[:12]
        """Stands for this path in a run record."""
        # Each template has a separate ledger, so that several jobs can write to one folder.
        self._ledger_name = f".idisc-list-{digest(self._name_template.encode())[:12]}.json"

    def names(self, recipients: Collection[Values]) -> dict[Values, str]:
        """Name the file of each recipient, who has one value for each placeholder, in the path's order."""
        return file_names(self._name_template, recipients)

    def refuse_files_in_the_way(self, names: Iterable[str]) -> None:
        """Refuse a path that has no ledger, and yet has a file with one of these `names`."""
        if self.read_ledger() is None:
            for name in names:
                storage.refuse_other_file(self._root_as_given + name, "a list of this job", lambda _: False)

    def read_ledger(self) -> Ledger | None:
        """Return the ledger, or None if it is missing or damaged."""
        if not self._exists(self._ledger_name):
            return None
        return Ledger.from_json(storage.read_bytes(self._full_path(self._ledger_name)))

    def write_ledger(self, ledger: Ledger) -> None:
        storage.write_bytes(self._full_path(self._ledger_name), ledger.to_json())

    def has_lists(self, ledger: Ledger) -> bool:
        """Tell whether any file in the ledger is still there."""
        return any(map(self._exists, ledger.names))

    def write(
        self, sheets: dict[str, ListDocument], as_of: str, ledger: Ledger
    ) -> tuple[dict[str, Written], Ledger]:
        """Write each sheet to the file that its key names, and remove earlier lists that have no sheet now.

        Returns what became of each sheet, and the ledger with the files that are now there, for the caller
        to complete and store. A file that cannot be written does not stop the others.
        """
        render = RENDERER_BY_SUFFIX[self.ending]
        contents = _for_each(lambda name: render(sheets[name]), sheets)
        digests = {name: digests_as_written(content) for name, content in contents.items()}
        earlier_names = ledger.names
        unedited = {digest(b""), *(noted for _, noted in ledger.files)}

        self.remove_partial_files([*earlier_names, *sheets])
        for name in earlier_names - {*sheets, *ledger.inherited}:
            with suppress(IDiscError):  # It then stays in the ledger, so the next run tries again.
                if self._is_replaceable(name, unedited):
                    storage.remove(self._full_path(name))

        # A run that is killed from here on leaves files of two nights, and the next must know both.
        spares = _for_each(lambda name: self._free_name(name, as_of, sheets), sheets)
        planned = [(file, new) for name in sheets for file in (name, spares[name]) for new in digests[name]]
        self.write_ledger(replace(ledger, files=ledger.files + planned))

        def write_one(name: str) -> Written:
            with suppress(IDiscError):
                if self._is_replaceable(name, unedited):
                    storage.write_bytes(self._full_path(name), contents[name])
                    return Written(name)
                if name in earlier_names:
                    kept_name = self._free_name(name, f"edited before {as_of}", sheets)
                    return self._write_after_renaming(name, kept_name, contents[name])
            return self._write_beside(name, spares[name], contents[name])

        written = _for_each(write_one, sheets)
        new_files = {file.name: digests[name] for name, file in written.items() if file.name}
        remaining = set(filter(self._exists, earlier_names - new_files.keys()))
        files = [entry for entry in ledger.files if entry[0] in remaining]
        files += [(name, new) for name in new_files for new in new_files[name]]
        return written, replace(ledger, files=files)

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

    def _write_after_renaming(self, name: str, kept_name: str, content: bytes) -> Written:
        """Keep an edited list under `kept_name`, and write tonight's where the advisor will look for it."""
        storage.move(self._full_path(name), self._full_path(kept_name))
        storage.write_bytes(self._full_path(name), content)
        kept = posixpath.basename(kept_name)
        return Written(name, f"{self._root_as_given}{name} had been edited, and is kept as {kept}.")

    def _write_beside(self, name: str, spare_name: str, content: bytes) -> Written:
        """Write a list under `spare_name`, as the file `name` cannot or may not be replaced."""
        try:
            storage.write_bytes(self._full_path(spare_name), content)
        except IDiscError as error:
            return Written(None, str(error))
        path, spare = self._root_as_given + name, posixpath.basename(spare_name)
        return Written(spare_name, f"{path} is in use or is not iDisc's, so its list is in {spare}.")

    def _is_replaceable(self, name: str, unedited: Collection[str]) -> bool:
        """Tell whether the named file is absent, or has one of the `unedited` digests."""
        path = self._full_path(name)
        return not storage.exists(path) or digest_as_found(storage.read_bytes(path)) in unedited

    def _free_name(self, name: str, remark: str, taken: Collection[str]) -> str:
        """Return a name that no file has, made of `name` and a remark, such as "ada (2026-10-12).xlsx"."""
        stem, ending = posixpath.splitext(name)
        numbers = (f" {number}" if number > 1 else "" for number in count(1))
        choices = (f"{stem} ({safe_file_name(remark)}){number}{ending}" for number in numbers)
        return next(choice for choice in choices if choice not in taken and not self._exists(choice))

    def _exists(self, name: str) -> bool:
        with suppress(IDiscError):  # In a folder that cannot be read, writing fails too, and is reported.
            return storage.exists(self._full_path(name))
        return False

    def _full_path(self, name: str) -> str:
        return f"{self.root}/{name}"


def _for_each(function: Callable[[str], Result], names: Collection[str]) -> dict[str, Result]:
    """Map each name to the function's result, with several calls at a time, as they wait for the storage."""
    with ThreadPoolExecutor(_WRITER_THREADS) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))
