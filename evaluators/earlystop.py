"""Ends a training when the rest of its time is better spent on another."""

import math

import numpy as np

from autoft.core.history import History
from autoft.core.trial import Report, Trial
from autoft.search.gp import Model, Surrogate
from autoft.search.gp.costs import start_up_share
from autoft.search.gp.kernel import END, MARKS, Inputs
from autoft.search.gp.model import MARGIN
from autoft.search.gp.numerics import Array, log_expected_improvement, log_normal_cdf, one_thread
from autoft.search.gp.scores import NEARLY
from autoft.search.policy import BEST_BET, RERUN, Evaluator, may_rerun

LAST_STOP = 70  # percent of a training; later, little is saved and the model may be on its way
HOPELESS = 0.05  # a chance of winning, per training's time that it would take to find out
AUDIT = 25  # results in a row with none finished; then stopping pauses, to test the model

_DRAWS = np.linspace(4, -4, 33)  # of a standard normal, the best first
_WEIGHTS = np.exp(-(_DRAWS**2) / 2) / np.exp(-(_DRAWS**2) / 2).sum()


class EarlyStop(Evaluator):
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate
        self._passed: dict[int, tuple[list[Report], int]] = {}  # a curve, and the tenth it passed

    def stop_reason(self, history: History, trial: Trial) -> str | None:
        if RERUN in trial.notes or not trial.curve:
            return None
        if not any(other.state == "finished" for other in history.results[-AUDIT:]):
            return None
        with one_thread():
            model = self._surrogate.model(history)
            if not model.reader.lengths.goes_on(trial):
                return None
            if math.isnan(trial.curve[-1].score):
                return None if model.recovers else "its score is not finite"
            percent = model.reader.percent(trial)
            tenth = int(percent / MARKS[0] + 1 - NEARLY)
            curve, passed = self._passed.get(trial.id, (None, 0))
            # Judging each of a thousand reports would stop a good trial at its unluckiest.
            if percent > LAST_STOP or tenth <= (passed if curve is trial.curve else 0):
                return None
            reason = _judge(model, trial)
        if reason is None:
            self._passed[trial.id] = trial.curve, tenth
        return reason

    def second_chance(self, history: History) -> Trial | None:
        with one_thread():
            model = self._surrogate.model(history)
            stopped = [trial for trial in model.stopped if may_rerun(history, trial)]
            if not (stopped and model.finished):
                return None
            means, deviations = model.posterior.each_at(model.ends(stopped))
            chances = np.exp(log_normal_cdf((means - model.best - MARGIN) / deviations))
        return stopped[chances.argmax()] if chances.max() > HOPELESS else None


def _judge(model: Model, trial: Trial) -> str | None:
    seen, scores = model.read([trial])
    if not len(scores):
        return None

    # The trial's whole curve as it was expected before it began, and then given its reports.
    count = len(scores)
    percents = np.append(seen.percent, [m for m in MARKS if NEARLY * m > seen.percent[-1]])
    mean, before = model.posterior.at(Inputs(seen.features, seen.ids, 0 * percents, percents))
    lead_before = mean[-1] - model.best - MARGIN
    gain = np.linalg.solve(before[:count, :count], before[:count, count:]).T
    lead = lead_before + gain[-1] @ (model.warp(scores) - mean[:count])
    after = before[count:, count:] - gain @ before[:count, count:]
    if lead >= 0:
        return None

    start_up = start_up_share(model.finished)
    costs = start_up + (1 - start_up) * percents / END
    left = costs[count:] - costs[count - 1]
    hopeless = np.exp(log_normal_cdf(lead / np.sqrt(after[-1, -1]))) < HOPELESS * left[-1]
    # The best bet, if it is stopped only for having been a long shot, will be made again and again.
    if hopeless and BEST_BET not in trial.notes:
        return "unlikely to beat the best"
    if _worth(lead, after, left) < _worth(lead_before, before, costs):
        return "a new trial promises more"
    return None


def _worth(lead: float, covariance: Array, costs: Array) -> float:
    """The log of the expected improvement per cost, with one chance to stop on the way.

    `covariance` and `costs` are those of the coming reports, the final score last. This takes the
    best report to decide at and the best threshold there, so it is the Gittins index of that game.
    """
    told = np.abs(covariance[:-1, -1]) / np.sqrt(np.diag(covariance)[:-1])
    told = np.append(told, 0.0)[:, None]  # how far each report can move the forecast
    untold = np.sqrt(np.maximum(covariance[-1, -1] - told**2, 1e-12))
    logs = log_expected_improvement(lead + told * _DRAWS, untold)
    gains = np.cumsum(_WEIGHTS * np.exp(logs - logs.max()), axis=1)
    spent = costs[:, None] + (costs[-1] - costs[:, None]) * np.cumsum(_WEIGHTS)
    return float(logs.max() + np.log((gains / spent).max()))
