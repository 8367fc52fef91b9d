"""Where a table is, and how to shape it before iDisc sees it."""

import codecs
from typing import Self

from pydantic import Field, field_validator, model_validator

from .modes import Value
from .settings import Columns, Section


class Table(Section):
    """Where to read a table, and what to do to it. docs/inputs.md describes each key.

    It is read from a `path`, a `table`, a `query` or a Spark `format`. Then `columns` (name = SQL) are added,
    and rows are dropped by `where`, `unique` and `overlap`.
    """

    path: Columns = Field(default_factory=list)
    table: str | None = None
    query: str | None = None
    format: str | None = None
    options: dict[str, Value] = Field(default_factory=dict, repr=False)
    encoding: str | None = None
    names: list[str] = Field(default_factory=list)
    optional: Columns = Field(default_factory=list)
    columns: dict[str, str] = Field(default_factory=dict)
    where: str | None = None
    unique: Columns = Field(default_factory=list)
    overlap: Columns = Field(default_factory=list)

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        """Refuse an unknown encoding, and replace a known one by Python's name for it."""
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f'"{encoding}" is not an encoding; use a name such as "windows-1252"') from None

    @model_validator(mode="after")
    def _check_location(self) -> Self:
        locations = [location for location in (self.path, self.table, self.query) if location]
        if len(locations) > 1:
            raise ValueError("give only one of `path`, `table` and `query`")
        if self.overlap and not self.path:
            raise ValueError("`overlap` is for files; in a table, use `unique`")
        return self


class Lookup(Table):
    """A second table whose columns are joined on, matching the columns `on`."""

    on: Columns = Field(min_length=1)


class Source(Table):
    """A table whose lookups are joined before its `columns` and `where` apply."""

    lookup: list[Lookup] = Field(default_factory=list)
