"""A list made by hand, with awkward names in every field."""

import numpy as np

from idisc_spark.report.lists.content import ListDocument, ListedStudent, ListHeading, UnlistedStudent

LONG_ID = "0012345678901234567890"
NAMES = ["=1+1", "<script>alert(1)</script> & Zoë", "@SUM(A1)", "1-2", "x" * 200]
HEADING = ListHeading(
    title="<b>Title",
    outcome="“left”",
    as_of="2026-10-12",
    previous="2026-10-05",
    columns=["id", "name"],
    key_columns=1,
    per=[],
    unit="week",
    model_changed=False,
    calendar=True,
)


def sheet(owner="", names=NAMES):
    weeks = np.array([4.0, 0, 1])
    listed = [
        ListedStudent(
            rank=rank,
            roster=[LONG_ID, name],
            probability=0.75,
            previous=None if rank == 1 else 0.5,
            reasons=[name],
            remarks=[],
            by_period=weeks,
            classmates_probability=0.3,
            classmates_by_period=weeks[::-1] * 2,
        )
        for rank, name in enumerate(names, 1)
    ]
    return ListDocument(
        HEADING, owner, listed, [UnlistedStudent(["7", "Bo"], "Has left the course.", 0.6, None)]
    )
