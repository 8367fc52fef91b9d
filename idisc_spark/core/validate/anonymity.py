"""Keeping a few people's outcomes out of a file, where leaving out their own figures is not enough.

A total less the groups that are shown gives the rest. So the rest must be nobody, or enough people.
"""

from collections.abc import Mapping

import numpy as np

from idisc_spark.thresholds import FEWEST_PEOPLE

INCLUDES_OTHERS = "includes_others"
"""The key that marks a group whose figures also count a few people from groups that are too small to show."""


def is_few(people: float) -> bool:
    """Tell whether figures of this many people would give their outcomes away. Those of nobody do not."""
    return 0 < people < FEWEST_PEOPLE


def host_of_the_few(shown_sizes: Mapping[str, int], people_left_out: int) -> str | None:
    """Name the group in which to count the people whose own groups are not shown, if they are only a few.

    It is the largest of those shown, since they change its figures least.
    """
    if not is_few(people_left_out):
        return None
    return min(shown_sizes, key=lambda name: (-shown_sizes[name], name), default=None)


def members_of_shown_groups(people: Mapping[str, int]) -> dict[str, list[str]]:
    """List the groups to count under each name that may be shown, given each group's number of `people`.

    A list is just that group, but for the `host_of_the_few`, which is followed by theirs.
    """
    shown = {name: count for name, count in sorted(people.items()) if count >= FEWEST_PEOPLE}
    small = [name for name in people if name not in shown]
    host = host_of_the_few(shown, sum(people[name] for name in small))
    return {name: [name, *small] if name == host else [name] for name in shown}


def groups_with_hidden_lists(listed: Mapping[str, int], listed_in_all: int) -> set[str]:
    """Name the groups for which the outcomes of the listed may not be given.

    `listed` counts the listed people of each shown group. Those with a few are hidden. If the others would
    then give a few away by subtraction, so is the one with the next fewest.
    """
    enough = {name: count for name, count in listed.items() if count >= FEWEST_PEOPLE}
    hidden = {name for name, count in listed.items() if is_few(count)}
    if enough and is_few(listed_in_all - sum(enough.values())):
        hidden.add(min(enough, key=lambda name: (enough[name], name)))
    return hidden


def last_people(groups: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Pick the last row of each group's last `FEWEST_PEOPLE` different people, and return the rows' numbers.

    Both arguments are (students,), and groups are numbered from 0. This needs no sort, as counting all would.
    """
    rows = np.arange(len(groups))
    picked = []
    for _ in range(FEWEST_PEOPLE):
        last_row = np.full(groups.max(initial=0) + 1, -1)
        last_row[groups[rows]] = rows
        picked.append(last_row[last_row >= 0])
        rows = rows[people[rows] != people[last_row[groups[rows]]]]
    return np.concatenate(picked)
