"""Random search."""

from numpy.random import Generator

from autoft.decisions.policy import Proposal
from autoft.values.history import History


class Random:
    def propose(self, history: History, rng: Generator) -> Proposal:
        return Proposal(rng.uniform(-1, 1, len(history.space.params)).tolist())
