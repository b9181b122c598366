"""The covariance of two scores, from their configurations and from how far each training had come.

    k = (Matern52(x, x') + own * [same trial]) * a(t) a(t') * Matern32(clock(t), clock(t'))
        + trend(t, t') + noise * [same report]

| symbol | in the code | meaning |
|---|---|---|
| x | `features` | a configuration, with each column from 0 to 1 |
| t | `percent` | how much of the training is done |
| a(t) | amplitude | how much the scores differ at t. Small: early scores are only noise |
| clock(t) | `clock` | warped time. Fast: early scores rank the trials unlike late ones |
| own | `own` | the variance of a trial's own curve, which its configuration does not explain |
| trend | `TREND` | the curve that all trials have in common |

One process over configurations and partial curves follows Swersky, Snoek and Adams (2014),
"Freeze-Thaw Bayesian Optimization". GPML is Rasmussen and Williams (2006), "Gaussian Processes
for Machine Learning".
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .numerics import Array, inverse_cholesky, minimize

END = 100
MARKS = (10, 20, 40, END)  # percent of a training
_KNOTS = np.log(MARKS)
_SPANS = len(MARKS) - 1
_PERCENTS = np.arange(END + 1).clip(1)

# Log-normal priors, as (median, deviation of the log).
LENGTH = (0.7, 0.8)  # times the root of the number of parameters
AMPLITUDE = (1.0, 0.7)
FADING = (0.9, 0.4)  # of the amplitude, from one mark to the one before
CLOCK = (0.15, 0.8)  # from one mark to the next
OWN = (0.005, 1.5)
NOISE = (0.002, 1.5)
LEAST_NOISE = 1e-5


def _matern32(places: Array) -> Array:
    r = np.sqrt(3) * np.abs(places[:, None] - places)
    return np.asarray((1 + r) * np.exp(-r))


TREND = 1 + _matern32(np.log(_PERCENTS) / 2)  # of the curve that all trials have in common


@dataclass(frozen=True)
class Inputs:
    """Where scores are seen or wanted: some way into the training of some trials."""

    features: Array  # a row for each trial
    ids: Array  # of each trial
    row: Array  # of each input's trial
    percent: Array  # of its training, at each input

    @classmethod
    def finals(cls, features: Array, ids: Array) -> Inputs:
        return cls(features, ids, np.arange(len(ids)), np.full(len(ids), END))

    def __add__(self, other: Inputs) -> Inputs:
        return Inputs(
            np.vstack([self.features, other.features]),
            np.append(self.ids, other.ids),
            np.append(self.row, other.row + len(self.ids)),
            np.append(self.percent, other.percent),
        )


class Kernel:
    def __init__(self, logs: Array, parameter: Array) -> None:
        """`logs` holds the hyperparameters, in the order of `_prior`."""
        values = np.exp(logs)
        self.lengths = values[: -2 * _SPANS - 3][parameter]
        self._log_amplitudes = logs[-3] + _to_the_end(logs[-2 * _SPANS - 3 : -_SPANS - 3])
        self.ticks = values[-_SPANS - 3 : -3]
        self._clock = _to_the_end(self.ticks)
        self.own, self.noise = values[-2], values[-1] + LEAST_NOISE
        self.scatter = self.noise + self.own * values[-3] ** 2  # of final scores at one point

    def __call__(self, a: Inputs, b: Inputs) -> Array:
        across = self.in_space(a.features, b.features) + self.own * (a.ids[:, None] == b.ids)
        covariance: Array = pairs(across, a.row, b.row)
        covariance *= pairs(self.by_percent, a.percent, b.percent)
        covariance += pairs(TREND, a.percent, b.percent)
        return covariance

    @cached_property
    def by_percent(self) -> Array:
        return self.in_time(_PERCENTS)

    def among(self, inputs: Inputs) -> Array:
        return np.asarray(self(inputs, inputs) + self.noise * np.eye(len(inputs.row)))

    def distances(self, a: Array, b: Array) -> Array:
        """In length scales, times the root of 5."""
        a, b = a * (5**0.5 / self.lengths), b * (5**0.5 / self.lengths)
        squares = -2 * a @ b.T
        squares += (a * a).sum(axis=1)[:, None]
        squares += (b * b).sum(axis=1)
        return np.asarray(np.sqrt(np.abs(squares)))

    def in_space(self, a: Array, b: Array) -> Array:
        r = self.distances(a, b)
        return np.asarray(((r * (1 / 3) + 1) * r + 1) * np.exp(-r))

    def clock(self, percent: Array) -> Array:
        return np.asarray(np.interp(np.log(percent), _KNOTS, self._clock))

    def in_time(self, percent: Array) -> Array:
        amplitude = np.exp(np.interp(np.log(percent), _KNOTS, self._log_amplitudes))
        return np.asarray(np.outer(amplitude, amplitude) * _matern32(self.clock(percent)))


def pairs(table: Array, rows: Array, columns: Array) -> Array:
    return np.asarray(table.take(rows, axis=0).take(columns, axis=1))


def fit(inputs: Inputs, scores: Array, parameter: Array) -> Kernel:
    """The most probable kernel. It starts from the prior, so the data alone decide the result."""
    centre, spread = _prior(int(parameter[-1]) + 1)
    evidence = _Evidence(inputs, scores, parameter)

    def cost(standard: Array) -> tuple[float, Array]:
        try:
            value, gradient = evidence.cost(Kernel(centre + spread * standard, parameter))
        except np.linalg.LinAlgError:
            return np.inf, np.zeros_like(standard)
        return value + standard @ standard / 2, gradient * spread + standard

    return Kernel(centre + spread * minimize(cost, np.zeros(len(centre)), 25), parameter)


def _prior(parameters: int) -> tuple[Array, Array]:
    length = (LENGTH[0] * parameters**0.5, LENGTH[1])
    priors = [length] * parameters + [FADING] * _SPANS + [CLOCK] * _SPANS + [AMPLITUDE, OWN, NOISE]
    medians, deviations = np.array(priors).T
    return np.log(medians), deviations


class _Evidence:
    """The negative log marginal likelihood (GPML, eq. 5.8), and its gradient in the logs."""

    def __init__(self, inputs: Inputs, scores: Array, parameter: Array) -> None:
        self.inputs, self.scores, self.parameter = inputs, scores, parameter
        self.percents, self.level = np.unique(inputs.percent, return_inverse=True)
        self.trend = pairs(TREND, inputs.percent, inputs.percent)
        self.by_trial = np.eye(len(inputs.ids))[inputs.row]
        self.by_level = np.eye(len(self.percents))[self.level]
        # How much of each span between marks lies after each level.
        self.ahead = np.clip((_KNOTS[1:] - np.log(self.percents)[:, None]) / np.diff(_KNOTS), 0, 1)

    def cost(self, kernel: Kernel) -> tuple[float, Array]:
        features, row, level = self.inputs.features, self.inputs.row, self.level
        r = kernel.distances(features, features)
        decay = np.exp(-r)
        across = pairs((1 + r + r * r / 3) * decay + kernel.own * np.eye(len(r)), row, row)
        levels = kernel.in_time(self.percents)
        in_time = pairs(levels, level, level)
        covariance = across * in_time + self.trend
        covariance[np.diag_indices(len(row))] += kernel.noise
        inverse_factor = inverse_cholesky(covariance)
        residuals = inverse_factor @ self.scores
        weights = inverse_factor.T @ residuals
        slope = (
            inverse_factor.T @ inverse_factor - np.outer(weights, weights)
        ) / 2  # of the cost, in the covariance

        of_trials = self.by_trial.T @ (slope * in_time) @ self.by_trial
        pull, scaled = of_trials * (1 + r) * decay * 5 / 3, features / kernel.lengths
        columns = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))

        of_levels = self.by_level.T @ (slope * across) @ self.by_level * levels
        lags = np.subtract.outer(*[kernel.clock(self.percents)] * 2)
        amplitudes = 2 * of_levels.sum(axis=1)
        clocks = -2 * (of_levels * 3 * lags / (1 + np.sqrt(3) * np.abs(lags))).sum(axis=1)

        gradient = np.concatenate(
            [
                np.bincount(self.parameter, columns),
                amplitudes @ self.ahead,
                clocks @ self.ahead * kernel.ticks,
                [amplitudes.sum(), np.trace(of_trials) * kernel.own],
                [np.trace(slope) * (kernel.noise - LEAST_NOISE)],
            ]
        )
        return residuals @ residuals / 2 - np.log(np.diag(inverse_factor)).sum(), gradient


def _to_the_end(steps: Array) -> Array:
    """For each mark, the sum of the steps between it and the last."""
    return np.append(np.cumsum(steps[::-1])[::-1], 0.0)
