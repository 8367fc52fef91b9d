"""Who gets which file of a night's lists, who was listed before, and the delivery of the files."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.base import Sink
from idisc_spark.records.run import ListChanges
from idisc_spark.report.lists.content import ListDocument
from idisc_spark.report.lists.files import Ledger, ListFiles, Values, Written
from idisc_spark.spark.columns.values import Field, require_field, text_array, text_of
from idisc_spark.spark.executor.spellings import KEY_SEPARATOR
from idisc_spark.spark.list_values import list_value

from .ownership import Claimant

__all__ = ["Delivery", "Values", "group_column"]


class Delivery:
    """Where one night's lists go, and which earlier list they follow.

    The constructor refuses a path that cannot be written or is another job's, so call it before the heavy
    work.
    """

    def __init__(
        self,
        claimant: Claimant,
        roster: DataFrame,
        per: Sequence[str],
        files: ListFiles,
        sink: Sink,
        run_id: str,
    ) -> None:
        self.files = files
        self._claimant = claimant
        self._sink = sink
        self._run_id = run_id
        self._records_of = cache(lambda as_of: list(sink.records_of(as_of)))
        self._written: dict[str, Written] = {}
        self._file_columns = [per[index] for index in files.split_by]
        recipients = roster.select(self._recipient(roster)).distinct().collect() if files.split_by else [[()]]
        self.names = files.names({_composed(row[0]) for row in recipients})
        """The name of each recipient's file. A recipient is as `group_column` spells the roster's values."""

        self._ledger = ledger = files.read_ledger() or self._new_ledger()
        self.previous_as_of, self.previously_flagged = self._last_delivered(ledger)
        """The night of the last list delivered, and the scores then of those on it. None if there is none."""
        self.newer_night = self._newer_night(ledger)
        """The night of the lists that are there, if it is after tonight. Then none are to be written."""
        if self.newer_night is None:
            self._claimed(ledger)
        else:
            files.remove_partial_files(name for name, _ in ledger.files)

    def listed_digests(self, ranked: DataFrame) -> list[tuple[str, str]]:
        """Return the file's name and the ledger's digest for each student who is flagged tonight."""
        columns = self._recipient(ranked), self._digest(ranked, F.lit(self._run_id))
        rows = ranked.where("flagged").select(*columns).collect()
        return [(self.names.get(_composed(recipient), ""), digest) for recipient, digest in rows]

    def deliver(
        self, sheets: dict[str, ListDocument], changes: ListChanges, listed: list[tuple[str, str]]
    ) -> ListChanges | None:
        """Write the sheets, and note in the ledger whom they told of. `listed` is from `listed_digests`.

        Returns `changes` with the number of files written. Returns None if none could be, or if a later
        night's lists have arrived meanwhile.
        """
        ledger = self.files.read_ledger() or self._ledger
        self.newer_night = self._newer_night(ledger)
        if self.newer_night:
            return None
        as_of = self._claimant.job.as_of
        self._written, ledger = self.files.write(sheets, as_of, self._claimed(ledger))
        delivered = {name for name, file in self._written.items() if file.name}
        if sheets and not delivered:
            return None
        # A rerun of tonight needs the night before.
        nights = {night: digests for night, digests in ledger.listed.items() if night == self.previous_as_of}
        nights[as_of] = sorted(digest for name, digest in listed if name in delivered)
        self.files.write_ledger(replace(ledger, listed=nights, last_run=_hidden(self._run_id)))
        return replace(changes, files=len(delivered), path_id=self.files.id)

    def outcome(self) -> list[str]:
        """Return what the operator should know of the lists, or raise IDiscError if any was not written."""
        if failures := [file.notice for file in self._written.values() if file.name is None]:
            raise IDiscError(
                f"The scores were published, and {len(self._written) - len(failures):,} of "
                f"{len(self._written):,} lists. {failures[0]}"
            )
        if self.newer_night:
            return [
                f"No list was written, since {self.files.path} has the later night {self.newer_night}. "
                "To see this night's, give --list another path."
            ]
        return [file.notice for file in self._written.values() if file.notice]

    def _new_ledger(self) -> Ledger:
        """Begin a ledger for a path that has none, or refuse the path if it has other files in the way.

        An advisor can delete a ledger. If this job has delivered here before, its files count as edited.
        """
        records = (record for as_of in self._sink.dates() for record in self._records_of(as_of))
        if any((record.get("lists") or {}).get("path_id") == self.files.id for record in records):
            return Ledger(files=[(name, "unknown") for name in self.names.values()])
        self.files.refuse_files_in_the_way(self.names.values())
        return Ledger()

    def _is_of_these_scores(self, ledger: Ledger) -> bool:
        """Tell whether the lists were made from this sink's scores, as far as the ledger says."""
        run_ids = (run_id for as_of in ledger.listed for run_id in self._runs_with_lists(as_of))
        return ledger.last_run is None or ledger.last_run in map(_hidden, run_ids)

    def _claimed(self, ledger: Ledger) -> Ledger:
        """Return the ledger as this job's, or refuse lists that are another's.

        Files that were written for another roster, or from other scores, are left where they are, unless
        they have tonight's names.
        """
        claimant, owner = self._claimant, ledger.owner
        if owner is None:
            is_same_job = bool(self.previous_as_of and claimant.continues(self._sink, self.previous_as_of))
        else:
            is_same_job = claimant.has_source_of(owner) or claimant.has_most_of(ledger.roster_sample)
            if not is_same_job and not claimant.may_succeed(owner) and self.files.has_lists(ledger):
                raise claimant.refusal(f"The lists at {self.files.path}", "--list")
        if not self._is_of_these_scores(ledger):
            is_same_job, ledger = False, replace(ledger, listed={}, last_run=None)
        others = set(ledger.inherited) if is_same_job else {name for name, _ in ledger.files}
        inherited = sorted(others - set(self.names.values()))
        return replace(ledger, inherited=inherited, owner=claimant.owner, roster_sample=claimant.sample)

    def _newer_night(self, ledger: Ledger) -> str | None:
        """Return the night of the lists that are there, if it is after tonight."""
        claimant = self._claimant
        later = claimant.nights_after(ledger.listed)
        if ledger.files and ledger.owner is None:  # Release 0.2.0's ledger has no nights.
            later = [
                as_of for as_of in claimant.nights_after(self._sink.dates()) if self._runs_with_lists(as_of)
            ]
        if not later or not self.files.has_lists(ledger):
            return None
        # Where time is a number, each term counts from 0 again.
        is_same_clock = claimant.job.record.calendar or claimant.has_most_of(ledger.roster_sample)
        return later[-1] if is_same_clock else None

    def _last_delivered(self, ledger: Ledger) -> tuple[str | None, DataFrame | None]:
        """Find the last list before tonight's that was delivered to this path or, failing that, to any.

        Returns its night, and the stored scores of those who were on it. The ledger says who they were, even
        if the night has been scored again since. Without it, the stored flags must be those of the list.
        """
        claimant = self._claimant
        delivered = ledger.listed if self._is_of_these_scores(ledger) else {}
        for as_of in claimant.nights_before(delivered) or claimant.nights_before(self._sink.dates()):
            runs = self._runs_with_lists(as_of)
            night = self._sink.night(as_of) if runs else None
            if night is None:
                continue
            if as_of in delivered:
                digests = night.sparkSession.range(1).select(
                    F.explode(text_array(delivered[as_of])).alias("_digest")
                )
                salted = night.withColumn("_salt", F.explode(text_array(list(runs))))
                is_listed = self._digest(salted, F.col("_salt")) == F.col("_digest")
                listed = salted.join(F.broadcast(digests), is_listed, "left_semi").drop("_salt")
            elif "flagged" in night.columns and night.where("flagged").count() in runs.values():
                listed = night.where("flagged")
            else:
                continue
            listed = listed.where(F.col("probability").isNotNull())
            if not claimant.continues(self._sink, as_of):
                listed = claimant.on_the_roster(listed)
            if not listed.isEmpty():
                return as_of, listed
            break
        return None, None

    def _runs_with_lists(self, as_of: str) -> dict[str, int]:
        """Map the id of each run of a night that delivered lists to the number of students it flagged."""
        records = self._records_of(as_of)
        return {record["run_id"]: record["flags"]["flagged"] for record in records if record.get("lists")}

    def _digest(self, scores: DataFrame, run_id: Column) -> Column:
        """Hash each key with a run's id. That is kept with the scores, so the ledger alone names nobody."""
        text = F.concat_ws(KEY_SEPARATOR, run_id, *self._claimant.key_texts(scores))
        return F.substring(F.sha2(text, 256), 1, 16)

    def _recipient(self, students: DataFrame) -> Column:
        """Read the values that choose each student's file, as an array."""
        fields = [require_field(students, name, "--per", "the roster") for name in self._file_columns]
        return F.array(*map(text_of, fields))


def group_column(field: Field | None) -> Column:
    """Read a `--per` column as the ranking does, or as null where the night lacks it."""
    return F.lit(None).cast("string") if field is None else list_value(field)


def _hidden(run_id: str) -> str:
    """Digest a run's id for the ledger, where the id itself would let a reader try keys against `listed`."""
    return sha256(run_id.encode()).hexdigest()[:16]


def _composed(values: Sequence[str | None]) -> Values:
    """Do on the driver what `list_value` does after `text_of`."""
    return tuple(value and unicodedata.normalize("NFC", value) for value in values)
