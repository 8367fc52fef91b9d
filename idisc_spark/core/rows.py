"""Select and stack the rows of records whose arrays all have one row for each student."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, vstack

Table = TypeVar("Table")


def take_rows(record: Table, rows: np.ndarray | slice) -> Table:
    """Return the dataclass `record` with only `rows` of each array, also in its lists and dataclasses."""

    def take(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value[rows]
        if isinstance(value, csr_array):
            return value[rows, :]
        if isinstance(value, list):
            return [take(item) for item in value]
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{field.name: take(getattr(value, field.name)) for field in fields(value)})
        return value

    return take(record)


def stack_rows(records: Sequence[Table]) -> Table:
    """Return one record with the rows of all `records`. Fields that are no arrays come from the first."""

    def stack(values: Sequence[Any]) -> Any:
        first = values[0]
        if isinstance(first, np.ndarray):
            return np.concatenate(values)
        if isinstance(first, csr_array):
            return csr_array(vstack(values, format="csr"))
        if isinstance(first, list):
            return [stack(items) for items in zip(*values, strict=True)]
        if is_dataclass(first) and not isinstance(first, type):
            names = [field.name for field in fields(first)]
            return replace(
                first, **{name: stack([getattr(value, name) for value in values]) for name in names}
            )
        return first

    return records[0] if len(records) == 1 else stack(records)


def rows_by_group(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the row numbers of each distinct value in `groups`, in the order of the values."""
    if len(groups):
        order = np.argsort(groups, kind="stable")
        sorted_groups = groups[order]
        yield from np.split(order, np.flatnonzero(sorted_groups[1:] != sorted_groups[:-1]) + 1)
