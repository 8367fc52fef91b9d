"""A fit's first, narrow pass: each category's commonest values, and the histograms for quantiles."""

from collections import defaultdict
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.modes import Bins, Category
from idisc_spark.thresholds import FEWEST_PEOPLE, MAX_VALUES

from .columns.values import normal_form, text_of
from .event_source import EventSource
from .executor.encoding import RowStatus
from .log import Log
from .row_status import with_row_status
from .sources import union_of

# People are counted in fixed-width sums, which Spark aggregates fastest. Each person sets one bit of each of
# these 64-bit masks, chosen by their hash. The fullest mask can have too few bits set, but never too many.
_MASKS = ["mask0", "mask1", "mask2", "mask3"]
_MERGED_COUNTS = ["sum(rows) AS rows", *(f"bit_or({mask}) AS {mask}" for mask in _MASKS)]
# Stands for a mode in the row that counts all the events.
_ALL_EVENTS = -1


class Frequency(NamedTuple):
    """One value of a mode, and how many event rows have it."""

    spelling: str
    """The commonest way in which the value is written."""
    rows: int


class Vocabulary(NamedTuple):
    """The modes' values in the rows that `count_values` counted, which number `rows` in all."""

    values: dict[int, list[Frequency]]
    """By mode, most frequent first. A category's are only those that enough people share."""
    present: dict[int, int]
    """By mode, the rows that have any value."""
    rows: int


def count_values(log: Log, is_studied: Column) -> Vocabulary:
    """Count the values of each category, and of each mode with quantiles, in the used rows of some students.

    `is_studied` says which students, from their roster row. A category's `max_values` is applied in Spark,
    which keeps a million URLs off the driver.
    """
    modes = {
        index: mode
        for index, mode in enumerate(log.settings.modes)
        if isinstance(mode, Category) or (isinstance(mode, Bins) and mode.quantiles)
    }
    spellings = [
        _list_spellings(source, modes, _count_combinations(log, source, modes, is_studied))
        for source in log.sources
    ]
    values = _count_each_value(union_of(spellings))
    people = f"greatest({', '.join(f'bit_count({mask})' for mask in _MASKS)})"
    ranked = values.selectExpr(
        "*", f"value IS NOT NULL AND {people} >= {FEWEST_PEOPLE} AS is_shared"
    ).selectExpr(
        "mode",
        "spelling",
        "rows",
        "is_shared",
        "sum(if(value IS NULL, 0, rows)) OVER (PARTITION BY mode) AS present",
        "row_number() OVER (PARTITION BY mode ORDER BY is_shared DESC, rows DESC, value) AS rank",
    )
    limits = [f"WHEN {_ALL_EVENTS} THEN 1"]
    for index, mode in modes.items():
        if isinstance(mode, Category):
            limits.append(f"WHEN {index} THEN {MAX_VALUES if mode.values else mode.max_values}")
    commonest = ranked.where(f"rank <= CASE mode {' '.join(limits)} ELSE rank END").collect()

    frequencies = defaultdict(list)
    for row in sorted(commonest, key=lambda row: row.rank):
        if row.is_shared or (row.spelling and isinstance(modes.get(row.mode), Bins)):
            frequencies[row.mode].append(Frequency(row.spelling, row.rows))
    present = {row.mode: row.present for row in commonest}
    return Vocabulary(frequencies, present, present.get(_ALL_EVENTS, 0))


def _count_combinations(
    log: Log, source: EventSource, modes: dict[int, Category | Bins], is_studied: Column
) -> DataFrame:
    """Count the rows and people with each combination of the modes' raw values, `_value0` and so on.

    Rows that do not count have `is_counted` false and no values. Filtering them would parse each time twice.
    """
    events = with_row_status(log, source, ["_likely_person", is_studied.alias("_is_studied")])
    is_counted = F.expr(f"_status = {RowStatus.USED} AND _is_studied")
    values = []
    for index, mode in modes.items():
        value = F.col(f"_reading{index}") if isinstance(mode, Category) else _four_digits(f"_reading{index}")
        values.append(F.when(is_counted, value).alias(f"_value{index}"))
    person_bits = [
        F.expr(f"bit_or(shiftleft(1L, int(shiftright(_likely_person, {6 * number}) & 63))) AS {mask}")
        for number, mask in enumerate(_MASKS)
    ]
    return events.groupBy(is_counted.alias("is_counted"), *values).agg(
        F.count("*").alias("rows"), *person_bits
    )


def _list_spellings(
    source: EventSource, modes: dict[int, Category | Bins], combinations: DataFrame
) -> DataFrame:
    """Repeat each of a source's `combinations`, with its counts, once for each `mode` and its `spelling`.

    Text is tidied only here, as there are far fewer combinations than events.
    """
    spellings = {_ALL_EVENTS: F.when(F.col("is_counted"), "")}
    for index, mode in modes.items():
        field = source.modes[index].field._replace(column=F.col(f"_value{index}"))
        spellings[index] = text_of(field) if isinstance(mode, Category) else field.column.cast("string")
    pairs = [
        F.struct(F.lit(index).alias("mode"), text.alias("spelling")) for index, text in spellings.items()
    ]
    return combinations.select(F.inline(F.array(*pairs)), "rows", *_MASKS)


def _count_each_value(spellings: DataFrame) -> DataFrame:
    """Sum the `spellings` by `mode` and normal `value`, and give each value its commonest `spelling`."""
    return (
        spellings.repartition("mode")
        .groupBy("mode", "spelling")
        .agg(*map(F.expr, _MERGED_COUNTS))
        .groupBy("mode", normal_form(F.col("spelling")).alias("value"))
        .agg(F.expr("max(struct(rows, spelling)).spelling AS spelling"), *map(F.expr, _MERGED_COUNTS))
    )


def _four_digits(number: str) -> Column:
    """Round the column `number` to four significant digits.

    Rounded values make a small histogram, whose quantiles do not depend on the order of the rows.
    """
    unit = f"pow(10d, floor(log10(abs({number}))) - 3)"
    rounded = f"rint({number} / {unit}) * {unit}"
    return F.expr(
        f"CASE WHEN abs({number}) BETWEEN 1e-300 AND 1e300 THEN {rounded} WHEN {number} = 0 THEN 0d END"
    )
