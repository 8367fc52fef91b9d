"""Judge a saved model on every student whose outcome is now known."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..clock import When
from ..core.tallies import KEYS
from ..evaluation import Evaluation, Outcomes, headed, judged_midway, summarize
from ..progress import stage
from ..record import Record
from . import batches
from .labelled import Labelled
from .tensors import labelled_tensors, share

_TALLIES = "slicing string, slice string, predictor string, bin long, positives long, students long"


def judge_model(
    record: Record, events: DataFrame, students: DataFrame, as_of: When | None, by: list[str]
) -> Evaluation:
    settings, grid = record.settings, record.predictor.features.grid
    labelled = Labelled.of(events, students, settings, record.calendar, as_of, by, grid)
    with stage("Scoring every horizon"):
        on_executors = partial(
            batches.tally, share(events.sparkSession, record.predictor), judged_midway(settings)
        )
        rows = (
            labelled_tensors(labelled.log, grid, labelled.among)
            .mapInArrow(on_executors, _TALLIES)
            .groupBy(*KEYS)
            .agg(F.sum("positives").alias("positives"), F.sum("students").alias("students"))
            .groupBy(*KEYS[:3])
            .agg(F.collect_list(F.struct("bin", "positives", "students")).alias("bins"))
            .select(*KEYS[:3], "bins.bin", "bins.positives", "bins.students")
            .collect()
        )
    splits = {"saved": summarize(map(Outcomes._make, rows), settings, by)}
    accounting = labelled.accounting
    evaluation = headed(
        "saved model", settings, labelled.survey.rows, accounting, sum(accounting.classes), splits
    )
    return evaluation | {"model_id": record.model_id}
