"""A script may keep its best model in memory, as a deep copy, and save it at the end."""

from __future__ import annotations

import sys

from .. import channel
from ..patching import safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_REPORTED = 10_000
_reported = 0


def _report(caller: Any) -> None:
    global _reported
    if _reported < _MOST_REPORTED and "-packages" not in caller.f_code.co_filename:
        _reported += 1
        channel.send("deepcopy", place=f"{caller.f_code.co_filename}:{caller.f_lineno}")


def _patch(module: Any) -> None:
    original = module.deepcopy

    def deepcopy(x: Any, memo: Any = None, *more: Any) -> Any:
        if memo is None:  # else this is a part of a larger copy
            safely(_report, sys._getframe(1))
        return original(x, memo, *more)

    deepcopy.__module__, deepcopy.__qualname__ = "copy", "deepcopy"
    module.deepcopy = deepcopy


PATCHES = {"copy": _patch}
