"""Times with words in other languages, as Moodle, Babel and spreadsheets write them."""

from datetime import datetime

import pytest
from babel import dates

from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.month_names import LANGUAGES, MONTHS
from idisc_spark.spark.columns.time_patterns import readings_by_language, reads_as_time
from tests.spark.columns.test_forms import configured, read_times
from tests.spark.columns.test_times import seconds

EVENING = "2023-12-28 19:31"
AS_WRITTEN = {
    "28 déc. 23, 19:31:00": EVENING,
    "jeudi 28 décembre 2023 à 19:31": EVENING,
    "1er aout 2023": "2023-08-01",
    "28 de\u0301c. 2023": "2023-12-28",
    "jueves, 28 de diciembre de 2023, 7:31\u202fp.\u00a0m.": EVENING,
    "mar, 7 mar 2023, 12:05 a. m.": "2023-03-07 00:05",
    "mar, 4 abr 2023": "2023-04-04",
    "quinta-feira, 28 de dez. de 2023 às 19:31": EVENING,
    "1 d’abril del 2023": "2023-04-01",
    "Donnerstag, 28. Dezember 2023, 19:31 Uhr": EVENING,
    "07. Mrz 23": "2023-03-07",
    "четверг, 28 декабря 2023 г., 19:31": EVENING,
    "28 ноя 2023": "2023-11-28",
    "28 października 2023": "2023-10-28",
    "28 ARALIK 2023 Perşembe, ÖS 7:31": EVENING,
    "28/12/23, 7:31 μ.μ.": EVENING,
    "28/12/23, ÖS 7:31": EVENING,
    "2023年12月28日(木曜日) 午後7:31": EVENING,
    "23年09月17日": "2023-09-17",
    "2023년 12월 28일 오후 7:31": EVENING,
    "Thứ Năm, 28 tháng 12 2023, 7:31 CH": EVENING,
    "الخميس، 28 ديسمبر 2023، 7:31 م": EVENING,
    "28 בדצמבר 2023, 19:31": EVENING,
    "2023-12-28T19:31:00Z": EVENING,
    "Thu, 28 Dec 2023 20:31:00 +0100": EVENING,
}


def test_files_in_many_languages_share_a_column(spark):
    _, readings = read_times(spark, [*AS_WRITTEN, "28 déc. 23, 19:31 CET"])
    assert dict(zip(AS_WRITTEN, readings, strict=False)) == {k: seconds(v) for k, v in AS_WRITTEN.items()}
    assert readings[-1] is None


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_month_and_half_of_the_day_in_every_language(language):
    misread = []
    for month, name in enumerate(MONTHS, start=1):
        time = datetime(2026, month, 13 + month, 9 + 12 * (month % 2), 40)
        texts = [
            dates.format_datetime(time, f"d {code} y, h:mm a", locale=language) for code in ("MMMM", "LLLL")
        ]
        clock = dates.format_time(time, "h:mm a", locale=language)
        texts.append(f"{dates.format_date(time, 'full', language)}, {clock}")
        expected = {language: (name, "P" if month % 2 else "A")}
        misread += [text for text in texts if readings_by_language(text, [language], None) != expected]
    assert misread == []


def test_a_name_that_two_languages_share_is_settled_further_down_or_refused(spark):
    november, october = seconds("2026-11-07"), seconds("2026-10-07")
    polish, readings = read_times(spark, ["7 lis 2026"] * 1_100 + ["7 gru 2026"])
    assert (readings[0], polish.events.language) == (november, ["pl"])
    assert read_times(spark, ["7 lis 2026"], polish)[1] == [november]
    assert read_times(spark, ["7 lis 2026"], configured(language="hr"))[1] == [october]
    with pytest.raises(IDiscError, match=r'"7 lis 2026", which means one time in.*`events.language`'):
        read_times(spark, ["7 lis 2026"])


def test_names_that_look_english_at_first(spark):
    _, readings = read_times(
        spark, ["7 Mar 2026"] * 1_100 + ["7 Des 2026", "7 Okt 2026", "7 Oct 2026", "7 Mei 2026"]
    )
    # "Mar" could be Indonesian or Irish, in which "Mei" is May and June.
    assert readings[-5:] == [*(seconds(f"2026-{month}-07") for month in ("03", "12", "10", "10")), None]
    assert read_times(spark, ["7 mar 2026", "7 jou 2026"])[1] == [
        seconds("2026-11-07"),
        seconds("2026-12-07"),
    ]


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("%d/%m/%Y %I:%M:%S %p", "28/12/2023 07:31:00 p. m."),
        ("%Hh%M, %A %d de %B de %Y", "19h31, quinta-feira 28 de dezembro de 2023"),
        ("%a %b %d %I:%M %p %Y", "Πέμ Δεκ 28 7:31 μ.μ. 2023"),
    ],
)
def test_a_time_format_takes_names_in_any_language(spark, form, text):
    assert read_times(spark, [text], configured(time_format=form))[1] == [seconds(EVENING)]


def test_a_language_is_given_by_its_code():
    assert configured(language="pt-BR").events.language == ["pt_BR"]
    assert configured(language=LANGUAGES).events.language == LANGUAGES
    with pytest.raises(IDiscError, match=r'`events.language`.*"French" is not the code of a language'):
        configured(language="French")


def test_other_words_and_numbers_are_no_time():
    assert reads_as_time("28 déc. 23, 19:31:55")
    assert [text for text in ("Quiz 12 of 20", "3 de 10", "Week 1, part 22") if reads_as_time(text)] == []
