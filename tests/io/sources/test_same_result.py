"""The same term, saved and typed in other ways, gives the same tensors."""

import gzip
from collections import Counter
from datetime import date, timedelta, timezone
from itertools import cycle

import pandas as pd
import pytest
from openpyxl import Workbook

from idisc_spark.cli import main
from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source
from tests.io.sources import term
from tests.io.sources.term import AS_OF, EVENTS, EXPECTED, LOG, ROSTER, STUDENTS

TIME_FORMS = [
    lambda event: event.time.isoformat(),
    lambda event: f"{event.time}.123456789",
    lambda event: f"{event.utc:%Y-%m-%dT%H:%M:%S}.5Z",
    lambda event: event.utc.astimezone(timezone(-timedelta(hours=9, minutes=30))).isoformat(),
    lambda event: f"{event.utc.timestamp():.0f}",
    lambda event: f"{event.utc.timestamp():.0f}999",
    lambda event: f"{event.time.day} {event.time:%b %Y}",
    lambda event: f"{event.time.day}/{event.time:%m/%y, %H:%M}",
]
SPELLINGS = [str.title, str.upper, " {} ".format, str]


def untidy_log():
    forms = zip(EVENTS, cycle(TIME_FORMS), cycle([*SPELLINGS, str]), strict=False)
    return [(event.student, time(event), spelling(event.kind)) for event, time, spelling in forms]


def test_every_form_of_time_category_and_label(spark):
    words = {True: cycle(["1", "1.0", "TRUE"]), False: cycle(["0", "0.0", "false"])}
    starts = cycle(["2025-10-20", "20 Oct 2025", "10/20/2025", "20251020"])
    roster = [(student, next(starts), next(words[dropped])) for student, dropped in STUDENTS.items()]
    studied = term.study(term.idisc(positive=1), *term.frames(spark, untidy_log(), roster))
    assert term.counts(studied) == EXPECTED
    assert studied.grid.shape == (term.DAYS, 5)
    assert studied.students.classes == (20, 20)


@pytest.mark.parametrize(
    "time", ["timestamp_seconds(bigint(time))", "bigint(time) * 1000"], ids=["timestamp", "milliseconds"]
)
def test_typed_columns_match_text_across_a_change_of_the_clocks(spark, time):
    log = [(event.student, f"{event.utc.timestamp():.0f}", event.kind) for event in EVENTS]
    events, students = term.frames(spark, log)
    events = events.selectExpr("int(id) AS id", f"{time} AS time", "kind")
    assert term.counts(term.study(term.idisc(positive="fail"), events, students)) == EXPECTED


def write_untidy_files(folder):
    """Three exports with different ids, layouts and weights' spellings, and a workbook for a roster."""
    odd_ids = {"100": "007", "101": "7", "102": "NA", "103": "9007199254740993", "104": "9007199254740992"}
    log = [(odd_ids.get(student, student), *rest) for student, *rest in untidy_log()]
    logs = folder / "logs"
    term.write_csv(
        logs / "a.csv",
        ["\ufeffID ", " Time", "KIND", "Minutes", "Note"],
        [(*row, "1,5", 'a "quoted"\nnewline') for row in log[:100]],
        delimiter=";",
    )
    rows = [
        [],
        ["note", "minutes", "kind", "time", "id"],
        *(("é", "1.5", *row[::-1]) for row in log[100:200]),
        [],
    ]
    term.write_csv(logs / "b.tsv", ["Activity report"], rows, delimiter="\t")
    last = term.write_csv(
        logs / "c.csv", ["id", "time", "kind", "minutes", "note"], [(*row, 1.5, "") for row in log[200:]]
    )
    (logs / "c.csv.gz").write_bytes(gzip.compress(last.read_bytes()))
    last.unlink()

    workbook = Workbook()
    for row in [["Autumn roster"], [], ["Id", "Start", "Result"]]:
        workbook.active.append(row)
    for student, _, result in ROSTER:
        workbook.active.append([odd_ids.get(student, int(student)), date(2025, 10, 20), result])
    workbook.save(folder / "roster.xlsx")
    return odd_ids


def test_every_form_of_file_and_id(spark, tmp_path):
    odd_ids = write_untidy_files(tmp_path)
    events = read_source(spark, Source(path=str(tmp_path / "logs")), "events")
    students = read_source(spark, Source(path=str(tmp_path / "roster.xlsx")), "students")
    studied = term.study(term.idisc(weight="minutes"), events, students)
    assert studied.rows.read == studied.rows.used == len(EVENTS)
    expected = {(odd_ids.get(student, student), *cell): 1.5 * n for (student, *cell), n in EXPECTED.items()}
    assert term.counts(studied) == expected


def test_the_model_keeps_the_order_of_day_and_month(spark):
    log = [(event.student, f"{event.time:%d/%m/%Y %H:%M}", event.kind) for event in EVENTS]
    november = [row for row in log if "/11/" in row[1]]
    with pytest.raises(IDiscError, match=r"column `time`.*fits both.*`events.date_order`"):
        term.idisc().fit(*term.frames(spark, november), as_of=AS_OF)

    model = term.idisc().fit(*term.frames(spark, log), as_of=AS_OF)
    scores = model.transform(*term.frames(spark, november), as_of=AS_OF)
    events_by_student = Counter(dict(scores.select("id", "events").collect()))
    assert events_by_student == Counter(event.student for event in EVENTS if event.time.month == 11)


CONFIG = """
key = "id"
timezone = "Europe/London"
events = {{ path = "{}", weight = "minutes" }}
students = {{ path = "{}", label = "result", positive = "Fail" }}
modes = [
    {{ kind = "time", column = "time", origin = "start", step = "1w", periods = 3 }},
    {{ kind = "category", column = "kind", values = ["video", "quiz", "forum"] }},
]
model = {{ ranks = [2], restarts = 1 }}
"""


@pytest.mark.heavy
def test_the_commands_give_the_clean_files_results(spark, tmp_path):
    odd_ids = write_untidy_files(tmp_path)
    log, roster = ([(odd_ids.get(row[0], row[0]), *row[1:]) for row in rows] for rows in (LOG, ROSTER))
    term.write_csv(tmp_path / "log.csv", ["id", "time", "kind", "minutes"], [(*row, 1.5) for row in log])
    term.write_csv(tmp_path / "roster.csv", ["id", "start", "result"], roster)

    def results(name, *paths):
        config, model, out = (tmp_path / f"{name}{suffix}" for suffix in (".toml", "-model", "-scores"))
        config.write_text(CONFIG.format(*paths))
        usual = [str(config), "--as-of", AS_OF, "--model", str(model)]
        assert main(["fit", *usual]) == 0
        assert main(["score", *usual, "--out", str(out)]) == 0
        assert main(["evaluate", *usual, "--out", f"{out}.json"]) == 0
        scores = pd.read_parquet(out).rename(columns=str.lower)
        return dict(zip(scores["id"], scores["probability"], strict=True))

    clean = results("clean", "log.csv", "roster.csv")
    assert len(clean) == len(ROSTER)
    assert results("untidy", "logs", "roster.xlsx") == pytest.approx(clean)
