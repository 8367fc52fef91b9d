"""Times with words in other languages, turned into English with the names that Babel has from Unicode's CLDR.

A translation is a list of replacements, which run both in Python, on a sample, and in Java, on every row.
They work on text in capitals and write small letters, so that none changes what an earlier one wrote.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache

MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]

# The languages in which Moodle is commonly used, and those of their regions that have other names.
LANGUAGES = """
    en af am ar ar_DZ ar_MA ar_SY az be bg bn bs ca cs cy da de de_AT el es es_MX es_PE et eu fa fi fil fr
    fr_CA ga gl gu he hi hr hu hy id is it ja ka kk km kn ko ky lb lo lt lv mk ml mn mr ms ne nl nn no pl pt
    pt_PT ro ru si sk sl sq sr sr_Latn sv sw ta te th tr uk ur uz vi zh zh_Hant
""".split()  # noqa: SIM905

# Babel has no data on the words that go with a time of day, as in "à 19:31" or "19:31 Uhr".
_WORDS_FOR_AT = {
    "ca": "A LES LA",
    "cs": "V",
    "de": "UM UHR",
    "es": "A LAS LA",
    "fi": "KLO",
    "fr": "À ER",
    "it": "ALLE ORE",
    "nl": "OM",
    "pl": "O",
    "pt": "ÀS",
    "ru": "В",
    "uk": "О",
} | dict.fromkeys(["da", "is", "nn", "no", "sv"], "KL")

# Python's \w leaves out the vowel signs of many scripts, so a letter is whatever does not end a word.
_LETTER = r"[^\d\s.,:/()'’،、·+-]"
_CLOCK = r"\d\d?[:.]\d\d?(?:[:.]\d\d?)?"

Replacements = list[tuple[str, str]]
"""Regular expressions, each with the text for its matches, in which $1 is the first group."""


@cache
def replacements_for(languages: tuple[str, ...], only_names: bool) -> Replacements:
    """List the replacements that turn "JEUDI 28 DÉC. 23 À 19:31" and its like into "28 dec 23 19:31".

    A word that means different things in two of `languages` is left as it is, and so stays unreadable. With
    `only_names`, months and a.m. or p.m. are translated, and the rest is left for a `time_format` to match.
    """
    meanings_by_word = defaultdict(set)
    for language in languages:
        for word, meaning in _vocabulary(language).items():
            meanings_by_word[word].add(meaning)
    words_by_meaning = defaultdict(list)
    for word, meanings in meanings_by_word.items():
        meanings = meanings - {""} or {""}
        if len(meanings) == 1:
            words_by_meaning[meanings.pop()].append(word)

    replacements = [("[\u200e\u200f\u061c]", "")]  # The invisible marks of right-to-left text.
    if not only_names:
        replacements.append((r"^(\d\d[年년])", "20$1"))  # Without its mark, such a year would pass for a day.
    # December comes first, because in some languages its name ends with February's.
    for meaning in [*reversed(MONTHS), "AM", "PM"]:
        if words_by_meaning[meaning]:
            replacements.append((_any_of(words_by_meaning[meaning]), meaning.lower()))
    if only_names:
        return replacements
    return [
        *replacements,
        (rf"{_any_of(words_by_meaning[''])}\.?", " "),
        (r"(?:[\s()'’،、·]|,(?!\d)|(?<!\d)[-–](?!\w))+", " "),
        (rf"([ap]m)\.? ?({_CLOCK})", " $2 $1"),
        (r"^ ?(\d\d?:[\d:]+(?: ?[ap]m)?) (.*)", "$2 $1"),
    ]


def in_english(text: str, languages: tuple[str, ...], only_names: bool) -> str:
    """Apply `replacements_for` to one text, as Spark does to a column."""
    text = text.upper()
    for pattern, replacement in replacements_for(languages, only_names):
        text = re.sub(pattern, replacement.replace("$", "\\"), text)
    return text


def may_be_in(text: str, language: str) -> bool:
    """Whether a text has any word of a language. This spares most languages the cost of `in_english`."""
    text = text.upper()
    return any(word.partition(" ")[0].partition(".")[0] in text for word in _vocabulary(language))


@cache
def _vocabulary(language: str) -> dict[str, str]:
    """Map each word of a language's times, in capitals, to one of `MONTHS`, to "AM" or "PM", or to "".

    The last is for a word that adds nothing, such as a weekday or "de".
    """
    from babel import Locale, dates  # Most columns have no words, and need not wait for it.

    locale = Locale.parse(language)
    contexts, widths = ("stand-alone", "format"), ("wide", "abbreviated")
    forms = [(context, width) for context in contexts for width in widths]
    fillers = _WORDS_FOR_AT.get(locale.language, "").split()
    fillers += [name for context, width in forms for name in locale.days[context][width].values()]
    for pattern in locale.datetime_formats.values():
        fillers += _words_in(re.sub(r"\{\d\}", " ", pattern))

    names: dict[str, str] = {}
    months_by_start = defaultdict(set)
    for number, month in enumerate(MONTHS, start=1):
        # Catalan's names include their preposition.
        month_names = [
            re.sub("^d(?:e |’)", "", locale.months[context][width][number]) for context, width in forms
        ]
        for style in ("full", "long", "medium"):
            text = dates.format_date(date(2026, number, 15), style, locale)
            fillers += _words_in(text)
            # Hebrew, Basque and others attach a word such as "of" to the name.
            for name in filter(_is_spaced, month_names):
                names |= dict.fromkeys(re.findall(f"{_LETTER}*{re.escape(name)}{_LETTER}*", text), month)
        # Japanese and others write the month as its number and a word, and some programs pad that number.
        month_names += [re.sub(r"\d+", f"{number:02}", name) for name in month_names]
        names |= dict.fromkeys(month_names, month)
        # The C library and spreadsheets cut a name to three or four letters, where CLDR keeps more.
        for name in month_names:
            if name.isalpha() and _is_spaced(name):
                months_by_start[name[:3].upper()].add(month)
                months_by_start[name[:4].upper()].add(month)
    if locale.language == "de":
        names["Mrz"] = "MAR"  # As Windows has it.
    for context, width in forms:
        periods = locale.day_periods[context][width]
        names |= {periods[half]: half.upper() for half in ("am", "pm") if half in periods}

    starts = {start: months.pop() for start, months in months_by_start.items() if len(months) == 1}
    vocabulary: dict[str, str] = {}
    for word, meaning in [*dict.fromkeys(fillers, "").items(), *starts.items(), *names.items()]:
        if not word.strip(".").isdigit():  # Some languages shorten a month to its bare number.
            vocabulary |= dict.fromkeys(_spellings(word), meaning)
    return vocabulary


def _words_in(text: str) -> list[str]:
    """Split a text into its words, without its numbers and punctuation."""
    return re.findall(f"{_LETTER}+", re.sub("[\u200e\u200f\u061c]", "", text))


def _is_spaced(word: str) -> bool:
    """Whether a word's script puts spaces between words, which Chinese, Japanese and Korean dates do not."""
    return max(word) < "\u2e80"


