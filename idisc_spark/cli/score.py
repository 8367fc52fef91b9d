from argparse import Namespace

from idisc_spark.config.clock import clock_for
from idisc_spark.core.control import control_for
from idisc_spark.io.storage import read_config
from idisc_spark.progress import record_stage_times

from .inputs import load_model, read_tables
from .outputs import refuse_input, roster_source


def run(arguments: Namespace) -> None:
    """Run `idisc score`: publish a night and its lists, and print what the checks found."""
    config = read_config(arguments.config, arguments.set)
    model = load_model(arguments.model, config)

    from idisc_spark.io.sinks.parquet import claim_folder
    from idisc_spark.io.sources.contacts import read_contacts
    from idisc_spark.workflows.publish import checked_options, publish_night

    # What can be refused without Spark is refused before it starts.
    clock_for(model.settings, model.record.calendar).as_of(arguments.as_of)
    if arguments.list is not None:
        refuse_input(arguments.list, config)
    quota, _ = checked_options(arguments.out, arguments.top, arguments.per, arguments.list)
    control_for(arguments.control, arguments.control_seed, quota)
    if arguments.out is not None:
        refuse_input(arguments.out, config)
        claim_folder(arguments.out)

    names = ("out", "table", "as_of", "top", "per", "replace", "control", "control_seed")
    options = {name: getattr(arguments, name) for name in names}
    with record_stage_times():
        tables = read_tables(config, arguments)
        options["contacts"] = read_contacts(tables.students.sparkSession, config) if quota else None
        published = publish_night(
            model.record, tables, list_path=arguments.list, roster_source=roster_source(config), **options
        )
    print(published, f"Wrote the scores to {arguments.out or arguments.table}", sep="\n\n")
    if published.lists:
        files = published.lists.files
        print(f"Wrote {'the list' if files == 1 else f'{files:,} lists'} to {arguments.list}")
