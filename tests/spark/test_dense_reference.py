"""Spark's tensors and embeddings against a plain dense computation, with all four kinds of mode."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from pyspark.sql import functions as F
from scipy.optimize import nnls
from scipy.special import logit

from idisc_spark import Bins, Category, Cycle, IDisc, IDiscModel, Time
from idisc_spark.spark.log import Tables
from idisc_spark.workflows.study import gather
from tests.frames import to_pandas, to_spark

ZONE = "Europe/Berlin"
KINDS = ["video", "quiz", "forum"]
SHAPE = (6, 5, 7, 4)
STUDENTS = 240
LATER = "2026-05-01"


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(1)
    roster = pd.DataFrame({"course": np.repeat(["a", "b"], STUDENTS // 2), "id": np.arange(STUDENTS) % 120})
    roster["n"] = np.arange(STUDENTS)
    # Both windows cross the change of the clocks on 29 March.
    roster["start"] = pd.to_datetime(np.where(roster.course == "a", "2026-03-23", "2026-03-27")).date
    roster["out"] = (random.random(STUDENTS) < np.where(roster.course == "a", 0.3, 0.6)).astype(int)
    owners = roster.iloc[random.integers(10, STUDENTS, 9_000)].reset_index(drop=True)
    hours = random.integers(-24, np.where(owners.out, 250, 320))
    midnight = pd.to_datetime(owners.start).dt.tz_localize(ZONE).dt.tz_convert("UTC")
    events = owners[["course", "id"]].assign(
        at=midnight + pd.to_timedelta(hours, "h"),
        kind=random.choice([*KINDS, "rare", None], len(owners), p=[0.4, 0.3, 0.2, 0.06, 0.04]),
        score=random.choice([0, 39.9, 40, 55, 70, 99, np.nan], len(owners)),
        clicks=random.choice([0, 0.5, 1, 4], len(owners)),
    )
    return events, roster


@pytest.fixture(scope="module")
def dense(tables):
    events, roster = tables
    counts = np.zeros((STUDENTS, *SHAPE))
    for event in events.merge(roster, on=["course", "id"]).itertuples():
        local = event.at.tz_convert(ZONE)
        period = max((local.date() - event.start).days // 2, 0)
        kind = 4 if pd.isna(event.kind) else KINDS.index(event.kind) if event.kind in KINDS else 3
        band = 3 if np.isnan(event.score) else (event.score >= 40) + (event.score >= 70)
        if period < SHAPE[0]:
            counts[event.n, period, kind, local.weekday(), band] += event.clicks
    return counts


@pytest.fixture(scope="module")
def frames(spark, tables):
    return [to_spark(spark, table) for table in tables]


@pytest.fixture(scope="module")
def idisc():
    modes = [
        Time("at", origin="start", step="2d", periods=6),
        Category("kind", max_values=3),
        Cycle("at", unit="weekday"),
        Bins("score", edges=[40, 70]),
    ]
    return IDisc(
        key=["course", "id"], label="out", positive=1, modes=modes, ranks=[3, 2],
        cohort="course", weight="clicks", timezone=ZONE, keep="n",
    )  # fmt: skip


@pytest.fixture(scope="module")
def model(idisc, frames):
    return idisc.fit(*frames)


@pytest.fixture(scope="module")
def scores(model, frames):
    return to_pandas(model.transform(*frames, as_of=LATER), "n")


def dense_basis(model):
    factors = model.record.predictor.features.basis.factors
    patterns = zip(*(factor.T for factor in factors), strict=True)
    return np.column_stack([reduce(np.multiply.outer, vectors).ravel() for vectors in patterns])


def test_the_head_sees_the_events_from_before_the_start(idisc, frames, tables):
    events = tables[0].merge(tables[1])
    early = events[events["at"].dt.tz_convert(ZONE).dt.date < events.start].groupby("n").clicks.sum()
    study = gather(Tables(*frames), idisc.config.settings(), None, by=["n"])
    expected = early.reindex(study.sample.by[0].astype(int), fill_value=0)
    assert expected.sum() > 500
    assert study.sample.early_events.tolist() == expected.tolist()


def test_student_tensors(spark, model, frames, tables, dense):
    rows = [
        (student.course, student.id, 6, np.flatnonzero(tensor).tolist(), tensor[tensor > 0].tolist())
        for student, tensor in zip(tables[1].itertuples(), dense, strict=True)
    ]
    schema = "course string, id long, horizon int, cells array<int>, counts array<double>"
    assert_df_equality(
        model.student_tensors(*frames, as_of=LATER),
        spark.createDataFrame(rows, schema),
        ignore_row_order=True,
        ignore_nullable=True,
    )


def test_collective_tensors_give_both_classes_the_same_mix_of_cohorts(model, frames, tables, dense):
    roster = tables[1]
    rate = roster.groupby("course").out.transform("mean")
    expected = [
        np.average(np.log1p(dense), axis=0, weights=(roster.out == label) * (1 - rate if label else rate))
        for label in (0, 1)
    ]
    np.testing.assert_allclose(model.collective_tensors(*frames), expected, atol=1e-12)


def test_projections(spark, model, frames, dense):
    expected = np.log1p(dense).reshape(STUDENTS, -1) @ dense_basis(model)
    rows = [(*place, float(value)) for place, value in np.ndenumerate(expected)]
    actual = model.transform(*frames, as_of=LATER).select("n", F.posexplode("embedding")).orderBy("n", "pos")
    expected_frame = spark.createDataFrame(rows, "n long, pos int, col double")
    assert_approx_df_equality(actual, expected_frame, 1e-10, ignore_nullable=True)


def test_nnls_embeddings_follow_the_signed_residual(model, frames, dense):
    predictor = model.record.predictor
    predictor = replace(predictor, features=replace(predictor.features, embedding="nnls"))
    scored = IDiscModel(replace(model.record, predictor=predictor)).transform(*frames, as_of=LATER)
    basis, patterns = dense_basis(model), model.patterns
    expected = np.zeros((STUDENTS, basis.shape[1]))
    for student, tensor in enumerate(np.log1p(dense)):
        for _, chain in patterns.groupby("class"):
            residual = tensor.ravel()
            for _, level in chain.groupby("level"):
                expected[student, level.index] = nnls(basis[:, level.index], residual)[0]
                residual = residual - basis[:, level.index] @ expected[student, level.index]
    np.testing.assert_allclose(np.stack(to_pandas(scored, "n").embedding), expected, atol=1e-6)


def test_every_student_gets_one_row_with_or_without_events(scores, dense):
    assert scores.index.tolist() == list(range(STUDENTS))
    assert scores.events.tolist() == dense.sum(axis=(1, 2, 3, 4)).tolist()
    assert set(scores.status) == {"scored"}
    assert scores.prediction.tolist() == (scores.probability > 0.5).tolist()
    assert [reason.name for reason in scores.reasons[0]] == ["no activity up to period 6"]


def test_order_and_partitioning_change_nothing(idisc, frames, scores):
    shuffled = [frame.orderBy(F.rand(3)).repartition(5) for frame in frames]
    again = to_pandas(idisc.fit(*shuffled).transform(*shuffled, as_of=LATER), "n")
    np.testing.assert_allclose(again.probability, scores.probability, atol=1e-6)
    np.testing.assert_allclose(np.stack(again.embedding), np.stack(scores.embedding), atol=1e-6)


def test_a_student_has_the_same_embedding_alone(model, frames, scores):
    alone = model.transform(frames[0], frames[1].where("n = 77"), as_of=LATER).first()
    np.testing.assert_allclose(alone.embedding, scores.embedding[77], atol=1e-12)


def test_reasons_add_up_to_the_log_odds(model, frames, scores):
    explained = to_pandas(model.explain(*frames, as_of=LATER), ["course", "id"])
    totals = [row.base + sum(reason.contribution for reason in row.reasons) for row in explained.itertuples()]
    np.testing.assert_allclose(totals, logit(scores.probability), atol=1e-9)
    for everything, largest in zip(explained.reasons, scores.reasons, strict=True):
        assert len({reason.name for reason in everything}) == len(everything)
        by_size = sorted(everything, key=lambda reason: -abs(reason.contribution))
        assert [reason.name for reason in largest] == [reason.name for reason in by_size[:3]]


def test_a_saved_model_scores_the_same(model, frames, scores, tmp_path):
    model.save(tmp_path / "model")
    loaded = IDiscModel.load(tmp_path / "model")
    assert loaded.record.to_json() == model.record.to_json()
    again = to_pandas(loaded.transform(*frames, as_of=LATER), "n")
    np.testing.assert_allclose(again.probability, scores.probability, atol=1e-14)


def test_a_log_of_one_row_a_student_needs_no_time(spark):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(600), "degree": random.choice(["none", "BSc"], 600)})
    table["stay"] = random.permutation(600) / 10
    table["done"] = (table.stay >= 30) & (table.degree == "BSc")
    frame = to_spark(spark, table)
    modes = [Category("degree"), Bins("stay", quantiles=4)]
    model = IDisc(key="id", label="done", positive=False, modes=modes, ranks=[2]).fit(frame, frame)
    assert model.axes[1].edges == [15, 30, 45]
    scores = to_pandas(model.transform(frame, frame.drop("done")), "id")
    assert scores.prediction.tolist() == (~table.done).tolist()


def test_a_long_vocabulary_places_each_spelling_as_a_short_one_does(spark):
    pages = [f"Page {number}" for number in range(150)]
    spellings = [*pages, " page 7 ", "PAGE 149", "unlisted", "", None]
    places = np.array([*range(150), 7, 149, 150, 151, 151])
    random = np.random.default_rng(0)
    owners, drawn = random.integers(40, size=4_000), random.integers(len(spellings), size=4_000)
    events = to_spark(spark, pd.DataFrame({"n": owners, "page": [spellings[i] for i in drawn], "kind": "a"}))
    roster = to_spark(spark, pd.DataFrame({"n": range(40), "out": [0, 1] * 20}))
    modes = [Category("kind"), Category("page", values=pages)]
    model = IDisc(key="n", label="out", positive=1, modes=modes, ranks=[1]).fit(events, roster)

    expected, found = np.zeros((2, 40, 152))
    np.add.at(expected, (owners, places[drawn]), 1)
    for row in model.student_tensors(events, roster).collect():
        found[row.n, row.cells] = row.counts
    np.testing.assert_array_equal(found, expected)


def test_a_malformed_line_is_counted_nowhere_and_reaches_no_expression(spark):
    rows = pd.DataFrame({"n": [0, 1, 2, 3, 0], "kind": "a", "page": ["p", "q", "p", "q", "torn"]})
    events = to_spark(spark, rows).withColumn("_malformed", F.when(F.col("page") == "torn", "0,a,torn,,x"))
    roster = to_spark(spark, pd.DataFrame({"n": range(4), "out": [0, 1] * 2}))
    strict = Category(expr="if(page = 'torn', raise_error('read'), page)", name="page")
    idisc = IDisc(key="n", label="out", positive=1, modes=[Category("kind"), strict], ranks=[1])
    model = idisc.fit(events.where("_malformed IS NULL"), roster)
    assert [row.counts for row in model.student_tensors(events, roster).collect()] == [[1.0]] * 4
