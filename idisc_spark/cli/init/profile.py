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

from idisc_spark.config.spelling import normal_value
from idisc_spark.spark.columns.expressions import MALFORMED, columns_some_files_lack, leaves, plain
from idisc_spark.spark.columns.time_patterns import reads_as_time

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 1_000_000
_JUDGED_VALUES = 100


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    sql: str
    is_nested: bool
    texts: pd.Series
    """One for each row of the sample, null where it is blank."""

    @cached_property
    def values(self) -> pd.Series:
        """The texts in one spelling, as keys and categories are compared."""
        return self.texts.map({text: normal_value(text) for text in self.counts.index}).astype(object)

    @cached_property
    def counts(self) -> pd.Series:
        return self.texts.value_counts()

    @property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @cached_property
    def kind(self) -> str:
        is_number = self.mostly(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?$") and not self.mostly(r"\d+\.\d+\.\d{4}$")
        # A long id can pass for an epoch, so a number must also be named like a time.
        if is_number and not self.is_named(r"\w*(?:time|date|start)|at$|ts$|end$"):
            return "number"
        times = sum(map(reads_as_time, self._judged))
        return "time" if times > 0.9 * len(self._judged) else "number" if is_number else "text"

    def mostly(self, pattern: str) -> bool:
        return sum(bool(re.match(pattern, text)) for text in self._judged) > 0.9 * len(self._judged)

    def is_named(self, pattern: str) -> bool:
        """Whether `pattern` matches from the start of a word in the name, be it snake or camel case."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()
        return bool(re.search(rf"\b(?:{pattern})", words))

    @cached_property
    def _judged(self) -> list[str]:
        return list(self.texts.dropna().iloc[:: self.filled // _JUDGED_VALUES + 1])


@dataclass(frozen=True)
class Sample:
    columns: list[Profile]
    """Each column and nested field that holds any value."""
    fraction: float
    """The share of the table's rows that it has."""

    @classmethod
    def of(cls, frame: DataFrame, rows: int = SAMPLE_ROWS) -> "Sample":
        """Rows from all over the table: the first ones are often a single student's, or a single day's."""
        unusable = {MALFORMED, *columns_some_files_lack(frame.schema)}
        fields = [
            (name, sql)
            for name, sql, kind in leaves(frame.schema)
            if isinstance(kind, AtomicType) and plain(name) not in unusable
        ]
        frame = frame.where(F.col(MALFORMED).isNull()) if MALFORMED in frame.columns else frame
        fraction = min(1.0, min(rows, SAMPLE_CELLS / max(len(fields), 1)) / max(frame.count(), 1))
        texts = F.array(*(F.expr(f"left(trim(string({sql})), 200)") for _, sql in fields))
        found = frame.sample(fraction=fraction, seed=0).select(F.to_json(texts)).collect()
        table = pd.DataFrame([json.loads(row[0]) for row in found], columns=range(len(fields)), dtype=object)
        table = table.mask(table.isin(["", "-", "NULL", "\\N"]))
        columns = [
            Profile(name, sql, name not in frame.columns, table[i]) for i, (name, sql) in enumerate(fields)
        ]
        return cls([column for column in columns if column.filled], fraction)

    def find(self, name: str) -> Profile | None:
        return next((column for column in self.columns if plain(column.name) == plain(name)), None)


def named(profiles: Iterable[Profile], *patterns: str) -> list[Profile]:
    """The columns named like any of `patterns`, those that match an earlier one first."""
    candidates = list(profiles)
    return list(dict.fromkeys(p for pattern in patterns for p in candidates if p.is_named(pattern)))


def together(columns: Iterable[Profile]) -> pd.Series:
    """Each row's values in these columns as one text, null where any is blank."""
    first, *others = (column.values for column in columns)
    return first.str.cat(others, sep="\x1f") if others else first
