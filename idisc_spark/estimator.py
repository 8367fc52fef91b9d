"""IDisc: the settings, and what can be learned with them."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from .config.clock import When
from .config.file import Config, sort_into_sections, validated
from .config.modes import Value
from .config.settings import column_names
from .config.spelling import normal_value
from .errors import IDiscError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from .model import IDiscModel
    from .spark.contacts import Contacts
    from .workflows.study import Study


class IDisc:
    """The settings from which a model is fitted, cross-validated or compared with other methods.

    It takes any setting of a config as a keyword: `cohort="course"`, `ranks=[4, 2]`, `timezone=...`.
    """

    def __init__(
        self,
        *,
        key: str | Sequence[str],
        label: str,
        positive: Value | Sequence[Value],
        modes: Sequence[Any],
        **settings: Any,
    ) -> None:
        given = {"key": key, "label": label, "positive": positive, "modes": modes, **settings}
        self.config = _trainable(validated(Config, sort_into_sections(given)))

    @classmethod
    def from_config(cls, path: str | os.PathLike[str], overrides: Iterable[str] = ()) -> Self:
        """Read the settings from a config file. Each override is like `--set`, as in "model.ranks=[3]"."""
        from .io.storage import read_config

        return cls.of(read_config(path, overrides))

    @classmethod
    def of(cls, config: Config) -> Self:
        """Make the estimator from a config that has been read already."""
        idisc = cls.__new__(cls)
        idisc.config = _trainable(config)
        return idisc

    def read(self, spark: "SparkSession") -> "tuple[DataFrame, DataFrame]":
        """Open the events and the roster that the config names."""
        from .io.sources.read import read_tables

        tables = read_tables(spark, self.config)
        return tables.events, tables.students

    def read_contacts(self, spark: "SparkSession") -> "Contacts | None":
        """Open the config's `[contacts]`, for `publish`. Returns None if it has none."""
        from .io.sources.contacts import read_contacts

        return read_contacts(spark, self.config)

    def fit(self, events: "DataFrame", students: "DataFrame", as_of: When | None = None) -> "IDiscModel":
        """Learn from the students whose window closed by `as_of`: by default today, or the log's end."""
        from .model import IDiscModel
        from .workflows.fit import fit_record

        return IDiscModel(fit_record(self._study(events, students, as_of)))

    def evaluate(
        self,
        events: "DataFrame",
        students: "DataFrame",
        by: str | Sequence[str] = (),
        as_of: When | None = None,
        top: int | str | None = None,
        per: str | Sequence[str] = (),
    ) -> dict[str, Any]:
        """Five-fold cross-validation by student and by cohort, also sliced by the roster columns `by`.

        With `top` and `per`, also judge advisors' lists made from the held-out probabilities.
        """
        from .io.sources.read import filter_roster
        from .workflows.evaluate import cross_validate
        from .workflows.replay import open_replay

        by, per = column_names(by), column_names(per)
        tables = filter_roster(events, students, self.config)
        lists = open_replay(tables, self.config.settings(), as_of, by, top, per)
        return cross_validate(self._study(events, students, as_of, by), by, lists)

    def evaluate_scores(
        self,
        events: "DataFrame",
        students: "DataFrame",
        scores: str | os.PathLike[str],
        by: str | Sequence[str] = (),
        as_of: When | None = None,
    ) -> dict[str, Any]:
        """Judge the lists that were published in the folder or table `scores`, and whether they helped."""
        from .io.sources.read import filter_roster
        from .workflows.published import judge_published

        tables = filter_roster(events, students, self.config)
        return judge_published(self.config.settings(), tables, os.fspath(scores), as_of, column_names(by))

    def compare(
        self, events: "DataFrame", students: "DataFrame", as_of: When | None = None
    ) -> dict[str, Any]:
        """Cross-validate iDisc beside five simpler factorizations, and return what `idisc compare` writes.

        `students` is the roster. The result's `methods` has a dict for each: its `method`, `size` in
        patterns, relative `error` in rebuilding the collective tensors, `stability` from 0 to 1 between fits
        to two halves of the students, and the held-out `auc` and `auc_interval` from its patterns alone.
        """
        from .workflows.compare import compare_methods

        return compare_methods(self._study(events, students, as_of))

    def _study(
        self, events: "DataFrame", students: "DataFrame", as_of: When | None, by: Sequence[str] = ()
    ) -> "Study":
        """Apply `students.where` to the roster, and run Spark's part of a fit."""
        from .io.sources.read import filter_roster
        from .workflows.study import gather

        # A roster that did not come from `read` must not bring held-out students into training. The events
        # are taken as they are, here as in `transform`, so that both see the same log.
        return gather(filter_roster(events, students, self.config), self.config.settings(), as_of, by)


def _trainable(config: Config) -> Config:
    """Return the config, or refuse it if it lacks something that a fit needs and scoring does not."""
    students = config.students
    needed = {"key": config.key, "students.label": students.label, "students.positive": students.positive}
    if missing := next((name for name, value in needed.items() if not value), None):
        raise IDiscError(f"The config needs `{missing}`.")
    if len(config.modes) < 2:
        raise IDiscError("A tensor needs at least two `[[modes]]`, such as a time and a category.")
    if both := set(map(normal_value, students.positive)) & set(map(normal_value, students.negative)):
        raise IDiscError(
            f"{min(both)} is in both `students.positive` and `students.negative`; keep it in one."
        )
    return config
