"""Which parameters matter, and where each one's best value lies, as far as the trials can tell.

The log of each trial's distance from the best is explained as a sum of one smooth function for
each parameter. The log keeps a cliff from hiding all else, while ranks would hide how poor a poor
trial is. The model is a Bayesian linear regression whose prior variances are fitted by EM (Bishop
2006, 3.3 and 9.3.4).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autoft.core.history import History
from autoft.core.space import Param
from autoft.core.trial import Trial

Array = NDArray[np.float64]

KNOTS = 13
LENGTH_SCALE = 1.0  # a range is 2 long
LEAST_VARIANCE = 0.05  # so that a parameter with no visible effect stays uncertain
DRAWS = 2000
ITERATIONS = 15
LEAST_TRIALS = 8
LEAST_FINISHED = 3
# The standard errors between two values of a parameter, for it to stand out: the
# first, plus the second divided by the trials. In pure noise, one does in under 1 search of 20.
STANDS_OUT = 3.0, 20


@dataclass(frozen=True)
class Influence:
    """Draws from the posterior of one parameter's function. Higher is better."""

    knots: Array  # coordinates from -1 to 1
    draws: Array  # a row for each draw, a column for each knot
    share: float  # of the variation that all the parameters explain
    stands_out: bool  # from the noise

    def chance_of_best(self, among: ArrayLike) -> float:
        """`among` has a truth value for each knot."""
        return float(np.asarray(among)[self.draws.argmax(axis=1)].mean())

    def loss_without(self, lost: ArrayLike) -> float:
        """By how much the best value is expected to get worse if these knots are given up."""
        kept = np.where(lost, self.draws.min(), self.draws)
        return float((self.draws.max(axis=1) - kept.max(axis=1)).mean())


def influences(history: History, diverged: set[Trial]) -> dict[str, Influence]:
    """Empty where the trials are too few."""
    finished = sum(trial.score is not None for trial in history.results_in_space)
    shortfall = _shortfalls(history, diverged) if finished >= LEAST_FINISHED else {}
    if len(shortfall) < LEAST_TRIALS or len(set(shortfall.values())) == 1:
        return {}
    params = history.space.params
    knots = [_knots(param) for param in params]
    priors = [_prior_root(param, at) for param, at in zip(params, knots, strict=True)]
    points = np.array([history.space.encode(trial.params) for trial in shortfall])
    blocks = [
        np.stack([np.interp(x, at, column) for column in prior.T], axis=1)
        for x, at, prior in zip(points.T, knots, priors, strict=True)
    ]
    owners = np.repeat(np.arange(len(params)), [len(at) for at in knots])
    closeness = _closeness(np.array([*shortfall.values()]))
    weights = _posterior_draws(np.hstack(blocks), closeness, owners)
    draws = [weights[:, owners == index] @ prior.T for index, prior in enumerate(priors)]
    variances = [float(each.mean(axis=0).var()) for each in draws]
    return {
        param.name: Influence(
            at, own, variance / (sum(variances) or 1), _stands_out(own, len(points))
        )
        for param, at, own, variance in zip(params, knots, draws, variances, strict=True)
    }


def _stands_out(draws: Array, trials: int) -> bool:
    mean, covariance = draws.mean(axis=0), np.atleast_2d(np.cov(draws.T))
    variances = np.diag(covariance)
    errors = np.sqrt((variances[:, None] + variances - 2 * covariance).clip(1e-12))
    return bool(((mean[:, None] - mean) / errors).max() > STANDS_OUT[0] + STANDS_OUT[1] / trials)


def _shortfalls(history: History, diverged: set[Trial]) -> dict[Trial, float]:
    """How far each trial is behind the best; a stopped one, at the point where it stopped."""
    best = max(history.results, key=history.signed_score)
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
            found[trial] = math.inf if math.isnan(last.score) else abs(winner - last.score)
    return found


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


def _closeness(shortfall: Array) -> Array:
    """With a variance of 1. A diverged trial counts as the worst of the others."""
    finite = shortfall[np.isfinite(shortfall)]
    worst = finite.max() or 1.0
    logs = np.log(shortfall.clip(max=worst) + (np.median(finite) or worst))
    return np.asarray(-logs / (logs.std() or 1.0))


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
