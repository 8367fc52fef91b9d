"""One quick pass over the raw lines of delimited files, for the faults that their first lines cannot show."""

from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.date_agreement import NUMERIC_DATE
from idisc_spark.thresholds import REPEATED_ROWS_TO_REFUSE

from .files import FILE, FileGroup, SourceFiles

# Where the first lines have no numeric date, one line in this many is searched for one.
_LINES_TO_A_SEARCH = 500


class Scan(NamedTuple):
    """What the scan of a source's lines found."""

    paths_with_open_quotes: set[str]
    """The files in which some line has an odd number of quotes."""
    drawn_lines: dict[str, list[str]]
    """By path, random lines from all over each file. There may be none if the files have no numeric date."""


def scan_lines(files: SourceFiles, file_groups: list[FileGroup]) -> Scan:
    """Scan every line for unclosed quotes, and draw the sample by which the order of dates is checked.

    The same scan refuses a file that is not UTF-8, and a file of events that repeats the rows of another.
    The rows that are sought in the other files come from the heads of `file_groups`.
    """
    if files.table.encoding not in (None, "utf-8", "utf-8-sig"):
        # Spark cannot scan another encoding, so such files go to Python as if they had open quotes.
        has_dates = any(group.has_numeric_dates for group in file_groups)
        return Scan(set(files.paths), files.draw_lines() if has_dates else {})

    line = F.col("value")
    quote = str(files.table.options.get("quote") or '"')
    quote_count = F.octet_length(line) - F.octet_length(F.replace(line, F.lit(quote)))
    has_open_quote = line.contains(quote) & (quote_count % 2 == 1)
    has_bad_bytes = _line_is_not_utf8(files)
    sample_by_path = _sample_rows(file_groups) if _must_check_for_repeats(files) else {}
    sampled_lines = sorted(set().union(*sample_by_path.values()))
    is_sampled = line.isin(sampled_lines)

    if not any(group.has_numeric_dates for group in file_groups):
        # Usually nothing is wrong, and totals show that sooner than grouping by file does.
        is_searched = F.monotonically_increasing_id() % _LINES_TO_A_SEARCH == 0
        all_lines = files.reader().text(files.table.path).withColumn("is_searched", is_searched)
        has_a_date = F.col("is_searched") & line.rlike(NUMERIC_DATE)
        totals = all_lines.agg(
            F.count_if(has_open_quote | has_bad_bytes | has_a_date), F.count_if(is_sampled)
        )
        notable_line_count, sampled_line_count = totals.collect()[0]
        # Each sampled line is in the file that it came from. Any more are repeats.
        if not notable_line_count and sampled_line_count <= len(sampled_lines):
            return Scan(set(), {})

    lines = files.read_lines(files.paths).withColumn("is_drawn", files.is_drawn())
    notable_lines = lines.where(has_open_quote | has_bad_bytes | is_sampled | F.col("is_drawn"))
    findings_by_file = notable_lines.groupBy(FILE).agg(
        F.max(has_open_quote).alias("has_open_quote"),
        F.max(has_bad_bytes).alias("has_bad_bytes"),
        F.collect_set(F.when(is_sampled, line)).alias("sampled_lines"),
        F.collect_list(F.when(F.col("is_drawn"), line.cast("binary"))).alias("drawn_lines"),
    )
    scan = Scan(set(), {})
    for findings in sorted(findings_by_file.collect()):
        path = files.path_of(findings[FILE])
        if findings["has_bad_bytes"]:
            raise not_utf8_error(files, path)
        _refuse_repeated_rows(path, set(findings["sampled_lines"]), sample_by_path)
        if findings["has_open_quote"]:
            scan.paths_with_open_quotes.add(path)
        scan.drawn_lines[path] = [drawn.decode("utf-8", "replace") for drawn in findings["drawn_lines"]]
    return scan


def not_utf8_error(files: SourceFiles, path: str) -> IDiscError:
    """Return the error for a file that is not UTF-8, which tells the user how to set its encoding."""
    return IDiscError(
        f'{path} is not UTF-8. Set `{files.role}.encoding` to its encoding ("windows-1252" for '
        'Excel\'s CSV, "utf-16" for its Unicode text), or save the file as UTF-8.'
    )


def _must_check_for_repeats(files: SourceFiles) -> bool:
    """Return whether these are several files of events, and the config does not say how to treat repeats."""
    table = files.table
    # An explicit `overlap = []` says to count every row.
    config_covers_repeats = table.unique or table.overlap or "overlap" in table.model_fields_set
    return len(files.paths) > 1 and files.holds_events and not config_covers_repeats


def _sample_rows(file_groups: list[FileGroup]) -> dict[str, set[str]]:
    """Take the last `REPEATED_ROWS_TO_REFUSE` distinct lines of each file's head, if it has so many.

    The last ones are taken so as to be past the titles and the header, which files may rightly share.
    """
    sample_by_path = {}
    for group in file_groups:
        distinct_lines = list(dict.fromkeys(group.head[1:]))
        if len(distinct_lines) >= REPEATED_ROWS_TO_REFUSE:
            sample_by_path[group.paths[0]] = set(distinct_lines[-REPEATED_ROWS_TO_REFUSE:])
    return sample_by_path


def _refuse_repeated_rows(path: str, lines: set[str], sample_by_path: Mapping[str, set[str]]) -> None:
    """Refuse the file at `path` if its `lines` include all the rows that were sampled from another file."""
    for other_path, sample in sample_by_path.items():
        if other_path != path and sample <= lines:
            raise IDiscError(
                f"{path} repeats rows of {other_path}, so they would count twice. Remove one file, or name "
                "the column of an event's id in `events.unique`, or those that describe an event in "
                "`events.overlap`. To count them all, set `events.overlap = []`."
            )


def _line_is_not_utf8(files: SourceFiles) -> Column:
    """Return a column that is true where the line in `value` has bytes that are not valid UTF-8.

    It is always false if the config sets `encoding`, which is how the user accepts a few bad bytes.
    """
    if files.table.encoding:
        return F.lit(False)
    if files.spark.version >= "4":
        return F.expr("NOT is_valid_utf8(value)")
    # `rlike` decodes the line, which turns a bad byte into U+FFFD. `contains` compares the raw bytes.
    return F.col("value").rlike("\ufffd") & ~F.col("value").contains("\ufffd")
