"""Six weeks of lists on the public data, with every statement recounted from the raw tables."""

from dataclasses import replace

import pandas as pd
import pytest

from idisc_spark import IDisc, publish
from tests.workflows.lists import published
from tests.workflows.recount import ACTIVE, SILENT, Recount, Term, read_workbooks

pytestmark = pytest.mark.heavy

NO_DATA = "Could not be scored, because of a fault in the data. The risk may be as high as before."
EVERY_TERM_HAS = ["new", "still", "reason", "late joiner", "new advisor", "new model"]
EVERY_TERM_HAS += ["history", "Was on another list before.", SILENT, ACTIVE, NO_DATA]


def ids(table, key):
    first, *others = (table[name].astype(str) for name in key)
    return first.str.cat(others, sep=" ") if others else first


def publish_and_recount(recount, model, tables, term, as_of, now, folder):
    key = model.settings.key
    options = {"top": 20, "per": "advisor", "list": folder / "lists/{advisor}.xlsx"}
    publish(model, *tables, out=folder / "scores", as_of=as_of, **options)
    scores = published(folder / "scores", as_of)
    recount.check(term, now, scores.set_index(ids(scores, key)), read_workbooks(folder / "lists", key))


def test_oulad(spark, real_data, tmp_path):
    folder = real_data / "oulad-term"
    plain = {"num_of_prev_attempts": "Previous attempts", "highest_education": "Education"}
    settings = [
        "modes.0.periods=8",
        "model.restarts=1",
        "students.entry=date_registration",
        f"students.attributes={list(plain)}",
    ]
    display = {"event": "assessment", "cohort": "module", "columns": plain, "values": {"CMA": "quiz"}}
    events, students = IDisc.from_config(folder / "config.toml").read(spark)
    # The second is like a model of an earlier release, which counts nothing from before the start.
    models = {}
    for lead in 28, 0:
        idisc = IDisc.from_config(folder / "config.toml", [*settings, f"modes.0.lead={lead}"])
        models[lead] = idisc.fit(events, students.where("year = 2013")).adjusted(display=display)

    key = idisc.config.key
    rows = pd.read_parquet(folder / "events.parquet")
    rows = rows.assign(id=ids(rows, key), time=rows.date_submitted, score=rows.score.astype(float))
    rows["kind"] = rows.assessment_type.replace({"CMA": "quiz"})
    everyone = pd.read_parquet(folder / "students.parquet").rename(columns=plain)
    everyone = everyone.set_index(ids(everyone, key)).assign(
        cohort=lambda roster: roster.code_module + " " + roster.code_presentation,
        person=lambda roster: roster.id_student,
        origin=0,
        start=lambda roster: roster.date_registration.fillna(0).clip(lower=0).astype(float),
        close=56,
        exit=lambda roster: roster.date_unregistration.astype(float),
        positive=lambda roster: roster.final_result.isin(["Fail", "Withdrawn"]),
    )
    roster = everyone[everyone.year == 2014]
    whole = Term(
        rows, roster, 7, event="assessment", cohort="module", training=everyone[everyone.year == 2013]
    )

    recount = Recount()
    # The fourth night falls in the middle of a week.
    for day in 21, 28, 35, 45, 49, 56:
        lead = 28 if day < 49 else 0
        moves = 5 if day < 35 else 0
        advisor = f"IF(id_student % 5 < {moves} OR id_student % 5 > 0, id_student % 8, 8)"
        advisors = (roster.id_student % 8).where(roster.id_student % 5 + moves > 0, 8)
        term = replace(whole, lead=lead, roster=roster.assign(advisor="advisor " + advisors.astype(str)))
        tonight = events
        if day == 56:
            tonight = events.where("code_module != 'DDD' OR code_presentation != '2014J'")
        tables = tonight, students.where("year = 2014").selectExpr("*", f"'advisor ' || {advisor} AS advisor")
        publish_and_recount(recount, models[lead], tables, term, day, day, tmp_path)
    expected = [*EVERY_TERM_HAS, "more is worse", "background", "other courses", "Has left the module."]
    assert [kind for kind in expected if not recount.seen[kind]] == []
    print(recount.seen)


def test_kdd_events(spark, real_data, tmp_path):
    folder, key = real_data / "kdd-events", ["enrollment_id"]
    settings = ["model.restarts=1", "students.entry=joined"]
    # Two kinds of event are shown under one name.
    names = {"wiki": "reading", "discussion": "reading", "nagivate": "browsing", "page_close": "browsing"}
    events, students = IDisc.from_config(folder / "config.toml").read(spark)
    joined = "date_add(to_date(course_start), IF(enrollment_id % 10 = 0, 3, 0)) AS joined"
    students = students.selectExpr("*", joined)
    idisc = IDisc.from_config(folder / "config.toml", settings)
    models = [
        idisc.fit(events, students.where(f"fold != {fold}")).adjusted(display={"values": names})
        for fold in (0, 1)
    ]

    def days(times):
        return (pd.to_datetime(times) - pd.Timestamp("2014-06-01")) / pd.Timedelta(days=1)

    rows = pd.read_parquet(folder / "events.parquet")
    rows = rows.assign(id=ids(rows, key), time=days(rows.time), kind=rows.event.replace(names))
    roster = pd.read_parquet(folder / "students.parquet")
    origin, number = days(roster.course_start), roster.enrollment_id
    roster = roster.assign(
        cohort=roster.course,
        person=number,
        origin=origin,
        start=origin + 3 * (number % 10 == 0),
        close=origin + 30,
        exit=float("nan"),
    ).set_index(ids(roster, key))

    recount = Recount()
    for week in range(6):
        as_of = f"{pd.Timestamp('2014-06-04') + pd.Timedelta(weeks=week):%Y-%m-%d}"
        advisors = 4 if week < 2 else 5
        advisor = "advisor " + (roster.enrollment_id % 20 % advisors).astype(str)
        tonight = events
        if week == 4:
            lost = students.where("course = 'TAYx'").select(*key)
            tonight = events.join(lost, key, "left_anti")
        tables = (
            tonight,
            students.selectExpr("*", f"'advisor ' || enrollment_id % 20 % {advisors} AS advisor"),
        )
        term = Term(rows, roster.assign(advisor=advisor), step=1)
        publish_and_recount(recount, models[week >= 3], tables, term, as_of, days(as_of), tmp_path)
    finished = "Is past day 30, the last that the model covers. The risk may be as high as before."
    assert [kind for kind in [*EVERY_TERM_HAS, finished] if not recount.seen[kind]] == []
    print(recount.seen)
