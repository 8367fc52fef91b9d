"""Trained on OULAD's 2013, and run on its 2014."""

import json

import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDisc
from idisc_spark.cli import main

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("spark")]

ATTRIBUTES = '["highest_education", "num_of_prev_attempts", "studied_credits", "date_registration"]'


@pytest.fixture
def run(real_data, tmp_path):
    def command(name, year, *more):
        config, where = real_data / "oulad-term" / "config.toml", f"students.where=year = {year}"
        assert main(list(map(str, [name, config, "--model", tmp_path / "model", "--set", where, *more]))) == 0

    return command


def judged(run, folder, *settings):
    run("fit", 2013, *settings)
    run("evaluate", 2014, "--out", folder / "evaluation.json")
    weeks = json.loads((folder / "evaluation.json").read_text())["splits"]["saved"]["by_horizon"]
    found = {week: weeks[str(week)]["model"] for week in (2, 4, 8, 12)}
    print(
        {
            week: (metrics["auc"], metrics["calibration_error"], metrics["top"][1]["precision"])
            for week, metrics in found.items()
        }
    )
    return found


def test_classmates_carry_a_model_to_the_next_year(run, real_data, tmp_path):
    weeks = judged(run, tmp_path)
    for week, floor in {2: 0.522, 4: 0.70, 8: 0.775, 12: 0.82}.items():
        assert weeks[week]["auc"] >= floor
        assert weeks[week]["calibration_error"] <= 0.04
    assert weeks[4]["top"][1]["precision"] >= 0.8

    run("score", 2014, "--out", tmp_path / "scores", "--as-of", 56)
    roster = pd.read_parquet(real_data / "oulad-term" / "students.parquet")
    scores = pd.read_parquet(tmp_path / "scores").merge(roster)
    assert set(scores.status) == {"scored", "left"}
    # Nothing is due yet in GGG, so there it is no sign to have submitted nothing.
    for _, idle in scores.query("events == 0 and status == 'scored'").groupby(scores.code_module == "GGG"):
        rate = idle.final_result.isin(["Fail", "Withdrawn"]).mean()
        print(f"idle: {idle.probability.mean():.3f} against {rate:.3f}")
        assert idle.probability.mean() == pytest.approx(rate, abs=0.07)


def test_attributes_tell_something_before_anything_is_due(run, tmp_path):
    weeks = judged(run, tmp_path, "--set", f"students.attributes={ATTRIBUTES}")
    for week, floor in {2: 0.60, 4: 0.72, 8: 0.778, 12: 0.809}.items():
        assert weeks[week]["auc"] >= floor


def test_a_course_s_length_does_not_stand_in_for_the_course(spark, real_data):
    length = "if(endswith(code_presentation, 'B'), 240, if(code_module IN ('DDD', 'GGG'), 261, 268))"
    overrides = [f"students.columns.length={length}", "modes.0.end=length"]
    idisc = IDisc.from_config(real_data / "oulad-term" / "config.toml", overrides)
    events, students = idisc.read(spark)
    model = idisc.fit(events, students.where("year = 2013"))
    one = students.where("code_module = 'BBB' AND code_presentation = '2014J'")
    for day in (7, 56):
        scores = (model.transform(events, one.withColumn("length", F.lit(days)), day) for days in (234, 262))
        short, long = (frame.agg(F.avg("probability")).first()[0] for frame in scores)
        print(f"day {day}: {short:.3f} and {long:.3f}")
        assert short == pytest.approx(long, abs=0.05)
