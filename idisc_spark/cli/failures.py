"""Spark's errors that the user can mend, in a sentence and a remedy."""

import re

from idisc_spark.errors import IDiscError

# Each pattern finds an error in Spark's text and captures its cause, and its value is the remedy. Text is
# matched because classic and Connect, 3.5 and 4, raise different classes for a fault but word it alike.
_REMEDIES = {
    r"\[USER_RAISED_EXCEPTION\] (.*)": "",
    r"RuntimeException: (.*\broster\b.*)": "",
    r"ModuleNotFoundError: (No module named \S+)": (
        "The executors need numpy, scipy, pyarrow and pandas, and this package: "
        "install them there, or ship them with scripts/submit.sh and its --env."
    ),
    r"(Python in worker has different version.*?than that in driver:? [\d.]+\d)": (
        "Point PYSPARK_PYTHON and PYSPARK_DRIVER_PYTHON at one version."
    ),
    r"(Cannot run program \S+)": "Point PYSPARK_PYTHON at a Python that the executors have.",
    r"(\S+ is not a Parquet file)": "Export it again, or remove it.",
    r"\[(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER)[\w.]*\] (.*? file:? \S+)": (
        "It is damaged, changed during the run, or has other types than the rest. Export it again."
    ),
    r"(Encountered error while reading file \S+|Parquet column cannot be converted in file \S+)": (
        "It is damaged, or has other types than the rest. Export it again."
    ),
    r"\[(?:TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND|PATH_NOT_FOUND)\] (.*?)(?:\. |$)": "Check the name.",
    r"\[(?:CAST_INVALID_INPUT|CAST_OVERFLOW|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP)\] (.*?)(?:\. |$)": (
        "In the config's SQL, use try_cast, try_divide or try_to_timestamp."
    ),
    r"(Concurrent(?:Append|Delete\w+)Exception|MetadataChangedException|Found conflicting files)": (
        "Another writer changed the table during this run, which stored nothing. Run it again."
    ),
    r"(This Delta operation requires the SparkSession to be configured)": (
        "Set spark.sql.extensions and spark.sql.catalog.spark_catalog as Delta's guide says."
    ),
    r"(Class org\.apache\.hadoop\.fs\.s3a\.S3AFileSystem not found)": (
        "Add org.apache.hadoop:hadoop-aws, at the version of Spark's Hadoop, with --packages."
    ),
    r'(No FileSystem for scheme "?\w+"?)': "Add its connector with --packages; for S3, write s3a://.",
    r"(Cannot create a table having a column whose name contains commas in Hive metastore)": (
        "Give the column another name in `students.columns`, or write to Delta, Iceberg or --out."
    ),
    r"\[LOCATION_ALREADY_EXISTS\] (.*?)(?:\. |$)": "Move that folder, or choose another table.",
    r"(?:Exception: )((?:Mkdirs failed|.*Permission denied|.*Read-only file system|.*Access ?Denied).*)": (
        "Check the path and its rights."
    ),
    r"(No space left on device)": "Free some space at the output, or in spark.local.dir.",
    r"(Another instance of Derby may have already booted the database .*)": (
        "A local metastore serves one process at a time; end the other."
    ),
    r"java\.lang\.(OutOfMemoryError.*)": "Raise spark.driver.memory (SPARK_DRIVER_MEMORY) or the executors'.",
    r"(?m)^(?:Caused by: |: )?[\w.]*SQL\w*Exception: (.*)": "Check the database, and the source's options.",
}


def explain_error(error: Exception) -> str | None:
    """Return the cause and remedy of an error that the user can mend, or None if it is not a known one."""
    text = str(error)
    if isinstance(error, IDiscError):
        return text
    library = type(error).__module__.partition(".")[0]
    if library not in ("pyspark", "py4j", "delta"):
        return None
    for pattern, remedy in _REMEDIES.items():
        if match := re.search(pattern, text, re.MULTILINE):
            cause = match[1].partition(" SQLSTATE")[0].strip().rstrip(".")
            return f"{cause}. {remedy}".strip()
    return None
