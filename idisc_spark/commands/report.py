from argparse import Namespace

from ..model import IDiscModel


def run(arguments: Namespace) -> None:
    print(f"Wrote {IDiscModel.load(arguments.model).report(arguments.out, arguments.evaluation)}")
