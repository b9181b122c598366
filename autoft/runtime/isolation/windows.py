"""Windows has no private copies, so a trial may write only where the policy lets all write."""

from __future__ import annotations

import os
import sys

from .. import channel
from ..audit import COMPILED_WRITE, opens_to_write
from .current import is_path
from .policy import Policy, is_inside, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHANGED_ARGUMENTS = {
    **dict.fromkeys((COMPILED_WRITE, "os.remove", "os.rmdir", "os.truncate"), (0,)),
    "os.rename": (0, 1),
    "shutil.copyfile": (1,),
}
_TRACKERS = (f"{os.sep}mlruns{os.sep}", ".tfevents.")  # each run makes files with new names


def install(policy: Policy) -> None:
    allowed = [os.path.normcase(path) for path in (*policy.outputs, *policy.shared)]
    home = os.path.normcase(os.path.expanduser("~") + os.sep)
    settings = (f"{home}.", f"{home}appdata{os.sep}")

    def check(file: Any, appends: bool = False) -> None:
        if not is_path(file) or os.fsdecode(file).lower() in ("nul", "con"):
            return
        shown = os.path.realpath(os.fsdecode(file))
        path = os.path.normcase(shown)
        if path.startswith("\\\\.\\") or any(is_inside(path, folder) for folder in allowed):
            return
        if any(word in path for word in _TRACKERS) or (appends and path.endswith(".log")):
            return
        in_project = is_inside(os.path.normcase(os.getcwd()), os.path.dirname(path))
        if ".pyc" in path or (path.startswith(settings) and not in_project):
            raise PermissionError(f"autoft: {refusal(shown)}")  # libraries go on without these
        channel.let_output_pass()
        os.write(2, f"autoft: {refusal(shown)}\n".encode(errors="replace"))
        os._exit(1)  # the script might catch an exception, and go on with an older file

    def on_audit(event: str, args: tuple[Any, ...]) -> None:
        if opens_to_write(event, args):
            check(args[0], appends=bool(args[2] & os.O_APPEND))
        for at in _CHANGED_ARGUMENTS.get(event, ()):
            check(args[at])

    sys.addaudithook(on_audit)
