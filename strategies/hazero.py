"""CMA-ES around the starting values: PaddleHub's HAZero."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.policy import Proposal
from autoft.search.rounds import FAILED, closed_rounds, standing

SIGMA = 0.5
LEAST_POPULATION = 4  # cmaes divides by zero below this, so smaller rounds are pooled
COLLAPSED = 0.02  # a generation whose points lie this close together starts the search afresh
STRAY = 3.0  # times the generation's median distance from the mean


class HAZero:
    def __init__(self) -> None:
        self._optimizer: Any = None
        self._generations = 0

    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        size = max(history.popsize, LEAST_POPULATION)
        self._optimizer = self._optimizer or _start(history.trials[0].point, size)
        for results in closed_rounds(history, size, self._generations):
            self._generations += 1
            self._learn(history, results)
        self._optimizer.reseed_rng(int(rng.integers(2**32)))
        while True:
            yield Proposal(self._optimizer.ask().tolist())

    def _learn(self, history: History, results: list[Trial]) -> None:
        ranked = sorted(results, key=lambda trial: standing(history, trial), reverse=True)
        if standing(history, ranked[0]) == FAILED:
            return  # failures have no order to learn from
        points = np.array([trial.point for trial in ranked])
        if points.std(axis=0).max() < COLLAPSED:
            self._optimizer = _start(ranked[0].point, len(results))
            return
        # A point that was drawn from an older state, or at random, would blow the step size up.
        steps = points - self._optimizer.mean
        lengths = np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12
        points = self._optimizer.mean + steps * np.minimum(1, STRAY * np.median(lengths) / lengths)
        self._optimizer.tell([(point, rank) for rank, point in enumerate(points)])


def _start(centre: list[float], size: int) -> Any:
    from cmaes import CMA  # brings in scipy.stats, which takes most of a second

    bounds = np.tile([-1.0, 1.0], (len(centre), 1))
    return CMA(np.array(centre), SIGMA, bounds, n_max_resampling=20, population_size=size)
