"""Which job runs on which slot of a backend."""

from dataclasses import dataclass
from typing import Protocol

from autoft.core.job import Job, Message
from autoft.core.record import Record
from autoft.core.trial import FIRST_PART, Part, Trial
from autoft.search import effects
from autoft.search.health import Hardware
from autoft.search.sharing import Sharing


class Backend(Protocol):
    """Runs jobs on the record's slots. Every job that starts ends in one `Exited`."""

    def now(self) -> float: ...
    def start(self, job: Job, slot_id: int) -> None: ...
    def stop(self, slot_id: int, at_once: bool = True) -> None: ...
    def wait(self, timeout: float | None) -> list[Message]: ...
    def close(self) -> None: ...


@dataclass
class RunningJob:
    slot_id: int
    trial: Trial | None  # None: a control
    control: effects.Control | None = None  # of a value. Else it tests the device; see `health`
    part: Part = FIRST_PART
    stop_reason: str | None = None  # why it has been told to stop
    ends_at_once: bool = False  # else a stop waits to see that it trains on
    holds_slot: bool = True
    kept: float | None = None  # the score of the best checkpoint that it has now
    hung_seconds: float = 0.0  # for how long it had been hung when it was told to stop


class Slots:
    def __init__(self, record: Record, backend: Backend, sharing: Sharing) -> None:
        self._backend = backend
        self.sharing = sharing
        self.hardware = Hardware(record)
        self.free = list(range(len(record.slots)))
        self.running: dict[str, RunningJob] = {}  # by the job's folder

    def usable(self) -> list[int]:
        """The free ones that may take a job now."""
        return [n for n in self.sharing.usable(self.free) if not self.hardware.on_hold(n)]

    def launch(self, job: Job, running: RunningJob) -> None:
        self.free.remove(running.slot_id)
        self.running[job.folder] = running
        self.sharing.note_start(running.slot_id, job.folder, running.trial)
        self._backend.start(job, running.slot_id)

    def stop(self, running: RunningJob, stop_reason: str, at_once: bool = True) -> None:
        is_waiting = running.stop_reason is not None and not running.ends_at_once
        if running.holds_slot and (running.stop_reason is None or (is_waiting and at_once)):
            running.stop_reason = running.stop_reason or stop_reason
            running.ends_at_once = at_once
            self._backend.stop(running.slot_id, at_once)

    def release(self, running: RunningJob) -> None:
        if running.holds_slot:
            self.free.append(running.slot_id)
        running.holds_slot = False

    def jobs_of(self, trial: Trial) -> list[RunningJob]:
        return [running for running in self.running.values() if running.trial is trial]
