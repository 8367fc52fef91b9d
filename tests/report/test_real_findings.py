"""The report's first screen and its tables against pandas on the raw rows of the real logs."""

import html
import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from idisc_spark import IDisc

pytestmark = pytest.mark.heavy

SCORES = ["under 40", "40 to under 55", "55 to under 70", "70 to under 85", "85 or more"]


def kdd(folder):
    events = pd.read_parquet(folder / "events.parquet")
    roster = pd.read_parquet(folder / "students.parquet")
    roster = roster.assign(label=roster["dropout"], cohort=roster["course"], left=np.inf)
    events = events.merge(roster[["enrollment_id", "course_start"]].reset_index(names="student"))
    day = (events["time"].dt.tz_localize(None) - pd.to_datetime(events["course_start"])).dt.days + 1
    return events.assign(day=day, period=day)[day.between(1, 30)], roster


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
    # Work from the four weeks before the start counts in the first.
    events = events.assign(week=week.clip(1), period=week.clip(1), mark=events["score"])
    events = events.assign(score=score.astype(object).fillna("(missing)"))
    # Whoever leaves as the twelve weeks end has stayed for all of them.
    return events[week.between(-3, 12)], roster.assign(
        left=roster["left"].where(roster["left"] < 84, np.inf) / 7
    )


def named_periods(description, count):
    """Read the periods in some words, such as "up to week 2 and weeks 5 to 6"."""
    periods = set()
    for up_to, spans in re.findall(
        r"(up to )?(?:day|week)s? ((?:\d+|,? and (?=\d)|, (?=\d)| to )+)", description
    ):
        for first, last in re.findall(r"(\d+)(?: to (\d+))?", spans):
            periods.update(range(1 if up_to else int(first), int(last or first) + 1))
    return periods or set(range(1, count + 1))


def named_events(description, events):
    """Tell which events have the kind, the source and the mark that some words name."""
    kinds, *phrases = re.split(r", (?=up to|days? \d|weeks? \d|throughout|source |score )", description)
    is_named = events["event" if "event" in events else "assessment_type"].isin(re.split(", | and ", kinds))
    for name, _, rest in (phrase.partition(" ") for phrase in phrases):
        values = re.split(", | and ", rest)
        if name == "source":
            is_named &= events["source"].isin(values)
        elif name == "score":
            is_named &= np.any([has_mark(words, events["mark"]) for words in values], axis=0)
    return is_named


def has_mark(words, marks):
    if words == "(missing)":
        return marks.isna()
    low, high = re.match(r"\d+", words), re.search(r"under (\d+)", words)
    return (marks >= (int(low[0]) if low else 0)) & (marks < (int(high[1]) if high else np.inf))


def sides_by_cohort(roster, events, is_named, periods):
    """The size, the people and the rate of each side in each cohort that has both "much" and "little"."""
    in_time = events["period"].isin(periods)
    students = roster[roster["left"] > max(periods)].assign(
        events=events[in_time & is_named].groupby("student").size().reindex(roster.index, fill_value=0)
    )
    active = students[students.index.isin(events[in_time]["student"])].groupby("cohort")["events"]
    side = (active.rank() > (active.transform("size") + 1) / 2).map({True: "much", False: "little"})
    by_side = students.groupby(["cohort", side.reindex(students.index, fill_value="idle").rename("side")])
    sides = by_side["label"].agg(["size", "mean"]).unstack()
    sides = sides.dropna(subset=[("size", "much"), ("size", "little")])
    sizes = sides["size"][["much", "little"]]
    is_small = (sizes < 5).any(axis=1)
    return sides if (sizes[is_small].sum() >= 5).all() else sides[~is_small]


def pooled_rate(sides, side):
    sizes = sides["size"][["much", "little"]]
    weights = (sizes.prod(axis=1) / sizes.sum(axis=1))[sides["mean"][side].notna()]
    return np.average(sides["mean"][side].dropna(), weights=weights)


def plain_rate(sides, side):
    return np.average(sides["mean"][side].dropna(), weights=sides["size"][side].dropna())


def numbers_in(text):
    return re.findall(r"(?<![\w.])\d[\d,]*(?:\.\d+)?%?(?!\w)", re.sub(r",(?!\d)|“.*?”", " ", text))


def plain(markup):
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


