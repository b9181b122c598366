"""Sends events to autoft through the pipe of the trial's output, so that they keep their order.

An event is one line: MARK, then a Python literal. autoft takes it out of the log.
"""

from __future__ import annotations

import marshal
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    # All that a trial can tell. mypy checks each sender against these.
    OfProcess = Literal["start", "exit", "terminated", "error"]
    OfTraining = Literal["step", "optimizer", "weights", "metrics", "deepcopy"]
    OfFiles = Literal["write", "append", "saved", "copy", "move", "read", "read_model"]
    OfOldFiles = Literal["loaded", "optimizer_loaded", "rewritten"]
    OfValues = Literal["parsed", "declined", "left_over_read", "in_use", "mark"]
    Kind = OfProcess | OfTraining | OfFiles | OfOldFiles | OfValues

MARK = b"\x1eautoft "
PIPE = "AUTOFT_PIPE"  # "INODE PATH" of the pipe; empty where pipes have no path
SUPERVISOR = "AUTOFT_SUPERVISOR"  # its process id
SETTINGS = "AUTOFT_SETTINGS"  # what to look for in this trial, by `encode_settings`
MARSHAL_VERSION = 2  # one that every Python reads
_RELAY_SECONDS = 0.003

_settings: dict[str, Any] = {}
_main_process = 0


def begin() -> None:
    global _main_process
    _main_process = os.getpid()


def is_forked_by_script() -> bool:
    return os.getpid() != _main_process


def encode_settings(settings: dict[str, Any]) -> str:
    return marshal.dumps(settings, MARSHAL_VERSION).hex()  # json would need imports at start-up


def setting(name: str) -> Any:
    if not _settings and SETTINGS in os.environ:
        _settings.update(marshal.loads(bytes.fromhex(os.environ[SETTINGS])))
    return _settings.get(name)


def send(kind: Kind, /, **fields: Any) -> None:
    """Fields hold plain Python values; see `number` for floats."""
    if PIPE not in os.environ:
        return
    line = MARK + ascii({"event": kind, **fields}).encode() + b"\n"
    inode, _, path = os.environ[PIPE].partition(" ")
    try:
        if not path:
            os.write(2, line)
        elif os.stat(path).st_ino == int(inode):  # in a container, the path may be another's
            # Opened each time, since a script may close or redirect any descriptor that we keep.
            descriptor = os.open(path, os.O_WRONLY)
            try:
                os.write(descriptor, line)
            finally:
                os.close(descriptor)
    except OSError:
        return


def is_first_process() -> bool:
    """Whether this is the trial's command itself."""
    return os.environ.get(SUPERVISOR) == str(os.getppid())


def let_output_pass() -> None:
    """Waits for what was printed, where it goes through a relay such as `| tee`."""
    inode = os.environ.get(PIPE, "").partition(" ")[0]
    try:
        stdout = os.fstat(1)
    except OSError:
        return
    is_pipe = stdout.st_mode & 0o170000 == 0o010000
    if inode and is_pipe and stdout.st_ino != int(inode):
        time.sleep(_RELAY_SECONDS)


def number(value: Any) -> float | str | None:
    """A scalar of any library as a float, or as text if it is not finite. None for all else."""
    if isinstance(value, (str, bytes, bool)):
        return None
    try:
        result = float(value.item() if hasattr(value, "item") else value)
    except Exception:
        return None
    return result if result - result == 0 else repr(result)
