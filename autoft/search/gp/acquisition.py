"""What a training is worth: its expected improvement per cost, given that it may be stopped.

New trials, running ones and reruns are all measured this way, so they can be compared. The ratio,
at the best threshold for stopping, plays the part of a Gittins index: see Xie et al. (2024),
"Cost-aware Bayesian Optimization via the Pandora's Box Gittins Index". Costs are in trainings.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search import budget

from .costs import Costs, start_up_share
from .kernel import EARLINESS, END, FIRST
from .model import Model
from .numerics import Array, expected_improvement, normal_cdf
from .objectives import Limits

MARGIN = 0.2  # in the units of the warped scores: a smaller gain does not count
LAST_STOP = 72  # percent of a training; later, little is saved and the model may be on its way
LUCK = 0.7  # the share of a new trial's luck that counts. It may not hold on other data
COST_POWER = 0.25  # under 1, as longer trainings tend to be better in ways that are not yet seen
LEARNING = 3.0  # the bonus for what a first report teaches about other configurations
LEARNING_NEEDS = 3.0  # trainings that must be left for the whole bonus
RERUN_CHANCE = 0.1  # a stopped trial is trained again only with this chance of winning
APART = 0.02  # from an open trial's point. Any nearer, a seeded script would have the same luck
LEADERS = 4  # points that are mutated

_DRAWS = np.linspace(3, -3, 13)  # of a standard normal, the best first
_WEIGHTS = np.exp(-(_DRAWS**2) / 2) / np.exp(-(_DRAWS**2) / 2).sum()


def gain_per_cost(
    lead: Array, variance: Array, revealed: Array, cost_to_look: Array, cost: Array
) -> Array:
    """For trainings that go on after one look only if the score there is above a threshold.

    Args:
        lead: The final score's mean, less the score to beat.
        variance: The final score's variance.
        revealed: The deviation by which the look will move that mean.
        cost_to_look: What is paid up to the look.
        cost: What is paid for the whole training.
    """
    hidden = np.sqrt(np.maximum(variance - revealed**2, 1e-6))
    gains = expected_improvement(lead + revealed * _DRAWS[:, None], hidden)
    by_threshold = np.cumsum(_WEIGHTS[:, None] * gains, axis=0)
    costs = cost_to_look + (cost - cost_to_look) * np.cumsum(_WEIGHTS)[:, None]
    return np.asarray((by_threshold / costs).max(axis=0))


def worth_rerunning(model: Model) -> list[Trial]:
    """The stopped trials that now have a fair chance of winning, the likeliest first."""
    means, deviations = model.forecast(model.stopped)
    chances = normal_cdf((means - model.best) / deviations)
    return [model.stopped[i] for i in np.argsort(-chances) if chances[i] > RERUN_CHANCE]


class Acquisition:
    """For the use of one worker: a free one, or the one that trains `running`."""

    def __init__(self, history: History, model: Model, running: Trial | None = None) -> None:
        self._history, self._model = history, model
        self._costs = Costs(history, model.features)
        self._start_up = start_up_share(model.trials) if model.reader.curves else 0.0
        self._left = budget.trainings_left(history, running) * budget.TOLERANCE
        if running:  # before a trial is given up, be sure that the next has the time to finish
            self._left /= 1 + self._costs.error

        others = [trial for trial in model.open if trial is not running]
        self._open_points = [np.array(trial.point) for trial in others]
        forecasts = model.forecast(others)[0]
        likely = model.within_constraints(model.features.of_trials(others)) > 0.5
        best = max([model.best, *forecasts[likely]])
        self.best = best if best > -math.inf else 0.0  # finished, or forecast for another trial
        limits = Limits(history, model) if history.objectives else None
        self._limits = limits if limits and limits.trials else None
        self._to_beat = (self._limits.best if self._limits else np.array([self.best])) + MARGIN
        if self._limits and running:  # what it has to beat is the best that costs no more
            weights = self._limits.weights(model.features.of_trials([running]))[:, 0]
            self.best = float(self._limits.best[weights >= weights.max() / 2].min())

        self._posterior = model.posterior
        if others and not running:  # keep clear of open trials: assume that they end as forecast
            ends = model.ends(others)
            self._posterior = model.posterior.given(
                ends, forecasts - model.prior_mean(ends.features)
            )

    def of_new(self, points: Array) -> Array:
        """Negative for a training that cannot finish in time, or that has been tried."""
        model, kernel, look = self._model, self._model.kernel, self._model.first_report
        features = model.features.of(points)
        mean, variance, early_variance, covariance = self._posterior.of_new(features, look)
        mean = mean + model.prior_mean(features)
        luck = 1.0 if model.features.finite else LUCK
        variance = variance + luck * (kernel.own[END, END] + kernel.noise)
        covariance = np.maximum(covariance + luck * kernel.own[END, look], 0)
        revealed = covariance / np.sqrt(early_variance + kernel.own[look, look] + kernel.noise)

        duration = self._costs(features)
        to_look = self._start_up + (1 - self._start_up) * look / END
        can_stop = (look <= LAST_STOP) & (duration * (1 + to_look) <= self._left)
        cost = duration**COST_POWER
        value = self._over_limits(
            features,
            lambda bar: gain_per_cost(
                mean - bar, variance, revealed * can_stop, cost * to_look, cost
            ),
        )
        value *= model.survival(features) * model.within_constraints(features)

        unknown = early_variance / kernel.shared[look, look]
        carries_over = math.exp(-kernel.speed * EARLINESS[look])
        usable = np.clip((self._left - 1) / LEARNING_NEEDS, 0, 1)
        value *= 1 + LEARNING * can_stop * unknown * carries_over * usable
        for point in self._open_points:
            value *= np.linalg.norm(points - point, axis=1) > APART

        allowed = duration <= self._left
        if model.reader.curves:
            allowed &= ~model.features.tried(features, self._history.trials)
        return np.where(allowed, value, -1.0)

    def of_reruns(self, stopped: Sequence[Trial]) -> Array:
        means, deviations = self._model.forecast(stopped)
        features = self._model.features.of_trials(stopped)
        gain = self._over_limits(
            features, lambda bar: expected_improvement(means - bar, deviations)
        )
        cost = self._costs(features) ** COST_POWER
        return np.asarray(self._model.within_constraints(features) * gain / cost)

    def of_running(self, trial: Trial, percent: float, interval: float, next_point: Array) -> float:
        """For the rest of a trial that reports every `interval` percent.

        `next_point` is what would be trained in its place.
        """
        model = self._model
        ends = model.ends([trial])
        duration = float(self._costs(ends.features)[0])
        next_duration = float(self._costs(model.features.of(next_point[None]))[0])
        per_percent = duration * (1 - self._start_up) / END

        rest = per_percent * (END - percent)
        if self._left - rest < next_duration:  # the time after it would be of no use
            rest = self._left
        looks = np.arange(percent + max(interval, FIRST), LAST_STOP, 2 * max(interval, FIRST))
        looks = looks[self._left - per_percent * (looks - percent) >= next_duration]
        to_look = np.append(per_percent * (looks - percent), rest)

        covariance = model.posterior.at(ends.at(np.append(looks.round(), END).astype(int)))[1]
        revealed = np.maximum(covariance[-1], 0) / np.sqrt(np.diag(covariance))
        revealed[-1] = 0  # the choice not to look again
        mean, variance = model.forecast([trial])[0], covariance[-1, -1]
        scale = duration ** (COST_POWER - 1)
        cost = np.array(rest * scale)
        gain = self._over_limits(
            ends.features,
            lambda bar: gain_per_cost(mean - bar, variance, revealed, to_look * scale, cost),
        )
        return float(gain.max())

    def _over_limits(self, features: Array, gain: Callable[[float], Array]) -> Array:
        """`gain` takes the score to beat. With one objective there is only one."""
        if not self._limits:
            return gain(self._to_beat[0])
        weights, bars = self._limits.weights(features), self._to_beat
        return np.asarray(sum(weights[bars == bar].sum(axis=0) * gain(bar) for bar in set(bars)))

    def maximize(self, rng: Generator, count: int, refinements: int) -> tuple[Array, Array]:
        """`count` random points, as many near the best trials, and the value of each."""
        model = self._model
        means = model.forecast(model.trials)[0]
        leaders = np.array([model.trials[i].point for i in np.argsort(-means)[:LEADERS]])
        points = rng.uniform(-1, 1, (count, leaders.shape[1]))
        points = np.vstack([points, self._mutate(leaders, count, 0.5, rng)])
        values = self.of_new(points)
        for refinement in range(refinements):
            leaders = points[np.argsort(-values)[:LEADERS]]
            mutants = self._mutate(leaders, count // 2, 0.5 / 2**refinement, rng)
            points, values = np.vstack([points, mutants]), np.append(values, self.of_new(mutants))
        return points, values

    def _mutate(self, parents: Array, count: int, reach: float, rng: Generator) -> Array:
        """Each mutant changes a random share of its parent's coordinates, and one at least."""
        points = parents[np.arange(count) % len(parents)]
        shape = points.shape
        steps = rng.normal(size=shape) * reach * np.exp(rng.uniform(-1.5, 1, (count, 1)))
        redrawn = rng.uniform(-1, 1, shape)
        moved = np.where(self._model.features.unordered, redrawn, np.clip(points + steps, -1, 1))
        changes = rng.random(shape) < rng.random((count, 1)) ** 2
        changes[np.arange(count), rng.integers(shape[1], size=count)] = True
        return np.where(changes, moved, points)
