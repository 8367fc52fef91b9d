"""What the Spark benchmarks share: a session, simulated terms kept between runs, and a stopwatch."""

import os
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

from idisc_spark import IDisc, Simulation

FOLDER = Path(tempfile.gettempdir()) / "idisc-benchmark"


def session(master="local[2]", **settings):
    """Spark's defaults but for a 4 GB heap, for the product and its peers alike."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {"spark.driver.memory": "4g", "spark.ui.showConsoleProgress": "false", **settings}
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def term(students):
    """The config of a term with 100 events a student, skewed, in 30 × 2 × 7 cells."""
    config = FOLDER / f"term-{students}" / "config.toml"
    return config if config.exists() else Simulation(students=students, courses=40).write(config.parent)


def open_term(spark, students):
    idisc = IDisc.from_config(term(students))
    return idisc, *idisc.read(spark)


def sink(frame):
    frame.write.mode("overwrite").parquet(str(FOLDER / "scores"))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
