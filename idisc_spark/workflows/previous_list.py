"""Who was on the last list that was delivered, which is what "new" and "came off" are measured from.

The stored flags are not enough to say. A night can be scored with no lists, killed before them, or scored
again after them.
"""

from functools import cache
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.io.sinks.base import Sink
from idisc_spark.report.lists.ledger import Ledger, digest
from idisc_spark.spark.columns.values import text_array
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR

from .ownership import Claimant


class EarlierLists:
    """The lists that were delivered from one sink's scores, as its run records and a ledger tell of them."""

    def __init__(self, claimant: Claimant, sink: Sink) -> None:
        self._claimant = claimant
        self._sink = sink
        self.runs = cache(self._runs)
        """Gives the records of a night's runs that delivered lists."""

    def previous(self, ledger: Ledger) -> tuple[str | None, DataFrame | None]:
        """Find the last list before tonight that was delivered to the ledger's path or, failing that, to any.

        Returns its night and the stored scores of those who were on it, or None for both.
        """
        claimant = self._claimant
        noted = ledger.listed if self.has_made(ledger) else {}
        for as_of in claimant.nights_before(noted) or claimant.nights_before(self._sink.dates()):
            listed = self._listed_on(as_of, noted.get(as_of))
            if listed is not None:
                listed = listed.where(F.col("probability").isNotNull())
                if not claimant.continues(self._sink, as_of):
                    listed = claimant.on_the_roster(listed)
                return (None, None) if listed.isEmpty() else (as_of, listed)
        return None, None

    def has_made(self, ledger: Ledger) -> bool:
        """Tell whether the ledger's lists were made from this sink's scores, as far as the ledger says."""
        run_ids = (run["run_id"] for as_of in ledger.listed for run in self.runs(as_of))
        return not ledger.runs or any(run_digest(run_id) in ledger.runs for run_id in run_ids)

    def key_digest(self, scores: DataFrame, run_id: Column) -> Column:
        """Hash each key with a run's id. That is kept with the scores, so the ledger alone names nobody."""
        text = F.concat_ws(KEY_SEPARATOR, run_id, *self._claimant.key_texts(scores))
        return F.substring(F.sha2(text, 256), 1, 16)

    def _listed_on(self, as_of: str, key_digests: list[str] | None) -> DataFrame | None:
        """Return the stored scores of those on a night's lists, or None if no such lists are known.

        A ledger's `key_digests` say who they were. Without those, the stored flags say it, provided that
        there are as many as a run with lists counted.
        """
        runs = self.runs(as_of)
        night = self._sink.night(as_of) if runs else None
        if night is None:
            return None
        if key_digests is not None:
            noted = night.sparkSession.range(1).select(F.explode(text_array(key_digests)).alias("_digest"))
            salted = night.withColumn("_salt", F.explode(text_array([run["run_id"] for run in runs])))
            is_noted = self.key_digest(salted, F.col("_salt")) == F.col("_digest")
            return salted.join(F.broadcast(noted), is_noted, "left_semi").drop("_salt")
        if "flagged" not in night.columns:
            return None
        flagged = night.where("flagged")
        return flagged if flagged.count() in [run["flags"]["flagged"] for run in runs] else None

    def _runs(self, as_of: str) -> list[dict[str, Any]]:
        return [record for record in self._sink.records_of(as_of) if record.get("lists")]


def run_digest(run_id: str) -> str:
    """Digest a run's id for a ledger, where the id itself would let a reader try keys against `listed`."""
    return digest(run_id.encode())[:16]
