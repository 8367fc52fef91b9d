import json
import traceback

import pytest

from idisc_spark.config.file import load_config
from idisc_spark.config.secrets import expand_variables, redact
from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import MALFORMED, read_source


def read(spark, **settings):
    return read_source(spark, Source.model_validate(settings), "events")


def rows(frame, *columns):
    return sorted(map(tuple, frame.select(*columns).collect()), key=str)


def file(folder, name, text):
    (folder / name).write_text(text)
    return str(folder / name)


def test_typed_input_is_read_as_it_is(spark, tmp_path):
    table = spark.range(3).selectExpr("id", "id * 2 AS twice", "1 AS term")
    table.write.partitionBy("term").parquet(str(tmp_path / "log"))
    table.createOrReplaceTempView("typed_log")
    for location in (
        {"path": str(tmp_path / "log")},
        {"table": "typed_log"},
        {"query": "SELECT * FROM typed_log"},
    ):
        frame = read(spark, **location, where="id > 0")
        assert frame.dtypes == table.dtypes
        assert rows(frame, "id", "twice") == [(1, 2), (2, 4)]


def test_folders_named_for_a_partition_give_a_column(spark, tmp_path):
    for term, text in ("autumn", "id,event\n1,video\n"), ("spring", "event,id\nforum,2\n"):
        (tmp_path / f"term={term}").mkdir()
        file(tmp_path / f"term={term}", "log.csv", text)
    expected = [("1", "video", "autumn"), ("2", "forum", "spring")]
    assert rows(read(spark, path=str(tmp_path)), "id", "event", "term") == expected


def test_json_lines_keep_a_malformed_line(spark, tmp_path):
    path = file(
        tmp_path, "log.jsonl", '{"user": {"id": 9007199254740993}}\n\n{"user": {"i\n{"user": {"id": 0}}\n'
    )
    frame = read(spark, path=path, columns={"id": "user.id"}, where="id > 0")
    assert rows(frame, "id", MALFORMED) == [(9007199254740993, None), (None, '{"user": {"i')]


def test_a_json_array_over_many_lines(spark, tmp_path):
    path = file(tmp_path, "log.json", json.dumps([{"id": 1}, {"id": 2}], indent=2))
    assert rows(read(spark, path=path), "id") == [(1,), (2,)]


@pytest.mark.parametrize("text", ['{\n"id": 1\n}\n{\n"id": 2\n}\n', '[{"id": 1}, {"id": 2}'])
def test_json_that_spark_would_read_in_part_is_refused(spark, tmp_path, text):
    with pytest.raises(IDiscError, match=r"log.json is cut short, or holds several JSON documents"):
        read(spark, path=file(tmp_path, "log.json", text))


@pytest.mark.heavy
def test_a_database(spark, tmp_path):
    options = {"url": f"jdbc:derby:{tmp_path}/lms;create=true"}
    spark.range(3).selectExpr("id AS USERID").write.jdbc(options["url"], "events")
    for location in {"table": "events"}, {"query": "SELECT userid FROM events"}:
        frame = read(spark, format="jdbc", options=options, where="userid > 0", **location)
        assert rows(frame, "userid") == [(1,), (2,)]


def test_a_lookup_matches_text_with_integers_and_counts_identical_rows_once(spark, tmp_path):
    log = file(tmp_path, "log.csv", "Site ID,id\n1,a\n2,b\n3,c\n,d\n")
    sites = "VALUES (1, 'quiz', 'x'), (1, 'quiz', 'x'), (2, 'forum', 'x'), (NULL, 'a', 'x'), (NULL, 'b', 'x')"
    lookup = {"query": f"SELECT * FROM {sites} AS sites(site_id, kind, id)", "on": "site_id"}
    expected = [("a", "quiz"), ("b", "forum"), ("c", None), ("d", None)]
    assert rows(read(spark, path=log, lookup=[lookup]), "id", "kind") == expected


def test_a_lookup_that_would_repeat_rows_is_refused(spark):
    lookup = {"query": "SELECT * FROM VALUES (1, 'quiz'), (1, 'forum') AS sites(site, kind)", "on": "site"}
    with pytest.raises(IDiscError, match=r"`events.lookup.0` has 2 different rows for site = 1"):
        read(spark, query="SELECT 1 AS site", lookup=[lookup])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give it `path`, `table` or `query`"),
        ({"path": "absent.csv"}, "Cannot read `events`: Path does not exist: .*absent.csv"),
        ({"path": "${IDISC_UNSET}/log.csv"}, "export IDISC_UNSET"),
        ({"table": "absent"}, "Cannot read `events`: The table or view `absent` cannot be found"),
        (
            {"query": "SELECT 1 AS fold", "where": "flod = 1"},
            "`events.where`: .*`flod`. The nearest is `fold`",
        ),
        ({"query": "SELECT 1 AS fold", "columns": {"id": "fold +"}}, "`events.columns.id`: Syntax error"),
    ],
)
def test_a_fault_is_explained(spark, settings, message):
    with pytest.raises(IDiscError, match=message):
        read(spark, **settings)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["log.dat"], "set `events.format`"),
        (["log.zip"], "unzip it"),
        (["log.csv", "log.json"], "files of several kinds"),
        (["log.csv"], "only empty files"),
        ([], "holds no files"),
    ],
)
def test_a_folder_that_cannot_be_read(spark, tmp_path, names, message):
    for name in names:
        file(tmp_path, name, "\n")
    with pytest.raises(IDiscError, match=message):
        read(spark, path=str(tmp_path))


def test_a_path_from_the_environment(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("EXPORTS", str(tmp_path))
    file(tmp_path, "log.csv", "id\n7\n")
    config = load_config(file(tmp_path, "config.toml", '[events]\npath = "${EXPORTS}/log.csv"'))
    assert rows(read_source(spark, config.events, "events"), "id") == [("7",)]
    assert redact(str(tmp_path)) == str(tmp_path)


def test_an_error_carries_no_password(spark, monkeypatch):
    monkeypatch.setenv("LMS", "from-the-environment")
    options = {
        "url": "jdbc:unknown:lms?password=${LMS}",
        "password": "in-the-config",
        "numPartitions": "${LMS}",
    }
    with pytest.raises(IDiscError) as caught:
        read(spark, format="jdbc", table="log", options=options)
    assert caught.value.__context__ is None
    assert "from-the-environment" not in "".join(traceback.format_exception(caught.value))
    assert redact("from-the-environment, in-the-config") == "***, ***"


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("jdbc:postgresql://db/lms?user=ann&password=s%26cret1&ssl=true", "s&cret1"),
        ("jdbc:mysql://ann:s3cret2@db/lms", "s3cret2"),
        ("jdbc:sqlserver://db;user=ann;password={s3;cret3};encrypt=true", "s3;cret3"),
        ("jdbc:oracle:thin:ann/s3cret4@db:1521/lms", "s3cret4"),
    ],
)
def test_a_password_in_a_url_is_redacted(url, password):
    expand_variables(url, "events.options.url")
    assert redact(f"ann cannot log in with {password}") == "ann cannot log in with ***"
