"""Drafts that are made from pandas tables with no Spark, and the ways in which a user answers them."""

import re
import tomllib

import pandas as pd

from idisc_spark.cli.init import draft
from idisc_spark.cli.init.candidates import Draft
from idisc_spark.cli.init.profile import Profile, Sample, Term
from idisc_spark.config.clock import Clock
from idisc_spark.config.file import Config, validated


def questions(text):
    """The key of each open question, or "note" for one that is no setting."""
    found = re.findall(r"^# TODO (?:(\S+) = |# Do without `(\w+)`|# )", text, re.MULTILINE)
    return [suggested or offered or "note" for suggested, offered in found]


def accepted(text):
    """The draft with each question answered as it suggests."""
    return text.replace("\n# TODO ", "\n")


def answered(text):
    return validated(Config, tomllib.loads(accepted(text)))


def line_of(text, key):
    [line] = re.findall(rf"^(?:# TODO )?{key} = .*", text, re.MULTILINE)
    return line


def renamed(events, roster):
    """Both tables with their columns called c1, c2 and so on, and the roster's old names by its new ones."""
    names = [[f"c{number + 1}" for number in range(table.shape[1])] for table in (events, roster)]
    old_names = dict(zip(names[1], roster.columns, strict=True))
    return events.set_axis(names[0], axis=1), roster.set_axis(names[1], axis=1), old_names


def _sample(table):
    texts = table.reset_index(drop=True).convert_dtypes().astype("string").astype(object)
    texts = texts.where(texts.notna(), None)
    return Sample([Profile(name, f"`{name}`", texts[name]) for name in texts if texts[name].notna().any()])


def draft_without_spark(events, roster):
    """What `init` prints before its trial fit, for tables whose times are ISO or numbers."""
    samples = {"events": _sample(events), "students": _sample(roster)}

    def sample_term(key, time):
        calendar = time.is_time

        def days(column):
            if not calendar:
                return column.numbers.astype(float) // 1
            instants = pd.to_datetime(column.texts, utc=True, format="ISO8601", errors="coerce")
            return (instants - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1) // 1

        students = samples["students"]
        dated = [c for c in students.columns if c.is_number != calendar and c.may_be_time == calendar]
        dated = [c for c in dated if all(c is not pair.roster for pair in key)]
        log = pd.DataFrame({"key": samples["events"].groups(p.events.name for p in key), "day": days(time)})
        active_days = log.drop_duplicates().set_index("key").day
        keys = students.groups(pair.roster.name for pair in key)
        return Term.of(students, {c: days(c) for c in dated}, active_days, keys, Clock("UTC", calendar))

    page = Draft()
    draft.weigh(page, samples, sample_term)
    return str(page)
