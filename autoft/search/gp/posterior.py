"""A Gaussian process that has seen some scores."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .kernel import END, TREND, Kernel, Sites
from .numerics import Array, extend_whitener, whitener


class Posterior:
    def __init__(
        self, kernel: Kernel, sites: Sites, scores: Array, white: Array | None = None
    ) -> None:
        self.kernel, self.sites, self.scores = kernel, sites, scores
        self._white = whitener(kernel.among(sites)) if white is None else white
        self._residuals = self._white @ scores

    def given(self, sites: Sites, scores: Array) -> Posterior:
        cross, corner = self.kernel(sites, self.sites), self.kernel.among(sites)
        white = extend_whitener(self._white, cross, corner)
        return Posterior(self.kernel, self.sites + sites, np.append(self.scores, scores), white)

    def at(self, sites: Sites) -> tuple[Array, Array]:
        """The mean and the covariance of the scores that these trials will report."""
        explained = self.kernel(sites, self.sites) @ self._white.T
        return explained @ self._residuals, self.kernel.among(sites) - explained @ explained.T

    def each_at(self, sites: Sites) -> tuple[Array, Array]:
        """The mean and the deviation of each of those scores."""
        means, covariance = self.at(sites)
        return means, np.sqrt(np.maximum(np.diag(covariance), 1e-10))

    def finals(self, features: Array) -> tuple[Array, Array]:
        """The mean and the deviation of new trials' final scores, for thousands at once.

        The deviation leaves out the kernel's `scatter`.
        """
        weights, precision, prior = self._by_trial
        near = np.ones((len(features), len(weights)))
        near[:, :-1] = self.kernel.in_space(features, self.sites.features)
        variance = prior - (near @ precision * near).sum(axis=1)
        return near @ weights, np.sqrt(np.maximum(variance, 1e-10))

    def left_out_errors(self) -> Array:
        """How far each score lies from what the other trials predict."""
        precision, row = self._white.T @ self._white, self.sites.row
        return np.linalg.solve(precision * (row[:, None] == row), precision @ self.scores)

    @cached_property
    def _by_trial(self) -> tuple[Array, Array, float]:
        """A final score relates to all of a trial's sites at once; the last column is the trend."""
        kernel, sites = self.kernel, self.sites
        loads = np.zeros((len(sites.row), len(sites.ids) + 1))
        loads[np.arange(len(sites.row)), sites.row] = kernel.by_percent[END, sites.percent]
        loads[:, -1] = TREND[END, sites.percent]
        white = self._white @ loads
        prior = kernel.by_percent[END, END] + TREND[END, END]
        return self._residuals @ white, white.T @ white, prior.item()
