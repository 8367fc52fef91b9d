"""Whether a table writes 07/09/2026 with the day or the month first, settled from its values."""

import re
from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.settings import DateOrder, TableSettings
from idisc_spark.errors import IDiscError
from idisc_spark.thresholds import MAX_STRAY_DATE_SHARE

from .date_agreement import DATE_PART, DISAGREEMENTS, find_disagreements
from .expressions import first_values
from .values import Field

_ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first")
_ONE_TO_31 = r"[1-9]|[12]\d|3[01]"
_NUMERIC_DATE = (
    r"^\s*(?:[^\d\s]+\s)?"  # A weekday.
    rf"0?(?P<first>{_ONE_TO_31})(?P<separator>[-/.]) ?"
    rf"0?(?P<second>{_ONE_TO_31})[-/.] ?"
    r"(?P<year>\d{4}|\d\d)\.?(?P<time_of_day>[\s,،T:].*)?$"
)


@dataclass(frozen=True)
class _NumericDate:
    """A date that starts with a day and a month as numbers, in either order, such as "25/09/26, 21:40"."""

    text: str
    first: int
    second: int
    separator: str
    year: str
    time_of_day: str
    """All that follows the year, if anything does."""

    @property
    def proven_order(self) -> DateOrder | None:
        """The order that this date must have, because one of its numbers is too large for a month."""
        if self.first > 12 and self.second <= 12:
            return "day-first"
        if self.second > 12 and self.first <= 12:
            return "month-first"
        return None

    def format_in(self, order: DateOrder) -> str:
        """Describe this date in strptime's codes, such as "%d/%m/%y, %H:%M", if it is read in `order`."""
        day_and_month = ["%d", "%m"] if order == "day-first" else ["%m", "%d"]
        year_code = "%Y" if len(self.year) == 4 else "%y"
        date_codes = self.separator.join([*day_and_month, year_code])
        if not self.time_of_day:
            return date_codes
        gap = ", " if self.time_of_day.startswith(",") else " "
        number_of_parts = self.time_of_day.count(":") + 1
        return date_codes + gap + ":".join(["%H", "%M", "%S"][:number_of_parts])


_DatesByColumn = dict[str, list[_NumericDate]]


def infer_date_formats(
    frame: DataFrame, times: list[Field], samples: dict[str, list[str]], table: TableSettings, role: str
) -> dict[str, str]:
    """Map each of `times` that writes day and month as numbers to its usual format, such as "%d/%m/%Y".

    `samples` has each column's first values. The order of day and month comes from the first of these that
    gives one: the config, the samples, the fit, and the rest of `frame`. Raises IDiscError if the samples
    contradict the config, or if a date could be read in both ways and nothing gives the order. `role` names
    the table in those messages.
    """
    if table.time_format:
        return {}
    dates_by_column = {}
    for field in times:
        values = samples[field.name]
        dates = _numeric_dates_in(values)
        if len(dates) > MAX_STRAY_DATE_SHARE * len(values):
            dates_by_column[field.name] = dates
    if not dates_by_column:
        return {}

    all_dates = [date for dates in dates_by_column.values() for date in dates]
    proven_order = _most_proven_order(all_dates)
    if table.date_order and proven_order and proven_order != table.date_order:
        example = next(date.text for date in all_dates if date.proven_order == proven_order)
        raise IDiscError(
            f'The {role} have {proven_order} dates, such as "{example}", where {table.date_order} ones are '
            f'expected. If the export has changed, set `{role}.date_order` to "{proven_order}".'
        )

    order = (
        table.date_order
        or proven_order
        or _order_from_fit(dates_by_column, table)
        or _search_table_for_order(frame, times)
    )
    if order is not None:
        return _usual_formats(dates_by_column, order)
    _refuse_ambiguous_dates(dates_by_column, role)
    # No country writes the month first between dots. Any other date left is like 9/9/26, and settles nothing.
    all_have_dots = all(date.separator == "." for date in all_dates)
    return _usual_formats(dates_by_column, "day-first") if all_have_dots else {}


