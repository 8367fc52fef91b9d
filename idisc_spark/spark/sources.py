"""Several sources of events as one DataFrame, and each of them again by itself.

The Python interface passes the events as one table, but each source writes its keys and times in its own way,
and so is read apart. Spark's optimizer undoes the union, and scans each source once.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.settings import EVENTS_NAME
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError

from .columns.expressions import quoted
from .columns.values import find_field

# Starts the name of a source's field, in a column that is a struct because the sources' types differ.
_FIELD_PREFIX = "from "
# A key in a stacked column's metadata. Readers note faults there, and a union keeps only its first table's.
_METADATA_BY_SOURCE = "idisc.sources"


def stack_sources(frames: Mapping[str, DataFrame]) -> DataFrame:
    """Put the rows of these sources, given by name, in one table with the further column EVENTS_NAME.

    A column is null in the rows of a source that lacks it. Where the sources give it different types, it
    becomes a struct with a field for each of them, so that no value is converted.
    """
    # By the column's normal name, and then by the source's name.
    fields: defaultdict[str, dict[str, T.StructField]] = defaultdict(dict)
    for name, frame in frames.items():
        for field in frame.schema:
            fields[normal_name(field.name)].setdefault(name, field)
    if EVENTS_NAME in fields:
        raise IDiscError(
            f"The source {min(fields[EVENTS_NAME])} has a column `{EVENTS_NAME}`, which iDisc fills with "
            "each source's `name`. Leave it out, with a `query`, or give the source no name."
        )
    stacked = [
        frame.select(
            F.lit(name).alias(EVENTS_NAME), *(_column_for(name, shared) for shared in fields.values())
        )
        for name, frame in frames.items()
    ]
    return union_of(stacked)


def split_sources(events: DataFrame, names: Sequence[str]) -> list[DataFrame]:
    """Undo `stack_sources`, giving the rows of each of the `names` with that source's own types.

    The last also gets any row that names none of them, so that it can be counted as unreadable.
    """
    name_field = find_field(events, EVENTS_NAME)
    if name_field is None:
        raise IDiscError(
            f"The settings have the sources {', '.join(names)}, but the events have no column "
            f"`{EVENTS_NAME}` that tells them apart. Give the config the same [[events]], or add that column."
        )
    name_of_row = F.coalesce(name_field.column.cast("string"), F.lit(""))
    conditions = [*(name_of_row == name for name in names[:-1]), ~name_of_row.isin(list(names[:-1]))]
    return [
        events.where(condition).select(*(_column_of_source(field, name) for field in events.schema))
        for name, condition in zip(names, conditions, strict=True)
    ]


def union_of(frames: Sequence[DataFrame]) -> DataFrame:
    """Return the rows of all the `frames`, which have the same columns in the same order."""
    return reduce(lambda rows, more: rows.union(more), frames)


def _column_for(source: str, fields: dict[str, T.StructField]) -> Column:
    """Make one column of the stacked table for the rows of `source`. `fields` is that column, by source."""

    def value_from(name: str) -> Column:
        field = fields[name]
        return F.col(quoted(field.name)) if name == source else F.lit(None).cast(field.dataType)

    first_source, first_field = next(iter(fields.items()))
    if len({field.dataType.simpleString() for field in fields.values()}) == 1:
        column = value_from(source if source in fields else first_source)
    else:
        column = F.struct(*(value_from(name).alias(_FIELD_PREFIX + name) for name in fields))
    metadata_by_source = {name: field.metadata for name, field in fields.items()}
    return column.alias(first_field.name, metadata={_METADATA_BY_SOURCE: metadata_by_source})


def _column_of_source(field: T.StructField, source: str) -> Column:
    """Select a column of the stacked table as `source` had it."""
    column = F.col(quoted(field.name))
    inner_names = field.dataType.names if isinstance(field.dataType, T.StructType) else []
    if inner_names and all(name.startswith(_FIELD_PREFIX) for name in inner_names):
        has_it = _FIELD_PREFIX + source in inner_names
        column = column.getField(_FIELD_PREFIX + source) if has_it else F.lit(None).cast("string")
    return column.alias(field.name, metadata=field.metadata.get(_METADATA_BY_SOURCE, {}).get(source, {}))
