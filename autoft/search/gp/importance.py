"""Which parameters the final score depends on."""

import numpy as np

from autoft.core.history import History

from .kernel import Inputs, Prior, fit
from .model import Model, Surrogate
from .numerics import Array, one_thread
from .posterior import Posterior
from .scores import HUGE

LEAST_FINISHED = 3
LEAST_TRIALS = 8
SAMPLES = 1024
OUTLYING = 3.0  # times the span of the middle 80% of the scores


def importance(history: History) -> dict[str, float] | None:
    """Each parameter's share of the final score's variation over the whole space.

    An interaction counts for each parameter in it, and the shares are scaled to sum to 1.
    None where the trials are too few, or the model predicts them no better than chance.
    """
    stopped = any(trial.state == "stopped" for trial in history.results)
    with one_thread():
        model = Surrogate(curves=stopped).model(history)
        inputs, scores = _without_crashes(model)
        trials = len(set(inputs.row.tolist()))
        if len(model.finished) < LEAST_FINISHED or trials < LEAST_TRIALS:
            return None
        scores = _standardized(scores)
        if not scores.any():
            return None
        # The shares must come from the scores, so every parameter gets the same prior.
        prior = Prior(["other"] * len(history.space.params), model.features.parameter)
        posterior = Posterior(fit(prior, inputs, scores), inputs, scores)
        # A model that is fitted to a few trials explains much even of pure noise.
        luck = 0.15 + 5 * len(history.space.params) ** 0.5 / trials
        if _explained(posterior) < min(luck, 0.8):
            return None
        effects = _total_effects(model, posterior)
    if not effects.any():
        return None
    return dict(zip(history.space.names, (effects / effects.sum()).tolist(), strict=True))


def _without_crashes(model: Model) -> tuple[Inputs, Array]:
    inputs, scores = model.observed
    kept = ~np.isin(inputs.row, inputs.row[inputs.crashed])
    row, percent, crashed = inputs.row[kept], inputs.percent[kept], inputs.crashed[kept]
    return Inputs(inputs.features, inputs.ids, row, percent, crashed), scores[kept]


def _standardized(scores: Array) -> Array:
    """Standardised, with outliers drawn in. The search's own warp would distort the shares."""
    low, high = np.quantile(scores.clip(-HUGE, HUGE), [0.1, 0.9], method="nearest")
    if not (span := high - low):
        return np.zeros(len(scores))
    scores = (scores.clip(low - OUTLYING * span, high + OUTLYING * span) - low) / span
    return np.asarray((scores - scores.mean()) / scores.std())


def _explained(posterior: Posterior) -> float:
    """R squared for trials that are left out in turn, against the common curve alone."""
    inputs, scores = posterior.inputs, posterior.scores
    level = np.unique(inputs.percent.round(-1), return_inverse=True)[1]
    common = (np.bincount(level, scores) / np.bincount(level))[level]
    total, unexplained = ((scores - common) ** 2).sum(), (posterior.left_out_errors() ** 2).sum()
    return float(1 - unexplained / total) if total > 1e-12 else 0.0


def _total_effects(model: Model, posterior: Posterior) -> Array:
    """Jansen's estimate: how much the prediction moves when one parameter is drawn again."""
    dimensions = len(model.features.unordered)
    points, others = np.random.default_rng(0).uniform(-1, 1, (2, SAMPLES, dimensions))

    def predict(points: Array) -> Array:
        return posterior.of_new(model.features.of(points))[0]

    base = predict(points)
    moves = [
        predict(np.where(one, others, points)) - base for one in np.eye(dimensions, dtype=bool)
    ]
    return np.asarray(np.square(moves).mean(axis=1))
