"""The share of people who are kept off the lists, so that a term can show whether the lists helped."""

from dataclasses import dataclass

from idisc_spark.errors import IDiscError

from .quota import MILLION, Quota, millionths_of


@dataclass(frozen=True)
class Control:
    """A control group: those whose seeded hash, from 0 to a million, is under `millionths`."""

    millionths: int
    seed: int

    @property
    def share(self) -> float:
        return self.millionths / MILLION


def control_for(share: str | None, seed: int, quota: Quota | None) -> Control | None:
    """Read `--control`, such as "20%", and its seed. Returns None if it is not given."""
    if share is None:
        if seed:
            raise IDiscError("--control-seed needs --control, the share of people to keep off the lists.")
        return None
    if quota is None:
        raise IDiscError("--control needs --top, as it keeps people off the lists.")
    millionths = millionths_of(str(share))
    if not 0 < millionths < MILLION:
        raise IDiscError(f"--control is {share}; it must be a share above 0% and below 100%, such as 20%.")
    return Control(millionths, seed)
