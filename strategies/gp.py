"""Bayesian optimisation: the point that is expected to improve most on the best final score."""

import numpy as np
from numpy.random import Generator

from autoft.decisions.policy import TO_THE_END, Proposal, is_new, may_rerun
from autoft.decisions.surrogate import Model, Surrogate
from autoft.decisions.surrogate.features import Features
from autoft.decisions.surrogate.numerics import Array, log_improvement, one_thread
from autoft.decisions.surrogate.posterior import Posterior
from autoft.values.history import History

OPENING = 4  # trials that are spread over the space before the model is asked
SCREENING = 10  # the same, where most will be stopped early
PENDING = 32  # the most open trials that a proposal keeps clear of
RANDOM, MUTANTS, LEADERS, REFINEMENTS = 200, 100, 5, 3
RERUN_COST = 2.5  # a rerun cannot be stopped, so it costs this many new trials
CAUTION = 2.0  # the power of the chance of survival
CENTRE = True


class GP:
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def propose(self, history: History, rng: Generator) -> Proposal:
        with one_thread():
            model = self._surrogate.model(history)
            screening = self._surrogate.curves and any(len(t.curve) > 1 for t in model.finished)
            if not model.finished or len(history.trials) <= (SCREENING if screening else OPENING):
                return _first_new(history, _spread(history, model, rng))
            return _most_promising(history, model, rng)


def _spread(history: History, model: Model, rng: Generator) -> Array:
    """Random points, first those that fill a gap in every parameter's range."""
    features = model.features
    taken = features.snap(np.array([trial.point for trial in history.trials[-100:]]))
    points = rng.uniform(-1, 1, (32, taken.shape[1]))
    if CENTRE and len(taken) == 1:
        points = np.where(features.unordered, points, points / 3)
    gaps = np.abs(features.snap(points)[:, None] - taken)
    gaps = np.where(features.unordered, gaps > 0, gaps)
    crowding = np.log(
        np.exp(-2 * np.log(gaps + 0.2).sum(axis=2) / gaps.shape[2] ** 0.5).sum(axis=1)
    )
    return points[np.argsort(crowding - model.log_survival(features.of(points)))]


def _most_promising(history: History, model: Model, rng: Generator) -> Proposal:
    features = model.features
    posterior, best = _with_pending(history, model)

    def promise(points: Array) -> Array:
        columns = features.of(points)
        mean, deviation = posterior.finals(columns)
        return log_improvement(mean - best, deviation) + CAUTION * model.log_survival(columns)

    tried = np.array([trial.point for trial in model.trials])
    means = posterior.finals(features.of(tried))[0] + model.log_survival(features.of(tried))
    leaders = tried[np.argsort(-means)[:LEADERS]]
    points = rng.uniform(-1, 1, (RANDOM, tried.shape[1]))
    points = np.vstack([points, _mutate(leaders, 0.5, features, rng)])
    values = promise(points)
    for refinement in range(REFINEMENTS):
        mutants = _mutate(points[np.argsort(-values)[:LEADERS]], 0.5 / 2**refinement, features, rng)
        points, values = np.vstack([points, mutants]), np.append(values, promise(mutants))
    distinct = np.unique(values, return_index=True)[1][::-1]
    proposal = _first_new(history, points[distinct])

    if stopped := [t for t in model.trials if t.state == "stopped" and t not in model.crashes]:
        mean, covariance = posterior.at(model.ends(stopped))
        values = log_improvement(mean - best, np.sqrt(np.diag(covariance))) - np.log(RERUN_COST)
        bar = promise(np.array([proposal.point]))[0]
        for index in np.argsort(-values)[: (values > bar).sum()]:
            if may_rerun(history, stopped[index].params):
                return Proposal(stopped[index].point, {TO_THE_END: 1})
    return proposal


def _with_pending(history: History, model: Model) -> tuple[Posterior, float]:
    """The posterior and the score to beat, if every open trial ends as expected."""
    posterior, best = model.posterior, model.best
    pending = sorted(history.open.values(), key=lambda trial: trial.id)[-PENDING:]
    sites, scores = model.read(pending)
    if len(scores):
        posterior = posterior.given(sites, model.warp(scores))
    if unknown := pending + model.crashes:  # nor is there more to learn where a trial crashed
        ends = model.ends(unknown)
        means = posterior.at(ends)[0]
        best = max([best, *means[: len(pending)]])
        posterior = posterior.given(ends, np.minimum(means, best))
    return posterior, best


def _mutate(parents: Array, reach: float, features: Features, rng: Generator) -> Array:
    points = parents[rng.integers(len(parents), size=MUTANTS)]
    shape = points.shape
    steps = rng.normal(size=shape) * reach * np.exp(rng.uniform(-1.5, 1, (MUTANTS, 1)))
    moved = np.where(features.unordered, rng.uniform(-1, 1, shape), np.clip(points + steps, -1, 1))
    draws = rng.random(shape)
    changes = draws <= np.maximum(draws.min(axis=1), rng.random(MUTANTS) ** 2)[:, None]
    return np.where(changes, moved, points)


def _first_new(history: History, points: Array) -> Proposal:
    new = (point for point in points if is_new(history, history.space.decode(point)))
    return Proposal(next(new, points[0]).tolist())
