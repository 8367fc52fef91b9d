"""The evidence for the ranks, from a comparison."""

from itertools import groupby

import numpy as np

from idisc_spark.report.accuracy import JsonObject
from idisc_spark.report.style import INK, VERDICT_COLOURS

from .axes import NumericAxis
from .canvas import Panel
from .charts import Series, line_chart


def rank_panels(comparison: JsonObject) -> list[Panel]:
    """Make two line charts for each level: the held-out error, and the stability, against its rank."""
    panels = []
    for level, level_rows in groupby(comparison["ranks"], key=lambda row: row["level"]):
        rows = list(level_rows)
        ranks, errors, stabilities, weakest = (
            np.array([row[key] for row in rows]) for key in ("rank", "error", "stability", "weakest")
        )
        x_axis = NumericAxis(f"rank of level {level}", ranks)
        note = " ".join(f"The settings have rank {row['rank']}." for row in rows if row["is_chosen"])
        stability_lines = [
            Series("mean of all patterns", INK, stabilities),
            Series("weakest of this level", VERDICT_COLOURS["distinctive"], weakest, "--"),
        ]
        panels += [
            line_chart(
                "Held-out error", x_axis, [Series("", INK, errors)], "{:.2f}".format, (0, None), note=note
            ),
            line_chart("Stability", x_axis, stability_lines, "{:.1f}".format, (-0.02, 1.03)),
        ]
    return panels
