"""Sinks in Iceberg REST catalogs with the limits of real ones: python rest_catalog.py

The server is Iceberg's own request handlers, in this Spark's JVM, over a catalog in the current folder.
"""

import json
import logging
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from py4j.protocol import Py4JJavaError

from idisc_spark.cli.session import command_session
from idisc_spark.io.sinks import open_sink
from tests.io.sinks.scenarios import (
    KEY,
    MONDAY,
    run_record,
    scores,
    store,
    stored,
    the_slower_of_two_runs_gives_way,
)

spark = command_session(verbose=False)
iceberg = spark._jvm.org.apache.iceberg
handlers, jackson = iceberg.rest.CatalogHandlers, iceberg.shaded.com.fasterxml.jackson
tables = iceberg.hadoop.HadoopCatalog(spark._jsc.hadoopConfiguration(), str(Path("warehouse").absolute()))
mapper = jackson.databind.ObjectMapper()
mapper.setVisibility(
    jackson.annotation.PropertyAccessor.FIELD, jackson.annotation.JsonAutoDetect.Visibility.ANY
)
mapper.setPropertyNamingStrategy(jackson.databind.PropertyNamingStrategies.KEBAB_CASE)
iceberg.rest.RESTSerializers.registerAll(mapper)
STATUS = {"NoSuchTableException": 404, "AlreadyExistsException": 409, "CommitFailedException": 409}


def parsed(body, request):
    return mapper.readValue(body, getattr(iceberg.rest.requests, request)._java_lang_class)


def answer(method, url, body):
    """Like Glue's and S3 Tables', it has no staged create. `s3tables` also drops only when asked to purge."""
    match method, url.path.split("/")[2:]:
        case "GET", ["config"]:
            return {"defaults": {}, "overrides": {}}
        case "GET", ["namespaces", name]:
            return {"namespace": [name], "properties": {}}
        case "GET", ["namespaces", name, "tables"]:
            return handlers.listTables(tables, iceberg.rest.RESTUtil.decodeNamespace(name))
        case "POST", ["namespaces", name, "tables"]:
            if json.loads(body)["stage-create"]:
                raise ValueError("Stage-create is not supported.")
            request = parsed(body, "CreateTableRequest")
            return handlers.createTable(tables, iceberg.rest.RESTUtil.decodeNamespace(name), request)
        case _, ["namespaces", name, "tables", table]:
            identifier = iceberg.catalog.TableIdentifier.parse(f"{name}.{table}")
            if method == "GET":
                return handlers.loadTable(tables, identifier)
            if method == "POST":
                return handlers.updateTable(tables, identifier, parsed(body, "UpdateTableRequest"))
            if name == "s3tables" and "purgeRequested=true" not in url.query:
                raise ValueError("Tables are dropped only with purge.")
            handlers.dropTable(tables, identifier)
            return {}
    raise LookupError


class Handler(BaseHTTPRequestHandler):
    def reply(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        try:
            status, result = 200, answer(self.command, urlsplit(self.path), body)
        except (Py4JJavaError, ValueError, LookupError) as error:
            is_java = isinstance(error, Py4JJavaError)
            kind = error.java_exception.getClass().getSimpleName() if is_java else type(error).__name__
            status = 404 if kind == "LookupError" else STATUS.get(kind, 400)
            result = {"error": {"message": str(error)[:500], "type": kind, "code": status}}
        content = (
            json.dumps(result) if isinstance(result, dict) else mapper.writeValueAsString(result)
        ).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = reply

    def log_message(self, *_):
        pass


def two_runs_of_a_night(schema):
    """Return the scratch tables that they leave."""
    place = partial(open_sink, spark, None, f"{schema}.risk", key=[KEY], may_drop=False)
    for second, probability in enumerate((0.1, 0.9)):
        store(place(), scores(spark, range(2), MONDAY, probability), MONDAY)
        place().keep(run_record(MONDAY, second))
    assert stored(place(), MONDAY, "probability") == [(0, 0.9), (1, 0.9)]
    assert place().record_of(MONDAY)["second"] == 1
    return spark.sql(f"SHOW TABLES IN {schema} LIKE '*_staging_*'").count()


server = HTTPServer(("127.0.0.1", 0), Handler)
Thread(target=server.serve_forever, daemon=True).start()
for catalog, properties in {"rest": {}, "no_gc": {".table-override.gc.enabled": "false"}}.items():
    address = {".type": "rest", ".uri": f"http://127.0.0.1:{server.server_port}"}
    for suffix, value in ({"": "org.apache.iceberg.spark.SparkCatalog"} | address | properties).items():
        spark.conf.set(f"spark.sql.catalog.{catalog}{suffix}", value)
for namespace in ("glue", "nessie", "s3tables"):
    Path("warehouse", namespace).mkdir(parents=True)

the_slower_of_two_runs_gives_way(
    spark, partial(open_sink, spark, None, "rest.glue.risk", key=[KEY], may_drop=False)
)
assert spark.sql("SHOW TABLES IN rest.glue").count() == 1
assert two_runs_of_a_night("no_gc.nessie") == 0
assert spark.sql("SHOW TBLPROPERTIES no_gc.nessie.risk ('gc.enabled')").first().value == "false"
logging.basicConfig()
assert two_runs_of_a_night("rest.s3tables") == 2
