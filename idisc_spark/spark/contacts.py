"""The calls that advisors have made, matched to the people on the roster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.config.clock import Clock
from idisc_spark.config.file import Config, ContactsSection, validated
from idisc_spark.config.settings import Settings
from idisc_spark.errors import IDiscError
from idisc_spark.records.selection import ContactCounts

from .columns.expressions import quoted
from .columns.forms import infer_formats
from .columns.values import MALFORMED, Field, find_field, has_value, instant_of, require_field, text_of
from .executor.spellings import KEY_SEPARATOR
from .people import joined_text, loose_parts, person_columns, person_of

DEFAULT_PAUSE = "14d"
DEFAULT_PAUSE_STEPS = 2
_EXAMPLES = 10
_SHOWN_CHARACTERS = 60


class Contacts:
    """A table with a row for each contact with a student, for `publish`.

    `date` and `note` name its columns, and `pause` is how long a contact keeps someone off the lists. It
    also takes the settings of a table's dates, such as `date_order`.
    """

    def __init__(self, table: DataFrame, /, *, date: str, **settings: Any) -> None:
        self.table = table
        self.settings = validated(ContactsSection, {"date": date, **settings})

    def pause(self, clock: Clock, step: float) -> float:
        """Return the pause in the clock's units: by default 14 days or, where time is a number, two steps."""
        default = DEFAULT_PAUSE if clock.calendar else DEFAULT_PAUSE_STEPS * step
        return clock.length(self.settings.pause or default, "contacts.pause")


@dataclass(frozen=True)
class MatchedContacts:
    """The contacts as they stood on one night. Made by `match_contacts`."""

    rows: DataFrame
    """Each contact's `_person`, `instant` and `note`; its `status`, which names a field of `ContactCounts`;
    and its `key` and `date` as they were typed. If it names one enrolment, `list` has that one's values of
    `per`."""
    per: Sequence[str]
    date_fault: str | None
    """Why dates of some form cannot be read, and the remedy."""

    def add_latest(self, scores: DataFrame) -> DataFrame:
        """Give each row of `scores` the instant of its `_person`'s `_last_contact`, and the `_contact_note`.

        Notes with the same date are joined, as their order is not known. One that was matched by key is for
        that enrolment's advisor, so a row on another list does not get it.
        """
        used = self.rows.where("status = 'used'").groupBy("_person")
        contacts = F.collect_set(F.struct("instant", "note", "list"))
        latest = used.agg(F.max("instant").alias("_last_contact"), contacts.alias("_contacts"))
        own_list = _list_of(scores, self.per)

        def is_shown(contact: Column) -> Column:
            may_read = contact["list"].isNull() | (contact["list"] == own_list)
            return may_read & (contact["instant"] == F.col("_last_contact"))

        notes = F.array_join(F.sort_array(F.filter("_contacts", is_shown)["note"]), " / ")
        return scores.join(F.broadcast(latest), "_person", "left").select(
            *map(quoted, scores.columns),
            "_last_contact",
            F.when(notes != "", notes).alias("_contact_note"),
        )

    def account(self) -> tuple[ContactCounts, list[str]]:
        """Count the rows by what became of them, and write sentences that name some of the faulty ones."""
        is_faulty = F.col("status").isin("unknown_key", "unreadable_date", "malformed")
        faulty = F.collect_set(F.when(is_faulty, F.struct("key", "date")))
        totals = self.rows.groupBy("status").agg(F.count("*"), F.slice(F.sort_array(faulty), 1, _EXAMPLES))
        counts = dict.fromkeys(ContactCounts.__annotations__, 0)
        sentences = []
        for status, count, examples in sorted(totals.collect()):
            counts[status] = count
            more = ", and others" if count > len(examples) == _EXAMPLES else ""
            keys = ", ".join(dict.fromkeys(_quote(example.key) for example in examples))
            if status == "unknown_key":
                sentences.append(f"Not on the roster: {keys}{more}.")
            elif status == "malformed":
                sentences.append(f"Too many or too few cells, on the line for: {keys}{more}.")
            elif status == "unreadable_date":
                dates = [f"{_quote(example.date)} for {_quote(example.key)}" for example in examples]
                sentences.append(f"Not a date: {', '.join(dates)}{more}.")
        if self.date_fault:
            sentences.append(self.date_fault)
        return ContactCounts(**counts), sentences


