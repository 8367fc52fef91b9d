"""What became of the event rows, and whether enough of them can be used."""

from collections import Counter
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.records.accounting import RowAccounting
from idisc_spark.spark.event_source import EventSource, naming_source
from idisc_spark.spark.executor.encoding import RowStatus
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log
from idisc_spark.spark.row_status import row_faults, time_column, with_row_status

from .examples import unreadable_values
from .feed import silences

_OUTSIDE_WINDOW = [RowStatus.BEFORE_WINDOW.value, RowStatus.AFTER_WINDOW.value]


def account_for_rows(log: Log, counts: PassCounts) -> RowAccounting:
    """Say what became of the rows that a pass read, and refuse a source with too many unreadable ones."""
    by_source = []
    for source in log.sources:
        with naming_source(source.settings):
            by_source.append(_account_for_source(log, source, counts.of_source(source.index).rows))
    if not log.settings.sources:
        return by_source[0]

    named = {}
    unreadable: dict[str, int] = {}
    samples: dict[str, list[str]] = {}
    for source, rows in zip(log.sources, by_source, strict=True):
        name = str(source.settings.name)
        unreadable |= {f"{name}: {reason}": count for reason, count in rows.unreadable.items()}
        samples |= {f"{name}: {reason}": values for reason, values in rows.samples.items()}
        longest_silence = max(silences(counts, source.index), default=0)
        named[name] = replace(rows, samples={}, longest_silence=longest_silence)
    return replace(_accounting(counts.rows, unreadable, samples), by_source=named)


def refuse_an_unused_log(log: Log, counts: PassCounts) -> None:
    """Refuse a log of which no row was used although students should have events, and say why none was.

    `log` must not be narrowed, so that events from far outside the windows can be shown.
    """
    if counts.counted_until and not counts.rows[RowStatus.USED]:
        refuse_an_unused_source(log, counts)


def refuse_an_unused_source(log: Log, counts: PassCounts) -> None:
    """Refuse a log that has any source of which no row was used, and say why none was."""
    for source in log.sources:
        if not counts.of_source(source.index).rows[RowStatus.USED]:
            with naming_source(source.settings):
                raise IDiscError(_why_unused(log, source))


def _why_unused(log: Log, source: EventSource) -> str:
    """Run narrow queries to find why no row of a source was used, and return the cause and its remedy."""
    if source.events.isEmpty():
        return "The events have no rows. Check `events.where` and where the events are read from."
    outside = with_row_status(log, source, []).where(F.col("_status").isin(_OUTSIDE_WINDOW))
    if outside.isEmpty():
        return (
            f"No event matches the roster on {', '.join(log.settings.key)}: the events have "
            f"{_example_key(log, source.events)} and the roster has {_example_key(log, log.roster_rows)}. "
            "Check that `key` names the same id in both."
        )
    example = ""
    row = outside.where("_stop > _start").select(str(time_column(log)), "_start", "_stop").first()
    if row:
        event, start, stop = [log.clock.show(round(instant, 3)) for instant in row]
        example = f": one is at {event}, where its student's window is {start} to {stop}"
    return f"No event falls in its student's window{example}. Check `origin`, `step` and --as-of."


def _account_for_source(log: Log, source: EventSource, by_status: Counter[int]) -> RowAccounting:
    """Account for one source's rows, given `by_status`, and refuse it if too many are unreadable."""
    reasons = {status: fault.reason for status, fault in row_faults(log, source).items() if by_status[status]}
    examples = unreadable_values(log, source, by_status) if reasons else {}
    rows = _accounting(
        by_status,
        unreadable={reason: by_status[status] for status, reason in reasons.items()},
        samples={reason: examples[status] for status, reason in reasons.items()},
    )
    unreadable = sum(rows.unreadable.values())
    allowed_share = source.settings.max_unreadable
    if unreadable > allowed_share * rows.read:
        raise IDiscError(
            f"{unreadable:,} of {rows.read:,} event rows ({unreadable / rows.read:.1%}) cannot be read, "
            f"over the {allowed_share * 100:g}% that `events.max_unreadable` allows: "
            f"{'; '.join(rows.faults())}. "
            "Mend the export, leave those rows out with `events.where`, or raise the limit."
        )
    return rows


def _accounting(
    by_status: Counter[int], unreadable: dict[str, int], samples: dict[str, list[str]]
) -> RowAccounting:
    return RowAccounting(
        by_status.total(),
        used=by_status[RowStatus.USED],
        outside_window=sum(by_status[status] for status in _OUTSIDE_WINDOW),
        no_key=by_status[RowStatus.NO_KEY],
        not_on_roster=by_status[RowStatus.NOT_ON_ROSTER],
        filtered_out=by_status[RowStatus.FILTERED_OUT],
        unreadable=unreadable,
        samples=samples,
    )


def _example_key(log: Log, table: DataFrame) -> str:
    row = table.select(*log.keys.exact).dropna().first()
    return repr(", ".join(map(str, row))) if row else "only blanks"
