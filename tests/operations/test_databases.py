"""PostgreSQL and MariaDB over JDBC, from a machine whose zone is neither UTC nor the database's."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from idisc_spark.config.sources import Source
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source
from tests.operations import support
from tests.operations.manual import code_under
from tests.operations.support import AS_OF, SUBMIT, assert_same_scores, need, run

pytestmark = pytest.mark.heavy

JARS = ["/usr/share/java/postgresql.jar", "/usr/share/java/mariadb-java-client.jar"]
PASSWORD = "correct/horse@41"
# Each event is there this many times, which makes over ten million rows.
COPIES = 1_103  # A multiple of two or three would be refused as a log that is loaded twice.
# New York's clocks skipped the first, and showed the second twice.
TIMES = "INSERT INTO times VALUES ('2025-03-09 02:30:00', '2025-11-02 06:30:00')"
LEVELS = "INSERT INTO levels VALUES (0), (1), (2)"
MOODLE_LOG = "mdl_logstore_standard_log"


@contextmanager
def postgres(folder, events):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    need(programs and os.path.isfile(JARS[0]), "Debian's postgresql and libpostgresql-jdbc-java")
    port, owner, log = support.free_port(), [], folder / "log"
    (folder / "password").write_text(PASSWORD)
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        shutil.chown(folder, "postgres")
        owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
    run(
        [*owner, programs / "initdb", "data", "-U", "lms", "--pwfile=password", "-A", "scram-sha-256", "-N"],
        cwd=folder,
    )
    serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    with support.started([*owner, *serve], log) as server:
        support.wait_for(lambda: "ready to accept" in log.read_text(), server, log)
        statements = f"""
            SET TIME ZONE 'UTC';
            CREATE TABLE events (enrolment_id bigint, time timestamptz, source text, event text);
            INSERT INTO events VALUES {events};
            CREATE UNLOGGED TABLE many AS SELECT events.* FROM events, generate_series(1, {COPIES});
            CREATE TABLE times (wall timestamp, instant timestamptz); {TIMES};
            CREATE TABLE levels (edulevel smallint); {LEVELS};
            CREATE DATABASE moodle; CREATE USER reader PASSWORD '{PASSWORD}';
            \\connect moodle
            SET TIME ZONE 'UTC';
            CREATE TABLE {MOODLE_LOG} (enrolment_id bigint, time timestamptz, source text, event text);
            INSERT INTO {MOODLE_LOG} VALUES {events};
            GRANT SELECT ON {MOODLE_LOG} TO reader;"""
        client = [
            programs / "psql",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-U",
            "lms",
            "-v",
            "ON_ERROR_STOP=1",
            "postgres",
        ]
        run(client, env=support.environment(PGPASSWORD=PASSWORD), input=statements)
        yield f"jdbc:postgresql://lms:${{LMS}}@127.0.0.1:{port}/postgres"
        server.send_signal(signal.SIGINT)
        server.wait(support.PATIENCE)


@contextmanager
def mariadb(folder, events):
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    need(program and os.path.isfile(JARS[1]), "Debian's mariadb-server and libmariadb-java")
    port, log, socket = support.free_port(), folder / "log", f"--socket={folder}/socket"
    options = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
    run(["mariadb-install-db", *options, "--skip-test-db", "--auth-root-authentication-method=normal"])
    serve = [
        program,
        *options,
        socket,
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--default-time-zone=+02:00",
    ]
    with support.started(serve, log) as server:
        support.wait_for(lambda: "ready for connections" in log.read_text(), server, log)
        statements = f"""
            CREATE DATABASE lms; USE lms; SET time_zone = '+00:00';
            GRANT SELECT ON lms.* TO lms@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';
            CREATE TABLE events (enrolment_id bigint, time datetime(6), source varchar(9), event varchar(20));
            INSERT INTO events VALUES {events};
            CREATE TABLE many ENGINE=MyISAM AS SELECT events.* FROM events, seq_1_to_{COPIES};
            CREATE TABLE times (wall datetime, instant timestamp); {TIMES};
            CREATE TABLE levels (edulevel tinyint(1)); {LEVELS};"""
        run(["mariadb", "--no-defaults", socket, "--user=root"], input=statements)
        yield f"jdbc:mariadb://127.0.0.1:{port}/lms?user=lms&password=${{LMS}}"


@pytest.fixture(scope="module", params=[postgres, mariadb])
def url(request, term):
    """A server that has the term's events, behind a password."""
    events = pd.read_parquet(term.folder / "events")
    assert len(events) * COPIES >= 10_000_000
    rows = (
        f"({row[0]}, '{row[1]:%Y-%m-%d %H:%M:%S.%f}', '{row[2]}', '{row[3]}')"
        for row in events.itertuples(index=False)
    )
    with tempfile.TemporaryDirectory() as folder, request.param(Path(folder), ", ".join(rows)) as url:
        yield url


