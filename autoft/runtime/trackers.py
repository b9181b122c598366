"""What W&B and MLflow share: a run's name and group, and closing it when its trial is stopped."""

from __future__ import annotations

import os
import signal
import threading
from typing import Any, Callable

from .patching import safely

GROUP = "AUTOFT_RUN_GROUP"  # the same for all trials of a search; unset in the look at the options
NAME = "AUTOFT_RUN_NAME"

_closers: list[tuple[int, Callable[[], None]]] = []


def run_name(own: str | None) -> str:
    """The trial's name, after the name that the script gives its run."""
    trial = os.environ[NAME]
    return trial if not own else own if own.endswith(trial) else f"{own}-{trial}"


def close_on_stop(close: Callable[[], None]) -> None:
    """A script that handles SIGTERM itself is left to close its runs, too."""
    _closers.append((os.getpid(), close))
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _close_and_end)


def _close_and_end(*_: Any) -> None:
    if signal.getsignal(signal.SIGTERM) is _close_and_end:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a launcher passes the signal on again
    for pid, close in _closers:
        if pid == os.getpid():  # not in a forked worker
            safely(close)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTERM)
