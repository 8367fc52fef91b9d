"""`idisc report`: the HTML report of a saved model."""

import os
from argparse import Namespace

from idisc_spark.config.file import Config, load_config
from idisc_spark.errors import IDiscError

from .inputs import load_model


def run(arguments: Namespace) -> None:
    """Write a saved model's report. Of the config and `--set`, only the names in [display] apply."""
    for override in arguments.set:
        if not override.strip().startswith("display."):
            raise IDiscError(f"--set {override} cannot change a report; only the keys of [display] can.")
    if arguments.comparison and not arguments.paper:
        raise IDiscError("--comparison adds to the files of --paper; give that a folder too.")
    # With no config, the overrides are applied to an empty one.
    display = load_config(arguments.config or os.devnull, arguments.set).display
    model = load_model(arguments.model, Config(display=display))
    report_path = model.report(arguments.out, arguments.evaluation)
    print(f"Wrote {report_path}")
    if arguments.paper:
        names = model.plot.save(arguments.paper, arguments.evaluation, arguments.comparison)
        print(f"Wrote {len(names)} figures and tables in {arguments.paper}")
