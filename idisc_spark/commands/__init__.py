"""One module a subcommand, each with `run(arguments)`. A faulty config is refused before Spark starts."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from ..config import Config
from ..progress import stage

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from ..model import IDiscModel


def read_tables(config: Config, arguments: Namespace) -> "tuple[DataFrame, DataFrame]":
    with stage("Starting Spark"):
        from ..session import command_session
        from ..spark.sources import read_source

        spark = command_session(arguments.verbose, _uses_catalog(config, arguments))
    with stage("Opening the tables"):
        return read_source(spark, config.events, "events"), read_source(spark, config.students, "students")


def _uses_catalog(config: Config, arguments: Namespace) -> bool:
    tables = [table for source in (config.events, config.students) for table in (source, *source.lookup)]
    reads = any((table.table or table.query) and table.format != "jdbc" for table in tables)
    return reads or bool(getattr(arguments, "table", None))


def load_model(path: str, config: Config) -> "IDiscModel":
    """The saved model, with whichever of its adjustable settings the config sets."""
    from ..model import ADJUSTABLE, IDiscModel

    sections = {
        section: getattr(config, section).model_dump(include=set(names), exclude_unset=True)
        for section, names in ADJUSTABLE.items()
    }
    return IDiscModel.load(path).with_sections(sections)


def write_json(path: str, content: Any) -> None:
    from ..storage import write_bytes

    write_bytes(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode())
