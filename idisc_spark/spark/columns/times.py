"""Times written as text or numbers, as wall-clock seconds. What cannot be read is null, and nothing throws.

Wall-clock seconds count from 1970-01-01 00:00 to what the clocks show in the config's zone.

Spark's own format patterns cannot read such text, as they follow the user's session. Under one
`timeParserPolicy` even `try_to_timestamp` throws on a stray row, the year "70" is 1970 or 2070 according to
the policy, and an hour that the session's zone skips in spring is moved or lost. So each time is rearranged
into ISO form with a zone, which Spark reads in the same way under every setting.
"""

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from idisc_spark.config.modes import DAY
from idisc_spark.config.settings import NUMERIC_DATE_FORMAT, DateOrder

from .month_names import MONTHS, replacements_for
from .time_patterns import EPOCH, SERIAL, TimePattern, time_pattern

# The ranges in which a number is a time. They do not overlap, and they leave out counts of days and
# placeholders such as 0. `EPOCH` and `SERIAL` are the same ranges for text.
MIN_EPOCH_SECONDS = 1e9  # September 2001
END_EPOCH_SECONDS = 1e10  # 2286
END_EPOCH_NANOSECONDS = 1e19  # 2286
MIN_YYYYMMDD = 1900_01_01
MAX_YYYYMMDD = 2099_12_31
MIN_SERIAL_DATE = 30_000  # 1982
END_SERIAL_DATE = 70_000  # 2091
# A two-digit year is in the 1900s from this decade on, so that the placeholder 1/1/70 is Unix's 1970.
FIRST_DECADE_IN_1900S = 7

_SERIAL_DATE_OF_1970 = 25_569

# A time in ISO's order. Each name in braces is a group of `time_pattern`, and is empty if the time lacks it.
# Each key in angle brackets is then replaced by its value in `_lookup_table`, or just loses its brackets.
_ISO_TEMPLATE = (
    "<C{decade}>{year}-{month}<N{month_name}>-{day} <{am_pm}{hour}>:<{minute}>:<{second}>UTC{offset}"
)
# Matches a <key> that has an entry later in the text, with its value as group 2; any other angle bracket;
# and the table itself. Replacing each match by group 2 fills in the values and deletes the rest.
_LOOK_UP_KEYS = r"<(\w*)>(?=.*;\1=(\d*))|[<>]|;.*"


def parse_time(
    text: Column,
    zone: str,
    order: DateOrder | None = None,
    time_format: str | None = None,
    usual_format: str | None = None,
    languages: Sequence[str] = (),
) -> Column:
    """Read text as the wall-clock time in `zone`, in whole seconds since 1970-01-01 00:00, or else null.

    A time with an offset, or an epoch, is converted to `zone`. Any other is taken to be in it already.
    `order` is that of day and month in 07/09/2026. `time_format` is the user's, and adds one more form.
    `usual_format` is the numeric format that most of the column has, and only makes the reading faster.
    `languages` are those in which it may have words, such as the names of months. English is always read.
    """
    # An epoch's first ten digits are its seconds, whatever its unit.
    epoch_seconds = F.substring(F.ltrim(text), 1, 10).cast("bigint")
    from_epoch = F.when(text.rlike(EPOCH), _epoch_to_wall_clock(epoch_seconds, zone))
    serial_days = F.translate(text, ",", ".").cast("double")
    from_serial = F.when(text.rlike(SERIAL), _serial_to_wall_clock(serial_days))
    pattern = time_pattern(order, time_format)
    from_any_form = _parse_any_form(text, zone, pattern)
    readings = (
        [from_any_form, from_epoch, from_serial] if time_format else [from_epoch, from_serial, from_any_form]
    )
    if set(languages) - {"en"}:
        translation = _in_english(text, languages, only_names=bool(time_format))
        # Where the column is not in English, a word that looks English may mean something else.
        position = len(readings) if "en" in languages else 0
        readings.insert(position, _parse_any_form(translation, zone, pattern))
        usual_format = None  # Its fast path would pass over a word for p.m. that stands before the clock.
    if not time_format:
        # The cheapest comes first, so that most rows never meet a regular expression.
        readings.insert(
            0, _parse_numeric_date(text, usual_format) if usual_format else _parse_iso(text, zone)
        )
    return F.coalesce(*readings)


