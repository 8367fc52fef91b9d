"""One code path: Spark 3.5 and 4, classic and Connect, with ANSI on and off."""

import json
import sys
from importlib.util import find_spec

import pandas as pd
import pytest

from tests.operations import support
from tests.operations.support import AS_OF, SPARK_HOME, checkout_environment, need

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def connect_server(bare_python, tmp_path_factory):
    need(find_spec("grpc"), "the `connect` extra")
    log, port = tmp_path_factory.mktemp("connect") / "log", support.free_port()
    command = [
        SPARK_HOME / "bin" / "spark-submit",
        "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
        "--master=local[2]",
        "--conf=spark.ui.enabled=false",
        "--conf=spark.sql.shuffle.partitions=2",
        "--conf=spark.connect.grpc.binding.address=127.0.0.1",
        f"--conf=spark.connect.grpc.binding.port={port}",
    ]
    with support.started(command, log, support.submit_environment(PYSPARK_PYTHON=bare_python)) as server:
        support.wait_for(lambda: "Connect server started" in log.read_text(), server, log)
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def local_auc(term):
    return term.model.evaluate(term.events, term.students)["splits"]["saved"]["overall"]["model"]["auc"]


@pytest.fixture
def pipeline(term, local_auc, tmp_path):
    def checked(python, ansi, **variables):
        command = [python, support.PROGRAMS / "pipeline.py", term.config, AS_OF, tmp_path, ansi]
        support.run(command, env=checkout_environment(**variables), cwd=tmp_path)
        # The model is fitted afresh, with another numpy or in another order of sums.
        support.assert_same_scores(pd.read_parquet(tmp_path / "scores"), term.scores, tolerance=1e-5)
        results = json.loads((tmp_path / "results.json").read_text())
        assert results["table_rows"] == len(term.scores)
        assert results["saved"] == pytest.approx(local_auc, abs=1e-3)
        assert len(results["splits"]) == 2
        assert results["contacts"] == 20
        assert results["listed"] == pd.read_parquet(tmp_path / "scores").flagged.sum()
        return results

    return checked


def test_spark_35(pipeline, spark35):
    """With ANSI off, as is its default, it runs in the tests of tables, clusters and databases."""
    assert pipeline(spark35, "true")["version"].startswith("3.5.")


def test_connect(pipeline, connect_server):
    assert pipeline(sys.executable, "false", SPARK_REMOTE=connect_server)["connect"]


def test_connect_from_a_spark_35_client(pipeline, connect_server, spark35):
    assert pipeline(spark35, "true", SPARK_REMOTE=connect_server)["connect"]
