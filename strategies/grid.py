"""Every configuration of a finite space, once, in the order of the parameter file."""

from collections.abc import Iterator

from numpy.random import Generator

from autoft.core.history import History
from autoft.core.space import key
from autoft.search.policy import Proposal


class Grid:
    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        for params in history.space.configurations():
            if key(params) not in history.by_params:
                yield Proposal(history.space.encode(params))
