"""What one machine offers with no Spark: DuckDB for the counts, and LightGBM on every cell."""

import duckdb
import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from idisc_spark.simulation import EVENTS, SOURCES

from .peers import CELLS, DAYS

SETTINGS = {"objective": "binary", "num_leaves": 15, "verbose": -1}
# As many as iDisc's heads are trained on.
STUDENTS_A_HORIZON, STUDENTS_AT_THE_END = 12_000, 40_000


def counts(events, students):
    """The roster, and its students × cells."""
    database = duckdb.connect(config={"threads": 2})
    roster = database.sql(
        f"SELECT *, row_number() OVER () - 1 AS roster_row FROM '{students}/*.parquet' ORDER BY roster_row"
    ).to_arrow_table()

    def code(column, values):
        return f"CASE {column} {' '.join(f'WHEN {value!r} THEN {i}' for i, value in enumerate(values))} END"

    cell_counts = database.sql(
        f"""
        SELECT roster_row, count(*) AS events,
            (day * {len(SOURCES)} + {code("source", SOURCES)}) * {len(EVENTS)}
            + {code("event", EVENTS)} AS cell
        FROM (
            SELECT *, epoch_us(time) // 86400000000 - (course_start - DATE '1970-01-01') AS day
            FROM '{events}/*.parquet' JOIN roster USING (enrolment_id)
        )
        WHERE day BETWEEN 0 AND {DAYS - 1} GROUP BY ALL
        """
    ).fetchnumpy()
    entries = cell_counts["events"].astype(np.float32), (cell_counts["roster_row"], cell_counts["cell"])
    return roster, csr_matrix(entries, shape=(len(roster), CELLS))


def fit(events, students, every_horizon):
    roster, cells = counts(events, students)
    labels, models = roster["dropout"].to_numpy(), {}
    for day in range(1 if every_horizon else DAYS, DAYS + 1):
        size = STUDENTS_AT_THE_END if day == DAYS else STUDENTS_A_HORIZON
        models[day] = lightgbm.train(
            SETTINGS, lightgbm.Dataset(cells[:size, : day * CELLS // DAYS], labels[:size])
        )
    return models


def score(models, events, students, out, reasons):
    """Every course of the benchmark's term is over, so the last horizon's model scores everyone."""
    roster, cells = counts(events, students)
    scores = {"enrolment_id": roster["enrolment_id"], "probability": models[DAYS].predict(cells)}
    if reasons:
        parts = (cells[first : first + 20_000].toarray() for first in range(0, len(roster), 20_000))
        effects = (-np.abs(models[DAYS].predict(part, pred_contrib=True)[:, :-1]) for part in parts)
        largest = np.vstack([np.argpartition(batch, 3, axis=1)[:, :3] for batch in effects])
        scores |= {f"reason {rank + 1}": largest[:, rank] for rank in range(3)}
    pq.write_table(pa.table(scores), out)
