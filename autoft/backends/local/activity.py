"""For how long a trial has shown no sign of progress."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

CHECK_SECONDS = 5.0
BUSY_SHARE = 0.05  # of a core; the threads of a tracker or a progress bar take less
_GROWTH_BYTES = 1 << 20
# These are in use during a hang too.
_SYSTEM, _TRACKER = ("/proc/", "/sys/", "/dev/"), f"{os.sep}wandb{os.sep}"


class Activity:
    """Signs are output, the runtime's events, a file that is read or grows, and growing memory."""

    def __init__(self) -> None:
        self.quiet_seconds = 0.0
        self.computes = False
        self._heard_at = self._checked_at = time.monotonic()
        self._looked = False  # whether the values below are those of the last check
        self._files: set[tuple[str, int, int]] = set()
        self._most_memory = 0
        self._cpu_seconds = 0.0

    def hear(self) -> None:
        self._heard_at = time.monotonic()

    def check(self, supervisor: int) -> None:
        now, before, heard_at = time.monotonic(), self._checked_at, self._heard_at
        self._checked_at = now
        longest = 2 * CHECK_SECONDS  # a job that was suspended has not been hung meanwhile
        if heard_at >= before:  # the processes are looked at only while there is no output
            self.quiet_seconds, self._looked = min(now - heard_at, longest), False
            return
        moved = self._has_moved(supervisor) and self._looked
        self._looked = True
        self.quiet_seconds = 0.0 if moved else self.quiet_seconds + min(now - before, longest)

    def _has_moved(self, supervisor: int) -> bool:
        import psutil

        files: set[tuple[str, int, int]] = set()
        memory, cpu_seconds = 0, 0.0
        with suppress(psutil.Error):
            for process in psutil.Process(supervisor).children(recursive=True):
                with suppress(psutil.Error, OSError):
                    cpu_seconds += sum(process.cpu_times()[:4])  # with its ended children
                    memory += process.memory_info().rss
                    files |= _open_files(process)
        self.computes = cpu_seconds - self._cpu_seconds > BUSY_SHARE * CHECK_SECONDS
        grown = memory > self._most_memory + _GROWTH_BYTES
        moved = grown or bool(files - self._files)
        self._files, self._cpu_seconds = files, cpu_seconds
        if grown:
            self._most_memory = memory
        return moved


def _open_files(process: "psutil.Process") -> set[tuple[str, int, int]]:
    """Each with the process's place in it, and the size of one that it may be writing."""
    files = set()
    for file in process.open_files():
        if not file.path.startswith(_SYSTEM) and _TRACKER not in file.path:
            size = 0 if getattr(file, "mode", "") == "r" else os.path.getsize(file.path)
            files.add((file.path, getattr(file, "position", 0), size))
    return files
