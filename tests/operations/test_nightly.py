"""Whole commands, as a scheduler runs them."""

import os
import re
import signal
import zipfile

import pandas as pd
import pytest

from idisc_spark import publish
from tests.operations import support
from tests.operations.support import AS_OF, IDISC, assert_same_scores, run

pytestmark = pytest.mark.heavy


def test_a_driver_killed_in_mid_write_loses_nothing_and_the_next_run_is_quiet(spark, term, tmp_path):
    out, log = tmp_path / "scores", tmp_path / "log"
    publish(term.model, term.events, term.students, out=out, as_of=AS_OF)
    command = [*IDISC, *term.score_arguments, "--out", out, "--top", 5]

    def staged():
        return [
            name for _, _, names in os.walk(out / "_staging") for name in names if name.startswith("part-")
        ]

    with support.started(command, log) as driver:
        support.wait_for(staged, driver, log, pause=0.005)
    assert driver.returncode == -signal.SIGKILL
    assert staged()
    for survivors in (pd.read_parquet(out), spark.read.parquet(str(out)).toPandas()):
        assert_same_scores(survivors, term.scores)
        assert "flagged" not in survivors

    progress = run(command, cwd=tmp_path).stderr
    assert pd.read_parquet(out)["flagged"].sum() == 5
    assert not staged()
    assert not [noise for noise in ("WARN", "log4j", "Warning", "log level") if noise in progress]
    assert sorted(os.listdir(tmp_path)) == ["log", "scores"]


def test_the_users_spark_settings_win(tmp_path):
    settings = {
        "spark.master": "local[1]",
        "spark.driver.memory": "700m",
        "spark.sql.shuffle.partitions": "7",
    }
    (tmp_path / "spark-defaults.conf").write_text(
        "".join(f"{name} {value}\n" for name, value in settings.items())
    )
    query = (
        "import sys; from idisc_spark.cli.session import command_session\n"
        "spark = command_session(verbose=False)\n"
        "print(*map(spark.conf.get, sys.argv[1:]), spark._jvm.Runtime.getRuntime().maxMemory() >> 30)"
    )
    done = run(
        [IDISC[0], "-c", query, *settings, "spark.driver.host"],
        env=support.environment(SPARK_CONF_DIR=tmp_path),
    )
    assert done.stdout.split() == [*settings.values(), "127.0.0.1", "0"]
    assert done.stderr == ""


def test_the_variables_that_the_manual_gives_reach_spark(tmp_path):
    variables = re.findall(
        r"`((?:SPARK_DRIVER_MEMORY|PYSPARK_SUBMIT_ARGS)=.*?)`", support.OPERATING.read_text()
    )
    zipfile.ZipFile(tmp_path / "driver.jar", "w").close()
    query = (
        "from idisc_spark.cli.session import command_session\n"
        "spark = command_session(verbose=False)\n"
        "print(spark.conf.get('spark.jars'), round(spark._jvm.Runtime.getRuntime().maxMemory() / 2**30))"
    )
    done = run(["bash", "-c", f'{" ".join(variables)} "$0" -c "$1"', IDISC[0], query], cwd=tmp_path)
    assert done.stdout.strip().endswith("/driver.jar 12")
