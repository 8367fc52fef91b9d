"""Which columns are the label, the time and the modes. A name suggests, and the values decide."""

import re

import pandas as pd

from .keys import COURSE_WORDS, Key
from .profile import Profile, joined_values, named_like

# A column with more values than this is not offered as the label.
MAX_LABELS = 12
_MIN_STUDENTS_PER_COHORT = 5
_MAX_CATEGORY_VALUES = 500

_NAME_OF_AN_ID = (
    r"\w*(?:user|student|course|context|object|instance|session|enrol+ment)id\b|id\b|uuid|guid|key\b"
)
_NEVER_A_MODE = (
    r"fold|split|ip\b|e?mail|meta\b|(?:full|first|last) ?name|agent|host|student|learner|user|actor|enrol"
)
# An address on the web or for mail, a hash, or text with a long number in it.
_VALUE_LIKE_AN_ID = r".*(?:@|\d+\.\d+\.\d+|\w*:\w*:\w*:|[0-9a-f]{8}|\d{3})"
_BAD_OUTCOME = (
    r"drop|fail|withdr|churn|quit|left\b|(?:at )?risk|incomplete|unsucc|(?:not|non) ?(?:pass|compl|fini)"
)
_GOOD_OUTCOME = r"pass|complet|certif|distinction|merit|finish|graduat|succe|retain"
_OUTCOME = "label|outcome|result|target"
_YES = {"1", "1.0", "true", "yes", "y"}
_NO = {"0", "0.0", "false", "no", "n"}


def label_candidates(roster: list[Profile]) -> list[Profile]:
    """List the roster's columns that could be the label, as they have a few values and are not times."""
    return [column for column in roster if 2 <= column.distinct_count <= MAX_LABELS and column.kind != "time"]


def guess_label(roster: list[Profile]) -> Profile | None:
    """Pick a column whose values tell a bad outcome from a good one, or else one named like the outcome."""
    candidates = named_like(label_candidates(roster), _BAD_OUTCOME, _OUTCOME, _GOOD_OUTCOME, "status", "")
    for column in candidates:
        bad_values, good_values = guess_classes(column)
        if bad_values and good_values:
            return column
    return _first(named_like(candidates, rf"(?:{_OUTCOME})$|drop"))


def guess_classes(label: Profile) -> tuple[list[str], list[str]]:
    """Return the label's values that mean a bad outcome (the positive class), and those that mean a good one.

    For a column of yes and no, its name says which is which. Otherwise the values' words do.
    """
    values = sorted(label.counts.index)
    yes_values = [value for value in values if value.lower() in _YES]
    no_values = [value for value in values if value.lower() in _NO]
    if yes_values and no_values:
        if label.is_named(_BAD_OUTCOME):
            return yes_values, no_values
        if label.is_named(_GOOD_OUTCOME):
            return no_values, yes_values

    words = {value: re.sub(r"[\W_]+", " ", value.lower()) for value in values}
    bad_values = [value for value in values if re.search(rf"\b(?:{_BAD_OUTCOME})", words[value])]
    other_values = [value for value in values if value not in bad_values]
    # Beside "dropped" or "withdrawn", the only other value is the good outcome whatever it is called.
    if len(other_values) == 1 and any(re.search("drop|withdr", words[value]) for value in bad_values):
        return bad_values, other_values
    return bad_values, [value for value in other_values if re.match(_GOOD_OUTCOME, words[value])]


def guess_cohort(roster: list[Profile]) -> list[Profile]:
    """Pick up to two roster columns that are named like a course or term, and that put students in groups."""
    cohort_columns = []
    for column in named_like(roster, COURSE_WORDS):
        is_a_result = column.is_named(f"grade|score|mark|status|{_OUTCOME}")
        makes_groups = 1 < column.distinct_count <= column.filled_count / _MIN_STUDENTS_PER_COHORT
        if makes_groups and not is_a_result and column.kind != "time":
            cohort_columns.append(column)
    return cohort_columns[:2]


def guess_time(events: list[Profile]) -> Profile | None:
    """Pick the events' time: an instant, or a count of days or weeks, or else a time in some unknown form."""
    instants = [column for column in events if column.kind == "time" and not column.is_named("meta")]
    instants.sort(key=lambda column: column.filled_count, reverse=True)
    numbers = [column for column in events if column.kind == "number"]
    with_several_numbers = [column for column in events if column.mostly_matches(r"\D*\d+\D+\d")]
    return _first(
        named_like(instants, r"time(?:stamp|created)?$", "time", "")
        + named_like(numbers, "day|date|week")
        + named_like(with_several_numbers, r"(?:time|date)(?:stamp)?$")
    )


