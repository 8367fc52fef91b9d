"""Each ready config, on the made-up term written in its vendor's form."""

import csv
import gzip
import itertools
import json
import shutil
from collections import Counter

import pytest

from idisc_spark import IDisc
from idisc_spark.cli import main
from tests.conftest import ROOT
from tests.io.sources import term
from tests.io.sources.term import EVENTS, STUDENTS, write_csv

# Each export is written by a function that returns what should be counted, and the rows with no key.
# The term is far shorter than the configs' twelve weeks.
OVERRIDES = ["timezone=Europe/London", "events.max_lag=100", "model.ranks=[2]", "model.restarts=1"]


def weekly(key, categories):
    return Counter((key(event.student), event.day // 7 + 1, *categories(event)) for event in EVENTS)


def write_roster(folder, columns, key):
    rows = [
        (*key(s).split("/", len(columns) - 1), "2025-10-20", "dropped" if d else "completed")
        for s, d in STUDENTS.items()
    ]
    write_csv(folder / "roster.csv", [*columns, "course_start", "outcome"], rows)


def kdd_cup_2015(folder):
    log = [(event.student, event.time.isoformat(), "server", event.kind, "x9Qa") for event in EVENTS]
    write_csv(folder / "log_train.csv", ["enrollment_id", "time", "source", "event", "object"], log)
    enrolments = [(student, f"u{student}", "DPnL") for student in STUDENTS]
    write_csv(folder / "enrollment_train.csv", ["enrollment_id", "username", "course_id"], enrolments)
    write_csv(
        folder / "truth_train.csv", None, [(student, int(dropped)) for student, dropped in STUDENTS.items()]
    )
    write_csv(folder / "date.csv", ["course_id", "from", "to"], [("DPnL", "2025-10-20", "2025-11-18")])
    return Counter((event.student, event.day + 1, "server", event.kind) for event in EVENTS), 0


def oulad(folder):
    def write(name, columns, rows):
        header = ["code_module", "code_presentation", *columns.split()]
        write_csv(folder / name, header, [("AAA", "2013J", *row) for row in rows], quoting=csv.QUOTE_ALL)

    clicks = [(event.student, term.KINDS.index(event.kind), event.day, 3) for event in EVENTS]
    write("studentVle.csv", "id_student id_site date sum_click", [("100", 0, -40, 4), *clicks, *clicks])
    write("vle.csv", "id_site activity_type week_from", [(*site, "") for site in enumerate(term.KINDS)])
    write(
        "studentInfo.csv",
        "id_student final_result",
        [(s, "Fail" if d else "Pass") for s, d in STUDENTS.items()],
    )
    registrations = [(student, -30, "?" if dropped else "") for student, dropped in STUDENTS.items()]
    write("studentRegistration.csv", "id_student date_registration date_unregistration", registrations)
    write("assessments.csv", "id_assessment assessment_type date weight", [(1752, "TMA", 19, 10)])
    # The first student's mark was carried over from an earlier attempt, and the second's is not known.
    marks = [
        (1752, student, 18 if index else -1, int(not index), "?" if index == 1 else 78)
        for index, student in enumerate(STUDENTS)
    ]
    header = ["id_assessment", "id_student", "date_submitted", "is_banked", "score"]
    write_csv(folder / "studentAssessment.csv", header, marks, quoting=csv.QUOTE_ALL)

    visits = weekly("AAA/2013J/{}".format, lambda event: [event.kind, "(missing)"])
    expected = {cell: 6 * count for cell, count in visits.items()}
    for _, student, day, _, score in marks:
        band = "(missing)" if score == "?" else "70 to under 85"
        expected[f"AAA/2013J/{student}", 3 if day > 0 else 1, "tma", band] = 1
    return expected, 0


def open_edx(folder):
    course = "course-v1:Uni+CS1+2025"
    details = {
        "video": {"event_type": "play_video", "event": '{"currentTime": 3}'},
        "quiz": {"name": "problem_check", "event_type": "/xblock/handler", "event": {"grade": 1}},
        "forum": {
            "event_type": f"/courses/{course}/discussion",
            "name": f"/courses/{course}/discussion",
            "event": "",
        },
    }
    records = [
        {
            "time": f"{event.utc:%Y-%m-%dT%H:%M:%S}.{'1' * (9 if event.day % 2 else 6)}+00:00",
            "context": {"user_id": int(event.student), "course_id": course},
            "event_source": "browser",
            **details[event.kind],
        }
        for event in EVENTS
    ]
    records += [records[0] | {"context": {"user_id": user, "course_id": course}} for user in ("", None)]
    (folder / "tracking").mkdir()
    text = "\n".join(map(json.dumps, records[:100]))
    prefix = "2025-11-10 09:40:00,120 INFO 7 [tracking] [user 101] [ip 192.0.2.1] logger.py:41 - "
    by_tutor = "\n".join(prefix + json.dumps(record) for record in records[100:])
    (folder / "tracking" / "tracking.log").write_text(by_tutor)
    (folder / "tracking" / "tracking.log-20251110.gz").write_bytes(gzip.compress(text.encode()))
    key = f"{{}}/{course}".format
    write_roster(folder, ["user_id", "course_id"], key)
    names = {"video": "play_video", "quiz": "problem_check", "forum": "page request"}
    return weekly(key, lambda event: ["browser", names[event.kind]]), 2


def moodle_table(folder):
    def row(event, user=None, origin="web", real_user="NULL", anonymous=0):
        time = int(event.utc.timestamp())
        return [
            f"mod_{event.kind}",
            "viewed",
            "module",
            user or event.student,
            7,
            '{"a":"b"}',
            time,
            origin,
            real_user,
            anonymous,
        ]

    ignored = [row(EVENTS[0], user="-1"), row(EVENTS[0], origin="cli"), row(EVENTS[0], real_user=2)]
    ignored += [row(EVENTS[0], anonymous=1)]
    header = [
        "component",
        "action",
        "target",
        "userid",
        "courseid",
        "other",
        "timecreated",
        "origin",
        "realuserid",
        "anonymous",
    ]
    write_csv(folder / "mdl_logstore_standard_log.csv", header, [*map(row, EVENTS), *ignored])
    write_roster(folder, ["userid", "courseid"], "{}/7".format)
    return weekly("{}/7".format, lambda event: [f"mod_{event.kind}", "viewed module"]), 0


def moodle_download(folder):
    def row(event, name="Sam Lee", description="The user with id '{}' viewed the module with id '643'."):
        time = f"{event.time.day}/{event.time:%m/%y, %H:%M:%S}"
        return [
            time,
            name,
            "-",
            "Page: FAQ",
            event.kind,
            "Viewed",
            description.format(event.student),
            "web",
            "::1",
        ]

    others = [row(EVENTS[0], name="Ann Roy as Sam Lee"), row(EVENTS[0], description="An item was created.")]
    header = (
        "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin,IP address"
    )
    earlier = [row(event, name="Sam Roy") for event in EVENTS if event.day < 14]
    for day, rows in ("03", earlier), ("10", [*map(row, EVENTS), *others]):
        write_csv(folder / f"logs_CS1_202511{day}-0900.csv", header.split(","), rows, "utf-8-sig")
    write_roster(folder, ["userid"], str)
    return weekly(str, lambda event: [event.kind, "viewed"]), 1


def canvas_rows():
    ids = itertools.count()

    def row(event, user, real_user="", action="show"):
        time = f"{event.utc:%Y-%m-%dT%H:%M:%S}.123Z"
        return [
            "2026-01-01T00:00:00Z",
            f"a{next(ids)}",
            time,
            user,
            real_user,
            7,
            '/search?q="a\nb"',
            event.kind,
            action,
        ]

    log = [row(event, f"21070000000000{event.student}") for event in EVENTS]
    log += [row(event, f"21070000000000{event.student}", action="ping") for event in EVENTS[:50]]
    log += [row(EVENTS[0], ""), row(EVENTS[0], "21070000000000100", real_user=2)]
    values = "timestamp user_id real_user_id course_id url web_application_controller web_application_action"
    header = ["meta.ts", "key.id", *(f"value.{name}" for name in values.split())]
    return header, log


def canvas(folder):
    header, log = canvas_rows()
    write_csv(folder / "web_logs" / "job_1" / "part-00000.csv", header, [*log[:200], log[0]])
    write_csv(folder / "web_logs" / "job_2" / "part-00000.csv", header, log[150:])
    return canvas_roster(folder)


def canvas_json(folder):
    """With no nulls written, and nobody acting as a student."""
    header, log = canvas_rows()
    records = [{"meta": {}, "key": {}, "value": {}} for _ in log[:-1]]
    for record, row in zip(records, log, strict=False):
        for (part, name), value in zip((name.split(".") for name in header), row, strict=True):
            record[part] |= {name: int(value) if str(value).isdigit() else value} if value else {}
    for job, job_records in ("job_1", records[:200]), ("job_2", records[150:]):
        (folder / "web_logs" / job).mkdir(parents=True)
        text = "\n".join(map(json.dumps, job_records))
        (folder / "web_logs" / job / "part-00000.json.gz").write_bytes(gzip.compress(text.encode()))
    return canvas_roster(folder)


def canvas_roster(folder):
    key = "21070000000000{}/7".format
    write_roster(folder, ["user_id", "course_id"], key)
    return weekly(key, lambda event: [event.kind, "show"]), 1


def xapi(folder):
    def identities(student):
        """The actor as the statement has it, and as the roster has it."""
        return [
            ({"mbox": f"mailto:S{student}@example.org"}, f"s{student}@example.org"),
            ({"mbox_sha1sum": f"ebd31e{student}"}, f"ebd31e{student}"),
            ({"openid": f"https://id.example.org/{student}"}, f"https://id.example.org/{student}"),
            (
                {"account": {"homePage": "https://example.org", "name": student}},
                f"https://example.org|{student}",
            ),
        ][int(student) % 4]

    statements = [
        {
            "actor": identities(event.student)[0],
            "verb": {"id": "http://adlnet.gov/expapi/verbs/experienced", "display": {"en-US": "saw"}},
            "object": {
                "id": "https://example.org/1",
                "definition": {"type": f"https://example.org/{event.kind}"},
            },
            "timestamp": (event.utc if event.day % 2 else event.time).isoformat(),
        }
        for event in EVENTS
    ]
    statements += [statements[0] | {"actor": {"objectType": "Group", "member": [statements[0]["actor"]]}}]
    statements += [statements[0] | {"verb": {"id": "http://adlnet.gov/expapi/verbs/voided"}}]
    (folder / "statements").mkdir()
    statements = [statement | {"id": f"s{i}"} for i, statement in enumerate(statements)]
    files = {
        "array.json": json.dumps(statements[:100], indent=1),
        "page-1.json": json.dumps({"statements": statements[90:150], "more": "/next"}),
        "page-2.json": json.dumps({"more": "", "statements": statements[150:200]}, indent=1),
        "page-3.json": json.dumps({"statements": [], "more": ""}),
        "stored.jsonl": "\n".join(
            json.dumps({"id": 1, "statement": statement}) for statement in statements[200:250]
        ),
        "nested.json": json.dumps([statements[250:260], statements[260:300]]),
        "lines.jsonl": "\n".join(map(json.dumps, statements[300:])),
    }
    for name, text in files.items():
        (folder / "statements" / name).write_text(text)
    write_roster(folder, ["learner"], lambda student: identities(student)[1])
    return weekly(lambda student: identities(student)[1], lambda event: ["experienced", event.kind]), 1


EXPORTS = [kdd_cup_2015, oulad, open_edx, moodle_table, moodle_download, canvas, canvas_json, xapi]


def copy_config(export, folder):
    name = export.__name__.removesuffix("_json").replace("_", "-")
    return str(shutil.copy(ROOT / "conf" / f"{name}.toml", folder))


def as_of(export):
    return "84" if export is oulad else "2026-01-12"


@pytest.mark.heavy
@pytest.mark.parametrize("export", EXPORTS)
def test_a_ready_config_counts_every_event(spark, tmp_path, export):
    expected, keyless = export(tmp_path)
    estimator = IDisc.from_config(copy_config(export, tmp_path), OVERRIDES)
    studied = term.study(estimator, *estimator.read(spark), as_of(export))
    assert term.counts(studied) == expected
    assert studied.students.classes == (20, 20)
    rows = studied.rows
    assert (rows.no_key, rows.not_on_roster, rows.unreadable) == (keyless, 0, {})


@pytest.mark.heavy
@pytest.mark.parametrize("export", EXPORTS)
def test_a_ready_config_fits_and_scores(spark, tmp_path, export):
    export(tmp_path)
    usual = [copy_config(export, tmp_path), "--model", str(tmp_path / "model"), "--as-of", as_of(export)]
    usual += [f"--set={override}" for override in OVERRIDES]
    assert main(["fit", *usual]) == 0
    assert main(["score", *usual, "--out", str(tmp_path / "scores")]) == 0
    scores = spark.read.parquet(str(tmp_path / "scores"))
    assert scores.where("status = 'scored'").count() == len(STUDENTS)
