"""From each older format of model.json to the next."""

import hashlib
from typing import Any


def from_format_1(tree: dict[str, Any], content: bytes) -> None:
    """Change the parsed `tree` of a file with this `content` from format 1 to format 2, in place.

    Format 2 names each head's inputs, where format 1 left them to their order.
    """
    predictor = tree["predictor"]
    features = predictor["features"]
    timed = any(axis["kind"] == "time" for axis in features["grid"]["axes"])
    summaries = ["events", "cells", *(["active", "first", "last", "recent"] if timed else [])]
    totals = ["total", *(["total_recent", "total_last"] if timed else [])]
    inputs = [
        *(["pattern", -1, index] for index in range(len(features["basis"]["levels"]))),
        *([kind] for kind in summaries),
        *(
            [kind, mode, index]
            for mode, values in enumerate(features["values"])
            for kind in totals
            for index in range(len(values))
        ),
        *([kind] for kind in ("duration", "late", "lateness", "remaining")),
    ]
    features |= {"inputs": inputs, "attributes": [], "twins": predictor.pop("twins")}
    for horizon in predictor["horizons"]:
        horizon |= dict.fromkeys(("reach", "directions"), [0] * len(inputs))
    predictor["norms"] = None
    tree["settings"]["model"]["classmates"] = False
    # The id was a digest of the file, but an adjusted model was saved under the id of its original.
    unnamed = content.strip().replace(f'"model_id":"{tree["model_id"]}"'.encode(), b'"model_id":""', 1)
    tree |= {"format": 2, "model_id": hashlib.sha256(unnamed).hexdigest()[:12]}


def from_format_2(tree: dict[str, Any]) -> None:
    """Change the parsed `tree` from format 2 to format 3, in place.

    Format 2 said how many of a cohort's students stood for it. Now all of them do. It counted no event from
    before a student's start.
    """
    for mode in tree["settings"]["modes"]:
        if mode["kind"] == "time":
            mode["lead"] = 0
    tree["predictor"].pop("panel", None)
    tree["format"] = 3
