"""Which files a report may replace: only those that a report of any release wrote."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable

from idisc_spark.io.storage import PathLike, refuse_other_file

# How each table's header has begun in every release.
_FIRST_COLUMNS = {
    "patterns.csv": b"pattern,level,class,description,",
    "factors.csv": b"pattern,level,class,mode,value,weight,",
    "cohorts.csv": b"pattern,cohort,students,lift,",
}
_FIRST_COLUMNS_FOR_A_PAPER = {
    "behaviours.csv": b"patterns,description,outcome,",
    "ranks.csv": b"level,rank,is_chosen,",
}
PDF_CREATOR = "idisc-spark"
# Every release's page has had all of these.
_IN_THE_PAGE = (b'<link rel="icon" href="data:,">', b'id="findings"', b'id="patterns"')


def claim_report(path: PathLike) -> None:
    """Raise IDiscError if a report in the folder `path` would replace a file that no report wrote.

    A path that ends in .html stands for the page alone.
    """
    page_path = os.fspath(path)
    if not page_path.endswith(".html"):
        folder = page_path.rstrip("/")
        page_path = f"{folder}/report.html"
        for name, columns in _FIRST_COLUMNS.items():
            refuse_other_file(f"{folder}/{name}", "a table of an iDisc report", _starts_with(columns))
    refuse_other_file(page_path, "an iDisc report", lambda page: all(part in page for part in _IN_THE_PAGE))


def claim_paper_file(folder: str, name: str) -> None:
    """Raise IDiscError if the folder already has a table or a figure of this name that is not iDisc's."""
    path = f"{folder}/{name}"
    if name in _FIRST_COLUMNS_FOR_A_PAPER:
        refuse_other_file(path, "a table of iDisc's", _starts_with(_FIRST_COLUMNS_FOR_A_PAPER[name]))
    else:
        refuse_other_file(
            path, "a figure of iDisc's", lambda pdf: f"/Creator ({PDF_CREATOR})".encode() in pdf
        )


def _starts_with(columns: bytes) -> Callable[[bytes], bool]:
    return lambda table: table.removeprefix(BOM_UTF8).startswith(columns)
