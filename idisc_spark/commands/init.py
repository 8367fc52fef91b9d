from argparse import Namespace

from ..session import command_session
from ..starter import draft_config


def run(arguments: Namespace) -> None:
    print(draft_config(command_session(arguments.verbose), arguments.events, arguments.students), end="")
