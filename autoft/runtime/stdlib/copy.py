"""A script may keep its best model in memory, as a deep copy, and save it at the end."""

from __future__ import annotations

import sys

from .. import channel, origin
from ..patching import safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_REPORTED = 10_000
_reported = 0
_in_loop: dict[str, bool] = {}


def _report(caller: Any) -> None:
    global _reported
    file = caller.f_code.co_filename
    if _reported < _MOST_REPORTED and origin.is_users(file):
        _reported += 1
        place = f"{file}:{caller.f_lineno}"
        if place not in _in_loop:
            _in_loop[place] = _is_in_a_loop(caller)
        channel.send("deepcopy", place=place, in_loop=_in_loop[place])


def _is_in_a_loop(frame: Any) -> bool:
    """Whether a later instruction jumps back over the one that runs now."""
    import dis

    jumps = {*dis.hasjrel, *dis.hasjabs}
    return any(
        each.opcode in jumps and each.argval <= frame.f_lasti <= each.offset
        for each in dis.get_instructions(frame.f_code)
    )


def _patch(module: Any) -> None:
    original = module.deepcopy

    def deepcopy(x: Any, memo: Any = None, *more: Any) -> Any:
        if memo is None:  # else this is a part of a larger copy
            safely(_report, sys._getframe(1))
        return original(x, memo, *more)

    deepcopy.__module__, deepcopy.__qualname__ = "copy", "deepcopy"
    module.deepcopy = deepcopy


PATCHES = {"copy": _patch}
