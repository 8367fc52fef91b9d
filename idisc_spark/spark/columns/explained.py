"""Spark's errors about a user's source or SQL, as messages that name the cause."""

import re
from collections.abc import Callable

import pyspark
from pyspark.sql import DataFrame

from idisc_spark.config.secrets import redact
from idisc_spark.errors import IDiscError, suggest_nearest

from .expressions import leaves

_SCALA = "2.12" if pyspark.__version__.startswith("3.") else "2.13"
_JARS = {
    "avro": f"org.apache.spark:spark-avro_{_SCALA}:{pyspark.__version__}",
    "delta": f"io.delta:delta-spark_{_SCALA}:VERSION",
    "iceberg": f"org.apache.iceberg:iceberg-spark-runtime-{pyspark.__version__[:3]}_{_SCALA}:VERSION",
}
# What Spark puts around a message: a Java class and an error class before it, and a SQLSTATE after it.
_ERROR_CODES = r"^(?:: )?(?:[\w.$]+: )?(?:\[[A-Z_.]+\] )?| SQLSTATE.*"


def with_plain_errors(
    step: Callable[[], DataFrame], failure: str, frame: DataFrame | None = None
) -> DataFrame:
    """Return `step()`, turning whatever Spark or a database driver throws into an IDiscError.

    The message starts with `failure`, gives the cause, and has no password in it. If the step reads columns
    of `frame`, a misspelt one is answered with the nearest name.
    """
    try:
        return step()
    except IDiscError as error:
        message = str(error)
    except Exception as error:
        message = f"{failure}: {_describe_cause(str(error), frame)}"
    # Raised outside `except`, so that the original, which may hold a password, is not chained to it.
    raise IDiscError(redact(message))


def _describe_cause(error: str, frame: DataFrame | None) -> str:
    """Reduce the text of an error to one line, with a remedy if it is a missing column, jar or driver."""
    missing_column = re.search(r"UNRESOLVED_COLUMN.*? name (\S+(?: \S+)*?) cannot", error)
    if missing_column and frame is not None:
        name = missing_column[1].replace("`", "")
        valid_names = [leaf.name for leaf in leaves(frame.schema)]
        return f"there is no column `{name}`. {suggest_nearest(name, valid_names)}"
    if missing_format := re.search(r"find (?:the )?data source: (avro|delta|iceberg)\b", error):
        jar = _JARS[missing_format[1]]
        return f"Spark lacks the jar for it. Add `--packages {jar}` to spark-submit's options."
    if "No suitable driver" in error or "ClassNotFoundException" in error:
        return (
            "Spark lacks the driver or library for it. Add its jar with spark-submit's --jars or --packages. "
            "If you have, name the class of a JDBC driver in `options.driver`."
        )
    lines = [line for line in error.splitlines() if line.strip() and not line.startswith("An error occurred")]
    first_line = lines[0] if lines else error
    return re.sub(_ERROR_CODES, "", first_line)
