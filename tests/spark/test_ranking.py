"""Who gets a place on a list, against a plain walk down each list."""

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError, flag_top
from idisc_spark.core.control import Control, control_for
from idisc_spark.core.quota import Quota
from idisc_spark.spark.people import is_in_control, person_of
from idisc_spark.spark.ranking import rank_students, with_riskiest_course
from tests.advising import in_control, listed
from tests.frames import to_pandas, to_spark

CONTROL = Control(300_000, seed=7)


@pytest.fixture(scope="module")
def night():
    """Many ties, people on up to four lists, and some who are not scored, not eligible or paused."""
    rng = np.random.default_rng(0)
    person = rng.integers(150, size=400)
    return pd.DataFrame(
        {
            "id": np.arange(400),
            "status": rng.choice(["scored", "left"], 400, p=[0.9, 0.1]),
            "probability": rng.integers(30, size=400) / 30,
            "as_of": "7",
            "may_be_flagged": rng.random(400) < 0.9,
            "person": person,
            "advisor": rng.choice(["005Ab", "005aB", "True", "1"], 400),
            "_cohort": rng.choice(list("ABC"), 400),
            "paused": person % 5 == 0,
            "control": [in_control(number, 0.3, 7) for number in person],
        }
    )


def competing(night):
    return night[(night.status == "scored") & night.may_be_flagged]


def ranked_by_spark(spark, night, top, per):
    scores = to_spark(spark, night.drop(columns="control")).withColumnRenamed("paused", "_is_paused")
    scores = scores.withColumn("_person", F.col("person").cast("string"))
    scores = with_riskiest_course(scores, ["id"], describe_others=True)
    return to_pandas(rank_students(scores, ["id"], Quota.of(top), per, CONTROL), "id")


@pytest.mark.parametrize(("top", "per"), [(5, ["advisor"]), ("10%", ["advisor"]), (30, [])])
def test_places_pass_to_the_next_in_line(spark, night, top, per):
    ranked = ranked_by_spark(spark, night, top, per)
    expected = listed(competing(night), top, per).set_index("id").reindex(ranked.index)
    assert ranked["rank"].astype(float).equals(expected["rank"])
    assert ranked.flagged.equals(expected.flagged.eq(True))
    assert ranked.reached_cut.equals(expected.reached_cut.eq(True))
    assert ranked.control.tolist() == night.control.tolist()

    with_nobody_passed_over = listed(competing(night).assign(paused=False, control=False), top, per)
    assert ranked.flagged.sum() == with_nobody_passed_over.flagged.sum()
    assert (ranked._left_off[ranked.control] == "control").all()
    assert ranked._left_off[competing(night).id].isna().equals(ranked["rank"][competing(night).id].notna())
    for student, row in ranked[ranked.flagged].iterrows():
        others = night[(night.person == row.person) & (night.status == "scored") & (night.id != student)]
        assert [course.probability for course in row._other_courses] == sorted(
            others.probability, reverse=True
        )


def test_reaching_the_cut_does_not_depend_on_ones_group(night):
    """The reference, which Spark matches above, with one person at a time moved to the other group."""
    night = competing(night)
    as_drawn = listed(night, "20%", ["advisor"]).set_index("person").reached_cut
    assert 10 < as_drawn.sum() < 100
    for person in night.person.unique()[:60]:
        moved = night.assign(control=night.control ^ (night.person == person))
        assert listed(moved, "20%", ["advisor"]).set_index("person").reached_cut[person] == as_drawn[person]


def test_the_draw_does_not_depend_on_how_a_person_is_typed(spark):
    numbers = range(0, 3_000_000, 100_000)
    spellings = {
        "integer": list(numbers),
        "float": list(map(float, numbers)),
        "padded": [f" {number:09} " for number in numbers],
        "from_r": [f"{number:.1e}".replace(".0e", "e") for number in numbers],
        "lower": [f"s{number}" for number in numbers],
        "upper": [f"S{number}" for number in numbers],
    }
    table = to_spark(spark, pd.DataFrame(spellings))
    draws = table.select(
        *(is_in_control(person_of(table, [name], ["integer"], ""), CONTROL).alias(name) for name in spellings)
    ).toPandas()
    for name in "integer", "float", "padded", "from_r":
        assert draws[name].tolist() == [in_control(number, 0.3, 7) for number in numbers], name
    assert (
        draws.upper.tolist()
        == draws.lower.tolist()
        == [in_control(text, 0.3, 7) for text in spellings["lower"]]
    )


def test_rows_with_no_person_are_not_one_person(spark):
    person = ["3", "3.0", None, " ", "NA", "NA"]
    scores = pd.DataFrame(
        {"id": range(6), "status": "scored", "probability": 0.5, "as_of": "7", "who": person}
    )
    ranked = to_pandas(flag_top(to_spark(spark, scores), 10, person="who"), "id")
    assert ranked.flagged.tolist() == [True, False, True, True, True, True]
    assert list(ranked.columns) == ["status", "probability", "as_of", "who", "rank", "flagged"]


def test_a_plain_ranking_has_one_shuffle(spark, night):
    ranked = rank_students(to_spark(spark, night), ["id"], Quota.of(5), ["advisor"])
    assert ranked._jdf.queryExecution().executedPlan().toString().count("Exchange ") == 1


@pytest.mark.parametrize(
    ("share", "seed", "top", "message"),
    [
        ("20%", 0, None, "needs --top"),
        (None, 3, 5, "needs --control"),
        *((share, 0, 5, "such as 20%") for share in ("20", 0.2, "0%", "100%")),
    ],
)
def test_a_control_that_cannot_work_is_refused(share, seed, top, message):
    with pytest.raises(IDiscError, match=message):
        control_for(share, seed, top and Quota.of(top))
