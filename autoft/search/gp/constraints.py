"""The chance that a new trial meets the user's constraints.

Each constraint's margin gets a Gaussian process of its own, and the acquisition is multiplied by
the chance that all margins are positive.
"""

from collections.abc import Sequence

import numpy as np

from autoft.core.constraint import Constraint
from autoft.core.trial import Trial

from .features import Features
from .numerics import Array, normal_cdf

LENGTH = 0.6  # of the kernel's curved part, where a range has the length 1
LINEAR = 4.0  # the weight of its linear part: cost and latency mostly grow steadily
NOISE = 0.01


def chance_to_meet(
    constraints: Sequence[Constraint], trials: Sequence[Trial], features: Features, new: Array
) -> Array:
    chance = np.ones(len(new))
    for constraint in constraints:
        known = {t: margin for t in trials if (margin := constraint.margin(t.metrics)) is not None}
        if not known:
            continue
        seen, margins = features.of_trials(list(known)), np.array(list(known.values()))
        mean, deviation = regression(seen, margins, new, abs(margins.mean()) / len(known))
        chance *= normal_cdf(mean / deviation)
    return np.maximum(chance, 1e-12)


def regression(seen: Array, values: Array, new: Array, least_scale: float) -> tuple[Array, Array]:
    """The mean and the deviation of a metric, at new features."""
    centre, scale = values.mean(), max(values.std(), least_scale, 1e-9)
    across = _kernel(new, seen)
    weights = np.linalg.solve(_kernel(seen, seen) + NOISE * np.eye(len(seen)), across.T)
    prior = 1 + LINEAR * ((new - 0.5) ** 2).sum(axis=1)
    variance = np.maximum(prior - (weights.T * across).sum(axis=1), 0) + NOISE
    return centre + weights.T @ (values - centre), scale * np.sqrt(variance)


def _kernel(a: Array, b: Array) -> Array:
    distances = ((a[:, None] - b[None]) ** 2).sum(axis=2)
    return np.asarray(np.exp(-distances / (2 * LENGTH**2)) + LINEAR * (a - 0.5) @ (b - 0.5).T)
