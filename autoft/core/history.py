"""All that strategies and evaluators may know: the space, the budget and the trials so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from autoft.core import events
from autoft.core.constraint import Constraint
from autoft.core.space import Params, Space, key
from autoft.core.space_change import in_new_space, point_of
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
        self.best: Trial | None = None  # the first with the best score, within the constraints
        self.constraints: list[Constraint] = []
        self.warm_starts = earlier

    @property
    def sign(self) -> float:
        """Times a score, higher is better."""
        return 1.0 if self.mode == "max" else -1.0

    def signed_score(self, trial: Trial) -> float:
        """Orders trials, the best highest; any that has not finished comes last."""
        return -math.inf if trial.score is None else self.sign * trial.score

    def rank(self, trial: Trial) -> tuple[bool, float, float]:
        """Orders finished trials: those that meet the constraints, then the nearest to them."""
        broken = [c.margin(trial.metrics) for c in self.constraints if not c.holds(trial.metrics)]
        shortfall = sum(-math.inf if margin is None else margin for margin in broken)
        return trial.score is not None and not broken, shortfall, self.signed_score(trial)

    def can_win(self, trial: Trial) -> bool:
        return self.rank(trial)[0]

    @property
    def has_scores(self) -> bool:
        return self.best is not None or any(trial.score is not None for trial in self.results)

    @property
    def results_in_space(self) -> list[Trial]:
        return [trial for trial in self.results if trial.in_space]

    def find_best(self) -> None:
        self.best = max(filter(self.can_win, self.results), key=self.signed_score, default=None)

    def change_space(self, space: Space, own_values: Params) -> None:
        """`own_values` are the script's, for the parameters that a trial was not given."""
        self.space, self.by_params = space, {}
        for trial in self.trials:
            params = in_new_space(space, trial.params, own_values)
            trial.comparable = params is not None
            trial._params |= params or {}
            trial.point = point_of(space, trial.params)
            for same in {key(trial.params), key(params or trial.params)}:
                self.by_params.setdefault(same, []).append(trial)
        others = [t for t in self.results if self.can_win(t) and not t.comparable]
        others.sort(key=self.signed_score, reverse=True)
        hints = [(trial.params, self.signed_score(trial)) for trial in others]
        self.earlier = [*self.warm_starts, hints] if hints else self.warm_starts

    def drop(self, name: str) -> None:
        """Trials that differ only in a parameter with no effect are one configuration."""
        at = self.space.names.index(name)
        self.space, self.by_params = self.space.without([name]), {}
        for trial in self.trials:
            trial._params.pop(name, None)
            trial.point = [*trial.point[:at], *trial.point[at + 1 :]]
            self.by_params.setdefault(key(trial.params), []).append(trial)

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
        trial.metrics = event.metrics
        to_beat = self.signed_score(self.best) if self.best else -math.inf
        if self.can_win(trial) and self.signed_score(trial) > to_beat:
            self.best = trial

    def _requeue(self, trial: Trial) -> None:
        if trial.ended:
            self.results.remove(trial)
        trial.score, trial.metrics = None, {}
        if self.best is trial:
            self.find_best()
        self.open[trial.id] = trial
        trial.state, trial.curve, trial.seconds, trial.slot = "waiting", [], None, None
        trial.reason, trial.output, trial.saved, trial.model = "", "", False, None