def _spellings(word: str) -> set[str]:
    """Spell a word in capitals with no final dot: as it is, with its accents apart, and without accents."""
    capitals = " ".join(word.upper().split()).rstrip(".")
    decomposed = unicodedata.normalize("NFD", capitals)
    return {capitals, decomposed, re.sub("[\u0300-\u036f]", "", decomposed)} - {""}


def _any_of(words: Iterable[str]) -> str:
    """Write a regular expression for any of `words` as a whole word. Dots and spaces in one are optional."""
    spaced: list[str] = []
    unspaced: list[str] = []
    for word in sorted(words, key=lambda word: (-len(word), word)):
        pattern = r"[.\s]{0,2}".join(map(re.escape, re.split(r"[. ]+", word)))
        if word[0].isdigit():
            pattern = rf"(?<!\d){pattern}"
        if word[-1].isdigit():
            pattern = rf"{pattern}(?!\d)"
        (spaced if _is_spaced(word) else unspaced).append(pattern)
    # The first look-ahead saves trying every word at each digit and space.
    whole_words = [rf"(?={_LETTER}|\d+[-\s]?{_LETTER})(?<!{_LETTER})(?:{'|'.join(spaced)})(?!{_LETTER})"]
    return f"(?:{'|'.join(unspaced + (whole_words if spaced else [])) or '(?!)'})"
