"""How many students a list holds: a number, or a share of the students who could be on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from idisc_spark.errors import IDiscError

MILLION = 1_000_000
_PERCENTAGE = re.compile(r"(\d+(?:\.\d{1,4})?|\.\d{1,4}) ?%")


@dataclass(frozen=True)
class Quota:
    """The length of a list, as a number of students or as a share. One field is set, and the other is 0."""

    students: int = 0
    millionths: int = 0
    """The share as a whole number, because in floating point 7% of 100 students would round up to 8."""

    @classmethod
    def of(cls, top: int | str) -> Self:
        """Read `--top`, which is a number such as 20 or a share such as "5%"."""
        text = str(top).strip()
        if text.isdecimal() and int(text) > 0:
            return cls(students=int(text))
        if 0 < millionths_of(text) <= MILLION:
            return cls(millionths=millionths_of(text))
        raise IDiscError(
            f"--top is {top}; it must be 1 or more students, such as 20, or a share of them, such as 5%."
        )

    @property
    def top(self) -> int | str:
        """The quota as a user would write it."""
        return self.students or f"{self.millionths * 100 / MILLION:g}%"


def millionths_of(text: str) -> int:
    """Read a percentage such as "2.5%" as a whole number of millionths. Any other text gives 0."""
    percentage = _PERCENTAGE.fullmatch(text.strip())
    return int(Decimal(percentage[1]) * MILLION / 100) if percentage else 0


def quota_for(top: int | str | None, per: Sequence[str]) -> Quota | None:
    """Read `--top`, or return None if it is not given. Refuses `--per` without it."""
    if per and top is None:
        raise IDiscError("--per needs --top, the number of students to flag for each.")
    return None if top is None else Quota.of(top)
