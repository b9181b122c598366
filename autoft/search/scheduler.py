"""The one loop that keeps slots busy, on local processes, MPI ranks or a simulation."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from autoft.core import events
from autoft.core.errors import AutoftError
from autoft.core.job import Exited, Halt, Job, Message, Read, Released
from autoft.core.record import Record
from autoft.core.trial import State, Trial
from autoft.search import budget
from autoft.search.health import Hardware
from autoft.search.retention import Retention
from autoft.search.tuner import Tuner

GIVE_UP_AFTER = 5  # failures, the baseline's among them, with no trial finished
THINKING_SHARE = 0.002  # of a trial's time; above it, proposals are made ahead
OUT_OF_TIME = "the time budget ended"


class Backend(Protocol):
    """Has a slot_id for each of the record's slots. Every job that starts ends in one `Exited`."""

    def now(self) -> float: ...
    def start(self, job: Job, slot_id: int) -> None: ...
    def stop(self, slot_id: int) -> None: ...
    def wait(self, timeout: float | None) -> list[Message]: ...
    def close(self) -> None: ...


@dataclass
class RunningJob:
    slot_id: int
    trial: Trial | None  # None: a control, see `health`
    stop_reason: str | None = None  # why it has been told to stop
    holds_slot: bool = True


class Scheduler:
    def __init__(
        self,
        record: Record,
        search: Tuner,
        backend: Backend,
        emit: Callable[[events.Event], None],
    ) -> None:
        self._record, self._history = record, record.history
        self._search, self._backend, self._emit = search, backend, emit
        self._free = list(range(len(record.slots)))
        self._running: dict[str, RunningJob] = {}
        self._hardware = Hardware(record)
        self._retention = Retention(self._history, record.options.max_to_keep)
        self._thinking = 0.0  # the seconds that the latest proposal took
        self._dry_at: int | None = None  # the number of results when the search last had nothing
        self.halt: Halt | None = None

    def run(self) -> str:
        """Returns, with nothing left running, the reason for `events.Closed`."""
        for trial in list(self._history.open.values()):
            if trial.state == "running":
                self._search.requeue(trial)
        if self._history.results:
            self._discard_losers()
        timeout: float | None = 0.0
        while True:
            self._hear(self._backend.wait(timeout))
            left = budget.seconds_left(self._record, self._backend.now())
            if self.halt or (left is not None and left <= 0):
                self._stop_all()
                timeout = None
            elif self._start_one() or self._think_ahead():  # one at a time: stops come first
                timeout = 0.0
                continue
            else:
                timeout = left
            if not self._running:
                return self._why()

    def _start_one(self) -> bool:
        self._retire_broken()
        if not self._free or self._all_failing():
            return False
        affordable = budget.can_finish(self._record, self._backend.now())
        for slot_id in self._free:
            if self._hardware.on_hold(slot_id):
                continue
            if control := self._hardware.control_for(slot_id):
                job = replace(self._job(control), folder=f"controls/{slot_id}", keep=False)
                self._launch(job, RunningJob(slot_id, None))
                return True
            if affordable and (trial := self._search.waiting() or self._propose()):
                self._emit(events.Started(trial.id, slot_id, self._backend.now()))
                self._launch(self._job(trial), RunningJob(slot_id, trial))
                return True
        return False

    def _think_ahead(self) -> bool:
        """A proposal made ahead misses the latest result, so long trainings get fresh ones."""
        recent = [trial.seconds or 0.0 for trial in self._history.results[-10:]]
        return (
            len(self._record.slots) > 1
            and bool(recent and self._running and not self._free)
            and self._thinking > THINKING_SHARE * statistics.fmean(recent)
            and not self._record.options.continues_models  # its parents would be stale
            and not self._search.waiting()
            and budget.can_finish(self._record, self._backend.now())
            and self._propose() is not None
        )

    def _propose(self) -> Trial | None:
        results = len(self._history.results)
        if not budget.may_propose(self._record) or self._dry_at == results:
            return None
        began = self._backend.now()
        trial = self._search.propose()
        self._thinking = self._backend.now() - began
        self._dry_at = None if trial else results
        return trial

    def _job(self, trial: Trial) -> Job:
        record = self._record
        return Job(
            trial.id,
            trial.folder,
            trial.params,
            parent_model=None if trial.parent is None else self._history.trials[trial.parent].model,
            seed=trial.seed,
            metric=record.metric,
            mode=self._history.mode if record.named else record.options.mode,
            keep_past=None if record.options.continues_models else self._retention.bar(),
        )

    def _launch(self, job: Job, running: RunningJob) -> None:
        self._free.remove(running.slot_id)
        self._running[job.folder] = running
        self._backend.start(job, running.slot_id)

    def _stop(self, running: RunningJob, stop_reason: str) -> None:
        if running.stop_reason is None and running.holds_slot:
            running.stop_reason = stop_reason
            self._backend.stop(running.slot_id)

    def _stop_all(self) -> None:
        for running in self._running.values():
            reruns = self.halt or running.trial is self._history.trials[0]
            self._stop(running, "" if reruns else OUT_OF_TIME)

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            match message:
                case Halt():
                    self.halt = self.halt or message
                case Read():
                    self._read(self._running[message.folder], message)
                case Released():
                    self._release(self._running[message.folder])
                case Exited():
                    self._exited(self._running.pop(message.folder), message)
        for folder in dict.fromkeys(m.folder for m in messages if isinstance(m, Read)):
            if folder in self._running and not self.halt:
                self._judge(self._running[folder])

    def _read(self, running: RunningJob, message: Read) -> None:
        reading = message.reading
        if reading.named and not self._record.named:
            self._emit(events.Named(*reading.named))
        if running.trial:
            self._search.observe(
                running.trial, reading.score, reading.progress, message.seconds, reading.total
            )

    def _judge(self, running: RunningJob) -> None:
        if running.trial is None:
            self._stop(running, "the control works")
        elif (
            running.stop_reason is None
            and (stop_reason := self._search.stop_reason(running.trial))
            and budget.can_finish(self._record, self._backend.now(), replacing=running.trial)
        ):
            self._stop(running, stop_reason)

    def _release(self, running: RunningJob) -> None:
        if running.holds_slot:
            self._free.append(running.slot_id)
        running.holds_slot = False

    def _exited(self, running: RunningJob, result: Exited) -> None:
        self._release(running)
        if (trial := running.trial) is None:
            self._hardware.note_control(running.slot_id, result)
            return
        state: State = "stopped" if result.stopped else "failed"
        if result.score is not None:
            state = "finished"
            if not trial.curve:
                self._search.observe(trial, result.score, seconds=result.seconds)
        elif not running.stop_reason and (result.stopped or self.halt):  # interrupted
            self._search.requeue(trial)
            return
        reason = running.stop_reason if state == "stopped" else result.reason
        kept = {name: getattr(result, name) for name in ("output", "source", "saved", "model")}
        self._emit(
            events.Ended(trial.id, state, result.score, result.seconds, reason or "", **kept)
        )
        self._hardware.note(running.slot_id, trial)
        self._retention.add(trial)
        self._discard_losers()

    def _discard_losers(self) -> None:
        for loser in self._retention.release(self._search.evaluator.needed(self._history)):
            self._emit(events.Discarded(loser.id))

    def _retire_broken(self) -> None:
        for device, control, failure, forgiven in self._hardware.retire_broken():
            for trial in forgiven:
                if trial.parent is None or self._history.trials[trial.parent].model:
                    self._search.requeue(trial)
            reason = f"even trial {control.id}, which has finished, fails here: {failure.reason}"
            slot_ids = [
                slot_id for slot_id, slot in enumerate(self._record.slots) if slot.device == device
            ]
            self._free, self._dry_at = (
                [slot_id for slot_id in self._free if slot_id not in slot_ids],
                None,
            )
            if len(self._record.retired) + len(slot_ids) == len(self._record.slots):
                self.halt = Halt(AutoftError(f"{reason}\n{failure.output}"))
                return
            for slot_id in slot_ids:
                self._emit(events.Retired(slot_id, reason))

    def _all_failing(self) -> bool:
        results = self._history.results
        return (
            len(results) >= GIVE_UP_AFTER
            and self._history.best is None
            and self._history.trials[0].ended
            and all(trial.state == "failed" for trial in results)
            # A running trial gives hope only once it has got further than those that failed.
            and _furthest(self._history.open.values()) <= _furthest(results)
        )

    def _why(self) -> str:
        if self.halt:
            return events.FAULT if self.halt.error else events.INTERRUPTED
        if self._all_failing():
            return events.ALL_FAILING
        dry = self._dry_at == len(self._history.results)
        return events.SPACE_USED_UP if dry else events.BUDGET_SPENT


def _furthest(trials: Iterable[Trial]) -> int:
    return max((len(trial.curve) for trial in trials), default=0)
