"""Where trials crash. Apart from the scores, as the best settings often lie just short of that."""

import numpy as np

from .kernel import Kernel
from .numerics import Array

SHORTEST = 0.7  # length scale; a long one carries an edge on into the land beyond it
VARIANCE = 400.0  # of the log odds, where crashes follow from the settings alone
NEWTON_STEPS = 10


class Survival:
    """Kernel logistic regression.

    `kernel` was fitted to the outcomes as if they were scores. It tells which parameters matter,
    and how much is luck.
    """

    def __init__(self, kernel: Kernel, features: Array, survived: Array) -> None:
        self._kernel = kernel
        self._stretch = max(1.0, SHORTEST / kernel.lengths.min())
        self._features = features / self._stretch
        self._variance = VARIANCE * np.exp(-10 * kernel.scatter)
        covariance = self._covariance(features)
        odds = np.zeros(len(features))
        for _ in range(NEWTON_STEPS):
            chances = (1 + np.tanh(odds / 2)) / 2
            curvature = chances * (1 - chances)
            system = np.eye(len(odds)) + curvature[:, None] * covariance
            self._weights = np.linalg.solve(system, curvature * odds + survived - chances)
            odds = covariance @ self._weights

    def log_chance(self, features: Array) -> Array:
        return np.asarray(-np.logaddexp(0, -self._covariance(features) @ self._weights))

    def _covariance(self, features: Array) -> Array:
        near = self._kernel.in_space(features / self._stretch, self._features)
        return np.asarray(1 + self._variance * near)
