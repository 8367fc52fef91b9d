"""Other inputs and interfaces, each beside the plain case, and every command on a small course.

python -m benchmarks.variety
python -m benchmarks.variety text [STUDENTS]    # the score job from CSV and JSON, beside Parquet
python -m benchmarks.variety columns            # init, fit and score on 20 to 200 columns
"""

import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from idisc_spark import Bins, Category, Cycle, IDisc, Time
from idisc_spark.config.sources import Source
from idisc_spark.io.sources.read import read_source
from idisc_spark.model import publish

from .harness import FOLDER, cpu_seconds, open_term, seconds, session, sink, term

STUDENTS = 50_000
DAY = Time("time", origin="course_start", step="1d", periods=30)
MODES = [DAY, Category("source"), Category("event")]
SETTINGS = {"key": "enrolment_id", "label": "dropout", "positive": 1, "cohort": "course", "modes": MODES}


def cases(events, students):
    """Each case's format, events, roster and settings."""
    ids = F.col("enrolment_id")
    as_text = {"enrolment_id": F.md5(ids.cast("string"))}
    in_parts = {"module": F.concat(F.lit("module-"), ids % 40), "student": (ids / 40).cast("int")}
    more_modes = [*MODES, Cycle("time", unit="hour"), Bins(expr="second(time)", quantiles=4, name="second")]
    year = [Time("time", origin="course_start", step=f"{30 * 24 * 60 // 365}m", periods=365), *MODES[1:]]
    return {
        "plain": ("parquet", events, students, {}),
        "times with no zone": (
            "parquet",
            events.withColumn("time", F.col("time").cast("timestamp_ntz")),
            students,
            {},
        ),
        "CSV": ("csv", events, students, {}),
        "JSON": ("json", events, students, {}),
        "text keys": ("parquet", events.withColumns(as_text), students.withColumns(as_text), {}),
        "composite keys": (
            "parquet",
            events.withColumns(in_parts),
            students.withColumns(in_parts),
            {"key": list(in_parts)},
        ),
        "weights": ("parquet", events.withColumn("n", F.second("time") % 5 + 1), students, {"weight": "n"}),
        "five modes": ("parquet", events, students, {"modes": more_modes}),
        "365 periods": ("parquet", events, students, {"modes": year}),
        "nnls": ("parquet", events, students, {"embedding": "nnls"}),
    }


def time_case(spark, name, kind, events, students, settings):
    path = str(FOLDER / "variety")
    events.write.mode("overwrite").format(kind).option("header", True).save(path)
    idisc, models = IDisc(**SETTINGS | settings), []

    def read():
        return read_source(spark, Source(path=path), "events")

    fit = seconds(lambda: models.append(idisc.fit(read(), students)))
    check = seconds(lambda: models[0].check(read(), students))
    score = seconds(lambda: sink(models[0].transform(read(), students)))
    scan = seconds(
        lambda: (
            spark.read.format(kind)
            .option("header", True)
            .load(path)
            .write.format("noop")
            .mode("overwrite")
            .save()
        )
    )
    print(f"| {name} | {scan:.1f} | {fit:.1f} | {check:.1f} | {score:.1f} |", flush=True)
    return idisc, models[0]


def large():
    print(f"| {STUDENTS:,} students | bare read, s | fit, s | check, s | score, s |\n{'|---' * 5}|")
    spark = session()
    idisc, events, students = open_term(spark, STUDENTS)
    model = idisc.fit(events, students)
    sink(model.transform(events, students))
    for name, case in cases(events, students).items():
        time_case(spark, name, *case)
    calls = {
        "evaluate": lambda: idisc.evaluate(events, students),
        "evaluate a saved model": lambda: model.evaluate(events, students),
        "compare": lambda: idisc.compare(events, students),
        "explain": lambda: sink(model.explain(events, students)),
    }
    print(", ".join(f"{name} {seconds(call):.1f} s" for name, call in calls.items()), flush=True)


def best_of_two(work):
    """Wall and CPU seconds."""
    runs = []
    for _ in range(2):
        before = cpu_seconds()
        runs.append((seconds(work), cpu_seconds() - before))
    return min(runs)


