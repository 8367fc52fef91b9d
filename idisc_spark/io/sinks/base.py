"""What every place for scores does, and what it refuses.

Runs for one night take no lock, which a killed run would never give back. Each run has a mark, the
scratch space that it writes from. Before it replaces the night it removes the marks of its rivals, and
only then looks at whom it would drop. So a rival has either finished, and is seen, or cannot finish.
"""

import os
import re
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, NamedTuple
from zlib import crc32

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.records.run import Run
from idisc_spark.spark.columns.expressions import quoted
from idisc_spark.spark.executor.pass_counts import PASS_COUNTS

# Every release has written these, and has put the key before them.
_SCORE_COLUMNS = {"embedding", "status", "probability", "model_id"}
# Releases up to 0.2.0 left out the machine and the process.
_MARK = re.compile(r"(?P<began>\d{19})_(?P<night>.+?)(?:_on_(?P<machine>[0-9a-f]{8})_(?P<process>\d+))?")
# Longer than a run takes, and shorter than the time from one night's run to the next.
_ABANDONED_AFTER_SECONDS = 12 * 3_600


class Staged(NamedTuple):
    """A night's scores as read back from the scratch space, and what the pass that made them counted."""

    rows: DataFrame
    """One for each student."""
    pass_counts: list[str]
    """Each task's `PassCounts`, as JSON."""


