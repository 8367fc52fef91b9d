"""A user's SQL, made to mean on text columns what it would mean on typed ones.

Left to itself, Spark compares the text "0.5" with 0 by cutting it to an integer (or throws, in ANSI
mode), and finds "10" smaller than "9". sqlglot only says where each column stands and how it is used.
The rest of the SQL reaches Spark exactly as it was written.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, NumericType, StringType, TimestampType
from sqlglot import exp

from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import MIN_DATE_SHARE_IN_SUM

from .expressions import Leaf, find_leaf, first_values
from .numbers import infer_decimal_mark, with_decimal_point
from .parsing import SPARK_DIALECT, name_parts, parse_sql

# Unlike a double, this keeps long ids apart.
_EXACT_NUMBER = "DECIMAL(38, 12)"
# Where Spark will cast the text itself, it only needs the text to have a decimal point.
_CAST_BY_SPARK = "STRING"
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
_COMPARISONS = (*_ORDERINGS, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.Between, exp.In)
_CHOICES = (exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
_MATH_FUNCTIONS = (
    exp.Round,
    exp.Floor,
    exp.Ceil,
    exp.Abs,
    exp.Ln,
    exp.Log,
    exp.Sqrt,
    exp.Pow,
    exp.Exp,
    exp.Sign,
)

# Such as 2026-09-07, 7/9/26 or 7 Sep.
_STARTS_LIKE_A_DATE = r"\s*\d+([-/.])\w{1,2}\1\d+\b|\s*\d+[- ][A-Za-z]{3}"
_STARTS_WITH_A_YEAR = r"\s*\d{4}\D"
_TIME_OTHER_THAN_MIDNIGHT = r"[ T](?!0+:0+(?::0+)?$)\d+:"


class ResolvedSql(NamedTuple):
    """A user's SQL in which every column has its exact name, and text is cast where it must be."""

    sql: str
    timestamp_columns: set[str]
    """The columns of type TIMESTAMP that `sql` uses, spelt as they are there."""


@dataclass(frozen=True, eq=False)
class _ColumnUse:
    """One mention of a table's column in the SQL. `sql[start:end]` is its name as the user wrote it."""

    node: exp.Expr
    leaf: Leaf
    start: int
    end: int


def resolve_columns(frame: DataFrame, sql: str) -> ResolvedSql:
    """Give each column in `sql` its exact name in `frame`, and cast text that is used as a number or date.

    If there is anything to cast, a Spark job reads the first values, to learn each column's decimal mark.
    SQL that cannot be parsed is returned as it is, for Spark to run or refuse.
    """
    tree = parse_sql(sql)
    if tree is None:
        return ResolvedSql(sql, set())
    matches = [_match_column(frame, column) for column in tree.find_all(exp.Column)]
    uses = [use for use in matches if use is not None]
    ordered_pairs = _ordered_text_pairs(uses)

    replacements = {use: use.leaf.reference for use in uses}
    replacements |= _write_casts(frame, _choose_cast_types(frame, uses, ordered_pairs))
    for left, right in ordered_pairs:
        # `a < b` becomes `coalesce(number(a) < number(b), a < b)`, so text such as ISO dates still compares.
        operator = sql[left.end : right.start]
        text_comparison = f"{left.leaf.reference} {operator} {right.leaf.reference}"
        replacements[left] = f"coalesce({replacements[left]}"
        replacements[right] = f"{replacements[right]}, {text_comparison})"

    # From right to left, so that an edit does not move the positions of those still to come.
    for use in sorted(uses, key=lambda use: use.start, reverse=True):
        sql = sql[: use.start] + replacements[use] + sql[use.end :]
    timestamp_columns = {use.leaf.reference for use in uses if isinstance(use.leaf.data_type, TimestampType)}
    return ResolvedSql(sql, timestamp_columns)


def spark_type_of(frame: DataFrame, sql: str) -> DataType | None:
    """Ask Spark for the type of a SQL expression over `frame`. None if it is not valid by itself."""
    with suppress(PySparkException):
        return frame.select(F.expr(sql)).schema[0].dataType
    return None


def _match_column(frame: DataFrame, column: exp.Column) -> _ColumnUse | None:
    """Match a name in the SQL to a column of `frame`. None if there is none, or the name is in a subquery.

    The longest start of a dotted name that matches is taken: in `my_map.key`, only `my_map` is a column.
    """
    parts = name_parts(column)
    has_positions = all("start" in part.meta for part in parts)
    if column.find_ancestor(exp.Select) or not has_positions:
        return None
    for length in range(len(parts), 0, -1):
        matched_parts = parts[:length]
        leaf = find_leaf(frame.schema, ".".join(part.name for part in matched_parts))
        if leaf is None:
            continue
        whole_name = parts[-1].parent if length == len(parts) else None
        start = matched_parts[0].meta["start"]
        end = matched_parts[-1].meta["end"] + 1
        return _ColumnUse(whole_name or parts[0], leaf, start, end)
    return None


def _ordered_text_pairs(uses: list[_ColumnUse]) -> list[tuple[_ColumnUse, _ColumnUse]]:
    """Find the left and right sides of each <, <=, > or >= that stands between two text columns."""
    # By identity, because sqlglot counts two mentions of one name as equal nodes.
    text_uses = {id(use.node): use for use in uses if isinstance(use.leaf.data_type, StringType)}
    pairs = []
    for left in text_uses.values():
        operation = left.node.parent
        if isinstance(operation, _ORDERINGS) and operation.this is left.node:
            right = text_uses.get(id(operation.expression))
            if right is not None:
                pairs.append((left, right))
    return pairs


