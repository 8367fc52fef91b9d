"""Prints the number of rows in each version of an Iceberg table, read by name, query and path, as JSON."""

import json
from pathlib import Path

from idisc_spark.cli.session import command_session
from idisc_spark.config.sources import Source
from idisc_spark.io.sources.read import read_source

spark = command_session(verbose=False)
warehouse = Path("warehouse").absolute()
spark.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
spark.conf.set("spark.sql.catalog.lake.type", "hadoop")
spark.conf.set("spark.sql.catalog.lake.warehouse", str(warehouse))
spark.conf.set("spark.sql.catalog.lake.cache-enabled", "false")

spark.range(1).writeTo("lake.lms.events").create()
spark.range(3).writeTo("lake.lms.tag_events").create()
table = spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
    spark._jsparkSession, "lake.lms.events"
)
first = table.currentSnapshot().snapshotId()
table.manageSnapshots().createTag("autumn", first).createBranch("audit", first).commit()
spark.range(1).writeTo("lake.lms.events.branch_audit").append()
spark.range(2).writeTo("lake.lms.events").append()

names = {
    "branch": "events.branch_audit",
    "tag": "events.tag_autumn",
    "snapshot": f"events.snapshot_id_{first}",
    "main": "events",
    "table named like a tag": "tag_events",
}
frames = {}
for version, name in names.items():
    sources = [
        Source(table=f"lake.lms.{name}"),
        Source(query=f"SELECT * FROM lake.lms.{name}"),
        Source(path=f"{warehouse}/lms/{name.replace('.', '#')}", format="iceberg"),
    ]
    frames[version] = [read_source(spark, source, "events") for source in sources]
# What is held at its snapshot does not see these.
for name in ("events", "tag_events"):
    spark.range(10).writeTo(f"lake.lms.{name}").append()
print(json.dumps({version: [len(frame.collect()) for frame in opened] for version, opened in frames.items()}))
