"""Lists on the public data: their ties and their evaluation against the published nights."""

import pandas as pd
import pytest

from idisc_spark import IDisc, flag_top, publish
from tests.workflows.lists import assert_groups_agree, assert_term_agrees, judged, published

pytestmark = pytest.mark.heavy


def with_id(table, key):
    return table.assign(id=table[key].astype(str).agg(" ".join, axis=1))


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
    scored = night[night["rank"].notna()]

    ties = scored.groupby(["region", scored.probability.round(12)]).flagged
    tied = scored[ties.transform("any") & ~ties.transform("all")]
    assert set(listed.id[listed.remarks.str.contains("Tied", na=False)]) == set(tied.id[tied.flagged])
    assert (run.flags.tied_flagged, run.flags.tied_left_out) == (tied.flagged.sum(), (~tied.flagged).sum())

    lists = model.evaluate(events, students, by="gender", **options)["splits"]["saved"]["lists"]
    assert lists["by_horizon"] == {str(week): judged(night) for week, night in nights.items()}
    assert_groups_agree(lists["by"]["gender"], nights[2], "gender")
    assert_term_agrees(lists["by_over_term"]["gender"], pd.concat(nights), "gender", key[:2])
    ranked = pd.concat(nights, names=["week"]).reset_index("week").dropna(subset="rank")
    leaving = ranked.merge(roster[["id", "date_unregistration"]].dropna())
    leads = leaving.date_unregistration / 7 - leaving.week
    leads = leads[leaving.flagged].groupby(leaving.id_student).max()
    leavers = leaving.id_student.nunique()
    expected = {"leavers": leavers, "flagged_before_exit": len(leads), "median_periods": leads.median()}
    assert lists["lead"] == pytest.approx(expected, abs=1e-3)


def test_kdd_lists_of_courses_that_start_on_different_days(spark, real_data, tmp_path):
    folder, key, day = real_data / "kdd-events", ["enrollment_id"], "2014-06-25"
    idisc = IDisc.from_config(folder / "config.toml")
    tables = idisc.read(spark)
    model = idisc.fit(*tables)
    roster = with_id(pd.read_parquet(folder / "students.parquet"), key).eval("positive = dropout")

    nights = {}
    for as_of in day, "2014-09-01":
        file, out = tmp_path / "list.csv", tmp_path / "scores"
        run = publish(model, *tables, out=out, as_of=as_of, top=200, list=file)
        night = nights[as_of] = published(out, as_of).merge(roster)
        listed = with_id(pd.read_csv(file), key)
        assert listed["reason 1"].notna().mean() >= 0.9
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
