"""Points as the model sees them, many at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from autoft.core.space import ZERO_SHARE, Param, Space
from autoft.core.trial import Trial

from .kernel import Prior
from .numerics import Array
from .roles import PriorMean, kinds_of


class Features:
    """A column from 0 to 1 for each ordered parameter, and one for each value of the others."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.unordered = np.array([not param.ordered for param in space.params])
        widths = [1 if param.ordered else len(param.values) for param in space.params]
        self.parameter = np.repeat(np.arange(len(widths)), widths)  # of each column
        self.roles = kinds_of(space)
        self.prior = Prior(self.roles, self.parameter)
        self.prior_mean: Callable[[Array], Array] = PriorMean(space, self.parameter)
        self._one_hot = self.unordered[self.parameter]
        self._centres = np.concatenate([(2 * np.arange(n) + 1) / n - 1 for n in widths])
        self._resting = np.array(space.encode({}))
        self._discrete = [(i, p) for i, p in enumerate(space.params) if p.count]
        self._with_zero = [i for i, param in enumerate(space.params) if param.zero]
        self._rows: dict[int, Array] = {}  # by the trial's id
        self._tried: set[bytes] = set()
        self._tried_count = 0
        self.finite = len(self._discrete) == len(space.params)
        self._conditions = [
            (child, parent, [space.params[parent].encode(value) for value in allowed])
            for child, param in enumerate(space.params)
            for name, allowed in param.when.items()
            for parent in [space.names.index(name)]
        ]

    def of_trials(self, trials: Sequence[Trial]) -> Array:
        if new := [trial for trial in trials if trial.id not in self._rows]:
            points = np.array([trial.point for trial in new])
            outside = np.abs(points[:, self.parameter]) > 1  # of a range that was narrowed since
            rows = np.where(outside, (points[:, self.parameter] + 1) / 2, self.of(points))
            self._rows.update(zip((trial.id for trial in new), rows, strict=True))
        return np.array([self._rows[trial.id] for trial in trials]).reshape(-1, len(self.parameter))

    def tried(self, features: Array, trials: Sequence[Trial]) -> Array:
        """Whether each row is one of `trials`, a list that only ever grows."""
        self._tried.update(row.tobytes() for row in self.of_trials(trials[self._tried_count :]))
        self._tried_count = len(trials)
        return np.array([row.tobytes() in self._tried for row in features])

    def snap(self, points: Array) -> Array:
        """Equal rows for points that mean the same configuration."""
        points = np.clip(points, -1, 1)
        zeros = points[:, self._with_zero] < 2 * (ZERO_SHARE - 1e-9) - 1
        for index, param in self._discrete:
            points[:, index] = _nearest_value(param, points[:, index])
        points[:, self._with_zero] = np.where(zeros, -1, points[:, self._with_zero])
        if not self._conditions:
            return points
        active = np.ones(points.shape, bool)
        for child, parent, allowed in self._conditions:
            active[:, child] &= (np.abs(points[:, [parent]] - allowed) < 1e-9).any(axis=1)
        for child, parent, _ in self._conditions * len(self._conditions):  # down every chain
            active[:, child] &= active[:, parent]
        return np.where(active, points, self._resting)

    def of(self, points: Array) -> Array:
        columns = self.snap(points)[:, self.parameter]
        chosen = np.abs(columns - self._centres) < 1e-9
        return np.asarray(np.where(self._one_hot, chosen / np.sqrt(2), (columns + 1) / 2))


def _nearest_value(param: Param, x: Array) -> Array:
    count, share = float(param.count or 1), (x + 1) / 2
    if param.values or not param.step:
        return np.asarray((2 * np.minimum(np.floor(share * count), count - 1) + 1) / count - 1)
    start, end = param.span
    value = start + share * (end - start)
    steps = np.round(((np.exp(value) if param.log else value) - param.low) / param.step)
    value = param.low + steps.clip(0, count - 1 - param.zero) * float(param.step)
    return np.asarray(2 * ((np.log(value) if param.log else value) - start) / (end - start) - 1)
