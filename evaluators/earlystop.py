"""Ends a training when the rest of its time is better spent on another."""

import math
import statistics

import numpy as np

from autoft.decisions.policy import TO_THE_END, Evaluator
from autoft.decisions.surrogate import Model, Surrogate
from autoft.decisions.surrogate.kernel import MARKS, Sites
from autoft.decisions.surrogate.numerics import Array, log_chance, log_improvement, one_thread
from autoft.decisions.surrogate.scores import NEARLY
from autoft.values.history import History
from autoft.values.trial import Trial

LAST_STOP = 0.75  # of a training
START_UP = 0.05  # of a training's time, where no seconds are known
HOPELESS = 0.05
KAPPA = 1.0
DROUGHT = 4.0
EARLY = 0.0

_DRAWS = np.linspace(4, -4, 33)  # of a standard normal, the best first
_WEIGHTS = np.exp(-(_DRAWS**2) / 2) / np.exp(-(_DRAWS**2) / 2).sum()


class EarlyStop(Evaluator):
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def objection(self, history: History, trial: Trial) -> str | None:
        if TO_THE_END in trial.notes or not trial.curve or history.best is None:
            return None
        with one_thread():
            model = self._surrogate.model(history)
            if not model.reader.lengths.goes_on(trial):
                return None
            if math.isnan(trial.curve[-1].score):
                return "its score is not a finite number"
            sites, scores = model.read([trial])
            if not len(scores) or sites.share[-1] > LAST_STOP:
                return None
            return _judge(history, model, sites, model.warp(scores))


def _judge(history: History, model: Model, seen: Sites, scores: Array) -> str | None:
    count, done = len(scores), seen.share[-1]
    shares = np.append(seen.share, [mark for mark in MARKS if NEARLY * mark > done])
    sites = Sites(seen.features, seen.ids, np.zeros(len(shares), int), shares)
    mean, covariance = model.posterior.at(sites)
    costs = START_UP + (1 - START_UP) * shares
    fresh = _worth(mean[-1] - model.best, covariance, costs)

    gain = np.linalg.solve(covariance[:count, :count], covariance[:count, count:]).T
    lead = mean[-1] + gain[-1] @ (scores - mean[:count]) - model.best
    covariance = covariance[count:, count:] - gain @ covariance[:count, count:]
    chance = np.exp(log_chance(lead / np.sqrt(covariance[-1, -1])))
    dry = 0.0
    for t in reversed(history.results):
        if t.state == "finished":
            break
        dry += 0.15
    if dry > DROUGHT:
        return None
    boost = EARLY / len(history.trials)
    if chance < (HOPELESS) * (1 - done):
        return "unlikely to win"
    if (
        _worth(lead, covariance, costs[count:] - costs[count - 1]) < fresh + np.log(KAPPA + boost)
        and chance < 0.5 + boost / 4
    ):
        return "a new trial promises more"
    return None


def _worth(lead: float, covariance: Array, costs: Array) -> float:
    """The log of the expected improvement per cost, with one more chance to stop on the way."""
    variance = covariance[-1, -1]
    told = np.abs(covariance[:-1, -1]) / np.sqrt(np.diag(covariance)[:-1])
    told = np.append(told, 0.0)[:, None]
    logs = log_improvement(lead + told * _DRAWS, np.sqrt(np.maximum(variance - told**2, 1e-12)))
    gains = np.cumsum(_WEIGHTS * np.exp(logs - logs.max()), axis=1)
    spent = costs[:, None] + (costs[-1] - costs[:, None]) * np.cumsum(_WEIGHTS)
    return float(logs.max() + np.log((gains / spent).max()))
