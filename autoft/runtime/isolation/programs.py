"""Where the kernel has no guard, other programs see the project's copy and nothing else of the
view. So the script may not start one on a path that leads elsewhere.
"""

from __future__ import annotations

import os
import sys

from .. import origin
from .policy import OWN, SHARED, is_inside
from .view import RefusedError, View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python has the view. The others only read.
_HARMLESS = r"\s*(#|(\w+=\S*\s+)*(\S*/)?(python[\d.]*|torchrun|accelerate|deepspeed|source|\.)\s)"
_COMMAND_AT = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1}
_MAX_SCRIPT_BYTES = 1 << 16
_REFUSAL = (
    "this system cannot keep another program from changing {0}. "
    "To let all trials use it in place, add --shared {0}"
)


def install(view: View) -> None:
    def on_audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _COMMAND_AT and origin.is_called_by_user():  # a library starts only compilers
            command = args[_COMMAND_AT[event]]
            words = command if isinstance(command, (list, tuple)) else [command]
            folder = os.fsdecode(args[2] or ".") if event == "subprocess.Popen" else "."
            check(view, list(map(os.fsdecode, words)), os.path.abspath(folder))

    sys.addaudithook(on_audit)


def check(view: View, command: list[str], folder: str) -> None:
    """Looks at the command's words, and at those of the shell scripts that it names."""
    import re

    lines, seen = [" ".join(command)], set()
    for line in lines:
        is_harmless = re.match(_HARMLESS, line)
        plain = os.path.expandvars(
            re.sub(_HARMLESS + r"[^;&|>]*", "", line) if is_harmless else line
        )
        for word in re.findall(r"""[^\s"'=;&|<>()`]+""", plain) if line.strip()[:1] != "#" else []:
            path = os.path.join(folder, os.path.expanduser(word))
            if "://" in word or path in seen:
                continue
            seen.add(path)
            spot = view.find(os.path.normpath(path))
            is_right = spot.owner == OWN and spot.place == os.path.normpath(path)
            is_program = os.path.isfile(spot.place) and os.access(spot.place, os.X_OK)
            is_output = any(is_inside(spot.path, output) for output in view.policy.outputs)
            if not (is_right or is_program or is_output or spot.owner == SHARED):
                raise RefusedError(_REFUSAL.format(spot.path or "/"))
            if spot.path.endswith((".sh", ".bash")) and os.path.isfile(spot.place):
                with open(spot.place, errors="replace") as file:
                    lines += file.read(_MAX_SCRIPT_BYTES).replace("\\\n", " ").splitlines()
