"""What the trials so far, ended or running, say about final scores."""

import math
import statistics
from bisect import insort
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.rounds import Standing, standing

from .constraints import chance_to_meet
from .features import Features
from .kernel import END, Inputs, Kernel, fit
from .numerics import Array, normal_cdf
from .posterior import Posterior
from .scores import Reader, crashed, warp
from .transfer import warmed

# The model sees the best, the latest and a sample of the other ended trials, and the latest open
# ones. So its cost has a ceiling.
BEST, LATEST, SAMPLE, OPEN = 30, 30, 10, 32
GROWTH = 1.35  # of the ended or of the finished trials, between two fits of the kernel
LEAST_TO_FIT = 3  # scores
PRIOR_HALF_LIFE = 40  # ended trials, after which the prior mean has half its weight


class Model:
    """A Gaussian process on the warped scores of some trials. Forecasts are in those units."""

    def __init__(
        self,
        history: History,
        features: Features,
        trials: Sequence[Trial],
        curves: bool,
        fitted: "Model | None" = None,
    ) -> None:
        """It takes the kernel of `fitted`, or else fits its own."""
        self.features, self.trials, self._fitted = features, trials, fitted
        self.ended = [trial for trial in trials if trial.ended]
        self.open = [trial for trial in trials if not trial.ended]
        self.finished = [trial for trial in trials if trial.state == "finished"]
        self.stopped = [t for t in trials if t.state == "stopped" and not crashed(t)]
        self.reader = Reader(history, self.ended, curves)
        self._history = history
        self._prior_weight = 1 / (1 + len(self.ended) / PRIOR_HALF_LIFE)

    @cached_property
    def observed(self) -> tuple[Inputs, Array]:
        """Where scores have been seen, and their values before the warp. NaN stands for a crash."""
        rows = [(row, *seen) for row, t in enumerate(self.trials) for seen in self.reader(t)]
        row, percent, scores = np.array(rows).reshape(-1, 3).T
        ends = self._ends
        crashes = np.isnan(scores)
        return Inputs(
            ends.features, ends.ids, row.astype(int), percent.astype(int), crashes
        ), scores

    @cached_property
    def _ends(self) -> Inputs:
        return self.ends(self.trials)

    def ends(self, trials: Sequence[Trial]) -> Inputs:
        ids = np.array([trial.id for trial in trials])
        return Inputs.finals(self.features.of_trials(trials), ids)

    def prior_mean(self, features: Array) -> Array:
        return self._prior_weight * self.features.prior_mean(features.clip(0, 1))

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        """The warped scores, and what is left of them after the prior mean, centred on 0."""
        inputs, scores = self.observed
        if not len(scores):
            return scores, scores
        warped = warp(scores, inputs.percent)
        residuals = warped - self.prior_mean(inputs.features)[inputs.row]
        return warped - residuals.mean(), residuals - residuals.mean()

    @cached_property
    def kernel(self) -> Kernel:
        if self._fitted:
            return self._fitted.kernel
        inputs, scores = self.observed
        if self.open or len(scores) < LEAST_TO_FIT:
            return self.features.prior.kernel()
        return fit(self.features.prior, inputs, self._targets[1])

    @cached_property
    def posterior(self) -> Posterior:
        """Of the warped scores less the prior mean."""
        return Posterior(self.kernel, self.observed[0], self._targets[1])

    @cached_property
    def _forecasts(self) -> tuple[Array, Array]:
        means, covariance = self.posterior.at(self._ends)
        return means + self.prior_mean(self._ends.features), np.sqrt(np.diag(covariance))

    def forecast(self, trials: Sequence[Trial]) -> tuple[Array, Array]:
        """The mean and the deviation of the final score, for some of the model's trials."""
        rows = np.searchsorted(self._ends.ids, [trial.id for trial in trials])
        means, deviations = self._forecasts
        return means[rows], deviations[rows]

    @cached_property
    def best(self) -> float:
        """The best final score; minus infinity until a trial has finished."""
        inputs = self.observed[0]
        may_win = np.array([self._may_win(trial) for trial in self.trials], bool)[inputs.row]
        finals = self._targets[0][(inputs.percent == END) & ~inputs.crashed & may_win]
        return float(finals.max(initial=-math.inf))

    def final_scores(self, finished: Sequence[Trial]) -> Array:
        inputs = self.observed[0]
        at_end = inputs.percent == END
        finals = dict(zip(inputs.ids[inputs.row[at_end]], self._targets[0][at_end], strict=True))
        return np.array([finals[trial.id] for trial in finished])

    def _may_win(self, trial: Trial) -> bool:
        return trial.score is None or not self._history.constraints or self._history.can_win(trial)

    def within_constraints(self, features: Array) -> Array:
        """The chance that a new trial meets them."""
        return chance_to_meet(self._history.constraints, self.ended, self.features, features)

    def survival(self, features: Array) -> Array:
        """The chance that a new trial does not crash: a second process, on outcomes +1 and -1."""
        if not any(map(crashed, self.ended)):
            return np.ones(len(features))
        mean, variance, *_ = self._outcomes.of_new(features)
        return normal_cdf(mean / np.sqrt(variance + self._outcomes.kernel.noise))

    @cached_property
    def _outcomes(self) -> Posterior:
        inputs = self.ends(self.ended)
        outcomes = np.array([-1.0 if crashed(trial) else 1.0 for trial in self.ended])
        if self._fitted:
            return Posterior(self._fitted._outcomes.kernel, inputs, outcomes)
        return Posterior(fit(self.features.prior, inputs, outcomes), inputs, outcomes)

    @cached_property
    def first_report(self) -> int:
        """The percent at which a trial can first be stopped; END where trials report only then."""
        inputs = self.observed[0]
        firsts = np.unique(inputs.row, return_index=True)[1]
        early = [percent for percent in inputs.percent[firsts].tolist() if percent < END]
        return int(statistics.median_low(early)) if early else END

    @cached_property
    def recovers(self) -> bool:
        """Whether a trial has had a finite score after one that was not."""
        return any(
            math.isnan(report.score) and report.progress > 0
            for trial in self.trials
            if trial.curve and not math.isnan(trial.curve[-1].score)
            for report in trial.curve
        )


