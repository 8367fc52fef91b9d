"""The listed students' risk on earlier nights, and how often they were flagged."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.report.lists.content import History
from idisc_spark.spark.columns.values import require_field

# Probabilities are read for at most this many nights, so that the work does not grow with the term.
_SHOWN_NIGHTS = 7


def spread_over(nights: Sequence[str]) -> list[str]:
    """Choose a few evenly spaced `nights`, which are in order, with the first and the last among them."""
    positions = np.linspace(0, len(nights) - 1, min(len(nights), _SHOWN_NIGHTS))
    return [nights[round(position)] for position in positions]


def read_histories(
    stored: DataFrame, ranked: DataFrame, key: Sequence[str], person: Column, shown: Sequence[str]
) -> dict[str, History]:
    """Return the history of each person who is flagged in tonight's `ranked` scores, and has one.

    `stored` is the earlier nights, and `shown` the `as_of` of those whose probabilities are wanted. `person`
    is a column of `ranked`, whose text is the result's key. The probabilities are those of the course that
    is flagged tonight, but the flags of all the person's courses are counted.
    """
    aliases = [f"key{index}" for index in range(len(key))]

    def key_of(scores: DataFrame) -> list[Column]:
        fields = [require_field(scores, name, "key", "the scores") for name in key]
        return [field.column.alias(alias) for field, alias in zip(fields, aliases, strict=True)]

    tonight = ranked.select(*key_of(ranked), person.alias("person"), F.col("flagged").alias("is_listed"))
    people = tonight.where("is_listed").select("person")
    enrolments = tonight.join(F.broadcast(people), "person", "left_semi")
    # Two scans, as only the key and the flag need be read of every night.
    points = stored.where(F.col("as_of").isin(list(shown))).select(*key_of(stored), "as_of", "probability")
    flagged = F.col("flagged") if "flagged" in stored.columns else F.lit(False)
    flags = stored.where(flagged).select(*key_of(stored), F.lit(True).alias("flag"))
    earlier = points.unionByName(flags, allowMissingColumns=True).join(F.broadcast(enrolments), aliases)
    probabilities = [
        F.max(F.when(F.col("is_listed") & (F.col("as_of") == as_of), F.col("probability"))) for as_of in shown
    ]
    rows = earlier.groupBy("person").agg(F.count("flag"), *probabilities).collect()
    return {name: History(by_night, earlier_flags + 1) for name, earlier_flags, *by_night in rows}