def _choose_cast_types(
    frame: DataFrame, uses: list[_ColumnUse], ordered_pairs: list[tuple[_ColumnUse, _ColumnUse]]
) -> dict[_ColumnUse, str]:
    """Map each mention of a text column that is used as a number to the SQL type in which to read it."""
    paired = {use for pair in ordered_pairs for use in pair}
    cast_types = {}
    for use in uses:
        if use in paired:
            cast_types[use] = _EXACT_NUMBER
        elif isinstance(use.leaf.data_type, StringType):
            cast_type = _cast_type_for(frame, use.node, uses)
            if cast_type:
                cast_types[use] = cast_type
    return cast_types


def _cast_type_for(frame: DataFrame, text_column: exp.Expr, uses: list[_ColumnUse]) -> str | None:
    """Return the SQL type in which to read a text column, judging by what is done to it. None leaves it text.

    Arithmetic always needs a number. A comparison, a CASE or a choice such as `coalesce` needs one only if
    another of its operands is a number. `uses` are all the columns in the same SQL.
    """
    operation = _operation_on(text_column)
    if operation is None:
        return None
    other_operands = [
        operand for operand in operation.iter_expressions() if operand.unnest() is not text_column
    ]

    def has_number(operands: list[exp.Expr]) -> bool:
        return any(_is_number(frame, operand, uses) for operand in operands)

    if isinstance(operation, exp.Mod | exp.IntDiv):
        return _EXACT_NUMBER
    if isinstance(operation, _ARITHMETIC):
        has_interval = any(operand.find(exp.Interval) for operand in other_operands)
        return None if has_interval else "DOUBLE"
    if isinstance(operation, _MATH_FUNCTIONS):
        return _CAST_BY_SPARK
    if isinstance(operation, exp.Cast) and operation.to.is_type(*exp.DataType.NUMERIC_TYPES):
        return _CAST_BY_SPARK
    if isinstance(operation, exp.Case) and operation.this and operation.this.unnest() is text_column:
        when_values = [branch.this for branch in operation.args["ifs"]]
        return _EXACT_NUMBER if has_number(when_values) else None
    if isinstance(operation, _COMPARISONS) and has_number(other_operands):
        return _EXACT_NUMBER
    if isinstance(operation, _CHOICES) and has_number(other_operands):
        return "DOUBLE"
    return None


def _operation_on(operand: exp.Expr) -> exp.Expr | None:
    """Return the operator or function that takes `operand`, looking through any parentheses around it."""
    while isinstance(operand.parent, exp.Paren):
        operand = operand.parent
    return operand.parent


def _is_number(frame: DataFrame, operand: exp.Expr, uses: list[_ColumnUse]) -> bool:
    """Whether part of the SQL is numeric. Spark is asked, unless it is a literal or one of `uses`."""
    operand = operand.unnest()
    for use in uses:
        if use.node is operand:
            return isinstance(use.leaf.data_type, NumericType)
    if isinstance(operand, exp.Literal):
        return operand.is_number

    def with_exact_name(node: exp.Expr) -> exp.Expr:
        use = _match_column(frame, node) if isinstance(node, exp.Column) else None
        return exp.Var(this=use.leaf.reference) if use else node

    operand_sql = operand.transform(with_exact_name).sql(SPARK_DIALECT)
    return isinstance(spark_type_of(frame, operand_sql), NumericType)


def _write_casts(frame: DataFrame, cast_types: dict[_ColumnUse, str]) -> dict[_ColumnUse, str]:
    """Write the SQL that casts each of these text columns to its type, or to a date if it is one in a sum.

    A Spark job reads the columns' first values, which show their decimal marks and whether they are dates.
    """
    samples = first_values(frame, [F.col(use.leaf.reference) for use in cast_types])
    casts = {}
    for (use, cast_type), values in zip(cast_types.items(), samples, strict=True):
        column = use.leaf.reference
        is_in_a_sum = isinstance(_operation_on(use.node), exp.Add | exp.Sub)
        date_cast = _write_date_cast(column, values) if is_in_a_sum else None
        number = with_decimal_point(column, infer_decimal_mark(values))
        casts[use] = date_cast or f"try_cast({number} AS {cast_type})"
    return casts


def _write_date_cast(column: str, values: list[str]) -> str | None:
    """Write SQL that casts a text column to DATE, or to TIMESTAMP if its `values` have times of day.

    Returns None if most of the values are not dates. Raises IDiscError if they are dates that do not start
    with the year, which Spark's cast cannot read.
    """
    dates = [value for value in values if re.match(_STARTS_LIKE_A_DATE, value)]
    if len(dates) <= MIN_DATE_SHARE_IN_SUM * len(values):
        return None
    if not re.match(_STARTS_WITH_A_YEAR, dates[0]):
        raise IDiscError(
            f'{column} holds dates such as "{dates[0]}", which SQL cannot add to or subtract. '
            f"Give their form, as in to_date({column}, 'd/M/y') + 1."
        )
    if any(re.search(_TIME_OTHER_THAN_MIDNIGHT, date) for date in dates):
        return f"try_cast(replace({column}, '/', '-') AS TIMESTAMP)"
    return f"try_cast(translate({column}, '/.', '--') AS DATE)"
