"""A list made by hand, with awkward names in every field."""

import numpy as np

from idisc_spark.report.lists.content import (
    ActivityChart,
    Departure,
    History,
    ListDocument,
    ListedStudent,
    ListHeading,
    Night,
    UnlistedStudent,
)

LONG_ID = "0012345678901234567890"
NAMES = ["=1+1", "<script>alert(1)</script> & Zoë", "@SUM(A1)", "1-2", "x" * 200]
NIGHTS = [Night(date, date, 7 * week) for week, date in enumerate(["2026-09-28", "2026-10-05", "2026-10-12"])]
HEADING = ListHeading(
    title="<b>Title",
    outcome="“left”",
    tonight=NIGHTS[2],
    previous=NIGHTS[1],
    shows_came_off=True,
    earlier_nights=NIGHTS[:2],
    columns=["id", "name"],
    labels=["id", "name"],
    identity=[0],
    name=1,
    per=[],
    optional_columns=[],
    student="student",
    event="event",
    cohort="course",
    unit="week",
    notes=["A note."],
)


def sheet(owner="", names=NAMES):
    weeks = np.array([4.0, 0, 1])
    listed = [
        ListedStudent(
            rank=rank,
            roster=[LONG_ID, name],
            probability=0.75,
            previous=None if rank == 1 else 0.5,
            classmates_probability=0.3,
            reasons=[name],
            background=[],
            remarks=[],
            chart=ActivityChart(weeks, weeks[::-1] * 2, "week 1", "week 3", name),
            history=History([0.25, 0.5], times_listed=1 if rank == 1 else 2),
        )
        for rank, name in enumerate(names, 1)
    ]
    left = UnlistedStudent(["7", "Bo"], Departure.LEFT, "Has left the course.", 0.6, None)
    return ListDocument(HEADING, owner, listed, [left])
