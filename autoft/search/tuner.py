"""Ask, report and tell: every decision about a trial goes through here."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from autoft.core import events
from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.space import Params, key
from autoft.core.trial import NOT_FINITE, Trial
from autoft.search import budget
from autoft.search.effects import Effect, effects
from autoft.search.policy import ADDED, BORROWED, RERUN, Evaluator, Proposal, Strategy, rerun_of
from autoft.search.warm_start import leaders

REDRAWS = 100  # from the strategy, and then as many at random
CALLERS_MODEL = ""  # the caller of `tell` keeps the model, at a path that is not known here

Candidate = tuple[Proposal, Params]


class Tuner:
    """Has no I/O and no clock of its own. It changes its history only through `emit`."""

    short_of_time = False  # whether the latest proposal passed over a training that was too long

    def __init__(
        self,
        history: History,
        policies: Callable[[], tuple[Strategy, Evaluator]],
        seed: int,
        emit: Callable[[events.TrialEvent], None] | None = None,
    ) -> None:
        self.history = history
        self.seed = seed
        self._make_policies = policies
        self._emit = emit or history.apply

    @cached_property
    def _policies(self) -> tuple[Strategy, Evaluator]:
        # Made on first use, so that the baseline trains while the numerics load.
        return self._make_policies()

    @property
    def evaluator(self) -> Evaluator:
        return self._policies[1]

    @property
    def best(self) -> Trial | None:
        """The best finished trial."""
        return self.history.best

    @property
    def trials(self) -> list[Trial]:
        """Every trial so far, in the order of `trial.id`."""
        return self.history.trials

    def ask(self) -> Trial | None:
        """Start the next trial.

        Returns:
            A trial to train with `trial.params`, or None if nothing can start now: the space is
            used up, `n_trials` have started, or no training could finish within the budget.
        """
        if not budget.can_finish(self.history):
            return None
        trial = self.waiting() or (self.propose() if budget.may_propose(self.history) else None)
        if trial:
            self._emit(events.Started(trial.id, at=self.history.now))
        return trial

    def report(
        self,
        trial: Trial,
        score: float,
        progress: float | None = None,
        seconds: float | None = None,
        total: float | None = None,
    ) -> bool:
        """Record one validation of a running trial.

        Args:
            trial: What `ask` returned, or a copy of it.
            score: The validation score.
            progress: The epoch or step. By default, the report's number from 1.
            seconds: The time since the trial's launch.
            total: The progress at which the training will end, if it is known.

        Returns:
            True to go on. False if the trial has been ended: stop training it.
        """
        trial = self.trials[trial.id]  # one that comes back from another process is a copy
        if trial.ended:
            return False
        self.observe(trial, score, progress, seconds, total)
        if reason := self.stop_reason(trial):
            self._emit(events.Ended(trial.id, "stopped", seconds=seconds, reason=reason))
        return not trial.ended

    def tell(
        self,
        trial: Trial,
        score: float | None,
        progress: float | None = None,
        seconds: float | None = None,
        metrics: Mapping[str, float] | None = None,
    ) -> None:
        """End a trial. For one that has already ended, this does nothing.

        Args:
            trial: What `ask` returned, or a copy of it.
            score: The final score, or None if the training crashed.
            progress: The epoch or step of that score.
            seconds: The time since the trial's launch.
            metrics: Other metrics by name, which `constraint` refers to.
        """
        trial = self.trials[trial.id]
        if trial.ended:
            return
        if score is None or not math.isfinite(score):
            reason = "crashed" if score is None else NOT_FINITE
            self._emit(events.Ended(trial.id, "failed", seconds=seconds, reason=reason))
            return
        if not self._was_reported(trial, score, progress):
            self.observe(trial, score, progress, seconds)
        self._emit(
            events.Ended(
                trial.id,
                "finished",
                float(score),
                seconds,
                model=CALLERS_MODEL,
                metrics=dict(metrics or {}),
            )
        )

    # The steps that the three above are made of. The scheduler takes them one at a time.

    def waiting(self) -> Trial | None:
        waiting = [trial.id for trial in self.history.open.values() if trial.state == "waiting"]
        return self.trials[min(waiting)] if waiting else None

    def add(self, params: Params, number: int) -> None:
        """The user's own configuration, the `number`th that they have added."""
        if not self.trials:
            self.propose()  # trial 0 is the baseline
        point = self.history.space.encode(params)
        self._emit(events.Proposed(len(self.trials), point, params, notes={ADDED: number}))

    def added(self) -> Trial | None:
        """The first waiting trial of those that the user has added."""
        waiting = [t for t in self.history.open.values() if t.state == "waiting"]
        return next((trial for trial in waiting if ADDED in trial.notes), None)

    def propose(self) -> Trial | None:
        """Add a waiting trial, unless the evaluator must wait or the space is used up."""
        event = self._next()
        if event is None:
            return None
        self._emit(event)
        return self.trials[-1]

    def observe(
        self,
        trial: Trial,
        score: float,
        progress: float | None = None,
        seconds: float | None = None,
        total: float | None = None,
        at: float | None = None,
    ) -> None:
        """Record one validation, without judging it."""
        progress = _finite(progress)
        progress = len(trial.curve) + 1 if progress is None else progress
        self._emit(events.Reported(trial.id, _finite(score), progress, seconds, _finite(total), at))

    def stop_reason(self, trial: Trial) -> str | None:
        """Why a running trial should end now. The baseline never does."""
        if trial.id == 0 or ADDED in trial.notes:
            return None
        if budget.seconds_left(self.history) < 0:
            return budget.OUT_OF_TIME
        if not budget.can_finish(self.history, replacing=trial):  # its time is of no other use
            return None
        return self.evaluator.stop_reason(self.history, trial)

    def effects(self, record: Record, closing: bool) -> dict[str, Effect]:
        """Whether each parameter acts, and which control would show it."""
        return effects(record, closing)

    def restart_curve(self, trial: Trial) -> None:
        self.forget()
        self._emit(events.Restarted(trial.id))

    def forget(self) -> None:
        """The past has changed, so nothing that the policies have cached holds."""
        for name in ("_policies", "_leaders"):
            vars(self).pop(name, None)

    def requeue(self, trial: Trial) -> None:
        if trial.ended:
            self.forget()
        self._emit(events.Requeued(trial.id))

    def _next(self) -> events.Proposed | None:
        history, number = self.history, len(self.trials)
        if number == 0:
            initial = history.space.initial
            return events.Proposed(0, history.space.encode(initial), initial)
        if not self.evaluator.ready(history):
            return None
        for parent in self.evaluator.parents(history):
            origin = parent.id if parent else None
            if chosen := self._first_in_time(self._untried(origin)):
                proposal, params = chosen
                point = [min(max(float(x), -1.0), 1.0) for x in proposal.point]
                return events.Proposed(number, point, params, origin, notes=proposal.notes)
        return None

    def _untried(self, parent: int | None) -> Iterator[Candidate]:
        for proposal, params in self._candidates(from_scratch=parent is None):
            twins = self.history.by_params.get(key(params), [])
            if RERUN in proposal.notes or all(twin.parent != parent for twin in twins):
                yield proposal, params

    def _first_in_time(self, candidates: Iterator[Candidate]) -> Candidate | None:
        """The first candidate that is expected to finish within a budget of wall time."""
        self.short_of_time = False
        if self.history.budget.seconds is None:
            return next(candidates, None)
        from autoft.search.gp.costs import in_time

        fits = in_time(self.history)
        for proposal, params in islice(candidates, 2 * REDRAWS):
            if fits(proposal.point):
                return proposal, params
            self.short_of_time = True
        return None

    def _candidates(self, from_scratch: bool) -> Iterator[Candidate]:
        """Earlier searches' leaders, the strategy's draws, random ones, and whatever is left."""
        from numpy.random import default_rng

        space, rng = self.history.space, default_rng([self.seed, len(self.trials)])
        for params in self._leaders if from_scratch else []:
            yield Proposal(space.encode(params), {BORROWED: 1}), params
        for proposal in islice(self._policies[0].proposals(self.history, rng), REDRAWS):
            again = proposal.notes.get(RERUN)
            params = self.trials[int(again)].params if again else space.decode(proposal.point)
            yield proposal, params
        for point in rng.uniform(-1, 1, (REDRAWS, len(space.params))).tolist():
            yield Proposal(point), space.decode(point)
        for params in space.configurations():
            yield Proposal(space.encode(params)), params
        if stopped := self.evaluator.second_chance(self.history):
            yield rerun_of(stopped), stopped.params

    @cached_property
    def _leaders(self) -> list[Params]:
        return leaders(self.history.space, self.history.earlier)

    def _was_reported(self, trial: Trial, score: float, progress: float | None) -> bool:
        if not trial.curve:
            return False
        last = trial.curve[-1]
        if progress is not None:
            return progress <= last.progress
        sign = self.history.sign
        best = max((sign * r.score for r in trial.curve if not math.isnan(r.score)), default=None)
        return score == last.score or sign * score == best


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
