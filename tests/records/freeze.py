"""Keeps a model of the current format, with its input and scores: python -m tests.records.freeze

Run it once, when a format is released. A folder that exists is a promise to users, and is never remade.
"""

import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from idisc_spark import IDisc
from idisc_spark.cli.session import command_session
from idisc_spark.records.model import FORMAT
from tests.operations.support import AS_OF, TERM

FROZEN = Path(__file__).parent / "frozen"

if __name__ == "__main__":
    folder = FROZEN / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        idisc = IDisc.from_config(TERM.write(scratch), ["model.ranks=[2, 1]"])
        tables = idisc.read(command_session(verbose=False))
        model = idisc.fit(*tables)
        model.save(folder)
        scores = model.transform(*tables, AS_OF).toPandas().sort_values("enrolment_id")
        scores.to_parquet(folder / "scores.parquet", index=False, compression="zstd")
        for name in ("events", "students"):
            table = pq.read_table(f"{scratch}/{name}")
            repeating = [column for column in table.column_names if column != "time"]
            pq.write_table(table, folder / f"{name}.parquet", compression="zstd", use_dictionary=repeating)
