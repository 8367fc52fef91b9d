"""A question with its answer, for the page or for a command's summary."""

from typing import NamedTuple

from idisc_spark.report.accuracy_tables import Table


class Section(NamedTuple):
    label: str
    """For the page's menu."""
    question: str
    verdict: str
    details: list[str]
    """Paragraphs that go on from the verdict."""
    tables: list[Table]
