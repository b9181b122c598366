"""Reads the cards that may be shared, for `search/sharing.py`."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autoft.backends.local.attempt import Attempt
from autoft.core.job import Load, Message
from autoft.core.trial import Slot
from autoft.processes import nvml

SECONDS = 0.25
_GROUPS, _OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Meter:
    def __init__(
        self,
        slots: Sequence[Slot],
        attempts: Mapping[int, Attempt],
        post: Callable[[Message], None],
    ) -> None:
        """`attempts` holds each slot's latest, and changes as the search goes on."""
        self._slots, self._attempts, self._post = slots, attempts, post
        self._cards = {slot.card: slot_id for slot_id, slot in enumerate(slots) if slot.card}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        if self._cards:
            self._free_at_first = free_host_memory()
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._cards:
            self._thread.join()

    def _run(self) -> None:
        with nvml.opened():
            while not self._closed.wait(SECONDS):
                for uuid, slot_id in self._cards.items():
                    self._read(uuid, slot_id)

    def _read(self, uuid: str, slot_id: int) -> None:
        running = self._running()
        device = self._slots[slot_id].device
        here = [each for on, each in running.items() if self._slots[on].device == device]
        if not here or not (use := nvml.use_of(uuid)):
            return
        free = free_host_memory()
        host_used = (self._free_at_first - free) / len(running)
        at, steps = time.monotonic(), dict(attempt.steps for attempt in here)
        if running == self._running():  # else the memory may be that of other jobs
            self._post(Load(slot_id, at, steps, *use, host_used, free))

    def _running(self) -> dict[int, Attempt]:
        return {on: each for on, each in dict(self._attempts).items() if each.thread.is_alive()}


def free_host_memory() -> int:
    """Within the limit of a container or a batch job too, where cgroup v2 sets it."""
    import psutil

    free = int(psutil.virtual_memory().available)
    with suppress(OSError):
        own = Path(_OWN_GROUP.read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError, KeyError):  # it has no limit
                limit = int((_GROUPS / group / "memory.max").read_text())
                lines = (_GROUPS / group / "memory.stat").read_text().splitlines()
                used = dict(line.split() for line in lines)
                free = min(free, limit - int(used["anon"]) - int(used["shmem"]))
    return free
