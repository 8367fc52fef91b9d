import json
import tomllib
from datetime import datetime, timedelta

import pandas as pd
import pytest
from openpyxl import Workbook

from idisc_spark import IDisc, Simulation
from idisc_spark.cli import main
from idisc_spark.cli.init import sampling
from idisc_spark.cli.init.draft import draft_config
from idisc_spark.config.file import load_config
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source

from .drafts import accepted, questions, renamed

START = datetime(2025, 9, 7, 9, 40)
KINDS = ["video", "quiz", "forum"]
ROSTER = ["id,start,result"] + [f"{100 + i},2025-09-07,{['Pass', 'Fail'][i % 2]}" for i in range(20)]
# Passing has nothing to do with activity in these small logs, so `init` asks whether that is the outcome.
OUTCOME = ["label", "positive", "negative"]


def visits(days=28, count=240):
    """Each event's number, student, time and kind."""
    return [(i, 100 + i % 20, START + timedelta(days=i * days // count), KINDS[i % 3]) for i in range(count)]


def log(days=28):
    return ["id,time,kind", *(f"{student},{time},{kind}" for _, student, time, kind in visits(days))]


def draft(spark, folder, events, students=ROSTER, *overrides, name="events.csv", encoding="utf-8"):
    """The config with its suggestions accepted, and its questions. The draft is saved as draft.toml."""
    (folder / name).write_text("\n".join(events), encoding=encoding)
    (folder / "students.csv").write_text("\n".join(students), encoding="utf-8")
    text = draft_config(spark, str(folder / name), str(folder / "students.csv"), overrides)
    (folder / "draft.toml").write_text(text, encoding="utf-8")
    (folder / "config.toml").write_text(accepted(text), encoding="utf-8")
    return load_config(folder / "config.toml"), questions(text)


def without_outcome(roster):
    """A roster that leaves the label to do, which spares a test the fit."""
    return [line.rpartition(",")[0] for line in roster]


def test_a_draft_for_text_with_awkward_names(spark, tmp_path):
    events = ['id;User ID;Time;"Event ""type"" `x`";fold;Completed;quiz_id;Clicks'] + [
        f"{i};{i % 20};{7 + i % 15}/09/26 10:00;e{i % 7 % 2};f{i % 3};{'yn'[i % 2]};q{i % 4};{i % 3}"
        for i in range(200)
    ]
    students = ["id,fold,Completed,Start date"] + [f"{i},f{i % 3},{i % 2 == 0},2026-09-07" for i in range(20)]
    config, to_do = draft(spark, tmp_path, events, students)
    assert to_do == ["weight", "cohort", *OUTCOME, "periods"]
    assert (config.key, config.events.columns) == (["id"], {"id": "`User ID`"})
    assert (config.students.label, config.students.positive) == ("Completed", ["False"])
    assert (config.events.weight, config.events.date_order) == (None, "day-first")
    assert (config.time.origin, config.time.step, config.time.periods) == ("Start date", "1d", 15)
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
    assert to_do == ["note", "date_order", "cohort", "label", "origin", "periods"]
    assert config.events.columns == {"learner": "`actor`.`account`.`name`"}
    assert [mode.column.split(".")[0] for mode in config.modes[1:]] == ["verb"]


def test_the_key_is_the_column_that_matches_and_the_span_follows_the_order(spark, tmp_path):
    events = ["Time,Affected user,User full name,Event name"] + [
        f"{time.month}/{time.day}/25 09:40,{f'Ann {student}' if i < 18 else '-'},Ann {student},{kind}"
        for i, student, time, kind in visits()
    ]
    students = ["StudentId,employment_status"] + [
        f"Ann {100 + i},{['employed', 'not employed'][i % 2]}" for i in range(20)
    ]
    config, to_do = draft(spark, tmp_path, events, students)
    assert to_do == ["note", "cohort", "label", "origin", "periods"]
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


def test_no_command_takes_a_draft_until_its_questions_are_answered(spark, tmp_path, capsys):
    draft(spark, tmp_path, log(), without_outcome(ROSTER))
    assert main(["fit", str(tmp_path / "draft.toml"), "--model", str(tmp_path / "model")]) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert "still has questions" in message
    assert "periods = 28" in message


def test_a_log_with_no_header_is_refused_and_the_advice_can_be_taken(spark, tmp_path):
    roster = without_outcome(ROSTER)
    with pytest.raises(IDiscError, match="The events have no header") as refusal:
        draft(spark, tmp_path, log()[1:], roster)
    config, _ = draft(spark, tmp_path, log()[1:], roster, str(refusal.value).split("'")[-2])
    assert (config.events.columns, [mode.column for mode in config.modes]) == ({"id": "`c1`"}, ["c2", "c3"])
    assert read_source(spark, config.events, "events").count() == 240


def test_a_table_beside_the_log_that_cannot_be_read_is_named_with_the_cause(spark, tmp_path):
    events = ["id,task,time,kind"] + [f"{who},t{i % 7},{time},{kind}" for i, who, time, kind in visits()]
    students = ["id,class"] + [f"{100 + i},{name}" for name in "AB" for i in range(20)]
    tasks = ["task,title,class"] + [f"t{i},Lliçó,{'AB'[i % 2]}" for i in range(7)]
    (tmp_path / "tasks.csv").write_text("\n".join(tasks), encoding="cp1252")
    assert "key" in draft(spark, tmp_path, events, students)[1]
    notes = (tmp_path / "draft.toml").read_text().partition("key = ")[0]
    assert "tasks.csv" in notes
    assert "encoding" in notes

    lookup = f'events.lookup=[{{path="{tmp_path}/tasks.csv", on="task", encoding="windows-1252"}}]'
    config, to_do = draft(spark, tmp_path, events, students, lookup)
    assert (config.key, "key" in to_do) == (["id", "class"], False)


def test_the_events_inside_a_caliper_envelope_are_read(spark, tmp_path):
    envelopes = [
        {
            "sensor": "demo",
            "sendTime": "2025-12-01T23:00:00Z",
            "dataVersion": "1",
            "data": [{"actor": {"id": str(student)}, "action": kind, "eventTime": f"{time.isoformat()}Z"}],
        }
        for _, student, time, kind in visits()
    ]
    config, _ = draft(spark, tmp_path, map(json.dumps, envelopes), without_outcome(ROSTER), name="log.json")
    assert config.events.columns == {"id": "`actor`.`id`"}
    assert [mode.column for mode in config.modes] == ["eventTime", "action"]


def test_the_trial_fit_gets_some_students_with_all_their_events(spark, tmp_path, monkeypatch):
    simulation = Simulation(students=1_000, events_per_student=20)
    simulation.write(tmp_path)
    fitted = []
    monkeypatch.setattr(sampling, "TERM_EVENTS", 6_000)
    monkeypatch.setattr(IDisc, "fit", lambda _, *tables: fitted.extend(tables))
    text = draft_config(spark, str(tmp_path / "events"), str(tmp_path / "students"))
    assert questions(text) == []
    event_ids, roster_ids = ([row[0] for row in table.select("enrolment_id").collect()] for table in fitted)
    all_ids = simulation.tables()[0]["enrolment_id"].to_pandas()
    assert 200 < len(roster_ids) < 400
    assert sorted(event_ids) == sorted(all_ids[all_ids.isin(roster_ids)])


@pytest.mark.heavy
@pytest.mark.parametrize(("end", "periods"), [(None, 12), ("end", 15)])
def test_a_course_of_101_days_fits(spark, tmp_path, end, periods):
    students = [f"{line},{'2025-12-17' if i else end}" for i, line in enumerate(ROSTER)] if end else ROSTER
    config, to_do = draft(spark, tmp_path, log(days=101), students)
    assert (to_do, config.time.step, config.time.periods, config.time.end) == (
        OUTCOME if end else [*OUTCOME, "periods"],
        "7d",
        periods,
        end,
    )
    assert main(["fit", str(tmp_path / "config.toml"), "--model", str(tmp_path / "model")]) == 0


@pytest.mark.heavy
def test_a_table_beside_the_log_brings_the_key(spark, tmp_path):
    events = ["id_assessment,id_student,date_submitted,score"] + [
        f"{1750 + i % 7},{student},{(time - START).days},{i % 101}" for i, student, time, _ in visits()
    ]
    students = ["code_module,id_student,final_result"] + [
        f"{module},{100 + i},{['Pass', 'Withdrawn'][i % 2]}" for module in ("AAA", "BBB") for i in range(20)
    ]
    assert draft(spark, tmp_path, events, students)[1].count("key") == 1
    assert "perhaps from a lookup" in (tmp_path / "config.toml").read_text()

    table = ["code_module,id_assessment"] + [f"{['AAA', 'BBB'][i % 2]},{1750 + i}" for i in range(7)]
    (tmp_path / "assessments.csv").write_text("\n".join(table))
    config, to_do = draft(spark, tmp_path, events, students)
    assert (to_do, config.key) == ([*OUTCOME, "origin", "periods"], ["code_module", "id_student"])
    assert [lookup.on for lookup in config.events.lookup] == [["id_assessment"]]


@pytest.mark.heavy
def test_a_course_that_runs_on_after_its_outcome_is_decided_is_a_question(spark, tmp_path):
    events, roster = (table.to_pandas() for table in Simulation(students=400, days=[371], courses=1).tables())
    events = events[
        ~(roster.dropout[events.enrolment_id].to_numpy(bool) & (events.time > "2026-06-08 00:00Z"))
    ]
    config, to_do = draft(
        spark, tmp_path, [events.to_csv(index=False)], [roster.drop(columns="advisor").to_csv(index=False)]
    )
    assert (to_do, config.time.end, config.time.periods) == (["periods"], "course_end", 40)


@pytest.mark.heavy
def test_a_draft_that_the_fit_refuses_says_so(spark, tmp_path):
    events = [line for line in log() if line[2] not in "13579"] + ["101,2025-08-01,quiz"]
    assert draft(spark, tmp_path, events)[1] == ["note", "periods"]
    assert "A trial fit refuses this draft" in (tmp_path / "config.toml").read_text()


@pytest.mark.heavy
def test_a_log_of_200_columns_is_drafted_and_fitted(spark, tmp_path):
    header = "id,eventname,objectid,userid,relateduserid,timecreated," + ",".join(f"c{i}" for i in range(194))
    events = [header] + [
        f"{i},{kind},{100 + i % 19},{student},NULL,{time.timestamp():.0f}," + ",".join([f"{i % 7},5"] * 97)
        for i, student, time, kind in visits()
    ]
    config, to_do = draft(spark, tmp_path, events)
    assert (to_do, config.events.columns) == ([*OUTCOME, "periods"], {"id": "`userid`"})
    assert [mode.column for mode in config.modes] == ["timecreated", "eventname"]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["kdd-events", "kdd-daily", "oulad", "oulad-term"])
def test_a_draft_for_real_data_predicts_as_the_supplied_config_does(
    spark, real_data, tmp_path, monkeypatch, name
):
    # The evaluation would raise any refusal, so the trial fit is spared.
    monkeypatch.setattr("idisc_spark.cli.init.draft._try_a_fit", lambda *_: None)

    def auc(config):
        idisc = IDisc.from_config(config, ["model.restarts=1"])
        return idisc.evaluate(*idisc.read(spark))["splits"]["student"]["overall"]["model"]["auc"]

    supplied = auc(real_data / name / "config.toml")
    tables = [pd.read_parquet(real_data / name / f"{role}.parquet") for role in ("events", "students")]
    for naming, pair in {"named": tables, "renamed": renamed(*tables)[:2]}.items():
        (tmp_path / naming).mkdir()
        paths = [str(tmp_path / naming / f"{role}.parquet") for role in ("events", "students")]
        for table, path in zip(pair, paths, strict=True):
            table.to_parquet(path)
        text = draft_config(spark, *paths)
        (tmp_path / "config.toml").write_text(accepted(text))
        drafted = auc(tmp_path / "config.toml")
        print(f"{name}, {naming}: {drafted:.3f} for {supplied:.3f}")
        assert "note" not in questions(text)
        assert ("exit" in questions(text)) == (name == "oulad-term")
        assert drafted == pytest.approx(supplied, abs=0.02)
