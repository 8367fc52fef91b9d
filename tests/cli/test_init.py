import json
import re
import tomllib
from datetime import datetime, timedelta

import pytest
from openpyxl import Workbook

from idisc_spark.cli import main
from idisc_spark.cli.init.draft import draft_config
from idisc_spark.config.file import load_config
from idisc_spark.errors import IDiscError

START = datetime(2025, 9, 7, 9, 40)
KINDS = ["video", "quiz", "forum"]
ROSTER = ["id,start,result"] + [f"{100 + i},2025-09-07,{['Pass', 'Fail'][i % 2]}" for i in range(20)]


def visits(days=28, count=240):
    """Each event's number, student, time and kind."""
    return [(i, 100 + i % 20, START + timedelta(days=i * days // count), KINDS[i % 3]) for i in range(count)]


def log(days=28):
    return ["id,time,kind", *(f"{student},{time},{kind}" for _, student, time, kind in visits(days))]


def draft(spark, folder, events, students=ROSTER, *overrides, name="events.csv", encoding="utf-8"):
    """The config, and what it leaves to do. With nothing to do, `init` has also fitted it."""
    (folder / name).write_text("\n".join(events), encoding=encoding)
    (folder / "students.csv").write_text("\n".join(students), encoding="utf-8")
    text = draft_config(spark, str(folder / name), str(folder / "students.csv"), overrides)
    (folder / "config.toml").write_text(text, encoding="utf-8")
    return load_config(folder / "config.toml"), re.findall(r"^# TODO (\w+)", text, re.MULTILINE)


def without_outcome(roster):
    """A roster that leaves the label to do, which spares a test the fit."""
    return [line.rpartition(",")[0] for line in roster]


def test_a_draft_for_text_with_awkward_names(spark, tmp_path):
    events = ['id;User ID;Time;"Event ""type"" `x`";fold;Completed;quiz_id;Clicks'] + [
        f"{i};{i % 20};{7 + i % 14}/09/26 10:00;e{i % 7 % 2};f{i % 3};{'yn'[i % 2]};q{i % 4};{i % 3}"
        for i in range(200)
    ]
    students = ["id,fold,Completed,Start date"] + [f"{i},f{i % 3},{i % 2 == 0},2026-09-07" for i in range(20)]
    config, to_do = draft(spark, tmp_path, events, students)
    assert to_do == []
    assert (config.key, config.events.columns) == (["id"], {"id": "`User ID`"})
    assert (config.students.label, config.students.positive) == ("Completed", ["False"])
    assert (config.events.weight, config.events.date_order) == ("Clicks", "day-first")
    assert (config.time.origin, config.time.step, config.time.periods) == ("Start date", "1d", 14)
    assert [mode.column for mode in config.modes] == ["Time", 'Event "type" `x`']


def test_an_account_is_known_by_its_name_and_a_verb_is_one_mode(spark, tmp_path):
    statements = [
        {
            "actor": {"account": {"homePage": "https://example.org", "name": str(student)}},
            "timestamp": f"0{1 + i % 9}/09/2026",
            "verb": {"id": f"https://example.org/{kind}", "display": {"en-US": kind}},
        }
        for i, student, _, kind in visits()
    ]
    students = ["learner,group"] + [f"{100 + i},{'AB'[i % 2]}" for i in range(20)]
    config, to_do = draft(spark, tmp_path, map(json.dumps, statements), students, name="tracking.log")
    assert to_do == ["date_order", "label", "positive"]
    assert config.events.columns == {"learner": "`actor`.`account`.`name`"}
    assert [mode.expr.split(".")[0] for mode in config.modes[1:]] == ["`verb`"]


def test_the_key_is_the_column_that_matches_and_the_span_follows_the_order(spark, tmp_path):
    events = ["Time,Affected user,User full name,Event name"] + [
        f"{time.month}/{time.day}/25 09:40,{f'Ann {student}' if i < 18 else '-'},Ann {student},{kind}"
        for i, student, time, kind in visits()
    ]
    students = ["StudentId,employment_status"] + [
        f"Ann {100 + i},{['employed', 'not employed'][i % 2]}" for i in range(20)
    ]
    config, to_do = draft(spark, tmp_path, events, students)
    assert to_do == ["label", "positive"]
    assert config.events.columns == {"StudentId": "`User full name`"}
    assert (config.time.origin, config.time.step, config.time.periods) == ("2025-09-07", "1d", 28)


def test_names_are_no_mode_in_any_language_and_the_advice_can_be_taken(spark, tmp_path):
    names = {100 + i: f"Muñoz {chr(65 + i)}" for i in range(20)}
    events = ["Hora,Nombre,Código,Evento"] + [
        f"{time},{names[student]},{student},{kind}" for _, student, time, kind in visits()
    ]
    students = ["Código"] + [str(student) for student in names]
    with pytest.raises(IDiscError, match=r"add --set events\.encoding=VALUE"):
        draft(spark, tmp_path, events, students, encoding="cp1252")
    given = ["events.encoding=windows-1252", "modes.0.periods=14", "timezone=Europe/Madrid"]
    config, _ = draft(spark, tmp_path, events, students, *given, encoding="cp1252")
    assert (config.key, [mode.column for mode in config.modes]) == (["Código"], ["Hora", "Evento"])
    assert (config.events.encoding, config.time.periods, config.timezone) == ("cp1252", 14, "Europe/Madrid")


def test_a_sheet_can_be_chosen(spark, tmp_path, capsys):
    workbook = Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Autumn")
    for line in without_outcome(ROSTER):
        sheet.append(line.split(","))
    workbook.save(tmp_path / "roster.xlsx")
    (tmp_path / "log.csv").write_text("\n".join(log()))
    command = ["init", str(tmp_path / "log.csv"), str(tmp_path / "roster.xlsx")]
    assert main(command) == 2
    assert "--set students.options.sheet=VALUE" in " ".join(capsys.readouterr().err.split())
    assert main([*command, "--set", "students.options.sheet=Autumn"]) == 0
    assert tomllib.loads(capsys.readouterr().out)["students"]["options"] == {"sheet": "Autumn"}


@pytest.mark.heavy
@pytest.mark.parametrize(("end", "periods"), [(None, 14), ("end", 15)])
def test_a_course_of_101_days_fits(spark, tmp_path, end, periods):
    students = [f"{line},{'2025-12-17' if i else end}" for i, line in enumerate(ROSTER)] if end else ROSTER
    config, to_do = draft(spark, tmp_path, log(days=101), students)
    assert (to_do, config.time.step, config.time.periods, config.time.end) == ([], "7d", periods, end)
    assert main(["fit", str(tmp_path / "config.toml"), "--model", str(tmp_path / "model")]) == 0


@pytest.mark.heavy
def test_a_table_beside_the_log_brings_the_key(spark, tmp_path):
    events = ["id_assessment,id_student,date_submitted,score"] + [
        f"{1750 + i % 7},{student},{(time - START).days},{i % 101}" for i, student, time, _ in visits()
    ]
    students = ["code_module,id_student,final_result"] + [
        f"{module},{100 + i},{['Pass', 'Withdrawn'][i % 2]}" for module in ("AAA", "BBB") for i in range(20)
    ]
    assert draft(spark, tmp_path, events, students)[1] == ["key"]
    assert "[[events.lookup]]" in (tmp_path / "config.toml").read_text()

    table = ["code_module,id_assessment"] + [f"{['AAA', 'BBB'][i % 2]},{1750 + i}" for i in range(7)]
    (tmp_path / "assessments.csv").write_text("\n".join(table))
    config, to_do = draft(spark, tmp_path, events, students)
    assert (to_do, config.key) == ([], ["code_module", "id_student"])
    assert [lookup.on for lookup in config.events.lookup] == [["id_assessment"]]


@pytest.mark.heavy
def test_a_draft_that_the_fit_refuses_says_so(spark, tmp_path):
    events = [line for line in log() if line[2] not in "13579"] + ["101,2025-08-01,quiz"]
    assert draft(spark, tmp_path, events)[1] == ["The"]
    assert "The fit refuses this draft" in (tmp_path / "config.toml").read_text()


@pytest.mark.heavy
def test_a_log_of_200_columns_is_drafted_and_fitted(spark, tmp_path):
    header = "id,eventname,objectid,userid,relateduserid,timecreated," + ",".join(f"c{i}" for i in range(194))
    events = [header] + [
        f"{i},{kind},{100 + i % 19},{student},NULL,{time.timestamp():.0f}," + ",".join([f"{i % 7},5"] * 97)
        for i, student, time, kind in visits()
    ]
    config, to_do = draft(spark, tmp_path, events)
    assert (to_do, config.events.columns) == ([], {"id": "`userid`"})
    assert [mode.column for mode in config.modes] == ["timecreated", "eventname"]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["kdd-events", "kdd-daily", "oulad"])
def test_a_draft_for_real_data_has_nothing_to_do(spark, real_data, capsys, name):
    paths = [str(real_data / name / f"{role}.parquet") for role in ("events", "students")]
    assert main(["init", *paths]) == 0
    text = capsys.readouterr().out
    assert "TODO" not in text
    drafted, given = tomllib.loads(text), tomllib.loads((real_data / name / "config.toml").read_text())
    assert drafted["key"] == given["key"]
    assert drafted["students"]["label"] == given["students"]["label"]
    assert {mode["column"] for mode in drafted["modes"]} == {mode["column"] for mode in given["modes"]}
