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
    # With no config, the overrides are applied to an empty one.
    display = load_config(arguments.config or os.devnull, arguments.set).display
    model = load_model(arguments.model, Config(display=display))
    report_path = model.report(arguments.out, arguments.evaluation)
    print(f"Wrote {report_path}")
