"""Several objectives: the expected gain in hypervolume, as a sum of gains under limits.

The volume that a new trial adds is the integral, over all limits on the other objectives that it
meets, of its gain over the best score within those limits. So each limit is one search of the
usual kind, with early stopping, and their values add up.
"""

import numpy as np

from autoft.core.history import History

from .constraints import regression
from .model import Model
from .numerics import Array, normal_cdf

LIMITS = 24
BEYOND = 0.3  # how far the limits reach past the values so far, as a share of their span
NO_TRIAL = 0.25  # the quantile of the scores that counts as the best where no trial is within


class Limits:
    """`best`: for each limit, the best warped score within it."""

    def __init__(self, history: History, model: Model) -> None:
        self._model = model
        points = {trial: history.objectives_of(trial) for trial in model.finished}
        self.trials = [trial for trial, point in points.items() if point]
        if not self.trials:
            return
        values = np.array([point[1:] for point in points.values() if point])
        # A cost such as a latency is a product of factors, so its logarithm is modelled.
        self._signs = np.where((values > 0).all(0), 1, np.where((values < 0).all(0), -1, 0))
        self._values = self._modelled(values)
        low, high = self._values.min(axis=0), self._values.max(axis=0)
        span = np.maximum(high - low, np.where(self._signs, 1 / len(values), 1e-9))
        shares = (np.arange(LIMITS) + 0.5) / LIMITS
        rng = np.random.default_rng(0)  # a Latin hypercube
        shares = np.column_stack([rng.permutation(shares) for _ in low])
        self._limits = low + span * (shares * (1 + 2 * BEYOND) - BEYOND)

        scores = model.final_scores(self.trials)
        may_win = np.array([history.can_win(trial) for trial in self.trials])
        within = (self._values[None] >= self._limits[:, None]).all(axis=2) & may_win
        floor = min(np.quantile(model.forecast(model.ended)[0], NO_TRIAL), scores.min())
        self.best = np.where(within, scores, floor).max(axis=1)
        # Back to the user's units: the warp is minus a logarithm of the gap to the best score.
        widths = np.exp(self._limits @ self._signs) * np.exp(-self.best)
        self._weights = widths / widths.sum()

    def weights(self, features: Array) -> Array:
        """For each limit and each new trial: the chance of meeting it, times its volume."""
        weights = np.tile(self._weights[:, None], len(features))
        seen = self._model.features.of_trials(self.trials)
        for values, limits in zip(self._values.T, self._limits.T, strict=True):
            mean, deviation = regression(seen, values, features, least_scale=0.3 * np.ptp(limits))
            weights *= normal_cdf((mean - limits[:, None]) / deviation)
        return np.asarray(weights)

    def _modelled(self, values: Array) -> Array:
        logs = self._signs * np.log(np.maximum(np.abs(values), 1e-300))
        return np.where(self._signs, logs, values)
