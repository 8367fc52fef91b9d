import os
import re
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest
from pyspark.sql import functions as F

from idisc_spark import IDiscError
from idisc_spark.io import storage
from idisc_spark.io.sinks import open_sink, parquet
from tests.io.sinks.scenarios import (
    KEY,
    MONDAY,
    SCENARIOS,
    TUESDAY,
    run_record,
    scores,
    staged,
    store,
    stored,
)
from tests.operations.support import OPERATING


@pytest.fixture
def folder(spark, tmp_path):
    return partial(open_sink, spark, tmp_path, None, key=[KEY], may_drop=False)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_folder(spark, folder, tmp_path, scenario):
    scenario(spark, folder)
    assert os.listdir(tmp_path / "_staging") == []


@pytest.mark.heavy
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_parquet_table(spark, scenario):
    scenario(spark, partial(open_sink, spark, None, scenario.__name__, key=[KEY], may_drop=False))
    assert spark.sql("SHOW TABLES LIKE '*_staging_*'").collect() == []


def test_runs_for_two_nights_leave_each_other_alone(spark, folder):
    monday = folder()
    with staged(monday, scores(spark, range(2), MONDAY), MONDAY) as night:
        store(folder(), scores(spark, range(1), TUESDAY), TUESDAY)
        monday.replace(night.rows, MONDAY, 2)
    assert [stored(folder(), night) for night in (MONDAY, TUESDAY)] == [[(0,), (1,)], [(0,)]]


def test_a_large_night_is_split_so_that_a_failure_loses_nobody(spark, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "STUDENTS_A_FILE", 100)
    store(folder(), scores(spark, range(250), MONDAY), MONDAY)
    files = sorted((tmp_path / f"as_of={MONDAY}").iterdir())
    assert [file.name for file in files] == [f"scores-{number}-of-3.parquet" for number in (1, 2, 3)]
    assert min(len(pd.read_parquet(file)) for file in files) > 50

    def move_all_but_the_last(source, target, move=storage.move):
        if "3-of-3" in target:
            raise OSError("The store went away")
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "move", move_all_but_the_last)
        with pytest.raises(OSError, match="went away"):
            store(folder(), scores(spark, range(450), MONDAY, 0.9), MONDAY)
    students = pd.read_parquet(tmp_path)[KEY]
    assert students.is_unique
    assert set(students) > set(range(250))

    store(open_sink(spark, tmp_path, None, key=[KEY], may_drop=True), scores(spark, range(1), MONDAY), MONDAY)
    assert pd.read_parquet(tmp_path)[KEY].tolist() == [0]


def test_emrs_folder_markers_are_passed_over_and_old_scratch_is_removed(spark, folder, tmp_path):
    recent, old = (f"{time.time_ns() - days * 86_400 * 10**9}_2025_01_01" for days in (0, 2))
    for name in (f"as_of={MONDAY}_$folder$", "_runs_$folder$", f"_staging/{recent}/x", f"_staging/{old}/x"):
        storage.write_bytes(tmp_path / name, b"")
    store(folder(), scores(spark, range(1), MONDAY), MONDAY)
    assert stored(folder(), MONDAY) == [(0,)]
    assert os.listdir(tmp_path / "_staging") == [recent]


def test_the_scratch_of_a_dead_process_goes_at_once_whatever_its_night(spark, folder, tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        pass
    alive = folder()._new_mark(TUESDAY)
    dead = f"{alive.rpartition('_')[0]}_{process.pid}"
    elsewhere = f"{alive.rsplit('_', 2)[0]}_00000000_{process.pid}"
    for mark in (alive, dead, elsewhere):
        storage.write_bytes(tmp_path / "_staging" / mark / "rows" / "part-0", b"students")
    store(folder(), scores(spark, range(1), MONDAY), MONDAY)
    assert set(os.listdir(tmp_path / "_staging")) == {alive, elsewhere}


def test_nights_that_differ_in_their_columns_are_read_whole_by_pandas_and_duckdb(
    spark, tmp_path, monkeypatch
):
    out = tmp_path / "scores"
    folder = partial(open_sink, spark, out, None, key=[KEY], may_drop=False)
    columns = {
        MONDAY: {"advisor": F.lit("Ann")},
        TUESDAY: {"rank": F.lit(1), "flagged": F.lit(True)},
        "2025-09-10": {},
    }
    for as_of, kept in columns.items():
        sink = folder()
        store(sink, scores(spark, range(2), as_of, **kept), as_of)
    # Only the last run gets this far, as if the others had been killed or were of an earlier release.
    sink.align_columns()

    expected = {"probability": 6, "advisor": 2, "rank": 2, "flagged": 2}
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"### Reading the scores.*?```python(.*?)```", OPERATING.read_text(), re.DOTALL)[1], names)
    for table in (names["in_pandas"], names["in_duckdb"], spark.read.parquet(str(out)).toPandas()):
        assert table[list(expected)].count().to_dict() == expected
    assert stored(folder(), MONDAY, "advisor", "rank") == [(0, "Ann", None), (1, "Ann", None)]

    sink = folder()
    store(sink, scores(spark, range(2), "2025-09-11"), "2025-09-11")
    sink.night = None  # No earlier night is opened again.
    sink.align_columns()
    assert os.listdir(out / "_staging") == []


def test_a_night_that_another_run_is_writing_is_not_widened_over_it(spark, folder):
    store(folder(), scores(spark, range(1), MONDAY), MONDAY)
    rerun, other = folder(), folder()
    with staged(rerun, scores(spark, range(2), MONDAY, 0.9), MONDAY) as night:
        store(other, scores(spark, range(1), TUESDAY, rank=F.lit(1)), TUESDAY)
        other.align_columns()
        assert "rank" not in other.night(MONDAY).columns
        rerun.replace(night.rows, MONDAY, 2)
    assert stored(folder(), MONDAY, "probability", "rank") == [(0, 0.9, None), (1, 0.9, None)]


def test_records_of_earlier_releases_are_found_and_other_nights_are_not_read(tmp_path, monkeypatch):
    sink = open_sink(None, tmp_path, None, key=[KEY], may_drop=False)
    old = run_record(MONDAY, 0)
    storage.write_bytes(tmp_path / "_runs" / f"{old.run_id}.json", old.to_json().encode())
    for second in range(1, 30):
        sink.keep(run_record(f"2025-10-{second:02}", second))
    read = []
    monkeypatch.setattr(
        storage, "read_bytes", lambda path, real=storage.read_bytes: read.append(path) or real(path)
    )
    assert [sink.record_of(as_of)["second"] for as_of in (MONDAY, "2025-10-03")] == [0, 3]
    assert len(read) == 2


def test_another_key_is_refused(spark, folder, tmp_path):
    ours = scores(spark, range(1), MONDAY)
    store(folder(), ours, MONDAY)
    sink = open_sink(spark, tmp_path, None, key=["login"], may_drop=True)
    with pytest.raises(IDiscError, match="have the key student_id, and these have login"):
        store(sink, ours.withColumnRenamed(KEY, "login"), TUESDAY)


def test_final_scores_are_renamed_into_place_and_not_written_again(spark, folder, tmp_path):
    sink = folder()
    with staged(sink, scores(spark, range(3), MONDAY), MONDAY) as night:
        staged_files = {file.stat().st_ino for file in tmp_path.rglob("*.parquet")}
        sink.replace(night.rows, MONDAY, 3)
    published = tmp_path / f"as_of={MONDAY}" / "scores.parquet"
    assert published.stat().st_ino in staged_files
    assert pd.read_parquet(tmp_path).columns.tolist() == scores(spark, range(3), MONDAY).columns
