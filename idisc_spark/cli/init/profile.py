"""What each column of a table holds, judged on the driver from a sample."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType

from idisc_spark.config.spelling import normal_name, normal_value
from idisc_spark.spark.columns.expressions import MALFORMED, columns_some_files_lack, leaves
from idisc_spark.spark.columns.time_patterns import reads_as_time

SAMPLE_ROWS = 50_000
# A roster or a lookup is read whole where it can be, so that every sampled event can find its row.
WHOLE_TABLE_ROWS = 500_000
SAMPLE_CELLS = 1_000_000
_TESTED_VALUES = 100
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Profile:
    """The sampled values of one column or nested field."""

    name: str
    sql: str
    """How SQL refers to it."""
    is_nested: bool
    texts: pd.Series
    """One for each row of the sample, null where it is blank."""

    @cached_property
    def values(self) -> pd.Series:
        """`texts` in the one spelling in which keys and categories are compared."""
        return self.texts.map({text: normal_value(text) for text in self.counts.index}).astype(object)

    @cached_property
    def counts(self) -> pd.Series:
        """The number of rows with each text, the commonest first."""
        return self.texts.value_counts()

    @property
    def filled_count(self) -> int:
        """The number of rows that are not blank."""
        return int(self.counts.sum())

    @property
    def distinct_count(self) -> int:
        """The number of different texts."""
        return len(self.counts)

    @property
    def has_no_blanks(self) -> bool:
        """Whether every row of the sample has a value."""
        return self.filled_count == len(self.texts)

    @cached_property
    def kind(self) -> str:
        """What nearly all the values are: "time", "number" or else "text"."""
        is_dotted_date = self.mostly_matches(r"\d+\.\d+\.\d{4}$")
        is_number = self.mostly_matches(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?$") and not is_dotted_date
        # A long id can pass for an epoch, so a number is a time only if it is also named like one.
        if is_number and not self.is_named(r"\w*(?:time|date|start)|at$|ts$|end$"):
            return "number"
        time_count = sum(reads_as_time(text) for text in self._tested_texts)
        if time_count > _NEARLY_ALL * len(self._tested_texts):
            return "time"
        return "number" if is_number else "text"

    def mostly_matches(self, pattern: str) -> bool:
        """Whether nearly all the values start with a match of the regular expression `pattern`."""
        matching = [text for text in self._tested_texts if re.match(pattern, text)]
        return len(matching) > _NEARLY_ALL * len(self._tested_texts)

    def is_named(self, pattern: str) -> bool:
        """Whether `pattern` matches from the start of a word in the name, be it snake or camel case."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()
        return bool(re.search(rf"\b(?:{pattern})", words))

    @cached_property
    def _tested_texts(self) -> list[str]:
        """A few values from all over the sample, on which patterns are tried."""
        stride = self.filled_count // _TESTED_VALUES + 1
        return list(self.texts.dropna().iloc[::stride])


@dataclass(frozen=True)
class Sample:
    """Random rows of a table, kept column by column."""

    columns: list[Profile]
    """Each column and nested field that holds any value."""
    fraction: float
    """The share of the table's rows that it has."""

    @classmethod
    def of(cls, frame: DataFrame, rows: int = SAMPLE_ROWS) -> "Sample":
        """Collect about `rows` random rows of `frame` as text, or fewer if it has many columns.

        The first rows would not do, as they are often a single student's, or a single day's.
        """
        unusable = {MALFORMED, *columns_some_files_lack(frame.schema)}
        fields = [
            leaf
            for leaf in leaves(frame.schema)
            if isinstance(leaf.data_type, AtomicType) and normal_name(leaf.name) not in unusable
        ]
        if MALFORMED in frame.columns:
            frame = frame.where(F.col(MALFORMED).isNull())
        wanted_rows = min(rows, SAMPLE_CELLS / max(len(fields), 1))
        fraction = min(1.0, wanted_rows / max(frame.count(), 1))

        texts = F.array(*(F.expr(f"left(trim(string({field.reference})), 200)") for field in fields))
        json_rows = frame.sample(fraction=fraction, seed=0).select(F.to_json(texts)).collect()
        records = [json.loads(row[0]) for row in json_rows]
        table = pd.DataFrame(records, columns=range(len(fields)), dtype=object)
        table = table.mask(table.isin(["", "-", "NULL", "\\N"]))
        columns = [
            Profile(field.name, field.reference, field.name not in frame.columns, table[index])
            for index, field in enumerate(fields)
        ]
        return cls([column for column in columns if column.filled_count], fraction)

    def find(self, name: str) -> Profile | None:
        """Return the column called `name`, whatever its case and spacing, or None."""
        return next(
            (column for column in self.columns if normal_name(column.name) == normal_name(name)), None
        )


def named_like(columns: list[Profile], *patterns: str) -> list[Profile]:
    """List the columns whose names match any of `patterns`, those that match an earlier one first.

    An empty pattern matches every name, so at the end it keeps all the other columns.
    """
    matches = [column for pattern in patterns for column in columns if column.is_named(pattern)]
    return list(dict.fromkeys(matches))


def joined_values(columns: Iterable[Profile]) -> pd.Series:
    """Join each row's values in these columns into one text, which is null where any of them is blank."""
    first, *others = [column.values for column in columns]
    return first.str.cat(others, sep="\x1f") if others else first
