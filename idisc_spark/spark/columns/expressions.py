"""Columns by their loose names, and a user's SQL over them."""

from collections.abc import Iterator

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructType

from idisc_spark.config.spelling import plain
from idisc_spark.errors import IDiscError

FIRST_ROWS = 1_000
MALFORMED = "_malformed"
"""The column in which a text format keeps each line that could not be parsed."""
LACKING = "idisc.lacking"
"""In a column's metadata: the `plain` names in it that only some files have, each with its refusal."""

Leaf = tuple[str, str, DataType]


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def leaves(schema: StructType) -> Iterator[Leaf]:
    """Each column and nested field: its dotted name, its reference in SQL, and its type."""
    for field in schema:
        yield field.name, quoted(field.name), field.dataType
        if isinstance(field.dataType, StructType):
            for name, reference, kind in leaves(field.dataType):
                yield f"{field.name}.{name}", f"{quoted(field.name)}.{reference}", kind


def lacking(schema: StructType) -> dict[str, str]:
    return {name: why for field in schema for name, why in field.metadata.get(LACKING, {}).items()}


def leaf_named(schema: StructType, name: str) -> Leaf | None:
    """The column of that name or, failing that, one that differs only in case or spacing."""
    candidates = [leaf for leaf in leaves(schema) if plain(leaf[0]) == plain(name)]
    best = min(candidates, key=lambda leaf: (leaf[0] != name, leaf[0].lower() != name.lower()), default=None)
    if best and (why := lacking(schema).get(plain(best[0]))):
        raise IDiscError(why)
    return best


def first_values(frame: DataFrame, columns: list[Column], rows: int = FIRST_ROWS) -> list[list[str]]:
    """Each text column's values, from the first rows that have any."""
    if not columns:
        return []
    whole = F.col(MALFORMED).isNull() if MALFORMED in frame.columns else F.lit(True)
    texts = frame.select(*(F.when(whole, column).alias(f"text{i}") for i, column in enumerate(columns)))
    sample = texts.dropna(how="all").head(rows)
    return [[row[i][:100] for row in sample if row[i]] for i in range(len(columns))]
