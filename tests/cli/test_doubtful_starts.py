"""Both commands name a start that is blank, or that lies months after its students' events."""

import pandas as pd
import pytest

from idisc_spark.cli import main

CONFIG = """
key = "user_id"
events.path = "events.csv"
students = { path = "roster.csv", label = "outcome", positive = "dropped" }
modes = [
    { kind = "time", column = "time", origin = "course_start", step = "7d", periods = 2 },
    { kind = "category", column = "action" },
]
"""


@pytest.mark.heavy
@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(
    ("start", "warning"),
    [
        ("", "`course_start` is blank for 2 students"),
        ("2027-02-01", "all the events of 2 students lie long before their `course_start`"),
    ],
)
def test_a_doubtful_start_is_named_by_fit_and_by_score(tmp_path, capsys, start, warning):
    roster = pd.DataFrame({"user_id": range(8), "outcome": ["dropped", "stayed"] * 4})
    roster.assign(course_start=["2026-09-07"] * 6 + [start] * 2).to_csv(tmp_path / "roster.csv", index=False)
    events = pd.DataFrame(
        {"time": ["2026-09-08", "2026-09-13", "2026-09-20"], "action": ["read", "quiz", "read"]}
    )
    roster[["user_id"]].merge(events, how="cross").to_csv(tmp_path / "events.csv", index=False)
    (tmp_path / "config.toml").write_text(CONFIG)
    usual = [str(tmp_path / "config.toml"), "--model", str(tmp_path / "model"), "--as-of", "2026-09-21"]
    for command in ["fit", *usual], ["score", *usual, "--out", str(tmp_path / "scores")]:
        assert main(command) == 0
        assert warning in capsys.readouterr().out
