"""How a table writes its times and numbers, settled on the driver from its first values."""

import re
import warnings

from pyspark.sql import DataFrame

from idisc_spark.config.settings import Settings, TableSettings
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import MIN_NUMBERS_IN_A_TIME

from .date_order import infer_date_formats, refuse_mixed_orders
from .expressions import first_values
from .languages import infer_languages
from .month_names import MONTHS
from .numbers import infer_decimal_mark
from .time_patterns import reads_as_time
from .values import Field


def infer_formats(
    settings: Settings, role: str, frame: DataFrame, times: list[Field], numbers: list[Field]
) -> Settings:
    """Return `settings` with the forms and languages of `times` and the decimal marks of `numbers` added.

    They are inferred from the first rows of `frame`, whose section in the config is `role`: "events" or
    "students". Only text columns are read. What their values do not show stays as it was in the fit.
    Raises IDiscError if a column's times cannot be read, or the order of day and month is unknown or varies.
    """
    table: TableSettings = getattr(settings, role)
    text_times = [field for field in times if field.is_text]
    text_numbers = [field for field in numbers if field.is_text]
    columns = {field.name: field.column for field in text_times + text_numbers}
    samples = dict(zip(columns, first_values(frame, list(columns.values())), strict=True))

    for field in text_times:
        _refuse_unknown_time_form(samples[field.name], field.name, table, role)
    date_formats = infer_date_formats(frame, text_times, samples, table, role)
    settled = table.model_copy(update={"seen_formats": date_formats})
    for field in text_times:
        refuse_mixed_orders(frame, field, samples[field.name], settled, role)
    languages = infer_languages(frame, text_times, samples, table, role)

    decimal_marks = dict(table.decimal_marks)
    for field in text_numbers:
        if mark := infer_decimal_mark(samples[field.name]):
            decimal_marks[field.name] = mark
    return settings.changed(
        role,
        decimal_marks=decimal_marks,
        seen_formats=date_formats or table.seen_formats,
        language=languages or table.language,
    )


def _refuse_unknown_time_form(values: list[str], column: str, table: TableSettings, role: str) -> None:
    """Raise IDiscError if a column's `values` look like times, but none is in a form that can be read."""
    examples = [value for value in values if len(re.findall(r"\d+", value)) >= MIN_NUMBERS_IN_A_TIME]
    if not examples or any(reads_as_time(value, table.time_format, table.language) for value in values):
        return
    remedy = _remedy_for_unreadable_time(examples[0], column, table, role)
    raise IDiscError(
        f'The {role} column `{column}` holds "{examples[0]}", which cannot be read as a time. {remedy}'
    )


def _remedy_for_unreadable_time(example: str, column: str, table: TableSettings, role: str) -> str:
    """Tell the user what is odd about `example`, a time that cannot be read, and which setting mends it."""
    if table.time_format:
        return f'It does not fit `{role}.time_format`, "{table.time_format}".'
    if guessed_format := _guess_time_format(example):
        return f'If this is its form, set `{role}.time_format = "{guessed_format}"`.'
    without_clock = re.sub(r"\d+:[\d:.]+", "", example)
    has_a_year = re.search(r"\d{4}|\d\W*[^\W\d]{3}\D*\d\d|\d\W\d+\W\d\d", without_clock)
    if not has_a_year:
        return (
            f"It has no year. Add one with `{role}.columns`, as in \"concat('2026 ', {column})\", "
            f'and give the new form in `{role}.time_format`, such as "%Y %d %b, %H:%M".'
        )
    words = re.findall(r"[^\W\d]{3,}", example)
    if words and not any(word[:3].upper() in MONTHS for word in words):
        return (
            f'"{words[-1]}" is not a month in a language that is tried, or a zone such as UTC or +01:00. '
            f"Give the language's code in `{role}.language`, or replace such words with `{role}.columns`."
        )
    return f'Give its form in `{role}.time_format`, such as "%d.%m.%Y %Hh%M".'


def _guess_time_format(example: str) -> str | None:
    """Return pandas' guess at the strptime format of `example`, if it would work as a `time_format`."""
    # Slow to import, and few runs get here. It has a public name only from pandas 2.2.
    from pandas._libs.tslibs.parsing import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(example)
    try:
        TableSettings(time_format=guess)
    except ValueError:
        return None
    if not guess or not reads_as_time(example, guess):
        return None
    # Old pandas keeps a zone's name as mere text, and the time would then be read in the wrong zone.
    has_a_zone_name = re.search("[A-Z]{3}", guess)
    return None if has_a_zone_name else guess
