"""Which settings can differ from those that a model was fitted with."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from idisc_spark.errors import IDiscError

from .file import Config, validated
from .modes import Time, parse_duration
from .settings import Display, EventSettings, Settings, TableSettings
from .spelling import normal_name

# These describe tonight's tables, or how to show the results, and not what was learned.
ADJUSTABLE = {
    "events": ("weight", "max_lag", "max_unreadable", *TableSettings.model_fields),
    "students": (
        *("label", "positive", "negative", "cohort", "person", "entry", "exit", "keep", "eligible"),
        *TableSettings.model_fields,
    ),
    "display": tuple(Display.model_fields),
}


class _Difference(NamedTuple):
    """A setting whose value in the config is not the one that the model was fitted with."""

    setting: str
    configured: Any
    fitted: Any


def with_sections(fitted: Settings, sections: Mapping[str, Mapping[str, Any]]) -> Settings:
    """Return a model's settings with some keys replaced, such as {"events": {"weight": "n"}}, and validated.

    Raises IDiscError if that takes the cohort from a model that compares students with their classmates.
    """
    tree = fitted.model_dump()
    for section, values in sections.items():
        tree[section] |= values
    tree["sources"] = [source | dict(sections.get("events", {})) for source in tree["sources"]]
    settings = validated(Settings, tree)
    if fitted.model.classmates and fitted.students.cohort and not settings.students.cohort:
        raise IDiscError("This model judges students beside their classmates, so it needs `students.cohort`.")
    return settings


def adjusted_by(fitted: Settings, config: Config) -> Settings:
    """Return a model's settings with the config's `ADJUSTABLE` keys and its courses' dates."""
    configured = config.model_dump(exclude_unset=True)
    adjustments = {}
    for section, adjustable_keys in ADJUSTABLE.items():
        values = configured.get(section, {})
        adjustments[section] = {key: value for key, value in values.items() if key in adjustable_keys}
    settings = with_sections(fitted, adjustments)
    if config.sources:
        settings = _with_sources(settings, config)
    return _with_course_dates(settings, config.time) if config.time else settings


def settings_for_tonight(fitted: Settings, config: Config) -> Settings:
    """Return the settings with which to run a fitted model under tonight's config.

    The config may change the `ADJUSTABLE` keys and the courses' dates. Any other setting that it gives must
    agree with the fit's, or IDiscError is raised.
    """
    configured = config.model_dump(exclude_unset=True)
    configured.pop("sources", None)  # `adjusted_by` has matched them by name.
    settings = adjusted_by(fitted, config)
    difference = next(_differences(configured, settings.model_dump(), ""), None)
    if difference is not None:
        raise IDiscError(
            f"The config has `{difference.setting}` = {difference.configured!r}, "
            f"but the model was fitted with {difference.fitted!r}. "
            "That is part of what it learned: give the same value here, or fit again."
        )
    return settings


def _with_sources(settings: Settings, config: Config) -> Settings:
    """Adjust each source in a model's `settings` by the config's source of the same name.

    The model's order is kept, as it knows each source's norms by position. A model that was fitted on one
    table takes any sources. Otherwise the names must be the same, or IDiscError is raised.
    """
    keys = {"name", *ADJUSTABLE["events"]}
    tonight = {source.name: source.model_dump(include=keys, exclude_unset=True) for source in config.sources}
    fitted = {source.name: source for source in settings.sources} or dict.fromkeys(tonight, EventSettings())
    if fitted.keys() != tonight.keys():
        raise IDiscError(
            f"The config's [[events]] are {', '.join(map(str, tonight))}, but the model was fitted with "
            f"{', '.join(map(str, fitted))}. Give the same sources, or fit again."
        )
    sources = [source.model_copy(update=tonight[name]) for name, source in fitted.items()]
    return settings.model_copy(update={"sources": sources})


def _with_course_dates(settings: Settings, configured: Time) -> Settings:
    """Give the time mode of `settings` the `origin` and `end` of tonight's, as dates are not learned.

    A model that cuts each course into equal parts keeps its `end`, which there defines the periods.
    """
    fitted = settings.time
    if fitted is None:
        return settings
    end = configured.end if fitted.step and configured.end else fitted.end
    time_mode = replace(fitted, origin=configured.origin, end=end)
    return validated(Settings, settings.with_time(time_mode).model_dump())


def _differences(configured: Any, fitted: Any, setting: str) -> Iterator[_Difference]:
    """Compare two dumps of the settings at and under `setting`, which is empty for the top level.

    A key that only one of them has, such as a source's `path`, is passed over. So is a mode's `name`.
    """
    if isinstance(configured, dict):
        shared_keys = configured.keys() & fitted.keys()
        for key in sorted(shared_keys - {"name"}):
            yield from _differences(configured[key], fitted[key], f"{setting}.{key}" if setting else key)
    elif setting == "modes" and len(configured) == len(fitted):
        for index in range(len(fitted)):
            yield from _differences(configured[index], fitted[index], f"modes.{index}")
    elif setting == "modes":
        yield _Difference(setting, f"{len(configured)} modes", f"{len(fitted)} modes")
    elif setting.endswith(".lead") and configured is None:
        return  # The model's applies. One of format 1 or 2 has none, and its config cannot have said so.
    elif _comparable(configured, setting) != _comparable(fitted, setting):
        yield _Difference(setting, configured, fitted)


def _comparable(value: Any, setting: str) -> Any:
    """Normalize a setting's value, to make equivalents equal: "1w" and "7d", or "User ID" and "user_id"."""
    if isinstance(value, list):
        return [_comparable(item, setting) for item in value]
    if setting.endswith((".step", ".lead")) and value is not None:
        length = parse_duration(value, may_be_zero=True)
        has_a_unit = isinstance(value, str)  # "1m" is not the number 60.
        return length and (has_a_unit, length)
    return normal_name(str(value)) if isinstance(value, str | date) else value
