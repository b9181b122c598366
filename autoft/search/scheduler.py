"""The one loop that keeps slots busy, on local processes, MPI ranks or a simulation."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Protocol

from autoft.core import events
from autoft.core.constraint import value_in
from autoft.core.errors import AutoftError, InputError
from autoft.core.history import Budget
from autoft.core.job import Exited, Halt, Job, Load, Message, Quiet, Read, Released
from autoft.core.marks import is_settled
from autoft.core.record import Record
from autoft.core.trial import (
    CANCELLED,
    EVAL,
    EVALUATION,
    FIRST_PART,
    NOT_AS_GIVEN,
    TEST,
    TRAIN,
    Part,
    State,
    Trial,
)
from autoft.search import budget, effects, hangs, parts
from autoft.search.health import Hardware
from autoft.search.jobs import control_job, job_for
from autoft.search.policy import ADDED
from autoft.search.retention import Retention
from autoft.search.sharing import Sharing
from autoft.search.tuner import Tuner

GIVE_UP_AFTER = 5  # failures, the baseline's among them, with no trial finished
MOST_WITHDRAWN = 5  # more results than this are too much work to throw away
SLOW_PROPOSAL = 0.002  # of a trial's time; a slower proposal is made before a slot is free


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
        self._time_limit = time_limit
        self._record = record
        self._history = record.history
        self._history.budget = budget.budget_of(record)
        self._tuner = tuner
        self._backend = backend
        self._emit = emit
        self._free_slots = list(range(len(record.slots)))
        self._running: dict[str, RunningJob] = {}  # by the job's folder
        self._hardware = Hardware(record)
        self._sharing = Sharing(record, emit, time_limit)
        self._retention = Retention(self._history, record.options.max_to_keep)
        self._proposal_seconds = 0.0  # how long the latest proposal took
        self._exhausted_at: int | None = None  # the number of results when no proposal was left
        self._starts_new = not only_added  # else only the trials that the user has added
        if only_added:
            self._history.budget = Budget(workers=len(record.open_slots))
        self._effects: dict[str, effects.Effect] = {}
        self._ending: dict[Trial, events.Ended] = {}  # they wait for their other commands to go
        self.halt: Halt | None = None

    def run(self) -> str:
        """Returns, with nothing left running, the reason for `events.Closed`."""
        self._requeue_running()  # when an earlier run was interrupted
        if self._history.results:
            self._discard_losers()
        self._queue_added()
        self._judge_values()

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
            if not self._running:
                if self._waits_for_next_job():
                    self.halt = self.halt or Halt()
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
        while (due and not self.halt) or self._running:
            alone = [n for n in self._free_slots if not self._record.slots[n].extra]
            while due and alone and not self.halt:
                self._start_part(*due.pop(0), alone.pop(0))
            self._handle(self._backend.wait(None))
            if self.halt:
                self._stop_all()

    def _start_one(self) -> bool:
        """Start a control job or a trial on a free slot. False: there is nothing to start."""
        self._retire_broken()
        added = self._tuner.added()
        usable = [
            n for n in self._sharing.usable(self._free_slots) if not self._hardware.on_hold(n)
        ]
        if usable and self._continue_trial(usable[0], hurry=False):
            return True
        if not usable:
            return False
        if self._all_failing() and not added:  # `init` compares trainings, and needs no score
            return self._start_control(usable[0])
        can_finish = self._starts_new and budget.can_finish(self._history) and self._fits_in_job()
        for slot_id in usable:
            if control := self._hardware.control_for(slot_id):
                job = replace(
                    job_for(self._record, control), folder=f"controls/{slot_id}", keep=False
                )
                self._launch(job, RunningJob(slot_id, None))
                return True
            if not added and self._start_control(slot_id):
                return True
            waiting = self._tuner.waiting()
            begun = waiting if waiting and waiting.parts and self._starts_new else None
            if trial := added or begun or (can_finish and (waiting or self._propose())):
                self._emit(events.Started(trial.id, slot_id, self._backend.now()))
                if part := parts.next_part(self._record, trial, []):
                    self._start_part(trial, part, slot_id)
                self._advance(trial)
                return True
        return self._continue_trial(usable[0], hurry=True)

    def _continue_trial(self, slot_id: int, hurry: bool) -> bool:
        """A trial that may be given up trains one repeat at a time, unless a slot would be idle."""
        for trial in self._history.open.values() if parts.has_several(self._record) else []:
            running = [job.part for job in self._jobs_of(trial)]
            part = parts.next_part(self._record, trial, running)
            if not part or trial.state != "running" or trial in self._ending:
                continue
            is_raced = self._record.options.evaluator == "earlystop" and trial.id > 0
            if hurry or part.command == EVAL or not (running and is_raced):
                self._start_part(trial, part, slot_id)
                return True
        return False

    def _start_part(self, trial: Trial, part: Part, slot_id: int) -> None:
        record = self._record
        is_open = any(effect.state == "open" for effect in self._effects.values())
        job = job_for(record, trial, part, is_open and len(record.marked) < effects.FIRST_TRIALS)
        is_needed = record.options.continues_models or (record.options.test and trial.id == 0)
        if not (is_needed or parts.has_several(record)):
            job = replace(job, keep_past=self._retention.bar())
        self._launch(job, RunningJob(slot_id, trial, part=part))

    def _jobs_of(self, trial: Trial) -> list[RunningJob]:
        return [running for running in self._running.values() if running.trial is trial]

    def _start_control(self, slot_id: int) -> bool:
        """A control of a value counts against no budget but the clock's."""
        has_time = budget.seconds_left(self._history) > budget.shortest_seconds(self._history)
        if not (self._starts_new and has_time and self._fits_in_job()):
            return False
        busy = [running.control.name for running in self._running.values() if running.control]
        for control in (effect.control for effect in self._effects.values()):
            if control and control.name not in busy:
                job = control_job(self._record, control, f"controls/values{slot_id}")
                self._launch(job, RunningJob(slot_id, None, control))
                return True
        return False

    def _settle_values(self) -> bool:
        """At the end, with the trials that there are. True: that has started more work."""
        if self.halt or self._all_failing():
            return False
        dropped = len(self._record.dropped)
        self._judge_values(closing=True)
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
        if len(self._record.open_slots) == 1 or not self._running:
            return False
        if not self._starts_new or self._sharing.usable(self._free_slots):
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
        self._exhausted_at = None if trial else len(self._history.results)
        return trial

    def _exhausted(self) -> bool:
        """Whether the tuner had nothing to propose, and no result has come since."""
        return self._exhausted_at == len(self._history.results)

    def _launch(self, job: Job, running: RunningJob) -> None:
        self._free_slots.remove(running.slot_id)
        self._running[job.folder] = running
        self._sharing.note_start(running.slot_id, job.folder, running.trial)
        self._backend.start(job, running.slot_id)

    def _stop(self, running: RunningJob, stop_reason: str, at_once: bool = True) -> None:
        is_waiting = running.stop_reason is not None and not running.ends_at_once
        if running.holds_slot and (running.stop_reason is None or (is_waiting and at_once)):
            running.stop_reason = running.stop_reason or stop_reason
            running.ends_at_once = at_once
            self._backend.stop(running.slot_id, at_once)

    def _stop_all(self) -> None:
        for running in self._running.values():
            # With no reason, the trial is queued again for a resumed search.
            run_again = self.halt or running.trial is self._history.trials[0]
            self._stop(running, "" if run_again else budget.OUT_OF_TIME)

    def _handle(self, messages: list[Message]) -> None:
        self._history.now = self._backend.now()
        for message in messages:
            match message:
                case Halt():
                    self.halt = self.halt or message
                case events.Requested():
                    self._steer(message)
                case Read():
                    self._record_report(self._running[message.folder], message)
                case Quiet():
                    self._stop_if_hung(self._running[message.folder], message)
                case Load():
                    self._sharing.note_load(message)
                    workers = self._sharing.workers
                    self._history.budget = replace(self._history.budget, workers=workers)
                case Released():
                    self._release(self._running[message.folder])
                case Exited():
                    self._record_exit(self._running.pop(message.folder), message)
        if self.halt:
            return
        reported = [message.folder for message in messages if isinstance(message, Read)]
        for folder in dict.fromkeys(reported):
            if folder in self._running:
                self._stop_if_poor(self._running[folder])

    def _steer(self, request: events.Requested) -> None:
        self._emit(request)
        if request.action == "stop":
            self._starts_new = False
        elif request.action == "add":
            self._queue_added()
        elif trial := self._history.open.get(request.trial):
            if parts.has_several(self._record):
                self._give_up(trial, events.Ended(trial.id, "stopped", reason=CANCELLED))
            elif running := self._running.get(trial.folder):
                self._stop(running, CANCELLED)
            else:
                self._emit(events.Ended(trial.id, "stopped", reason=CANCELLED))

    def _queue_added(self) -> None:
        """A kill may have come between a request and its trial, so both are counted."""
        wanted = [r.params for r in self._record.requests.values() if r.action == "add"]
        queued = sum(ADDED in trial.notes for trial in self._history.trials)
        for number, params in enumerate(wanted[queued:], queued + 1):
            self._tuner.add(params, number)

    def _record_report(self, running: RunningJob, message: Read) -> None:
        reading = message.reading
        self._sharing.note_score(running.slot_id)
        if reading.named and not self._record.named:
            self._emit(events.Named(*reading.named))
        if running.trial and self._gives_curve(running):
            running.kept = None if self._record.options.eval else reading.kept
            if reading.restarts:
                self._tuner.restart_curve(running.trial)
            seconds, at = self._times(running, message)
            self._tuner.observe(
                running.trial, reading.score, reading.progress, seconds, reading.total, at
            )

    def _times(self, running: RunningJob, message: Read | Exited) -> tuple[float, float | None]:
        """A job's seconds without what neighbours cost it, and the clock if they cost any."""
        seconds = self._sharing.seconds_alone(running.slot_id, message.folder, message.seconds)
        return seconds, None if seconds == message.seconds else self._history.now

    def _gives_curve(self, running: RunningJob) -> bool:
        """With repeats, a trial's curve is their mean so far."""
        return running.part.command == TRAIN and not self._record.options.repeat

    def _stop_if_poor(self, running: RunningJob) -> None:
        """Early stopping: called after a job has reported a score."""
        if running.trial is None:
            if not running.control:
                self._stop(running, "the control works")
            return
        if running.stop_reason is not None or not self._gives_curve(running):
            return
        if self._leads(running.kept, running):
            return
        is_comparable = self._history.best and not self._record.options.eval
        if is_comparable and self._leads(running.trial.curve[-1].score, running):
            return  # the script may be about to save this model
        stop_reason = self._tuner.stop_reason(running.trial)
        if stop_reason is not None:
            self._stop(running, stop_reason, at_once=False)  # it may have only its saving left

    def _stop_if_hung(self, running: RunningJob, quiet: Quiet) -> None:
        reason = hangs.reason(self._history, running.trial, quiet)
        if reason and running.stop_reason is None:
            running.hung_seconds = quiet.seconds
            self._stop(running, reason)

    def _leads(self, score: float | None, running: RunningJob) -> bool:
        """Whether a checkpoint beats the best finished trial or, until then, the others' ones."""
        if score is None:
            return False
        best, sign = self._history.best, self._history.sign
        others = [other.kept for other in self._running.values() if other is not running]
        rivals = [best.score] if best else others
        return all(rival is None or sign * score > sign * rival for rival in rivals)

    def _release(self, running: RunningJob) -> None:
        if running.holds_slot:
            self._free_slots.append(running.slot_id)
        running.holds_slot = False

    def _record_exit(self, running: RunningJob, result: Exited) -> None:
        self._release(running)
        if running.hung_seconds and result.stopped:  # the wait is not charged to the budget
            seconds, why = result.seconds - running.hung_seconds, running.stop_reason or ""
            result = replace(result, seconds=seconds, stopped=False, score=None, reason=why)
        seconds, at = self._times(running, result)
        result = replace(result, seconds=seconds)
        if running.stop_reason == CANCELLED:  # so it is not run again, however it has ended
            self._sharing.note_exit(running.slot_id, replace(result, reason=CANCELLED))
        elif self._sharing.note_exit(running.slot_id, result):
            self._run_again(running)
            return
        if running.control:
            self._record_control(running, running.control, result)
            return
        if (trial := running.trial) is None:
            self._hardware.note_control(running.slot_id, result)
            return
        missing = result.observed.missing if result.observed else {}
        if any(self._effects[name].state == "acts" for name in missing if name in self._effects):
            result = replace(result, score=None, stopped=False, reason=NOT_AS_GIVEN)
        if parts.has_several(self._record) or running.part.command == TEST:
            self._record_part(running, trial, result)
            return
        may_score = running.stop_reason not in (None, "", CANCELLED)
        if result.stopped and not (may_score and self._leads(result.score, running)):
            result = replace(result, score=None)
        state: State = "stopped" if result.stopped else "failed"
        if result.score is not None or result.worked:
            state = "finished"
            if result.score is not None and not trial.curve:
                self._tuner.observe(trial, result.score, seconds=result.seconds)
        elif not running.stop_reason and (result.stopped or self.halt):  # interrupted
            self._tuner.requeue(trial)
            return
        reason = running.stop_reason if state == "stopped" else result.reason
        kept = {
            name: getattr(result, name)
            for name in ("output", "source", "saved", "model", "checkpoint", "metrics")
        }
        kept["observed"] = asdict(result.observed) if result.observed else {}
        ended = events.Ended(trial.id, state, result.score, seconds, reason or "", at=at, **kept)
        self._end(ended, running.slot_id, is_whole=not result.stopped)

    def _run_again(self, running: RunningJob) -> None:
        """Nothing of the job is kept. A control is started again while it is still needed."""
        if (trial := running.trial) is None:
            if not running.control:  # this says nothing against the device
                self._hardware.note_control(running.slot_id, Exited("", 0.0, stopped=True))
        elif not parts.has_several(self._record):
            self._tuner.requeue(trial)
        else:
            if self._gives_curve(running):
                self._tuner.restart_curve(trial)
            self._advance(trial)

    def _record_part(self, running: RunningJob, trial: Trial, result: Exited) -> None:
        part = running.part
        is_interrupted = not running.stop_reason and (result.stopped or self.halt)
        if result.worked or (part.command == TEST and not is_interrupted):
            self._emit(parts.ran(trial, part, result))
        elif not is_interrupted or trial in self._ending:
            ended = parts.cut_short(trial, part, result, running.stop_reason or "")
            first = self._ending.setdefault(trial, replace(ended, seconds=0.0))
            self._ending[trial] = replace(first, seconds=(first.seconds or 0.0) + result.seconds)
        if not trial.ended:
            self._advance(trial)

    def _advance(self, trial: Trial) -> None:
        """For a trial of several commands, after one has gone: reports, gives up or ends it."""
        record, now = self._record, self._backend.now()
        if not parts.has_several(record):
            return
        scores, count = parts.scores(record, trial), len(record.options.repeats)
        is_news = count > 1 and len(scores) > len(trial.curve)
        for done in range(len(trial.curve) + 1, len(scores) + 1) if is_news else []:
            seconds = sum(ran.seconds for ran in trial.parts.values() if ran.repeat < done)
            self._tuner.observe(trial, statistics.fmean(scores[:done]), done, seconds, count, now)
        if trial in self._ending or len(scores) == count:
            self._give_up(trial, events.Ended(trial.id, "finished"))
        elif is_news and not self.halt and (reason := self._tuner.stop_reason(trial)):
            self._give_up(trial, events.Ended(trial.id, "stopped", reason=reason))

    def _give_up(self, trial: Trial, ended: events.Ended) -> None:
        """Ends a trial of several commands, once none of them runs. The first cause counts."""
        ended = self._ending.setdefault(trial, ended)
        others = self._jobs_of(trial)
        if not ended.reason.startswith(EVALUATION):  # else a resume will need those trainings
            for running in others:
                self._stop(running, ended.reason)
        if not others:
            ended = parts.ended(self._record, trial, self._ending.pop(trial))
            self._end(replace(ended, at=self._backend.now()), trial.slot_id)

    def _end(self, ended: events.Ended, slot_id: int, is_whole: bool = True) -> None:
        trial = self._history.trials[ended.trial]
        self._emit(ended)
        self._hardware.note(slot_id, trial)
        if not self._asks_the_user():  # else its model stays, to be scored after the answer
            self._retention.add(trial)
        self._discard_losers()
        self._judge_values()
        if trial.score is not None and is_whole and not self.halt:
            problem = self._missing_metric() or self._ignored_repeat(trial)
            self.halt = Halt(InputError(problem)) if problem else None

    def _missing_metric(self) -> str | None:
        shown = {name: x for trial in self._history.results for name, x in trial.metrics.items()}
        for name in self._history.other_names:
            if value_in(shown, name) is None:
                option = "--metric" if name in self._history.objectives else "--constraint"
                return (
                    f"the script never shows '{name}', which {option} needs; its other "
                    f"metrics are: {', '.join(shown) or 'none'}"
                )
        return None

    def _ignored_repeat(self, trial: Trial) -> str | None:
        if trial.id or not self._record.options.repeat:
            return None
        name = parts.ignored_repeat(self._record, trial)
        return name and f"--repeat {name} has no effect: each of its values trained the very same"

    def _asks_the_user(self) -> bool:
        return not self._history.has_scores and any(
            seen.question for seen in self._record.observed.values()
        )

    def _record_control(
        self, running: RunningJob, control: effects.Control, result: Exited
    ) -> None:
        if self.halt or (running.stop_reason is not None and result.stopped):
            return  # it was cut short, and shows nothing
        marks = result.observed.marks if result.observed else {}
        failed = not (result.stopped or result.worked)
        if control.trial.score is None and is_settled(control.like, marks):
            failed = False  # it lacks only the score, as its trial does
        name, value, trial = control.name, control.value, control.trial.id
        self._emit(events.Controlled(name, value, trial, marks, result.seconds, failed))
        self._judge_values()

    def _judge_values(self, closing: bool = False) -> None:
        """A parameter with no effect leaves the search. With none left, the search ends."""
        if self.halt:
            return
        record = self._record
        self._effects = self._tuner.effects(record, closing)
        causes = {name: e.why for name, e in self._effects.items() if e.state == "none"}
        left = [p for p in record.space.params if p.count != 1 and p.name not in causes]
        if causes and (not left or any(effects.decides_others(record, name) for name in causes)):
            self._end_without_values(record.dropped | causes)
        elif causes:
            for name, cause in causes.items():
                self._emit(events.Dropped(name, cause))
            self._tuner.forget()
            self._exhausted_at = None
            self._judge_values(closing)

    def _end_without_values(self, causes: dict[str, str]) -> None:
        lines = (f"{name} has no effect: {cause}" for name, cause in causes.items())
        self.halt = Halt(InputError("\n".join(lines)))
        finished = [trial for trial in self._record.marked if trial.state == "finished"]
        for trial in finished if len(finished) <= MOST_WITHDRAWN else []:
            failed = events.Ended(trial.id, "failed", None, trial.seconds, NOT_AS_GIVEN)
            failed = replace(failed, saved=trial.saved, model=trial.model)
            self._tuner.requeue(trial)
            self._emit(failed)

    def _discard_losers(self) -> None:
        needed = self._tuner.evaluator.needed(self._history)
        for loser in self._retention.release(needed | {0} if self._record.options.test else needed):
            self._emit(events.Discarded(loser.id))

    def _retire_broken(self) -> None:
        for device, control, failure, failed_trials in self._hardware.retire_broken():
            for trial in failed_trials:
                if trial.parent is None or self._history.trials[trial.parent].model:
                    self._tuner.requeue(trial)
            self._exhausted_at = None

            slots = self._record.slots
            slot_ids = [index for index, slot in enumerate(slots) if slot.device == device]
            self._free_slots = [index for index in self._free_slots if index not in slot_ids]
            reason = f"even trial {control.id}, which has finished, fails here: {failure.reason}"
            if len(self._record.retired) + len(slot_ids) == len(slots):
                self.halt = Halt(AutoftError(f"{reason}\n{failure.output}"))
                return
            for slot_id in slot_ids:
                self._emit(events.Retired(slot_id, reason))

    def _all_failing(self) -> bool:
        results = self._history.results
        unscored = [trial.id for trial in results if trial.reason.startswith(EVALUATION)]
        if not self._history.has_scores and (0 in unscored or len(unscored) > 1):
            return True  # to train more would only fill the disk
        if self._asks_the_user():
            return True
        if len(results) < GIVE_UP_AFTER or not self._history.trials[0].ended:
            return False
        if any(trial.state != "failed" for trial in results):
            return False
        # Wait for a running trial only if it has got further than those that failed.
        return _most_reports(self._history.open.values()) <= _most_reports(results)

    def _closing_reason(self) -> str:
        if self.halt:
            return events.FAULT if self.halt.error else events.INTERRUPTED
        if self._all_failing():
            return events.ALL_FAILING
        self._history.budget = budget.budget_of(self._record)
        could_go_on = budget.can_finish(self._history) and budget.may_propose(self._history)
        if could_go_on and not self._starts_new:
            return events.STOPPED
        if self._exhausted() and not self._tuner.short_of_time:
            return events.SPACE_USED_UP
        return events.BUDGET_SPENT


def _most_reports(trials: Iterable[Trial]) -> int:
    return max((len(trial.curve) for trial in trials), default=0)
