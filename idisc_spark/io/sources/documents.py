"""Reads JSON: one event a line, or documents that hold events in lists and envelopes.

An envelope is an object that wraps the events, such as xAPI's `{"statements": [...]}`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.expressions import MALFORMED

from .columns import mark_mixed_dates, text_schema
from .files import FILE, SourceFiles

# A logger's prefix is sought in this many lines, as a log may start with a few that hold no event.
LINES_SEARCHED_FOR_A_PREFIX = 20
# The fields of wrapped events are inferred from this many of them, which the driver must hold at once.
EVENTS_SAMPLED_FOR_SCHEMA = 10_000

# The start of a line that is as long as `{"statements":` is enough to tell one layout from another.
_LAYOUT_KEY_LENGTH = 14
_PARSER_OPTIONS = {"mode": "PERMISSIVE", "columnNameOfCorruptRecord": MALFORMED}
# What a logger writes before the event: a time, a level and so on.
_LOGGER_PREFIX = r'^[^{"\w]*+\w[^{"]*+(?=\{)'
_EACH_ITEM = "[]"


class JsonLayout(NamedTuple):
    """How a JSON file holds its events."""

    is_multiline: bool
    """Whether the file is one document over many lines, and not one document a line."""
    has_logger_prefix: bool
    steps_to_events: tuple[str, ...]
    """The way from a document down to its events. A step is a field's name, or `_EACH_ITEM` for a list."""

    @property
    def needs_unwrapping(self) -> bool:
        """Whether the events are behind a prefix, an envelope or nested lists. Spark reads none of these."""
        return self.has_logger_prefix or self.steps_to_events not in ((), (_EACH_ITEM,))


def read_json(files: SourceFiles) -> DataFrame:
    """Read JSON files into one row an event. Text that does not parse goes in the column `MALFORMED`.

    If the source has `names`, those fields are read, each as text. Otherwise the schema is inferred.
    """
    field_names = files.table.names
    paths_by_layout: dict[JsonLayout, list[str]] = defaultdict(list)
    file_groups = files.group_by_first_line(_layout_key)
    for group in file_groups:
        paths_by_layout[sniff_json(group.head, field_names)] += group.paths
    for layout, paths in paths_by_layout.items():
        if layout.is_multiline:
            _require_one_document_a_file(files, paths)
    schema = text_schema([*field_names, MALFORMED]) if field_names else None

    # Spark's JSON reader will do if nothing is wrapped, and one `multiLine` setting suits all the files.
    multiline_settings = {layout.is_multiline for layout in paths_by_layout}
    if len(multiline_settings) == 1 and not any(layout.needs_unwrapping for layout in paths_by_layout):
        reader = files.reader(multiLine=True in multiline_settings).options(**_PARSER_OPTIONS)
        events = files.rows_from(
            reader.json(files.table.path, schema, encoding=files.table.encoding), files.paths
        )
        has_an_event_a_line = set(paths_by_layout) == {JsonLayout(False, False, ())}
        if has_an_event_a_line and any(group.has_numeric_dates for group in file_groups):
            return mark_mixed_dates(events, files, _draw_texts(files))
        return events

    frames = [_read_event_texts(files, paths, layout) for layout, paths in paths_by_layout.items()]
    event_texts = frames[0]
    for frame in frames[1:]:
        event_texts = event_texts.unionByName(frame)
    options = {name: str(value) for name, value in files.table.options.items()} | _PARSER_OPTIONS
    parsed_event = F.from_json("value", schema or _infer_schema(event_texts), options)
    # `inline` makes Spark parse an event once, and not once for each field.
    fields = F.inline(F.array(parsed_event))
    other_columns = [event_texts[name] for name in event_texts.columns if name != "value"]
    return event_texts.select(fields, *other_columns)


def _draw_texts(files: SourceFiles) -> dict[str, list[tuple[str, str]]]:
    """Draw events from all over files of JSON lines, and list the file and text of each top-level field."""
    texts_by_field = defaultdict(list)
    for path, lines in files.draw_lines().items():
        for line in lines:
            with suppress(ValueError, AttributeError):  # A malformed line is counted later.
                for name, value in from_json(line).items():
                    if isinstance(value, str):
                        texts_by_field[name].append((path, value))
    return texts_by_field


def _layout_key(first_line: Column) -> Column:
    """Return the start of a file's first line, by which files of the same JSON layout are grouped.

    It is null for a line that does not start as JSON, as a logger's prefix has a time that differs by file.
    """
    starts_as_json = first_line.startswith("{") | first_line.startswith("[")
    return F.when(starts_as_json, F.substring(first_line, 1, _LAYOUT_KEY_LENGTH))


def sniff_json(head: list[str], field_names: Sequence[str]) -> JsonLayout:
    """Work out how a JSON file holds its events, from its first lines, `head`.

    `field_names` are the events' fields if the config lists them. They help to recognize an envelope.
    """
    first_line = head[0].strip()
    starts_as_json = re.match(r'\[?\s*([{["]|$)', first_line)
    some_line_has_prefix = any(re.match(_LOGGER_PREFIX, line) for line in head[:LINES_SEARCHED_FOR_A_PREFIX])
    has_logger_prefix = some_line_has_prefix and not starts_as_json
    is_multiline = not has_logger_prefix and _leaves_document_open(first_line)

    document_text = "\n".join(head) if is_multiline else re.sub(_LOGGER_PREFIX, "", first_line)
    try:
        # The head may end in the middle of the document.
        document = from_json(document_text, allow_partial=True)
    except ValueError:
        document = None
    return JsonLayout(is_multiline, has_logger_prefix, _steps_to_events(document, field_names))


