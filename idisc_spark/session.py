"""The Spark session of a command: the platform's where there is one, and else a quiet local one."""

import os
import sys

from pyspark.sql import SparkSession

_LOCAL = {
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.autoBroadcastJoinThreshold": "128m",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.shuffle.partitions": "32",
    "spark.log.level": "OFF",
}


def command_session(verbose: bool) -> SparkSession:
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    builder = SparkSession.builder
    if not {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"} & set(os.environ):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.master("local[*]").appName("idisc")
        builder = builder.config(map=_LOCAL | ({"spark.log.level": "INFO"} if verbose else {}))
    return builder.getOrCreate()
