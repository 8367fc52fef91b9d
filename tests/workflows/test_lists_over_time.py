"""What lists show of earlier nights, earlier releases, contacts and a control group."""

import pandas as pd
import pytest

from idisc_spark import Contacts, IDiscModel, publish
from tests.frames import to_spark
from tests.records.freeze import FROZEN
from tests.workflows.lists import published
from tests.workflows.recount import Recount, Term, read_workbooks

ID = "enrolment_id"


def frozen(version):
    """A released model of six days, its events, and its roster with three advisors."""
    folder = FROZEN / f"format-{version}"
    events, roster = (pd.read_parquet(folder / f"{name}.parquet") for name in ("events", "students"))
    return IDiscModel.load(folder), events, roster.assign(advisor="advisor-" + (roster[ID] % 3).astype(str))


def days(times):
    return (pd.to_datetime(times, utc=True) - pd.Timestamp("2025-09-08", tz="UTC")) / pd.Timedelta(days=1)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_model_says_which_days_it_counted_and_its_stored_night_is_history(spark, tmp_path, version):
    model, events, roster = frozen(version)
    names = dict.fromkeys(["problem", "video", "forum"], "study")
    model = model.adjusted(display={"values": names})
    # Everyone did something the day before their course began, which these models do not count.
    early = events.drop_duplicates(ID).merge(roster[[ID, "course_start"]])
    early["time"] = pd.to_datetime(early.pop("course_start"), utc=True) - pd.Timedelta(hours=12)
    events = pd.concat([events, early.astype({"time": events.time.dtype})])
    tables = to_spark(spark, events), to_spark(spark, roster)
    options = {"out": tmp_path / "scores", "top": 15, "per": "advisor", "list": tmp_path / "{advisor}.xlsx"}
    publish(model, *tables, as_of="2025-09-11", **options)

    start = days(roster.course_start)
    students = roster.assign(
        cohort=roster.course, person=roster[ID], origin=start, start=start, close=start + 6
    ).set_index(roster[ID].astype(str))
    rows = events.assign(id=events[ID].astype(str), time=days(events.time), kind=events.event.replace(names))
    scores, recount = published(tmp_path / "scores", "2025-09-11"), Recount()
    scores = scores.set_index(scores[ID].astype(str))
    term = Term(rows, students, step=1, lead=0)
    recount.check(term, 3, scores, read_workbooks(tmp_path, [ID]))
    publish(model, *tables, as_of="2025-09-11", **options | {"list": tmp_path / "all.html"})
    recount.check_charts(term, 3, scores, (tmp_path / "all.html").read_text(encoding="utf-8"))
    assert recount.seen["reason"] >= recount.seen["chart"] == 45

    stored = pd.read_parquet(FROZEN / f"format-{version}/scores.parquet").astype({"prediction": "Int32"})
    (tmp_path / "scores/as_of=2025-09-12").mkdir()
    stored.drop(columns="as_of").to_parquet(tmp_path / "scores/as_of=2025-09-12/scores.parquet")
    publish(model, *tables, as_of="2025-09-13", **options)
    listed = pd.concat(sheets["List"] for sheets in read_workbooks(tmp_path, [ID]).values()).set_index("id")
    for day, night in (11, scores), (12, stored.set_index(stored[ID].astype(str))):
        expected = night.probability[listed.index].tolist()
        assert listed[f"as of {day} September 2025"].tolist() == pytest.approx(expected)
    assert listed["times listed"].tolist() == (1 + scores.flagged[listed.index]).tolist()


def test_a_note_reaches_one_advisor_and_nothing_shows_the_control_group(spark, tmp_path):
    model, events, roster = frozen(2)
    tables, table = (to_spark(spark, events), to_spark(spark, roster)), "lists_over_time"
    notes = {key: f'=HYPERLINK("x") <b>{key}</b>\nRang twice' for key in roster[ID]}
    options = {"table": table, "top": 15, "per": "advisor", "list": tmp_path / "{advisor}.xlsx"}

    def night(day, **rules):
        publish(model, *tables, as_of=f"2025-09-{day}", **options, **rules)
        scores = spark.table(table).where(f"as_of = '2025-09-{day}'").drop("embedding", "reasons").toPandas()
        return scores.set_index(scores[ID].astype(str)), read_workbooks(tmp_path, [ID])

    def sheets_named(name, workbooks):
        return pd.concat(sheets[name] for sheets in workbooks.values()).set_index("id")

    first, _ = night(10)
    second, workbooks = night(11, control="30%")
    # Some who were listed are now kept off, so the fate of none who came off is told.
    assert (first.flagged & second.control).any()
    assert sheets_named("Came off", workbooks).empty
    assert "are not shown this time" in workbooks["advisor-0"]["About"].to_csv()

    called = second.index[second["rank"] == 1]
    calls = pd.DataFrame({ID: roster[ID], "said": notes.values()})
    calls["on"] = ["2025-09-11" if str(key) in called else "2025-08-01" for key in calls[ID]]
    contacts = Contacts(to_spark(spark, calls), date="on", note="said")
    third, workbooks = night(12, control="30%", contacts=contacts)
    listed, came_off = sheets_named("List", workbooks), sheets_named("Came off", workbooks)
    assert not third.control[[*listed.index, *came_off.index]].any()
    assert set(came_off.index) == set(third.index[second.flagged[third.index] & ~third.flagged])
    assert set(came_off["why it came off"][called]) == {
        "Was contacted (2025-09-11), and can return to the list later."
    }
    for advisor, sheets in workbooks.items():
        theirs = sheets["List"]
        assert set(third.advisor[theirs.id]) == {advisor}
        assert theirs["rank"].tolist() == list(range(1, 16))
        assert theirs["contact note"].tolist() == [notes[int(key)] for key in theirs.id]
        assert set(theirs["last contact"]) == {"2025-08-01"}
        everything = " ".join(sheet.to_csv() for sheet in sheets.values())
        assert everything.count("Rang twice") == 15
        assert "control" not in everything
    times = 1 + first.flagged.astype(int) + second.flagged.astype(int)
    assert listed["times listed"].tolist() == times[listed.index].tolist()
    assert listed["as of 10 September 2025"].tolist() == pytest.approx(
        first.probability[listed.index].tolist()
    )
    spark.sql(f"DROP TABLE {table}")


def test_a_rerun_of_the_first_night_with_advisors_gives_the_same_lists(spark, tmp_path):
    model, events, roster = frozen(2)
    tables = to_spark(spark, events), to_spark(spark, roster.assign(tutor=roster.advisor))
    options = {"out": tmp_path / "scores", "top": 15}
    publish(model, *tables, as_of="2025-09-10", list=tmp_path / "all.csv", **options)
    runs = []
    for _ in range(2):
        publish(model, *tables, as_of="2025-09-12", per="tutor", list=tmp_path / "{tutor}.xlsx", **options)
        runs.append({file.name: file.read_bytes() for file in tmp_path.glob("*.xlsx")})
    assert len(runs[0]) == 3
    assert runs[0] == runs[1]
