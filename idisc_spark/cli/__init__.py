"""The `idisc` command. Each subcommand's module is imported only when it runs."""

import io
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from .failures import explain_error
from .parser import build_parser
from .terminal import showing_progress


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    That is 0 for success, 2 for a fault that the user can mend, which gets a short message, and 1 for any
    other error, which gets a traceback. Passwords are hidden in both.
    """
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's values, and TOML, need UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with showing_progress():
            command = import_module(f".{arguments.command}", __package__)
            command.run(arguments)
    except Exception as error:
        from idisc_spark.config.secrets import redact

        message = explain_error(error)
        if message is None or arguments.verbose:
            print(redact(traceback.format_exc()), file=sys.stderr)
        if message is None:
            return 1
        print(f"idisc: {redact(message)}", file=sys.stderr)
        return 2
    return 0


def launch(*leading_arguments: str) -> None:
    """Run `main` with `leading_arguments` before the process's arguments, and exit only if it fails.

    Databricks ignores what an entry point returns, and can take even `sys.exit(0)` for a failure.
    """
    status = main([*leading_arguments, *sys.argv[1:]])
    if status != 0:
        sys.exit(status)
