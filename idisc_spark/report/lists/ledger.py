"""The hidden record, beside the lists, of which files iDisc wrote there and whom they listed."""

import io
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from pydantic import TypeAdapter

from idisc_spark.records.run import Owner


@dataclass(frozen=True)
class Ledger:
    """What has been written at one `--list` path, and by which job. Release 0.2.0 stored only `files`.

    Any advisor may be able to read it, so it must not let them find out who is on another's list.
    """

    files: list[tuple[str, str]] = field(default_factory=list)
    """Each file's name, with each of the digests by which its content is known to be unedited."""
    inherited: list[str] = field(default_factory=list)
    """The names of files that were written by another job, and so are never removed."""
    owner: Owner | None = None
    roster_sample: list[int] = field(default_factory=list)
    """The hashes of some keys on the owner's roster, whatever those students' risk."""
    runs: list[str] = field(default_factory=list)
    """Digests of the ids of the last two runs that delivered here. The last can have died with no record."""
    listed: dict[str, list[str]] = field(default_factory=dict)
    """For the last two nights delivered, a digest of each listed student's key, salted with the run's id."""

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.files}

    def to_json(self) -> bytes:
        return _LEDGER_JSON.dump_json(self)

    @staticmethod
    def from_json(content: bytes) -> "Ledger | None":
        """Read a ledger of any release, or return None if it is damaged."""
        with suppress(ValueError):
            tree = json.loads(content)
            return _LEDGER_JSON.validate_python({"files": tree} if isinstance(tree, list) else tree)
        return None


_LEDGER_JSON = TypeAdapter(Ledger)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def digests_as_written(content: bytes) -> list[str]:
    """Return the digests to note for a new list: that of the file and, in a workbook, that of its sheets."""
    parts = _workbook_parts(content)
    return [digest(content), _digest_of_sheets(parts)] if parts else [digest(content)]


def digest_as_found(content: bytes) -> str:
    """Return the digest that is among those noted for a list unless someone has edited it.

    SharePoint adds its library's properties to every workbook. Were that an edit, each night's would be kept.
    """
    parts = _workbook_parts(content)
    has_properties = any(name.startswith("customXml/") for name in parts)
    return _digest_of_sheets(parts) if has_properties else digest(content)


def _workbook_parts(content: bytes) -> dict[str, bytes]:
    """Unpack a workbook. Any other file, and a damaged one, has no parts."""
    unreadable = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
    with suppress(*unreadable), zipfile.ZipFile(io.BytesIO(content)) as workbook:
        return {name: workbook.read(name) for name in workbook.namelist()}
    return {}


def _digest_of_sheets(parts: dict[str, bytes]) -> str:
    """Digest a workbook's cells, styles and comments, but not its properties or the links to those."""
    names = sorted(name for name in parts if name.startswith("xl/") and not name.endswith((".rels", "/")))
    return digest(b"".join(parts[name] for name in names))