class Surrogate:
    """Keeps the model of a growing history. It only saves work: a new one gives the same model."""

    def __init__(self, curves: bool) -> None:
        self.curves = curves  # whether scores on the way count, or only final ones
        self._features: Features | None = None
        self._fitted: Model | None = None
        self._leaders: list[tuple[Standing, int, Trial]] = []  # the best last
        self._ended = self._finished = 0  # how many results have been taken in
        self._ended_at_fit = self._finished_at_fit = 0

    def model(self, history: History, including: Sequence[Trial] = ()) -> Model:
        # Not `history.earlier`, which also has this search's trials from before a change of space.
        self._features = self._features or warmed(history.space, history.warm_starts)
        if to_fit := self._catch_up(history):
            self._fitted = Model(history, self._features, to_fit, self.curves)
        latest_open = [history.open[number] for number in sorted(history.open)[-OPEN:]]
        trials = self._chosen(history, [*latest_open, *including])
        return Model(history, self._features, trials, self.curves, self._fitted)

    def _catch_up(self, history: History) -> list[Trial]:
        """Take in the new results. Gives the trials for the last fit that fell due, if one did."""
        to_fit = []
        for trial in history.results[self._ended :]:
            self._ended += 1
            self._finished += trial.state == "finished"
            insort(self._leaders, (standing(history, trial), self._ended, trial))
            del self._leaders[:-BEST]
            more_ended = self._ended >= GROWTH * self._ended_at_fit
            more_finished = self._finished > GROWTH * self._finished_at_fit
            if more_ended or more_finished:
                to_fit = self._chosen(history, [])
                self._ended_at_fit, self._finished_at_fit = self._ended, self._finished
        return to_fit

    def _chosen(self, history: History, others: Sequence[Trial]) -> list[Trial]:
        old = max(self._ended - LATEST, 0)
        stride = 1 if old <= BEST + SAMPLE else math.ceil(old / SAMPLE)
        sample, latest = history.results[:old:stride], history.results[old : self._ended]
        leaders = [trial for *_, trial in self._leaders]
        leaders += history.front[:BEST] if history.objectives else []
        chosen = {trial for trial in (*sample, *latest, *leaders) if trial.comparable}
        return sorted({*(chosen or latest[:1]), *others}, key=lambda trial: trial.id)
