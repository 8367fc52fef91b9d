"""Whether tonight's run is the job that has been writing to a place for scores or lists.

A job is known by its students, since its model, options, config and paths can all change. A roster that has
lost over a third of them is another roster. It may have the place if it is read from the same source, if
the earlier courses are over, or with `--replace`, and it is then told nothing of the students whom it lacks.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import isfinite

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from idisc_spark.config.spelling import normal_name
from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.base import Sink
from idisc_spark.records.run import Owner
from idisc_spark.spark.columns.values import require_field, text_of
from idisc_spark.thresholds import MOST_STUDENTS_LOST

from .score import ScoreJob

# Enough to know the share that a roster has lost to within about 0.06.
_SAMPLED_STUDENTS = 256


class Claimant:
    """Tonight's job, as one that asks for a place. The constructor starts to sample the roster.

    `source` is a digest of where the roster is read from, if that is known. With `takes_over`, nothing is
    refused.
    """

    def __init__(self, job: ScoreJob, source: str | None, takes_over: bool) -> None:
        self.job = job
        self._takes_over = takes_over
        keys = [F.col(alias).alias(field.name) for alias, field in job.key.items()]
        roster = job.log.roster_rows.select(*keys, F.least("_close", "_exit").alias("_ends"))
        self._hashes = roster.select(self._hash(roster))
        self._source = source
        # The sample is taken beside the planning of the scores, as most runs need it only for their record.
        thread = ThreadPoolExecutor(1)
        self._sampled = thread.submit(self._sample, roster, F.col("_ends") > job.log.as_of, "_ends")
        thread.shutdown(wait=False)
        self._continues: dict[str, bool] = {}

    @property
    def sample(self) -> list[int]:
        """The hashes of some students' keys. Rosters that are alike give much the same ones."""
        return [row.hash for row in self._sampled.result()]

    @property
    def owner(self) -> Owner:
        """This job, as its run record and its lists' ledger describe it."""
        rows = self._sampled.result()
        ends = sorted(row["_ends"] for row in rows if row.is_current and isfinite(row["_ends"]))
        return Owner(self._source, ends[int(len(ends) * MOST_STUDENTS_LOST)] if ends else None)

    def claim_scores(self, sink: Sink) -> None:
        """Refuse a sink whose nearest night is another job's. The sink itself guards a night that it has."""
        dates = sink.dates()
        if self.job.as_of in dates:
            return
        for as_of in (self.nights_before(dates) or self.nights_after(dates))[:1]:
            owner = (sink.record_of(as_of) or {}).get("owner")
            if owner and not self.may_succeed(Owner(**owner)) and not self.continues(sink, as_of):
                raise self.refusal(f"The scores in {sink.name}", "--out or --table")

    def may_succeed(self, owner: Owner) -> bool:
        """Tell whether this job may have what `owner` has been writing to, even with other students."""
        is_over = owner.running_until is None or owner.running_until <= self.job.log.as_of
        return self._takes_over or is_over or self.has_source_of(owner)

    def has_source_of(self, owner: Owner) -> bool:
        return owner.source is not None and owner.source == self._source

    def continues(self, sink: Sink, as_of: str) -> bool:
        """Tell whether tonight's roster is that of a stored night, though it may have grown or shrunk."""
        if as_of not in self._continues:
            night = sink.night(as_of)
            sample = []
            if night is not None:
                is_running = F.col("course_running") if "course_running" in night.columns else F.lit(True)
                sample = self._sample(night, (F.col("status") != "left") & is_running)
            self._continues[as_of] = self.has_most_of([row.hash for row in sample])
        return self._continues[as_of]

    def has_most_of(self, sample: list[int]) -> bool:
        """Tell whether tonight's roster has enough of another's `sample` to be the same roster."""
        needed = len(sample) * (1 - MOST_STUDENTS_LOST)
        if len(set(sample) & set(self.sample)) >= needed:
            return True
        return self._hashes.where(f"hash IN ({', '.join(map(str, sample))})").distinct().count() >= needed

    def on_the_roster(self, night: DataFrame) -> DataFrame:
        """Keep the rows of a stored night whose students are on tonight's roster."""
        ours = self._hashes.toDF("_roster_hash")
        return night.join(ours, self._hash(night) == F.col("_roster_hash"), "left_semi")

    def key_texts(self, scores: DataFrame) -> list[Column]:
        """Read the key's columns as text, in an order that does not depend on the config."""
        names = sorted(self.job.key_names, key=normal_name)
        return [text_of(require_field(scores, name, "key", "the scores")) for name in names]

    def nights_before(self, dates: Iterable[str]) -> list[str]:
        """Return those of the nights that are before tonight, the latest first."""
        return [as_of for gap, as_of in sorted(self._gaps(dates), reverse=True) if gap < 0]

    def nights_after(self, dates: Iterable[str]) -> list[str]:
        """Return those of the nights that are after tonight, the earliest first."""
        return [as_of for gap, as_of in sorted(self._gaps(dates)) if gap > 0]

    def refusal(self, what: str, option: str) -> IDiscError:
        return IDiscError(
            f"{what} are another job's: many of their students, whose courses are still running, are not on "
            f"this roster. Give each job its own {option}. If this job has taken over from that one, "
            "add --replace once (in Python, replace=True)."
        )

    def _gaps(self, dates: Iterable[str]) -> list[tuple[float, str]]:
        """Pair each night with how long after tonight it is."""
        clock = self.job.log.clock
        gaps = []
        for as_of in dates:
            with suppress(IDiscError):  # One job's nights can be dates, and another's numbers.
                gaps.append((clock.instant(as_of) - clock.instant(self.job.as_of), as_of))
        return gaps

    def _hash(self, scores: DataFrame) -> Column:
        return F.xxhash64(*self.key_texts(scores)).alias("hash")

    def _sample(self, students: DataFrame, is_current: Column, *columns: str) -> list[Row]:
        """Collect the students with the lowest `hash`: of those for whom `is_current`, or else of all."""
        is_current = F.coalesce(is_current, F.lit(False)).alias("is_current")
        hashed = students.select(self._hash(students), is_current, *columns)
        rows = hashed.orderBy(F.desc("is_current"), "hash").limit(_SAMPLED_STUDENTS).collect()
        return [row for row in rows if row.is_current] or rows
