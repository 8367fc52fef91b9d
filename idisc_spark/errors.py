"""The one exception for faults that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class IDiscError(ValueError):
    """A fault in the config or the input. The message gives the cause and the remedy."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name most like `name`."""
    spellings = {candidate.lower(): candidate for candidate in valid}
    matches = get_close_matches(name.lower(), spellings, n=1, cutoff=0)
    return f"The nearest is `{spellings[matches[0]]}`." if matches else ""
