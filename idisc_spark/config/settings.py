"""What a model is fitted with and keeps: everything in a config but where the tables are."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from idisc_spark.core.penalties import Penalties
from idisc_spark.thresholds import (
    DEFAULT_MAX_UNREADABLE_SHARE,
    MAX_ATTRIBUTES,
    MAX_LEVELS,
    MAX_MODES,
    MAX_RANK,
    MAX_RESTARTS,
)

from .modes import Mode, Time, Value, parse_duration
from .spelling import normal_name

# Where the events have several sources, this column holds the `name` of each row's.
EVENTS_NAME = "events_name"
# The strptime codes that a `time_format` may use.
TIME_CODES = "YymbBdaAHIMSfpz"
# A format such as "%d/%m/%y, %H:%M". The groups are its first code, its separator, the year's code, and the
# rest.
NUMERIC_DATE_FORMAT = r"^%([dm])([-/.])%[dm][-/.]%([Yy])(.*)$"


def column_names(names: str | Sequence[str]) -> list[str]:
    """Read an argument such as `per`, which is one column's name or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def _as_list(value: Any) -> Any:
    """Wrap a single value in a list, so that a config can say `key = "id"` for `key = ["id"]`."""
    return value if isinstance(value, list | tuple) else [value]


def _checked_duration(length: str | float) -> str | float:
    parse_duration(length)  # Raises if it is no length of time.
    return length


Duration = Annotated[str | float, AfterValidator(_checked_duration)]
Columns = Annotated[list[str], BeforeValidator(_as_list)]
Values = Annotated[list[Value], BeforeValidator(_as_list)]
DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal[".", ","]
Penalty = Annotated[float, Field(ge=0)]
Ranks = Annotated[list[Annotated[int, Field(ge=1, le=MAX_RANK)]], Field(min_length=1, max_length=MAX_LEVELS)]


class Section(BaseModel):
    """A part of the config. It is immutable, refuses unknown keys, and never quotes a value in an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class TableSettings(Section):
    """How a table writes its times and numbers as text."""

    date_order: DateOrder | None = None
    time_format: str | None = None
    language: Annotated[list[str], BeforeValidator(_as_list)] = []
    """The languages of month names, as codes such as "fr": those that the user set or that values fit."""
    seen_formats: dict[str, Annotated[str, Field(pattern=NUMERIC_DATE_FORMAT)]] = {}
    """For each column with a day and a month as numbers, the format that its values proved."""
    decimal_marks: dict[str, DecimalMark] = {}
    """For each column of numbers, the mark that the user set or that its values proved."""

    @property
    def order(self) -> DateOrder | None:
        """The order of day and month: `date_order` if it is set, or else that of `seen_formats`, if any."""
        if self.date_order:
            return self.date_order
        if not self.seen_formats:
            return None
        # All the columns of a table have the same order.
        first_format = next(iter(self.seen_formats.values()))
        return "day-first" if first_format.startswith("%d") else "month-first"

    @field_validator("language")
    @classmethod
    def _check_language(cls, languages: list[str]) -> list[str]:
        codes = [language.replace("-", "_") for language in languages]
        for code in codes:
            from babel import localedata  # Most configs name none, and need not wait for it.

            if code not in localedata.locale_identifiers():
                raise ValueError(f'"{code}" is not the code of a language, such as "fr" or "pt_BR"')
        return codes

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, time_format: str | None) -> str | None:
        if time_format is None:
            return None
        codes = set(re.findall("%(.?)", time_format))
        if unknown := codes - set(TIME_CODES):
            raise ValueError(f"%{min(unknown)} is not one of its codes, %{' %'.join(TIME_CODES)}")
        has_year = codes & {"Y", "y"}
        has_month = codes & {"m", "b", "B"}
        if not (has_year and has_month and "d" in codes):
            raise ValueError('it needs a year, a month and a day, as in "%d.%m.%Y %H:%M"')
        return time_format


class EventSettings(TableSettings):
    """The keys of [events] that say how to read and check the log. docs/config.md describes each."""

    name: Annotated[str, Field(pattern=r"\S")] | None = None
    """What one of several sources is called, in messages and in the events' column EVENTS_NAME."""
    weight: str | None = None
    max_lag: Duration | None = None
    max_unreadable: Annotated[float, Field(ge=0, le=1)] = DEFAULT_MAX_UNREADABLE_SHARE


class StudentSettings(TableSettings):
    """The keys of [students] that say what the roster's columns mean. docs/config.md describes each."""

    label: str | None = None
    positive: Values = []
    negative: Values = []
    cohort: Columns = []
    person: Columns = []
    entry: str | None = None
    exit: str | None = None
    keep: Columns = []
    attributes: Annotated[Columns, Field(max_length=MAX_ATTRIBUTES)] = []
    eligible: str | None = None


class ModelSettings(Section):
    """The keys of [model], which say how the patterns are found. docs/config.md describes each."""

    method: Literal["idisc", "discriminant-ntf", "hierarchical-ntf", "ntf"] = "idisc"
    ranks: Ranks | Literal["auto"] = [4, 2]
    transform: Literal["log1p", "none", "binary"] = "log1p"
    normalize: bool = True
    classmates: bool = True
    embedding: Literal["projection", "nnls"] = "projection"
    restarts: Annotated[int, Field(ge=1, le=MAX_RESTARTS)] = 8
    seed: Annotated[int, Field(ge=0)] = 0
    alpha: Penalty = Penalties.alpha
    beta: Penalty = Penalties.beta
    gamma: Penalty = Penalties.gamma
    delta: Penalty = Penalties.delta

    @field_validator("method", mode="before")
    @classmethod
    def _check_method_can_be_saved(cls, method: Any) -> Any:
        if method in ("nmf", "nmf-unfolded"):
            raise ValueError(f"`{method}` serves `idisc compare` only, and cannot be fitted and saved")
        return method


