"""The tables beside the page, as CSV that a spreadsheet can open safely."""

import re
from dataclasses import astuple
from math import nan

import pandas as pd

from idisc_spark.core.grid import MISSING, OTHER
from idisc_spark.core.validate.rates import Rate
from idisc_spark.core.wording import named_values
from idisc_spark.records.findings import Pattern
from idisc_spark.records.model import Record

from . import evidence
from .accuracy import JsonObject
from .behaviours import behaviours, shown_class
from .names import class_name, with_display_names
from .style import format_whole_percent

# A spreadsheet runs a cell that starts like this as a formula. A plain signed number is harmless.
_FORMULA_START = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")

_COLUMN_BY_PATTERN_FIELD = {"name": "pattern", "label": "class"}
# These fields of a pattern come last in its row, and most of them fill several columns.
_TRAILING_PATTERN_FIELDS = (
    "share",
    "activity",
    "reading",
    "named_share",
    "rates",
    "agreement",
    "idle_rate",
    "rate_tally",
    "little_includes_idle",
)
# In the order of the first fields of `Rate`, and of those of `Agreement`.
_RATE_COLUMNS = ("students_{side}", "events_{side}", "rate_{side}", "rate_{side}_low", "rate_{side}_high")
_AGREEMENT_COLUMNS = ("cohorts", "cohorts_above", "cohorts_clearly_above", "cohorts_clearly_below")
# In the order of the fields of `CohortRates`.
_COHORT_RATE_COLUMNS = ("rate_much", "rate_little", "gap_low", "gap_high", "students_much", "students_little")


def pattern_table(record: Record) -> pd.DataFrame:
    """Tabulate the patterns, one a row, in the order of the embedding. What a model lacks is left empty."""
    return pd.DataFrame([_pattern_row(record, pattern) for pattern in with_display_names(record).patterns])


def compact_table(record: Record) -> pd.DataFrame:
    """Tabulate the behaviours as the page orders them, one a row, in a few columns of rounded text."""
    rows = []
    for pattern, copies in behaviours(record):
        label = shown_class(pattern)
        rates = [format_whole_percent(side.rate) for side in evidence.shown_rates(record, pattern).values()]
        more, less, nothing = rates + [""] * (3 - len(rates))
        tally = pattern.rate_tally if pattern.sign_of is not None else None
        holds_in = ""
        if tally:
            holds_in = f"{tally.towards[label]} of {tally.compared}, clearly {tally.clearly_towards[label]}"
        shares, _ = evidence.share_and_activity(record, pattern)
        rows.append(
            {
                "patterns": " ".join(one.name for one in (pattern, *copies)),
                "description": pattern.description,
                "outcome": class_name(record, label),
                "sign": "no" if pattern.sign_of is None else "yes",
                "did_more": more,
                "did_less": less,
                "did_nothing": nothing,
                "holds_in": holds_in,
                "share": f"{shares[label]:.1%}",
                "share_of_others": f"{shares[1 - label]:.1%}",
                "verdict": pattern.verdict,
                "stability": f"{pattern.stability:.2f}",
            }
        )
    return pd.DataFrame(rows)


def rank_table(comparison: JsonObject) -> pd.DataFrame:
    """Tabulate a comparison's evidence for the ranks, with a row for each rank of each level."""
    return pd.DataFrame(comparison["ranks"])


def cohort_table(record: Record) -> pd.DataFrame:
    """Tabulate each pattern's lift and outcome rates, with 95% intervals, in each listed cohort."""
    rows = []
    for column, pattern in enumerate(record.patterns):
        for cohort in record.cohorts:
            lifts = cohort.lifts[column] or (nan, nan, nan)
            rates = cohort.rates[column] if cohort.rates else None
            cells = rates or [nan] * len(_COHORT_RATE_COLUMNS)
            rows.append((pattern.name, cohort.name, cohort.students, *lifts, cohort.counted[column], *cells))
    header = [
        "pattern",
        "cohort",
        "students",
        "lift",
        "lift_low",
        "lift_high",
        "counted",
        *_COHORT_RATE_COLUMNS,
    ]
    return pd.DataFrame(rows, columns=header)


