"""What the ended trials say about final scores and about failure."""

import math
from bisect import insort
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.rounds import standing

from .features import Features
from .kernel import END, Inputs, Kernel, fit
from .numerics import Array
from .posterior import Posterior
from .scores import Reader, Warp, crashed
from .survival import Survival

# The model sees the best, the latest and a sample of the rest, so its cost has a ceiling.
BEST, LATEST, SAMPLE = 35, 45, 25
GROWTH = 1.35  # of the finished, stopped or failed trials, between two fits of the kernel
MARGIN = 0.05  # in deviations of the warped scores: a smaller gain is not worth a training


class Model:
    """Made from some ended trials. It borrows the kernels of `tuned`, or else fits its own."""

    def __init__(
        self,
        history: History,
        features: Features,
        trials: Sequence[Trial],
        curves: bool,
        tuned: "Model | None" = None,
    ) -> None:
        self.features, self.trials, self._tuned = features, trials, tuned
        self.reader = Reader(history, trials, curves)
        self.crashes = [trial for trial in trials if crashed(trial)]
        self.finished = [trial for trial in trials if trial.state == "finished"]
        scored = [trial for trial in trials if trial not in self.crashes]
        self.stopped = [trial for trial in scored if trial.state == "stopped"]
        self.inputs, self.scores = self.read(scored)

    def read(self, trials: Sequence[Trial]) -> tuple[Inputs, Array]:
        """What these trials have scored so far, before the warp."""
        rows = [(row, *reading) for row, t in enumerate(trials) for reading in self.reader(t)]
        row, percent, score = np.array(rows).reshape(-1, 3).T
        ends = self.ends(trials)
        return Inputs(ends.features, ends.ids, row.astype(int), percent.astype(int)), score

    def ends(self, trials: Sequence[Trial]) -> Inputs:
        return Inputs.finals(
            self.features.of_trials(trials), np.array([trial.id for trial in trials])
        )

    @cached_property
    def warp(self) -> Warp:
        return Warp(self.scores)

    @cached_property
    def best(self) -> float:
        """The best final score, warped. Like `posterior`, it needs a finished trial."""
        return float(self.warp(self.scores[self.inputs.percent == END]).max())

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self._score_kernel, self.inputs, self.warp(self.scores))

    @cached_property
    def has_curves(self) -> bool:
        """Whether trials report in time to be stopped."""
        return bool(np.any(self.inputs.percent < END))

    @cached_property
    def recovers(self) -> bool:
        """Whether a trial has finished after a score that was not finite."""
        return any(math.isnan(r.score) and r.progress > 0 for t in self.finished for r in t.curve)

    def having_seen(self, running: Sequence[Trial]) -> Posterior:
        """The posterior, given what these trials have reported so far."""
        inputs, scores = self.read(running if self.has_curves else [])
        return self.posterior.given(inputs, self.warp(scores)) if len(scores) else self.posterior

    def log_survival(self, features: Array) -> Array:
        """The log of the chance that a new trial does not crash."""
        if not self.crashes:
            return np.zeros(len(features))
        return self._survival.log_chance(features)

    @cached_property
    def _score_kernel(self) -> Kernel:
        if self._tuned and self._tuned.finished:
            return self._tuned._score_kernel
        return fit(self.inputs, self.warp(self.scores), self.features.parameter)

    @cached_property
    def _outcomes(self) -> tuple[Inputs, Array]:
        return self.ends(self.trials), np.array([-1.0 if crashed(t) else 1.0 for t in self.trials])

    @cached_property
    def _survival_kernel(self) -> Kernel:
        if self._tuned:
            return self._tuned._survival_kernel
        return fit(*self._outcomes, self.features.parameter)

    @cached_property
    def _survival(self) -> Survival:
        inputs, outcomes = self._outcomes
        return Survival(self._survival_kernel, inputs.features, outcomes > 0)


class Surrogate:
    """Keeps the model of a growing history. It only saves work: a new one gives the same model."""

    def __init__(self, curves: bool) -> None:
        self.curves = curves  # whether scores on the way count, or only final ones
        self._model: Model | None = None
        self._tuned: Model | None = None
        self._leaders: list[Trial] = []  # the best last
        self._seen = 0
        self._counts = {"finished": 0, "stopped": 0, "failed": 0}
        self._counts_at_fit = dict(self._counts)

    def model(self, history: History) -> Model:
        if self._model is None or self._seen < len(history.results):
            features = self._model.features if self._model else Features(history.space)
            if to_fit := self._catch_up(history):
                self._tuned = Model(history, features, to_fit, self.curves)
            self._model = Model(history, features, self._chosen(history), self.curves, self._tuned)
        return self._model

    def _catch_up(self, history: History) -> list[Trial]:
        """Take in the new results. Gives the trials for the last fit that fell due, if one did."""
        to_fit = []
        for trial in history.results[self._seen :]:
            self._seen += 1
            insort(self._leaders, trial, key=lambda other: standing(history, other))
            del self._leaders[:-BEST]
            self._counts[trial.state] += 1
            if self._counts[trial.state] >= GROWTH * self._counts_at_fit[trial.state]:
                to_fit, self._counts_at_fit = self._chosen(history), dict(self._counts)
        return to_fit

    def _chosen(self, history: History) -> list[Trial]:
        old = max(self._seen - LATEST, 0)
        stride = 1 if old <= BEST + SAMPLE else -(-old // SAMPLE)
        trials = history.results[:old:stride] + history.results[old : self._seen] + self._leaders
        return sorted(set(trials), key=lambda trial: trial.id)