@pytest.fixture(scope="module", params=["kdd-events", "oulad-term"])
def real(request, spark, real_data, tmp_path_factory):
    """A model, its tables, the folder of its report, and the raw rows. OULAD's is of 2013, judged on 2014."""
    folder = tmp_path_factory.mktemp("report")
    idisc = IDisc.from_config(real_data / request.param / "config.toml")
    all_events, everyone = idisc.read(spark)
    if request.param == "kdd-events":
        events, roster = kdd(real_data / request.param)
        model = idisc.fit(all_events, everyone)
        model.report(folder)
        return model, (all_events, everyone), folder, events, roster, None

    events, roster = oulad(real_data / request.param)
    tables = all_events, everyone.where("year = 2013")
    model = idisc.fit(*tables)
    next_year = all_events, everyone.where("year = 2014")
    evaluation = model.evaluate(*next_year, by="gender")
    model.report(folder, evaluation)
    (folder / "evaluation.json").write_text(json.dumps(evaluation))

    @cache
    def scores_at(week):
        scores = model.transform(*next_year, as_of=7 * week).toPandas().query("status == 'scored'")
        return scores[[*model.settings.key, "probability"]].merge(roster)

    fitted_on = roster[roster["year"] == 2013]
    judged = roster[roster["year"] == 2014], scores_at
    return model, tables, folder, events[events["student"].isin(fitted_on.index)], fitted_on, judged


