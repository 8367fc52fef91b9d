"""No file is passed over, and files agree on the columns that are used."""

import json
import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from idisc_spark.config.clock import Clock
from idisc_spark.config.settings import TableSettings
from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io import storage
from idisc_spark.io.sources import typed
from idisc_spark.io.sources.documents import sniff_json
from idisc_spark.io.sources.read import MALFORMED, read_source
from idisc_spark.spark.columns.values import find_field, instant_of

WRITERS = {"parquet": pq.write_table, "csv": pa.csv.write_csv, "orc": pa.orc.write_table}


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.suffix[1:]](pa.table(columns), path)


def read(spark, path, **settings):
    return read_source(spark, Source(path=str(path), **settings), "events")


def values(frame, name):
    return sorted((row[0] for row in frame.select(find_field(frame, name).column).collect()), key=str)


@pytest.mark.parametrize("kind", WRITERS)
def test_subfolders_are_read_and_a_renamed_column_is_refused_where_it_is_used(spark, tmp_path, kind):
    write(tmp_path / f"a.{kind}", id=["1"], event=["quiz"])
    write(tmp_path / "old + 5% [a]" / f"b.{kind}", id=["2"], action=["video"])
    frame = read(spark, tmp_path)
    assert values(frame, "id") == ["1", "2"]
    message = rf"a.{kind} has `event`, and .*b.{kind} does not"
    with pytest.raises(IDiscError, match=message):
        find_field(frame.where("id > 0"), "Event")
    with pytest.raises(IDiscError, match=message):
        read(spark, tmp_path, columns={"kind": "lower(event)"})
    assert values(read(spark, tmp_path, optional=["event"]), "event") == [None, "quiz"]

    (tmp_path / f"c.{kind}").touch()
    with pytest.raises(IDiscError, match=rf"c.{kind} is empty"):
        read(spark, tmp_path)


def test_a_nested_field_or_a_type_that_changes_is_refused(spark, tmp_path):
    write(tmp_path / "a.parquet", n=[1], time=[datetime(2026, 9, 7)], context=[{"user": 1, "course": 7}])
    write(tmp_path / "b.parquet", n=[2.5], time=["7/9/26"], context=[{"user": 2, "class": 7}])
    frame = read(spark, tmp_path)
    assert (values(frame, "n"), values(frame, "context.user")) == ([1, 2.5], [1, 2])
    for name in ("time", "context.course"):
        with pytest.raises(IDiscError, match=rf"a.parquet has `{name}`"):
            find_field(frame, name)


def test_a_file_beside_partition_folders_is_not_passed_over(spark, tmp_path):
    write(tmp_path / "term=autumn" / "a.parquet", id=[1])
    write(tmp_path / "b.parquet", id=[2])
    with pytest.raises(IDiscError, match=r"folders named for `term`, but \S+b.parquet is in none"):
        read(spark, tmp_path)


def test_nanoseconds_as_pandas_writes_them(spark, tmp_path):
    noon = datetime(2026, 9, 7, 12)
    for unit in ("ns", "us"):
        local, zoned = pa.array([noon], pa.timestamp(unit)), pa.array([noon], pa.timestamp(unit, "UTC"))
        write(tmp_path / f"{unit}.parquet", local=local, zoned=zoned)
    frame, clock = read(spark, tmp_path), Clock("Europe/London", True)
    instants = frame.select(
        *(instant_of(find_field(frame, name), clock, TableSettings()) for name in frame.columns)
    )
    seconds = noon.replace(tzinfo=UTC).timestamp()
    assert list(map(tuple, instants.collect())) == [(seconds, seconds + 3_600)] * 2


