"""All that strategies and evaluators may know: the space, the budget and the trials so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from autoft.core import events
from autoft.core.space import Space, key
from autoft.core.trial import Report, Trial


@dataclass(frozen=True)
class Budget:
    """With neither `seconds` nor `trainings`, the search has no known end."""

    seconds: float | None = None  # on the search's clock
    trainings: float | None = None  # the time of this many full trainings, over all workers
    workers: int = 1


class History:
    def __init__(
        self,
        space: Space,
        *,
        mode: str = "max",
        popsize: int = 5,
        earlier: Sequence[events.Earlier] = (),
    ) -> None:
        self.space = space
        self.mode = mode
        self.popsize = popsize
        self.earlier = earlier
        self.budget = Budget()
        self.now = 0.0  # on the search's clock
        self.trials: list[Trial] = []  # by id
        self.results: list[Trial] = []  # the ended ones, in the order in which they ended
        self.open: dict[int, Trial] = {}  # the waiting and the running ones
        self.by_params: dict[str, list[Trial]] = {}  # see `space.key`
        self.best: Trial | None = None  # the first to finish with the best score

    @property
    def sign(self) -> float:
        """Times a score, higher is better."""
        return 1.0 if self.mode == "max" else -1.0

    def signed_score(self, trial: Trial) -> float:
        """Orders trials, the best highest; any that has not finished comes last."""
        return -math.inf if trial.score is None else self.sign * trial.score

    def chain(self, trial: Trial) -> list[Trial]:
        """The trainings that led to a trial's model, itself last."""
        links = [trial]
        while (parent := links[-1].parent) is not None:
            links.append(self.trials[parent])
        return links[::-1]

    def apply(self, event: events.TrialEvent) -> None:
        match event:
            case events.Named():
                self.mode = event.mode
            case events.Proposed():
                self._add(event)
            case events.Started():
                trial = self.trials[event.trial]
                trial.state, trial.slot_id, trial.started = "running", event.slot_id, event.at
                self.now = max(self.now, event.at)
            case events.Reported():
                score = math.nan if event.score is None else event.score
                report = Report(score, event.progress, event.seconds, event.total)
                self.trials[event.trial].curve.append(report)
                self._advance_clock(event)
            case events.Restarted():
                self.trials[event.trial].curve = []
            case events.Ended():
                self._end(event)
                self._advance_clock(event)
            case events.Requeued():
                self._requeue(self.trials[event.trial])
            case events.Discarded():
                self.trials[event.trial].model = None

    def _advance_clock(self, event: events.Reported | events.Ended) -> None:
        self.now = max(self.now, self.trials[event.trial].started + (event.seconds or 0.0))

    def _add(self, event: events.Proposed) -> None:
        trial = Trial(
            event.trial,
            event.point,
            dict(event.params),
            event.trial // self.popsize,
            event.parent,
            event.seed,
            event.notes,
        )
        self.trials.append(trial)
        self.open[trial.id] = trial
        self.by_params.setdefault(key(trial.params), []).append(trial)

    def _end(self, event: events.Ended) -> None:
        trial = self.open.pop(event.trial)
        trial.state, trial.score, trial.seconds = event.state, event.score, event.seconds
        trial.reason, trial.output = event.reason, event.output
        trial.saved, trial.model = event.saved, event.model
        self.results.append(trial)
        if self.signed_score(trial) > (self.signed_score(self.best) if self.best else -math.inf):
            self.best = trial

    def _requeue(self, trial: Trial) -> None:
        if trial.ended:
            self.results.remove(trial)
        trial.score = None
        if self.best is trial:
            finished = (other for other in self.results if other.score is not None)
            self.best = max(finished, key=self.signed_score, default=None)
        self.open[trial.id] = trial
        trial.state, trial.curve, trial.seconds, trial.slot = "waiting", [], None, None
        trial.reason, trial.output, trial.saved, trial.model = "", "", False, None