def match_contacts(
    contacts: Contacts,
    roster: DataFrame,
    settings: Settings,
    clock: Clock,
    as_of: float,
    per: Sequence[str] = (),
) -> MatchedContacts:
    """Read each contact's date, and find its person on the `roster`. Only a missing column is refused.

    A key may differ from the roster's in case or in leading zeros, unless that would make it two people's.
    `per` names the roster's columns that choose a student's list.
    """
    table = contacts.table
    person = person_columns(roster, settings)
    has_person = person and all(find_field(table, name) for name in person)
    names = person if has_person else settings.key
    if not all(find_field(table, name) for name in names):
        choices = " or ".join(" and ".join(f"`{name}`" for name in ids) for ids in (person, names) if ids)
        raise IDiscError(
            f"The contacts must say who was contacted, in {choices}. Add it in `contacts.columns`."
        )

    def key_in(frame: DataFrame) -> Column:
        return joined_text([require_field(frame, name, "key", "the roster") for name in names])

    date = require_field(table, contacts.settings.date, "contacts.date", "the contacts")
    instant, date_fault = _read_dates(contacts, date, clock)
    note = F.lit(None)
    if contacts.settings.note:
        note = require_field(table, contacts.settings.note, "contacts.note", "the contacts").column
    typed = table.select(
        key_in(table).alias("key"),
        text_of(date).alias("date"),
        instant.cast("double").alias("instant"),
        note.cast("string").alias("note"),
        (F.col(MALFORMED).isNotNull() if MALFORMED in table.columns else F.lit(False)).alias("is_malformed"),
    ).where("is_malformed OR key != '' OR date IS NOT NULL")

    # Rows whose person is a word such as NA are different people, so that word names none of them.
    is_named = reduce(and_, (has_value(require_field(roster, name, "key", "the roster")) for name in names))
    known = roster.where(is_named).select(
        key_in(roster).alias("key"),
        person_of(roster, person, settings.key, "the roster").alias("person"),
        (F.lit(None).cast("string") if has_person else _list_of(roster, per)).alias("list"),
    )
    by_spelling = known.groupBy(loose_parts(F.col("key")).alias("spelling")).agg(
        F.collect_set(F.struct("key", "person", "list")).alias("alike")
    )
    matched = typed.withColumn("spelling", loose_parts(F.col("key"))).join(by_spelling, "spelling", "left")
    exact = "get(filter(alike, student -> student.key = key), 0)"
    only = "if(size(array_distinct(alike.person)) = 1, alike[0], NULL)"
    matched = matched.withColumn("student", F.expr(f"coalesce({exact}, {only})"))
    status = (
        F.when(F.col("is_malformed"), "malformed")
        .when(F.col("instant") >= as_of, "later")
        .when(F.col("student").isNull(), "unknown_key")
        .when(F.col("instant").isNull(), "unreadable_date")
        .otherwise("used")
    )
    rows = matched.select(
        F.col("student.person").alias("_person"),
        status.alias("status"),
        *("student.list", "instant", "note", "key", "date"),
    )
    return MatchedContacts(rows, per, date_fault)


def _list_of(students: DataFrame, per: Sequence[str]) -> Column:
    return joined_text([require_field(students, name, "--per", "the roster") for name in per])


def _read_dates(contacts: Contacts, date: Field, clock: Clock) -> tuple[Column, str | None]:
    """Read the dates as instants. Also return the message if their form, or that of some, is in doubt.

    What advisors type must not stop a night, so those dates are then unreadable, and are never guessed.
    """
    section = contacts.settings
    times, numbers = ([date], []) if clock.calendar else ([], [date])
    try:
        config: Any = infer_formats(Config(contacts=section), "contacts", contacts.table, times, numbers)
    except IDiscError as error:
        return instant_of(date, clock, section.model_copy(update={"date_order": None})), str(error)
    return instant_of(date, clock, config.contacts), None


def _quote(typed: str | None) -> str:
    """Quote the start of what someone typed, with no character that a terminal would act on."""
    text = (typed or "").replace(KEY_SEPARATOR, " ")[:_SHOWN_CHARACTERS]
    return '"' + "".join(character if character.isprintable() else " " for character in text) + '"'
