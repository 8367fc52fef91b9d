"""What a database's tables are read as, in JSON: spark-submit database.py URL TERM AS_OF"""

import json
import sys

from idisc_spark import IDiscModel
from idisc_spark.cli.session import command_session
from idisc_spark.config.sources import Source
from idisc_spark.io.sources import databases
from idisc_spark.io.sources.read import read_source

url, term, as_of = sys.argv[1:]
spark = command_session(verbose=False)


def read(table=None, query=None, **options):
    source = Source(format="jdbc", table=table, query=query, options={"url": url, **options})
    return read_source(spark, source, "events")


def first_times(frame):
    return frame.selectExpr("typeof(wall)", "string(wall)", "unix_seconds(instant)").first()


frames = {
    "small": read("events"),
    "large": read("many"),
    "query": read(query="SELECT * FROM many"),
    "query by column": read(query="SELECT * FROM events;", partitionColumn="enrolment_id", numPartitions=3),
    "by time": read("events", partitionColumn="time", numPartitions=2),
}
students = spark.read.parquet(f"{term}/students")
IDiscModel.load(f"{term}/model").transform(frames["query by column"], students, as_of).write.parquet("scores")
times = [read("times"), read(query="SELECT * FROM times -- all of them")]
bounds = {"lowerBound": "2025-01-01 00:00:00", "upperBound": "2026-01-01 00:00:00", "numPartitions": 2}
by_wall = read("times", partitionColumn="wall", preferTimestampNTZ=True, **bounds)
levels = sorted(row[0] for row in read("levels").collect())
results = {
    "times": [first_times(frame) for frame in times],
    "levels": levels,
    "by a time with no zone": [by_wall.rdd.getNumPartitions(), by_wall.dtypes[0][1], by_wall.count()],
    "tasks": {name: frame.rdd.getNumPartitions() for name, frame in frames.items()},
    "rows by column": frames["query by column"].count(),
    "rows by time": frames["by time"].count(),
}
if "postgres" in url:
    # Its driver, like Snowflake's, reports both kinds of time as TIMESTAMP. So it stands in for such a
    # database, once neither iDisc nor Spark knows it.
    del databases._READERS["postgresql"]
    dialects = spark._jvm.org.apache.spark.sql.jdbc.JdbcDialects
    dialects.unregisterDialect(dialects.get("jdbc:postgresql:"))
    login = {"url": "jdbc:postgresql://" + url.partition("@")[2], "user": "lms", "password": "${LMS}"}
    results["times"].append(first_times(read("times", **login)))
print(json.dumps(results))
