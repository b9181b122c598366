"""How alike two scores are, by their configurations and by how far each training had come.

    cov = (Matern52(x, x') + own * [same trial]) * a(t) a(t') Matern32(clock(t), clock(t'))
          + trend(t, t') + noise * [same report]

The amplitude `a` and the `clock` are learnt at the marks. So the data can say that early scores
are mere noise (a small amplitude) or that they rank trials unlike late ones (a fast clock).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .numerics import Array, minimize, whitener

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
class Sites:
    """Where scores are seen or wanted: some way into the training of some trials."""

    features: Array  # a row for each trial
    ids: Array  # of each trial
    row: Array  # of each site's trial
    percent: Array  # of its training, at each site

    @classmethod
    def finals(cls, features: Array, ids: Array) -> Sites:
        return cls(features, ids, np.arange(len(ids)), np.full(len(ids), END))

    def __add__(self, other: Sites) -> Sites:
        return Sites(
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

    def __call__(self, a: Sites, b: Sites) -> Array:
        across = self.in_space(a.features, b.features) + self.own * (a.ids[:, None] == b.ids)
        covariance: Array = pairs(across, a.row, b.row)
        covariance *= pairs(self.by_percent, a.percent, b.percent)
        covariance += pairs(TREND, a.percent, b.percent)
        return covariance

    @cached_property
    def by_percent(self) -> Array:
        return self.in_time(_PERCENTS)

    def among(self, sites: Sites) -> Array:
        return np.asarray(self(sites, sites) + self.noise * np.eye(len(sites.row)))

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


def fit(sites: Sites, scores: Array, parameter: Array) -> Kernel:
    """The most probable kernel. It starts from the prior, so the data alone decide the result."""
    centre, spread = _prior(int(parameter[-1]) + 1)
    evidence = _Evidence(sites, scores, parameter)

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
    """The negative log marginal likelihood, and its gradient in the kernel's logs."""

    def __init__(self, sites: Sites, scores: Array, parameter: Array) -> None:
        self.sites, self.scores, self.parameter = sites, scores, parameter
        self.percents, self.level = np.unique(sites.percent, return_inverse=True)
        self.trend = pairs(TREND, sites.percent, sites.percent)
        self.by_trial = np.eye(len(sites.ids))[sites.row]
        self.by_level = np.eye(len(self.percents))[self.level]
        # How much of each span between marks lies after each level.
        self.ahead = np.clip((_KNOTS[1:] - np.log(self.percents)[:, None]) / np.diff(_KNOTS), 0, 1)

    def cost(self, kernel: Kernel) -> tuple[float, Array]:
        features, row, level = self.sites.features, self.sites.row, self.level
        r = kernel.distances(features, features)
        decay = np.exp(-r)
        across = pairs((1 + r + r * r / 3) * decay + kernel.own * np.eye(len(r)), row, row)
        levels = kernel.in_time(self.percents)
        in_time = pairs(levels, level, level)
        covariance = across * in_time + self.trend
        covariance[np.diag_indices(len(row))] += kernel.noise
        white = whitener(covariance)
        residuals = white @ self.scores
        weights = white.T @ residuals
        slope = (white.T @ white - np.outer(weights, weights)) / 2  # of the cost, in the covariance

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
        return residuals @ residuals / 2 - np.log(np.diag(white)).sum(), gradient


def _to_the_end(steps: Array) -> Array:
    """For each mark, the sum of the steps between it and the last."""
    return np.append(np.cumsum(steps[::-1])[::-1], 0.0)
