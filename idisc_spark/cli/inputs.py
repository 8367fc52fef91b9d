"""What the commands read: the tables that a config names, and a saved model."""

from argparse import Namespace
from collections.abc import Sequence
from glob import glob
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from idisc_spark.config.file import Config
from idisc_spark.config.tonight import settings_for_tonight
from idisc_spark.progress import stage

if TYPE_CHECKING:
    from idisc_spark.model import IDiscModel
    from idisc_spark.spark.log import Tables
    from idisc_spark.workflows.study import Study

_SMALL_BYTES = 20_000_000


def read_tables(config: Config, arguments: Namespace) -> "Tables":
    """Start Spark and open the two tables, keeping apart the roster's rows that `students.where` removes."""
    with stage("Starting Spark"):
        from idisc_spark.io.sources import read

        from .session import command_session

        spark = command_session(arguments.verbose, _uses_catalog(config, arguments), _is_small(config))
    with stage("Opening the tables"):
        return read.read_tables(spark, config)


def _is_small(config: Config) -> bool:
    """Tell whether the events are files on this machine, of about a million rows at most."""
    if not all(source.path for source in config.event_sources):
        return False
    patterns = [pattern for source in config.event_sources for pattern in source.path]
    paths = [Path(match) for pattern in patterns for match in glob(pattern)]
    total_bytes = 0
    for path in paths:
        for file in chain([path], path.rglob("*")):
            total_bytes += file.lstat().st_size
            if total_bytes >= _SMALL_BYTES:
                return False
    return bool(paths)


def _uses_catalog(config: Config, arguments: Namespace) -> bool:
    """Tell whether the command reads or writes any table of Spark's catalog."""
    sources = [*config.event_sources, config.students, *filter(None, [config.contacts])]
    tables = [table for source in sources for table in (source, *source.lookup)]
    reads = any((table.table or table.query) and table.format != "jdbc" for table in tables)
    return reads or bool(getattr(arguments, "table", None))


def load_model(path: str, config: Config) -> "IDiscModel":
    """Load the saved model under tonight's settings. It keeps its id, so that scores name its file."""
    from idisc_spark.model import IDiscModel

    record = IDiscModel.load(path).record
    return IDiscModel(record.with_settings(settings_for_tonight(record.settings, config)))


def read_study(config: Config, arguments: Namespace, by: Sequence[str] = ()) -> "Study":
    """Open the config's tables, and run Spark's part of a fit on them."""
    tables = read_tables(config, arguments)

    from idisc_spark.workflows.study import gather

    return gather(tables, config.settings(), arguments.as_of, by)
