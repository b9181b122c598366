"""How long a training will take, from its parameters."""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from autoft.core.history import History
from autoft.core.space import Param, Point
from autoft.core.trial import Trial
from autoft.search import budget

from .features import Features
from .numerics import Array

LEAST_START_UP = 0.05  # of a training's time
RECENT = 50  # trials that the estimate rests on
RIDGE = 0.04  # the variance of a log time's noise, over that of a parameter's effect
_GRID = np.linspace(0, 1, 33)


def start_up_share(trials: Sequence[Trial]) -> float:
    """The share of a training's time that passes before it trains. Coarse, so jitter is lost."""
    shares = []
    for trial in trials:
        start_up, full = budget.start_up_seconds(trial), budget.full_seconds(trial)
        if start_up is not None and full:
            shares.append(start_up / full)
    share = round(statistics.median(shares) * 10) / 10 if shares else 0.0
    return min(max(share, LEAST_START_UP), 0.8)


class Costs:
    """Ridge regression of the log time. The prior is a time in proportion to the epochs.

    Only a budget of wall time makes one training cost more than another.
    """

    def __init__(self, history: History, features: Features) -> None:
        typical = budget.expected_seconds(history)
        self.error = 0.0  # the deviation of a log time from its estimate
        self._weights: Array | None = None
        if history.budget.seconds is None or typical is None:
            return
        times = {trial: budget.full_seconds(trial) for trial in history.trials[-RECENT:]}
        timed = {trial: seconds for trial, seconds in times.items() if seconds}
        if not timed:
            return

        self._log_lengths = {
            column: _log_values(history.space.params[index])
            for column, index in enumerate(features.parameter)
            if features.roles[index] == "length"
        }
        rows = self._columns(features.of_trials(list(timed)))
        logs = np.log(np.array(list(timed.values())) / typical)
        self._centre, self._level = rows.mean(axis=0), logs.mean()
        rows, logs = rows - self._centre, logs - self._level
        prior = np.isin(np.arange(rows.shape[1]), list(self._log_lengths)).astype(float)
        system = rows.T @ rows + RIDGE * np.eye(len(prior))
        self._weights = prior + np.linalg.solve(system, rows.T @ (logs - rows @ prior))
        self.error = float(np.std(logs - rows @ self._weights))

    def __call__(self, features: Array) -> Array:
        """In typical trainings."""
        if self._weights is None:
            return np.ones(len(features))
        centred = self._columns(features) - self._centre
        return np.asarray(np.exp(self._level + centred @ self._weights))

    def _columns(self, features: Array) -> Array:
        columns = features.copy()
        for column, logs in self._log_lengths.items():
            columns[:, column] = np.interp(features[:, column], _GRID, logs)
        return columns


def in_time(history: History) -> Callable[[Point], bool]:
    """Gives a test of whether a training that starts now is expected to finish in time."""
    features = Features(history.space)
    costs = Costs(history, features)
    left = budget.trainings_left(history) * budget.TOLERANCE
    return lambda point: bool(costs(features.of(np.array([point], float)))[0] <= left)


def _log_values(param: Param) -> list[float]:
    return [math.log(max(param.decode(2 * share - 1), 0.1)) for share in _GRID]
