"""A particle swarm with momentum: PaddleHub's PSHE2."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.policy import Proposal
from autoft.search.rounds import FAILED, closed_rounds, standing

Array = NDArray[np.float64]

ALPHA = 0.5
EPSILON = 0.2
WIDENING = 1.2  # of the jitter, each time that its point is taken
PATIENCE = 8  # rounds in which no particle improves, before the swarm scatters again


def jitter(point: Array, reach: float, rng: Generator) -> Array:
    """Move each coordinate by up to `reach` of its distance to a bound."""
    shares = rng.uniform(-1, 1, len(point))
    return point + reach * shares * np.where(shares > 0, 1 - point, 1 + point)


class Swarm:
    """Trial n belongs to particle n modulo the size."""

    def __init__(self, size: int, dimensions: int) -> None:
        self.age = self.stale = 0
        self.placed = np.zeros(size, bool)  # whether a particle has had a result
        self.position = np.zeros((size, dimensions))
        self.momentum = np.zeros((size, dimensions))
        self.own_best = np.zeros((size, dimensions))
        self.standings = [FAILED] * size

    def move(self, history: History, results: list[Trial]) -> None:
        self.age += 1
        self.stale += 1
        for trial in results:
            particle, reached = trial.id % len(self.placed), standing(history, trial)
            self.position[particle], self.placed[particle] = trial.point, True
            if reached > self.standings[particle]:
                self.own_best[particle], self.standings[particle] = trial.point, reached
                self.stale = 0
        scored = np.array([reached > FAILED for reached in self.standings])
        if not scored.any():
            self.placed[:] = False
            return
        leader = self.own_best[self.standings.index(max(self.standings))]
        own_best = np.where(scored[:, None], self.own_best, leader)
        pull = (self.position - own_best) + (self.position - leader)
        self.momentum = (1 - 3 * ALPHA / self.age) * self.momentum - ALPHA * pull
        self.momentum[~self.placed] = 0
        self.position = np.clip(self.position + ALPHA * self.momentum, -1, 1)


class PSHE2:
    def __init__(self) -> None:
        self._swarm: Swarm | None = None
        self._rounds = 0

    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        swarm, particle = self._catch_up(history), len(history.trials) % history.popsize
        centre, reach = swarm.position[particle], EPSILON
        if not swarm.placed[particle]:
            centre, reach = np.array(history.trials[0].point), 1.0
        while True:
            yield Proposal(jitter(centre, reach, rng).tolist())
            reach = min(reach * WIDENING, 1.0)

    def _catch_up(self, history: History) -> Swarm:
        shape = history.popsize, len(history.space.params)
        self._swarm = self._swarm or Swarm(*shape)
        for results in closed_rounds(history, history.popsize, self._rounds):
            self._rounds += 1
            self._swarm.move(history, results)
            if self._swarm.stale >= PATIENCE:
                self._swarm = Swarm(*shape)
        return self._swarm