def _leaves_document_open(line: str) -> bool:
    """Return whether a line of JSON ends with an opening bracket, or starts a list and does not end it."""
    return line.endswith(("{", "[")) or (line.startswith("[") and not line.endswith("]"))


def _steps_to_events(node: Any, field_names: Sequence[str]) -> tuple[str, ...]:
    """Return the steps from a parsed JSON value down to its events, or none if it is an event itself.

    For `{"statements": [event, ...]}` they are `("statements", _EACH_ITEM)`.
    """
    if isinstance(node, list):
        first_item = node[0] if node else None
        return (_EACH_ITEM, *_steps_to_events(first_item, field_names))
    if isinstance(node, dict):
        for key, value in node.items():
            if _is_envelope(node, key, field_names):
                return (key, *_steps_to_events(value, field_names))
    return ()


def _is_envelope(node: dict[str, Any], key: str, field_names: Sequence[str]) -> bool:
    """Return whether the JSON object `node` is not an event, but only wraps the events under its `key`.

    That is so for xAPI's and Caliper's envelopes, and wherever more of `field_names` are under `key` than
    beside it.
    """
    value = node[key]
    content = value[0] if isinstance(value, list) and value else value
    content_keys = set(content) if isinstance(content, dict) else set()

    # An xAPI event is called a statement, and always has an `actor`.
    has_xapi_key = key in ("statement", "statements") and "actor" not in node
    has_xapi_content = content == [] or "actor" in content_keys or "statement" in content_keys
    is_caliper_data = key == "data" and "sensor" in node and isinstance(value, list)
    if (has_xapi_key and has_xapi_content) or is_caliper_data:
        return True
    return len(content_keys & set(field_names)) > len(node.keys() & set(field_names))


def _read_event_texts(files: SourceFiles, paths: list[str], layout: JsonLayout) -> DataFrame:
    """Read files that share a layout as one row an event, with the event's JSON text in `value`.

    Text that is not wrapped as the layout says stays as it is, to be parsed or counted as malformed later.
    """
    all_documents = files.reader().text(files.table.path, wholetext=layout.is_multiline)
    frame = files.rows_from(all_documents, paths)
    text = F.btrim(F.col("value"), F.lit("\ufeff \t\r\n"))
    if layout.has_logger_prefix:
        text = F.regexp_replace(text, _LOGGER_PREFIX, "")
    frame = frame.withColumn("value", text).where("value != ''")
    for step in layout.steps_to_events:
        frame = frame.withColumn("value", _unwrap(F.col("value"), step))
    return frame


def _unwrap(json_text: Column, step: str) -> Column:
    """Go one level into JSON text: to the field named `step`, or for `_EACH_ITEM` to one row a list item.

    Text that has no such field, or is not a list, is left as it is.
    """
    if step == _EACH_ITEM:
        items = F.when(json_text.startswith("["), F.from_json(json_text, "array<string>"))
        return F.explode(F.coalesce(items, F.array(json_text)))
    field_text = F.from_json(json_text, text_schema([step]))[step]
    return F.coalesce(field_text, json_text)


def _infer_schema(event_texts: DataFrame) -> str:
    """Infer a schema, in SQL, from the first JSON objects in the column `value`. It includes `MALFORMED`."""
    objects = []
    for row in event_texts.select("value").head(EVENTS_SAMPLED_FOR_SCHEMA):
        with suppress(ValueError):
            if isinstance(from_json(row.value), dict):
                objects.append(row.value)
    objects.append(f'{{"{MALFORMED}": ""}}')
    # Given the objects as one list, Spark merges their fields, and answers "ARRAY<STRUCT<...>>".
    list_schema = F.schema_of_json(F.lit("[" + ",".join(objects) + "]"))
    list_schema_sql = event_texts.sparkSession.range(1).select(list_schema).head(1)[0][0]
    return list_schema_sql.removeprefix("ARRAY<").removesuffix(">")


def _require_one_document_a_file(files: SourceFiles, paths: list[str]) -> None:
    """Refuse a multi-line JSON file that is cut short, or that holds several documents one after another.

    Spark would silently drop every document after the first, and would count a cut file as one bad row.
    """
    text = F.col("value")
    brackets_match = text.rlike(r"(?s)\A\ufeff?\s*+(?:\[.*\]|\{.*\})?\s*\z")
    has_second_document = text.rlike(r"[}\]]\s*\n\s*[{\[]")
    is_one_document = brackets_match & ~has_second_document
    all_documents = files.reader().text(files.table.path, wholetext=True)
    documents = files.rows_from(all_documents, paths, with_file_column=True)
    faulty_document = documents.where(~is_one_document).select(FILE).first()
    if faulty_document:
        raise IDiscError(
            f"{files.path_of(faulty_document[FILE])} is cut short, or holds several JSON documents that are "
            "not one array. Save every file with one event a line, as `jq -c` does."
        )
