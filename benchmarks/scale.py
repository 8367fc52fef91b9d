"""Ten times the events, the memory of driver and workers, and the shapes that strain them.

python -m benchmarks.scale [PART OF A CASE'S NAME ...]

Each case runs in a process of its own, so that peak memory is that case's.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from urllib.request import urlopen

import psutil
from pyspark.sql import functions as F

from idisc_spark import publish

from .harness import FOLDER, open_term, seconds, session, sink, with_a_million_cells

MB = 2**20


def measured(spark, idisc, events, students):
    peak, models = [0], []

    def watch():
        while True:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if "python" in process.name():
                        peak[0] = max(peak[0], process.memory_info().rss)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    warm, *tables = open_term(spark, 20_000)
    sink(warm.fit(*tables).transform(*tables))
    fit = seconds(lambda: models.append(idisc.fit(events, students)))
    before = shuffled_bytes(spark)
    score = seconds(lambda: publish(models[0], events, students, out=tempfile.mkdtemp(dir=FOLDER)))
    driver = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # In kilobytes, on Linux.
    return fit, score, (shuffled_bytes(spark) - before) / MB, driver / MB, peak[0] / MB


def shuffled_bytes(spark):
    context = spark.sparkContext
    time.sleep(1)  # The listener lags behind the job.
    with urlopen(f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/allexecutors") as reply:
        return sum(executor["totalShuffleWrite"] for executor in json.load(reply))


def plain(students):
    spark = session()
    return measured(spark, *open_term(spark, students))


def in_one_cohort():
    spark = session()
    idisc, events, students = open_term(spark, 2_000_000)
    million = "enrolment_id < 1000000"
    return measured(
        spark, idisc, events.where(million), students.where(million).withColumn("course", F.lit("one"))
    )


def with_a_bot():
    spark = session()
    idisc, events, students = open_term(spark, 200_000)
    bot = spark.range(10_000_000, numPartitions=1).select(
        F.lit(0).cast("bigint").alias("enrolment_id"),
        F.timestamp_seconds(1_756_684_800 + F.col("id") % (30 * 86_400)).alias("time"),
        F.lit("browser").alias("source"),
        F.lit("navigate").alias("event"),
    )
    return measured(spark, idisc, events.union(bot), students)


def in_a_million_cells():
    spark = session()
    return measured(spark, with_a_million_cells(), *open_term(spark, 200_000)[1:])


def in_cohorts_of_three():
    spark = session()
    idisc, events, students = open_term(spark, 200_000)
    some = "enrolment_id < 150000"
    return measured(
        spark,
        idisc,
        events.where(some),
        students.where(some).withColumn("course", F.expr("enrolment_id % 50000")),
    )


CASES = {
    "20M events, 200,000 students": (plain, 200_000),
    "200M events, 2M students": (plain, 2_000_000),
    "20M events and a bot with 10M": (with_a_bot,),
    "20M events in a million cells": (in_a_million_cells,),
    "100M events, one cohort of 1M students": (in_one_cohort,),
    "15M events, 50,000 cohorts of three": (in_cohorts_of_three,),
}


def main(wanted):
    print(f"| case | fit, s | score, s | its shuffle, MB | driver, MB | worker, MB |\n{'|---' * 6}|")
    for name, case in CASES.items():
        if wanted and not any(part in name for part in wanted):
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures = process.submit(*case).result()
        print("| {} | {:.1f} | {:.1f} | {:.0f} | {:.0f} | {:.0f} |".format(name, *figures), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
