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


def log_normal_cdf(z: Array) -> Array:
    from scipy.special import log_ndtr

    return np.asarray(log_ndtr(z))


def log_expected_improvement(mean: Array, deviation: Array | float) -> Array:
    """log E[max(X, 0)] for a normal X. The scaled erfc keeps it exact far into the lower tail."""
    from scipy.special import erfcx

    z = np.asarray(mean / deviation)
    tail = np.minimum(np.abs(z), 1e4)
    mills_ratio = np.sqrt(np.pi / 2) * erfcx(tail / np.sqrt(2))
    below = np.log1p(-tail * mills_ratio) - tail**2 / 2 - np.log(2 * np.pi) / 2
    above = np.log(np.maximum(z, 1e-300) + np.exp(below))  # EI(z) = z + EI(-z)
    return np.asarray(np.log(deviation) + np.where(z > 0, above, below))


def inverse_cholesky(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor."""
    from scipy.linalg.lapack import dtrtri

    return np.asarray(dtrtri(np.linalg.cholesky(covariance), lower=1)[0])


def extend_inverse_cholesky(first: Array, cross: Array, corner: Array) -> Array:
    """The same after rows are added, given their covariance with the old rows and with the new."""
    old = len(first)
    explained = cross @ first.T
    whole = np.zeros((old + len(corner),) * 2)
    whole[:old, :old] = first
    whole[old:, old:] = last = inverse_cholesky(corner - explained @ explained.T)
    whole[old:, :old] = -last @ explained @ first
    return whole


def minimize(function: Callable[[Array], tuple[float, Array]], start: Array, calls: int) -> Array:
    """L-BFGS, for a function that gives its value and its gradient."""
    from scipy import optimize

    bounds = [(-5.0, 5.0)] * len(start)
    result = optimize.minimize(
        function,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        options={"maxfun": calls, "ftol": 1e-4},
    )
    return np.asarray(result.x)