def test_only_the_footer_of_a_remote_file_is_fetched_for_its_nanoseconds(spark, tmp_path, monkeypatch):
    write(tmp_path / "log.parquet", time=pa.array(range(0, 10**14, 10**9), pa.timestamp("ns")))
    fetched = []

    def counting_read_end(path, size):
        fetched.append(size)
        return storage.read_end(path, size)

    monkeypatch.setattr(typed, "os", SimpleNamespace(path=SimpleNamespace(isfile=lambda path: False)))
    monkeypatch.setattr(typed, "read_end", counting_read_end)
    frame = read(spark, tmp_path)
    assert frame.selectExpr("string(max(time))").first()[0] == "1970-01-02 03:46:39"
    assert 0 < sum(fetched) < (tmp_path / "log.parquet").stat().st_size / 100


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_listing_may_spell_a_folder_in_another_way_than_its_rows(spark, tmp_path, monkeypatch, kind):
    write(tmp_path / "logs" / f"a.{kind}", id=["1"])
    write(tmp_path / "logs" / "logs" / f"a.{kind}", note=["x"], id=["2"])
    (tmp_path / "mount").symlink_to(tmp_path)
    frame_class = type(spark.range(1))
    list_files = frame_class.inputFiles

    def list_under_the_mount(frame):
        return [uri.replace(str(tmp_path), f"{tmp_path}/mount") for uri in list_files(frame)]

    monkeypatch.setattr(frame_class, "inputFiles", list_under_the_mount)
    assert values(read(spark, tmp_path / "logs"), "id") == ["1", "2"]


def test_repeats_count_once(spark, tmp_path):
    write(tmp_path / "a.csv", id=["1", "2", None], kind=["quiz", "quiz", "forum"])
    write(tmp_path / "b.csv", id=["2", "2", "3", None], kind=["quiz", "quiz", "quiz", "video"])
    assert values(read(spark, tmp_path, unique="id"), "id") == ["1", "2", "3", None, None]
    assert values(read(spark, tmp_path, overlap="kind"), "kind") == ["forum", "quiz", "quiz", "quiz", "video"]


STATEMENT = {"actor": {"name": "Ann"}, "verb": "saw"}


def test_wrapped_json_needs_no_settings_and_keeps_its_malformed_lines(spark, tmp_path):
    prefix = "2026-09-07 09:40:00,120 INFO 7 [tracking] [user 101] [ip 192.0.2.1] logger.py:41 - "
    cut = '{"statements": [{"actor'
    (tmp_path / "a.log").write_text(f"{prefix}{json.dumps(STATEMENT)}\nTraceback\n")
    (tmp_path / "b.log").write_text(f"{json.dumps({'statements': [STATEMENT] * 2, 'more': ''})}\n{cut}")
    frame = read(spark, tmp_path)
    assert values(frame, "actor.name") == ["Ann", "Ann", "Ann", None, None]
    assert values(frame, MALFORMED) == [None, None, None, "Traceback", cut]


@pytest.mark.parametrize(
    ("document", "names", "steps"),
    [
        ([[STATEMENT]], [], ("[]", "[]")),
        ([{"statements": [{"statement": STATEMENT}]}], [], ("[]", "statements", "[]", "statement")),
        ({"next": None, "data": [STATEMENT]}, ["actor", "verb"], ("data", "[]")),
        ({"sensor": "lms", "sendTime": "2026-09-07", "data": [STATEMENT]}, [], ("data", "[]")),
        ({"user": 1, "statement": {"text": "SELECT 1"}}, [], ()),
        (STATEMENT | {"object": STATEMENT}, ["actor", "verb", "object"], ()),
    ],
)
def test_the_way_to_a_documents_events(document, names, steps):
    for indent in (None, 1):
        assert sniff_json(json.dumps(document, indent=indent).splitlines(), names).steps_to_events == steps


def test_downloads_that_each_hold_the_whole_history_are_refused(spark, tmp_path):
    for name, newest in ("monday", 50), ("tuesday", 1_200):
        write(tmp_path / f"{name}.csv", id=range(newest, 0, -1), kind=["quiz"] * newest)
    with pytest.raises(IDiscError, match=r"tuesday.csv repeats rows of \S+monday.csv.*`events.overlap`"):
        read(spark, tmp_path)
    assert read(spark, tmp_path, overlap=["id", "kind"]).count() == 1_200
    assert read(spark, tmp_path, overlap=[]).count() == 1_250
    shutil.copy(tmp_path / "monday.csv", tmp_path / "monday (1).csv")
    with pytest.raises(IDiscError, match="repeats rows"):
        read(spark, tmp_path / "monday*")
