"""The one exception for faults that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class IDiscError(ValueError):
    """A fault in the config or the input. The message gives the cause and the remedy."""


def suggest_nearest(name: str, valid: Iterable[str]) -> str:
    """Return the sentence "The nearest is `x`.", where x is the valid name most like the misspelt `name`.

    Letter case is ignored. If there are no valid names, the result is empty.
    """
    valid_by_lower_case = {candidate.lower(): candidate for candidate in valid}
    matches = get_close_matches(name.lower(), valid_by_lower_case, n=1, cutoff=0)
    if not matches:
        return ""
    return f"The nearest is `{valid_by_lower_case[matches[0]]}`."
