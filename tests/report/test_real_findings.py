"""The report's tables against pandas on the raw rows of the real logs."""

import re

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDisc

pytestmark = pytest.mark.heavy

SCORES = ["under 40", "40 to under 55", "55 to under 70", "70 to under 85", "85 or more"]


def kdd(folder):
    events = pd.read_parquet(folder / "events.parquet")
    roster = pd.read_parquet(folder / "students.parquet")
    roster = roster.assign(label=roster["dropout"], cohort=roster["course"], left=np.inf)
    events = events.merge(roster[["enrollment_id", "course_start"]].reset_index(names="student"))
    day = (events["time"].dt.tz_localize(None) - pd.to_datetime(events["course_start"])).dt.days + 1
    return events.assign(day=day)[day.between(1, 30)], roster


def oulad(folder):
    events = pd.read_parquet(folder / "events.parquet")
    roster = pd.read_parquet(folder / "students.parquet")
    roster = roster.assign(
        label=roster["final_result"].isin(["Fail", "Withdrawn"]).astype(int),
        cohort=roster["code_module"] + " " + roster["code_presentation"],
        left=roster["date_unregistration"].astype(float).fillna(np.inf),
    )
    events = events.merge(
        roster[["code_module", "code_presentation", "id_student"]].reset_index(names="student")
    )
    score = pd.cut(events["score"], [-np.inf, 40, 55, 70, 85, np.inf], right=False, labels=SCORES)
    week = events["date_submitted"] // 7 + 1
    events = events.assign(week=week, score=score.astype(object).fillna("(missing)"))
    # Whoever leaves as the twelve weeks end has stayed for all of them.
    return events[week.between(1, 12)], roster.assign(
        left=roster["left"].where(roster["left"] < 84, np.inf) / 7
    )


def named_periods(description):
    spans = re.search(r"(?:day|week)s? ((?:\d+|,? and |, (?=\d)| to )+)", description)[1]
    ends = [(int(first), int(last or first)) for first, last in re.findall(r"(\d+)(?: to (\d+))?", spans)]
    return {str(period) for first, last in ends for period in range(first, last + 1)}


@pytest.mark.parametrize(("name", "read"), [("kdd-events", kdd), ("oulad-term", oulad)])
def test_rates_shares_lifts_and_facts_equal_pandas(spark, real_data, tmp_path, name, read):
    idisc = IDisc.from_config(real_data / name / "config.toml")
    tables = idisc.read(spark)
    model = idisc.fit(*tables)
    model.report(tmp_path)
    patterns = pd.read_csv(tmp_path / "patterns.csv")
    lifts = pd.read_csv(tmp_path / "cohorts.csv")
    factors = pd.read_csv(tmp_path / "factors.csv", dtype={"value": str})
    assert (tmp_path / "report.html").stat().st_size < 3_000_000

    events, roster = read(real_data / name)
    modes = [axis.name for axis in model.axes]
    cells = events.groupby(["student", *modes]).size().reset_index(name="events")
    cells = cells.assign(
        activity=np.log1p(cells["events"]), **{mode: cells[mode].astype(str) for mode in modes}
    )

    def by_student(values):
        return values.groupby(cells["student"]).sum().reindex(roster.index, fill_value=0)

    cohort_rate = roster.groupby("cohort")["label"].transform("mean")
    roster = roster.assign(
        weight=cohort_rate.where(roster["label"] == 0, 1 - cohort_rate), total=by_student(cells["activity"])
    )
    for pattern in patterns.to_dict("records"):
        values = {
            mode: rows.set_index("value")
            for mode, rows in factors[factors["pattern"] == pattern["pattern"]].groupby("mode")
        }
        is_named = np.prod([cells[mode].map(values[mode]["named"]) for mode in modes], axis=0)
        cell_weights = np.prod([cells[mode].map(values[mode]["weight"]) for mode in modes], axis=0)
        periods = set(values[modes[0]].query("named").index)
        assert "throughout" in pattern["description"] or periods == named_periods(pattern["description"])
        students = roster.assign(
            named=by_student(cells["activity"] * is_named),
            events=by_student(cells["events"] * is_named),
            amount=by_student(cells["activity"] * cell_weights),
        )

        sums = students[["named", "total"]].mul(students["weight"], axis=0).groupby(students["label"]).sum()
        assert [pattern["named_share_0"], pattern["named_share_1"]] == pytest.approx(
            list(sums["named"] / sums["total"])
        )

        sums = students.groupby(["cohort", "label"])[["amount", "total"]].sum()
        shares = (sums["amount"] / sums["total"]).unstack()
        expected = (shares[pattern["class"]] / shares[1 - pattern["class"]]).clip(1e-3, 1e3)
        written = lifts[lifts["pattern"] == pattern["pattern"]].set_index("cohort")
        pd.testing.assert_series_equal(written["lift"], expected, check_names=False, check_index_type=False)
        assert written["students"].to_dict() == roster["cohort"].value_counts().to_dict()
        active_students = (students["events"] > 0).groupby(students["cohort"]).sum()
        assert (pattern["cohorts"], pattern["cohorts_above"]) == (
            (active_students >= 5).sum(),
            (expected[active_students >= 5] > 1).sum(),
        )

        enrolled = students[students["left"] > max(map(int, periods))]
        classmates = enrolled.groupby("cohort")["events"]
        much = classmates.rank() > (classmates.transform("size") + 1) / 2
        sides = (
            enrolled.groupby(["cohort", much.rename("much")])["label"]
            .agg(["size", "mean"])
            .unstack()
            .dropna()
        )
        weights = sides["size"].prod(axis=1) / sides["size"].sum(axis=1)
        for side, word in (True, "much"), (False, "little"):
            assert pattern[f"rate_{word}"] == pytest.approx(np.average(sides["mean"][side], weights=weights))
            assert pattern[f"students_{word}"] == sides["size"][side].sum()

    counts = by_student(cells["events"])
    facts = {
        "idle": (counts == 0).groupby(roster["label"]).mean(),
        "events": counts.groupby(roster["label"]).median(),
    }
    assert model.record.facts
    for fact in model.record.facts:
        assert fact.values == pytest.approx(list(facts[fact.kind]))

    # `cell_weights` is the last pattern's.
    cosines = by_student(cells["activity"] * cell_weights) / np.sqrt(by_student(cells["activity"] ** 2))
    typical = model.typical(pattern["pattern"], *tables).toPandas()
    assert list(typical["similarity"]) == pytest.approx(list(cosines.nlargest(20)))
