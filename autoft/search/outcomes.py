"""What the jobs' reports and exits mean for their trials."""

import statistics
from collections.abc import Callable
from dataclasses import asdict, replace

from autoft.core import events
from autoft.core.errors import InputError
from autoft.core.job import Exited, Halt, Quiet, Read
from autoft.core.marks import is_settled
from autoft.core.record import Record
from autoft.core.trial import CANCELLED, EVALUATION, NOT_AS_GIVEN, TEST, TRAIN, State, Trial
from autoft.search import effects, giving_up, hangs, parts
from autoft.search.retention import Retention
from autoft.search.slots import RunningJob, Slots
from autoft.search.tuner import Tuner

MOST_WITHDRAWN = 5  # more results than this are too much work to throw away


class Outcomes:
    """Records them, and stops the jobs that need not go on. It starts none."""

    def __init__(
        self,
        record: Record,
        tuner: Tuner,
        slots: Slots,
        emit: Callable[[events.Event], None],
        now: Callable[[], float],
    ) -> None:
        self._record, self._history = record, record.history
        self._tuner, self._slots, self._emit, self._now = tuner, slots, emit, now
        self.retention = Retention(record.history, record.options.max_to_keep)
        self.effects: dict[str, effects.Effect] = {}
        self.ending: dict[Trial, events.Ended] = {}  # they wait for their other commands to go
        self.halt: Halt | None = None

    def record_report(self, running: RunningJob, message: Read) -> None:
        reading = message.reading
        self._slots.sharing.note_score(running.slot_id)
        if reading.named and not self._record.named:
            self._emit(events.Named(*reading.named))
        if running.trial and self._gives_curve(running):
            running.kept = None if self._record.options.eval else reading.kept
            if reading.restarts:
                self._tuner.restart_curve(running.trial)
            seconds = self._seconds_alone(running, message)
            at = None if seconds == message.seconds else self._history.now
            self._tuner.observe(
                running.trial, reading.score, reading.progress, seconds, reading.total, at
            )

    def _seconds_alone(self, running: RunningJob, message: Read | Exited) -> float:
        return self._slots.sharing.seconds_alone(running.slot_id, message.folder, message.seconds)

    def _gives_curve(self, running: RunningJob) -> bool:
        """With repeats, a trial's curve is their mean so far."""
        return running.part.command == TRAIN and not self._record.options.repeat

    def stop_if_poor(self, running: RunningJob) -> None:
        """Early stopping: called after a job has reported a score."""
        if running.trial is None:
            if not running.control:
                self._slots.stop(running, "the control works")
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
            self._slots.stop(
                running, stop_reason, at_once=False
            )  # it may have only its saving left

    def stop_if_hung(self, running: RunningJob, quiet: Quiet) -> None:
        reason = hangs.reason(self._history, running.trial, quiet)
        if reason and running.stop_reason is None:
            running.hung_seconds = quiet.seconds
            self._slots.stop(running, reason)

    def _leads(self, score: float | None, running: RunningJob) -> bool:
        """Whether a checkpoint beats the best finished trial or, until then, the others' ones."""
        if score is None:
            return False
        best, sign = self._history.best, self._history.sign
        others = [other.kept for other in self._slots.running.values() if other is not running]
        to_beat = [best.score] if best else others
        return all(other is None or sign * score > sign * other for other in to_beat)

    def record_exit(self, running: RunningJob, result: Exited) -> None:
        self._slots.release(running)
        if running.hung_seconds and result.stopped:  # the wait is not charged to the budget
            seconds, why = result.seconds - running.hung_seconds, running.stop_reason or ""
            result = replace(result, seconds=seconds, stopped=False, score=None, reason=why)
        seconds, at = self._seconds_alone(running, result), self._history.now
        result = replace(result, seconds=seconds)
        if running.stop_reason == CANCELLED:  # so it is not run again, however it has ended
            self._slots.sharing.note_exit(running.slot_id, replace(result, reason=CANCELLED))
        elif self._slots.sharing.note_exit(running.slot_id, result):
            self._run_again(running)
            return
        if running.control:
            self._record_control(running, running.control, result)
            return
        if (trial := running.trial) is None:
            self._slots.hardware.note_control(running.slot_id, result)
            return
        missing = result.observed.missing if result.observed else {}
        if any(self.effects[name].state == "acts" for name in missing if name in self.effects):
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
                self._slots.hardware.note_control(running.slot_id, Exited("", 0.0, stopped=True))
        elif not parts.has_several(self._record):
            self._tuner.requeue(trial)
        else:
            if self._gives_curve(running):
                self._tuner.restart_curve(trial)
            self.advance(trial)

    def _record_part(self, running: RunningJob, trial: Trial, result: Exited) -> None:
        part = running.part
        is_interrupted = not running.stop_reason and (result.stopped or self.halt)
        if result.worked or (part.command == TEST and not is_interrupted):
            self._emit(parts.ran(trial, part, result))
        elif not is_interrupted or trial in self.ending:
            ended = parts.cut_short(trial, part, result, running.stop_reason or "")
            first = self.ending.setdefault(trial, replace(ended, seconds=0.0))
            self.ending[trial] = replace(first, seconds=(first.seconds or 0.0) + result.seconds)
        if not trial.ended:
            self.advance(trial)

    def advance(self, trial: Trial) -> None:
        """For a trial of several commands, after one has gone: reports, gives up or ends it."""
        record, now = self._record, self._now()
        if not parts.has_several(record):
            return
        scores, count = parts.scores(record, trial), len(record.options.repeats)
        is_news = count > 1 and len(scores) > len(trial.curve)
        for done in range(len(trial.curve) + 1, len(scores) + 1) if is_news else []:
            seconds = sum(ran.seconds for ran in trial.parts.values() if ran.repeat < done)
            self._tuner.observe(trial, statistics.fmean(scores[:done]), done, seconds, count, now)
        if trial in self.ending or len(scores) == count:
            self._end_parts(trial, events.Ended(trial.id, "finished"))
        elif is_news and not self.halt and (reason := self._tuner.stop_reason(trial)):
            self._end_parts(trial, events.Ended(trial.id, "stopped", reason=reason))

    def _end_parts(self, trial: Trial, ended: events.Ended) -> None:
        """Ends a trial of several commands, once none of them runs. The first cause counts."""
        ended = self.ending.setdefault(trial, ended)
        others = self._slots.jobs_of(trial)
        if not ended.reason.startswith(EVALUATION):  # else a resume will need those trainings
            for running in others:
                self._slots.stop(running, ended.reason)
        if not others:
            ended = parts.ended(self._record, trial, self.ending.pop(trial))
            self._end(replace(ended, at=self._now()), trial.slot_id)

    def _end(self, ended: events.Ended, slot_id: int, is_whole: bool = True) -> None:
        trial = self._history.trials[ended.trial]
        self._emit(ended)
        self._slots.hardware.note(slot_id, trial)
        if not giving_up.asks_the_user(
            self._record
        ):  # else its model stays, to be scored after the answer
            self.retention.add(trial)
        self.discard_losers()
        self.judge_values()
        if trial.score is not None and is_whole and not self.halt:
            problem = giving_up.missing_metric(self._history)
            problem = problem or giving_up.ignored_repeat(self._record, trial)
            self.halt = Halt(InputError(problem)) if problem else None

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
        self.judge_values()

    def judge_values(self, closing: bool = False) -> None:
        """A parameter with no effect leaves the search. With none left, the search ends."""
        if self.halt:
            return
        record = self._record
        self.effects = self._tuner.effects(record, closing)
        causes = {name: e.why for name, e in self.effects.items() if e.state == "none"}
        left = [p for p in record.space.params if p.count != 1 and p.name not in causes]
        if causes and (not left or any(effects.decides_others(record, name) for name in causes)):
            self._end_without_values(record.dropped | causes)
        elif causes:
            for name, cause in causes.items():
                self._emit(events.Dropped(name, cause))
            self._tuner.forget()
            self.judge_values(closing)

    def _end_without_values(self, causes: dict[str, str]) -> None:
        lines = (f"{name} has no effect: {cause}" for name, cause in causes.items())
        self.halt = Halt(InputError("\n".join(lines)))
        finished = [trial for trial in self._record.marked if trial.state == "finished"]
        for trial in finished if len(finished) <= MOST_WITHDRAWN else []:
            failed = events.Ended(trial.id, "failed", None, trial.seconds, NOT_AS_GIVEN)
            failed = replace(failed, saved=trial.saved, model=trial.model)
            self._tuner.requeue(trial)
            self._emit(failed)

    def discard_losers(self) -> None:
        needed = self._tuner.evaluator.needed(self._history)
        for loser in self.retention.release(needed | {0} if self._record.options.test else needed):
            self._emit(events.Discarded(loser.id))

    def cancel(self, trial: Trial) -> None:
        if parts.has_several(self._record):
            self._end_parts(trial, events.Ended(trial.id, "stopped", reason=CANCELLED))
        elif running := self._slots.running.get(trial.folder):
            self._slots.stop(running, CANCELLED)
        else:
            self._emit(events.Ended(trial.id, "stopped", reason=CANCELLED))
