"""Delta and Iceberg as sources and sinks. programs/lakehouse.py has the scenarios and assertions."""

import os
import sys

import pytest

from tests.operations import support

pytestmark = pytest.mark.heavy

DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": 1,
}
ICEBERG = {
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
    "spark.sql.catalog.lake.warehouse": "{folder}/warehouse",
}


@pytest.mark.parametrize(("kind", "version"), [("delta", "3.5"), ("delta", "4.1"), ("iceberg", "3.5")])
def test_nights_reruns_rivals_appends_and_a_killed_driver(term, spark35, tmp_path, kind, version):
    settings = (DELTA if kind == "delta" else ICEBERG) | {
        "spark.master": "local[2]",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": "{folder}/warehouse",
        "spark.driver.extraClassPath": os.pathsep.join(
            support.jars(f"{kind}-spark{version.replace('.', '')}")
        ),
    }
    text = "".join(f"{name} {value}\n" for name, value in settings.items())
    (tmp_path / "spark-defaults.conf").write_text(text.format(folder=tmp_path))
    python, libraries = (spark35, []) if version == "3.5" else (sys.executable, [support.tool("spark41")])
    homes = {"SPARK_HOME": libraries[0] / "pyspark"} if libraries else {}
    env = support.checkout_environment(*libraries, SPARK_CONF_DIR=tmp_path, **homes)
    command, log = [python, support.PROGRAMS / "lakehouse.py", kind, term.folder], tmp_path / "log"

    def data_files():
        return set(tmp_path.glob("warehouse/lms*/risk/**/*.parquet"))

    def has_written_a_file():
        return any(
            file.stat().st_mtime_ns > (tmp_path / "writing").stat().st_mtime_ns for file in data_files()
        )

    with support.started([*command, "first"], log, env) as driver:
        support.wait_for((tmp_path / "writing").exists, driver, log)
        support.wait_for(has_written_a_file, driver, log)
    done = support.run([*command, "second"], env=env, cwd=tmp_path)
    assert done.stdout.splitlines()[-1].startswith(version)


def test_rest_catalogs_that_refuse_a_staged_create_a_purge_or_a_drop(spark35, tmp_path):
    (jar,) = support.jars("iceberg-spark35")
    (tmp_path / "spark-defaults.conf").write_text(f"spark.driver.extraClassPath {jar}\n")
    env = support.checkout_environment(SPARK_CONF_DIR=tmp_path)
    done = support.run([spark35, support.PROGRAMS / "rest_catalog.py"], env=env, cwd=tmp_path)
    assert "The catalog refused to drop `rest`.`s3tables`.`risk_staging_" in done.stderr
    assert "`nessie`" not in done.stderr
