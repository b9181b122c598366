"""What scipy would give, but its import takes longer than a short trial."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]

_Z = np.linspace(-30, 8, 1521)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _Z.tolist()])
_LOG_CDF = np.log(_CDF)
_LOG_EXCESS = np.log(np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi) + _Z * _CDF)

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """The cores belong to the trials, and threads would change the rounding."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


def log_chance(z: Array) -> Array:
    """The log of the normal distribution function."""
    return np.asarray(np.interp(z, _Z, _LOG_CDF))


def log_improvement(lead: Array, deviation: Array | float) -> Array:
    """log E[max(X, 0)] for a normal X with mean `lead`."""
    z = lead / deviation
    beyond = np.minimum(z - _Z[0], 0) + np.log(np.maximum(z / _Z[-1], 1))
    return np.asarray(np.log(deviation) + np.interp(z, _Z, _LOG_EXCESS) + beyond)


def whitener(covariance: Array) -> Array:
    """The inverse of the Cholesky factor. By halves, as numpy has no triangular solver."""
    half = len(covariance) // 2
    if half < 20:
        return np.linalg.inv(np.linalg.cholesky(covariance))
    first = whitener(covariance[:half, :half])
    return extend_whitener(first, covariance[half:, :half], covariance[half:, half:])


def extend_whitener(first: Array, cross: Array, corner: Array) -> Array:
    """The whitener after rows are added, given their covariance with the old and with the new."""
    old = len(first)
    explained = cross @ first.T
    whole = np.zeros((old + len(corner),) * 2)
    whole[:old, :old] = first
    whole[old:, old:] = last = whitener(corner - explained @ explained.T)
    whole[old:, :old] = -last @ explained @ first
    return whole


def minimize(function: Callable[[Array], tuple[float, Array]], start: Array, calls: int) -> Array:
    """L-BFGS, for a function that gives its value and its gradient."""
    x, (value, gradient) = start, function(start)
    memory: list[tuple[Array, Array]] = []
    step = _descent(gradient, memory)
    for _ in range(calls):
        new_value, new_gradient = function(x + step)
        if not new_value <= value + 1e-4 * (gradient @ step):
            step = step / 3
            continue
        if (change := new_gradient - gradient) @ step > 1e-10:
            memory = [*memory[-7:], (step, change)]
        x, gain, value, gradient = x + step, value - new_value, new_value, new_gradient
        if gain < 0.01:
            break
        step = _descent(gradient, memory)
    return x


def _descent(gradient: Array, memory: list[tuple[Array, Array]]) -> Array:
    step, weights = -gradient, []
    for moved, change in reversed(memory):
        weights.append(moved @ step / (moved @ change))
        step = step - weights[-1] * change
    if memory:
        moved, change = memory[-1]
        step = step * (moved @ change) / (change @ change)
    for (moved, change), weight in zip(memory, reversed(weights), strict=True):
        step = step + (weight - change @ step / (moved @ change)) * moved
    return np.asarray(step / max(1.0, np.abs(step).max()))
