"""Where a table is, and how to shape it before iDisc sees it."""

from typing import Self

from pydantic import Field, model_validator

from .modes import Value
from .settings import Columns, Section


class Location(Section):
    """A table to read: `path`, `table`, `query`, or a Spark `format` with its `options`."""

    path: Columns = []
    table: str | None = None
    query: str | None = None
    format: str | None = None
    options: dict[str, Value] = Field(default={}, repr=False)
    encoding: str | None = None
    names: list[str] = []

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if sum(map(bool, (self.path, self.table, self.query))) > 1:
            raise ValueError("give only one of `path`, `table` and `query`")
        return self


class Lookup(Location):
    """A second table whose columns are joined on, matching the columns `on`."""

    on: Columns


class Source(Location):
    """Read, join each lookup, add `columns` (name = SQL), then filter by `where`."""

    lookup: list[Lookup] = []
    columns: dict[str, str] = {}
    where: str | None = None
