"""Who gets which file of a night's lists, and the delivery of those files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from idisc_spark.errors import IDiscError
from idisc_spark.io.sinks.base import Sink
from idisc_spark.records.run import ListChanges
from idisc_spark.report.lists.content import ListDocument
from idisc_spark.report.lists.file_names import Values
from idisc_spark.report.lists.files import ListFiles, Written
from idisc_spark.report.lists.ledger import Ledger
from idisc_spark.spark.columns.values import Field, find_field, require_field
from idisc_spark.spark.list_values import list_value

from .ownership import Claimant
from .previous_list import EarlierLists, run_digest


class Delivery:
    """Where one night's lists go, and which earlier list they follow.

    The constructor refuses a path that cannot be written or is another job's, so call it before the heavy
    work.
    """

    def __init__(
        self,
        claimant: Claimant,
        roster: DataFrame,
        per: Sequence[str],
        files: ListFiles,
        sink: Sink,
        run_id: str,
    ) -> None:
        self.files = files
        self._claimant = claimant
        self._sink = sink
        self._run_id = run_id
        self._earlier = EarlierLists(claimant, sink)
        self._written: dict[str, Written] = {}
        self._file_columns = [per[index] for index in files.split_by]
        self.names = files.names(self._recipients(roster))
        """The name of each recipient's file. A recipient is as `group_column` spells the roster's values."""

        self._ledger = ledger = files.read_ledger() or self._new_ledger()
        self.previous_as_of, self.previously_flagged = self._earlier.previous(ledger)
        """The night of the last list delivered, and the scores then of those on it. None if there is none."""
        self.newer_night = self._newer_night(ledger)
        """The night of the lists that are there, if it is after tonight. Then none are to be written."""
        if self.newer_night is None:
            self._claimed(ledger, names=())  # Now, for its refusal.
        else:
            files.remove_partial_files(ledger.names)

    def listed_digests(self, ranked: DataFrame) -> list[tuple[str, str]]:
        """Return the file's name and the ledger's digest for each student who is flagged tonight."""
        return self._digests_by_file(ranked.where("flagged"))

    def deliver(
        self, sheets: dict[str, ListDocument], changes: ListChanges, listed: list[tuple[str, str]]
    ) -> ListChanges | None:
        """Write the sheets, and note in the ledger whom they told of. `listed` is from `listed_digests`.

        Returns `changes` with the number of files written. Returns None if none could be, or if a later
        night's lists have arrived meanwhile.
        """
        ledger = self.files.read_ledger() or self._ledger
        self.newer_night = self._newer_night(ledger)
        if self.newer_night:
            return None
        as_of = self._claimant.job.as_of
        self._written, ledger = self.files.write(sheets, as_of, self._claimed(ledger, sheets))
        delivered = {name for name, file in self._written.items() if file.name}
        if sheets and not delivered:
            return None
        # A rerun of tonight needs the night before.
        nights = {night: digests for night, digests in ledger.listed.items() if night == self.previous_as_of}
        held = [digest for name, digest in listed if name in delivered]
        # An advisor whose file could not be written still has the previous list.
        if (failed := sheets.keys() - delivered) and self.previously_flagged is not None:
            held += [
                digest for name, digest in self._digests_by_file(self.previously_flagged) if name in failed
            ]
        nights[as_of] = sorted(held)
        runs = [*ledger.runs[-1:], run_digest(self._run_id)]
        self.files.write_ledger(replace(ledger, listed=nights, runs=runs))
        return replace(changes, files=len(delivered), path_id=self.files.id)

    def outcome(self) -> list[str]:
        """Return what the operator should know of the lists, or raise IDiscError if any was not written."""
        if failures := [file.notice for file in self._written.values() if file.name is None]:
            raise IDiscError(
                f"The scores were published, and {len(self._written) - len(failures):,} of "
                f"{len(self._written):,} lists. {failures[0]}"
            )
        if self.newer_night:
            return [
                f"No list was written, since {self.files.path} has the later night {self.newer_night}. "
                "To see this night's, give --list another path, or remove those lists."
            ]
        return [file.notice for file in self._written.values() if file.notice]

    def _new_ledger(self) -> Ledger:
        """Begin a ledger for a path that has none, or refuse the path if it has other files in the way.

        An advisor can delete a ledger. If this job has delivered here before, its files count as edited.
        """
        runs = (run for as_of in self._sink.dates() for run in self._earlier.runs(as_of))
        if any(run["lists"].get("path_id") == self.files.id for run in runs):
            return Ledger(files=[(name, "unknown") for name in self.names.values()])
        self.files.refuse_files_in_the_way(self.names.values())
        return Ledger()

    def _claimed(self, ledger: Ledger, names: Iterable[str]) -> Ledger:
        """Return the ledger as this job's, or refuse lists that are another's.

        Files that were written for another roster, or from other scores, are left where they are, unless
        they have one of the `names` that are written tonight.
        """
        claimant, owner = self._claimant, ledger.owner
        if owner is None:
            is_same_job = bool(self.previous_as_of and claimant.continues(self._sink, self.previous_as_of))
        else:
            is_same_job = claimant.has_source_of(owner) or claimant.has_most_of(ledger.roster_sample)
            if not is_same_job and not claimant.may_succeed(owner) and self.files.has_lists(ledger):
                raise claimant.refusal(f"The lists at {self.files.path}", "--list")
        if not self._earlier.has_made(ledger):
            is_same_job, ledger = False, replace(ledger, listed={}, runs=[])
        others = set(ledger.inherited) if is_same_job else ledger.names
        inherited = sorted(others.difference(names))
        return replace(ledger, inherited=inherited, owner=claimant.owner, roster_sample=claimant.sample)

    def _newer_night(self, ledger: Ledger) -> str | None:
        """Return the night of the lists that are there, if it is after tonight."""
        claimant = self._claimant
        later = claimant.nights_after(ledger.listed)
        if ledger.files and ledger.owner is None:  # Release 0.2.0's ledger has no nights.
            later = list(filter(self._earlier.runs, claimant.nights_after(self._sink.dates())))
        if not later or not self.files.has_lists(ledger):
            return None
        # Where time is a number, each term counts from 0 again, with other students or in a new place.
        is_same_clock = claimant.job.record.calendar or (
            claimant.has_most_of(ledger.roster_sample) and self._earlier.has_made(ledger)
        )
        return later[-1] if is_same_clock else None

    def _recipients(self, roster: DataFrame) -> set[Values]:
        """Return each combination of values on the roster that has a file."""
        if not self._file_columns:
            return {()}
        fields = {
            f"value{index}": require_field(roster, name, "--per", "the roster")
            for index, name in enumerate(self._file_columns)
        }
        # `list_value` is slow, so it gets each spelling once.
        spellings = roster.select(*(field.column.alias(alias) for alias, field in fields.items())).distinct()
        values = [list_value(field._replace(column=F.col(alias))) for alias, field in fields.items()]
        return set(map(tuple, spellings.select(*values).collect()))

    def _digests_by_file(self, scores: DataFrame) -> list[tuple[str, str]]:
        """Return the name of each student's file, or "" if they have none, and their digest for tonight."""
        recipient = [group_column(find_field(scores, name)) for name in self._file_columns]
        rows = scores.select(self._earlier.key_digest(scores, F.lit(self._run_id)), *recipient).collect()
        return [(self.names.get(tuple(row[1:]), ""), row[0]) for row in rows]


def group_column(field: Field | None) -> Column:
    """Read a `--per` column as the ranking does, or as null where the night lacks it."""
    return F.lit(None).cast("string") if field is None else list_value(field)
