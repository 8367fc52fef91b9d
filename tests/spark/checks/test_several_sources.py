"""[[events]] give what one table of the same rows gives, and each source is watched by itself."""

import json
from itertools import count

import numpy as np
import pandas as pd
import pytest

from idisc_spark import IDisc, IDiscError, publish
from idisc_spark.cli import main
from tests.frames import to_pandas

from .conftest import LAST_YEAR, THIS_YEAR, TONIGHT

SOURCES = """
[[events]]
name = "clicks"
path = "clicks.parquet"

[[events]]
name = "marks"
path = "marks.csv"
weight = "attempts"
columns = { enrolment_id = "`Student ID`", time = "`Marked on`", event = "'grades'" }

[[events]]
name = "attendance"
path = "attendance.jsonl"
columns = { enrolment_id = "who.id", event = "'download'" }
"""
ROLES = ["clicks", "marks", "attendance"]


class Term:
    """A simulated term, of which three systems each hold some events in their own way."""

    def __init__(self, simulation, folder):
        self.simulation, self.folders = simulation, (folder / str(number) for number in count())
        events, self.roster = (table.to_pandas() for table in simulation.tables())
        # Attendance is a few events in a thousand.
        is_attendance = (events.event == "download") & (events.index % 25 == 0)
        self.events = events.assign(
            system=np.select([events.event == "grades", is_attendance], ["marks", "attendance"], "clicks"),
            ago=(pd.Timestamp(TONIGHT, tz="UTC") - events.time).dt.days + 1,
        )

    def write(self, events=None):
        events = self.events if events is None else events
        clicks, marks, attendance = (events[events.system == name] for name in ROLES)
        folder = next(self.folders)
        folder.mkdir(parents=True)
        clicks[["enrolment_id", "time", "source", "event"]].astype({"enrolment_id": int}).to_parquet(
            folder / "clicks.parquet", coerce_timestamps="us"
        )
        day_first = marks.time.dt.strftime("%d/%m/%Y %H:%M")
        columns = {"Student ID": marks.enrolment_id, "Marked on": day_first, "source": marks.source}
        pd.DataFrame(columns).assign(attempts=1).to_csv(folder / "marks.csv", sep=";", index=False)
        lines = [
            json.dumps(
                {"who": {"id": row.enrolment_id}, "time": int(row.time.timestamp()), "source": row.source}
            )
            for row in attendance.itertuples()
        ]
        (folder / "attendance.jsonl").write_text("\n".join(lines))
        (folder / "students").mkdir()
        self.roster.to_parquet(folder / "students" / "roster.parquet")
        config = self.simulation.config().replace('[events]\npath = "events"\n', SOURCES)
        (folder / "config.toml").write_text(config)
        return folder / "config.toml"


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    idisc = IDisc.from_config(Term(LAST_YEAR, tmp_path_factory.mktemp("last-year")).write())
    return idisc.fit(*idisc.read(spark))


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    return Term(THIS_YEAR, tmp_path_factory.mktemp("this-year"))


def check(spark, model, config):
    return model.check(*IDisc.from_config(config).read(spark), TONIGHT)


def test_three_sources_score_as_one_table_of_the_same_rows(year, model, term, tmp_path, capsys):
    model.save(tmp_path / "model")
    places = ["--model", str(tmp_path / "model"), "--out", str(tmp_path / "out"), "--as-of", TONIGHT]
    assert main(["score", str(term.write()), *places]) == 0
    scores = pd.read_parquet(tmp_path / "out").set_index("enrolment_id").sort_index()
    assert scores.events.tolist() == year.clean.events.tolist()
    np.testing.assert_allclose(scores.probability, year.clean.probability, atol=1e-6)
    printed = capsys.readouterr().out
    for name, used in term.events.query("ago > 0").system.value_counts().items():
        assert f"From {name}: {used:,} used" in printed


FAULTS = {
    "a small source stops": (lambda log: log.query("system != 'marks' or ago > 12"), "source marks"),
    "a tiny source stops": (
        lambda log: log.query("system != 'attendance' or ago > 12"),
        "The source attendance has stalled",
    ),
    "a source is empty": (lambda log: log.query("system != 'marks' or ago < 0"), "source marks"),
    "a source is there twice": (
        lambda log: pd.concat([log, log.query("system == 'marks'")]),
        "source marks (that are|seems to be) loaded twice",
    ),
    "a source spells its keys otherwise": (
        lambda log: log.assign(
            enrolment_id=log.enrolment_id.mask(log.system == "marks", log.enrolment_id.map("{:06}".format))
        ),
        "In the source marks: .*the events have '00",
    ),
    "a source loses its keys": (
        lambda log: log.assign(
            enrolment_id=log.enrolment_id.mask((log.system == "marks") & (log.ago < 3), "")
        ),
        "In the source marks: .* have no key",
    ),
}


@pytest.mark.heavy
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_one_source_is_refused_by_name(spark, model, term, fault):
    damage, message = FAULTS[fault]
    events = damage(term.events.astype({"enrolment_id": object}))
    with pytest.raises(IDiscError, match=message):
        check(spark, model, term.write(events))


@pytest.mark.heavy
def test_a_source_with_a_longer_max_lag_may_be_silent(spark, model, term, tmp_path):
    config = term.write(term.events.query("system != 'attendance' or ago > 12"))
    model.save(tmp_path / "model")
    places = ["--model", str(tmp_path / "model"), "--out", str(tmp_path / "out"), "--as-of", TONIGHT]
    assert main(["score", str(config), *places, "--set", "events.attendance.max_lag=30d"]) == 0


@pytest.mark.heavy
def test_a_mode_can_be_the_source_s_name(spark, term, tmp_path):
    idisc = IDisc.from_config(term.write(), ["modes.1.column=events_name", "model.ranks=[2]"])
    tables = idisc.read(spark)
    model = idisc.fit(*tables, as_of="2026-12-01")
    assert model.axes[1].labels[:3] == ROLES
    tensors = to_pandas(model.student_tensors(*tables, TONIGHT))
    positions = np.unravel_index(np.concatenate(tensors.cells.tolist()).astype(int), [30, 5, 9])[1]
    totals = np.bincount(positions, np.concatenate(tensors.counts.tolist()))
    assert totals.tolist() == term.events.query("ago > 0").system.value_counts()[ROLES].tolist()
    assert publish(model, *tables, out=tmp_path, as_of=TONIGHT).check.students["scored"] == 1_200
