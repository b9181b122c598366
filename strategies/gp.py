"""Bayesian optimisation: the point that is expected to improve most on the best final score."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.gp import Model, Surrogate
from autoft.search.gp.costs import LEAST_START_UP, start_up_share
from autoft.search.gp.features import Features
from autoft.search.gp.model import MARGIN
from autoft.search.gp.numerics import Array, log_expected_improvement, log_normal_cdf, one_thread
from autoft.search.gp.scores import crashed
from autoft.search.policy import BEST_BET, BORROWED, Proposal, may_rerun, rerun_of

OPENING = 4  # trials that are spread over the space before the model is asked
SCREENING = 10  # the same, where most will be stopped early, at under half of their cost
SCREENING_COST = 0.15  # of a training: what a trial costs that starts fast and is stopped at once
PENDING = 32  # the most open trials that a proposal keeps clear of
RECENT = 8  # results; each crash among them doubles the weight of a point's risk of crashing
RANDOM, MUTANTS, LEADERS, REFINEMENTS = 160, 80, 5, 3  # to maximize the acquisition


class GP:
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        with one_thread():
            model = self._surrogate.model(history)
            # A warm start may mislead, so it takes no place in the opening.
            own = sum(BORROWED not in trial.notes for trial in history.trials[-100:])
            cheap = model.has_curves and _screening_cost(model) < 0.5
            if not model.finished or own <= (SCREENING if cheap else OPENING):
                points = _spread(history, model, rng, central=own == 1)
                return (Proposal(point.tolist()) for point in points)
            outlook = _Outlook(history, model)
            points, values = outlook.maximize(rng)
            values = np.append(values, outlook.acquisition_of_reruns())
        return _by_acquisition(history, points, model.stopped, values)


def _screening_cost(model: Model) -> float:
    return SCREENING_COST + (start_up_share(model.finished) - LEAST_START_UP)


def _by_acquisition(
    history: History, points: Array, stopped: list[Trial], values: Array
) -> Iterator[Proposal]:
    for index in np.unique(-values, return_index=True)[1]:  # equal values: one configuration
        if index < len(points):
            yield Proposal(points[index].tolist(), {BEST_BET: 1})
        elif may_rerun(history, trial := stopped[index - len(points)]):
            yield rerun_of(trial)


def _spread(history: History, model: Model, rng: Generator, central: bool) -> Array:
    """Random points, first those that fill a gap in every parameter's range."""
    features = model.features
    taken = features.snap(np.array([trial.point for trial in history.trials[-100:]]))
    points = rng.uniform(-1, 1, (32, taken.shape[1]))
    if central:  # people set their ranges around the values that they believe in
        points = np.where(features.unordered, points, points / 3)
    gaps = np.abs(features.snap(points)[:, None] - taken)
    gaps = np.where(features.unordered, gaps > 0, gaps)
    nearness = np.exp(-2 * np.log(gaps + 0.2).sum(axis=2) / np.sqrt(taken.shape[1]))
    crowding = np.log(nearness.sum(axis=1)) - model.log_survival(features.of(points))
    return points[np.argsort(crowding)]


class _Outlook:
    """The model as it will be if every open trial ends as expected."""

    def __init__(self, history: History, model: Model) -> None:
        self.model = model
        running = [history.open[number] for number in sorted(history.open)[-PENDING:]]
        self.posterior, best = model.having_seen(running), model.best
        if settled := running + model.crashes:  # nor is there more to learn where a trial crashed
            ends = model.ends(settled)
            means = self.posterior.each_at(ends)[0]
            best = max([best, *means[: len(running)]])
            self.posterior = self.posterior.given(ends, means)
        self.bar = best + MARGIN
        self.screening_cost = _screening_cost(model) if model.has_curves else 1.0
        self.caution = 2 ** sum(map(crashed, history.results[-RECENT:]))

    def acquisition(self, points: Array) -> Array:
        """The log of the expected improvement per training's time."""
        columns = self.model.features.of(points)
        means, deviations = self.posterior.finals(columns)
        # In a table each neighbour has luck of its own. In a range, to chase luck is to repeat.
        if self.model.features.finite:
            deviations = np.sqrt(deviations**2 + self.posterior.kernel.scatter)
        leads = means - self.bar
        value = log_expected_improvement(
            leads, deviations
        ) + self.caution * self.model.log_survival(columns)
        if self.model.has_curves:  # a long shot is cheap: it goes on only if it starts well
            goes_on = 2 * np.exp(log_normal_cdf(leads / deviations))
            value -= np.log(np.minimum(self.screening_cost + goes_on, 1))
        return np.asarray(value)

    def acquisition_of_reruns(self) -> Array:
        means, deviations = self.posterior.each_at(self.model.ends(self.model.stopped))
        return log_expected_improvement(means - self.bar, deviations)

    def maximize(self, rng: Generator) -> tuple[Array, Array]:
        """Random points and mutations of the best ones, with the acquisition of each."""
        model, features = self.model, self.model.features
        columns = features.of_trials(model.trials)
        scores = self.posterior.finals(columns)[0] + model.log_survival(columns)
        leaders = np.array([model.trials[i].point for i in np.argsort(-scores)[:LEADERS]])
        points = rng.uniform(-1, 1, (RANDOM, leaders.shape[1]))
        points = np.vstack([points, _mutate(leaders, 0.5, features, rng)])
        values = self.acquisition(points)
        for refinement in range(REFINEMENTS):
            leaders = points[np.argsort(-values)[:LEADERS]]
            mutants = _mutate(leaders, 0.5 / 2**refinement, features, rng)
            points, values = (
                np.vstack([points, mutants]),
                np.append(values, self.acquisition(mutants)),
            )
        return points, values


def _mutate(parents: Array, reach: float, features: Features, rng: Generator) -> Array:
    """Each mutant changes a random share of its parent's coordinates, and one at least."""
    points = parents[rng.integers(len(parents), size=MUTANTS)]
    shape = points.shape
    steps = rng.normal(size=shape) * reach * np.exp(rng.uniform(-1.5, 1, (MUTANTS, 1)))
    moved = np.where(features.unordered, rng.uniform(-1, 1, shape), np.clip(points + steps, -1, 1))
    draws = rng.random(shape)
    changes = draws <= np.maximum(draws.min(axis=1), rng.random(MUTANTS) ** 2)[:, None]
    return np.where(changes, moved, points)
