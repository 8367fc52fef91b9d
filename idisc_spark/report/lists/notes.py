"""The notes that keep a reader from misreading a list."""

from idisc_spark.records.model import Record
from idisc_spark.report.names import nouns, outcome

from .content import Night


def notes_for_the_reader(record: Record) -> list[str]:
    """Write the notes that hold for all of a model's lists."""
    noun, settings, grid = nouns(record), record.settings, record.predictor.grid
    notes = [
        f"The risk is the model’s estimate of the probability of {outcome(record, 1)}. "
        f"It is not a verdict, and {noun.students} who are not listed can be at risk too.",
        "A reason goes with that outcome, and need not be its cause. "
        "Only what raises the risk is shown, and only recorded activity is seen.",
    ]
    if settings.students.attributes:
        notes.append(
            f"Background is what the roster says. It is nothing that the {noun.student} has done in this "
            f"{noun.cohort}, and is not for repeating to them as a fault."
        )
    peers = f"of the same {noun.cohort}" if settings.students.cohort else "who began at about the same time"
    notes.append(
        f"Figures for {noun.classmates}, and the {noun.cohort}’s average, are of the {noun.students} {peers} "
        "who have come as far and have not left. “Most” is more than half."
    )
    if grid.time_axis is not None:
        unit = grid.unit
        earlier = (
            f"{unit.capitalize()} 1 includes the {grid.lead.removeprefix('1 ')} before the start."
            if grid.lead
            else f"Nothing from before {unit} 1 is counted either."
        )
        notes.append(
            f"Only complete {unit}s are counted, so the {noun.student} may have done something since the "
            f"last {unit} shown. {earlier}"
        )
    if settings.is_weighted:
        notes.append(f"The log is already summed, so each number of {noun.events} is a sum of its weights.")
    return notes


def notes_on_changes(
    previous: Night | None, has_model_changed: bool, shows_came_off: bool, has_history: bool
) -> list[str]:
    """Write the notes on what a list says of earlier nights. `previous` is the night of the list before."""
    if previous is None:
        notes = ["There is no earlier list to compare with, so everyone is new."]
    elif shows_came_off:
        notes = [
            f"The last list was as of {previous.name}, and “new” means not on that one. A list has only so "
            "many places, so coming off it does not mean that the risk has gone."
        ]
    else:
        notes = [
            f"The rules for filling the lists have changed since the last one, as of {previous.name}, so "
            "those who came off are not shown this time."
        ]
    if has_model_changed:
        notes.append("The model has changed since the last list, which also moves the risks.")
    if has_history:
        notes.append(
            "Earlier risks are those of the model then in use. The count of times includes tonight, and any "
            "night on which the list was made but not sent."
        )
    return notes
