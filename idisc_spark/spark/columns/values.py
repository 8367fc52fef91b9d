"""A user's columns as keys, categories, numbers and instants, whatever their Spark types."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.config.clock import Clock
from idisc_spark.config.modes import DAY
from idisc_spark.config.settings import TableSettings
from idisc_spark.config.spelling import BLANKS, TRUTHS, WHOLE_NUMBER
from idisc_spark.errors import IDiscError, suggest_nearest

from .expressions import MALFORMED, find_leaf, leaves
from .numbers import parse_number
from .times import numeric_time, parse_time

_UNIT_SEPARATOR = "\x1f"
# What R, SQL dumps, OULAD and the like write where there is no value, in lower case.
_WORDS_FOR_NO_VALUE = ("na", "n/a", "nan", "null", "\\n", "?", "-")
# A whole number under this size is safe to cast to DECIMAL(38, 0).
_MAX_WHOLE_NUMBER = 1e30


class Field(NamedTuple):
    """A column or expression, with its type and the name by which messages call it."""

    column: Column
    kind: T.DataType
    name: str

    @property
    def is_text(self) -> bool:
        """Whether its Spark type is STRING."""
        return isinstance(self.kind, T.StringType)


def find_field(frame: DataFrame, name: str) -> Field | None:
    """Find the column called `name` or, failing that, one that differs only in case or spacing; else None."""
    leaf = find_leaf(frame.schema, name)
    if leaf is None:
        return None
    return Field(F.col(leaf.reference), leaf.data_type, leaf.name)


def require_field(frame: DataFrame, name: str, setting: str, table: str) -> Field:
    """Find a column as `find` does, or raise an IDiscError that offers the nearest name.

    The last two are for the message. `setting` is what named the column: a key of the config, or a phrase.
    `table` is what to call `frame`.
    """
    field = find_field(frame, name)
    if field is not None:
        return field
    valid_names = [leaf.name for leaf in leaves(frame.schema) if leaf.name != MALFORMED]
    is_a_phrase = " " in setting
    subject = setting[0].upper() + setting[1:] if is_a_phrase else f"`{setting}`"
    raise IDiscError(
        f"{subject} names `{name}`, which is not a column of {table}. {suggest_nearest(name, valid_names)}"
    )


def text_of(field: Field) -> Column:
    """Read a field of any type as trimmed text, which is null where it is blank.

    7.0 and "7.0" become "7", because spreadsheets and pandas turn whole numbers into floats.
    """
    column = field.column
    if isinstance(field.kind, T.IntegralType):
        return column.cast("string")
    if isinstance(field.kind, T.FractionalType):
        # By way of a decimal: cast straight to text, a double above ten million is written with an exponent.
        as_decimal = F.when(column % 1 == 0, column.cast("decimal(38,0)"))
        whole_number = F.when(F.abs(column) < _MAX_WHOLE_NUMBER, as_decimal).cast("string")
        other_number = F.when(~F.isnan(column), column.cast("string"))
        return F.coalesce(whole_number, other_number)
    text = F.btrim(column.cast("string"), F.lit(BLANKS))
    without_point_zero = F.regexp_replace(text, WHOLE_NUMBER, "$1")
    # `contains` spares most rows the regular expression.
    return F.when(text.contains(".0"), without_point_zero).when(text != "", text)


def normal_form(text: Column) -> Column:
    """Respell the result of `text_of` for comparing: in lower case, with "true" as "1" and "false" as "0".

    `config.spelling.normal_value` does the same to the categories and labels in a config.
    """
    lower = F.lower(text)
    truths_as_digits = [F.when(lower == word, digit) for word, digit in TRUTHS.items()]
    return F.coalesce(*truths_as_digits, lower)


def text_array(texts: list[str]) -> Column:
    """Make a constant array of `texts`.

    Each literal costs a call to the JVM, so where it can, this sends one joined text for Spark to split.
    """
    if not texts or any(_UNIT_SEPARATOR in text for text in texts):
        return F.array(*map(F.lit, texts)).cast("array<string>")
    return F.split(F.lit(_UNIT_SEPARATOR.join(texts)), _UNIT_SEPARATOR)


def number_of(field: Field, table: TableSettings) -> Column:
    """Read a field as a double, which is null where it is NaN or cannot be read.

    Text is read with the decimal mark that `table` has for it. A type such as DATE raises IDiscError.
    """
    if field.is_text:
        return parse_number(field.column, table.decimal_marks.get(field.name))
    if not isinstance(field.kind, T.NumericType | T.BooleanType | T.NullType):
        raise IDiscError(
            f"`{field.name}` holds {field.kind.simpleString()} values where numbers are needed. "
            'If it is a time, give the time mode a `step` such as "1d".'
        )
    number = field.column.cast("double")
    return F.when(~F.isnan(number), number) if isinstance(field.kind, T.FractionalType) else number


def has_value(field: Field) -> Column:
    """Whether each row has a value in this field, readable or not. A blank or a word such as NA is none."""
    says_no_value = F.lower(text_of(field)).isin(*_WORDS_FOR_NO_VALUE)  # Null where the field is blank.
    return F.coalesce(~says_no_value, F.lit(False))


def instant_of(field: Field, clock: Clock, table: TableSettings) -> Column:
    """Read a field as a time on `clock`, which is null where it cannot be read.

    With dates, that is wall-clock seconds since 1970 in the clock's zone, and the session's zone plays no
    part. Where the log's time is a plain number, it is that number. `table` says how text is written.
    """
    if not clock.calendar:
        return number_of(field, table)
    column = field.column
    match field.kind:
        case T.DateType():
            return F.unix_date(column).cast("bigint") * DAY
        case T.TimestampType():
            return F.unix_seconds(column if clock.zone == "UTC" else F.from_utc_timestamp(column, clock.zone))
        case T.TimestampNTZType():
            since_1970 = column - F.lit("1970-01-01").cast("timestamp_ntz")
            return since_1970.cast("bigint")
        case T.NumericType():
            return numeric_time(column, clock.zone)
        case T.StringType() | T.NullType():
            usual_format = table.seen_formats.get(field.name)
            text = column.cast("string")
            return parse_time(text, clock.zone, table.order, table.time_format, usual_format, table.language)
    raise IDiscError(f"`{field.name}` holds {field.kind.simpleString()} values where times are needed.")
