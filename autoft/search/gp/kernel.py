"""The covariance of two scores, from their configurations and from how far each training had come.

    k = a(t) a(t') [ (Matern52(x, x') + b(x) . b(x')) Matern32(speed |u - u'|)
                     + own [same trial] exp(-OWN_SPEED speed |u - u'|) ]
        + trend(t, t') + noise [same report]

| symbol | in the code | meaning |
|---|---|---|
| x | `features` | a configuration, with each column from 0 to 1 |
| b(x) | `basis` | effects across the whole space: of single parameters, and of a warm start |
| t | `percent` | how much of the training is done |
| u | `earliness` | log10(100 / t): 1 at a tenth of the training, 0 at its end |
| a(t) | `amplitude * fading ** u` | how much scores differ at t. Small: early ones tell little |
| speed | `speed` | how fast the ranking of the trials changes during a training |
| own | `own` | the variance of a trial's luck, which its configuration does not explain |
| trend | `TREND` | the curve that all trials have in common |

One process over configurations and partial curves follows Swersky, Snoek and Adams (2014),
"Freeze-Thaw Bayesian Optimization". GPML is Rasmussen and Williams (2006), "Gaussian Processes
for Machine Learning".
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .numerics import Array, inverse_cholesky, minimize
from .roles import Kind

END = 100
FIRST = 10  # percent of a training; earlier scores are not used

# Log-normal priors, as (median, deviation of the log).
LENGTH = (0.6, 0.6)  # the median is multiplied by the root of the number of parameters
LENGTH_BY_ROLE = {"learning rate": (0.16, 0.6), "maybe a rate": (0.3, 0.9), "category": (0.55, 0.6)}
AMPLITUDE = (0.5, 0.4)
FADING = (0.75, 0.8)
SPEED = (1.0, 0.85)
OWN = (0.06, 1.0)
NOISE = (0.007, 1.0)

LEAST_NOISE = 1e-3
CRASH_NOISE = 0.15  # a crash has no score, so the one that stands for it is vague
OWN_SPEED = 2.5
CURVATURE = 1.9  # the prior deviation of the factor on a parameter's square
CATEGORY = 2.0  # the prior deviation of the factor on a category's column
FIT_CALLS = 8

EARLINESS = np.log10(END / np.arange(END + 1).clip(FIRST))  # by percent
_LAGS = np.abs(EARLINESS[:, None] - EARLINESS)
TREND = 1 + 0.3 * (1 + 2 * _LAGS) * np.exp(-2 * _LAGS)


@dataclass(frozen=True)
class Inputs:
    """Where scores are seen or wanted: some way into the training of some trials."""

    features: Array  # a row for each trial
    ids: Array  # of each trial
    row: Array  # of each input's trial
    percent: Array  # of its training, at each input
    crashed: Array  # whether each input stands for a crash

    @classmethod
    def finals(cls, features: Array, ids: Array) -> Inputs:
        count = len(ids)
        return cls(features, ids, np.arange(count), np.full(count, END), np.zeros(count, bool))

    def at(self, percent: Array) -> Inputs:
        """The first trial, at other points of its training."""
        row = np.zeros(len(percent), int)
        return Inputs(self.features, self.ids, row, percent, row.astype(bool))

    def __add__(self, other: Inputs) -> Inputs:
        return Inputs(
            np.vstack([self.features, other.features]),
            np.append(self.ids, other.ids),
            np.append(self.row, other.row + len(self.ids)),
            np.append(self.percent, other.percent),
            np.append(self.crashed, other.crashed),
        )


class Prior:
    """Of the hyperparameters: a length scale for each parameter, then five that all share."""

    def __init__(
        self,
        roles: Sequence[Kind],
        parameter: Array,
        effect: Callable[[Array], Array] | None = None,
    ) -> None:
        """`parameter` gives the parameter's index for each column. `effect` joins the basis."""
        self._effect = effect
        usual = LENGTH[0] * len(roles) ** 0.5, LENGTH[1]
        lengths = [LENGTH_BY_ROLE.get(role, usual) for role in roles]
        medians, self.deviations = np.array([*lengths, AMPLITUDE, FADING, SPEED, OWN, NOISE]).T
        self.logs = np.log(medians)
        self.parameter = parameter
        self._category = np.array(roles)[parameter] == "category"

    def basis(self, features: Array) -> Array:
        squares = (features - 0.5) ** 2 - 1 / 12  # 0 on average
        basis = np.where(self._category, CATEGORY * features, CURVATURE * squares)
        return np.column_stack([basis, self._effect(features)]) if self._effect else basis

    def kernel(self, offsets: Array | float = 0.0) -> Kernel:
        """`offsets` are in prior deviations."""
        return Kernel(self, np.exp(self.logs + self.deviations * offsets))


