"""The roster as the pass needs it: one row for each student, with their window, hashes and address."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from idisc_spark.config.settings import Settings, StudentSettings
from idisc_spark.config.spelling import normal_name, normal_value
from idisc_spark.core import budget
from idisc_spark.core.grid import MISSING

from .columns.values import (
    MALFORMED,
    Field,
    find_field,
    has_value,
    normal_form,
    number_of,
    require_field,
    text_of,
)
from .executor.encoding import BUCKET_BITS, STUDENT_BITS
from .executor.spellings import KEY_SEPARATOR
from .keys import Keys
from .windows import WINDOW_COLUMNS

FILLED = "_filled_"
"""Starts the name of each flag that tells whether a row has a value. The column's name follows, in hex."""
_SHOWN_CHARACTERS = 200


def roster_rows(
    windowed: DataFrame, settings: Settings, keys: Keys, extra_columns: dict[str, Column], labelled: bool
) -> DataFrame:
    """Select all that is used of each row of the roster, and the `extra_columns`.

    `windowed` has been through `with_windows` and `Keys.with_key_columns`. Rows may still be repeated.
    """
    students = settings.students

    def texts(names: Sequence[str], setting: str) -> list[Column]:
        return [text_of(require_field(windowed, name, setting, "the roster")) for name in names]

    cohort_texts = [F.coalesce(text, F.lit(MISSING)) for text in texts(students.cohort, "students.cohort")]
    cohort = F.concat_ws(" ", *cohort_texts) if cohort_texts else F.lit("")
    person_texts = texts(students.person, "students.person")
    person = F.concat_ws(KEY_SEPARATOR, *person_texts, F.lit(None).cast("string"))
    columns = extra_columns | {
        "_cohort": cohort,
        "_student": student_hash(keys, settings),
        "_person": person_hash(F.when(person != "", person).otherwise(keys.text()), settings),
        # Where no cohort is named, those who started at about the same time share a feed.
        "_cohort_hash": F.xxhash64(cohort if cohort_texts else F.col("_intake"), _seed(settings)),
        "_row_fault": _row_fault(windowed, settings.key, keys),
    }
    for index, name in enumerate(students.attributes):
        field = require_field(windowed, name, "students.attributes", "the roster")
        columns[f"_attribute{index}"] = _attribute(field, students)
    for name in _described_columns(settings, labelled):
        if found := find_field(windowed, name):
            columns[FILLED + name.encode().hex()] = has_value(found)
    if labelled:
        label = require_field(windowed, str(students.label), "students.label", "the roster")
        columns |= {"_label_text": text_of(label), "_label": _class_of(label, students)}
        # Windows within about a quarter of each other are alike. Finer strata would hold one class only.
        columns["_stratum"] = F.xxhash64(cohort, F.expr("floor(3 * log2(_periods) + 0.5)"))
    named_columns = [column.alias(name) for name, column in columns.items()]
    return windowed.select(*keys.exact, *keys.loose, *named_columns, *WINDOW_COLUMNS)


def student_hash(keys: Keys, settings: Settings) -> Column:
    """Hash the key of a table that has been through `Keys.with_key_columns`."""
    return F.xxhash64(keys.text(), _seed(settings))


def person_hash(person: Column, settings: Settings) -> Column:
    """Hash a person's id to a non-negative number."""
    return F.shiftrightunsigned(F.xxhash64(_seed(settings), person.cast("string")), 1)


def _described_columns(settings: Settings, labelled: bool) -> list[str]:
    """List, by their normal names, the roster's columns that say something of a student from the start.

    The kept columns of a `labelled` roster are left out, as nothing is learned from them.
    """
    students = settings.students
    dates = (settings.time.origin, settings.time.end, students.entry) if settings.time else ()
    kept = [] if labelled else students.keep
    names = [*students.cohort, *students.person, *students.attributes, *kept, *dates]
    return sorted({normal_name(name) for name in names if name and isinstance(name, str)})


