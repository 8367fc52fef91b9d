from argparse import Namespace

from idisc_spark.estimator import IDisc
from idisc_spark.model import IDiscModel, is_model, model_file
from idisc_spark.report.destination import claim_report

from .inputs import read_study
from .outputs import claim_evaluation, claim_file, write_json


def run(arguments: Namespace) -> None:
    """Run `idisc fit`: fit and save a model and, with --report, cross-validate it and write the report."""
    config = IDisc.from_config(arguments.config, arguments.set).config
    claim_file(model_file(arguments.model), config, "an iDisc model", is_model)
    evaluation_file = arguments.report and f"{arguments.report.rstrip('/')}/evaluation.json"
    if evaluation_file:
        claim_evaluation(evaluation_file, config)
        claim_report(arguments.report)
    study = read_study(config, arguments)

    from idisc_spark.report.terminal import evaluation_summary
    from idisc_spark.workflows.evaluate import cross_validate
    from idisc_spark.workflows.fit import fit_record

    model = IDiscModel(fit_record(study))
    model.save(arguments.model)
    print(study.rows, study.students, model, f"Saved the model in {arguments.model}", sep="\n\n")
    if evaluation_file:
        evaluation = cross_validate(study, [])
        write_json(evaluation_file, evaluation)
        summary = evaluation_summary(evaluation, model.record)
        print(f"\n{summary}\n\nWrote {model.report(arguments.report, evaluation)}")
