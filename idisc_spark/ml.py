"""iDisc as a `pyspark.ml` classifier, for `Pipeline` and `CrossValidator`. The data set is the roster."""

import json
from collections.abc import Sequence
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasPredictionCol, HasProbabilityCol, HasRawPredictionCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .config.clock import When
from .config.file import Config, validated
from .config.sources import Source
from .errors import IDiscError
from .estimator import IDisc
from .io.sources.read import read_source
from .model import IDiscModel
from .records.model import from_json
from .spark.columns.expressions import quoted
from .spark.columns.values import require_field

# Keeps the log-odds finite where a probability rounds to 0 or 1.
_MIN_PROBABILITY = 1e-300


def _settings_as_json(idisc: IDisc | str) -> str:
    """Return an IDisc's settings and its roster filter as JSON. Text is taken to be that JSON already.

    MLlib can save only parameters that JSON can hold. The sources are left out, as they can hold passwords.
    """
    if isinstance(idisc, str):
        return idisc
    settings = idisc.config.settings().model_dump(mode="json")
    settings["students"]["where"] = idisc.config.students.where
    return json.dumps(settings)


def _param(name: str, description: str, type_converter: Any) -> Param:
    """Declare an MLlib parameter on a class. MLlib replaces the dummy parent in each instance."""
    return Param(Params._dummy(), name, description, type_converter)


class _ScoringParams(
    HasFeaturesCol,
    HasRawPredictionCol,
    HasProbabilityCol,
    HasPredictionCol,
    DefaultParamsReadable,
    DefaultParamsWritable,
):
    """The parameters that the classifier and its fitted model share."""

    eventsTable = _param("eventsTable", "the table or view that holds the events", TypeConverters.toString)
    asOf = _param("asOf", "the time at which students are scored; by default, now", str)
    handleInvalid = _param(
        "handleInvalid",
        'for students who cannot be scored: "skip" leaves them out, and "keep" gives them nulls',
        TypeConverters.toString,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(handleInvalid="skip")

    def _read_events(self, roster: DataFrame) -> DataFrame:
        """Read the table that `eventsTable` names, in the roster's Spark session."""
        if not self.isSet(self.eventsTable):
            raise IDiscError("Give `eventsTable`, the name of a table or a temporary view of the events.")
        source = Source(table=self.getOrDefault(self.eventsTable))
        return read_source(roster.sparkSession, source, "events")


class IDiscClassifier(Estimator, _ScoringParams):
    """An MLlib estimator that fits iDisc to a roster, with the events of the table `eventsTable`.

    `idisc` gives the settings. `ranks` overrides its ranks, so that a parameter grid can vary them.
    `others` are any other MLlib parameters, such as `featuresCol` or `handleInvalid`.
    """

    idisc = _param("idisc", "the settings, given as an IDisc", _settings_as_json)
    ranks = _param("ranks", "how many patterns each class gets at each level", TypeConverters.toListInt)

    def __init__(
        self,
        *,
        idisc: IDisc | None = None,
        eventsTable: str | None = None,
        ranks: Sequence[int] | None = None,
        asOf: When | None = None,
        **others: Any,
    ) -> None:
        super().__init__()
        params = {"idisc": idisc, "eventsTable": eventsTable, "ranks": ranks, "asOf": asOf, **others}
        self._set(**{name: value for name, value in params.items() if value is not None})

    def _fit(self, dataset: DataFrame) -> "IDiscClassificationModel":
        """Fit iDisc to the roster `dataset`, and return an MLlib model with this estimator's parameters."""
        if not self.isSet(self.idisc):
            raise IDiscError("Give `idisc`, an IDisc with the key, the label and the modes.")
        settings = json.loads(self.getOrDefault(self.idisc))
        if self.isSet(self.ranks):
            settings["model"]["ranks"] = self.getOrDefault(self.ranks)
        estimator = IDisc.of(validated(Config, settings))
        fitted = estimator.fit(self._read_events(dataset), dataset)
        model = IDiscClassificationModel()._set(record=fitted.record.to_json().decode())
        return self._copyValues(model)  # type: ignore[return-value]


class IDiscClassificationModel(Model, _ScoringParams):
    """A fitted iDisc model as an MLlib transformer.

    To a roster it adds `features` (the student's embedding), `rawPrediction`, `probability` and `prediction`.
    """

    record = _param("record", "the text of model.json", TypeConverters.toString)

    @property
    def model(self) -> IDiscModel:
        """The fitted model, with its patterns, plots and report."""
        model_json = self.getOrDefault(self.record).encode()
        return IDiscModel(from_json(model_json, self.uid))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        """Score the students of the roster `dataset`, and join the output columns to it by their key."""
        handle_invalid = self.getOrDefault(self.handleInvalid)
        if handle_invalid not in ("skip", "keep"):
            raise IDiscError(f'`handleInvalid` is "{handle_invalid}"; give "skip" or "keep".')
        # The join below brings every column of the roster, so the scores need to copy none of them.
        model = self.model.adjusted(keep=[])
        as_of = self.getOrDefault(self.asOf) if self.isSet(self.asOf) else None
        outputs = self._output_columns()
        clashing_names = set(outputs) & set(dataset.columns)
        if clashing_names:
            raise IDiscError(
                f"The roster already has a column `{min(clashing_names)}`; rename it or this output."
            )

        key_by_alias = {
            f"_key{index}": require_field(dataset, name, "key", "the roster")
            for index, name in enumerate(model.settings.key)
        }
        scores = model.transform(self._read_events(dataset), dataset, as_of)
        scores = scores.where(F.col("probability").isNotNull())
        scores = scores.select(
            *(F.col(quoted(key.name)).alias(alias) for alias, key in key_by_alias.items()),
            *(column.alias(name) for name, column in outputs.items()),
        )
        keys_match = [key.column == F.col(alias) for alias, key in key_by_alias.items()]
        join_type = "inner" if handle_invalid == "skip" else "left"
        return dataset.join(scores, keys_match, join_type).drop(*key_by_alias)

    def _output_columns(self) -> dict[str, Column]:
        """Return MLlib's four output columns by name, as expressions over the columns of iDisc's scores."""
        probability = F.col("probability")
        floor = F.lit(_MIN_PROBABILITY)
        log_odds = F.log(F.greatest(probability, floor) / F.greatest(1 - probability, floor))
        return {
            self.getFeaturesCol(): array_to_vector(F.col("embedding")),
            self.getRawPredictionCol(): array_to_vector(F.array(-log_odds, log_odds)),
            self.getProbabilityCol(): array_to_vector(F.array(1 - probability, probability)),
            self.getPredictionCol(): F.col("prediction").cast("double"),
        }
