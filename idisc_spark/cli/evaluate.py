from argparse import Namespace
from typing import TYPE_CHECKING, Any

from idisc_spark.config.file import Config
from idisc_spark.config.tonight import adjusted_by
from idisc_spark.core.quota import quota_for
from idisc_spark.errors import IDiscError
from idisc_spark.estimator import IDisc
from idisc_spark.io import storage

from .inputs import load_model, read_tables
from .outputs import claim_evaluation, write_json

if TYPE_CHECKING:
    from idisc_spark.records.model import Record


def run(arguments: Namespace) -> None:
    """Run `idisc evaluate`: cross-validate the config, or judge a saved model or the published lists."""
    config = storage.read_config(arguments.config, arguments.set)
    if arguments.against and not arguments.model:
        raise IDiscError("--against needs --model, the new model to set beside it.")
    quota_for(arguments.top, arguments.per)
    claim_evaluation(arguments.out, config)
    record = load_model(arguments.model, config).record if arguments.model else None
    if record:
        evaluation = _judge_model(record, config, arguments)
    elif arguments.scores:
        evaluation = _judge_scores(config, arguments)
    else:
        evaluation = _cross_validate(config, arguments)
    write_json(arguments.out, evaluation)
    print(_summary(evaluation, record), f"Wrote every figure to {arguments.out}", sep="\n\n")


def _cross_validate(config: Config, arguments: Namespace) -> dict[str, Any]:
    """Return the cross-validated evaluation."""
    settings = IDisc.of(config).config.settings()
    tables = read_tables(config, arguments)

    from idisc_spark.workflows.evaluate import cross_validate
    from idisc_spark.workflows.replay import open_replay
    from idisc_spark.workflows.study import gather

    lists = open_replay(tables, settings, arguments.as_of, arguments.by, arguments.top, arguments.per)
    return cross_validate(gather(tables, settings, arguments.as_of, arguments.by), arguments.by, lists)


def _judge_model(record: "Record", config: Config, arguments: Namespace) -> dict[str, Any]:
    """Return the evaluation of `--model`, beside any `--against`."""
    old = _older_model(arguments.against, record, config) if arguments.against else None
    tables = read_tables(config, arguments)

    from idisc_spark.workflows.evaluate import judge_model

    return judge_model(record, tables, arguments.as_of, arguments.by, arguments.top, arguments.per, old)


def _older_model(path: str, new: "Record", config: Config) -> "Record":
    """Load the model of `--against`. It keeps what it learned, as the config describes the new one."""
    from idisc_spark.model import IDiscModel
    from idisc_spark.workflows.against import refuse_unlike_models

    old = IDiscModel.load(path).record
    refuse_unlike_models(new, old)
    return old.with_settings(adjusted_by(old.settings, config))


def _judge_scores(config: Config, arguments: Namespace) -> dict[str, Any]:
    """Return the evaluation of the lists in `--scores`."""
    if arguments.top:
        raise IDiscError("--scores judges the lists as they were published, so it takes no --top or --per.")
    settings = IDisc.of(config).config.settings()
    # As for `idisc score --table`, Spark must then be started with its catalog.
    arguments.table = "/" not in arguments.scores and not storage.names_in(arguments.scores)
    tables = read_tables(config, arguments)

    from idisc_spark.workflows.published import judge_published

    return judge_published(settings, tables, arguments.scores, arguments.as_of, arguments.by)


def _summary(evaluation: dict[str, Any], record: "Record | None") -> str:
    """Write an evaluation for the terminal. Any verdict comes last, where it will be read."""
    from idisc_spark.records.accounting import RowAccounting
    from idisc_spark.report.terminal import evaluation_summary, follow_up_summary

    parts = []
    if "splits" in evaluation:
        parts += [str(RowAccounting(**evaluation["rows"])), evaluation_summary(evaluation, record)]
    return "\n\n".join(filter(None, [*parts, follow_up_summary(evaluation)]))
