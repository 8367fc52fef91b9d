from argparse import Namespace

from idisc_spark.estimator import IDisc

from .inputs import read_study
from .outputs import claim_file, is_json_with_keys, write_json


def run(arguments: Namespace) -> None:
    """Run `idisc compare`: set iDisc beside the other methods, and write the figures."""
    idisc = IDisc.from_config(arguments.config, arguments.set)
    claim_file(arguments.out, idisc.config, "an iDisc comparison", is_json_with_keys("horizon", "methods"))
    study = read_study(idisc.config, arguments)

    from idisc_spark.report.terminal import comparison_summary
    from idisc_spark.workflows.compare import compare_methods

    comparison = compare_methods(study)
    write_json(arguments.out, comparison)
    print(comparison_summary(comparison), f"Wrote the figures to {arguments.out}", sep="\n\n")
