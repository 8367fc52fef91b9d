"""The embedding as the features of an MLlib classifier.

After `idisc demo`:  scripts/submit.sh examples/mllib_classifier.py idisc-demo/config.toml
"""

import sys

from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark import IDisc, IDiscModel


def held_out_auc(model: IDiscModel, events: DataFrame, training: DataFrame, unseen: DataFrame) -> float:
    """`model` was fitted on `training` alone: its patterns have seen those students' labels."""

    def examples(students: DataFrame) -> DataFrame:
        scores = model.adjusted(keep=["dropout"]).transform(events, students)
        features = array_to_vector(F.col("embedding"))
        return scores.select(features.alias("features"), F.col("dropout").alias("label"))

    forest = RandomForestClassifier(seed=0).fit(examples(training).cache())
    return BinaryClassificationEvaluator().evaluate(forest.transform(examples(unseen)))


if __name__ == "__main__":
    idisc = IDisc.from_config(sys.argv[1])
    events, students = idisc.read(SparkSession.builder.getOrCreate())
    training, unseen = students.where("enrolment_id % 5 != 0"), students.where("enrolment_id % 5 = 0")
    print(f"Held-out AUC: {held_out_auc(idisc.fit(events, training), events, training, unseen):.3f}")