def test_every_number_on_the_first_screen_is_recounted_from_the_raw_rows(real):
    _, _, folder, events, roster, judged = real
    screen = (folder / "report.html").read_text("utf-8").split('id="findings">')[1].split("</section>")[0]
    opening, classes, cards, facts, when, cautions = re.split(
        '<p class="legend groups">|<ul class="findings">|<h2>The plainest facts|<h2>When to act|'
        '<p class="note c',
        re.sub('<b>[^<]* = [^<]*</b>|<b class="c.">.*?</b>', "", screen),
    )
    period_count = events["period"].max()
    expected = [f"{len(roster):,}", str(roster["cohort"].nunique()), str(period_count)]
    if "course_start" in roster:
        starts = pd.to_datetime(roster["course_start"])
        for day in starts.min(), starts.max() + pd.Timedelta(days=29):
            expected += [str(day.day), str(day.year)]
    *shown, lead = numbers_in(plain(opening))
    assert shown == [*expected, f"{len(events):,}"]
    assert re.search(rf"up to {lead} (days|weeks) before", opening)[0].split()[2:4] in (
        ["28", "days"],
        ["4", "weeks"],
    )
    sizes = roster["label"].value_counts().sort_index()
    assert numbers_in(plain(classes)) == [
        text for size in sizes for text in (f"{size:,}", f"{size / len(roster):.0%}")
    ]

    findings = cards.split("<li ")[1:]
    assert findings
    for card in findings:
        label = int(re.search(r"card side(\d)", card)[1])
        description = plain(re.search("<h2>(.*?)</h2>", card)[1])
        sides = sides_by_cohort(
            roster, events, named_events(description, events), named_periods(description, period_count)
        )
        if label == 0:
            sides["mean"] = 1 - sides["mean"]
        has_idle = "idle" in sides["size"] and sides["size"]["idle"].sum() >= 5
        rates = [f"{pooled_rate(sides, side):.0%}" for side in ["much", "little", "idle"][: 2 + has_idle]]
        compared = sides[(sides["size"][["much", "little"]] >= 5).all(axis=1)]["mean"]
        expected = [*rates, str((compared["much"] > compared["little"]).sum()), str(len(compared))]
        if has_idle and f"{plain_rate(sides, 'idle'):.0%}" != rates[2]:
            expected.insert(2, f"{plain_rate(sides, 'idle'):.0%}")
        text = plain(card.split("</h2>")[1].split("</ul>")[0])
        against = compared[compared["much"] < compared["little"]]
        no_gap = compared[(compared["much"] - compared["little"]).abs() < 0.01]
        for name in [*against.index, *no_gap.index]:
            assert name in text
        for name in re.findall(r"(?:in|and|,) (\w+ \w+|\w+) \(\d+% against", text):
            expected += [f"{rate:.0%}" for rate in compared.loc[name, ["much", "little"]]]
        for name in compared.index:
            text = text.replace(name, "")
        assert numbers_in(text) == [*expected, *rates]

    stayed = roster[roster["left"] == np.inf]
    counts = events.groupby("student").size().reindex(stayed.index, fill_value=0)
    expected = []
    if len(stayed) < len(roster):
        expected += [
            f"{count:,}" for count in (len(roster) - len(stayed), len(roster), (roster["left"] <= 0).sum())
        ]
    if "at all" in facts:
        expected += [f"{share:.0%}" for share in (counts == 0).groupby(stayed["label"]).mean()[::-1]]
    expected += [f"{median:,.0f}" for median in counts.groupby(stayed["label"]).median()[::-1]]
    assert numbers_in(plain(facts)) == expected

    expected = []
    text = plain(when)
    if judged:
        next_year, scores_at = judged
        week = int(re.search(r"from the end of week (\d+)", text)[1])
        night = scores_at(week)
        assert roc_auc_score(night["label"], night["probability"]) >= 0.7
        top_tenth = night.nlargest(len(night) // 10, "probability", keep="all")
        expected = [str(week), f"{top_tenth['label'].mean():.0%}", f"{night['label'].mean():.0%}", "6"]
        by_cohort = scores_at(6).groupby("cohort")
        aucs = by_cohort[["label", "probability"]].apply(lambda rows: roc_auc_score(*rows.to_numpy().T))
        named = re.findall(r"(\w+ \w+) \(AUC", text)
        assert named == list(aucs.nsmallest(len(named)).index)
        assert named[0].startswith("GGG")
        expected += [f"{aucs[name]:.2f}" for name in named]
        expected += [f"{len(next_year):,}", str(next_year["cohort"].nunique())]
        assert "They are not the courses that the model was fitted on" in text
    assert numbers_in(text) == expected
    assert numbers_in(plain("<" + cautions)) == []


def test_no_sign_is_folded_away_and_no_behaviour_is_shown_twice(real):
    _, _, folder, *_ = real
    section = (folder / "report.html").read_text("utf-8").split('id="patterns"')[1].split("</section>")[0]
    headings = re.findall("<h3>(.*?)</h3>", section)
    assert len(headings) == len(set(headings))
    patterns = pd.read_csv(folder / "patterns.csv").query("verdict != 'unsupported'")
    stark = patterns[(patterns["rate_much"] - patterns["rate_little"]).abs() > 0.15]
    assert len(stark) >= 2
    for name in stark["pattern"]:
        assert f'id="{name}"' in section.split("<details")[0]


def test_the_gap_between_genders_is_mostly_one_between_courses(real):
    _, _, folder, _, _, judged = real
    if not judged:
        pytest.skip("only OULAD has genders")
    cells = {}
    for week in range(1, 13):
        for (cohort, gender), rows in judged[1](week).groupby(["cohort", "gender"]):
            size = rows["label"].sum() * (1 - rows["label"].mean())
            cells[week, cohort, gender] = roc_auc_score(rows["label"], rows["probability"]), size
    cells = pd.DataFrame(cells, ["auc", "size"]).T.unstack()
    weights = cells["size"].prod(axis=1) / cells["size"].sum(axis=1)
    gap = np.average(cells["auc", "M"] - cells["auc", "F"], weights=weights)

    split = json.loads((folder / "evaluation.json").read_text())["splits"]["saved"]
    assert split["by_over_term"]["gender"]["M"]["auc"]["gap"] == pytest.approx(gap, abs=1e-4)
    women, men = (split["by"]["gender"][gender]["model"]["auc"] for gender in "FM")
    assert men - women > 0.07 > 0.03 > gap


def test_rates_shares_and_lifts_equal_pandas(real):
    model, tables, folder, events, roster, _ = real
    patterns = pd.read_csv(folder / "patterns.csv")
    lifts = pd.read_csv(folder / "cohorts.csv")
    factors = pd.read_csv(folder / "factors.csv", dtype={"value": str})
    assert (folder / "report.html").stat().st_size < 3_000_000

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
        periods = set(map(int, values[modes[0]].query("named").index))
        assert periods == named_periods(pattern["description"], events["period"].max())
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

        is_named = np.all([events[mode].astype(str).map(values[mode]["named"]) for mode in modes], axis=0)
        sides = sides_by_cohort(roster, events, is_named, periods)
        for side in sides["size"]:
            if sides["size"][side].sum() >= 5:
                assert pattern[f"rate_{side}"] == pytest.approx(pooled_rate(sides, side))
                assert pattern[f"plain_rate_{side}"] == pytest.approx(plain_rate(sides, side))
                assert pattern[f"students_{side}"] == sides["size"][side].sum()
        compared = sides[(sides["size"][["much", "little"]] >= 5).all(axis=1)]["mean"]
        for side in "much", "little":
            assert written[f"rate_{side}"].dropna().to_dict() == pytest.approx(compared[side].to_dict())

    # `cell_weights` is the last pattern's.
    cosines = by_student(cells["activity"] * cell_weights) / np.sqrt(by_student(cells["activity"] ** 2))
    typical = model.typical(pattern["pattern"], *tables).toPandas()
    assert list(typical["similarity"]) == pytest.approx(list(cosines.nlargest(20)))