def one_row_a_student(rows: DataFrame, key_names: list[str], keys: Keys) -> DataFrame:
    """Drop repeats among `roster_rows`, and add `_fault`, a whole message on what is wrong with a row."""
    advice = (
        " is on the roster more than once, with different values. Keep one row, or add a column to `key`."
    )
    is_repeated = F.expr("count(*) OVER (PARTITION BY _student) > 1")
    repeated = F.when(is_repeated, F.concat(_key_in_words(key_names, keys), F.lit(advice)))
    return rows.repartition("_student").distinct().withColumn("_fault", F.coalesce("_row_fault", repeated))


def with_addresses(roster: DataFrame, rows_to_count: DataFrame | None) -> DataFrame:
    """Add `_part`, the cohort or its part, and `_address`, by which a student's events find that part.

    A cohort that is too large for one task is dealt at random into parts. Its size comes from
    `rows_to_count`, which is None if no cohort can be that large.
    """
    part = "_cohort_hash"
    if rows_to_count is not None:
        parts = F.ceil(F.count("*") / budget.WHOLE_COHORT_STUDENTS).alias("_parts")
        huge_cohorts = rows_to_count.groupBy("_cohort_hash").agg(parts).where("_parts > 1")
        roster = roster.join(F.broadcast(huge_cohorts), "_cohort_hash", "left")
        part = "if(_parts IS NULL, _cohort_hash, xxhash64(_cohort_hash, pmod(_student, _parts)))"
    # The bucket is the lowest bits of the part.
    address = f"shiftleft(_part, {STUDENT_BITS}) | shiftrightunsigned(_student, {BUCKET_BITS})"
    return roster.withColumn("_part", F.expr(part)).withColumn("_address", F.expr(address))


def _seed(settings: Settings) -> Column:
    return F.lit(settings.model.seed).cast("bigint")


def _attribute(field: Field, students: StudentSettings) -> Column:
    """Make a struct with the fields of `core.students.AttributeColumn`."""
    text = F.when(has_value(field), text_of(field))
    may_be_a_number = field.is_text or isinstance(field.kind, NumericType)
    number = number_of(field, students) if may_be_a_number else F.lit(None).cast("double")
    return F.struct(
        F.coalesce(text, F.lit("")).alias("spelling"),
        F.coalesce(normal_form(text), F.lit("")).alias("normal_form"),
        number.alias("number"),
    )


def _class_of(label: Field, students: StudentSettings) -> Column:
    """Make the column that is 1 for the positive class, 0 for the negative, and null for any other label."""
    value = normal_form(text_of(label))
    is_positive = value.isin(list(map(normal_value, students.positive)))
    is_negative = (
        value.isin(list(map(normal_value, students.negative))) if students.negative else value.isNotNull()
    )
    return F.when(is_positive, 1).when(is_negative, 0)


def _key_in_words(key_names: list[str], keys: Keys) -> Column:
    """Write a row's key for a message, as in "course = A, id = 7"."""
    parts = [
        F.concat(F.lit(f"{name} = "), column) for name, column in zip(key_names, keys.exact, strict=True)
    ]
    return F.concat_ws(", ", *parts)


def _row_fault(windowed: DataFrame, key_names: list[str], keys: Keys) -> Column:
    """Make the message for a row that is malformed, has no key or has a bad date. Null for a sound row."""
    line = F.lit(None).cast("string")
    if MALFORMED in windowed.columns:
        line = F.substring(MALFORMED, 1, _SHOWN_CHARACTERS)
    no_key = (
        f"A roster row has no {' or '.join(key_names)}. Fill it in, or leave it out with `students.where`."
    )
    return F.coalesce(
        F.concat(F.lit("The roster has a malformed line; mend or remove it: "), line),
        F.when(keys.blank(), no_key),
        F.concat(
            F.lit("On the roster, "), _key_in_words(key_names, keys), F.lit(" "), "_window_fault", F.lit(".")
        ),
    )