class Kernel:
    def __init__(self, prior: Prior, values: Array) -> None:
        self.basis = prior.basis
        self.lengths = values[:-5][prior.parameter]
        amplitude, fading, self.speed, own, noise = values[-5:]
        self.noise = noise + LEAST_NOISE
        amplitudes = amplitude * fading**EARLINESS
        scale, lags = np.outer(amplitudes, amplitudes), self.speed * _LAGS
        # Two tables by percent: for what the configuration explains, and for a trial's luck.
        self.shared = scale * (1 + 3**0.5 * lags) * np.exp(-(3**0.5) * lags)
        self.own = scale * own * np.exp(-OWN_SPEED * lags)

    def __call__(self, a: Inputs, b: Inputs) -> Array:
        covariance = pairs(self.in_space(a.features, b.features), a.row, b.row)
        covariance *= pairs(self.shared, a.percent, b.percent)
        covariance += pairs(TREND, a.percent, b.percent)
        i, j = np.nonzero(a.ids[a.row][:, None] == b.ids[b.row])
        covariance[i, j] += self.own[a.percent[i], b.percent[j]]
        return covariance

    def among(self, inputs: Inputs) -> Array:
        return np.asarray(self(inputs, inputs) + np.diag(self.noise + CRASH_NOISE * inputs.crashed))

    def distances(self, a: Array, b: Array) -> Array:
        """In length scales, times the root of 5."""
        a, b = a * (5**0.5 / self.lengths), b * (5**0.5 / self.lengths)
        squares = -2 * a @ b.T
        squares += (a * a).sum(axis=1)[:, None]
        squares += (b * b).sum(axis=1)
        return np.asarray(np.sqrt(np.abs(squares)))

    def in_space(self, a: Array, b: Array) -> Array:
        r = self.distances(a, b)
        return np.asarray(((r / 3 + 1) * r + 1) * np.exp(-r) + self.basis(a) @ self.basis(b).T)


def pairs(table: Array, rows: Array, columns: Array) -> Array:
    return np.asarray(table.take(rows, axis=0).take(columns, axis=1))


def fit(prior: Prior, inputs: Inputs, scores: Array) -> Kernel:
    """The most probable kernel. It starts from the prior, so the data alone decide the result."""

    def cost(offsets: Array) -> tuple[float, Array]:
        value, gradient = negative_log_likelihood(prior.kernel(offsets), inputs, scores)
        by_parameter = np.append(np.bincount(prior.parameter, gradient[:-5]), gradient[-5:])
        return value + offsets @ offsets / 2, by_parameter * prior.deviations + offsets

    try:
        return prior.kernel(minimize(cost, np.zeros(len(prior.logs)), FIT_CALLS))
    except np.linalg.LinAlgError:
        return prior.kernel()


def negative_log_likelihood(kernel: Kernel, inputs: Inputs, scores: Array) -> tuple[float, Array]:
    """GPML, eq. 5.8, and its gradient in the logs of each column's length and of the other five."""
    features, row, percent = inputs.features, inputs.row, inputs.percent
    inverse_factor = inverse_cholesky(kernel.among(inputs))
    residuals = inverse_factor @ scores
    value = residuals @ residuals / 2 - np.log(np.diag(inverse_factor)).sum()
    weights = inverse_factor.T @ residuals
    slope = (inverse_factor.T @ inverse_factor - np.outer(weights, weights)) / 2  # in each entry

    by_time = slope * pairs(kernel.shared, percent, percent)
    membership = np.eye(len(features))[row]
    r = kernel.distances(features, features)
    pull = membership.T @ by_time @ membership * (1 + r) * np.exp(-r) * 5 / 3
    scaled = features / kernel.lengths
    lengths = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))

    shared = by_time * pairs(kernel.in_space(features, features), row, row)
    own = slope * pairs(kernel.own, percent, percent) * (row[:, None] == row)
    by_input = 2 * (shared + own).sum(axis=1)
    lags = kernel.speed * pairs(_LAGS, percent, percent)
    speed = -(shared * 3 * lags**2 / (1 + 3**0.5 * lags) + own * OWN_SPEED * lags).sum()
    noise = np.trace(slope) * (kernel.noise - LEAST_NOISE)
    others = [by_input.sum(), by_input @ EARLINESS[percent], speed, own.sum(), noise]
    return value, np.append(lengths, others)
