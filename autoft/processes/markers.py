"""Finding processes whose supervisor is gone, by a variable that they all inherit.

A marker names the search, the autoft that started the tree, and the tree. A fork adds its number.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from autoft.processes.supervisor import GRACE

if TYPE_CHECKING:
    import psutil

VARIABLE = "AUTOFT_MARKER"


def make(search: str, number: int) -> str:
    return f"{search}/{os.getpid()}/{number}"


def sweep_tree(marker: str) -> None:
    _sweep(lambda found, _process: f"{found}/".startswith(f"{marker}/"))


def sweep_search(search: str) -> None:
    """Ends what a dead autoft left. A copy of the output folder may be running, and stays."""
    import psutil

    def left_behind(marker: str, process: psutil.Process) -> bool:
        if not marker.startswith(f"{search}/"):
            return False
        try:
            owner = psutil.Process(int(marker.split("/")[1]))
            reused_id = owner.create_time() > process.create_time()
            return reused_id or owner.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    _sweep(left_behind)


def _sweep(matches: Callable[[str, psutil.Process], bool]) -> None:
    import psutil

    warned: set[psutil.Process] = set()
    force_at = time.monotonic() + GRACE
    while True:
        found = 0
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if matches(process.environ().get(VARIABLE, ""), process):
                    if time.monotonic() > force_at:
                        process.kill()
                    elif process not in warned:
                        process.terminate()
                        warned.add(process)
                    found += 1
        if not found:
            return
        time.sleep(0.05)
