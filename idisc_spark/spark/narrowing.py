"""A filter on the events' own time column, which Parquet statistics, partitions and databases can apply."""

from datetime import UTC, datetime

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .columns.values import Field

# Epoch seconds lie between these, and epoch milliseconds between a thousand times these.
_LOWEST_EPOCH, _HIGHEST_EPOCH = 10**9, 10**10


def within(field: Field, first: float, last: float) -> Column | None:
    """Make a condition that keeps the rows from about `first` to `last`, and any that may be unreadable.

    Returns None for times written as text, which a source cannot filter.

    `first` and `last` are seconds since 1970.
    """
    column = field.column
    if isinstance(field.kind, T.IntegralType):
        in_seconds = column.between(int(first), int(last))
        in_milliseconds = column.between(int(first) * 1_000, int(last) * 1_000)
        is_no_epoch = (
            (column < _LOWEST_EPOCH)
            | column.between(_HIGHEST_EPOCH, _LOWEST_EPOCH * 1_000)
            | (column >= _HIGHEST_EPOCH * 1_000)
        )
        return in_seconds | in_milliseconds | is_no_epoch | column.isNull()
    if not isinstance(field.kind, T.DateType | T.TimestampType | T.TimestampNTZType):
        return None

    def midnight(instant: float) -> Column:
        return F.lit(datetime.fromtimestamp(instant, UTC).date().isoformat()).cast(field.kind)

    return column.between(midnight(first), midnight(last)) | column.isNull()
