"""Whether the dates of one column all have their day and month in the same order. No Spark.

A date with a day over 12 shows its order. Any other is swapped without a trace in its own text, but the days
1 to 12 of September then turn into the 9th of every month, which the column's other dates can give away.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from idisc_spark.config.settings import DateOrder
from idisc_spark.thresholds import (
    MAX_DAYS_TO_A_SURE_DATE,
    MAX_STRAY_DATE_SHARE,
    MIN_SCATTERED_DAYS,
    MIN_SWAPPED_ROWS,
)

from .month_names import MONTHS

DATE_PART = r"^\D*(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|^[3-6]\d{4}\b)"
"""Its group is the date in a time: three numbers, a date with a month's name, or a serial date."""
NUMERIC_DATE = r"(?<![\d.])\d\d?([-/.]) ?\d\d?\1 ?(?:\d{4}|\d\d)(?![.\d]\d)"
"""Finds a date with day and month as numbers anywhere in a line, and passes over most IP addresses."""
DISAGREEMENTS = "idisc.disagreements"
"""A key in a column's metadata, for what `find_disagreements` said of a sample from all over its files."""

DateCounts = Mapping[tuple[str, str], int]
"""The number of rows for each file and `DATE_PART`. The file's name is empty where it is not known."""


class _Date(NamedTuple):
    """A date as it is written in one file, and as it is read."""

    text: str
    file: str
    rows: int
    day: date
    is_numeric: bool
    """Whether it starts with day and month as numbers, so that its reading depends on their order."""

    @property
    def swapped(self) -> date:
        """The day with its month and its day of the month exchanged. The latter must be 12 at most."""
        return date(self.day.year, self.day.day, self.day.month)

    def __str__(self) -> str:
        return f'"{self.text}"' + (f" in {self.file}" if self.file else "")


def count_dates(texts: Iterable[tuple[str, str]]) -> DateCounts:
    """Count the dates among `texts`, each of which is the name of a file and a value from it."""
    matches = ((file, re.match(DATE_PART, text)) for file, text in texts)
    return Counter((file, match[1]) for file, match in matches if match)


def find_disagreements(counts: DateCounts, is_log: bool) -> dict[str, str]:
    """Map each order of day and month to a sentence on the dates that do not have it, or to "" if all may.

    The key "" stands for the order that most dates fit. The result is empty if no date has day and month as
    numbers. More can be told if the table `is_log`, which runs on from day to day, whereas a roster's few
    dates can lie anywhere in the year.
    """
    day_first, month_first = _read_all(counts, "day-first"), _read_all(counts, "month-first")
    if not any(one.is_numeric for one in day_first + month_first):
        return {}
    sentences = {
        "day-first": _describe_disagreement(day_first, month_first, is_log),
        "month-first": _describe_disagreement(month_first, day_first, is_log),
    }
    day_first_lead = _rows(day_first) - _rows(month_first)
    if day_first_lead:
        sentences[""] = sentences["day-first" if day_first_lead > 0 else "month-first"]
    return sentences


def _read_all(counts: DateCounts, order: DateOrder) -> list[_Date]:
    """Read the dates in `order`, and leave out those for which there is then no such day."""
    dates = []
    for (file, text), rows in sorted(counts.items()):
        parts = re.findall(r"\w+", text)
        is_numeric = len(parts[0]) <= 2 and parts[1].isdigit()
        with suppress(ValueError):
            dates.append(_Date(text, file, rows, _day_of(parts, is_numeric and order), is_numeric))
    return dates


def _day_of(parts: list[str], order: DateOrder | bool) -> date:
    """Turn the parts of a `DATE_PART` into a day, or raise ValueError. Only a numeric date has an `order`."""
    if len(parts) == 1:
        return date(1899, 12, 30) + timedelta(days=int(parts[0]))
    day, month, year = parts[::-1] if len(parts[0]) == 4 else parts
    if order == "month-first":
        day, month = month, day
    if len(year) not in (2, 4):
        raise ValueError(year)
    month_number = int(month) if month.isdigit() else MONTHS.index(month[:3].upper()) + 1
    return date(int(year) + (2000 if len(year) == 2 else 0), month_number, int(day))


