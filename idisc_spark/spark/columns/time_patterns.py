"""The regular expressions for each way in which a time can be written.

They run both in Python, on a sample, and in Java, on every row. They match text in capitals.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from idisc_spark.config.settings import DateOrder

from .month_names import LANGUAGES, MONTHS, in_english, may_be_in

# No time is longer, even with its weekday and month written out.
MAX_TIME_CHARACTERS = 80

# Seconds since 1970, or milli-, micro- or nanoseconds, from 2001 to 2286. A smaller number is a count of
# days or a placeholder.
EPOCH = r"^ *[1-9]\d{9}(?:\d{3}){0,3}(?:[.,]\d*)? *$"
# A spreadsheet's serial date, which counts days since 1900, from 1982 to 2091.
SERIAL = r"^ *[3-6]\d{4}(?:[.,]\d+)? *$"
# A time of day with a zone after it, such as "21:40:58Z" or "21:40 +01:00".
ENDS_IN_A_ZONE = r":\d\d(?:\.\d*)? ?[-+A-Za-z]"

_MONTH_NAME = rf"(?<month_name>{'|'.join(MONTHS)})(?:R?UARY|CH|IL|E|Y|UST|T|T?EMBER|OBER)?\.?"
_ANY_WORD = r"[^\d\s,]+(?:\s[^\d\s,]+)??"
_HOUR = r"(?<hour>\d\d?)"
# What each of strptime's codes matches. The named groups are the parts from which the time is rebuilt.
_PATTERN_OF_CODE = {
    "Y": r"(?<year>\d{4})",
    "y": r"(?<year>(?<decade>\d)\d)",
    "m": r"(?<month>\d\d?)",
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "d": r"(?<day>\d\d?)(?:ST|ND|RD|TH)?",
    "a": _ANY_WORD,
    "A": _ANY_WORD,
    "H": _HOUR,
    "I": _HOUR,
    "M": r"(?<minute>\d\d?)",
    "S": r"(?<second>\d\d?)",
    "f": r"\d+",
    "p": r"(?<am_pm>[AP])\.?\s?M\.?",
    "z": r"(?<zone>Z|(?=[-+UG])(?:UTC|GMT)?(?<offset>[+-]\d\d?(?::?\d\d)?)?)",
}

# The rest are regular expressions in which strptime's codes stand for the patterns above.
_YEAR = "(?:%Y|%y)"
# A weekday's short name can also be a month's, as "mar" is in Spanish, and is then translated as one.
_OPTIONAL_WEEKDAY = rf"(?:(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|{'|'.join(MONTHS)})\.?,?\s+)?"

_YEAR_FIRST = r"%Y[-/.]\s?%m[-/.]\s?%d"  # 2026-09-07
_YEAR_THEN_MONTH_NAME = r"%Y[-/.\s]*(?:%b[-/.\s]*%d|%d[-/.\s]*%b)"  # 2026. SEP. 7.
_DAY_THEN_MONTH_NAME = rf"%d[-/.\s]*%b[-/.,\s]*{_YEAR}"  # 7 SEP 2026
_MONTH_NAME_THEN_DAY = rf"%b[-/.\s]*%d[-/.,\s]+{_YEAR}"  # SEP 7, 2026
_DAY_FIRST = rf"%d[-/.]\s?%m[-/.]\s?{_YEAR}"  # 25/09/26
_MONTH_FIRST = rf"%m[-/.]\s?%d[-/.]\s?{_YEAR}"  # 9/25/2026

# If the order is not known, a date is read only where it can have just one meaning: its day is over 12, it
# is written with dots, or its day and month are the same number.
_OVER_TWELVE = r"(?:1[3-9]|[23]\d)"
_SAME_DAY_AND_MONTH = "|".join(rf"0?{number}[-/]0?{number}[-/]" for number in range(1, 13))
_SURELY_DAY_FIRST = rf"(?={_OVER_TWELVE}|\d+\.|{_SAME_DAY_AND_MONTH}){_DAY_FIRST}"
_SURELY_MONTH_FIRST = rf"(?=\d+\D+{_OVER_TWELVE}){_MONTH_FIRST}"
_NUMERIC_DATE_BY_ORDER = {
    "day-first": _DAY_FIRST,
    "month-first": _MONTH_FIRST,
    None: f"{_SURELY_DAY_FIRST}|{_SURELY_MONTH_FIRST}",
}

# Between the date and the time: a space, perhaps with a comma, "AT" or a dash; ISO's T; a comma alone; or the
# colon after the year in a web server's log.
_BEFORE_TIME_OF_DAY = r"(?:,?\s+(?:AT\s|-\s)?|[T,]|(?<=\d{4}):)"
_OPTIONAL_TIME_OF_DAY = rf"(?:{_BEFORE_TIME_OF_DAY}%H[:.]%M(?:[:.]%S(?:[.,]%f)?)?\s*(?:%p)?\s*(?:%z)?)?"

# 20260907 or 20260907T214058Z. With no separators, only a look at the whole tells it from another number.
_LOOKS_COMPACT = r"(?=(?:19|20)\d{6}(?:[T\s]?\d\d:?\d\d|\s*$))"
_COMPACT = rf"{_LOOKS_COMPACT}%Y%m%d(?:[T\s]?%H:?%M:?(?:%S)?(?:\.%f)?\s?(?:%z)?)?"


class TimePattern(NamedTuple):
    """A regular expression for times, and what each of its groups captures."""

    regex: str
    group_names: list[str]
    """Such as "year" or "hour", in the order of the groups. A name comes once for each form that has it."""


@cache
def time_pattern(order: DateOrder | None, time_format: str | None) -> TimePattern:
    """Build one regular expression for every form of a time, except epochs and serial dates.

    `order` is that of day and month in a date such as 07/09/2026, if it is known. `time_format` is one more
    form, in strptime's codes, which is tried first.
    """
    with_month_names = [_DAY_THEN_MONTH_NAME, _MONTH_NAME_THEN_DAY, _YEAR_THEN_MONTH_NAME]
    dates = "|".join([_NUMERIC_DATE_BY_ORDER[order], _YEAR_FIRST, *with_month_names])
    forms = [rf"{_OPTIONAL_WEEKDAY}(?:{dates})\.?{_OPTIONAL_TIME_OF_DAY}", _COMPACT]
    if time_format:
        forms.insert(0, _escape_all_but_codes(time_format))
    with_named_groups = re.sub("%(.)", lambda code: _PATTERN_OF_CODE[code[1]], "|".join(forms))

    # Neither Java nor Python allows two groups one name, so the names are kept in a list instead.
    group_names = re.findall(r"\(\?<(\w+)>", with_named_groups)
    with_numbered_groups = re.sub(r"\(\?<\w+>", "(", with_named_groups)
    return TimePattern(rf"\s*(?:{with_numbered_groups})\s*", group_names)


class Reading(NamedTuple):
    """What the words of a time say. Each is empty if the time has no such word."""

    month_name: str
    am_pm: str


def reads_as_time(value: str, time_format: str | None = None, more_languages: Iterable[str] = ()) -> bool:
    """Whether a value has one of the forms of a time, or fits `time_format`. Its day need not exist."""
    if english_reading(value, time_format) or re.fullmatch(f"{EPOCH}|{SERIAL}", value):
        return True
    # Which digits a value has makes no difference, so one answer serves for all of its wording.
    wording = re.sub(r"\d", "1", value)
    return may_have_words(value) and _fits_a_language(wording, time_format, (*more_languages, *LANGUAGES))


@lru_cache(maxsize=1_000)
def _fits_a_language(value: str, time_format: str | None, languages: tuple[str, ...]) -> bool:
    """Whether a value is a time in any of `languages`."""
    return any(readings_by_language(value, [language], time_format) for language in languages)


def may_have_words(value: str) -> bool:
    """Whether a value has letters, and numbers that could be the day, the year and the clock of a time."""
    numbers = re.findall(r"\d+", value)
    has_numbers_of_a_time = len(numbers) >= 2 and all(len(number) in (1, 2, 4) for number in numbers[:2])
    return has_numbers_of_a_time and len(value) <= MAX_TIME_CHARACTERS and any(map(str.isalpha, value))


def english_reading(value: str, time_format: str | None) -> Reading | None:
    """Return what the words of a time in English say, or None if the value has none of the written forms."""
    pattern = time_pattern("day-first", time_format)
    match = re.fullmatch(pattern.regex, value.upper())
    if match is None:
        return None
    parts = {name: part for name, part in zip(pattern.group_names, match.groups(), strict=True) if part}
    return Reading(parts.get("month_name", ""), parts.get("am_pm", ""))


def readings_by_language(value: str, languages: Iterable[str], time_format: str | None) -> dict[str, Reading]:
    """Map each of `languages` in which a value is a time to what its words then say."""
    readings = {}
    for language in languages:
        if language == "en":
            readings[language] = english_reading(value, time_format)
        elif may_be_in(value, language):
            translation = in_english(value, (language,), only_names=bool(time_format))
            # English words that the translation left alone do not make it a time in this language.
            if not re.search(rf"\b(?:{'|'.join(MONTHS)})", translation) or time_format:
                readings[language] = english_reading(translation, time_format)
    return {language: reading for language, reading in readings.items() if reading}


def _escape_all_but_codes(time_format: str) -> str:
    """Turn a strptime format into a regular expression that still has its codes, such as %Y, in it.

    The other text is put in capitals, and a space matches any run of white space.
    """
    # The text between the codes lands at the even indexes.
    pieces = re.split("(%.)", time_format.strip())
    pieces[::2] = [re.escape(text.upper()) for text in pieces[::2]]
    return "".join(pieces).replace("\\ ", r"\s+")
