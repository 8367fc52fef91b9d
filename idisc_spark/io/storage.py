"""Reads and writes small files from the driver: on a local disk, a Volume, an object store or HDFS.

Paths are spelt as they are for Spark. A failure is raised as an `IDiscError` with no password in it.
"""

import os
import posixpath
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pyarrow
from pyarrow import fs

from idisc_spark.config.file import Config, load_config
from idisc_spark.config.secrets import redact
from idisc_spark.errors import IDiscError

from .stores import ArrowStore, HadoopStore, Store

PathLike = str | os.PathLike[str]

_URI = re.compile(r"(?P<scheme>[a-z][a-z0-9]+):(?://(?P<host>[^/]*)|(?=/))(?P<path>.*)", re.DOTALL)
# Arrow's name for each of Spark's URI schemes that it has a client for.
_ARROW_SCHEMES = {
    "s3": "s3",
    "s3a": "s3",
    "s3n": "s3",
    "gs": "gs",
    "gcs": "gcs",
    "abfs": "abfs",
    "abfss": "abfss",
    "hdfs": "hdfs",
    "viewfs": "viewfs",
}
# An Azure path is refused with an older pyarrow, which has no client for it.
FIRST_PYARROW_WITH_AZURE = 16
# EMR's file system keeps an empty object with this suffix beside each folder.
_FOLDER_MARKER = "_$folder$"
# A file that is being written. Releases up to 0.2.0 left out its name, and had a second step for lists.
_PARTIAL_FILE = re.compile(r"\.(?:(?P<name>.+)\.(?:[0-9a-f]{8}\.partial|waiting)|[0-9a-f]{32}\.partial)")


def absolute(path: PathLike) -> str:
    """Normalize a path, so that two spellings of the same file or folder compare equal.

    A local path, a `file:` URI and a `dbfs:` URI become absolute paths on this machine.
    Any other URI only loses its trailing slashes.
    """
    text = os.fspath(path)
    uri = _URI.fullmatch(text)
    if uri is None:
        return os.path.realpath(os.path.expanduser(text))
    if uri["scheme"] == "file":
        return os.path.realpath(uri["path"])
    if uri["scheme"] == "dbfs":
        # Databricks mounts Volumes at /Volumes, and the rest of DBFS at /dbfs.
        mount = "" if uri["path"].startswith("/Volumes/") else "/dbfs"
        return posixpath.normpath(mount + uri["path"])
    return text.rstrip("/")


def read_config(path: PathLike, overrides: Iterable[str] = ()) -> Config:
    """Load a config from a local path or a URI, and apply `overrides`, each written as "key=value"."""
    if _URI.fullmatch(os.fspath(path)):
        return load_config(path, overrides, read_bytes(path))
    return load_config(path, overrides, None)


def read_bytes(path: PathLike) -> bytes:
    """Return the whole content of a file."""
    with _open_store(path, "read") as (store, store_path):
        return store.read(store_path)


def read_end(path: PathLike, size: int) -> bytes:
    """Return the last `size` bytes of a file, or all of a shorter one, without fetching the rest."""
    with _open_store(path, "read") as (store, store_path):
        return store.read_end(store_path, size)


def write_bytes(path: PathLike, content: bytes) -> None:
    """Create or replace a file atomically: a reader gets the old content or the new, never a part."""
    with _open_store(path, "write") as (store, store_path):
        _write_atomically(store, store_path, content)


def refuse_other_file(path: PathLike, kind: str, is_ours: Callable[[bytes], object]) -> None:
    """Raise IDiscError unless `path` is new, empty, or an earlier output that `is_ours` knows by its content.

    Call it before replacing a file. `kind` is for the message, such as "an iDisc model".
    """
    if not exists(path):
        return
    if not is_file(path):
        raise IDiscError(f"{path} is not a file. Give the name of a file to write.")
    content = read_bytes(path)
    if content and not is_ours(content):
        raise IDiscError(f"{path} is not {kind}, so it was left alone. Move it, or write somewhere else.")


def move(source: PathLike, target: PathLike) -> None:
    """Rename the file `source` to `target` on the same file system, replacing any file there in one step."""
    with _open_store(target, "write") as (store, target_path):
        store.make_folder(posixpath.dirname(target_path))
        _, source_path = _choose_store(source)
        store.rename(source_path, target_path)


def exists(path: PathLike) -> bool:
    """Return whether there is a file or a folder at `path`."""
    with _open_store(path, "read") as (store, store_path):
        return bool(store.file_type(store_path) != fs.FileType.NotFound)


def is_file(path: PathLike) -> bool:
    """Return whether there is a file, and not a folder, at `path`."""
    with _open_store(path, "read") as (store, store_path):
        return bool(store.file_type(store_path) == fs.FileType.File)


def entries_in(folder: PathLike) -> list[fs.FileInfo]:
    """List the files and subfolders directly in a folder, sorted by name. A missing folder has none."""
    with _open_store(folder, "list") as (store, store_path):
        entries = [entry for entry in store.entries(store_path) if not entry.path.endswith(_FOLDER_MARKER)]
        return sorted(entries, key=lambda entry: entry.path)


