"""iDisc as a stage of an MLlib pipeline, with a random forest on its embedding.

After `idisc demo`:  scripts/submit.sh examples/mllib_classifier.py idisc-demo/config.toml
"""

import sys

from pyspark.ml import Pipeline
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import DataFrame, SparkSession

from idisc_spark import IDisc
from idisc_spark.ml import IDiscClassifier


def held_out_auc(idisc: IDisc, events_table: str, students: DataFrame) -> float:
    """Train iDisc and a random forest on 70% of the students, and return the forest's AUC on the rest."""
    idisc_stage = IDiscClassifier(idisc=idisc, eventsTable=events_table)
    # iDisc has already taken the usual names for its own predictions.
    forest = RandomForestClassifier(
        labelCol="dropout", rawPredictionCol="votes", probabilityCol="share", predictionCol="choice", seed=0
    )
    training, held_out = students.randomSplit([0.7, 0.3], seed=0)
    pipeline_model = Pipeline(stages=[idisc_stage, forest]).fit(training)
    predictions = pipeline_model.transform(held_out)
    return BinaryClassificationEvaluator(labelCol="dropout", rawPredictionCol="votes").evaluate(predictions)


if __name__ == "__main__":
    idisc = IDisc.from_config(sys.argv[1])
    events, students = idisc.read(SparkSession.builder.getOrCreate())
    events.createOrReplaceTempView("events")
    print(f"Held-out AUC: {held_out_auc(idisc, 'events', students):.3f}")
