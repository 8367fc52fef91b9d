"""Scores in a folder, with the records of runs and the scratch space beside them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.errors import IDiscError
from idisc_spark.io import storage
from idisc_spark.progress import logger
from idisc_spark.records.run import Run
from idisc_spark.spark.columns.expressions import quoted
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS

from .base import Sink, Staged
from .parquet import RUNS, STAGING, NightFiles, claim_folder, with_fields

# Staged rows are partitioned by this column, into "scores" and "counts".
_CONTENT = "idisc_content"
# This notes the columns, and the nights that have them all, so that a run need not open every night.
_ALIGNED = ".aligned.json"
# A record's name is its `run_id` and then its night, which releases up to 0.2.0 left out.
_RECORD = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]+(?:_(?P<night>.+))?\.json")


class _FinalFiles(NamedTuple):
    """Staged files that can become a night by being renamed."""

    scores: DataFrame
    folder: str
    file_count: int


class FolderSink(Sink):
    """Scores as Parquet files in the folder `--out`.

    A run's mark is a folder under `_staging/`, with a file `running` in it.
    """

    def __init__(
        self, spark: SparkSession, path: storage.PathLike, key: Sequence[str], may_drop: bool
    ) -> None:
        super().__init__(spark, str(path), key, may_drop)
        self.nights = NightFiles(spark, path)
        self._final: _FinalFiles | None = None
        self._stored_as_of = ""
        self._fields: list[T.StructField] = []
        """The columns of the night that was last stored, which has all those of the other nights."""

    def night(self, as_of: str) -> DataFrame | None:
        return self.nights.night(as_of)

    def scores_of(self, nights: Sequence[str]) -> DataFrame | None:
        return None if self._earlier is None else self.nights.scores_of(nights, self._earlier.schema)

    def dates(self) -> list[str]:
        return self.nights.dates()

    def keep(self, run: Run) -> None:
        name = f"{run.run_id}_{quote(run.check.as_of)}.json"
        storage.write_bytes(f"{self.nights.root}/{RUNS}/{name}", run.to_json().encode())

    def records_of(self, as_of: str) -> Iterator[dict[str, Any]]:
        folder = f"{self.nights.root}/{RUNS}"
        for name in reversed(storage.names_in(folder)):
            parts = _RECORD.fullmatch(name)
            if parts and parts["night"] in (quote(as_of), None):
                with suppress(ValueError, KeyError):  # A damaged record should not stop every later night.
                    record = json.loads(storage.read_bytes(f"{folder}/{name}"))
                    if record["as_of"] == as_of:
                        yield record

    def align_columns(self) -> None:
        """Write again, with blank columns added, each night that lacks some that the last one stored has.

        pandas and DuckDB take the columns of a whole folder from its first file. If this run is killed, or
        a night is being replaced meanwhile, the next run goes on with it.
        """
        path = f"{self.nights.root}/{_ALIGNED}"
        names = sorted(field.name for field in self._fields)
        aligned = set()
        with suppress(IDiscError, ValueError, KeyError):
            noted = json.loads(storage.read_bytes(path))
            aligned = set(noted["nights"] if noted["columns"] == names else [])
        aligned.add(self._stored_as_of)
        aligned.update([as_of for as_of in self.dates() if as_of not in aligned and self._widen(as_of)])
        storage.write_bytes(path, json.dumps({"columns": names, "nights": sorted(aligned)}).encode())

    def _widen(self, as_of: str) -> bool:
        """Add to a night the columns that it lacks, and return whether it now has them all."""
        state, night = self._state(as_of), self.night(as_of)
        if night is None or {field.name for field in self._fields} <= set(night.columns):
            return night is not None

        def confirm() -> None:
            if self._state(as_of) != state or self._rivals(as_of):
                raise IDiscError(f"Another run is writing the night {as_of}.")

        # The mark is of another night, so that this is no rival to a run that has new scores for this one.
        mark = self._new_mark("columns")
        try:
            wide = with_fields(night, self._all_fields(night))
            self.nights.write(wide, as_of, self._key_columns(wide), 0, mark, confirm)
        except Exception:  # Tonight is published, and should not fail for an earlier night's sake.
            logger.warning("The night %s was not given the new columns. The next run will try again.", as_of)
            return False
        finally:
            storage.discard(self.nights.scratch(mark))
        return True

    def _claim(self) -> DataFrame | None:
        return self.nights.read(claim_folder(self.name))

    def _state(self, as_of: str) -> object:
        return self.nights.state(as_of)

    def _make_mark(self, mark: str, rows: DataFrame) -> None:
        """Write the mark's `running` file, and refuse a folder in which Spark cannot see it."""
        storage.write_bytes(self._running_file(mark), b"\n")
        # On a cluster, Spark takes a path with no scheme for one on HDFS.
        try:
            _ = self.spark.read.text(self.nights.literal(self._running_file(mark))).schema
        except AnalysisException as error:
            if "PATH_NOT_FOUND" not in str(error):
                raise
            raise self.nights.not_shared() from None

    def _stage(self, rows: DataFrame) -> DataFrame:
        folder = f"{self.nights.scratch(self._mark)}/rows"
        rows.write.parquet(self.nights.for_spark(folder))
        return self.spark.read.schema(rows.schema).parquet(self.nights.literal(folder))

    def _stage_final(self, rows: DataFrame, as_of: str, students: int) -> Staged:
        """Write the students' rows as files that can be renamed into a night, and the tasks' counts apart."""
        folder = f"{self.nights.scratch(self._mark)}/rows"
        file_count = self.nights.file_count(as_of, students)
        # All files of one write have the same columns, so the counts borrow one of the scores'.
        counts = F.col(PASS_COUNTS)
        content = F.when(counts.isNull(), "scores").otherwise("counts")
        files = rows.withColumns({_CONTENT: content, "status": F.coalesce(counts, "status")}).drop(
            PASS_COUNTS, "as_of"
        )
        writer = files.repartition(file_count, *self._key_columns(rows)).write.option("maxRecordsPerFile", 0)
        writer.partitionBy(_CONTENT).parquet(self.nights.for_spark(folder))

        staged = self.spark.read.schema(files.schema).parquet(self.nights.literal(folder))
        pass_counts = [row[0] for row in staged.where(F.col(_CONTENT) == "counts").select("status").collect()]
        in_order = [quoted(name) for name in rows.columns if name != PASS_COUNTS]
        scores = staged.where(F.col(_CONTENT) == "scores").withColumn("as_of", F.lit(as_of)).select(*in_order)
        self._final = _FinalFiles(scores, f"{folder}/{_CONTENT}=scores", file_count)
        return Staged(scores, pass_counts)

    def _marks(self) -> list[str]:
        return storage.names_in(f"{self.nights.root}/{STAGING}")

    def _has_mark(self, mark: str) -> bool:
        return storage.exists(self._running_file(mark))

    def _remove_mark(self, mark: str) -> None:
        # This file goes first, so that its run never takes a part of its files for the whole.
        storage.remove(self._running_file(mark))
        storage.discard(self.nights.scratch(mark))

    def _commit(self, scores: DataFrame, as_of: str, students: int, state: object) -> None:
        """Rename the staged files into place if they are just these `scores`, and otherwise write anew."""
        self._fields = [] if self._earlier is None or self.dates() == [as_of] else [*self._earlier.schema]
        self._fields, self._stored_as_of = self._all_fields(scores), as_of
        if any(field.name not in scores.columns for field in self._fields):
            scores = with_fields(scores, self._fields)
        final = self._final
        if final and final.scores is scores and final.file_count == self.nights.file_count(as_of, students):
            self.nights.move_in(final.folder, as_of, final.file_count, self._refuse_if_overtaken)
        else:
            self.nights.write(
                scores, as_of, self._key_columns(scores), students, self._mark, self._refuse_if_overtaken
            )

    def _all_fields(self, scores: DataFrame) -> list[T.StructField]:
        """List the folder's columns, and then those that only `scores` has. No file holds `as_of`."""
        known = {"as_of", *(field.name for field in self._fields)}
        return [*self._fields, *(field for field in scores.schema if field.name not in known)]

    def _running_file(self, mark: str) -> str:
        return f"{self.nights.scratch(mark)}/running"
