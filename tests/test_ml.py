import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from examples.mllib_classifier import held_out_auc
from idisc_spark import IDisc, IDiscError, Simulation
from idisc_spark.ml import IDiscClassifier

# One of the four courses has not begun.
AS_OF = "2025-09-12"


@pytest.fixture(scope="module")
def term(spark, tmp_path_factory):
    config = Simulation(students=400, events_per_student=25, days=(6,)).write(tmp_path_factory.mktemp("ml"))
    idisc = IDisc.from_config(config, ["events.options.password=hunter2"])
    events, students = idisc.read(spark)
    events.createOrReplaceTempView("ml_events")
    return idisc, events, students.withColumn("label", F.col("dropout"))


def test_a_saved_pipeline_gives_the_librarys_scores(term, tmp_path):
    idisc, events, students = term
    classifier = IDiscClassifier(idisc=idisc, eventsTable="ml_events", ranks=[3], asOf=AS_OF)
    Pipeline(stages=[classifier]).save(str(tmp_path / "pipeline"))
    Pipeline.load(str(tmp_path / "pipeline")).fit(students).save(str(tmp_path / "model"))
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    pipeline = PipelineModel.load(str(tmp_path / "model"))
    (fitted,) = pipeline.stages
    assert list(fitted.model.settings.model.ranks) == [3]

    expected = fitted.model.transform(events, students, AS_OF).where("status = 'scored'")
    expected = expected.toPandas().sort_values("enrolment_id")
    predictions = pipeline.transform(students)
    actual = predictions.toPandas().sort_values("enrolment_id")
    assert list(actual) == [*students.columns, "features", "rawPrediction", "probability", "prediction"]
    assert actual["enrolment_id"].tolist() == expected["enrolment_id"].tolist()
    assert actual["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose([list(row) for row in actual["features"]], np.stack(expected["embedding"]))
    np.testing.assert_allclose([row[1] for row in actual["probability"]], expected["probability"])
    auc = BinaryClassificationEvaluator(numBins=0).evaluate(predictions)
    assert auc == pytest.approx(roc_auc_score(actual["label"], expected["probability"]))

    kept = fitted.transform(students, {fitted.handleInvalid: "keep"}).toPandas()
    assert (len(kept), kept["probability"].count()) == (400, 300)
    with pytest.raises(IDiscError, match="already has a column `features`"):
        fitted.transform(predictions)


@pytest.mark.heavy
def test_a_cross_validator_chooses_the_ranks(term, tmp_path):
    idisc, _, students = term
    classifier = IDiscClassifier(idisc=idisc, eventsTable="ml_events")
    grid = ParamGridBuilder().addGrid(classifier.ranks, [[1], [3]]).build()
    search = CrossValidator(
        estimator=classifier,
        estimatorParamMaps=grid,
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        seed=0,
    )
    search.fit(students).save(str(tmp_path / "search"))
    chosen = CrossValidatorModel.load(str(tmp_path / "search"))
    assert max(chosen.avgMetrics) > 0.65
    assert list(chosen.bestModel.model.settings.model.ranks) == [[1], [3]][np.argmax(chosen.avgMetrics)]


@pytest.mark.heavy
def test_the_examples_forest_learns_from_the_embedding(term):
    idisc, _, students = term
    assert held_out_auc(idisc, "ml_events", students) > 0.65
