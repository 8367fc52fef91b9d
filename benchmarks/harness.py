"""What the Spark benchmarks share: a session, simulated terms kept between runs, and a stopwatch."""

import os
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from idisc_spark import Category, IDisc, Simulation, Time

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
    if not config.exists():
        Simulation(students=students, courses=40).write(config.parent)
    return config


def open_term(spark, students):
    idisc = IDisc.from_config(term(students))
    return idisc, *idisc.read(spark)


def shuffled(spark, students):
    """The folder of the term's events in random order."""
    folder = FOLDER / f"shuffled-{students}"
    events = open_term(spark, students)[1].repartition(8).sortWithinPartitions(F.rand(0))
    events.write.mode("ignore").parquet(str(folder))
    return folder


def summed_by_day(spark, students):
    """The folder of the term's events as a warehouse might sum them, by student, day and value."""
    folder = FOLDER / f"summed-{students}"
    day = F.timestamp_seconds(F.floor(F.unix_seconds("time") / 86_400) * 86_400).alias("time")
    summed = open_term(spark, students)[1].groupBy("enrolment_id", day, "source", "event").count()
    summed.orderBy("time").write.mode("ignore").parquet(str(folder))
    return folder


def in_three_sources(spark, students):
    """An estimator with [[events]], and the term's tables with its events dealt to three of them by kind."""
    _, events, _ = open_term(spark, students)
    kinds = {
        "clicks": ["video", "navigate", "download", "wiki"],
        "work": ["problem", "forum"],
        "marks": ["grades"],
    }
    sections = ""
    for name, values in kinds.items():
        folder = FOLDER / f"{name}-{students}"
        events.where(F.col("event").isin(values)).write.mode("ignore").parquet(str(folder))
        sections += f'[[events]]\nname = "{name}"\npath = "{folder}"\n'
    config = term(students).with_name("sources.toml")
    config.write_text(term(students).read_text().replace('[events]\npath = "events"\n', sections))
    idisc = IDisc.from_config(config)
    return idisc, *idisc.read(spark)


def with_a_million_cells():
    """An estimator for a simulated term that also counts 3,800 pages, so that few events share a cell."""
    modes = [
        Time("time", origin="course_start", step="1d", periods=30),
        Category("event"),
        Category(expr="pmod(hash(time), 3800)", name="page", max_values=3_800),
    ]
    return IDisc(key="enrolment_id", label="dropout", positive=1, cohort="course", modes=modes)


def ten_terms(students):
    """The folder of a table with the term's events, and those of the nine terms before it."""
    folder = FOLDER / f"ten-terms-{students}"
    if not folder.exists():
        folder.mkdir()
        for file in (term(students).parent / "events").iterdir():
            events = pq.read_table(file)
            for age in range(10):
                earlier = pc.subtract(events["time"], pa.scalar(timedelta(days=120 * age), pa.duration("us")))
                others = pc.add(events["enrolment_id"], students * age)
                moved = pa.table([others, earlier, *events.columns[2:]], events.column_names)
                pq.write_table(moved, folder / f"{age}-{file.name}")
    return folder


def sink(frame):
    frame.write.mode("overwrite").parquet(str(FOLDER / "scores"))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_seconds():
    """Of this process, Spark's JVM and its Python workers."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def print_added_time(heading, times):
    """Tabulate each variant's median (seconds, CPU seconds), and what it adds to the first variant's."""
    medians = {variant: list(map(median, zip(*rounds, strict=True))) for variant, rounds in times.items()}
    bases = next(iter(medians.values()))
    print(f"\n| {heading} | seconds | added | CPU seconds | added |\n|---|---|---|---|---|")
    for variant, figures in medians.items():
        cells = (
            f"{figure:.1f} | {figure / base - 1:.0%}" for figure, base in zip(figures, bases, strict=True)
        )
        print(f"| {variant} | {' | '.join(cells)} |")
