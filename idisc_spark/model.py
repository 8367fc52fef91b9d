"""IDiscModel: a fitted model. Only the calls that take DataFrames need Spark."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from .config.clock import When
from .config.settings import Settings, column_names
from .config.tonight import ADJUSTABLE, with_sections
from .core.grid import Axis
from .errors import IDiscError
from .io.storage import PathLike, read_bytes, refuse_other_file, write_bytes
from .records.accounting import Check
from .records.model import Record, from_json
from .report.names import class_name, with_display_names
from .report.terminal import model_summary

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from pyspark.sql import DataFrame

    from .records.run import Run
    from .report.output import EvaluationLike
    from .report.plots import Plots
    from .spark.contacts import Contacts
    from .spark.log import Tables
    from .workflows.score import ScoreJob


class IDiscModel:
    """A fitted model, from `IDisc.fit` or `IDiscModel.load`."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Load a model from a folder that holds model.json, or from the file itself."""
        file = model_file(path)
        return cls(from_json(read_bytes(file), file))

    def save(self, path: PathLike) -> None:
        """Write model.json in a folder, or at a path that ends in .json. It replaces only a model."""
        refuse_other_file(model_file(path), "an iDisc model", is_model)
        write_bytes(model_file(path), self.record.to_json())

    @property
    def model_id(self) -> str:
        return self.record.model_id

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @property
    def axes(self) -> list[Axis]:
        """Each mode's name and labels. Cells are numbered over them in C order."""
        return self.record.predictor.features.grid.axes

    @property
    def class_names(self) -> tuple[str, str]:
        """The negative and the positive class in words, such as "dropout = 1"."""
        return class_name(self.record, 0), class_name(self.record, 1)

    @property
    def embedding_names(self) -> list[str]:
        """The patterns' names, such as "L0_C1_P2", in the order of the scores' `embedding`."""
        return [pattern.name for pattern in self.record.patterns]

    @property
    def patterns(self) -> "pd.DataFrame":
        """One row a pattern, in the order of the embedding."""
        from .report.tables import pattern_table

        return pattern_table(self.record)

    @property
    def plot(self) -> "Plots":
        """The report's figures, such as `model.plot.activity()`."""
        from .report.plots import Plots

        return Plots(self.record)

    def report(self, path: PathLike, evaluation: "EvaluationLike | None" = None) -> str:
        """Write report.html and its three CSV tables in a folder, and return the page's path.

        A path that ends in .html gets the page alone. `evaluation` is from `evaluate`, or is its file.
        """
        from .report.output import write_report

        return write_report(self.record, path, evaluation)

    def adjusted(self, display: Mapping[str, Any] | None = None, **settings: Any) -> Self:
        """This model with other settings for tonight, such as `max_lag="5d"`, and so with an id of its own.

        `display` holds keys of the config's `[display]`, such as `{"positive": "Dropped out"}`.
        """
        sections = {name: ADJUSTABLE[name] for name in ("events", "students")}
        if fixed := set(settings).difference(*sections.values()):
            raise IDiscError(f"`{min(fixed)}` is part of what was learned; fit again to change it.")
        changes = {
            section: {name: settings[name] for name in names if name in settings}
            for section, names in sections.items()
        }
        changed = with_sections(self.settings, changes | {"display": dict(display or {})})
        if changed == self.settings:
            return self
        return type(self)(self.record.with_settings(changed).identified())

    def transform(self, events: "DataFrame", students: "DataFrame", as_of: When | None = None) -> "DataFrame":
        """One row of scores for each student on the roster. Lazy; `check` says whether to trust the log."""
        return self._score_job(events, students, as_of).scores()

    def check(self, events: "DataFrame", students: "DataFrame", as_of: When | None = None) -> Check:
        """Account for every row, or raise IDiscError if the feed has stalled or the log does not fit."""
        return self._score_job(events, students, as_of).check()

    def explain(self, events: "DataFrame", students: "DataFrame", as_of: When | None = None) -> "DataFrame":
        """Return each student's `reasons` in full. Their contributions and `base` add up to the log-odds.

        The other columns are the key, `status`, `horizon` and `probability`. A student who is not scored has
        nulls for `probability`, `base` and `reasons`.
        """
        return self._score_job(events, students, as_of).explanations()

    def student_tensors(
        self, events: "DataFrame", students: "DataFrame", as_of: When | None = None
    ) -> "DataFrame":
        """Return a row for each student: the key, `horizon`, and the arrays `cells` and `counts`.

        `horizon` is how many periods the student has completed by `as_of`, and only events in those count.
        `cells` are the non-zero cells, as flat row-major indices over `axes`, which `np.unravel_index` turns
        into positions. `counts` has the number of events in each, or their summed weight, before the
        transform.
        """
        return self._score_job(events, students, as_of).tensors()

    def typical(
        self,
        pattern: str,
        events: "DataFrame",
        students: "DataFrame",
        as_of: When | None = None,
        top: int = 20,
    ) -> "DataFrame":
        """The `top` students whose behaviour is most like a pattern, by a `similarity` from 0 to 1.

        `pattern` is one of `embedding_names`. The similarity is the cosine of the student's transformed
        tensor with it, over their complete periods. The other columns are the key and `events`.
        """
        from .workflows.typical import typical_students

        return typical_students(self.record, pattern, _tables(events, students), as_of, top)

    def collective_tensors(
        self, events: "DataFrame", students: "DataFrame", as_of: When | None = None
    ) -> "np.ndarray":
        """Return the two classes' mean tensors, (2, *shape), the negative class first.

        They are weighted means of the transformed tensors of the students whom a fit would train on, on this
        model's grid, and are not normalized.
        """
        from .workflows.study import gather

        grid = self.record.predictor.features.grid
        return gather(_tables(events, students), self.settings, as_of, grid=grid).sums.means()

    def evaluate(
        self,
        events: "DataFrame",
        students: "DataFrame",
        by: str | Sequence[str] = (),
        as_of: When | None = None,
        top: int | str | None = None,
        per: str | Sequence[str] = (),
        against: "IDiscModel | None" = None,
    ) -> dict[str, Any]:
        """Judge this model at every horizon, on all the students whose outcome is now known.

        With `top` and `per`, also judge the lists that `publish` would have made with them. With
        `against`, an older model, the result also sets the two side by side on the same students.
        """
        from .workflows.evaluate import judge_model

        tables = _tables(events, students)
        old = against.record if against else None
        return judge_model(self.record, tables, as_of, column_names(by), top, column_names(per), old)

    def _score_job(self, events: "DataFrame", students: "DataFrame", as_of: When | None) -> "ScoreJob":
        from .workflows.score import ScoreJob

        return ScoreJob.open(self.record, _tables(events, students), as_of)

    def __repr__(self) -> str:
        return model_summary(self.record)

    def _repr_html_(self) -> str:
        from .report.templating import render

        return render("summary.html", with_display_names(self.record))


