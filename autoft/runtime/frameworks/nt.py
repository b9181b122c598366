"""Windows: ends a trial before it writes into the project, since it has no private copy there.

It would overwrite the user's files, and other trials would take its checkpoint for their own.
"""

from __future__ import annotations

import os
import sys

from .. import channel, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Two lines: the project's folders, and the paths that trials may write to.
READ_ONLY = "AUTOFT_READ_ONLY"
_LOGS = (f"{os.sep}wandb{os.sep}", f"{os.sep}mlruns{os.sep}", "mlflow.db", ".tfevents.", ".log")
_CHANGED_ARGUMENTS = {"os.remove": (0,), "os.truncate": (0,), "os.rename": (0, 1)}
_REFUSAL = (
    "autoft: the script writes {} in your project. On Windows all trials share that folder, so "
    "have it write under its output flag's folder, or allow this with --shared PATH\n"
)


def _is_among(path: str, folders: str) -> bool:
    names = (os.path.normcase(folder).rstrip(os.sep) for folder in folders.split(os.pathsep))
    return (path + os.sep).startswith(tuple(name + os.sep for name in names if name))


def _refuse(file: Any) -> None:
    if (shown := files.absolute(file)) is None:
        return
    path = os.path.normcase(os.path.realpath(shown))
    project, shared = os.environ.get(READ_ONLY, "\n").split("\n")
    if not _is_among(path, project) or _is_among(path, shared):
        return
    if not any(word in path for word in _LOGS):
        channel.let_output_pass()
        os.write(2, _REFUSAL.format(shown).encode(errors="replace"))
        os._exit(1)  # the script might catch an exception, and go on with an older file


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        _refuse(args[0])
    for at in _CHANGED_ARGUMENTS.get(event, ()):
        _refuse(args[at])


def guard_project(_module: Any) -> None:
    if READ_ONLY in os.environ:
        sys.addaudithook(_on_audit)
        files.before_write.append(_refuse)


PATCHES = {"nt": guard_project}
