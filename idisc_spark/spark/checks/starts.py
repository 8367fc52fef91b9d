"""Which courses have a start that is blank, or that lies after all their students' events."""

from idisc_spark.records.accounting import DoubtfulStart
from idisc_spark.spark.executor.pass_counts import PassCounts
from idisc_spark.spark.log import Log

_COHORTS_NAMED = 8


def doubtful_starts(log: Log, counts: PassCounts) -> list[DoubtfulStart]:
    """Describe the students whose start is blank, and then those whose events all lie before it."""
    if log.settings.time is None:
        return []
    starts = []
    for is_blank, by_cohort in (True, counts.without_start), (False, counts.before_start):
        if by_cohort:
            largest_first = sorted(filter(None, by_cohort), key=lambda name: (-by_cohort[name], name))
            names = largest_first[:_COHORTS_NAMED]
            if len(largest_first) > len(names):
                names.append(f"{len(largest_first) - len(names):,} more")
            starts.append(DoubtfulStart(str(log.settings.time.origin), is_blank, by_cohort.total(), names))
    return starts
