"""Hyperparameter search for fine-tuning scripts.

Training scripts import this module, so it loads nothing until a name is used.
"""

import os

__version__ = "0.3.0"
__all__ = ["AutoftError", "Search", "load", "report", "report_final_result", "run"]

# In a checkout, strategies/ and evaluators/ lie beside this package and not inside it.
if not os.path.isdir(os.path.join(__path__[0], "strategies")):
    __path__.append(os.path.dirname(__path__[0]))

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autoft.api.result import load
    from autoft.api.run import run
    from autoft.api.search import Search
    from autoft.core.errors import AutoftError
    from autoft.runtime.report import report, report_final_result

_HOMES = {
    "AutoftError": "core.errors",
    "Search": "api.search",
    "load": "api.result",
    "report": "runtime.report",
    "report_final_result": "runtime.report",
    "run": "api.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'autoft' has no attribute {name!r}")
    return getattr(__import__(f"autoft.{_HOMES[name]}", fromlist=[name]), name)
