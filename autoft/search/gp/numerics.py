"""Linear algebra and the normal distribution. scipy is imported late: it takes half a second."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # it brings its own BLAS, which must be limited too

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """The cores belong to the trials, and threads would change the rounding."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(z))


def expected_improvement(mean: Array, deviation: Array) -> Array:
    """E[max(X, 0)] for a normal X. It stays above 0 however low the mean is."""
    z = np.maximum(mean / deviation, -30)
    return np.asarray(deviation * (z * normal_cdf(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))


def inverse_cholesky(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor."""
    from scipy.linalg.lapack import dtrtri

    factor = np.linalg.cholesky(covariance)
    return np.asarray(dtrtri(factor, lower=1)[0]) if len(factor) else factor


def minimize(function: Callable[[Array], tuple[float, Array]], start: Array, calls: int) -> Array:
    """L-BFGS, for a function that gives its value and its gradient."""
    from scipy import optimize

    bounds = [(-4.0, 4.0)] * len(start)
    result = optimize.minimize(
        function,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        options={"maxfun": calls, "ftol": 1e-3},
    )
    return np.asarray(result.x)
