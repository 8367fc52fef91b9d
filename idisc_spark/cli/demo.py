"""`idisc demo`: every job, run on a simulated term."""

from argparse import Namespace
from datetime import timedelta
from pathlib import Path
from shlex import quote

from idisc_spark.errors import IDiscError
from idisc_spark.estimator import IDisc
from idisc_spark.model import is_model, model_file, publish
from idisc_spark.progress import stage
from idisc_spark.report.destination import claim_report
from idisc_spark.report.lists.files import ListFiles
from idisc_spark.simulation import Simulation

from .inputs import read_tables
from .outputs import claim_evaluation, claim_file, write_json

_TERM = Simulation()
_HELD_OUT = "enrolment_id % 5 = 0"
_LIST_LENGTH = 20
_TONIGHT = _TERM.start + timedelta(days=28)


def run(arguments: Namespace) -> None:
    """Simulate a term, fit on four students in five, and evaluate, report on and list the others."""
    folder = Path(arguments.out)
    config = _write_simulated_term(folder)
    print(f"This data is simulated: {_TERM.students:,} students, with four known patterns.")

    idisc = IDisc.from_config(config)
    claim_evaluation(str(folder / "evaluation.json"), idisc.config)
    claim_file(model_file(folder / "model"), idisc.config, "an iDisc model", is_model)
    claim_report(folder / "report")
    list_path = folder / "list.html"
    ListFiles(list_path, per=[]).refuse_files_in_the_way(["list.html"])
    events, students, _ = read_tables(idisc.config, arguments)
    model = idisc.fit(events, students.where(f"NOT {_HELD_OUT}"))
    model.save(folder / "model")
    print(model, end="\n\n")

    held_out = students.where(_HELD_OUT)
    evaluation = model.evaluate(events, held_out)
    write_json(str(folder / "evaluation.json"), evaluation)
    overall = evaluation["splits"]["saved"]["overall"]
    print(
        f"Held-out AUC: {overall['model']['auc']:.3f} on {overall['students']:,} unseen students "
        f"(patterns alone {overall['patterns']['auc']:.3f}, "
        f"activity summaries alone {overall['summaries']['auc']:.3f})"
    )

    named_model = model.adjusted(display={"positive": "Dropped out", "negative": "Completed"})
    report_path = named_model.report(folder / "report", evaluation)
    # Not in `scores`, which the command that is printed below would write.
    scores_path = folder / "unseen-scores"
    # Two nights, so that the list can say what has changed since the last one.
    week_ago = _TONIGHT - timedelta(days=7)
    for night in (week_ago, _TONIGHT):
        published = publish(
            named_model, events, held_out, out=scores_path, as_of=night, top=_LIST_LENGTH, list=list_path
        )
    print(f"\nListed the {_LIST_LENGTH} unseen students most at risk on {_TONIGHT}. {published.lists}")

    quoted_folder = quote(str(folder))
    print(f"\nThe config and files to copy from are in {folder}. To score everyone:")
    print(
        f"  idisc score {quoted_folder}/config.toml --model {quoted_folder}/model "
        f"--out {quoted_folder}/scores --as-of {_TONIGHT}"
    )
    print(f"\nTo see how the two groups differ, open {report_path}")
    print(f"To see who is at risk and why, open {list_path}")


def _write_simulated_term(folder: Path) -> Path:
    """Write the simulated tables and their config into `folder`, and return the config's path.

    An earlier demo whose config is untouched is used again. A folder with anything else in it is refused.
    """
    config = folder / "config.toml"
    if config.is_file() and config.read_bytes() == _TERM.config().encode():
        return config
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise IDiscError(f"{folder} holds other files; give --out a new or empty folder.")
    with stage("Simulating a term"):
        return _TERM.write(folder)
