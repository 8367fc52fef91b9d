"""Colours and number formats, shared by the page and the figures."""

import re
from datetime import date

# From Okabe and Ito's palette for colour-blind readers. A verdict is also always written out.
CLASS_COLOURS = ("#0072b2", "#d55e00")
VERDICT_COLOURS = {
    "distinctive": "#4b2482",
    "common": "#00795a",
    "counterpart": "#8a6d00",
    "unsupported": "#70757d",
}
INK = "#1d2330"  # Text.
MUTED = "#5b6270"  # Notes and tick labels.
RULE = "#d5d9e0"  # Borders and grid lines.
BACKDROP = "#e6e8ec"  # A shape drawn behind the data.


def format_percent(share: float) -> str:
    """Write a share as a percentage with one decimal. A share above zero is never written as 0.0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}"


def format_whole_percent(share: float) -> str:
    """Write a share as a whole percentage, without ever rounding it to 0% or to 100%."""
    if 0 < share <= 0.005:
        return "under 1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{share:.0%}"


def format_decimal(value: float) -> str:
    """Write a non-negative number with about three digits and no exponent: 1.23, 12.3 or 1,234."""
    if 0 < value < 0.005:
        return "<0.01"
    if value < 10:
        return f"{value:,.2f}"
    if value < 100:
        return f"{value:,.1f}"
    return f"{value:,.0f}"


def format_signed(value: float) -> str:
    """Write a number with two decimals and a plus or a typographic minus sign."""
    return f"{value:+.2f}".replace("-", "−")


def format_count(count: float) -> str:
    """Write a count, or a mean of counts. A fraction under 10 keeps two significant digits."""
    if count >= 10 or count == round(count):
        return f"{count:,.0f}"
    return f"{count:.2g}"


def plural(noun: str) -> str:
    """Return an English noun's plural: "students", "classes", "activities" or "people"."""
    if noun.endswith("person"):
        return noun.removesuffix("person") + "people"
    if noun.endswith("quiz"):
        return f"{noun}zes"
    if re.search("(s|x|z|ch|sh)$", noun):
        return f"{noun}es"
    return re.sub("(?<=[^aeiou])y$", "ie", noun) + "s"


def pluralize(count: float, noun: str) -> str:
    """Write a count with its noun, as in "1 student" or "1,200 students"."""
    return f"{format_count(count)} {noun if count == 1 else plural(noun)}"


def format_date(iso_date: str) -> str:
    """Write a date as "1 September 2025"."""
    day = date.fromisoformat(iso_date)
    return f"{day.day} {day:%B %Y}"
