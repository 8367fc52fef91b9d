"""What a database's tables are read as, in JSON: spark-submit database.py URL TERM AS_OF"""

import json
import sys

from idisc_spark import IDiscModel
from idisc_spark.cli.session import command_session
from idisc_spark.config.sources import Source
from idisc_spark.io.sources.read import read_source

url, term, as_of = sys.argv[1:]
spark = command_session(verbose=False)


def read(table=None, query=None, **options):
    source = Source(format="jdbc", table=table, query=query, options={"url": url, **options})
    return read_source(spark, source, "events")


frames = {
    "small": read("events"),
    "large": read("many"),
    "query": read(query="SELECT * FROM many"),
    "query by column": read(query="SELECT * FROM events;", partitionColumn="enrolment_id", numPartitions=3),
    "by time": read("events", partitionColumn="time", numPartitions=2),
}
students = spark.read.parquet(f"{term}/students")
IDiscModel.load(f"{term}/model").transform(frames["query by column"], students, as_of).write.parquet("scores")
results = {
    "times": [
        frame.selectExpr("typeof(wall)", "string(wall)", "unix_seconds(instant)").first()
        for frame in (read("times"), read(query="SELECT * FROM times -- all of them"))
    ],
    "tasks": {name: frame.rdd.getNumPartitions() for name, frame in frames.items()},
    "rows by column": frames["query by column"].count(),
    "rows by time": frames["by time"].count(),
}
print(json.dumps(results))
