"""iDisc on Spark: common and distinctive behaviour patterns, and who is at risk tonight."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .records import VERSION

# spark-submit installs nothing, so pip has had no chance to refuse an old Python.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"idisc: this needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}. "
        "Point PYSPARK_PYTHON at a newer one, or choose a newer runtime."
    )

if TYPE_CHECKING:
    from .config.modes import Bins, Category, Cycle, Time
    from .core.patterns.levels import factorize
    from .errors import IDiscError
    from .estimator import IDisc
    from .model import IDiscModel, publish
    from .simulation import Simulation
    from .spark.contacts import Contacts
    from .spark.ranking import flag_top

__version__ = VERSION
__all__ = [
    "Bins",
    "Category",
    "Contacts",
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

# Each public name is imported from its module on first use. Executors import this package but have only
# numpy, scipy and pyarrow, and `idisc --help` should not wait for any heavy library.
_MODULE_BY_NAME = {
    "Bins": ".config.modes",
    "Category": ".config.modes",
    "Contacts": ".spark.contacts",
    "Cycle": ".config.modes",
    "IDisc": ".estimator",
    "IDiscError": ".errors",
    "IDiscModel": ".model",
    "Simulation": ".simulation",
    "Time": ".config.modes",
    "factorize": ".core.patterns.levels",
    "flag_top": ".spark.ranking",
    "publish": ".model",
}


def __getattr__(name: str) -> Any:
    """Import a public name, such as `IDisc`, when it is first asked for."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(_MODULE_BY_NAME[name], __name__)
    return getattr(module, name)
