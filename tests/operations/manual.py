"""The code that the manual prints, for tests that run it as it stands."""

import re

from tests.operations.support import ROOT


def code_under(page, heading):
    """The fenced blocks between a heading of a page in docs/ and the next heading."""
    text = (ROOT / "docs" / page).read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##+ |\Z)", text, re.MULTILINE | re.DOTALL)[1]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
