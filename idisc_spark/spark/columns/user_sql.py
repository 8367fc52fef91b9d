"""The two questions that are asked of the SQL in a config: which columns it needs, and what it gives.

sqlglot is slow to import and many configs have no SQL, so the modules that use it are imported on first use.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.spelling import normal_name


def columns_in(sql: str) -> set[str]:
    """Return the `normal_name` names of the columns that `sql` mentions.

    A nested field brings its parents, so `context.Time` gives both "context" and "context.time".
    """
    from .parsing import mentioned_columns

    names = set()
    for parts in mentioned_columns(sql):
        for depth in range(1, len(parts) + 1):
            names.add(normal_name(".".join(parts[:depth])))
    return names


def user_sql(frame: DataFrame, sql: str, zone: str = "UTC") -> Column:
    """Turn a SQL expression from the config into a column of `frame`.

    Unlike in `F.expr`, a column's name may differ in case or spacing, text is read as a number where it is
    used as one, and times are in `zone` whatever the session's zone is.
    """
    from .sql import resolve_columns
    from .zones import rewrite_for_zone

    resolved = resolve_columns(frame, sql)
    return F.expr(rewrite_for_zone(frame, resolved.sql, resolved.timestamp_columns, zone))
