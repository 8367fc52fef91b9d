"""Scores as a catalog table: Iceberg in an Iceberg catalog, Delta where Spark has it, and else Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from idisc_spark.errors import IDiscError
from idisc_spark.io import catalog, storage
from idisc_spark.progress import logger
from idisc_spark.records.run import Run
from idisc_spark.spark.columns.expressions import leaves

from .base import Sink
from .parquet import NightFiles, claim_folder, files_for, in_shares, with_fields

_RUN_COLUMNS = ["run_id", "as_of", "record"]
_NO_DELTA = "DATA_SOURCE_NOT_FOUND|Unsupported format in USING"
_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
_COLUMN_MAPPING = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"


class TableSink(Sink):
    """Scores in the catalog table `--table`, with the records of runs in `NAME_runs`.

    A run's mark is a scratch table beside it, `NAME_staging_MARK`.
    """

    def __init__(self, spark: SparkSession, name: str, key: Sequence[str], may_drop: bool) -> None:
        super().__init__(spark, name, key, may_drop)
        *self._schema, self._table_name = catalog.name_parts(name)
        self._table = self._sibling("")
        self._runs = self._sibling("_runs")
        self._known_details: catalog.TableDetails | None = None

    def night(self, as_of: str) -> DataFrame | None:
        if (details := self._details()) is None:
            return None
        if details.provider == "parquet":
            night = NightFiles(self.spark, details.location).night(as_of)
            return None if night is None else night.withColumn("as_of", F.lit(as_of))
        return self.spark.table(self._table).where(F.col("as_of") == as_of)

    def scores_of(self, nights: Sequence[str]) -> DataFrame | None:
        if self._earlier is None or (details := self._details()) is None:
            return None
        if details.provider == "parquet":
            return NightFiles(self.spark, details.location).scores_of(nights, self._earlier.schema)
        return self._earlier.where(F.col("as_of").isin(list(nights)))

    def dates(self) -> list[str]:
        if (details := self._details()) is None:
            return []
        if details.provider == "parquet":
            return NightFiles(self.spark, details.location).dates()
        return [row.as_of for row in self.spark.table(self._table).select("as_of").distinct().collect()]

    def keep(self, run: Run) -> None:
        values = (run.run_id, run.check.as_of, run.to_json())
        row = self.spark.range(1, numPartitions=1).select(*map(F.lit, values)).toDF(*_RUN_COLUMNS)
        if not self.spark.catalog.tableExists(self._runs):
            self._create(self._runs, row.schema)
        row.write.insertInto(self._runs)

    def records_of(self, as_of: str) -> Iterator[dict[str, Any]]:
        if (details := self._details()) is None or not self.spark.catalog.tableExists(self._runs):
            return
        self._refresh(details, self._runs)
        rows = self.spark.table(self._runs).where(F.col("as_of") == as_of).collect()
        for row in sorted(rows, key=lambda row: row.run_id, reverse=True):
            yield json.loads(row.record)

    def _claim(self) -> DataFrame | None:
        """Refuse a missing schema or a table that is not iDisc's, and return the table if it exists."""
        schema = catalog.identifier(*self._schema)
        if schema and not self.spark.catalog.databaseExists(schema):
            raise IDiscError(f"The catalog has no schema {schema}; create it first.")
        if (
            self.spark.catalog.tableExists(self._runs)
            and self.spark.table(self._runs).columns != _RUN_COLUMNS
        ):
            raise IDiscError(
                f"{self._runs} is not iDisc's table of runs. Choose another name for the scores."
            )
        if (details := self._details()) is None:
            return None
        if details.provider == "parquet":
            claim_folder(details.location)
        self._refresh(details, self._table)
        return self.spark.table(self._table)

    def _state(self, as_of: str) -> object:
        """Return the state of the night's files for Parquet, and otherwise the whole table's snapshot."""
        if (details := self._details()) is None:
            return None
        if details.provider == "parquet":
            return NightFiles(self.spark, details.location).state(as_of)
        self._refresh(details, self._table)
        return catalog.snapshot(self.spark, self._table)

    def _make_mark(self, mark: str, rows: DataFrame) -> None:
        # Not `saveAsTable`, which needs a staged create that some of Iceberg's REST catalogs refuse.
        schema = T.StructType([T.StructField(field.name, field.dataType) for field in rows.schema])
        self.spark.catalog.createTable(self._scratch(mark), schema=schema)

    def _stage(self, rows: DataFrame) -> DataFrame:
        rows.write.insertInto(self._scratch(self._mark))
        return self.spark.table(self._scratch(self._mark))

    def _marks(self) -> list[str]:
        inside = f"IN {catalog.identifier(*self._schema)}" if self._schema else ""
        names = (
            row.tableName.lower()
            for row in self.spark.sql(f"SHOW TABLES {inside} LIKE '*_staging_*'").collect()
        )
        prefix = f"{self._table_name.lower()}_staging_"
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def _has_mark(self, mark: str) -> bool:
        # Not `tableExists`, which an Iceberg catalog answers from its cache.
        return mark in self._marks()

    def _remove_mark(self, mark: str) -> None:
        scratch = self._scratch(mark)
        is_iceberg = False
        try:
            staged = catalog.describe(self.spark, scratch)
            is_iceberg = staged.provider == "iceberg"
            # Iceberg keeps a dropped table's files unless told otherwise. Where a catalog collects them
            # itself, as Nessie does, it refuses to be told.
            may_purge = is_iceberg and "gc.enabled=false" not in staged.properties.lower()
            self.spark.sql(f"DROP TABLE IF EXISTS {scratch} {'PURGE' if may_purge else ''}")
        except Exception:
            if self._has_mark(mark):  # Otherwise its own run, or another rival, has just dropped it.
                if not is_iceberg:
                    raise
                # A rival that keeps its mark does no harm, as Iceberg refuses the second of two commits.
                logger.warning("The catalog refused to drop %s, which holds students' scores.", scratch)
        if (details := self._details()) and details.provider == "parquet":
            storage.discard(NightFiles(self.spark, details.location).scratch(mark))

    def _commit(self, scores: DataFrame, as_of: str, students: int, state: object) -> None:
        """Create the table or add columns to it as needed, and overwrite the rows of this `as_of`."""
        if self._details() is None:
            self._create(self._table, scores.schema, "PARTITIONED BY (as_of)")
        details = self._details()
        assert details is not None
        stored = self.spark.table(self._table).schema
        new_fields = [field for field in scores.schema if field.name not in stored.names]
        self._allow_columns(details, new_fields)
        if details.provider == "parquet":
            self._commit_files(NightFiles(self.spark, details.location), scores, as_of, students)
            return
        if details.provider == "delta":
            options = {"mergeSchema": "true"}
        else:
            # Iceberg would send a whole partition to one task, and overwrite a commit made since `state`.
            options = {"distribution-mode": "none", "isolation-level": "serializable"}
            if state is not None:
                options["validate-from-snapshot-id"] = str(state)
        scores = in_shares(scores, self._key_columns(scores), files_for(students))
        writer = with_fields(scores, [*stored, *new_fields]).writeTo(self._table)
        writer.options(**options).overwrite(F.col("as_of") == as_of)

    def _allow_columns(self, details: catalog.TableDetails, new_fields: list[T.StructField]) -> None:
        """Alter the table so that it takes these further columns. Delta adds them itself, as it writes."""
        if details.provider != "delta":
            if new_fields:
                self.spark.sql(f"ALTER TABLE {self._table} ADD COLUMNS ({catalog.columns_sql(new_fields)})")
        elif _needs_column_mapping(new_fields) and "delta.columnMapping.mode=" not in details.properties:
            self.spark.sql(f"ALTER TABLE {self._table} SET {_COLUMN_MAPPING}")

    def _commit_files(self, nights: NightFiles, scores: DataFrame, as_of: str, students: int) -> None:
        """Replace a night of a Parquet table by renaming files, as INSERT OVERWRITE would delete it first."""
        nights.write(
            scores, as_of, self._key_columns(scores), students, self._mark, self._refuse_if_overtaken
        )
        # `as_of` is a clock's own text, a date or a number, and never the user's.
        self.spark.sql(f"ALTER TABLE {self._table} ADD IF NOT EXISTS PARTITION (as_of = '{as_of}')")
        self.spark.catalog.refreshTable(self._table)

    def _as_stored(self, data_type: str) -> str:
        """Return the type as it would be read back. Iceberg widens tinyint and smallint to int."""
        details = self._details()
        if details and details.provider == "iceberg":
            return re.sub(r"\b(?:tiny|small)int\b", "int", data_type)
        return data_type

    def _create(self, table: str, schema: T.StructType, partitions: str = "") -> None:
        """Create a table as Delta where Spark has that, and otherwise as Parquet."""
        create = f"CREATE TABLE IF NOT EXISTS {table} ({catalog.columns_sql(schema.fields)})"
        properties = _COLUMN_MAPPING if _needs_column_mapping(schema.fields) else ""
        try:
            self.spark.sql(f"{create} USING delta {partitions} {properties}")
        except Exception as error:
            if not re.search(_NO_DELTA, str(error)):
                raise
            # An Iceberg catalog takes this for the format of its files.
            self.spark.sql(f"{create} USING parquet {partitions}")

    def _details(self) -> catalog.TableDetails | None:
        """Describe the table, or return None until it exists.

        Refuses one whose nights cannot be replaced safely.
        """
        if self._known_details is None and self.spark.catalog.tableExists(self._table):
            details = catalog.describe(self.spark, self._table)
            is_parquet_by_night = details.provider == "parquet" and details.partitioned_by == ["as_of"]
            if details.provider not in ("delta", "iceberg") and not is_parquet_by_night:
                raise IDiscError(
                    f"{self.name} is not a table of iDisc's scores. Give the name of a new table."
                )
            self._known_details = details
        return self._known_details

    def _refresh(self, details: catalog.TableDetails, table: str) -> None:
        # Delta reads its log afresh by itself, and Databricks' serverless compute refuses this call.
        if details.provider != "delta":
            self.spark.catalog.refreshTable(table)

    def _scratch(self, mark: str) -> str:
        return self._sibling(f"_staging_{mark}")

    def _sibling(self, suffix: str) -> str:
        """Return the quoted name of the table in the same schema whose name has this `suffix` added."""
        return catalog.identifier(*self._schema, self._table_name + suffix)


def _needs_column_mapping(fields: list[T.StructField]) -> bool:
    """Tell whether Delta takes some name only with column mapping, which older readers lack."""
    return any(_NEEDS_COLUMN_MAPPING.search(name) for name, *_ in leaves(T.StructType(fields)))
