from argparse import Namespace

from ..estimator import IDisc
from . import read_tables


def run(arguments: Namespace) -> None:
    idisc = IDisc.from_config(arguments.config, arguments.set)
    model = idisc.fit(*read_tables(idisc.config, arguments), as_of=arguments.as_of)
    model.save(arguments.model)
    training = model.record.training
    print(training.rows, training.students, model, f"Saved the model in {arguments.model}", sep="\n\n")
