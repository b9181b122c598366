"""A Gaussian process that has seen some scores (GPML, algorithm 2.1; see `kernel`)."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .kernel import END, TREND, Inputs, Kernel
from .numerics import Array, extend_inverse_cholesky, inverse_cholesky


class Posterior:
    def __init__(
        self, kernel: Kernel, inputs: Inputs, scores: Array, inverse_factor: Array | None = None
    ) -> None:
        self.kernel, self.inputs, self.scores = kernel, inputs, scores
        self._inverse_factor = (
            inverse_cholesky(kernel.among(inputs)) if inverse_factor is None else inverse_factor
        )
        self._residuals = self._inverse_factor @ scores

    def given(self, inputs: Inputs, scores: Array) -> Posterior:
        cross, corner = self.kernel(inputs, self.inputs), self.kernel.among(inputs)
        inverse_factor = extend_inverse_cholesky(self._inverse_factor, cross, corner)
        return Posterior(
            self.kernel, self.inputs + inputs, np.append(self.scores, scores), inverse_factor
        )

    def at(self, inputs: Inputs) -> tuple[Array, Array]:
        """The mean and the covariance of the scores that these trials will report."""
        explained = self.kernel(inputs, self.inputs) @ self._inverse_factor.T
        return explained @ self._residuals, self.kernel.among(inputs) - explained @ explained.T

    def each_at(self, inputs: Inputs) -> tuple[Array, Array]:
        """The mean and the deviation of each of those scores."""
        means, covariance = self.at(inputs)
        return means, np.sqrt(np.maximum(np.diag(covariance), 1e-10))

    def finals(self, features: Array) -> tuple[Array, Array]:
        """The mean and the deviation of new trials' final scores, for thousands at once.

        The deviation leaves out the kernel's `scatter`.
        """
        weights, precision, prior = self._by_trial
        near = np.ones((len(features), len(weights)))
        near[:, :-1] = self.kernel.in_space(features, self.inputs.features)
        variance = prior - (near @ precision * near).sum(axis=1)
        return near @ weights, np.sqrt(np.maximum(variance, 1e-10))

    def left_out_errors(self) -> Array:
        """How far each score lies from what the other trials predict."""
        precision, row = self._inverse_factor.T @ self._inverse_factor, self.inputs.row
        return np.linalg.solve(precision * (row[:, None] == row), precision @ self.scores)

    @cached_property
    def _by_trial(self) -> tuple[Array, Array, float]:
        """A final score relates to all inputs of a trial at once. The last column is the trend."""
        kernel, inputs = self.kernel, self.inputs
        loads = np.zeros((len(inputs.row), len(inputs.ids) + 1))
        loads[np.arange(len(inputs.row)), inputs.row] = kernel.by_percent[END, inputs.percent]
        loads[:, -1] = TREND[END, inputs.percent]
        inverse_factor = self._inverse_factor @ loads
        prior = kernel.by_percent[END, END] + TREND[END, END]
        return self._residuals @ inverse_factor, inverse_factor.T @ inverse_factor, prior.item()
