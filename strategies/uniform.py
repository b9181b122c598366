"""Random search."""

from collections.abc import Iterator

from numpy.random import Generator

from autoft.core.history import History
from autoft.search.policy import Proposal


class Random:
    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        while True:
            yield Proposal(rng.uniform(-1, 1, len(history.space.params)).tolist())
