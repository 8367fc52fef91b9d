"""Reads CSV and its relatives, as people and spreadsheets save them. Every column stays text."""

import re
from collections import defaultdict
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.spelling import normal_name
from idisc_spark.io.catalog import columns_sql
from idisc_spark.spark.columns.expressions import MALFORMED, quoted

from .columns import mark_lacking_columns, mark_mixed_dates, text_schema
from .files import BLOCK_START, FILE, LINE_ORDER, FileGroup, SourceFiles
from .layout import Layout, Row, sniff
from .records import BOM, join_batches_into_records
from .rows import filter_without_optimizing
from .scan import not_utf8_error, scan_lines

# Files with the same first line share one layout only if it was sniffed from at least this many lines.
# A header with a single row is too little to go by.
MIN_LINES_TO_SHARE_A_LAYOUT = 3


def read_delimited(files: SourceFiles) -> DataFrame:
    """Read delimited files into one table of text columns, plus `MALFORMED` for lines that do not parse.

    The files may differ in delimiter, titles and order of columns. Those with the same layout are read
    together, and the results are united by column name.
    """
    file_groups = files.group_by_first_line(lambda line: line)
    layout_by_path = _sniff_layouts(files, file_groups)
    scan = scan_lines(files, file_groups)
    paths_by_reading = defaultdict(list)
    for path, layout in layout_by_path.items():
        paths_by_reading[layout, path in scan.paths_with_open_quotes].append(path)

    frames = []
    columns_by_file = {}
    cells_by_column = defaultdict(list)
    first_spellings: dict[str, str] = {}
    for (layout, needs_python), paths in paths_by_reading.items():
        file_columns = text_schema(layout.column_names).fieldNames()
        columns_by_file[paths[0]] = file_columns
        # `User ID` and `user_id` are one column, which keeps the spelling of the first file that has it.
        columns = [first_spellings.get(normal_name(name), name) for name in file_columns]
        first_spellings = {normal_name(name): name for name in columns} | first_spellings
        frame = _read_with_layout(files, paths, layout, columns, needs_python)
        header_rows = [row for path in paths for row in layout_by_path[path].rows_above_data]
        frames.append(_drop_headers_and_empty_rows(frame, columns, header_rows))
        for path in paths:
            for line in scan.drawn_lines.get(path, []):
                for column, cell in zip(columns, layout.dialect.cells(line), strict=False):
                    cells_by_column[column].append((path, cell))

    union = frames[0]
    for frame in frames[1:]:
        union = union.unionByName(frame, allowMissingColumns=True)
    union = mark_lacking_columns(union, files, columns_by_file)
    return mark_mixed_dates(union, files, cells_by_column)


def _sniff_layouts(files: SourceFiles, file_groups: list[FileGroup]) -> dict[str, Layout]:
    """Return each file's layout by its path. The files of a group have the same first line.

    If that line is the header, they share the first file's layout. If it is a title, they can differ below
    it, so each is sniffed.
    """
    layout_by_path = {}
    for group in file_groups:
        first_path, *other_paths = group.paths
        first_layout = _sniff_file(files, first_path, group.head)
        layout_by_path[first_path] = first_layout
        has_titles = len(first_layout.rows_above_data) > 1
        can_share_layout = not has_titles and len(group.head) >= MIN_LINES_TO_SHARE_A_LAYOUT
        for path in other_paths:
            if can_share_layout:
                layout_by_path[path] = first_layout
            else:
                layout_by_path[path] = _sniff_file(files, path, files.read_head(path))
    return layout_by_path


def _sniff_file(files: SourceFiles, path: str, head: list[str]) -> Layout:
    """Work out one file's layout from its first lines, `head`, ignoring the lines that are comments."""
    # UTF-16 that is read as UTF-8 is full of null characters.
    if "\0" in head[0] and not files.table.encoding:
        raise not_utf8_error(files, path)
    lines = head
    if "comment" in files.table.options:
        comment_mark = str(files.table.options["comment"])
        lines = [line for line in head if not line.startswith(comment_mark)]
    return sniff(lines or head, files.table.names, files.table.options, path)


def _read_with_layout(
    files: SourceFiles, paths: list[str], layout: Layout, columns: list[str], needs_python: bool
) -> DataFrame:
    """Parse files that share a layout into `columns` and `MALFORMED`. Titles and headers are still rows.

    With `needs_python`, Python first decodes the lines and joins them into records.
    """
    schema = text_schema([*columns, MALFORMED])
    options = _csv_options(files, layout)
    if needs_python:
        records = _read_records(files, paths, layout)
        parsed_record = F.from_csv("value", F.lit(columns_sql(schema.fields)), options)
        # `inline` makes Spark parse a record once, and not once for each column.
        cells = F.inline(F.array(parsed_record))
        other_columns = [quoted(name) for name in records.columns if name != "value"]
        frame = records.select(cells, *other_columns)
    else:
        all_rows = files.reader().options(**options).schema(schema).csv(files.table.path)
        frame = files.rows_from(all_rows, paths)
    return frame.withColumn(MALFORMED, _excuse_spare_delimiters(F.col(MALFORMED), layout))


