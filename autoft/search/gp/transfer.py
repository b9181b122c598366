"""What earlier searches expect of a configuration: the part of a warm start that uses scores.

The model takes it as one more effect, whose factor is learnt from today's scores. So it fades, or
turns round, where they disagree.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from autoft.core.events import Earlier
from autoft.core.space import Space
from autoft.core.space_change import point_of
from autoft.search.warm_start import moved

from .features import Features
from .kernel import Inputs, Prior, fit
from .numerics import Array
from .posterior import Posterior

TRUST = 0.5  # the factor that is expected before any score is known
DOUBT = 1.5  # its prior deviation, in the kernel's amplitudes
SPREAD = 0.8  # the usual deviation of warped scores
LEAST = 3  # results, for a search to say more than who won
MOST = 100  # results of a search, evenly from its best to its worst


def warmed(space: Space, earlier: Sequence[Earlier]) -> Features:
    """Features whose prior holds what the searches add, on average, to the usual expectations."""
    features = Features(space)
    searches = [_fitted(features, results) for results in earlier if len(results) >= LEAST]
    if not searches:
        return features

    @lru_cache(8)  # the kernel asks for the same rows many times over
    def of_bytes(data: bytes) -> Array:
        rows = np.frombuffer(data).reshape(-1, len(features.parameter))
        means = [process.final_mean(np.where(shared, rows, 0.5)) for shared, process in searches]
        return np.asarray(sum(means) / len(means))

    def effect(rows: Array) -> Array:
        return of_bytes(rows.astype(float).tobytes())

    usual = features.prior_mean
    features.prior_mean = lambda rows: usual(rows) + TRUST * effect(rows)
    features.prior = Prior(features.roles, features.parameter, lambda rows: DOUBT * effect(rows))
    return features


def _fitted(features: Features, results: Earlier) -> tuple[Array, Posterior]:
    """The columns that a search tuned too, and a process on its ranks over those."""
    results = results[:: -(-len(results) // MOST)]
    names = {name for params, _ in results for name in params}
    shared = np.array([name in names for name in features.space.names])[features.parameter]
    rows = np.where(shared, _rows(features, results), 0.5)
    scores = SPREAD * _normal_scores(np.array([score for _, score in results]))
    scores -= features.prior_mean(rows.clip(0, 1))
    scores -= scores.mean()
    inputs = Inputs.finals(rows, np.arange(len(rows)))
    return shared, Posterior(fit(features.prior, inputs, scores), inputs, scores)


def _rows(features: Features, results: Earlier) -> Array:
    """A number outside today's range keeps its place, so that it is not blamed on the bound."""
    space = features.space
    nearest = features.of(np.array([space.encode(moved(space, params)) for params, _ in results]))
    exact = np.array([point_of(space, params) for params, _ in results])[:, features.parameter]
    return np.where(np.abs(exact) > 1, (exact + 1) / 2, nearest)


def _normal_scores(scores: Array) -> Array:
    """Only the order carries over: another task has another scale."""
    from scipy.special import ndtri

    return np.asarray(ndtri((1 + np.sign(scores[:, None] - scores).mean(axis=1)) / 2))
