"""Numbers written as text. What cannot be read becomes null, and nothing throws."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.config.settings import DecimalMark
from idisc_spark.thresholds import MIN_DECIMAL_MARK_AGREEMENT

_OTHER_MARK: dict[DecimalMark, DecimalMark] = {",": ".", ".": ","}
# What can stand between thousands, besides the other mark and an apostrophe.
_THOUSANDS_SEPARATORS = " \u00a0\u202f\u2019"
# For each decimal mark, the numbers that Spark can cast as they are. Most numbers are like these.
_SIMPLE_NUMBER = {".": r"^[+-]?\d+\.?\d*$", ",": r"^[+-]?\d+$"}
# Fails on text such as "1,250", whose comma could be a decimal mark or could separate thousands.
_NOT_AMBIGUOUS = r"^(?!\D*[1-9]\d{0,2},\d{3} *$)"


def _number_pattern(mark: DecimalMark) -> str:
    """Build a regular expression for a number with this decimal mark, grouped in thousands or not."""
    sign = "[-+−]?"
    has_a_digit = rf"(?=[{mark}]?\d)"
    separator = rf"[{_OTHER_MARK[mark]}{_THOUSANDS_SEPARATORS}\x27]"  # An apostrophe would end a SQL string.
    whole_part = rf"(?:[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|\d*)"
    fraction = rf"(?:[{mark}]\d+)?"
    exponent = r"(?:[eE][+-]?\d+)?"
    return f"^ *{sign}{has_a_digit}{whole_part}{fraction}{exponent} *$"


_NUMBER = {mark: _number_pattern(mark) for mark in _OTHER_MARK}


class _Notation(NamedTuple):
    """One way to write numbers, and how to translate it into Spark's."""

    pattern: str
    characters: str
    """For `translate(text, characters, "-.")`: the minus sign, the decimal mark, and then those to drop."""


def infer_decimal_mark(values: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that a column's values show, or None if they show none or disagree.

    Only a value that fits just one mark counts: "1,25" does, and "1,250" does not.
    """
    votes: Counter[DecimalMark] = Counter()
    for value in values:
        fitting_marks = [mark for mark, pattern in _NUMBER.items() if re.match(pattern, value)]
        if len(fitting_marks) == 1:
            votes[fitting_marks[0]] += 1
    for mark, count in votes.items():
        if count >= MIN_DECIMAL_MARK_AGREEMENT * votes.total():
            return mark
    return None


def parse_number(text: Column, mark: DecimalMark | None = None) -> Column:
    """Read text as a double, with either decimal mark. Null where it is not a number.

    `mark` only settles values such as "1,250" and "1.250". Without it the first is null, and the second 1.25.
    """
    simple = F.when(text.rlike(_SIMPLE_NUMBER[mark or "."]), text)
    translated = [
        F.when(text.rlike(notation.pattern), F.translate(text, notation.characters, "-."))
        for notation in _notations(mark)
    ]
    return F.coalesce(simple, *translated).cast("double")


def with_decimal_point(column: str, mark: DecimalMark | None) -> str:
    """Write SQL that respells a text column's numbers as Spark does, so that "1.234,5" is "1234.5".

    The result is still text, and values that are not numbers stay as they are. `mark` is the column's decimal
    mark, if it is known.
    """
    simple = f"WHEN {column} RLIKE r'{_SIMPLE_NUMBER[mark or '.']}' THEN {column}"
    translated = " ".join(
        f"""WHEN {column} RLIKE r'{pattern}' THEN translate({column}, r"{characters}", '-.')"""
        for pattern, characters in _notations(mark)
    )
    return f"CASE {simple} {translated} ELSE {column} END"


def _notations(known_mark: DecimalMark | None) -> list[_Notation]:
    """List the two notations in the order to try them: the known mark's first, or else the point's."""
    guard = "" if known_mark else _NOT_AMBIGUOUS
    first_mark = known_mark or "."
    return [
        _Notation(guard + _NUMBER[mark], f"−{mark}{_OTHER_MARK[mark]}{_THOUSANDS_SEPARATORS}'")
        for mark in (first_mark, _OTHER_MARK[first_mark])
    ]
