from argparse import Namespace

from idisc_spark.core.quota import quota_for
from idisc_spark.estimator import IDisc
from idisc_spark.io.storage import read_config

from .inputs import load_model, read_tables
from .outputs import claim_evaluation, write_json


def run(arguments: Namespace) -> None:
    """Run `idisc evaluate`: cross-validate the config, or judge a saved model, and write the figures."""
    config = read_config(arguments.config, arguments.set)
    model = load_model(arguments.model, config) if arguments.model else None
    if model is None:
        config = IDisc.from_config(arguments.config, arguments.set).config
    quota_for(arguments.top, arguments.per)
    claim_evaluation(arguments.out, config)

    from idisc_spark.records.accounting import RowAccounting
    from idisc_spark.report.terminal import evaluation_summary
    from idisc_spark.workflows.evaluate import cross_validate, judge_model
    from idisc_spark.workflows.replay import open_replay
    from idisc_spark.workflows.study import gather

    tables = read_tables(config, arguments)
    if model is None:
        lists = open_replay(
            tables, config.settings(), arguments.as_of, arguments.by, arguments.top, arguments.per
        )
        evaluation = cross_validate(
            gather(tables, config.settings(), arguments.as_of, arguments.by), arguments.by, lists
        )
    else:
        evaluation = judge_model(
            model.record, tables, arguments.as_of, arguments.by, arguments.top, arguments.per
        )
    write_json(arguments.out, evaluation)
    rows = RowAccounting(**evaluation["rows"])
    print(rows, evaluation_summary(evaluation), f"Wrote every figure to {arguments.out}", sep="\n\n")
