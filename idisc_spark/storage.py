"""Small files on a local path, a Volume, an object store or HDFS."""

import os
import uuid

from pyarrow import fs

from .errors import IDiscError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike) -> bytes:
    try:
        system, place = _locate(path)
        with system.open_input_stream(place, compression=None) as stream:
            return bytes(stream.read())
    except (OSError, ValueError) as error:
        raise IDiscError(f"Cannot read {path}: {error}") from None


def write_bytes(path: PathLike, content: bytes) -> None:
    """A reader finds the old content or the new, never a part."""
    try:
        system, place = _locate(path)
        system.create_dir(place.rpartition("/")[0])
        partial = f"{place}.{uuid.uuid4().hex}.partial"
        with system.open_output_stream(partial, compression=None) as stream:
            stream.write(content)
        system.move(partial, place)
    except (OSError, ValueError) as error:
        raise IDiscError(f"Cannot write {path}: {error}") from None


def _locate(path: PathLike) -> tuple[fs.FileSystem, str]:
    text = os.fspath(path)
    return fs.FileSystem.from_uri(text) if "://" in text else (fs.LocalFileSystem(), os.path.abspath(text))
