"""A Gaussian process that has seen some scores (GPML, algorithm 2.1; see `kernel`)."""

from __future__ import annotations

import numpy as np

from .kernel import END, TREND, Inputs, Kernel
from .numerics import Array, inverse_cholesky

LEAST_VARIANCE = 1e-6


class Posterior:
    def __init__(self, kernel: Kernel, inputs: Inputs, scores: Array) -> None:
        self.kernel, self.inputs, self.scores = kernel, inputs, scores
        self._inverse_factor = inverse_cholesky(kernel.among(inputs))
        self._residuals = self._inverse_factor @ scores

    def given(self, inputs: Inputs, scores: Array) -> Posterior:
        return Posterior(self.kernel, self.inputs + inputs, np.append(self.scores, scores))

    def at(self, inputs: Inputs) -> tuple[Array, Array]:
        """The mean and the covariance of the scores that these trials will report."""
        explained = self.kernel(inputs, self.inputs) @ self._inverse_factor.T
        return explained @ self._residuals, self.kernel.among(inputs) - explained @ explained.T

    def of_new(self, features: Array, percent: int = END) -> tuple[Array, Array, Array, Array]:
        """For many new trials at once, without their luck and noise.

        Returns the final score's mean and variance, the variance of the score at `percent`, and
        the covariance of the two.
        """
        kernel, seen = self.kernel, self.inputs
        near = kernel.in_space(features, seen.features).take(seen.row, axis=1)
        itself = 1 + (kernel.basis(features) ** 2).sum(axis=1)
        explained = {}
        for at in {END, percent}:
            cross = near * kernel.shared[at, seen.percent] + TREND[at, seen.percent]
            explained[at] = cross @ self._inverse_factor.T

        def covariance(a: int, b: int) -> Array:
            prior = itself * kernel.shared[a, b] + TREND[a, b]
            return np.asarray(prior - (explained[a] * explained[b]).sum(axis=1))

        final = np.maximum(covariance(END, END), LEAST_VARIANCE)
        early = np.maximum(covariance(percent, percent), LEAST_VARIANCE)
        return explained[END] @ self._residuals, final, early, covariance(END, percent)

    def final_mean(self, features: Array) -> Array:
        """For new trials, up to a constant. It costs less than `of_new`."""
        seen = self.inputs
        near = self.kernel.in_space(features, seen.features).take(seen.row, axis=1)
        weights = self._inverse_factor.T @ self._residuals
        return np.asarray(near @ (self.kernel.shared[END, seen.percent] * weights))
