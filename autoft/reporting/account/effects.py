"""Where each parameter's best value lies, as far as the trials can tell.

The trials are ranked, and the ranks' normal scores are explained as a sum of one smooth function
for each parameter. Ranks make a cliff count no more than any other poor result. The model is a
Bayesian linear regression whose prior variances are fitted by EM (Bishop 2006, 3.3 and 9.3.4).
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autoft.core.history import History
from autoft.core.space import Param
from autoft.core.trial import Trial
from autoft.reporting.account import failures

Array = NDArray[np.float64]

KNOTS = 13
LENGTH_SCALE = 1.0  # a range is 2 long
LEAST_VARIANCE = 0.05  # so that a parameter with no visible effect stays uncertain
DRAWS = 2000
ITERATIONS = 15


@dataclass(frozen=True)
class Effect:
    """Draws from the posterior of one parameter's function. Higher is better."""

    knots: Array  # coordinates from -1 to 1
    draws: Array  # a row for each draw, a column for each knot

    def chance_that_best_is_in(self, low: float, high: float) -> float:
        best = self.knots[self.draws.argmax(axis=1)]
        return float(np.mean((low <= best) & (best <= high)))

    @property
    def size(self) -> float:
        """From the worst value to the best, in standard deviations of the normal scores."""
        return float(np.ptp(self.draws.mean(axis=0)))


def shortfalls(history: History) -> dict[Trial, float]:
    """How far each trial is behind the winner; a stopped one, at the point where it stopped."""
    best, diverged = history.best, failures.diverged(history)
    assert best
    reports = [report for report in best.curve if math.isfinite(report.score)]
    progress = [report.progress / (report.total or 1) for report in reports]
    found = {}
    for trial in history.results_in_space:
        if trial in diverged:
            found[trial] = math.inf
        elif trial.score is not None:
            found[trial] = history.signed_score(best) - history.signed_score(trial)
        elif trial.state == "stopped" and trial.curve and reports and not history.curve_mode:
            last = trial.curve[-1]
            at = last.progress / (last.total or 1)
            winner = float(np.interp(at, progress, [report.score for report in reports]))
            # A fast start often ends badly, so a stopped trial's lead counts against it too.
            found[trial] = abs(winner - last.score)
    return found


def effects(params: Sequence[Param], shortfall: Mapping[Trial, float]) -> dict[str, Effect]:
    knots = [_knots(param) for param in params]
    priors = [_prior_root(param, at) for param, at in zip(params, knots, strict=True)]
    values = [trial.params for trial in shortfall]
    blocks = []
    for param, at, prior in zip(params, knots, priors, strict=True):
        x = [param.encode(each.get(param.name, param.init)) for each in values]
        blocks.append(np.stack([np.interp(x, at, column) for column in prior.T], axis=1))
    owners = np.repeat(np.arange(len(params)), [len(at) for at in knots])
    weights = _posterior_draws(np.hstack(blocks), _normal_scores([*shortfall.values()]), owners)
    return {
        param.name: Effect(knots[index], weights[:, owners == index] @ priors[index].T)
        for index, param in enumerate(params)
    }


def _knots(param: Param) -> Array:
    if param.count and (param.count <= KNOTS or not param.ordered):
        return np.array([param.encode(param.nth(index)) for index in range(param.count)])
    return np.linspace(-1, 1, KNOTS)


def _prior_root(param: Param, knots: Array) -> Array:
    """The Cholesky factor of a Matern 5/2 covariance. Values with no order are independent."""
    if not param.ordered:
        return np.eye(len(knots))
    r = math.sqrt(5) * np.abs(knots[:, None] - knots) / LENGTH_SCALE
    covariance = (1 + r + r**2 / 3) * np.exp(-r) + 1e-6 * np.eye(len(knots))
    return np.asarray(np.linalg.cholesky(covariance), dtype=np.float64)


def _normal_scores(shortfall: Sequence[float]) -> Array:
    ordered = np.sort(shortfall)
    ranks = (ordered.searchsorted(shortfall) + ordered.searchsorted(shortfall, "right")) / 2
    return -np.array([statistics.NormalDist().inv_cdf(rank / len(ranks)) for rank in ranks])


def _posterior_draws(features: Array, y: Array, owners: NDArray[np.int_]) -> Array:
    """The weights of one parameter share a prior variance. `owners` names each weight's."""
    features, y = features - features.mean(axis=0), y - y.mean()
    gram, variances, noise = features.T @ features, np.full(len(owners), 0.5), 0.3
    for _ in range(ITERATIONS):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
        mean = covariance @ features.T @ y / noise
        squares = np.bincount(owners, mean**2 + np.diag(covariance)) / np.bincount(owners)
        variances = np.maximum(squares[owners], LEAST_VARIANCE)
        errors = np.sum((y - features @ mean) ** 2) + np.sum(gram * covariance)
        noise = max(errors / len(y), 0.05)
    normal = np.random.default_rng(0).standard_normal((DRAWS, len(owners)))
    return np.asarray(mean + normal @ np.linalg.cholesky(covariance).T)