def names_in(folder: PathLike) -> list[str]:
    """List the sorted names of the files and subfolders directly in a folder. A missing folder has none."""
    return [entry.base_name for entry in entries_in(folder)]


def remove_partial_files(folder: PathLike, names: Collection[str]) -> None:
    """Remove what `write_bytes` left in a folder when it was killed in writing a file with one of `names`."""
    for entry in names_in(folder):
        partial = _PARTIAL_FILE.fullmatch(entry)
        if partial and (partial["name"] is None or partial["name"] in names):
            remove(f"{folder}/{entry}")


def remove(file: PathLike) -> None:
    """Remove a file, if it is there."""
    with _open_store(file, "remove") as (store, store_path), suppress(FileNotFoundError):
        store.remove_file(store_path)


def discard(folder: PathLike) -> None:
    """Remove a scratch folder and its content. Errors are ignored, as a leftover should not fail a run."""
    with suppress(IDiscError), _open_store(folder, "remove") as (store, store_path):
        store.remove_folder(store_path)
        store.remove_file(store_path + _FOLDER_MARKER)


def require_writable(folder: PathLike) -> None:
    """Raise an error unless a file could be saved in `folder`, which need not exist yet.

    It saves an empty file and removes it, so that a long job fails at its start and not at its end.
    """
    with _open_store(folder, "write in") as (store, store_path):
        trial_name = f".{uuid.uuid4().hex}.trial"
        existing_folder = _nearest_existing_folder(store, store_path)
        needs_new_folder = existing_folder != store_path
        # Making a folder is tried too, but under a temporary name, so that it is safe to remove afterwards.
        trial_folder = posixpath.join(existing_folder, trial_name) if needs_new_folder else existing_folder
        trial_file = posixpath.join(trial_folder, trial_name)
        try:
            _write_atomically(store, trial_file, b"")
            store.remove_file(trial_file)
        finally:
            if needs_new_folder:
                with suppress(OSError):
                    store.remove_folder(trial_folder)


def _nearest_existing_folder(store: Store, folder: str) -> str:
    """Return `folder` if it exists or the store needs no folders, or else its nearest existing ancestor."""
    while store.has_folders and store.file_type(folder) == fs.FileType.NotFound:
        parent = posixpath.dirname(folder)
        if parent == folder:
            break
        folder = parent
    return folder


def _write_atomically(store: Store, path: str, content: bytes) -> None:
    """Write `content` to a temporary file beside `path`, and then rename it. Make the folder if need be."""
    folder, name = posixpath.split(path)
    # Spark and pyarrow both ignore a file whose name starts with a dot.
    temporary_path = posixpath.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
    store.make_folder(folder)
    try:
        store.write(temporary_path, content)
        store.rename(temporary_path, path)
    except BaseException:
        with suppress(OSError):
            store.remove_file(temporary_path)
        raise


@contextmanager
def _open_store(path: PathLike, verb: str) -> Iterator[tuple[Store, str]]:
    """Yield the store that holds `path`, and the path within that store.

    A file system's error inside the `with` block becomes an `IDiscError`: "Cannot <verb> <path>: <cause>".
    """
    try:
        yield _choose_store(path)
    except (OSError, pyarrow.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise IDiscError(redact(f"Cannot {verb} {path}: {cause}. Check the path and its rights.")) from None


def _choose_store(path: PathLike) -> tuple[Store, str]:
    """Return a client for the file system that holds `path`, and the path as that client spells it."""
    absolute_path = absolute(path)
    uri = _URI.fullmatch(absolute_path)
    if uri is None:
        return ArrowStore(fs.LocalFileSystem()), absolute_path
    scheme, host, uri_path = uri.groups(default="")
    _require_client(absolute_path, scheme, host)
    if scheme in ("hdfs", "viewfs") and HadoopStore.is_available():
        return HadoopStore(f"{scheme}://{host}/"), uri_path or "/"
    # Spark takes a URI's path literally, whereas Arrow decodes %-escapes. So the path is encoded for Arrow.
    file_system, store_path = fs.FileSystem.from_uri(f"{_ARROW_SCHEMES[scheme]}://{host}{quote(uri_path)}")
    return ArrowStore(file_system), store_path


def _require_client(uri: str, scheme: str, host: str) -> None:
    """Refuse a URI that the driver has no client for, and advise the user to give its mounted path."""
    remedy = "Give the path at which it is mounted, such as /Volumes/... or dbfs:/mnt/... on Databricks"
    pyarrow_major_version = int(pyarrow.__version__.split(".")[0])
    if host.lower().endswith(".fabric.microsoft.com"):
        cause = "it has no client for OneLake"
        remedy = "Give the path at which the lakehouse is mounted, file:/lakehouse/default/Files/..."
    elif scheme not in _ARROW_SCHEMES:
        cause = f"it has no client for {scheme}://"
    elif scheme.startswith("abfs") and pyarrow_major_version < FIRST_PYARROW_WITH_AZURE:
        cause = f"{scheme}:// needs pyarrow {FIRST_PYARROW_WITH_AZURE}, and this is {pyarrow.__version__}"
    else:
        return
    raise IDiscError(redact(f"The driver cannot use {uri}: {cause}. {remedy}"))
