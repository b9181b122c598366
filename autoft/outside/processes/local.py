"""The backend for this machine's slots."""

import threading
import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue

from autoft.outside.processes import environment
from autoft.outside.processes.attempt import Attempt, Workplace
from autoft.outside.processes.launcher import Launcher
from autoft.values.job import Job, Message
from autoft.values.trial import Slot


class Inbox:
    """Where threads and signal handlers leave messages for the scheduler, and its clock."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Message] = SimpleQueue()
        self._origin = time.monotonic()
        self.post = self._queue.put

    def advance(self, seconds: float) -> None:
        self._origin -= seconds

    def now(self) -> float:
        return time.monotonic() - self._origin

    def wait(self, timeout: float | None) -> list[Message]:
        try:
            first = self._queue.get(timeout=timeout and min(timeout, threading.TIMEOUT_MAX / 2))
        except Empty:
            return []
        return [first, *(self._queue.get() for _ in range(self._queue.qsize()))]


class Runner:
    """Runs jobs on the slots of one rank."""

    def __init__(
        self, place: Workplace, slots: Sequence[Slot], rank: int, search: str, cold: bool
    ) -> None:
        self._place = place
        self._launchers = {
            lane: Launcher(
                place.recipe,
                environment.for_slot(slot, sum(other.host == slot.host for other in slots)),
                search,
                cold,
            )
            for lane, slot in enumerate(slots)
            if slot.rank == rank
        }
        self._attempts: dict[int, Attempt] = {}
        self._ports: dict[int, int] = {}

    def start(self, job: Job, lane: int) -> None:
        port = self._ports[lane] = environment.free_port(self._ports.values())
        variables = {
            "AUTOFT_TRIAL": str(job.trial),
            "AUTOFT_TRIAL_DIR": str(self._place.folder / job.folder),
            "MASTER_PORT": str(port),
            "PET_MASTER_PORT": str(port),  # torchrun's own
        }
        if job.parent_model:
            variables["AUTOFT_PARENT_MODEL"] = str(self._place.folder / job.parent_model)
        self._attempts[lane] = Attempt(job, self._place, self._launchers[lane], variables)

    def stop(self, lane: int) -> None:
        if lane in self._attempts:  # a stop may cross a job that was withdrawn
            self._attempts[lane].stop()

    def close(self) -> None:
        """Returns when no process is left."""
        for attempt in self._attempts.values():
            attempt.stop()
        for attempt in self._attempts.values():
            attempt.thread.join()
        for launcher in self._launchers.values():
            launcher.close()


class LocalBackend:
    def __init__(self, inbox: Inbox, runner: Runner) -> None:
        self.now, self.wait = inbox.now, inbox.wait
        self.start, self.stop, self.close = runner.start, runner.stop, runner.close
