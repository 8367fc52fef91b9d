"""`idisc init`: a config to start from, guessed from the events and the roster."""

from argparse import Namespace

from idisc_spark.cli.session import command_session
from idisc_spark.io.sources.paths import looks_like_a_path

from .draft import draft_config


def run(arguments: Namespace) -> None:
    """Print a draft config for the two inputs, each of which is a path or a catalog table."""
    both_are_paths = looks_like_a_path(arguments.events) and looks_like_a_path(arguments.students)
    spark = command_session(arguments.verbose, catalog=not both_are_paths)
    print(draft_config(spark, arguments.events, arguments.students, arguments.set), end="")