def refuse_mixed_orders(
    frame: DataFrame, field: Field, values: list[str], table: TableSettings, role: str
) -> None:
    """Raise IDiscError if some of a column's dates have day and month in another order than `table` reads.

    `values` are the column's first. If they have numeric dates, the whole column is read for this, unless its
    reader has judged a sample from all over its files.
    """
    order = table.order or ""
    if table.time_format and "%m" in table.time_format:
        codes = re.search(r"%([dm])\W+%[dm]\W+%[yY]", table.time_format)
        if codes is None:
            return  # As with "%y/%m/%d", its first two numbers are not the day and the month.
        order = "day-first" if codes[1] == "d" else "month-first"

    sentences = frame.select(field.column).schema[0].metadata.get(DISAGREEMENTS)
    if sentences is None:
        if not _numeric_dates_in(values):
            return
        date_counts = frame.groupBy(F.regexp_extract(field.column, DATE_PART, 1)).count().collect()
        counts = {("", text): rows for text, rows in date_counts if text}
        sentences = find_disagreements(counts, is_log=role == "events")
    if sentences.get(order):
        raise IDiscError(
            f"The dates in the {role} column `{field.name}` disagree on the order of day and month: "
            f"{sentences[order]} Export them again in one form, best as 2026-09-07. If they are right as "
            f"they are read, convert them yourself with `to_timestamp` in `{role}.columns`."
        )


def _numeric_dates_in(values: list[str]) -> list[_NumericDate]:
    """Split into their parts those values that are numeric dates, and leave out the others."""
    matches = [re.match(_NUMERIC_DATE, value) for value in values]
    return [
        _NumericDate(
            text=match[0],
            first=int(match["first"]),
            second=int(match["second"]),
            separator=match["separator"],
            year=match["year"],
            time_of_day=match["time_of_day"] or "",
        )
        for match in matches
        if match
    ]


def _most_proven_order(dates: list[_NumericDate]) -> DateOrder | None:
    """Return the order of day and month that most dates prove, or None if no date has a day over 12."""
    votes = Counter(date.proven_order for date in dates if date.proven_order)
    return votes.most_common(1)[0][0] if votes else None


def _usual_formats(dates_by_column: _DatesByColumn, order: DateOrder) -> dict[str, str]:
    """Map each column to the commonest format of its dates, when they are read in `order`."""
    formats = {}
    for column, dates in dates_by_column.items():
        counts = Counter(date.format_in(order) for date in dates)
        formats[column] = counts.most_common(1)[0][0]
    return formats


def _order_from_fit(dates_by_column: _DatesByColumn, table: TableSettings) -> DateOrder | None:
    """Return the order of day and month that the fit saw, if the dates are still written as they were then.

    A new separator or length of year, as after a spreadsheet has saved the file, may come with a new order.
    """
    date_length = len("%d/%m/%Y")  # The time of day, which follows, may change.
    fitted_formats = {date_format[:date_length] for date_format in table.seen_formats.values()}
    for order in _ORDERS:
        current_formats = _usual_formats(dates_by_column, order).values()
        if any(date_format[:date_length] in fitted_formats for date_format in current_formats):
            return order
    return None


def _search_table_for_order(frame: DataFrame, times: list[Field]) -> DateOrder | None:
    """Read `frame` until one of `times` has a day over 12, and return the order that this date proves.

    The first rows are often all of one day, so they may prove nothing where later rows do.
    """
    month = r"(?:0?[1-9]|1[0-2])[-/.] ?"
    day_over_12 = r"(?:1[3-9]|2\d|3[01])[-/.] ?"
    proves_an_order = rf"^\D*(?:{day_over_12}{month}|{month}{day_over_12})\d\d"
    proving_dates = [F.when(field.column.rlike(proves_an_order), field.column) for field in times]
    [values] = first_values(frame, [F.coalesce(*proving_dates)], rows=1)
    return _most_proven_order(_numeric_dates_in(values))


def _refuse_ambiguous_dates(dates_by_column: _DatesByColumn, role: str) -> None:
    """Raise IDiscError if the unknown order of day and month matters to any date. Dots mean day-first."""
    for column, dates in dates_by_column.items():
        for date in dates:
            if date.separator != "." and date.first != date.second:
                raise IDiscError(
                    f'Every date in the {role} column `{column}`, such as "{date.text}", fits both day-first '
                    f'and month-first. Set `{role}.date_order` to "day-first" or "month-first".'
                )
