"""A command's output files. A path that cannot take one is refused before Spark starts."""

import json
import os
import posixpath
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

from idisc_spark.config.file import Config
from idisc_spark.config.secrets import expand_variables, redact
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage


def refuse_input(path: str, config: Config) -> None:
    """Raise IDiscError if the output `path` is one of the config's input paths, holds one, or lies in one.

    An input path may be a glob. An output that matches it would be read as data by the next run.
    """
    output_parts = storage.absolute(path).split("/")
    for role, source in _source_paths(config):
        source_parts = storage.absolute(source).split("/")
        shared_parts_match = all(map(fnmatchcase, output_parts, source_parts))
        is_in_the_source = shared_parts_match and len(output_parts) >= len(source_parts)
        holds_the_source = output_parts == source_parts[: len(output_parts)]
        if is_in_the_source or holds_the_source:
            raise IDiscError(f"{path} overlaps the input `{role}`, {source}. Write somewhere else.")


def claim_file(path: str, config: Config, kind: str, is_ours: Callable[[bytes], object]) -> None:
    """Raise IDiscError unless a command can write the file `path` without destroying anything else.

    It must be writable, apart from the inputs, and new, empty, or an earlier output of the same kind, which
    `is_ours` tells from its content. `kind` is for the message, such as "an iDisc model".
    """
    refuse_input(path, config)
    storage.refuse_other_file(path, kind, is_ours)
    storage.require_writable(posixpath.dirname(storage.absolute(path)))


def claim_evaluation(path: str, config: Config) -> None:
    """Raise IDiscError unless `path` can be written, and is new, empty or an earlier evaluation."""
    kinds = is_json_with_keys("overall_at", "splits"), is_json_with_keys("by_night", "impact")
    claim_file(path, config, "an iDisc evaluation", lambda content: any(kind(content) for kind in kinds))


def is_json_with_keys(*keys: str) -> Callable[[bytes], bool]:
    """Make a test of whether a file's content is a JSON object that has all of `keys`."""

    def has_keys(content: bytes) -> bool:
        try:
            tree = json.loads(content)
        except ValueError:
            return False
        return isinstance(tree, dict) and all(key in tree for key in keys)

    return has_keys


def roster_source(config: Config) -> str:
    """Return a digest of where the config reads its roster, and of which rows it keeps."""
    students = config.students
    in_a_database = [students.options.get(name) for name in ("url", "dbtable", "query")]
    parts = [*students.path, students.table, students.query, students.where, *in_a_database]
    text = "\n".join(redact(os.path.expandvars(str(part))) for part in parts)
    return sha256(text.encode()).hexdigest()[:12]


def _source_paths(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each path that the config reads, lookups included, after its section's name."""
    sources = [("events", source) for source in config.event_sources]
    for role, source in [*sources, ("students", config.students), ("contacts", config.contacts)]:
        for table in (source, *source.lookup) if source else ():
            for path in table.path:
                yield role, expand_variables(path, f"{role}.path")


def write_json(path: str, content: Any) -> None:
    """Write `content` to a path or URI as indented JSON in UTF-8. NaN is an error, as JSON has none."""
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    storage.write_bytes(path, text.encode())
