"""A user's SQL, made to run as if the session were in the config's time zone, without changing the session.

Spark's functions on times take their zone from `spark.sql.session.timeZone`, and have no argument for it.
That setting belongs to the user, whose other queries depend on it, and it applies when a lazy plan is
analysed, so it cannot be set for one expression and then put back.

Instead, each timestamp that enters the SQL is *shifted*, so that the session's clock shows what the config's
clock would. Each that leaves the SQL, as its result or as an epoch, is *unshifted*. In between, functions
such as `hour` and `to_date` need no help.
"""

import re
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql.types import NumericType, StringType, TimestampNTZType, TimestampType
from sqlglot.errors import SqlglotError

from .parsing import rewrite_columns_and_calls
from .sql import spark_type_of
from .time_patterns import ENDS_IN_A_ZONE

_MENTIONS_TIMES = (
    r"(?i)timestamp|unix|current_(?:date|time)|(?:now|curdate|hour|minute|date_format|date_trunc)\s*\("
)
_CONVERTS_ZONES = r"(?i)\b(?:to_utc_timestamp|from_utc_timestamp|convert_timezone)\s*\("

_FROM_EPOCH = ("timestamp_seconds", "timestamp_millis", "timestamp_micros", "now", "current_timestamp")
_TO_EPOCH = ("unix_seconds", "unix_millis", "unix_micros")
# The functions that silently cast text to a timestamp, each with the index of the argument that it casts.
_TIMESTAMP_ARGUMENT = {"hour": 0, "minute": 0, "date_format": 0, "date_trunc": 1}
_CASTS = ("cast", "try_cast", "timestamp", "to_timestamp", "try_to_timestamp", "bigint", "int", "double")

# The end of a CAST's argument, such as "AS DECIMAL(10, 2)".
_AS_TYPE = r"(?is)\bas\s+\w+(?:\([\d\s,]*\))?\s*$"


def rewrite_for_zone(frame: DataFrame, sql: str, timestamp_columns: set[str], zone: str) -> str:
    """Rewrite `sql` to give what it would give on `frame` in a session whose time zone is `zone`.

    `timestamp_columns` are the columns of type TIMESTAMP that `sql` uses, spelt as they are there. The SQL is
    returned as it is if it has no times, if it is not valid, or if the session is in that zone already.
    """
    has_times = timestamp_columns or re.search(_MENTIONS_TIMES, sql)
    if not has_times or spark_type_of(frame, sql) is None:
        return sql
    if re.search(_CONVERTS_ZONES, sql):
        zone = "UTC"  # SQL that converts between zones itself is written for a session in UTC.
    session_zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
    is_only_a_column = sql.strip() in timestamp_columns
    if session_zone == zone or is_only_a_column:
        return sql

    shifter = _ZoneShifter(frame, zone)
    try:
        shifted = rewrite_columns_and_calls(sql, timestamp_columns, shifter.shift, shifter.rewrite_call)
    except SqlglotError:
        return sql
    gives_a_timestamp = isinstance(spark_type_of(frame, shifted), TimestampType)
    return shifter.unshift(shifted) if gives_a_timestamp else shifted


@dataclass(frozen=True)
class _ZoneShifter:
    """Writes the SQL that moves timestamps between the config's `zone` and the session's."""

    frame: DataFrame
    zone: str

    def shift(self, timestamp: str) -> str:
        """Wrap the SQL of a timestamp, so that the session's clock shows the time that it is in `zone`."""
        # The line break ends any `--` comment in the user's SQL.
        return f"to_utc_timestamp(from_utc_timestamp({timestamp}\n, {self.zone!r}), current_timezone())"

    def unshift(self, timestamp: str) -> str:
        """Wrap the SQL of a shifted timestamp, so that it is the true instant again."""
        return f"to_utc_timestamp(from_utc_timestamp({timestamp}\n, current_timezone()), {self.zone!r})"

    def rewrite_call(self, name: str, arguments: list[str]) -> str:
        """Write one function call, shifting any timestamp that it makes from an epoch or from zoned text.

        A timestamp that it turns into an epoch is unshifted first. `arguments` are rewritten already.
        """
        function = name.lower()
        if function in _FROM_EPOCH:
            return self.shift(_call_sql(name, arguments))
        if function in ("current_date", "curdate"):
            return f"to_date({self.shift('now()')})"
        if function == "localtimestamp":
            return f"CAST({self.shift('now()')} AS TIMESTAMP_NTZ)"
        if function == "current_timezone":
            return repr(self.zone)
        if function in _TO_EPOCH:
            return f"{function}({self.unshift(arguments[0])})"
        if function == "from_unixtime":
            timestamp = self.shift(f"timestamp_seconds(bigint({arguments[0]}))")
            pattern = arguments[1] if len(arguments) > 1 else "'yyyy-MM-dd HH:mm:ss'"
            return f"date_format({timestamp}, {pattern})"
        if function in ("unix_timestamp", "to_unix_timestamp") and arguments[0].strip():
            timestamp = self._rewrite_cast("to_timestamp", arguments)
            return f"unix_seconds({self.unshift(timestamp)})"
        if function in _TIMESTAMP_ARGUMENT:
            # The silent cast is written out, so that it is shifted like any other.
            index = _TIMESTAMP_ARGUMENT[function]
            timestamp = self._rewrite_cast("timestamp", [arguments[index]])
            return _call_sql(function, [*arguments[:index], timestamp, *arguments[index + 1 :]])
        if function in _CASTS:
            return self._rewrite_cast(name, arguments)
        return _call_sql(name, arguments)

    def _rewrite_cast(self, name: str, arguments: list[str]) -> str:
        """Write a call of one of `_CASTS`, with the shift that its source and target types need.

        A number, or text with a zone, names a true instant, so the timestamp made from it is shifted. Text
        with no zone is a time on the config's clock already. A timestamp is unshifted to become a number.
        """
        function = name.lower()
        call = _call_sql(name, arguments)
        value = re.sub(_AS_TYPE, "", arguments[0]) if function in ("cast", "try_cast") else arguments[0]
        source_type = spark_type_of(self.frame, value)
        target_type = spark_type_of(self.frame, call)

        if isinstance(source_type, TimestampType | TimestampNTZType) and isinstance(target_type, NumericType):
            as_type = ",".join(arguments).removeprefix(value)
            return f"{function}({self.unshift(value)} {as_type})"
        if not isinstance(target_type, TimestampType):
            return call
        if len(arguments) > 1:
            pattern = arguments[1]
            if _pattern_has_a_zone(pattern):
                return self.shift(call)
            # A TIMESTAMP_NTZ can also hold the hour that the session's clock skips in spring.
            return f"to_timestamp_ntz({arguments[0]},{pattern})" if function == "to_timestamp" else call
        if isinstance(source_type, NumericType):
            return self.shift(call)
        if isinstance(source_type, StringType):
            return f"if({value} RLIKE r'{ENDS_IN_A_ZONE}', {self.shift(call)}, {call})"
        return call


def _call_sql(name: str, arguments: list[str]) -> str:
    return f"{name}({','.join(arguments)})"


def _pattern_has_a_zone(pattern: str) -> bool:
    """Whether a Spark datetime pattern, given as a SQL string with its quotes, reads a zone or an offset."""
    # Letters in single quotes inside the pattern, such as the 'T' of ISO, stand for themselves.
    without_quoted_text = re.sub(r"(?<=.)\\?'.*?'(?=.)", "", pattern.strip())
    return bool(re.search("[XxZzOV]", without_quoted_text))