def _csv_options(files: SourceFiles, layout: Layout) -> dict[str, str]:
    """Return the options for Spark's CSV parser: defaults, then the user's, then those that must hold."""
    defaults = {
        "escape": layout.dialect.escape,
        "ignoreLeadingWhiteSpace": "true",
        "ignoreTrailingWhiteSpace": "true",
    }
    user_options = {name: str(value) for name, value in files.table.options.items()}
    fixed_options = {
        "sep": layout.dialect.delimiter,
        "header": "false",
        "multiLine": "false",
        "mode": "PERMISSIVE",
        "columnNameOfCorruptRecord": MALFORMED,
    }
    return defaults | user_options | fixed_options


def _read_records(files: SourceFiles, paths: list[str], layout: Layout) -> DataFrame:
    """Read files as one row a record, with its text in `value`, beside any columns from partition folders.

    Each file goes to one task, where Python decodes its lines and joins those that a quoted cell spans.
    Spark's `multiLine` option is not used, because there two stray quotes swallow the rows between them.
    """
    lines = files.read_lines(paths)
    line_columns = ("value", FILE, BLOCK_START, LINE_ORDER)
    partition_columns = [quoted(name) for name in lines.columns if name not in line_columns]
    # The file's URI and its partition values pass through Python as one JSON label, and are unpacked after.
    file_label = F.to_json(F.struct(FILE, *partition_columns))
    file_label_schema = lines.select(FILE, *partition_columns).schema
    line_bytes = F.coalesce("value", F.lit("")).cast("binary")

    ordered_lines = lines.repartition(FILE).sortWithinPartitions(FILE, BLOCK_START, LINE_ORDER)
    join_lines = partial(
        join_batches_into_records, encoding=files.line_encoding, dialect=layout.dialect, shape=layout.shape
    )
    records = ordered_lines.select(file_label, line_bytes).mapInArrow(join_lines, "file string, value string")

    comment_mark = files.table.options.get("comment")
    if comment_mark:
        records = records.where(~F.col("value").startswith(str(comment_mark)))
    records = records.select("value", F.from_json("file", file_label_schema).alias("file"))
    records = records.select("value", "file.*")
    return records if files.table.overlap else records.drop(FILE)


def _drop_headers_and_empty_rows(frame: DataFrame, columns: list[str], header_rows: list[Row]) -> DataFrame:
    """Drop the empty rows, and the rows that equal one of `header_rows`, wherever in a file they are.

    `header_rows` are the files' titles and headers. Rows are compared with their cells run together, and
    without spaces, quotes and newlines, which Spark and Python may parse differently.
    """
    cells = [F.col(quoted(name)) for name in columns]
    header_rows = [row[: len(cells)] for row in header_rows]

    # Using every column also stops Spark from parsing only some, and so missing a malformed line.
    row_text = F.translate(F.concat_ws("", *cells), f' "\n{BOM}', "")
    header_texts = {re.sub('[ "\n]', "", "".join(row)) for row in header_rows}
    is_header_or_empty = row_text.isin(sorted(header_texts | {""}))

    # The first cell is a cheap test that spares most rows the comparison above.
    first_cell = F.coalesce(F.trim(cells[0]), F.lit(""))
    header_first_cells = {row[0] for row in header_rows}
    may_be_header_or_empty = first_cell.isin(sorted(header_first_cells | {""})) | first_cell.startswith(BOM)
    return filter_without_optimizing(frame, ~may_be_header_or_empty | ~is_header_or_empty)


def _excuse_spare_delimiters(malformed_line: Column, layout: Layout) -> Column:
    """Return `malformed_line`, or null where the line's only fault is spare delimiters at its end.

    Spark calls a line malformed if it has too many fields, even when the surplus ones are all empty.
    """
    delimiter = re.escape(layout.dialect.delimiter)
    width = len(layout.column_names)
    quoted_or_bare_cell = rf'(?: *"(?:[^"]++|"")*+" *|[^{delimiter}]*+)'
    row_then_only_delimiters = rf"^\s*(?>{quoted_or_bare_cell}{delimiter}){{{width}}}[\s{delimiter}]*\z"
    return F.when(~malformed_line.rlike(row_then_only_delimiters), malformed_line)
