"""Which person an enrolment belongs to, and whether that person is in the control group."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.settings import Settings
from idisc_spark.core.control import Control
from idisc_spark.core.quota import MILLION

from .columns.values import Field, find_field, has_value, require_field, text_of
from .executor.spellings import KEY_SEPARATOR

# A whole number with any leading zeros, or as R writes a round one. It fits in a DECIMAL(38, 0).
_NUMBER = r"^(\d{1,38}|\d(\.\d+)?e\+[012]\d)$"
# The hexadecimal digits of the hash that are used. They fit in a bigint.
_HASH_DIGITS = 15


def everyone_in(roster: DataFrame, filtered_out: DataFrame | None) -> DataFrame:
    """Return the roster with the rows that `students.where` removed, as those are no strangers."""
    return roster if filtered_out is None else roster.union(filtered_out)


def person_columns(roster: DataFrame, settings: Settings) -> list[str]:
    """Return `students.person`, or no names if the roster lacks them, as one that is only scored may."""
    names = settings.students.person
    return names if all(find_field(roster, name) for name in names) else []


def person_of(table: DataFrame, person: Sequence[str], key: Sequence[str], called: str) -> Column:
    """Make text that is equal for the rows of one person, from the columns `person`.

    A row in which one of those is blank, or a word such as NA, is a person by itself, known by its `key`.
    `called` is the table's name in a message.
    """
    key_fields = [require_field(table, name, "key", called) for name in key]
    if not person:
        return joined_text(key_fields)
    fields = [require_field(table, name, "students.person", called) for name in person]
    # The leading separator keeps the key 7 apart from the person 7.
    by_key = F.concat(F.lit(KEY_SEPARATOR), joined_text(key_fields))
    return F.when(reduce(and_, map(has_value, fields)), joined_text(fields)).otherwise(by_key)


def joined_text(fields: Sequence[Field]) -> Column:
    """Write some columns as one text, which is the same whether they are typed as numbers or as text."""
    return F.concat_ws(KEY_SEPARATOR, *map(text_of, fields))


def loose_parts(text: Column) -> Column:
    """Split a `joined_text` into an array, without what a spreadsheet or a typist may change.

    Each part is put in lower case, and a number loses its leading zeros and any exponent.
    """

    def respelt(part: Column) -> Column:
        return F.when(part.rlike(_NUMBER), part.cast("decimal(38,0)").cast("string")).otherwise(part)

    return F.transform(F.split(F.lower(text), KEY_SEPARATOR), respelt)


def is_in_control(person: Column, control: Control) -> Column:
    """Tell whether a `person_of` is in the control group. Only that text and the seed decide.

    A larger share therefore keeps everyone of a smaller one. The hash is SHA-256, which no release of Spark
    will change, and with which an auditor can check the draw.
    """
    text = F.concat_ws(":", F.lit(str(control.seed)), F.array_sort(loose_parts(person)))
    draw = F.conv(F.substring(F.sha2(text, 256), 1, _HASH_DIGITS), 16, 10).cast("bigint") % MILLION
    return draw < control.millionths
