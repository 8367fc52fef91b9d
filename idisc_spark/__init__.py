"""iDisc on Spark: common and distinctive behaviour patterns, and who is at risk tonight."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.levels import factorize
    from .errors import IDiscError
    from .estimator import IDisc
    from .model import IDiscModel
    from .modes import Bins, Category, Cycle, Time
    from .publishing import publish
    from .simulation import Simulation
    from .spark.ranking import flag_top

__version__ = "0.1.0"
__all__ = [
    "Bins",
    "Category",
    "Cycle",
    "IDisc",
    "IDiscError",
    "IDiscModel",
    "Simulation",
    "Time",
    "factorize",
    "flag_top",
    "publish",
]

# Imported on first use: executors have only numpy, scipy and pyarrow, and `idisc --help` needs none.
_HOMES = {
    "factorize": ".core.levels",
    "IDiscError": ".errors",
    "IDisc": ".estimator",
    "IDiscModel": ".model",
    "publish": ".publishing",
    "Simulation": ".simulation",
    "flag_top": ".spark.ranking",
    **dict.fromkeys(["Bins", "Category", "Cycle", "Time"], ".modes"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
