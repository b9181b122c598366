"""Bayesian optimisation: the training with the most expected improvement per cost."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from autoft.core.history import History
from autoft.search.gp import Surrogate
from autoft.search.gp.acquisition import Acquisition, worth_rerunning
from autoft.search.gp.numerics import one_thread
from autoft.search.policy import BEST_BET, Proposal, may_rerun, rerun_of

CANDIDATES = 64
REFINEMENTS = 2


class GP:
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def proposals(self, history: History, rng: Generator) -> Iterator[Proposal]:
        with one_thread():
            model = self._surrogate.model(history)
            acquisition = Acquisition(history, model)
            points, values = acquisition.maximize(rng, CANDIDATES, REFINEMENTS)
            stopped = [trial for trial in worth_rerunning(model) if may_rerun(history, trial)]
            values = np.append(values, acquisition.of_reruns(stopped))
        for index in np.unique(-values, return_index=True)[1]:  # equal values: one configuration
            if index < len(points):
                yield Proposal(points[index].tolist(), {BEST_BET: 1})
            else:
                yield rerun_of(stopped[index - len(points)])
