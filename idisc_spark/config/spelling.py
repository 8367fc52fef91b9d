"""Which spellings count as the same, of a value (`Video` and ` video `; `1`, `1.0` and `TRUE`) or a name."""

import re

from .modes import Value

BLANKS = " \t\r\n\u00a0"
WHOLE_NUMBER = r"^(-?[0-9]+)\.0+$"
TRUTHS = {"true": "1", "false": "0"}


def normal_value(value: Value) -> str:
    """Respell a category or label for comparing: trimmed, in lower case, 7.0 as "7", and true as "1".

    `spark.columns.values` does the same to the data, with `text_of` and `normal_form`.
    """
    trimmed = str(value).strip(BLANKS)
    lower = re.sub(WHOLE_NUMBER, r"\1", trimmed).lower()
    return TRUTHS.get(lower, lower)


def normal_name(name: str) -> str:
    """Respell a column's name for comparing, so that "User ID", "user-id" and "user_id" are all "user_id"."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())