def factor_table(record: Record) -> pd.DataFrame:
    """Tabulate each pattern's weight, and each class's activity in it, at each value of each mode.

    `named` says whether the pattern's description covers the value. The values "(other)" and "(missing)"
    have rows only if some pattern has activity there.
    """
    grid = record.predictor.features.grid
    factors = record.predictor.features.basis.factors  # For each mode, (values, patterns).
    rows = []
    for column, pattern in enumerate(record.patterns):
        mode_vectors = [factor[:, column] for factor in factors]
        is_named = named_values(mode_vectors, grid)  # For each mode, (values,).
        for mode, axis in enumerate(grid.axes):
            for index, value in enumerate(axis.labels):
                activity = record.profiles[mode][:, :, index]  # (classes, patterns)
                if value in (OTHER, MISSING) and not activity.any():
                    continue
                row_key = (pattern.name, pattern.level, pattern.label, axis.name, value)
                rows.append(
                    (*row_key, mode_vectors[mode][index], *activity[:, column], is_named[mode][index])
                )
    header = ["pattern", "level", "class", "mode", "value", "weight", "activity_0", "activity_1", "named"]
    return pd.DataFrame(rows, columns=header)


def to_csv(table: pd.DataFrame) -> bytes:
    """Return a table as the bytes of a CSV file in which a spreadsheet will find no formula."""
    escaped = table.apply(lambda column: column.map(escape_formula))
    return encode_csv(escaped.to_csv(index=False, lineterminator="\r\n"))


def escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Leave any other cell as is."""
    if isinstance(cell, str) and _FORMULA_START.match(cell):
        return f"'{cell}"
    return cell


def encode_csv(text: str) -> bytes:
    """Encode as UTF-8, with a byte order mark only if the text is not plain ASCII.

    Excel misreads UTF-8 without the mark, and some scripts stumble on it.
    """
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _pattern_row(record: Record, pattern: Pattern) -> dict[str, object]:
    """Flatten a pattern's fields into one row of patterns.csv, keyed by column."""
    row: dict[str, object] = {}
    for field, value in vars(pattern).items():
        if field not in _TRAILING_PATTERN_FIELDS:
            row[_COLUMN_BY_PATTERN_FIELD.get(field, field)] = value
    row["share_0"], row["share_1"] = pattern.share
    row["activity_0"], row["activity_1"] = pattern.activity
    row["reading"] = pattern.reading
    row["named_share_0"], row["named_share_1"] = pattern.named_share or (nan, nan)
    for side, rate in zip(("much", "little"), pattern.rates or (None, None), strict=True):
        row |= _rate_cells(side, rate)
    tallies = astuple(pattern.agreement) if pattern.agreement else [nan] * len(_AGREEMENT_COLUMNS)
    row.update(zip(_AGREEMENT_COLUMNS, tallies, strict=True))
    row["sign_of"] = nan if pattern.sign_of is None else pattern.sign_of
    row |= _rate_cells("idle", pattern.idle_rate)
    tally = pattern.rate_tally
    row["cohorts_compared"] = tally.compared if tally else nan
    row["cohorts_towards_0"], row["cohorts_towards_1"] = tally.towards if tally else (nan, nan)
    sides = [*(pattern.rates or (None, None)), pattern.idle_rate]
    for side, rate in zip(("much", "little", "idle"), sides, strict=True):
        row[f"plain_rate_{side}"] = nan if rate is None or rate.plain_rate is None else rate.plain_rate
    row["little_includes_idle"] = evidence.others_include_idle(record, pattern)
    return row


def _rate_cells(side: str, rate: Rate | None) -> dict[str, object]:
    columns = [template.format(side=side) for template in _RATE_COLUMNS]
    return dict(zip(columns, astuple(rate)[: len(columns)] if rate else [nan] * len(columns), strict=True))
