"""The Spark session of a command: the platform's where there is one, and else a quiet local one.

Everything here is a default. What spark-submit, spark-defaults.conf or the environment sets is kept.
"""

import atexit
import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from idisc_spark.errors import IDiscError

_LOOPBACK = "127.0.0.1"
_DEFAULTS = {
    "spark.app.name": "idisc",
    "spark.ui.showConsoleProgress": "false",
    # So that a `query` means the same on every machine.
    "spark.sql.session.timeZone": "UTC",
    # The JVM would interpret a longer method; Spark splits it instead.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # It records the Python call site of every Column, at the price of a round trip each.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_LOCAL_DEFAULTS = {
    "spark.driver.host": _LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "128m",
    "spark.sql.shuffle.partitions": "32",
}
_QUICK_START_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
_JAVA_REMEDY = (
    "Install Java 17 (`sudo apt-get install openjdk-17-jre-headless`, `brew install openjdk@17`), "
    "and point JAVA_HOME at it or put it on PATH."
)


def command_session(verbose: bool, catalog: bool = False, brief: bool = False) -> SparkSession:
    """Return the active Spark session, or that of Databricks or Spark Connect, or else start a classic one.

    `verbose` keeps Spark's logging. The other two apply only to a classic session that is started here.
    `catalog` asks for the Hive metastore, as Spark's built-in catalog forgets its tables on exit. `brief`
    turns off Java's optimizing compiler, for a job that would end before the compiler could repay its time.
    """
    if not verbose:
        _quieten_python()
    active = SparkSession.getActiveSession()
    if active is not None:
        return active
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return SparkSession.builder.getOrCreate()
    if "SPARK_REMOTE" in os.environ:
        spark = SparkSession.builder.getOrCreate()
        spark.addArtifacts(_zipped_package(), pyfile=True)
        return spark
    if brief:  # Spark's launcher reads this, and a later option of the user's wins.
        user_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
        os.environ["SPARK_SUBMIT_OPTS"] = f"{_QUICK_START_JAVA_OPTIONS} {user_options}"
    return _start_classic_session(verbose, catalog)


def _start_classic_session(verbose: bool, catalog: bool) -> SparkSession:
    """Start a session that is not Spark Connect, with defaults for whatever the user has not set."""
    from pyspark import SparkConf, SparkContext

    under_spark_submit = "PYSPARK_GATEWAY_PORT" in os.environ
    gateway = _connect_to_java(verbose, under_spark_submit)
    conf = SparkConf(_jvm=gateway.jvm)
    is_local = conf.get("spark.master", "local").partition("[")[0] == "local"
    defaults = _DEFAULTS | (_LOCAL_DEFAULTS if is_local else {})
    if not verbose:
        defaults["spark.log.level"] = "OFF"
    if catalog:
        defaults["spark.sql.catalogImplementation"] = "hive"
    for name, value in defaults.items():
        conf.setIfMissing(name, value)
    if is_local:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    context = SparkContext(conf=conf, gateway=gateway)
    if not (is_local or under_spark_submit):
        context.addPyFile(_zipped_package())
    return SparkSession.builder.getOrCreate()


def _connect_to_java(verbose: bool, under_spark_submit: bool) -> Any:
    """Return a py4j gateway to the driver's JVM, which is started here unless spark-submit has done so.

    Raises IDiscError if Java is missing or Spark does not start.
    """
    from pyspark.java_gateway import launch_gateway

    if under_spark_submit:
        return launch_gateway()
    java_home = os.environ.get("JAVA_HOME")
    java = os.path.join(java_home, "bin", "java") if java_home else "java"
    if not shutil.which(java):
        searched = f"in JAVA_HOME, {java_home}" if java_home else "on PATH"
        raise IDiscError(f"Spark needs Java, and there is none {searched}. {_JAVA_REMEDY}")
    # Through the environment, which Spark ranks below its arguments and its properties.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
    if not _may_name_a_master():
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
    # No logging setting silences what Java and Spark's launcher print first.
    with tempfile.TemporaryFile() as output:
        try:
            return launch_gateway(popen_kwargs={} if verbose else {"stdout": output, "stderr": output})
        except RuntimeError:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
    # The frames of a Java stack trace start with a tab.
    errors = [line for line in lines if line.strip() and not line.startswith(("\t", "WARNING"))]
    raise IDiscError("\n".join(["Spark did not start.", *errors[:4], f"If Java is at fault: {_JAVA_REMEDY}"]))


def _may_name_a_master() -> bool:
    """Whether the user's settings could send the job to a cluster, which must reach the driver."""
    from pyspark.find_spark_home import _find_spark_home

    folder = Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"))
    files = [folder / "spark-defaults.conf", folder / "spark-env.sh"]
    texts = [file.read_text("latin-1") for file in files if file.is_file()]
    texts.append(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    master_outside_a_comment = re.compile(r"^[^#\n]*(master|--properties-file)", re.IGNORECASE | re.MULTILINE)
    return "MASTER" in os.environ or any(master_outside_a_comment.search(text) for text in texts)


def _quieten_python() -> None:
    """Silence the warnings and logs of PySpark and py4j."""
    warnings.filterwarnings("ignore", module=r"pyspark\.")
    # These print each failed query's stack trace as JSON, even where the error is then handled.
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:  # Spark 3.5
        return
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True


def _zipped_package() -> str:
    """Return the path of a zip file of this package, to send to executors that do not have it installed."""
    package = Path(__file__).parents[1]
    if package.parent.is_file():  # It was itself imported from a zip file.
        return str(package.parent)
    folder = tempfile.mkdtemp(prefix="idisc-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return shutil.make_archive(f"{folder}/{package.name}", "zip", package.parent, package.name)
