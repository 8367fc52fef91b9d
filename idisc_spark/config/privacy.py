"""Which of a config's SQL could name a person, and so may not be in a saved model."""

import re

from .settings import Settings
from .spelling import normal_name

WITHHELD_SQL = "`not kept in the saved model`"
"""What a saved model has for a `students.eligible` that it may not keep. It is no SQL that could run."""

_TOKEN = re.compile(
    r"""(?P<comment>--|/\*)|(?P<value>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b\d\w*)|(?P<name>`[^`]*`|\w+)"""
)
# An address, or more digits together than a year has.
_VALUE_LIKE_AN_ID = re.compile(r"@|\d{5}")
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
    if _could_name_somebody(settings.students.eligible or "", settings):
        return settings.changed("students", eligible=WITHHELD_SQL)
    return settings


def _could_name_somebody(sql: str, settings: Settings) -> bool:
    """Tell whether `sql` has a comment, a value like an id, or any value as well as a column of ids."""
    tokens = list(_TOKEN.finditer(sql))
    values = [token["value"] for token in tokens if token["value"]]
    names = [normal_name(token["name"].strip("`")) for token in tokens if token["name"]]
    ids, cohort = id_columns(settings), set(map(normal_name, settings.students.cohort))
    has_id_column = any(name in ids or _COLUMN_LIKE_AN_ID.search(name) for name in set(names) - cohort)
    return (
        any(token["comment"] for token in tokens)
        or any(map(_VALUE_LIKE_AN_ID.search, values))
        or (has_id_column and bool(values))
    )
