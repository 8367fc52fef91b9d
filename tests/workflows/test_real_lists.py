"""Lists on the public data: their facts against the raw rows, and their evaluation against the nights."""

import pandas as pd
import pytest

from idisc_spark import IDisc, flag_top, publish
from tests.workflows.lists import assert_facts_are_true, assert_groups_agree, judged, published

pytestmark = pytest.mark.heavy


def with_id(table, key):
    return table.assign(id=table[key].astype(str).agg(" ".join, axis=1))


def assert_one_reason_a_topic(stated):
    topics = stated.value.str.replace(r"[\d,.]+ (event|day|week)s?|;.*", "", regex=True)
    assert not stated.assign(topic=topics).duplicated(["id", "topic"]).any()


def test_next_years_lists_by_region(spark, real_data, tmp_path):
    folder = real_data / "oulad-term"
    idisc = IDisc.from_config(folder / "config.toml", ["modes.0.periods=4"])
    (events, students), key = idisc.read(spark), idisc.config.key
    model, students = idisc.fit(events, students.where("year = 2013")), students.where("year = 2014")
    roster = with_id(pd.read_parquet(folder / "students.parquet").query("year == 2014"), key)
    roster["positive"] = roster.final_result.isin(["Fail", "Withdrawn"])
    options, nights = {"top": 60, "per": "region"}, {}
    for week in 1, 2, 3, 4:
        out = tmp_path / "scores"
        run = publish(model, events, students, out=out, as_of=7 * week, list=tmp_path / "list.csv", **options)
        nights[week] = with_id(published(out, 7 * week), key).merge(roster[["id", "positive", "gender"]])

    night, listed = nights[4], with_id(pd.read_csv(tmp_path / "list.csv"), key)
    scored = night[night.status == "scored"].assign(cohort=night.code_module + night.code_presentation)
    rows = pd.read_parquet(folder / "events.parquet")
    rows = with_id(rows[rows.date_submitted < 28], key)
    rows = rows.assign(period=rows.date_submitted // 7 + 1, kind=rows.assessment_type)
    assert_one_reason_a_topic(assert_facts_are_true(listed, scored, rows, "week"))

    ties = scored.groupby(["region", scored.probability.round(12)]).flagged
    tied = scored[ties.transform("any") & ~ties.transform("all")]
    assert set(listed.id[listed.remarks.str.contains("Tied", na=False)]) == set(tied.id[tied.flagged])
    assert (run.flags.tied_flagged, run.flags.tied_left_out) == (tied.flagged.sum(), (~tied.flagged).sum())

    lists = model.evaluate(events, students, by="gender", **options)["splits"]["saved"]["lists"]
    assert lists["by_horizon"] == {str(week): judged(night) for week, night in nights.items()}
    assert_groups_agree(lists["by"]["gender"], nights[2], "gender")
    exits = roster.set_index("id").date_unregistration.dropna()
    first = pd.concat(nights, names=["week"]).query("flagged").reset_index("week").groupby("id").week.min()
    leads = (exits / 7 - first).dropna()
    leavers = (exits > 7).sum()
    expected = {"leavers": leavers, "flagged_before_exit": len(leads), "median_periods": leads.median()}
    assert lists["lead"] == pytest.approx(expected, abs=1e-3)


def test_kdd_lists_name_low_or_lapsed_activity(spark, real_data, tmp_path):
    folder, key, day = real_data / "kdd-events", ["enrollment_id"], "2014-06-25"
    idisc = IDisc.from_config(folder / "config.toml")
    tables = idisc.read(spark)
    model = idisc.fit(*tables)
    roster = with_id(pd.read_parquet(folder / "students.parquet"), key).eval("positive = dropout")
    rows = pd.read_parquet(folder / "events.parquet").merge(roster)
    rows = rows.assign(period=(rows.time - pd.to_datetime(rows.course_start)).dt.days + 1, kind=rows.event)

    nights = {}
    for as_of in day, "2014-09-01":
        file, out = tmp_path / "list.csv", tmp_path / "scores"
        run = publish(model, *tables, out=out, as_of=as_of, top=200, list=file)
        night = nights[as_of] = published(out, as_of).merge(roster).eval("cohort = course")
        listed = with_id(pd.read_csv(file), key)
        stated = assert_facts_are_true(listed, night[night.status == "scored"], rows, "day")
        assert_one_reason_a_topic(stated)
        assert stated.id[stated.value.str.contains("so far|last active")].nunique() >= 0.9 * len(listed)
        fullest = night.course[night.flagged].value_counts()
        assert (f"{fullest.index[0]} fills {fullest.iloc[0]} of the 200" in str(run)) == (
            fullest.iloc[0] > 100
        )

    lists = model.evaluate(*tables, as_of=day, top=200)["splits"]["saved"]["lists"]
    assert lists["on_date"].pop("as_of") == day
    assert lists["on_date"] == judged(nights[day])
    lists = model.evaluate(*tables, as_of="2014-09-01", top=200)["splits"]["saved"]["lists"]
    assert {name: lists["on_date"][name] for name in lists["by_horizon"]["30"]} == judged(
        nights["2014-09-01"]
    )

    # The tenth day of each course falls on a night of its own.
    tenths = []
    for start, starters in roster.groupby(pd.to_datetime(roster.course_start)):
        scores = flag_top(model.transform(*tables, as_of=start + pd.Timedelta(days=10)), 200)
        tenths.append(scores.select(*key, "rank", "flagged").toPandas().merge(starters))
    assert lists["by_horizon"]["10"] == judged(pd.concat(tenths))