def submit(python, folder, *job):
    home = support.spark_home(python)
    env = support.environment(SPARK_HOME=home, PYSPARK_PYTHON=python, LMS=PASSWORD, TZ="America/New_York")
    options = ["--master=local[2]", "--driver-memory=1g", f"--jars={','.join(JARS)}"]
    done = run([SUBMIT, *options, *job], env=env, cwd=folder)
    assert "horse" not in done.stdout + done.stderr
    return done.stdout


def test_ten_million_rows_are_scored_with_a_heap_of_one_gigabyte(term, url, spark35, tmp_path):
    source = [f"--set=events.{setting}" for setting in ("format=jdbc", "table=many", f"options.url={url}")]
    submit(spark35, tmp_path, *term.score_arguments, *source, "--table=risk", "--verbose")
    scores = pd.read_parquet(tmp_path / "spark-warehouse" / "risk").sort_values("enrolment_id")
    np.testing.assert_array_equal(
        scores["events"], COPIES * term.scores.sort_values("enrolment_id")["events"]
    )
    (record,) = pd.read_parquet(tmp_path / "spark-warehouse" / "risk_runs")["record"]
    assert json.loads(record)["rows"]["used"] == COPIES * term.scores["events"].sum()
    assert "horse" not in record


@pytest.mark.parametrize("version", ["3.5", "4"])
def test_times_splits_and_scores(term, url, spark35, tmp_path, version):
    python = spark35 if version == "3.5" else sys.executable
    printed = submit(python, tmp_path, support.PROGRAMS / "database.py", url, term.folder, AS_OF)
    results = json.loads(printed.splitlines()[-1])
    instant = pd.Timestamp("2025-11-02 06:30:00Z").timestamp()
    readings = 3 if "postgres" in url else 2
    assert results["times"] == [["timestamp_ntz", "2025-03-09 02:30:00", instant]] * readings
    assert results["levels"] == [0, 1, 2]
    assert results["by a time with no zone"] == [2, "timestamp_ntz", 1]
    assert results["tasks"] == {"small": 1, "large": 8, "query": 1, "query by column": 3, "by time": 2}
    assert results["rows by column"] == results["rows by time"] == term.events.count()
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), term.scores)


@pytest.mark.parametrize("url", [postgres], indirect=True)
def test_the_manuals_config_and_commands(term, url, tmp_path):
    """Only the server's address differs from what the manual prints."""
    source, commands = code_under("inputs.md", "Databases and passwords")
    assert source.count("db.example.org") == 1
    source = source.replace("db.example.org", re.search(r"127.0.0.1:\d+", url)[0])
    config, replaced = re.subn(r"\[events\]\n[^[]*", source, term.config.read_text())
    assert replaced == 1
    (tmp_path / "config.toml").write_text(config)
    (tmp_path / "students").symlink_to(term.folder / "students")
    (tmp_path / "postgresql.jar").symlink_to(JARS[0])
    for name in ("scripts", "jobs", "idisc_spark"):
        (tmp_path / name).symlink_to(support.ROOT / name)

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = support.checkout_environment(PATH=path, MOODLE_PASSWORD=PASSWORD)
    fitted, _ = (run(["bash", "-c", line], env=env, cwd=tmp_path) for line in commands.splitlines())
    assert f"Event rows read: {term.events.count():,}" in fitted.stdout
    assert (
        json.loads((tmp_path / "evaluation.json").read_text())["splits"]["saved"]["overall"]["model"]["auc"]
        > 0.7
    )


def test_a_missing_driver_is_named_as_the_cause(spark):
    source = Source(format="jdbc", table="events", options={"url": "jdbc:oracle:no-address"})
    with pytest.raises(IDiscError, match=r"Spark lacks the driver.*--jars"):
        read_source(spark, source, "events")


def test_another_database_keeps_a_time_with_no_zone_as_written(spark, tmp_path):
    url, java = f"jdbc:derby:memory:{tmp_path.name};create=true", spark._jvm.java
    java.lang.System.setProperty("derby.stream.error.file", str(tmp_path / "derby.log"))
    spark.sql("SELECT 1 AS ID").write.jdbc(url, "one")
    query = "SELECT TIMESTAMP('2025-03-08 02:30:00') AS wall FROM one"
    before = java.util.TimeZone.getDefault()
    java.util.TimeZone.setDefault(java.util.TimeZone.getTimeZone("America/New_York"))
    try:
        frame = read_source(spark, Source(format="jdbc", query=query, options={"url": url}), "events")
        bounds = {
            "lowerBound": "2025-03-01 00:00:00",
            "upperBound": "2025-04-01 00:00:00",
            "numPartitions": 2,
        }
        options = {"url": url, "partitionColumn": "wall"} | bounds
        split = read_source(spark, Source(format="jdbc", table=f"({query}) t", options=options), "events")
        assert split.rdd.getNumPartitions() == 2
        for times in frame, split:
            rows = times.selectExpr("typeof(wall)", "string(wall)").collect()
            assert (times.columns, rows) == (["WALL"], [("timestamp_ntz", "2025-03-08 02:30:00")])
    finally:
        java.util.TimeZone.setDefault(before)