def text(students=STUDENTS):
    """The target is the Parquet job plus twice Spark's bare read of the same files."""
    spark = session(**{"spark.sql.session.timeZone": "UTC"})
    idisc, events, roster = open_term(spark, int(students))
    # A model that was fitted on Moodle's times knows their order, and need not search the log for it.
    model = idisc.fit(events, roster).adjusted(date_order="day-first")
    as_moodle = events.withColumn("time", F.date_format("time", "d/MM/yy, HH:mm"))
    as_of = events.agg(F.max("time").cast("date")).first()[0]
    cases = {"Parquet": ("parquet", events)}
    for kind in ("csv", "json"):
        cases |= {f"{kind.upper()}, ISO": (kind, events), f"{kind.upper()}, Moodle": (kind, as_moodle)}

    print("| wall (CPU) seconds | bare read | score job | target |\n|---|---|---|---|")
    jobs = []
    for name, (kind, frame) in cases.items():
        path = FOLDER / f"text-{students}" / name.replace(", ", "-")
        if not (path / "_SUCCESS").exists():
            frame.write.mode("overwrite").format(kind).option("header", True).save(str(path))

        def read(kind=kind, path=str(path)):
            whole = spark.read.format(kind).option("header", True).load(path)
            whole.write.format("noop").mode("overwrite").save()

        def score(path=str(path)):
            log = read_source(spark, Source(path=path), "events")
            publish(model, log, roster, out=FOLDER / "text-scores", as_of=as_of, replace=True)

        bare, job = best_of_two(read), best_of_two(score)
        jobs.append(job)
        target = [parquet_job + 2 * bare_read for parquet_job, bare_read in zip(jobs[0], bare, strict=True)]
        cells = (f"{wall:.1f} ({cpu:.1f})" for wall, cpu in (bare, job, target))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def measured(*command):
    """A command's CPU seconds and peak memory, with those of its JVM, and what it prints."""
    process = psutil.Popen([sys.executable, "-m", "idisc_spark", *command], stdout=subprocess.PIPE, text=True)
    cpu, peak = {}, 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    assert process.returncode == 0
    return f"{sum(cpu.values()):.0f} s, {peak / 1e9:.1f} GB", process.stdout.read()


def columns():
    import pandas as pd

    config, folder = term(500), FOLDER / "columns"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    events, students = (pd.read_parquet(config.parent / name) for name in ("events", "students"))
    students.to_csv(folder / "students.csv", index=False)
    print("| columns | init, CPU and memory | fit | score |\n|---|---|---|---|")
    for width in (20, 200):
        more = {
            f"c{i}": (events.index * (i + 1) % 1009 / 8).astype(str) for i in range(width - events.shape[1])
        }
        pd.concat([events, pd.DataFrame(more)], axis=1).to_csv(folder / "events.csv", index=False)
        init, draft = measured("init", folder / "events.csv", folder / "students.csv")
        (folder / "config.toml").write_text(draft.replace("\n# TODO ", "\n"))
        usual = [folder / "config.toml", "--model", folder / f"model-{width}"]
        fit, _ = measured("fit", *usual)
        score, _ = measured("score", *usual, "--out", folder / f"scores-{width}")
        print(f"| {width} | {init} | {fit} | {score} |", flush=True)


def over_connect():
    settings = {"spark.driver.memory": "4g", "spark.connect.grpc.binding.address": "127.0.0.1"}
    spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
    _, *tables = open_term(spark, STUDENTS)
    for name in ("Connect, cold", "Connect"):
        time_case(spark, name, "parquet", *tables, {})
    spark.stop()


def small():
    config, out = term(500), FOLDER / "small"
    shutil.rmtree(out, ignore_errors=True)
    model = ["--model", out / "model"]
    bare_start = "from idisc_spark.cli.session import command_session; command_session(False)"
    commands = {
        "--help": ["--help"],
        "a mistake in the config": ["fit", config, *model, "--set", "model.rank=1"],
        "init": ["init", config.parent / "events", config.parent / "students"],
        "fit": ["fit", config, *model],
        "score": ["score", config, *model, "--out", out / "scores"],
        "evaluate": ["evaluate", config, "--out", out / "evaluation.json"],
        "compare": ["compare", config, "--out", out / "comparison.json"],
        "report": ["report", *model, "--out", out / "report"],
        "demo": ["demo", "--out", out / "demo"],
    }
    print("| 500 students, a new process | s |\n|---|---|")
    first_job = (
        f"{bare_start}.read.parquet({str(config.parent / 'events')!r}).groupBy('event').count().collect()"
    )
    programs = {
        "Spark's own start": ["-c", bare_start],
        "Spark's start and one group-by": ["-c", first_job],
    } | {name: ["-m", "idisc_spark", *arguments] for name, arguments in commands.items()}
    for name, program in programs.items():
        start = time.perf_counter()
        result = subprocess.run([sys.executable, *program], capture_output=True, text=True)
        took = time.perf_counter() - start
        assert result.returncode == (2 if "mistake" in name else 0), result.stderr
        print(f"| {name} | {took:.1f} |", flush=True)


if __name__ == "__main__":
    parts = {"small": small, "large": large, "connect": over_connect, "text": text, "columns": columns}
    if len(sys.argv) > 1:
        parts[sys.argv[1]](*sys.argv[2:])
    else:  # A process can hold only one kind of session.
        for part in parts:
            subprocess.run([sys.executable, "-m", "benchmarks.variety", part], check=True)
