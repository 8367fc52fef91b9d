"""scripts/submit.sh against a standalone master and two workers that lack this package."""

import shutil
import tarfile
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from tests.operations import support
from tests.operations.support import (
    AS_OF,
    SPARK_HOME,
    SUBMIT,
    assert_same_scores,
    free_port,
    submit_environment,
)

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    url, log = f"spark://127.0.0.1:{port}", folder / "master.log"
    env = support.environment(SPARK_HOME=SPARK_HOME, SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")

    def daemon(name, log, *options):
        command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{name}"]
        return support.started([*command, "--host", "127.0.0.1", "--webui-port", 0, *options], log, env)

    with ExitStack() as stack:
        master = stack.enter_context(daemon("master.Master", log, "--port", port))
        support.wait_for(lambda: "ALIVE" in log.read_text(), master, log)
        workers = [
            stack.enter_context(
                daemon("worker.Worker", folder / f"{name}.log", "-c", 1, "-m", "1g", "-d", folder / name, url)
            )
            for name in ("first", "second")
        ]
        support.wait_for(lambda: log.read_text().count("Registering worker") >= 2, master, log)
        options = ["--master", url, "--conf=spark.ui.enabled=false", "--conf=spark.sql.shuffle.partitions=4"]
        yield SimpleNamespace(url=url, submit=[SUBMIT, *options], workers=workers, log=log)


def test_a_fit_with_a_packed_environment_matches_local_mode(cluster, term, bare_python, tmp_path):
    with tarfile.open(tmp_path / "env.tar.gz", "w:gz") as archive:
        archive.add(bare_python.parents[1], ".")
    shutil.copytree(term.folder, tmp_path, ignore=shutil.ignore_patterns("model"), dirs_exist_ok=True)
    (tmp_path / "spark-defaults.conf").write_text("spark.ui.enabled false\nspark.sql.shuffle.partitions 4\n")
    support.run_as_printed(
        "$MASTER", tmp_path, submit_environment(MASTER=cluster.url, SPARK_CONF_DIR=tmp_path)
    )
    model = type(term.model).load(tmp_path / "model")
    assert_same_scores(model.transform(term.events, term.students, AS_OF).toPandas(), term.scores, 1e-5)


def test_scores_match_local_mode_though_an_executor_is_killed(cluster, term, bare_python, tmp_path):
    def executor_running_python():
        with suppress(psutil.NoSuchProcess):
            for worker in cluster.workers:
                for executor in psutil.Process(worker.pid).children():
                    if any("pyspark.daemon" in child.cmdline() for child in executor.children()):
                        return executor
        return None

    launched = cluster.log.read_text().count("Launching executor")
    command, log = [*cluster.submit, *term.score_arguments, "--out", "scores"], tmp_path / "log"
    with support.started(command, log, submit_environment(PYSPARK_PYTHON=bare_python)) as job:
        support.wait_for(lambda: "Checking the roster" in log.read_text(), job, log)
        support.wait_for(executor_running_python, job, log, pause=0.05).kill()
        assert job.wait(support.PATIENCE) == 0, log.read_text()
    assert cluster.log.read_text().count("Launching executor") - launched == 3
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), term.scores)
