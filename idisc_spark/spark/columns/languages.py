"""The languages in which a table writes the words in its times, settled from its values."""

import re
from collections import defaultdict

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.settings import TableSettings
from idisc_spark.errors import IDiscError

from .month_names import LANGUAGES
from .time_patterns import MAX_TIME_CHARACTERS, english_reading, may_have_words, readings_by_language
from .values import Field

# Seven weekdays, twelve months and two halves of the day make 168 wordings. Far rarer ones are no times.
_MOST_WORDINGS = 1_000


def infer_languages(
    frame: DataFrame, times: list[Field], samples: dict[str, list[str]], table: TableSettings, role: str
) -> list[str]:
    """List the languages that fit the words in `times`. There are none if their first values need none.

    `samples` has each column's first values. Several languages may fit, as "7 Sep 2026" can be followed by
    "Oct" or by "Okt". Those of the config or the fit are preferred. Raises IDiscError if a value means
    different times in two that fit. `role` names the table in that message.
    """
    examples = []
    for field in times:
        wordings = {
            re.sub(r"\d+", "0", value): value for value in samples[field.name] if may_have_words(value)
        }
        in_english = [english_reading(value, table.time_format) for value in wordings.values()]
        # In English, a time with only "PM", "T" or "UTC" has no words that could differ further down.
        if not all(in_english):
            examples += _one_of_each_wording(frame, field)
        elif any(reading and reading.month_name for reading in in_english):
            examples += wordings.values()

    candidates = list(dict.fromkeys([*table.language, *LANGUAGES]))
    readings = {value: readings_by_language(value, candidates, table.time_format) for value in examples}
    languages = _languages_that_fit(
        {value: set(by_language) for value, by_language in readings.items()}, table.language
    )
    if "en" in languages:
        # English names keep their meaning, although "mar" can be the start of November in Finnish.
        for by_language in readings.values():
            languages = [
                name
                for name in languages
                if "en" not in by_language or by_language.get(name) in (None, by_language["en"])
            ]

    for value, by_language in readings.items():
        language_by_reading = {by_language[name]: name for name in languages if name in by_language}
        if len(language_by_reading) > 1:
            one, another, *_ = language_by_reading.values()
            raise IDiscError(
                f'The {role} have times such as "{value}", which means one time in the language "{one}" and '
                f'another in "{another}". Set `{role}.language` to the one that is meant.'
            )
    return languages


def _languages_that_fit(languages_by_value: dict[str, set[str]], preferred: list[str]) -> list[str]:
    """List the languages that read the most values, then those that read most of the rest, and so on.

    Files from different accounts can be in different languages. Where some of `preferred` read as many values
    as any language does, only those are taken.
    """
    unread = {value for value, languages in languages_by_value.items() if languages}
    chosen = []
    while unread:
        values_by_language = defaultdict(set)
        for value in unread:
            for language in languages_by_value[value]:
                values_by_language[language].add(value)
        most = max(map(len, values_by_language.values()))
        best = sorted(language for language, values in values_by_language.items() if len(values) == most)
        for language in [language for language in best if language in preferred] or best:
            chosen.append(language)
            unread -= values_by_language[language]
    return chosen


def _one_of_each_wording(frame: DataFrame, field: Field) -> list[str]:
    """Read the whole column, and return a value for each way in which words and numbers follow each other.

    The first rows are often all of one month, whose name can be another month's in another language.
    """
    texts = frame.select(field.column.alias("text")).where(F.length("text") <= MAX_TIME_CHARACTERS)
    wordings = texts.groupBy(F.regexp_replace("text", r"\d+", "0")).agg(
        F.max("text"), F.count("*").alias("rows")
    )
    commonest = wordings.orderBy(F.desc("rows")).head(_MOST_WORDINGS)
    return [text for _, text, _ in commonest if may_have_words(text)]
