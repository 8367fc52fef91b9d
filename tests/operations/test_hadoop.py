"""scripts/submit.sh on YARN, with the config, the events, the model and the scores on HDFS."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from idisc_spark import IDiscModel
from idisc_spark.io import storage
from tests.operations import support
from tests.operations.support import AS_OF, SUBMIT, assert_same_scores

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def yarn(term, spark35, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("hadoop"), support.spark_home(spark35)
    shutil.copytree(term.folder, folder / "upload")
    classpath = os.pathsep.join([*support.jars("hadoop"), f"{home}/jars/*"])
    log, ready = folder / "log", folder / "ready"
    with support.started(
        [sys.executable, support.PROGRAMS / "mini_cluster.py", classpath, folder], log
    ) as cluster:
        hdfs = support.wait_for(lambda: ready.exists() and ready.read_text(), cluster, log)
        settings = {
            "spark.yarn.jars": f"local:{home}/jars/*",
            "spark.yarn.maxAppAttempts": 1,
            "spark.executor.instances": 1,
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": 2,
        }
        (folder / "spark-defaults.conf").write_text(
            "".join(f"{name} {value}\n" for name, value in settings.items())
        )
        folders = {"SPARK_HOME": home, "HADOOP_CONF_DIR": folder / "conf", "SPARK_CONF_DIR": folder}
        env = support.environment(PYSPARK_PYTHON=spark35, **folders)

        def submit(mode, *job, status=0):
            return support.run(
                [SUBMIT, "--master=yarn", f"--deploy-mode={mode}", *job], status, env, cwd=folder
            )

        yield SimpleNamespace(submit=submit, root=f"{hdfs}/idisc", folder=folder, env=env)


def test_cluster_mode_fits_and_client_mode_scores_as_local_mode_does(spark, term, yarn):
    support.run_as_printed("--master yarn", yarn.folder, yarn.env)
    assert IDiscModel.load(f"{yarn.root}/fitted").embedding_names == term.model.embedding_names

    job = ["score", "hdfs:///idisc/config.toml", "--out", "hdfs:///idisc/scores", "--as-of", AS_OF]
    yarn.submit("client", *job, "--model", "hdfs:///idisc/fitted")
    assert_same_scores(spark.read.parquet(f"{yarn.root}/scores").toPandas(), term.scores, 1e-5)

    # A rerun, with a config that submit.sh ships.
    job[1], paths = (
        term.config,
        [f"--set={role}.path=hdfs:///idisc/{role}" for role in ("events", "students")],
    )
    yarn.submit("cluster", *job, "--model", "hdfs:///idisc/model", *paths)
    assert_same_scores(spark.read.parquet(f"{yarn.root}/scores").toPandas(), term.scores)
    assert len(storage.names_in(f"{yarn.root}/scores/_runs")) == 2
    assert storage.names_in(f"{yarn.root}/scores/_staging") == []


def test_a_refusal_in_cluster_mode_fails_the_script(yarn):
    job = [
        "score",
        "hdfs:///idisc/config.toml",
        "--model",
        "hdfs:///idisc/absent",
        "--out",
        "hdfs:///idisc/x",
    ]
    assert "User application exited with 2" in yarn.submit("cluster", *job, status=1).stderr
