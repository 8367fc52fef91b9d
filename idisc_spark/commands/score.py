from argparse import Namespace

from ..config import load_config
from ..errors import IDiscError
from ..progress import stage
from . import load_model, read_tables


def run(arguments: Namespace) -> None:
    config = load_config(arguments.config, arguments.set)
    if arguments.per and arguments.top is None:
        raise IDiscError("--per needs --top, the number of students to flag for each.")
    model = load_model(arguments.model, config)
    model = model.adjusted(keep=[*model.settings.students.keep, *arguments.per])

    from ..spark.conventions import clock_for
    from ..spark.ranking import flag_top

    clock_for(model.settings, model.record.calendar).as_of(arguments.as_of)
    serving = model.serve(*read_tables(config, arguments), arguments.as_of)
    check = serving.check()
    scores = serving.scores()
    if arguments.top is not None:
        scores = flag_top(scores, arguments.top, arguments.per)
    with stage("Scoring"):
        scores.write.partitionBy("as_of").option("partitionOverwriteMode", "dynamic").parquet(
            arguments.out, "overwrite"
        )
    print(check, f"Wrote the scores to {arguments.out}", sep="\n\n")
