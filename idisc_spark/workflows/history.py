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
    is flagged tonight, but a night counts as a listing whichever of the person's courses was flagged.
    """
    aliases = [f"key{index}" for index in range(len(key))]

    def key_of(scores: DataFrame) -> list[Column]:
        fields = [require_field(scores, name, "key", "the scores") for name in key]
        return [field.column.alias(alias) for field, alias in zip(fields, aliases, strict=True)]

    tonight = ranked.select(*key_of(ranked), person.alias("person"), F.col("flagged").alias("is_listed"))
    people = tonight.where("is_listed").select("person")
    enrolments = tonight.join(F.broadcast(people), "person", "left_semi")
    flagged = F.col("flagged") if "flagged" in stored.columns else F.lit(False)
    is_shown = F.col("as_of").isin(list(shown))
    earlier = stored.where(flagged | is_shown).select(
        *key_of(stored),
        F.when(flagged, F.col("as_of")).alias("listing"),
        F.when(is_shown, F.struct("as_of", "probability")).alias("point"),
    )
    rows = (
        earlier.join(F.broadcast(enrolments), aliases)
        .groupBy("person")
        .agg(F.expr("size(collect_set(listing))"), F.expr("collect_list(if(is_listed, point, NULL))"))
    )
    return {
        name: History(list(map(dict(points).get, shown)), listings + 1)
        for name, listings, points in rows.collect()
    }
