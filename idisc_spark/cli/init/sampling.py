"""All that `init` asks of Spark: random rows of each table, and then some students with all their events."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType

from idisc_spark.config.clock import Clock
from idisc_spark.config.file import Config, validated
from idisc_spark.config.settings import DateOrder, TableSettings
from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io.sources.read import read_source
from idisc_spark.spark.columns.expressions import MALFORMED, columns_some_files_lack, leaves
from idisc_spark.spark.columns.forms import infer_formats
from idisc_spark.spark.columns.time_patterns import reads_as_time
from idisc_spark.spark.columns.values import Field, has_value, instant_of, require_field, text_of

from .candidates import Candidate, Draft, Strength, to_toml
from .keys import Pair
from .profile import Profile, Sample, Term, day_length, joined_values

SAMPLE_ROWS = 50_000
# A roster or a lookup is read whole where it can be, so that every sampled event can find its row.
WHOLE_TABLE_ROWS = 500_000
SAMPLE_CELLS = 1_000_000
# The sample of whole students has about this many events or this many students, whichever is less.
TERM_EVENTS = 250_000
TERM_STUDENTS = 40_000
_HASH_BUCKETS = 1_000_000


def sample_table(spark: SparkSession, draft: Draft, role: str) -> Sample:
    """Sample the rows of "events" or "students". Refuse a table with no rows, or with a row for a header."""
    frame = _read(spark, draft, role)
    sample = sample_rows(frame, SAMPLE_ROWS if role == "events" else WHOLE_TABLE_ROWS)
    if not sample.columns:
        raise IDiscError(f"The {role} have no rows, so there is nothing to go by.")
    typed = [column for column in sample.columns if column.is_time or column.is_number]
    alike = [column for column in sample.columns if _is_named_like_its_values(column)]
    if len(alike) > len(sample.columns) / 2 and set(typed) <= set(alike) and not draft.get(f"{role}.names"):
        first_row = [name for name in frame.columns if name != MALFORMED]
        names = [f"c{number + 1}" for number in range(len(first_row))]
        raise IDiscError(
            f"The {role} have no header: their first row, {to_toml(first_row)}, is like the others. "
            f"Add a header, or name the columns, as in --set '{role}.names={to_toml(names)}'."
        )
    return sample


def sample_rows(frame: DataFrame, rows: int) -> Sample:
    """Collect about `rows` random rows of `frame` as text, or fewer if it has many columns.

    The first rows would not do, as they are often a single student's, or a single day's.
    """
    unusable = {MALFORMED, *columns_some_files_lack(frame.schema)}
    usable = [leaf for leaf in leaves(frame.schema) if normal_name(leaf.name) not in unusable]
    fields = [leaf for leaf in usable if isinstance(leaf.data_type, AtomicType)]
    fraction = min(1.0, min(rows, SAMPLE_CELLS / max(len(fields), 1)) / max(frame.count(), 1))
    texts = [_text(Field(F.col(leaf.reference), leaf.data_type, leaf.name)) for leaf in fields]
    table = _collect(frame.sample(fraction=fraction, seed=0), texts)
    columns = [Profile(leaf.name, leaf.reference, table[index]) for index, leaf in enumerate(fields)]
    return Sample([column for column in columns if column.filled_share > 0], fraction)


def student_share(samples: dict[str, Sample]) -> float:
    """Return the share of the students who make the sample of whole students."""
    events, roster = samples["events"], samples["students"]
    return min(
        1.0, TERM_EVENTS * events.fraction / len(events), TERM_STUDENTS * roster.fraction / len(roster)
    )


def of_some_students(frame: DataFrame, person: str, share: float) -> DataFrame:
    """Keep the rows of `share` of the people in the column `person`: the same people in every table."""
    spelling = F.lower(text_of(require_field(frame, person, "key", "both tables")))
    bucket = F.pmod(F.xxhash64(spelling), F.lit(_HASH_BUCKETS))
    return frame if share == 1 else frame.where(bucket < share * _HASH_BUCKETS)


def sample_term(
    spark: SparkSession, draft: Draft, samples: dict[str, Sample], key: list[Pair], time: Profile | None
) -> Term:
    """Collect some students with the days of all their events, and offer each table's `date_order`."""
    clock = Clock(draft.get("timezone"), calendar=time is None or time.may_be_time or not time.is_number)

    def collect(role: str, texts: list[Profile], times: list[Profile], near: float | None) -> pd.DataFrame:
        """Collect the different rows of `texts`, whose first names the person, and then `times` as days.

        Dates such as 01/09/2026 are read in the order that puts them closest to `near`, or to each other.
        """
        frame = _read(spark, draft, role)
        fields = [require_field(frame, column.name, "A column", role) for column in texts + times]
        text_fields, time_fields = fields[: len(texts)], fields[len(texts) :]
        some = of_some_students(frame, text_fields[0].name, student_share(samples))
        rows_by_order, distances = {}, {}
        for form in _date_forms(draft, role, some, time_fields if clock.calendar else []):
            days = [F.floor(instant_of(field, clock, form) / day_length(clock)) for field in time_fields]
            rows_by_order[form.order] = _collect(some, [*map(_text, text_fields), *days], distinct=True)
            numbers = rows_by_order[form.order].iloc[:, len(texts) :].astype(float)
            centre = numbers.median() if near is None else near
            distances[form.order] = (numbers - centre).abs().mean().sum()
        orders = sorted(distances, key=distances.__getitem__)
        evidence = "the dates read either way" if len(orders) > 1 else ""
        draft.offer(*(Candidate(f"{role}.date_order", o, Strength.PROVEN, evidence) for o in orders if o))
        return rows_by_order[orders[0]]

    log = collect("events", [pair.events for pair in key], [time] if time else [], near=None)
    event_days = log[len(key)].astype(float) if time else pd.Series(float("nan"), index=log.index)
    columns = sorted(samples["students"].columns, key=lambda column: column is not key[0].roster)
    others = [column for column in columns if all(column is not pair.roster for pair in key)]
    dated = [column for column in others if (column.may_be_time if clock.calendar else column.is_number)]
    rows = collect("students", columns, dated, near=event_days.median())

    roster = {column: Profile(column.name, column.sql, rows[index]) for index, column in enumerate(columns)}
    dates = {roster[column]: rows[len(columns) + index].astype(float) for index, column in enumerate(dated)}
    roster_keys = joined_values(roster[pair.roster] for pair in key)
    event_keys = joined_values(Profile("", "", log[index]) for index in range(len(key)))
    sample = Sample([roster[column] for column in samples["students"].columns])
    return Term.of(sample, dates, event_days.set_axis(event_keys), roster_keys, clock)


