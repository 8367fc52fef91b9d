"""One quick pass over the raw lines of delimited files, for the faults that their first lines cannot show."""

from collections.abc import Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import REPEATED_ROWS_TO_REFUSE

from .files import FILE, SourceFiles, path_from_uri


def scan_lines(files: SourceFiles, head_by_path: Mapping[str, list[str]]) -> set[str]:
    """Scan every line, and return the paths of the files in which some line has an odd number of quotes.

    The same scan refuses a file that is not UTF-8, and a file of events that repeats the rows of another.
    `head_by_path` has the first lines of the files whose rows are sought in the others.
    """
    line = F.col("value")
    quote = str(files.table.options.get("quote") or '"')
    quote_count = F.octet_length(line) - F.octet_length(F.replace(line, F.lit(quote)))
    has_open_quote = line.contains(quote) & (quote_count % 2 == 1)
    has_bad_bytes = _line_is_not_utf8(files)
    sample_by_path = _sample_rows(head_by_path) if _must_check_for_repeats(files) else {}
    sampled_lines = sorted(set().union(*sample_by_path.values()))
    is_sampled = line.isin(sampled_lines)

    # Usually nothing is wrong, and totals show that sooner than grouping by file does.
    all_lines = files.reader().text(files.table.path)
    totals = all_lines.agg(F.count_if(has_open_quote | has_bad_bytes), F.count_if(is_sampled))
    faulty_line_count, sampled_line_count = totals.collect()[0]
    # Each sampled line is in the file that it came from. Any more are repeats.
    if not faulty_line_count and sampled_line_count <= len(sampled_lines):
        return set()

    suspect_lines = files.read_lines(files.paths).where(has_open_quote | has_bad_bytes | is_sampled)
    findings_by_file = suspect_lines.groupBy(FILE).agg(
        F.max(has_open_quote).alias("has_open_quote"),
        F.max(has_bad_bytes).alias("has_bad_bytes"),
        F.collect_set(F.when(is_sampled, line)).alias("sampled_lines"),
    )
    paths_with_open_quotes = set()
    for findings in sorted(findings_by_file.collect()):
        path = path_from_uri(findings[FILE])
        if findings["has_bad_bytes"]:
            raise not_utf8_error(files, path)
        _refuse_repeated_rows(path, set(findings["sampled_lines"]), sample_by_path)
        if findings["has_open_quote"]:
            paths_with_open_quotes.add(path)
    return paths_with_open_quotes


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
    return len(files.paths) > 1 and files.role == "events" and not config_covers_repeats


def _sample_rows(head_by_path: Mapping[str, list[str]]) -> dict[str, set[str]]:
    """Take the last `REPEATED_ROWS_TO_REFUSE` distinct lines of each file's head, if it has so many.

    The last ones are taken so as to be past the titles and the header, which files may rightly share.
    """
    sample_by_path = {}
    for path, head in head_by_path.items():
        distinct_lines = list(dict.fromkeys(head[1:]))
        if len(distinct_lines) >= REPEATED_ROWS_TO_REFUSE:
            sample_by_path[path] = set(distinct_lines[-REPEATED_ROWS_TO_REFUSE:])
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
