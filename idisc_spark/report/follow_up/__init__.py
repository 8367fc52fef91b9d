"""In plain words: whether the published lists helped, and whether to replace a model."""

from idisc_spark.report.accuracy import JsonObject

from .published import published_lists_section
from .section import Section
from .two_models import two_models_section


def follow_up_section(evaluation: JsonObject) -> Section | None:
    """Describe an evaluation made with `--scores` or `--against`, and return None for any other."""
    if "impact" in evaluation:
        return published_lists_section(evaluation)
    if "against" in evaluation:
        return two_models_section(evaluation["model_id"], evaluation["against"])
    return None
