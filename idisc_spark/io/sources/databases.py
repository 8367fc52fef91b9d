"""Chooses the JDBC reader for a database, and holds what is particular to PostgreSQL and to MySQL."""

import re

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.sources import Table

from .jdbc import DialectReader, JdbcReader, TimeConversion, parse_time_without_zone

# Without a fetch size, some drivers load the whole result into memory.
_ROWS_PER_FETCH = 10_000
# The class of each vendor's driver, by the word after "jdbc:" in a URL.
_DRIVER_CLASSES = {
    "postgresql": "org.postgresql.Driver",
    "mariadb": "org.mariadb.jdbc.Driver",
    "mysql": "com.mysql.cj.jdbc.Driver",
    "sqlserver": "com.microsoft.sqlserver.jdbc.SQLServerDriver",
    "oracle": "oracle.jdbc.OracleDriver",
    "snowflake": "net.snowflake.client.jdbc.SnowflakeDriver",
    "redshift": "com.amazon.redshift.jdbc42.Driver",
}


def read_database(spark: SparkSession, table: Table) -> DataFrame:
    """Read a source whose `format` is "jdbc", with the reader that suits the database in its URL."""
    options: dict[str, object] = dict(table.options)
    if table.table:
        options["dbtable"] = table.table
    if table.query:
        options["query"] = table.query
    if not any(name.lower() == "fetchsize" for name in options):
        options["fetchsize"] = _ROWS_PER_FETCH

    generic_reader = JdbcReader(spark, options)
    vendor = generic_reader.option("url").removeprefix("jdbc:").partition(":")[0]
    names_its_rows = generic_reader.option("dbtable") or generic_reader.option("query")
    reader = _READERS.get(vendor, JdbcReader) if names_its_rows else JdbcReader
    if vendor in _DRIVER_CLASSES and not generic_reader.option("driver"):
        # Java finds a driver by its URL only on its own class path, and not among Spark's `--jars`.
        try:
            return reader(spark, options | {"driver": _DRIVER_CLASSES[vendor]}).read()
        except Exception as error:
            # A platform may have another driver for the URL, as Databricks has for MySQL.
            if "ClassNotFoundException" not in str(error):
                raise
    return reader(spark, options).read()


class _PostgresReader(DialectReader):
    """Reads from PostgreSQL."""

    def _time_conversions(self, alias_by_column: dict[str, str]) -> dict[str, TimeConversion]:
        """Fetch each `timestamp` column as text. A `timestamptz` is left alone, as Spark reads it rightly.

        The database is asked which is which, because Spark 3.5 gives the two the same type.
        """
        type_expressions = [
            f"pg_typeof((SELECT {self._quoted(name)} FROM {self.from_clause} LIMIT 0))::text AS {alias}"
            for name, alias in alias_by_column.items()
        ]
        type_by_alias = self._query(f"SELECT {', '.join(type_expressions)}")[0]
        return {
            name: TimeConversion(f"{self._quoted(name)}::text", parse_time_without_zone(alias))
            for name, alias in alias_by_column.items()
            if type_by_alias[alias] == "timestamp without time zone"
        }


class _MySQLReader(DialectReader):
    """Reads from MySQL or MariaDB."""

    identifier_quote = "`"

    def __init__(self, spark: SparkSession, options: dict[str, object]) -> None:
        """Turn on streaming, keep small numbers whole, and give a MariaDB URL MySQL's scheme."""
        super().__init__(spark, options)
        # MySQL's own driver ignores a fetch size without this.
        self.options.setdefault("useCursorFetch", True)
        url = self.option("url")
        # The drivers would make true of every TINYINT(1) but 0, and Moodle keeps 0, 1 and 2 in one.
        if "tinyint1isbit" not in url.lower() and not self.option("tinyint1isbit"):
            self.options["tinyInt1isBit"] = False
        if url.startswith("jdbc:mariadb:"):
            # With this scheme Spark would quote a column as "name", which the database takes for a string.
            separator = "&" if "?" in url else "?"
            self.options["url"] = url.replace("mariadb", "mysql", 1) + separator + "permitMysqlScheme"
            self.options["driver"] = self.option("driver") or _DRIVER_CLASSES["mariadb"]

    def _time_conversions(self, alias_by_column: dict[str, str]) -> dict[str, TimeConversion]:
        """Fetch a TIMESTAMP, which is an instant, as microseconds since 1970, and a DATETIME as text."""
        timestamp_columns = self._timestamp_columns()
        conversions = {}
        for name, alias in alias_by_column.items():
            column_sql = self._quoted(name)
            if name.lower() in timestamp_columns:
                # MySQL's "zero" timestamp stands for no time at all.
                seconds = f"NULLIF(UNIX_TIMESTAMP({column_sql}), 0)"
                microseconds = f"CAST({seconds} * 1000000 AS SIGNED)"
                conversions[name] = TimeConversion(microseconds, F.timestamp_micros(alias))
            else:
                text = f"CAST({column_sql} AS CHAR)"
                conversions[name] = TimeConversion(text, parse_time_without_zone(alias))
        return conversions

    def _timestamp_columns(self) -> set[str]:
        """Return the lower-case names of the TIMESTAMP columns of the tables that `from_clause` mentions.

        Only the tables' definitions tell a TIMESTAMP from a DATETIME.
        """
        mentioned_words = set(re.findall(r"[\w$]+", self.from_clause))
        all_timestamp_columns = self._query(
            "SELECT table_schema AS in_database, table_schema = DATABASE() AS is_current, "
            "table_name AS in_table, column_name AS name "
            "FROM information_schema.columns WHERE data_type = 'timestamp'"
        )
        return {
            column.name.lower()
            for column in all_timestamp_columns
            if column.in_table in mentioned_words
            and (column.is_current or column.in_database in mentioned_words)
        }


_READERS: dict[str, type[JdbcReader]] = {
    "postgresql": _PostgresReader,
    "mysql": _MySQLReader,
    "mariadb": _MySQLReader,
}