def origin_candidates(roster: list[Profile]) -> list[Profile]:
    """List the roster's times that may be the day on which a course starts, the likeliest first."""
    instants = [column for column in roster if column.kind == "time"]
    return named_like(instants, r"(?:course|term) ?start", r"start|begin|from\b", "enrol|regist")


def guess_end(roster: list[Profile], course_columns: list[Profile]) -> Profile | None:
    """Pick the roster's column for a course's last day. `course_columns` together identify the course.

    All the students of a course must share it, as a student's personal last day would tell the outcome.
    """
    instants = [column for column in roster if column.kind == "time" and column.has_no_blanks]
    for column in named_like(instants, r"end|to$|finish"):
        if _share_determined_by(column, joined_values(course_columns)) == 1:
            return column
    return None


def guess_weight(events: list[Profile]) -> Profile | None:
    """Pick a column of whole numbers that is named like a count, such as of clicks, if there is one."""
    whole_numbers = [
        column for column in events if column.has_no_blanks and column.mostly_matches(r"\d+(?:\.0)?$")
    ]
    return _first(named_like(whole_numbers, r"(?:count|clicks?|weight|hits|views)$"))


def mode_candidates(events: list[Profile], key: Key) -> list[Profile]:
    """List the columns that would make category modes, the likeliest first, and then those for bins.

    A column is left out if it describes the student and not the event, or repeats one of the first two.
    """
    usable = [column for column in events if _could_be_a_mode(column)]
    key_values = {value for pair in key.pairs for column in pair for value in column.values.dropna()}
    categories = [column for column in usable if _looks_like_a_category(column, key_values)]
    numbers = [column for column in usable if column.kind == "number"]

    category_names = [r"event(?: ?(?:type|name))?$|verb", "action|activity|type|component"]
    # Any name will do only with a sound key. Without one, a column of people looks like one of actions.
    if key.is_sound:
        category_names.append("")
    ranked = named_like(categories, *category_names) + named_like(
        numbers, "score|grade|mark|duration|minutes"
    )

    students = joined_values(pair.events for pair in key.pairs) if key.pairs else None
    chosen: list[Profile] = []
    for column in ranked:
        if students is not None and _describes_the_student(column, students):
            continue
        if not any(_is_redundant(column, earlier) for earlier in chosen[:2]):
            chosen.append(column)
    return chosen


def _could_be_a_mode(column: Profile) -> bool:
    """Whether a column varies, is filled in a tenth of the rows, and has no barred name, such as an id's."""
    is_often_filled = column.filled_count >= len(column.texts) / 10
    has_a_barred_name = column.is_named(f"{_NEVER_A_MODE}|{COURSE_WORDS}")
    is_an_id = column.is_named(_NAME_OF_AN_ID) and not column.is_named("verb")  # xAPI's action is `verb.id`.
    return column.distinct_count > 1 and is_often_filled and not has_a_barred_name and not is_an_id


def _looks_like_a_category(column: Profile, key_values: set[str]) -> bool:
    """Whether a column is text whose values repeat, and are neither ids nor the students' `key_values`."""
    if column.kind != "text" or column.distinct_count > min(_MAX_CATEGORY_VALUES, column.filled_count / 2):
        return False
    names_students = column.values.isin(key_values).mean() >= 0.05
    holds_ids = column.mostly_matches(_VALUE_LIKE_AN_ID) and not column.is_named("verb")
    return not names_students and not holds_ids


def _describes_the_student(column: Profile, students: pd.Series) -> bool:
    """Whether a column is nearly always constant over a student's events. `students` is each row's key."""
    has_enough_repeats = students.duplicated().mean() > 0.2
    return has_enough_repeats and _share_determined_by(column, students) > 0.9


def _is_redundant(column: Profile, other: Profile) -> bool:
    """Whether either column's value nearly always follows from the other's."""
    return max(_share_determined_by(column, other.values), _share_determined_by(other, column.values)) > 0.99


def _share_determined_by(column: Profile, groups: pd.Series) -> float:
    """Measure how far a row's value in `groups` determines its value in `column`, from 0 to 1.

    This is the share of the rows whose group has just one value of `column`. Groups of one row are left out.
    """
    values_by_group = column.values.groupby(groups)
    group_sizes = values_by_group.count()
    has_several_rows = group_sizes > 1
    has_one_value = values_by_group.nunique() == 1
    determined_rows = group_sizes[has_several_rows & has_one_value].sum()
    return determined_rows / max(group_sizes[has_several_rows].sum(), 1)


def _first(columns: list[Profile]) -> Profile | None:
    return columns[0] if columns else None