def _date_forms(draft: Draft, role: str, frame: DataFrame, times: list[Field]) -> list[TableSettings]:
    """Return the way in which `times` are written, or two if day and month could be in either order.

    If they cannot be read at all, the draft gets a note that says why.
    """
    settings = _config(draft).settings()
    with suppress(IDiscError):
        return [getattr(infer_formats(settings, role, frame, times, []), role)]
    orders = [draft.get(f"{role}.date_order")] if draft.get(f"{role}.date_order") else get_args(DateOrder)
    try:
        ordered = [settings.changed(role, date_order=order) for order in orders]
        return [getattr(infer_formats(each, role, frame, times, []), role) for each in ordered]
    except IDiscError as error:
        draft.notes.append(f"{error} Then run `idisc init` again, with any such setting in --set.")
        return [getattr(settings, role)]


def _config(draft: Draft) -> Config:
    """Return the draft's settings so far. The modes are left out, as they may be half made."""
    return validated(Config, draft.accepted() | {"modes": []})


def _read(spark: SparkSession, draft: Draft, role: str) -> DataFrame:
    """Read "events" or "students" as the draft now has it. An error says which `--set` would mend it."""
    config = _config(draft)
    try:
        return read_source(spark, getattr(config, role), role, config.timezone)
    except IDiscError as error:
        setting = re.search(rf"`({role}\.(?!path)[\w.]+)`", str(error))
        advice = f" To give it to `idisc init`, add --set {setting[1]}=VALUE." if setting else ""
        raise IDiscError(f"{error}{advice}") from None


def _is_named_like_its_values(column: Profile) -> bool:
    """Whether a column's name is a time, or is one of its values but for the digits."""
    shapes = {re.sub(r"\d+", "0", text) for text in column.counts.index[:1_000]}
    return re.sub(r"\d+", "0", column.name) in shapes or reads_as_time(column.name)


def _text(field: Field) -> Column:
    """Read a field as short text, which is null where it has no value."""
    return F.when(has_value(field), F.substring(text_of(field), 1, 200))


def _collect(frame: DataFrame, columns: Sequence[Column], distinct: bool = False) -> pd.DataFrame:
    """Collect these columns of the well-formed rows as text. They are numbered from 0."""
    if MALFORMED in frame.columns:
        frame = frame.where(F.col(MALFORMED).isNull())
    as_json = frame.select(F.to_json(F.array(*(column.cast("string") for column in columns))))
    lines = sorted(row[0] for row in (as_json.distinct() if distinct else as_json).collect())
    return pd.DataFrame(map(json.loads, lines), columns=range(len(columns)), dtype=object)
