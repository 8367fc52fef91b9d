from argparse import Namespace

from ..session import command_session
from ..spark.files import looks_like_a_path
from ..starter import draft_config


def run(arguments: Namespace) -> None:
    places = arguments.events, arguments.students
    spark = command_session(arguments.verbose, catalog=not all(map(looks_like_a_path, places)))
    print(draft_config(spark, *places), end="")
