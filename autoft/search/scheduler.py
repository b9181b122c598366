"""The one loop that keeps slots busy, on local processes, MPI ranks or a simulation."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace

from autoft.core import events
from autoft.core.errors import AutoftError
from autoft.core.history import Budget
from autoft.core.job import Exited, Halt, Load, Message, Quiet, Read, Released
from autoft.core.record import Record
from autoft.core.trial import EVAL, Part, Trial
from autoft.search import budget, effects, giving_up, parts
from autoft.search.jobs import control_job, job_for
from autoft.search.outcomes import Outcomes
from autoft.search.policy import ADDED
from autoft.search.sharing import Sharing
from autoft.search.slots import Backend, RunningJob, Slots
from autoft.search.tuner import Tuner

SLOW_PROPOSAL = 0.002  # of a trial's time; a slower proposal is made before a slot is free


class Scheduler:
    def __init__(
        self,
        record: Record,
        tuner: Tuner,
        backend: Backend,
        emit: Callable[[events.Event], None],
        only_added: bool = False,
        time_limit: float = math.inf,
    ) -> None:
        """`time_limit`: when the batch job ends, on the backend's clock."""
        self._record, self._history = record, record.history
        self._tuner, self._backend, self._emit = tuner, backend, emit
        self._time_limit = time_limit
        self._slots = Slots(record, backend, Sharing(record, emit, time_limit))
        self._outcomes = Outcomes(record, tuner, self._slots, emit, backend.now)
        self._proposal_seconds = 0.0  # how long the latest proposal took
        self._exhausted_at: tuple[int, int] | None = None  # `_news` when no proposal was left
        self._starts_new = not only_added  # else only the trials that the user has added
        self._history.budget = budget.budget_of(record)
        if only_added:
            self._history.budget = Budget(workers=len(record.open_slots))

    @property
    def halt(self) -> Halt | None:
        return self._outcomes.halt

    def run(self) -> str:
        """Returns, with nothing left running, the reason for `events.Closed`."""
        self._requeue_running()  # when an earlier run was interrupted
        if self._history.results:
            self._outcomes.discard_losers()
        self._queue_added()
        self._outcomes.judge_values()

        timeout: float | None = 0.0
        while True:
            self._handle(self._backend.wait(timeout))
            seconds_left = budget.seconds_left(self._history)
            if self.halt or seconds_left <= 0:
                self._stop_all()
                timeout = None
            elif self._start_one() or self._propose_ahead():
                # Read the messages again before the next proposal, so that stops come first.
                timeout = 0.0
                continue
            else:
                timeout = seconds_left if seconds_left < math.inf else None
            if not self._slots.running:
                if self._waits_for_next_job():
                    self._outcomes.halt = self.halt or Halt()
                if self._settle_values():
                    continue
                self._requeue_running()  # between two of their commands
                self._run_tests()
                return self._closing_reason()

    def _requeue_running(self) -> None:
        for trial in list(self._history.open.values()):
            if trial.state == "running":
                self._tuner.requeue(trial)

    def _run_tests(self) -> None:
        """After the budget, and outside it."""
        due = parts.tests_due(self._record)
        while (due and not self.halt) or self._slots.running:
            alone = [n for n in self._slots.free if not self._record.slots[n].extra]
            while due and alone and not self.halt:
                self._start_part(*due.pop(0), alone.pop(0))
            self._handle(self._backend.wait(None))
            if self.halt:
                self._stop_all()

    def _start_one(self) -> bool:
        """Start a control job or a trial on a free slot. False: there is nothing to start."""
        self._retire_broken()
        added = self._tuner.added()
        usable = self._slots.usable()
        if not usable:
            return False
        if self._continue_trial(usable[0], hurry=False):
            return True
        if giving_up.all_failing(self._record) and not added:
            return self._start_control(usable[0])  # `init` compares trainings, and needs no score
        can_finish = self._starts_new and budget.can_finish(self._history) and self._fits_in_job()
        for slot_id in usable:
            if control := self._slots.hardware.control_for(slot_id):
                job = replace(
                    job_for(self._record, control), folder=f"controls/{slot_id}", keep=False
                )
                self._slots.launch(job, RunningJob(slot_id, None))
                return True
            if not added and self._start_control(slot_id):
                return True
            waiting = self._tuner.waiting()
            begun = waiting if waiting and waiting.parts and self._starts_new else None
            if trial := added or begun or (can_finish and (waiting or self._propose())):
                self._emit(events.Started(trial.id, slot_id, self._backend.now()))
                if part := parts.next_part(self._record, trial, []):
                    self._start_part(trial, part, slot_id)
                self._outcomes.advance(trial)
                return True
        return self._continue_trial(usable[0], hurry=True)

    def _continue_trial(self, slot_id: int, hurry: bool) -> bool:
        """A trial that may be given up trains one repeat at a time, unless a slot would be idle."""
        for trial in self._history.open.values() if parts.has_several(self._record) else []:
            running = [job.part for job in self._slots.jobs_of(trial)]
            part = parts.next_part(self._record, trial, running)
            if not part or trial.state != "running" or trial in self._outcomes.ending:
                continue
            is_raced = self._record.options.evaluator == "earlystop" and trial.id > 0
            if hurry or part.command == EVAL or not (running and is_raced):
                self._start_part(trial, part, slot_id)
                return True
        return False

    def _start_part(self, trial: Trial, part: Part, slot_id: int) -> None:
        record = self._record
        is_open = any(effect.state == "open" for effect in self._outcomes.effects.values())
        job = job_for(record, trial, part, is_open and len(record.marked) < effects.FIRST_TRIALS)
        is_needed = record.options.continues_models or (record.options.test and trial.id == 0)
        if not (is_needed or parts.has_several(record)):
            job = replace(job, keep_past=self._outcomes.retention.bar())
        self._slots.launch(job, RunningJob(slot_id, trial, part=part))

    def _start_control(self, slot_id: int) -> bool:
        """A control of a value counts against no budget but the clock's."""
        has_time = budget.seconds_left(self._history) > budget.shortest_seconds(self._history)
        if not (self._starts_new and has_time and self._fits_in_job()):
            return False
        busy = [running.control.name for running in self._slots.running.values() if running.control]
        for control in (effect.control for effect in self._outcomes.effects.values()):
            if control and control.name not in busy:
                job = control_job(self._record, control, f"controls/values{slot_id}")
                self._slots.launch(job, RunningJob(slot_id, None, control))
                return True
        return False

    def _settle_values(self) -> bool:
        """At the end, with the trials that there are. True: that has started more work."""
        if self.halt or giving_up.all_failing(self._record):
            return False
        dropped = len(self._record.dropped)
        self._outcomes.judge_values(closing=True)
        return len(self._record.dropped) > dropped and not self.halt and self._start_one()

    def _fits_in_job(self) -> bool:
        return budget.shortest_seconds(self._history) < self._time_limit - self._history.now

    def _waits_for_next_job(self) -> bool:
        """Whether the time limit alone keeps another trial from starting."""
        if self._fits_in_job() or self._exhausted() or not budget.can_finish(self._history):
            return False
        return self._starts_new and bool(self._tuner.waiting() or budget.may_propose(self._history))

    def _propose_ahead(self) -> bool:
        """While all slots are busy, prepare the next trial.

        Such a proposal misses the latest result, so this is done only for very short trials.
        """
        if len(self._record.open_slots) == 1 or not self._slots.running:
            return False
        if not self._starts_new or self._slots.sharing.usable(self._slots.free):
            return False
        if self._record.options.continues_models:  # its parents would be out of date
            return False
        recent = [trial.seconds or 0.0 for trial in self._history.results[-10:]]
        if not recent or self._proposal_seconds <= SLOW_PROPOSAL * statistics.fmean(recent):
            return False
        if self._tuner.waiting() or not budget.can_finish(self._history):
            return False
        return self._propose() is not None

    def _propose(self) -> Trial | None:
        if self._exhausted() or not budget.may_propose(self._history):
            return None
        began = self._backend.now()
        trial = self._tuner.propose()
        self._proposal_seconds = self._backend.now() - began
        self._exhausted_at = None if trial else self._news()
        return trial

    def _exhausted(self) -> bool:
        """Whether the tuner had nothing to propose, and nothing has changed since."""
        return self._exhausted_at == self._news()

    def _news(self) -> tuple[int, int]:
        return len(self._history.results), len(self._record.dropped)

    def _stop_all(self) -> None:
        for running in self._slots.running.values():
            # With no reason, the trial is queued again for a resumed search.
            run_again = self.halt or running.trial is self._history.trials[0]
            self._slots.stop(running, "" if run_again else budget.OUT_OF_TIME)

    def _handle(self, messages: list[Message]) -> None:
        self._history.now = self._backend.now()
        outcomes, running = self._outcomes, self._slots.running
        for message in messages:
            match message:
                case Halt():
                    outcomes.halt = self.halt or message
                case events.Requested():
                    self._steer(message)
                case Read():
                    outcomes.record_report(running[message.folder], message)
                case Quiet():
                    outcomes.stop_if_hung(running[message.folder], message)
                case Load():
                    self._slots.sharing.note_load(message)
                    workers = self._slots.sharing.workers
                    self._history.budget = replace(self._history.budget, workers=workers)
                case Released():
                    self._slots.release(running[message.folder])
                case Exited():
                    outcomes.record_exit(running.pop(message.folder), message)
        if self.halt:
            return
        reported = [message.folder for message in messages if isinstance(message, Read)]
        for folder in dict.fromkeys(reported):
            if folder in running:
                outcomes.stop_if_poor(running[folder])

    def _steer(self, request: events.Requested) -> None:
        self._emit(request)
        if request.action == "stop":
            self._starts_new = False
        elif request.action == "add":
            self._queue_added()
        elif trial := self._history.open.get(request.trial):
            self._outcomes.cancel(trial)

    def _queue_added(self) -> None:
        """A kill may have come between a request and its trial, so both are counted."""
        wanted = [r.params for r in self._record.requests.values() if r.action == "add"]
        queued = sum(ADDED in trial.notes for trial in self._history.trials)
        for number, params in enumerate(wanted[queued:], queued + 1):
            self._tuner.add(params, number)

    def _retire_broken(self) -> None:
        for device, control, failure, failed_trials in self._slots.hardware.retire_broken():
            for trial in failed_trials:
                if trial.parent is None or self._history.trials[trial.parent].model:
                    self._tuner.requeue(trial)
            self._exhausted_at = None

            slots = self._record.slots
            slot_ids = [index for index, slot in enumerate(slots) if slot.device == device]
            self._slots.free = [index for index in self._slots.free if index not in slot_ids]
            reason = f"even trial {control.id}, which has finished, fails here: {failure.reason}"
            if len(self._record.retired) + len(slot_ids) == len(slots):
                self._outcomes.halt = Halt(AutoftError(f"{reason}\n{failure.output}"))
                return
            for slot_id in slot_ids:
                self._emit(events.Retired(slot_id, reason))

    def _closing_reason(self) -> str:
        if self.halt:
            return events.FAULT if self.halt.error else events.INTERRUPTED
        if giving_up.all_failing(self._record):
            return events.ALL_FAILING
        self._history.budget = budget.budget_of(self._record)
        could_go_on = budget.can_finish(self._history) and budget.may_propose(self._history)
        if could_go_on and not self._starts_new:
            return events.STOPPED
        if self._exhausted() and not self._tuner.short_of_time:
            return events.SPACE_USED_UP
        return events.BUDGET_SPENT