def publish(
    model: IDiscModel,
    events: "DataFrame",
    students: "DataFrame",
    *,
    out: PathLike | None = None,
    table: str | None = None,
    as_of: When | None = None,
    top: int | str | None = None,
    per: str | Sequence[str] = (),
    list: PathLike | None = None,
    replace: bool = False,
    contacts: "Contacts | None" = None,
    control: str | None = None,
    control_seed: int = 0,
) -> "Run":
    """Score the roster into the Parquet data set `out` or the catalog `table`, as `idisc score` does.

    Only this `as_of` is replaced, and in one step. Without `replace`, it may neither drop stored students
    nor take over another job's scores or lists. `top` flags that many students, or a share such as "5%",
    for each value of `per`. `list` writes them as .xlsx, .csv or .html: "{advisor}.xlsx" gives a file each.

    People whom `contacts` shows to have been contacted lately give up their places. So does the `control`
    group, a share such as "20%" that `control_seed` draws.
    """
    from .workflows.publish import publish_night

    return publish_night(
        model.record,
        _tables(events, students),
        out=out,
        table=table,
        as_of=as_of,
        top=top,
        per=per,
        list_path=list,
        replace=replace,
        contacts=contacts,
        control=control,
        control_seed=control_seed,
    )


def _tables(events: "DataFrame", students: "DataFrame") -> "Tables":
    from .spark.log import Tables

    return Tables(events, students)


def is_model(content: bytes) -> bool:
    """Tell a model's file by its start alone, so that one that was cut short can be replaced."""
    return re.match(rb'\s*{\s*"format":\s*\d+,\s*"model_id"', content) is not None


def model_file(path: PathLike) -> str:
    """Return the path of model.json in a model's folder. A path that ends in .json is the file itself."""
    text = os.fspath(path)
    return text if text.endswith(".json") else f"{text.rstrip('/')}/model.json"
