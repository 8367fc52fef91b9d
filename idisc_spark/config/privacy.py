"""Which of a config's SQL could name a person, and so may not be in a saved model."""

import re
from typing import TYPE_CHECKING

from .settings import Settings
from .spelling import normal_name

if TYPE_CHECKING:
    from sqlglot import exp

WITHHELD_SQL = "`not kept in the saved model`"
"""What a saved model has for a `students.eligible` that it may not keep. It is no SQL that could run."""

_TOKEN = re.compile(
    r"""(?P<comment>--|/\*)|(?P<value>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b\d\w*)|`[^`]*`|\w+"""
)
_WORDS_OR_YEAR = re.compile(r"[^\d@]*|(19|20)\d\d")
_COLUMN_LIKE_AN_ID = re.compile(r"(^|_)id($|_)|_no$|(?<!pa|al|vo)id$|name|mail|user|login|phone|number")


def id_columns(settings: Settings) -> set[str]:
    """Return the normal names of the columns that the settings say tell people apart."""
    students = settings.students
    names = {*settings.key, *students.person, settings.display.name}
    return {normal_name(name) for name in names if name} - set(map(normal_name, students.cohort))


def without_ids(settings: Settings) -> Settings:
    """Return the settings as a file may hold them, since a model is passed around more freely than a config.

    `students.eligible` is withheld if it could name somebody. It does not affect what a model learns.
    """
    if withholds_eligible(settings):
        return settings.changed("students", eligible=WITHHELD_SQL)
    return settings


def withholds_eligible(settings: Settings) -> bool:
    """Tell whether `students.eligible` has a comment, or a value that its place does not show to be no id.

    Neither a value's form nor its column's name can show that: `matric NOT IN (1234)` lists a student.
    """
    sql = settings.students.eligible or ""
    kinds = {token.lastgroup for token in _TOKEN.finditer(sql)}
    if "comment" in kinds or "value" not in kinds:
        return "comment" in kinds
    # sqlglot is slow to import, and most configs have no use for it.
    from sqlglot import errors, exp, parse_one

    try:
        tree = parse_one(sql, dialect="spark")
    except errors.SqlglotError:
        return True
    values = tree.find_all(exp.Literal, exp.RawString, exp.HexString, exp.JSONPath)
    return not all(_is_no_id(value, settings) for value in values)


def _is_no_id(value: "exp.Expr", settings: Settings) -> bool:
    """Tell whether a written value is a cohort's name, a flag, a limit, or a word that all must have."""
    from sqlglot import exp

    test = value.find_ancestor(exp.Predicate)
    if test is None:
        return False
    columns = {normal_name(column.name) for column in test.find_all(exp.Column)}
    if columns & id_columns(settings):
        return False
    if columns and columns <= set(map(normal_name, settings.students.cohort)):
        return True

    if isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between):
        # In `find_in_set(matric, '7,9') < 1` the ids are on the column's side, and only the 1 is the limit.
        limits = [side for side in test.iter_expressions() if not side.find(exp.Column)]
        if isinstance(value.parent, exp.Interval) or any(
            node is value for side in limits for node in side.walk()
        ):
            return True
    if any(map(_COLUMN_LIKE_AN_ID.search, columns)) or not isinstance(value, exp.Literal):
        return False
    if value.name in ("", "0", "1") and not isinstance(test, exp.In):
        return True
    # If `status = 'active'` named somebody, nobody else could be listed.
    outer = test.parent
    while isinstance(outer, exp.And | exp.Paren):
        outer = outer.parent
    is_required = isinstance(test, exp.EQ) and value.parent is test and outer is None
    return is_required and bool(_WORDS_OR_YEAR.fullmatch(value.name))