def _describe_disagreement(dates: list[_Date], in_other_order: list[_Date], is_log: bool) -> str:
    """Say which dates have another order than the one in which `dates` were read, or return ""."""
    readable_texts = {one.text for one in dates}
    reversed_dates = [one for one in in_other_order if one.text not in readable_texts]
    if _rows(reversed_dates) >= MIN_SWAPPED_ROWS:
        proofs = [one for one in dates if one.is_numeric and one.day.day > 12]
        rest = proofs[0] if proofs else "the table's other dates"
        return f"{reversed_dates[0]} has day and month the other way round from {rest}."

    groups = defaultdict(list)
    for one in dates:
        groups[one.file, one.is_numeric].append(one)
    sure_days = sorted({one.day for group in groups.values() if _is_sure(group) for one in group})
    if not sure_days:
        return ""
    doubtful = [group for group in groups.values() if not _is_sure(group) and _fits_swapped(group, sure_days)]
    for group in doubtful:
        left_as_text = groups.get((group[0].file, True), [])
        if left_as_text and all(one.day.day > 12 for one in left_as_text):
            return (
                f'those like "{left_as_text[0].text}" all have a day over 12, and those like {group[0]} '
                "never have. A spreadsheet does this when it expects the other order, and swaps the latter."
            )
    if not is_log:
        return ""

    days = sorted({one.day for one in dates})
    swapped_files = [group for group in doubtful if _is_scattered(group) or _fills_a_gap(group, days)]
    swapped_dates = swapped_files[0] if swapped_files else _swapped_strays(dates, sure_days)
    if not swapped_dates:
        return ""
    example = max(swapped_dates, key=lambda one: abs(one.day - one.swapped))
    return (
        f"{example} would be {example.day}, but it fits the log's other dates only if day and month are "
        f"swapped, as {example.swapped}."
    )


def _is_sure(group: list[_Date]) -> bool:
    """Whether dates of one file and form are read rightly: one has a day over 12, or they lie close together.

    They are close if swapping them would more than double their span.
    """
    days = [one.day for one in group]
    return any(day.day > 12 for day in days) or _span(one.swapped for one in group) > 2 * _span(days)


def _is_scattered(group: list[_Date]) -> bool:
    """Whether a file has several days that lie months apart, and come together if they are swapped."""
    days = {one.day for one in group}
    return len(days) >= MIN_SCATTERED_DAYS and _span(one.swapped for one in group) < _span(days)


def _fills_a_gap(group: list[_Date], days: list[date]) -> bool:
    """Whether a file lies far from the log's other `days`, and if swapped starts where the log breaks off.

    This finds a file of one or two days, such as last night's export from another account.
    """
    reach = timedelta(days=MAX_DAYS_TO_A_SURE_DATE)
    is_alone = all(bisect(days, one.day + reach) - bisect(days, one.day - reach) == 1 for one in group)
    first_day = min(one.swapped for one in group)
    is_next = _days_apart(first_day - timedelta(days=1), days) == 0 and _days_apart(first_day, days) > 0
    return is_alone and is_next and _rows(group) >= MIN_SWAPPED_ROWS


def _fits_swapped(group: list[_Date], sure_days: list[date]) -> bool:
    """Whether swapping changes these dates, and leaves them about as near to `sure_days`, or nearer."""
    if all(one.day == one.swapped for one in group):
        return False
    furthest_as_read = max(_days_apart(one.day, sure_days) for one in group)
    furthest_swapped = max(_days_apart(one.swapped, sure_days) for one in group)
    return furthest_swapped <= furthest_as_read + MAX_DAYS_TO_A_SURE_DATE


def _swapped_strays(dates: list[_Date], sure_days: list[date]) -> list[_Date]:
    """Find dates that lie far from the log, on the same day of several months, and that join it if swapped.

    This finds swapped dates that no file or form sets apart. A few stray rows are not enough.
    """
    days_over_12 = [day for day in sure_days if day.day > 12] or sure_days
    strays_by_swapped_month = defaultdict(list)
    for one in dates:
        is_stray = one.day.day <= 12 and _days_apart(one.day, days_over_12) > MAX_DAYS_TO_A_SURE_DATE
        if one.is_numeric and is_stray and _days_apart(one.swapped, days_over_12) <= MAX_DAYS_TO_A_SURE_DATE:
            strays_by_swapped_month[one.swapped.replace(day=1)].append(one)
    fewest_rows = max(MIN_SWAPPED_ROWS, MAX_STRAY_DATE_SHARE * _rows(dates))
    for strays in strays_by_swapped_month.values():
        if len({one.day for one in strays}) > 1 and _rows(strays) >= fewest_rows:
            return strays
    return []


def _days_apart(day: date, others: list[date]) -> int:
    """Count the days from `day` to the nearest of `others`, which are sorted."""
    index = bisect(others, day)
    return min(abs(day - other) for other in others[max(index - 1, 0) : index + 1]).days


def _span(days: Iterable[date]) -> timedelta:
    """Return the time from the earliest of `days` to the latest."""
    in_order = sorted(days)
    return in_order[-1] - in_order[0]


def _rows(dates: list[_Date]) -> int:
    """Count the rows that have these dates."""
    return sum(one.rows for one in dates)