class Sink(ABC):
    """A place where each night's scores are stored, and replaced as a whole.

    A run calls `claim` and `admit` before any heavy work, `replace` inside `staged`, and then `keep` and
    `align_columns`. `key` names the key columns, as the config spells them. With `may_drop`, a night may lose
    students.
    """

    def __init__(self, spark: SparkSession, name: str, key: Sequence[str], may_drop: bool) -> None:
        self.spark, self.name, self.key, self.may_drop = spark, name, list(key), may_drop
        self._earlier: DataFrame | None = None
        self._admitted: tuple[str, object] | None = None
        self._mark = ""

    def claim(self) -> DataFrame | None:
        """Return the stored scores of all nights, or None if there are none yet.

        Refuses a place that holds anything else or cannot be written.
        """
        self._earlier = self._claim()
        return self._earlier

    def admit(self, scores: DataFrame, roster: DataFrame, as_of: str, inputs: Iterable[DataFrame]) -> None:
        """Refuse now what `replace` could not store safely.

        Only the schema of `scores` is used. `roster` has the key columns, named and typed as in `scores`.
        """
        state = self._state(as_of)
        if self._earlier is not None:
            self._refuse_other_columns(self._earlier, scores)
            self._refuse_input(self._earlier, inputs)
        if state is not None:
            self._refuse_dropping(roster, as_of)
        self._admitted = (as_of, state)

    @contextmanager
    def staged(self, rows: DataFrame, as_of: str, students: int, is_final: bool) -> Iterator[Staged]:
        """Compute `rows` once, and keep them out of readers' sight until the block ends.

        Their column PASS_COUNTS is null but in the rows that hold a task's counts. `is_final` promises that
        the other rows, of that many `students`, will be published as they are.
        """
        mark = self._new_mark(as_of)
        try:
            self._make_mark(mark, _numbered(rows))
            self._mark = mark
            yield self._stage_final(rows, as_of, students) if is_final else self._stage_and_split(rows)
        except Exception:
            # Whatever failed, the cause may be that a rival took this run's files away.
            if self._mark:
                self._refuse_if_overtaken()
            raise
        finally:
            self._mark = ""
            with suppress(Exception):  # The next run removes what is left.
                self._remove_mark(mark)

    def replace(self, scores: DataFrame, as_of: str, students: int) -> None:
        """Put the `scores` of that many `students` in the place of this night's. Call it inside `staged`."""
        self._refuse_if_overtaken()
        self._remove_rivals(as_of)
        state = self._state(as_of)
        if self._admitted != (as_of, state):
            self.claim()
            self.admit(scores, scores, as_of, inputs=[])
        # A header may change its case or spacing from one export to the next, and is still one column.
        stored_names = (
            {} if self._earlier is None else {normal_name(name): name for name in self._earlier.columns}
        )
        names = [stored_names.get(normal_name(name), name) for name in scores.columns]
        if names != scores.columns:
            scores = scores.toDF(*names)
        self._admitted = None
        self._commit(scores, as_of, students, state)
        self._refuse_if_overtaken()

    @abstractmethod
    def night(self, as_of: str) -> DataFrame | None:
        """Return the stored scores of one night, or None if there are none."""

    @abstractmethod
    def scores_of(self, nights: Sequence[str]) -> DataFrame | None:
        """Return several nights' scores with all the stored columns and `as_of`, or None if none are stored.

        Call it after `claim`, with nights from `dates`. It reads no other night's rows.
        """

    @abstractmethod
    def dates(self) -> list[str]:
        """List the `as_of` of each stored night."""

    @abstractmethod
    def keep(self, run: Run) -> None:
        """Store the record of a run."""

    @abstractmethod
    def records_of(self, as_of: str) -> Iterator[dict[str, Any]]:
        """Yield the parsed JSON of each run record of one night, the latest first."""

    def record_of(self, as_of: str) -> dict[str, Any] | None:
        """Return the parsed JSON of the latest run record of one night, or None if it has none.

        A run that was killed can leave a night with no record, and an earlier release's has fewer keys.
        """
        return next(self.records_of(as_of), None)

    def align_columns(self) -> None:  # noqa: B027
        """Give every night all the columns that any night has. A table's catalog does that by itself."""

    @abstractmethod
    def _claim(self) -> DataFrame | None:
        """Do the work of `claim`."""

    @abstractmethod
    def _state(self, as_of: str) -> object:
        """Return a value that changes whenever the night does, or None where it is known to be absent."""

    @abstractmethod
    def _make_mark(self, mark: str, rows: DataFrame) -> None:
        """Make this run's scratch space, for rows with the schema of `rows`."""

    @abstractmethod
    def _stage(self, rows: DataFrame) -> DataFrame:
        """Write `rows` to the scratch space, and return them as read from there."""

    @abstractmethod
    def _marks(self) -> list[str]:
        """List the marks of all runs, this one's included."""

    @abstractmethod
    def _has_mark(self, mark: str) -> bool: ...

    @abstractmethod
    def _remove_mark(self, mark: str) -> None: ...

    @abstractmethod
    def _commit(self, scores: DataFrame, as_of: str, students: int, state: object) -> None:
        """Replace the night, which was in `state` when it was last checked, with `scores`."""

    def _stage_final(self, rows: DataFrame, as_of: str, students: int) -> Staged:
        """Stage rows that will be published as they are. A sink may lay them out so as to rename them."""
        return self._stage_and_split(rows)

    def _stage_and_split(self, rows: DataFrame) -> Staged:
        """Stage `rows`, and take the tasks' counts out from among the students."""
        staged = self._stage(_numbered(rows)).toDF(*rows.columns)
        counts = [row[0] for row in staged.select(PASS_COUNTS).dropna().collect()]
        return Staged(staged.where(F.col(PASS_COUNTS).isNull()).drop(PASS_COUNTS), counts)

    def _as_stored(self, data_type: str) -> str:
        """Return the type with which a column of this type would be read back."""
        return data_type

    def _new_mark(self, as_of: str) -> str:
        return f"{time.time_ns()}_{_night_in_marks(as_of)}_on_{_this_machine()}_{os.getpid()}"

    def _rivals(self, as_of: str) -> list[str]:
        """List the marks of other runs for this night."""
        marks = filter(None, map(_MARK.fullmatch, self._marks()))
        return [
            mark[0] for mark in marks if mark["night"] == _night_in_marks(as_of) and mark[0] != self._mark
        ]

    def _remove_rivals(self, as_of: str) -> None:
        """Remove the marks that killed runs have left, and those of other runs for this night."""
        for mark in filter(None, map(_MARK.fullmatch, self._marks())):
            if mark[0] != self._mark and _is_abandoned(mark):
                with suppress(Exception):
                    self._remove_mark(mark[0])
        for rival in self._rivals(as_of):
            self._remove_mark(rival)

    def _refuse_if_overtaken(self) -> None:
        """Refuse to go on if a rival run for the same night has removed this run's mark."""
        if not self._has_mark(self._mark):
            raise IDiscError(
                f"Another run wrote the same night to {self.name} at the same time, and this one gave way. "
                "Run it again. If another config writes here, give each a place of its own."
            ) from None

    def _refuse_other_columns(self, earlier: DataFrame, scores: DataFrame) -> None:
        """Refuse scores whose key or types differ from those of the `earlier` ones.

        A column that had two types could not be read.
        """
        stored_types = {normal_name(name): data_type for name, data_type in earlier.dtypes}
        if not stored_types.keys() >= _SCORE_COLUMNS:
            raise IDiscError(f"{self.name} holds data that is not iDisc's scores. Write somewhere else.")
        stored_key = sorted(takewhile(lambda name: name not in _SCORE_COLUMNS, stored_types))
        key = sorted(map(normal_name, self.key))
        if stored_key != key:
            raise IDiscError(
                f"The scores in {self.name} have the key {', '.join(stored_key)}, and these have "
                f"{', '.join(key)}. Write somewhere else."
            )
        for name, data_type in scores.dtypes:
            stored_type = stored_types.get(normal_name(name))
            if stored_type and stored_type != self._as_stored(data_type):
                raise IDiscError(
                    f"`{normal_name(name)}` is {stored_type} in {self.name}, and {data_type} in this run. "
                    "Cast it in `students.columns`, or write somewhere else."
                )

    def _refuse_input(self, earlier: DataFrame, inputs: Iterable[DataFrame]) -> None:
        """Refuse to write where one of the run's `inputs` reads files of the `earlier` scores."""
        # A governed catalog may refuse to name a table's files.
        with suppress(PySparkException):
            read = {file for frame in inputs for file in frame.inputFiles()}
            if read and read.intersection(earlier.inputFiles()):
                raise IDiscError(f"{self.name} is also an input of this run. Write somewhere else.")

    def _refuse_dropping(self, students: DataFrame, as_of: str) -> None:
        """Refuse to replace a night if it has students who are not among `students`, unless `may_drop`."""
        stored = None if self.may_drop else self.night(as_of)
        if stored is None:
            return
        stored_keys = stored.select(*self._key_columns(stored))
        new_keys = students.select(*self._key_columns(students))
        if dropped := stored_keys.join(new_keys, stored_keys.columns, "left_anti").count():
            raise IDiscError(
                f"{self.name} has scores as of {as_of} for {dropped:,} students who are not in this run, and "
                "they would be lost. If another config writes here, give each a place of its own; "
                "to drop them, add --replace (in Python, replace=True)."
            )

    def _key_columns(self, frame: DataFrame) -> list[Column]:
        """Select the key from a frame, however that spells its columns, as `key0`, `key1` and so on."""
        spelled = {normal_name(name): name for name in frame.columns}
        if missing := [name for name in self.key if normal_name(name) not in spelled]:
            raise IDiscError(f"The scores in {self.name} lack the key `{missing[0]}`. Write somewhere else.")
        return [F.col(quoted(spelled[normal_name(name)])).alias(f"key{i}") for i, name in enumerate(self.key)]


def _is_abandoned(mark: re.Match[str]) -> bool:
    """Tell whether a mark's run is dead: its process was on this machine and has gone, or it is too old."""
    if mark["machine"] == _this_machine() and os.name == "posix":
        try:
            os.kill(int(mark["process"]), 0)  # This sends no signal.
        except ProcessLookupError:
            return True
        except PermissionError:
            pass  # It is running, as another user.
    return time.time() - int(mark["began"]) / 1e9 > _ABANDONED_AFTER_SECONDS


def _this_machine() -> str:
    return f"{crc32(socket.gethostname().encode()):08x}"


def _numbered(rows: DataFrame) -> DataFrame:
    """Name the columns by number, as each catalog refuses some characters in a column's name."""
    return rows.toDF(*(f"column{index}" for index in range(len(rows.columns))))


def _night_in_marks(as_of: str) -> str:
    """Spell a night so that it is fit for the name of a table."""
    return re.sub(r"\W", "_", as_of.lower())
