"""The [[modes]] of a draft: the time mode first, and then categories or bins."""

from typing import Any

from pyspark.sql import DataFrame

from idisc_spark.config.clock import Clock
from idisc_spark.config.settings import Settings
from idisc_spark.errors import IDiscError
from idisc_spark.spark.columns.forms import infer_formats
from idisc_spark.spark.columns.values import require_field

from . import guesses
from .keys import Key
from .page import Page, to_toml
from .profile import Profile, Sample
from .window import measure_window

# An origin whose window holds a smaller share of the events is probably the wrong column. The next is tried,
# and if none does better the draft gets a TODO.
MIN_WINDOW_EVENT_SHARE = 0.5
MAX_GUESSED_MODES = 2


def write_time_mode(
    page: Page, time: Profile, frames: dict[str, DataFrame], samples: dict[str, Sample], settings: Settings
) -> None:
    """Add to `page` a time mode on the events' column `time`, and the order of any day and month.

    Its origin is the first likely column of the roster whose window holds most of the events, or else the
    log's first day. `frames` and `samples` have the two tables, under "events" and "students".
    """
    clock = Clock(settings.timezone, calendar=time.kind != "number")
    can_use_roster = clock.calendar and settings.key
    roster_bounds = _bounds_to_try(samples["students"].columns) if can_use_roster else []
    sampled_events = frames["events"].sample(fraction=samples["events"].fraction, seed=0)
    for bounds in [*roster_bounds, {}]:
        event_dates = [time.name] if clock.calendar else []
        settings = _settle_dates(page, settings, "events", frames["events"], event_dates)
        settings = _settle_dates(page, settings, "students", frames["students"], list(bounds.values()))
        window = measure_window(sampled_events, frames["students"], settings, clock, time.name, bounds)
        if window.event_share >= MIN_WINDOW_EVENT_SHARE:
            break

    _add_mode(page, "time", time, **window.settings)
    page.comments["modes.0.periods"] = f"holds {window.event_share:.0%} of the students' events"
    if clock.calendar and not bounds:
        page.comments["modes.0.origin"] = "the log's first day; better, a roster column of courses' starts"
    if window.event_share < MIN_WINDOW_EVENT_SHARE and not page.to_do:
        page.faults.append("Most events are outside the time mode's window. Check its `origin`.")


def write_other_modes(page: Page, columns: list[Profile], key: Key, time: Profile | None) -> None:
    """Add to `page` a category or bins mode for the likeliest of these columns of the events.

    A model needs two modes. If there is only one, the weekday of `time` is added, or else a TODO.
    """
    modes = page.tree["modes"]
    candidates = guesses.mode_candidates(columns, key)
    for column in candidates[:MAX_GUESSED_MODES]:
        if column.kind == "text":
            _add_mode(page, "category", column)
        else:
            _add_mode(page, "bins", column, quantiles=4)
    if unused := candidates[MAX_GUESSED_MODES:]:
        page.comments[f"modes.{len(modes) - 1}.kind"] = f"other columns for modes: {names_as_toml(unused)}"
    if len(modes) == 1 and time and time.kind != "number":
        _add_mode(page, "cycle", time, unit="weekday", name="weekday")
        page.comments["modes.1.kind"] = f"no column looks like a category; there are {names_as_toml(columns)}"
    if len(modes) < 2:
        page.faults.append(
            f"A model needs two [[modes]]. Make more from the events' columns, {names_as_toml(columns)}, "
            "or from those of another table that you add as [[events.lookup]]."
        )


def names_as_toml(columns: list[Profile]) -> str:
    """Write the columns' names as a TOML list, for a comment to offer."""
    return to_toml([column.name for column in columns])


def _bounds_to_try(roster: list[Profile]) -> list[dict[str, str]]:
    """List the roster's columns that may be the time mode's "origin", each with its "end" if it has one."""
    choices = []
    for origin in guesses.origin_candidates(roster):
        bounds = {"origin": origin.name}
        if end := guesses.guess_end(roster, [origin, *guesses.guess_cohort(roster)]):
            bounds["end"] = end.name
        choices.append(bounds)
    return choices


def _settle_dates(
    page: Page, settings: Settings, role: str, frame: DataFrame, columns: list[str]
) -> Settings:
    """Return `settings` with the formats of these date columns of one table, and write their order on `page`.

    If a format cannot be told, its setting is marked TODO, and the draft goes on as if dates were day-first.
    """
    fields = [require_field(frame, name, "time", role) for name in columns]
    try:
        settings = infer_formats(settings, role, frame, fields, [])
    except IDiscError as error:
        key = "date_order" if "date_order" in str(error) else "time_format"
        page.ask(f"{role}.{key}", "", str(error))
        return settings.changed(role, date_order="day-first")
    if order := getattr(settings, role).order:
        page.guess(f"{role}.date_order", order)
    return settings


def _add_mode(page: Page, kind: str, column: Profile, **mode_settings: Any) -> None:
    """Append a mode that reads `column`, with a comment that shows the column's commonest values."""
    modes = page.tree["modes"]
    if column.is_nested:
        source = {"name": column.name, "expr": column.sql}
        commented_key = "expr"
    else:
        source = {"column": column.name}
        commented_key = "column"
    examples = ", ".join(to_toml(text[:60]) for text in column.counts.index[:3])
    page.comments[f"modes.{len(modes)}.{commented_key}"] = f"such as {examples}"
    modes.append({"kind": kind, **source, **mode_settings})
