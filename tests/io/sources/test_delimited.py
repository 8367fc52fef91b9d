"""One small table, saved in the ways that people and programs save it."""

import csv
import gzip
import io
import tracemalloc
from datetime import datetime

import pytest
from openpyxl import Workbook

from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.documents import sniff_json
from idisc_spark.io.sources.layout import find_header
from idisc_spark.io.sources.read import MALFORMED, read_source

HEADER = ["id", "time", "minutes", "note"]
ROWS = [
    ["007", "2026-09-07 21:40:58", "2.5", 'Zoë said "oui", twice; €5'],
    ["NA", "2026-09-08 00:00:00", "1234.125", "C:\\notes\\"],
    ["9007199254740993", "2026-09-25 09:00:00", "1.125", None],
]


def saved(rows=ROWS, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def read(spark, path, **settings):
    frame = read_source(spark, Source(path=str(path), **settings), "events")
    return sorted((row.asDict() for row in frame.collect()), key=str)


def clean(rows=ROWS):
    return sorted((dict(zip([*HEADER, MALFORMED], [*row, None], strict=True)) for row in rows), key=str)


FORMS = {
    "plain": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "bom and quotes": "\ufeff" + saved(quoting=csv.QUOTE_ALL),
    "titles": "Activity, autumn term\nExported,2026-10-01\n\n" + saved(),
    "padded title": "sep=;\nActivity;;;\n;;;\n" + saved(delimiter=";"),
    "empty rows": "\n" + saved().replace("\n", "\n\n,,,\n  \n"),
    "spaces": saved(header=[" id", "time ", " minutes ", "note"]).replace("007,", " 007 , "),
    "trailing delimiters": saved(lineterminator=",\n"),
    "trailing delimiters below the header": saved([]) + saved(header=None, lineterminator=",\n"),
    "two files run together": saved(ROWS[:1]) + saved(ROWS[1:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_as_the_clean_one(spark, tmp_path, form):
    (tmp_path / "log.csv").write_bytes(FORMS[form].encode())
    assert read(spark, tmp_path / "log.csv") == clean()


def test_gzip(spark, tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(saved().encode()))
    assert read(spark, tmp_path / "log.csv.gz") == clean()


def test_backslash_escapes_as_spark_writes_them(spark, tmp_path):
    (tmp_path / "log.csv").write_text(saved(ROWS[:1]).replace('""', '\\"'))
    assert read(spark, tmp_path / "log.csv") == clean(ROWS[:1])


def test_a_quoted_newline_far_below_the_first_lines(spark, tmp_path):
    rows = [*ROWS * 500, ["8", "2026-09-09 10:00:00", "1", 'two "lines",\n\nor three']]
    (tmp_path / "log.csv").write_text("\ufeff" + saved(rows, quoting=csv.QUOTE_ALL))
    assert read(spark, tmp_path / "log.csv") == clean(rows)


def test_a_file_without_quoted_newlines_is_split_among_tasks(spark, tmp_path):
    (tmp_path / "log.csv").write_text("Title\n" + saved(ROWS * 40_000))
    frame = read_source(spark, Source(path=str(tmp_path / "log.csv")), "events")
    sizes = [
        row[1] for row in frame.selectExpr("spark_partition_id() AS task").groupBy("task").count().collect()
    ]
    assert len(sizes) == 2
    assert sum(sizes) == 120_000


def test_malformed_lines_survive_even_a_filter_and_spoil_no_other_row(spark, tmp_path):
    bad = ['5,"2026-09-07 21:4', "6,2026-09-07", "7,2026-09-07,1,too,many"]
    (tmp_path / "log.csv").write_text(saved([]) + "\n".join(bad) + "\n" + saved(header=None))
    rows = read(spark, tmp_path / "log.csv", where="minutes > 1")
    assert [row for row in rows if not row[MALFORMED]] == clean()
    assert [row[MALFORMED] for row in rows if row[MALFORMED]] == bad


def test_a_line_cut_just_after_a_quote_swallows_nothing(spark, tmp_path):
    (tmp_path / "log.csv").write_text(saved([]) + '5,"\n' + saved(header=None))
    assert [row for row in read(spark, tmp_path / "log.csv") if not row[MALFORMED]] == clean()


def test_files_are_matched_by_name(spark, tmp_path):
    folder = tmp_path / "autumn term"
    folder.mkdir()
    (folder / "week 1.csv").write_text(saved(ROWS[:1]))
    (folder / "week 2.csv").write_text(saved([ROWS[1][::-1]], [name.upper() for name in HEADER[::-1]]))
    (folder / "week 3.csv").write_text("Week 3\n" + saved(ROWS[2:], delimiter=";"))
    (folder / "week 4.csv").write_text(saved([]))
    (folder / "week 5.csv").write_text("\n")
    assert read(spark, folder) == clean()


def test_many_files_are_matched_by_name_too(spark, tmp_path):
    for day in range(15):
        (tmp_path / f"{day}.csv").write_text(
            saved([row[:: (-1) ** day] for row in ROWS], HEADER[:: (-1) ** day])
        )
    assert read(spark, tmp_path) == clean(ROWS * 15)


def test_no_value_is_rewritten_as_a_number(spark, tmp_path):
    (tmp_path / "roster.csv").write_text("id,mark\n123 500 456,3.5\n")
    assert read(spark, tmp_path / "roster.csv") == [{"id": "123 500 456", "mark": "3.5", MALFORMED: None}]


def test_two_stray_quotes_swallow_no_row(spark, tmp_path):
    notes = ["none"] * 3_000
    notes[1_200], notes[2_000], notes[2_001], notes[2_002] = '"machine learning', 'monitor 15"', '"a', 'b"'
    lines = [f"{i}\t{note}\t2026-09-07" for i, note in enumerate(notes)]
    (tmp_path / "log.tsv").write_text("\n".join(["id\tnote\ttime", *lines]))
    rows = read(spark, tmp_path / "log.tsv")
    assert {int(row["id"]): row["note"] for row in rows if not row[MALFORMED]} == dict(enumerate(notes))


@pytest.mark.parametrize("mark", [" ", "\t", ","])
def test_row_names_as_r_writes_them(spark, tmp_path, mark):
    text = '"id"|"time"|"kind"\n"1"|101|"2026-09-07 10:00"|"quiz"\n"2"|101|"2026-09-08 10:00"|"a video"\n'
    (tmp_path / "log.txt").write_text(text.replace("|", mark))
    cells = [(row["id"], row["time"], row["kind"]) for row in read(spark, tmp_path / "log.txt")]
    assert cells == [("101", "2026-09-07 10:00", "quiz"), ("101", "2026-09-08 10:00", "a video")]


def test_totals_and_a_gradebooks_own_rows_are_no_students(spark, tmp_path, caplog):
    lines = ["Student,ID,Quiz (7)", ",,Manual Posting", "    Points Possible,,10.00", '"Total, Ann",101,7']
    (tmp_path / "grades.csv").write_text("\n".join([*lines, "Sum,102,8", "Total,,15"]))
    roster = read_source(spark, Source(path=str(tmp_path / "grades.csv")), "students")
    assert sorted(row.ID for row in roster.collect()) == ["101", "102"]
    assert caplog.messages == [
        "Left out 3 rows of the roster as totals, and not students: "
        '"Manual Posting", "Points Possible", "Total".'
    ]


@pytest.mark.parametrize(
    ("students", "totals"),
    [
        ("band,id,left High,1,0 Average,2,1 Low,3,1 Average,4, Low,5,0", ""),
        ("band,id,mark High,1,7.5 Average,2,5.5 Low,3,1.5 Low,4,2.5", "Average,,4.25 Total,,17"),
        ("band,id Average,1 Average,2", ""),
        ("band,id,course,mark High,1,A,70 Low,1,B,20 Low,2,A,31 Low,2,B, High,1,C,90 Average,3,A,", ""),
        ("surname,login,result Lee,al3,Pass Total,bt7,Fail Summe,cs1, Roy,dr2,Pass", ""),
        ("id,mark,left 1,70,0 2,55,1 3,20,1", "Total,145,2 Average,48,0.67"),
        ("course,id,result A,1,Pass A,2,Fail B,1,Pass", "Subtotal,, Total,4,"),
    ],
)
def test_a_student_is_never_taken_for_a_row_of_totals(spark, tmp_path, caplog, students, totals):
    (tmp_path / "roster.csv").write_text("\n".join(students.split() + totals.split()))
    roster = read_source(spark, Source(path=str(tmp_path / "roster.csv")), "students").drop(MALFORMED)
    assert [",".join(cell or "" for cell in row) for row in roster.collect()] == students.split()[1:]
    assert [message.split()[2] for message in caplog.messages] == (
        [str(len(totals.split()))] if totals else []
    )


@pytest.mark.parametrize("name", ["log.csv", "log.json"])
def test_lines_of_odd_spaces_are_blank(spark, tmp_path, name):
    (tmp_path / name).write_text("\u00a0\n\u3000,\x0c\n")
    with pytest.raises(IDiscError, match="holds only empty files"):
        read(spark, tmp_path / name)
    (tmp_path / name).write_text("\u00a0\n" + ("id,n\n7,1" if name.endswith("csv") else '{"id": "7"}'))
    assert "7" in [row["id"] for row in read(spark, tmp_path / name)]


def test_a_stray_comma_in_a_short_file_is_not_rs_row_names():
    rows = [
        line.split(",") for line in ("id,on,note", "2,2026-10-05,a", "6,2026-10-06,b", "3,2026-10-07,c,d")
    ]
    assert find_header(rows, [], "calls.csv")[0][:3] == ["id", "on", "note"]


def test_a_blank_header_names_no_column():
    assert find_header([["\u00a0", " "]], [], "log.csv") == (["_c0", "_c1"], 1)
    assert not sniff_json(["\u00a0"], []).is_multiline


def test_formatting_at_a_sheets_far_edge_takes_no_memory(spark, tmp_path):
    workbook = Workbook()
    for row in [["id", "result"], *([number, "Pass"] for number in range(1_000))]:
        workbook.active.append(row)
    workbook.active["XFD1"].number_format = "0.00"
    workbook.save(tmp_path / "roster.xlsx")
    tracemalloc.start()
    frame = read_source(spark, Source(path=str(tmp_path / "roster.xlsx")), "students")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (frame.columns, frame.count()) == (["id", "result"], 1_000)
    assert peak < 50e6  # Storing every cell would take 130 MB.


def test_a_file_without_a_header(spark, tmp_path):
    (tmp_path / "log.csv").write_text("\ufeff" + saved(header=None))
    assert read(spark, tmp_path / "log.csv", names=HEADER) == clean()
    with pytest.raises(IDiscError, match=r"`names` lists 2 columns, but the rows of \S+ have 4"):
        read(spark, tmp_path / "log.csv", names=["id", "time"])


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "gb18030"])
def test_another_encoding_must_be_named(spark, tmp_path, encoding):
    (tmp_path / "log.csv").write_bytes(saved(lineterminator="\r\n").encode(encoding))
    with pytest.raises(IDiscError, match=r"log.csv is not UTF-8. Set `events.encoding`"):
        read(spark, tmp_path / "log.csv")
    assert read(spark, tmp_path / "log.csv", encoding=encoding) == clean()


def test_a_workbook(spark, tmp_path):
    workbook = Workbook()
    sheet = workbook.active
    for row in [["Roster, autumn"], [], HEADER]:
        sheet.append(row)
    for key, time, minutes, note in ROWS:
        sheet.append([7 if key == "007" else key, datetime.fromisoformat(time), float(minutes), note])
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "roster.xlsx")
    expected = [{name: row[name] for name in HEADER} for row in clean()]
    assert read(spark, tmp_path / "roster.xlsx") == expected

    workbook.create_sheet("Spring").append(HEADER)
    workbook.save(tmp_path / "roster.xlsx")
    with pytest.raises(IDiscError, match=r"2 sheets with data \(Sheet, Spring\).*`events.options.sheet`"):
        read(spark, tmp_path / "roster.xlsx")
    assert read(spark, tmp_path / "roster.xlsx", options={"sheet": "Sheet"}) == expected