def numeric_time(number: Column, zone: str) -> Column:
    """Read a number as the wall-clock time in `zone`, in whole seconds since 1970-01-01 00:00, or else null.

    Its size tells whether it is an epoch, a date as yyyymmdd, or a spreadsheet's serial date.
    """
    number = number.cast("double")
    # 9 for an epoch in seconds, 12 in milliseconds, 15 in microseconds and 18 in nanoseconds.
    magnitude = F.floor(F.log10(number) / 3) * 3
    units_per_second = F.pow(10.0, magnitude - 9)
    epoch_seconds = F.when(number < END_EPOCH_SECONDS, number).when(
        number < END_EPOCH_NANOSECONDS, number / units_per_second
    )
    from_epoch = F.when(epoch_seconds < END_EPOCH_SECONDS, _epoch_to_wall_clock(F.floor(epoch_seconds), zone))

    yyyymmdd = number.cast("int").cast("string")
    # Eight digits and a zone read the same under every setting, so here Spark's own pattern will do.
    midnight_in_utc = F.try_to_timestamp(F.concat(yyyymmdd, F.lit("Z")), F.lit("yyyyMMddX"))
    from_yyyymmdd = F.unix_seconds(midnight_in_utc)

    is_serial = (number >= MIN_SERIAL_DATE) & (number < END_SERIAL_DATE)
    return (
        F.when(number >= MIN_EPOCH_SECONDS, from_epoch)
        .when(number.between(MIN_YYYYMMDD, MAX_YYYYMMDD), from_yyyymmdd)
        .when(is_serial, _serial_to_wall_clock(number))
    )


def _parse_iso(text: Column, zone: str) -> Column:
    """Read ISO text, such as 2026-09-07 21:40, as wall-clock seconds in `zone`. Other forms give null.

    This is a fast path: `substring_index` works on bytes, and costs far less than `substring` or a pattern.
    """
    has_negative_offset = F.substring_index(text, "-", 3) != text  # The date itself has only two dashes.
    has_zone = text.endswith("Z") | text.contains("+") | has_negative_offset
    converted = _epoch_to_wall_clock(_iso_to_seconds(text), zone)

    # A time with no zone is read as UTC, which leaves its clock as written.
    # Spark takes the Z only after the seconds, so those are added where they are missing.
    length = F.octet_length(text)
    utc_ending = (
        F.when(length == len("2026-09-07"), " 0:0:0Z")
        .when(length == len("2026-09-07 21:40"), ":0Z")
        .otherwise("Z")
    )
    as_written = _iso_to_seconds(F.concat(text, utc_ending))

    # Without this test, Spark would also read a time of day that has no date.
    starts_with_year = F.octet_length(F.substring_index(text, "-", 1)) == len("2026")
    return F.when(starts_with_year, F.when(has_zone, converted).otherwise(as_written))


def _parse_numeric_date(text: Column, date_format: str) -> Column:
    """Read text in one format, such as "%d/%m/%y, %H:%M", as wall-clock seconds. Other forms give null.

    This is a fast path. It cuts the text at its separators, and puts the pieces in ISO's order.
    """
    first_code, separator, year_code, time_codes = re.findall(NUMERIC_DATE_FORMAT, date_format)[0]
    first_number = F.substring_index(text, separator, 1)
    second_number = F.substring_index(F.substring_index(text, separator, 2), separator, -1)
    day = first_number if first_code == "d" else second_number
    month = second_number if first_code == "d" else first_number

    after_last_separator = F.substring_index(text, separator, -1)
    if time_codes:
        character_after_year = time_codes[0]
        year = F.substring_index(after_last_separator, character_after_year, 1)
        utc_ending = "Z" if "%S" in time_codes else ":0Z"
        time_pieces = [F.substring_index(text, " ", -1), F.lit(utc_ending)]
    else:
        year = after_last_separator
        time_pieces = [F.lit("0:0:0Z")]
    if year_code == "y":
        # A year in the 1900s becomes null here, and is left to `_parse_any_form`.
        is_in_2000s = (F.octet_length(year) == 2) & (year < str(FIRST_DECADE_IN_1900S))
        year = F.concat(F.when(is_in_2000s, "20"), year)
    return _iso_to_seconds(F.concat(year, F.lit("-"), month, F.lit("-"), day, F.lit(" "), *time_pieces))


