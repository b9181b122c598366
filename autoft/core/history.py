"""All that strategies and evaluators may know: the space, the budget and the trials so far."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from autoft.core import events
from autoft.core.constraint import Constraint, value_in
from autoft.core.space import Params, Space, key
from autoft.core.space_change import in_new_space, point_of
from autoft.core.trial import EVALUATION, Part, Report, Trial


@dataclass(frozen=True)
class Budget:
    """With neither `seconds` nor `trainings`, the search has no known end."""

    seconds: float | None = None  # on the search's clock
    trainings: float | None = None  # the time of this many full trainings, over all workers
    workers: int = 1
    trials: int | None = None  # the most that may be proposed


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
        self.objectives: dict[str, str] = {}  # besides the score: each metric's mode
        self.picked: Trial | None = None  # the user's choice, which is then `best`
        # With --eval, curves are of the training's own validation, and this is its mode.
        self.curve_mode: str | None = None
        self.warm_starts = earlier

    @property
    def sign(self) -> float:
        """Times a score, higher is better."""
        return 1.0 if self.mode == "max" else -1.0

    @property
    def curve_sign(self) -> float:
        return 1.0 if (self.curve_mode or self.mode) == "max" else -1.0

    @property
    def other_names(self) -> tuple[str, ...]:
        """The metrics that each trial must show besides its score."""
        return (*self.objectives, *(constraint.name for constraint in self.constraints))

    def objectives_of(self, trial: Trial) -> list[float] | None:
        """The score and the other objectives, with higher being better. None if one is missing."""
        point = [self.signed_score(trial)]
        for name, mode in self.objectives.items():
            if (value := value_in(trial.metrics, name)) is None:
                return None
            point.append(value if mode == "max" else -value)
        return point if trial.score is not None else None

    @property
    def front(self) -> list[Trial]:
        """The trials that no other one equals or beats in every objective, the best score first."""
        points = {
            t: point for t in filter(self.can_win, self.results) if (point := self.objectives_of(t))
        }
        front: list[Trial] = []
        for trial in sorted(points, key=points.__getitem__, reverse=True):
            if not any(all(map(operator.ge, points[other], points[trial])) for other in front):
                front.append(trial)
        return front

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
        winners = filter(self.can_win, self.results)
        self.best = self.picked or max(winners, key=self._standing, default=None)

    def _standing(self, trial: Trial) -> list[float]:
        """Between equal scores, the other objectives decide."""
        return self.objectives_of(trial) or [self.signed_score(trial)]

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
                self.now = max(self.now, self.time_of(event))
            case events.Ran():
                self.trials[event.trial].parts[Part(event.repeat, event.command)] = event
            case events.Restarted():
                self.trials[event.trial].curve = []
            case events.Ended():
                self._end(event)
                self.now = max(self.now, self.time_of(event))
            case events.Requeued():
                self._requeue(self.trials[event.trial])
            case events.Discarded():
                trial = self.trials[event.trial]
                trial.model, trial.parts = None, {} if trial.state == "failed" else trial.parts

    def time_of(self, event: events.Reported | events.Ended) -> float:
        return event.at or self.trials[event.trial].started + (event.seconds or 0.0)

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
        trial.reason, trial.output, trial.ended_at = event.reason, event.output, self.time_of(event)
        trial.saved, trial.model = event.saved, event.model
        self.results.append(trial)
        trial.metrics, trial.log = event.metrics, event.log
        to_beat = self._standing(self.best) if self.best else [-math.inf]
        if self.can_win(trial) and self._standing(trial) > to_beat and not self.picked:
            self.best = trial

    def _requeue(self, trial: Trial) -> None:
        if trial.ended:
            self.results.remove(trial)
            trial.parts = trial.parts if trial.reason.startswith(EVALUATION) else {}
        trial.curve = trial.curve if trial.parts else []
        self.picked = None if self.picked is trial else self.picked
        trial.score, trial.metrics = None, {}
        if self.best is trial:
            self.find_best()
        self.open[trial.id] = trial
        trial.state, trial.seconds, trial.slot, trial.log = "waiting", None, None, ""
        trial.reason, trial.output, trial.saved, trial.model = "", "", False, None