class Display(Section):
    """Names for people to read. They change nothing that is learned."""

    title: str | None = None
    positive: str | None = None
    negative: str | None = None
    values: dict[str, str] = {}
    """A plain name for a mode's value."""
    student: str | None = None
    event: str | None = None
    cohort: str | None = None
    """The institution's nouns for these three, in the singular, such as "assessment" and "module"."""
    name: str | None = None
    """The roster's column that holds a person's name."""
    columns: dict[str, str] = {}
    """A plain name for a column of the roster."""


class Settings(Section):
    """All of a config except the tables' sources. A saved model keeps these."""

    key: Columns = []
    timezone: str = "UTC"
    events: EventSettings = EventSettings()
    sources: Sequence[EventSettings] = []
    """The config's [[events]], which have names. If there are any, `events` is not used."""
    students: StudentSettings = StudentSettings()
    modes: Annotated[list[Mode], Field(max_length=MAX_MODES)] = []
    model: ModelSettings = ModelSettings()
    display: Display = Display()

    @property
    def time(self) -> Time | None:
        """The mode of kind `time`, if there is one."""
        return next((mode for mode in self.modes if isinstance(mode, Time)), None)

    @property
    def is_weighted(self) -> bool:
        """Whether a row of the log can stand for several events."""
        return any(source.weight for source in self.event_sources)

    @property
    def event_sources(self) -> Sequence[EventSettings]:
        """Each source of events: [events], or all the [[events]]."""
        return self.sources or [self.events]

    def changed(self, section: str, **values: Any) -> Self:
        """Return a copy in which one section, such as "events", has these values. They are not validated."""
        new_section = getattr(self, section).model_copy(update=values)
        return self.model_copy(update={section: new_section})

    def with_time(self, time: Time) -> Self:
        """Return a copy that has `time` in the place of its time mode. It is not validated."""
        modes = [time if isinstance(mode, Time) else mode for mode in self.modes]
        return self.model_copy(update={"modes": modes})

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'"{zone}" is not a time zone; use a name such as "Europe/London"') from None
        return zone

    @model_validator(mode="before")
    @classmethod
    def _take_named_events_as_sources(cls, tree: Any) -> Any:
        """Move [[events]] to `sources`. One section with no name, however it is written, stays `events`."""
        if not isinstance(tree, dict) or "events" not in tree:
            return tree
        sections = _as_list(tree["events"])
        is_named = [isinstance(section, dict) and section.get("name") is not None for section in sections]
        if is_named == [False]:
            return tree | {"events": sections[0]}
        if not (sections and all(is_named)):
            raise ValueError('each [[events]] needs a `name`, such as "clicks"')
        return tree | {"events": {}, "sources": list(sections)}

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        """Refuse two sources of one name."""
        names = [normal_name(str(source.name)) for source in self.sources]
        repeated = [name for name in names if names.count(name) > 1]
        if repeated:
            raise ValueError(f"two [[events]] are called `{repeated[0]}`; give one another `name`")
        return self

    @model_validator(mode="after")
    def _check_modes(self) -> Self:
        """Refuse two time modes, two modes of one name, and an `entry` or `exit` with no time mode."""
        if sum(isinstance(mode, Time) for mode in self.modes) > 1:
            raise ValueError("at most one mode can be of kind `time`")
        titles = [mode.title for mode in self.modes]
        repeated = [title for title in titles if titles.count(title) > 1]
        if repeated:
            raise ValueError(f"two modes are called `{repeated[0]}`; give one another `name`")
        if self.modes and not self.time and (self.students.entry or self.students.exit):
            raise ValueError("`students.entry` and `students.exit` need a mode of kind `time`")
        return self

    @model_validator(mode="after")
    def _check_window_hides_the_outcome(self) -> Self:
        """Refuse the label or the exit date as a bound of a student's window, as that leaks the outcome."""
        if self.time is None:
            return self
        named = (self.time.origin, self.time.end, self.students.entry)
        bounds = [normal_name(name) for name in named if isinstance(name, str)]
        for outcome in (self.students.exit, self.students.label):
            if outcome and normal_name(outcome) in bounds:
                raise ValueError(
                    f"`{outcome}` tells the outcome, so it cannot also be the `origin`, `end` or `entry`"
                )
        return self

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        """Refuse as an attribute, which the head predicts from, a column that is the outcome or an id."""
        students = self.students
        attributes = {normal_name(name) for name in students.attributes}
        key_without_cohort = set(self.key) - set(students.cohort)
        barred_columns: dict[str, list[str | None]] = {
            "the outcome": [students.label, students.exit],
            "an id": [*students.person, *key_without_cohort],
        }
        for meaning, names in barred_columns.items():
            clashes = attributes & {normal_name(name) for name in names if name}
            if clashes:
                raise ValueError(
                    f"`{min(clashes)}` is {meaning}, so it cannot be one of `students.attributes`"
                )
        return self
