"""Keeps a trial on its own GPUs, and tells it the size of its terminal."""

from __future__ import annotations

import os
import sys

from ..channel import SUPERVISOR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OWN_GPUS = "AUTOFT_GPUS"  # the value that autoft gave to CUDA_VISIBLE_DEVICES
VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


def _own_gpus_for(own: list[str], value: str) -> str:
    """The trial's GPUs that stand in for those in `value`."""
    asked = [entry.strip() for entry in value.split(",") if entry.strip()]
    if not asked or asked[0].startswith("-"):  # this process wants no GPU
        return value
    is_rank = asked == [os.environ.get("LOCAL_RANK")]
    if set(asked) <= set(own) and not is_rank:
        return value
    if all(entry.isdigit() and int(entry) < len(own) for entry in asked):
        return ",".join(own[int(entry)] for entry in asked)
    return ",".join(own[: len(asked)])


def keep_own_gpus(module: Any) -> None:
    if OWN_GPUS not in os.environ:
        return
    own = os.environ[OWN_GPUS].split(",")
    set_variable = module._Environ.__setitem__

    def set_within(environ: Any, name: Any, value: Any) -> None:
        if isinstance(name, str) and name in VARIABLES and isinstance(value, str):
            value = _own_gpus_for(own, value)
        set_variable(environ, name, value)

    module._Environ.__setitem__ = set_within
    os.environ.setdefault(VARIABLES[0], ",".join(own))
    for name in VARIABLES:  # a shell script or a launcher may have changed them
        if name in os.environ:
            os.environ[name] = os.environ[name]


def answer_for_terminal(module: Any) -> None:
    """Only standard input is a terminal (see processes/supervisor.py), and nobody types there."""
    if SUPERVISOR not in os.environ or os.name == "nt" or not os.isatty(0):
        return
    size, ask, isatty = os.get_terminal_size(0), os.get_terminal_size, os.isatty

    def get_terminal_size(fd: int = 1) -> os.terminal_size:
        return size if fd in (0, 1, 2) else ask(fd)

    module.get_terminal_size = get_terminal_size
    # A script that saw a terminal would ask its user questions.
    module.isatty = lambda fd: fd != 0 and isatty(fd)
    vars(sys.stdin)["isatty"] = lambda: False


def _patch(module: Any) -> None:
    keep_own_gpus(module)
    answer_for_terminal(module)


PATCHES = {"os": _patch}
