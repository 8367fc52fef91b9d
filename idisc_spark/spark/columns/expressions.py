"""Finding a table's columns by name, referring to them in SQL, and sampling their first values."""

from collections.abc import Iterator
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructType

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import FIRST_ROWS

# A sampled value is cut to this length. No time or number is longer, and a cell can hold a whole essay.
_MAX_SAMPLED_CHARACTERS = 100

MALFORMED = "_malformed"
"""The column in which a text format keeps each line that could not be parsed."""
LACKING = "idisc.lacking"
"""A key in a column's metadata. It maps the `normal_name` of each field that only some of the files have to
the error message for using that field."""


class Leaf(NamedTuple):
    """A column, or a field nested in one."""

    name: str
    """With dots between its parts, as in context.time."""
    reference: str
    """Quoted for SQL, as in `context`.`time`."""
    data_type: DataType


def quoted(name: str) -> str:
    """Put a name in backticks, so that SQL reads it as one identifier whatever it contains."""
    return "`" + name.replace("`", "``") + "`"


def leaves(schema: StructType) -> Iterator[Leaf]:
    """Yield every column of `schema`. A struct is followed by the fields nested in it, at any depth."""
    for field in schema:
        yield Leaf(field.name, quoted(field.name), field.dataType)
        if isinstance(field.dataType, StructType):
            for nested in leaves(field.dataType):
                reference = f"{quoted(field.name)}.{nested.reference}"
                yield Leaf(f"{field.name}.{nested.name}", reference, nested.data_type)


def columns_some_files_lack(schema: StructType) -> dict[str, str]:
    """Map the `normal_name` of each column that only some files have to the error message for using it."""
    messages: dict[str, str] = {}
    for field in schema:
        messages |= field.metadata.get(LACKING, {})
    return messages


def find_leaf(schema: StructType, name: str) -> Leaf | None:
    """Find the column or nested field called `name`, or return None.

    An exact match is preferred, then one that differs in case, then one that differs in spacing too.
    Raises IDiscError if only some of the table's files have the column.
    """
    candidates = [leaf for leaf in leaves(schema) if normal_name(leaf.name) == normal_name(name)]
    if not candidates:
        return None
    closest = min(candidates, key=lambda leaf: (leaf.name != name, leaf.name.lower() != name.lower()))
    if message := columns_some_files_lack(schema).get(normal_name(closest.name)):
        raise IDiscError(message)
    return closest


def first_values(frame: DataFrame, columns: list[Column], rows: int = FIRST_ROWS) -> list[list[str]]:
    """Collect a list of non-empty values for each of these text columns. This runs a Spark job.

    The values come from the first `rows` rows that are not malformed and have a value in any of the columns.
    """
    if not columns:
        return []
    is_well_formed = F.col(MALFORMED).isNull() if MALFORMED in frame.columns else F.lit(True)
    texts = [F.when(is_well_formed, column).alias(f"text{index}") for index, column in enumerate(columns)]
    sample = frame.select(*texts).dropna(how="all").head(rows)
    return [
        [row[index][:_MAX_SAMPLED_CHARACTERS] for row in sample if row[index]]
        for index in range(len(columns))
    ]
