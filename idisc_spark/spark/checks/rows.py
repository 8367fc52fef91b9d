"""What became of the event rows, and whether enough of them can be used."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import RowAccounting
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import row_faults, time_column, with_row_status

from .examples import unreadable_values


def account_for_rows(log: Log, counts: PassCounts) -> RowAccounting:
    """Say what became of the rows that a pass read, and refuse a log with too many unreadable ones."""
    by_status = counts.rows
    reasons = {status: fault.reason for status, fault in row_faults(log).items() if by_status[status]}
    examples = unreadable_values(log, by_status) if reasons else {}
    rows = RowAccounting(
        by_status.total(),
        used=by_status[RowStatus.USED],
        outside_window=by_status[RowStatus.OUTSIDE_WINDOW],
        no_key=by_status[RowStatus.NO_KEY],
        not_on_roster=by_status[RowStatus.NOT_ON_ROSTER],
        filtered_out=by_status[RowStatus.FILTERED_OUT],
        unreadable={reason: by_status[status] for status, reason in reasons.items()},
        samples={reason: examples[status] for status, reason in reasons.items()},
    )
    unreadable = sum(rows.unreadable.values())
    allowed_share = log.settings.events.max_unreadable
    if unreadable > allowed_share * rows.read:
        raise IDiscError(
            f"{unreadable:,} of {rows.read:,} event rows ({unreadable / rows.read:.1%}) cannot be read, "
            f"over the {allowed_share * 100:g}% that `events.max_unreadable` allows: "
            f"{'; '.join(rows.faults())}. "
            "Mend the export, leave those rows out with `events.where`, or raise the limit."
        )
    return rows


def refuse_an_unused_log(log: Log, counts: PassCounts) -> None:
    """Refuse a log of which no row was used although students should have events, and say why none was.

    `log` must not be narrowed, so that events from far outside the windows can be shown.
    """
    if counts.rows[RowStatus.USED] or not counts.counted_until:
        return
    if log.events.isEmpty():
        raise IDiscError("The events have no rows. Check `events.where` and where the events are read from.")
    outside = with_row_status(log, []).where(F.col("_status") == RowStatus.OUTSIDE_WINDOW.value)
    if outside.isEmpty():
        raise IDiscError(
            f"No event matches the roster on {', '.join(log.settings.key)}: the events have "
            f"{_example_key(log, log.events)} and the roster has {_example_key(log, log.roster_rows)}. "
            "Check that `key` names the same id in both."
        )
    example = ""
    row = outside.where("_stop > _start").select(str(time_column(log)), "_start", "_stop").first()
    if row:
        event, start, stop = [log.clock.show(round(instant, 3)) for instant in row]
        example = f": one is at {event}, where its student's window is {start} to {stop}"
    raise IDiscError(f"No event falls in its student's window{example}. Check `origin`, `step` and --as-of.")


def _example_key(log: Log, table: DataFrame) -> str:
    row = table.select(*log.keys.exact).dropna().first()
    return repr(", ".join(map(str, row))) if row else "only blanks"