def _in_english(text: Column, languages: Sequence[str], only_names: bool) -> Column:
    """Translate the words of a time, as `month_names.in_english` does in Python."""
    text = F.upper(text)
    for pattern, replacement in replacements_for(tuple(languages), only_names):
        text = F.regexp_replace(text, f"(?U){pattern}", replacement)
    return text


def _parse_any_form(text: Column, zone: str, pattern: TimePattern) -> Column:
    """Read text that matches `pattern` as wall-clock seconds in `zone`. Other text gives null.

    One replacement puts the parts in ISO's order. A replacement cannot compute, so the table of centuries,
    months and hours is appended to each row, and a second replacement looks them up in it. Extracting each
    part with `regexp_extract` would instead run the long pattern once for every part.
    """
    iso_with_keys = _fill_template(text, pattern, _ISO_TEMPLATE + _lookup_table())
    iso = F.regexp_replace(iso_with_keys, _LOOK_UP_KEYS, "$2")
    timestamp = F.try_to_timestamp(iso)
    if zone != "UTC":
        has_no_zone = _fill_template(text, pattern, "{zone}") == ""
        timestamp = F.from_utc_timestamp(timestamp, F.when(has_no_zone, "UTC").otherwise(zone))
    return F.unix_seconds(timestamp)


def _fill_template(text: Column, pattern: TimePattern, template: str) -> Column:
    """Replace `text` by `template`, in which "{year}" and the like are the parts that `pattern` captured.

    Where the text does not match, every part is empty.
    """
    # Each form has its own group for a part, and only one form matches, so "$1$9$17" gives that one's.
    group_references = dict.fromkeys(pattern.group_names, "")
    for number, name in enumerate(pattern.group_names, start=1):
        group_references[name] += f"${number}"
    time_or_anything = f"(?sU)^(?:{pattern.regex}|.*)\\z"
    return F.regexp_replace(F.upper(text), time_or_anything, template.format(**group_references))


def _lookup_table() -> str:
    """Write the value of each key that `_ISO_TEMPLATE` can hold, as in ";C2=20;NSEP=9;P9=21"."""
    # A missing hour, minute or second is 0. A four-digit year and a month as a number need nothing added.
    values: dict[str, int | str] = {"": 0, "C": "", "N": ""}
    for decade in range(10):
        values[f"C{decade}"] = 20 if decade < FIRST_DECADE_IN_1900S else 19
    for number, name in enumerate(MONTHS, start=1):
        values[f"N{name}"] = number
    for am_pm, first_hour in (("A", 0), ("P", 12)):
        for hour in range(13):
            hour_of_day = first_hour + hour % 12
            values[f"{am_pm}{hour}"] = hour_of_day
            values[f"{am_pm}{hour:02}"] = hour_of_day
    return "".join(f";{key}={value}" for key, value in values.items())


def _iso_to_seconds(iso: Column) -> Column:
    """Read ISO text that ends in a zone as seconds since 1970 in UTC. Null if it is no valid time."""
    return F.unix_seconds(F.try_to_timestamp(iso))


def _serial_to_wall_clock(days: Column) -> Column:
    """Turn a spreadsheet's serial date into seconds since 1970-01-01 00:00, to the nearest second."""
    return F.floor((days - _SERIAL_DATE_OF_1970) * DAY + 0.5)


def _epoch_to_wall_clock(epoch_seconds: Column, zone: str) -> Column:
    """Add to a Unix time the offset from UTC that `zone` had at that moment."""
    if zone == "UTC":
        return epoch_seconds
    return F.unix_seconds(F.from_utc_timestamp(F.timestamp_seconds(epoch_seconds), zone))
