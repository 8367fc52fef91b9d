"""What a user declares: settings, modes and sources."""

import re
import sys

import pydantic

# A platform's preinstalled pydantic is often older, and would fail with an import error that names no remedy.
_OLDEST_PYDANTIC = [2, 5]

_installed_pydantic = [int(number) for number in re.findall(r"\d+", pydantic.VERSION)[:2]]
if _installed_pydantic < _OLDEST_PYDANTIC:
    sys.exit(
        f"idisc: this needs pydantic 2.5 or later, and {pydantic.VERSION} is installed. "
        "Run `pip install -U pydantic`, and in a notebook restart Python."
    )
