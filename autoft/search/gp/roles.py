"""What is known about fine-tuning before any trial has run, by each parameter's role.

The role comes from the parameter's name. It only sets the model's prior, which the scores overrule.
"""

import math
from typing import Literal

import numpy as np

from autoft.core.space import Param, Space
from autoft.core.vocabulary import role_of

from .numerics import Array

Kind = Literal[
    "learning rate", "maybe a rate", "regularizer", "length", "capacity", "category", "other"
]

# Roles of one kind have one prior.
_KINDS: dict[str | None, Kind] = {
    "lr": "learning rate",
    "weight_decay": "regularizer",
    "penalty": "regularizer",
    "epsilon": "regularizer",
    "dropout": "regularizer",
    "smoothing": "regularizer",
    "epochs": "length",
    "steps": "length",
    "rank": "capacity",
    "model_size": "capacity",
}

# The prior mean, in the units of the warped scores.
RATE_TOO_LOW = 0.7  # the loss at the low end of a learning rate's range of three decades
RATE_TOO_HIGH = 1.1  # the same at the high end, where training diverges
MOST_REGULARIZED = 0.45  # the loss at the high end of a regularizer's range
MOST_CAPACITY = 0.6  # the gain from the low to the high end of a length or a capacity
AT_A_BOUND = 0.14  # the loss at either end of any other range


def kind_of(param: Param) -> Kind:
    if not param.ordered:
        return "category" if len(param.values) > 2 else "other"
    return _KINDS.get(role_of(param.name, by_ending=True), "other")


def kinds_of(space: Space) -> list[Kind]:
    """Where no name tells of a learning rate, any wide range on a log scale may be it."""
    kinds = [kind_of(param) for param in space.params]
    if "learning rate" in kinds:
        return kinds
    wide = [param.log and not param.count and _decades(param) > 1 for param in space.params]
    return [
        "maybe a rate" if kind == "other" and is_wide else kind
        for kind, is_wide in zip(kinds, wide, strict=True)
    ]


class PriorMean:
    """The score that is expected of a configuration, up to a constant."""

    def __init__(self, space: Space, parameter: Array) -> None:
        """`parameter` gives the parameter's index for each column of the features."""
        params = [space.params[index] for index in parameter]
        kinds = np.array(kinds_of(space))[parameter]
        rate, maybe = kinds == "learning rate", kinds == "maybe a rate"
        chance = rate + maybe / max(maybe.sum(), 1)
        # In a narrow range every learning rate is plausible.
        self._rate = chance * np.array([min(_decades(param) / 3, 2) ** 0.75 for param in params])
        self._regularizer = kinds == "regularizer"
        self._capacity = (kinds == "length") | (kinds == "capacity")
        self._range = ~rate & np.array([(param.count or math.inf) > 10 for param in params])
        self._range &= kinds != "category"

    def __call__(self, features: Array) -> Array:
        centred = 2 * features - 1
        squares = centred**2
        mean = -(np.where(centred > 0, RATE_TOO_HIGH, RATE_TOO_LOW) * squares) @ self._rate
        mean -= MOST_REGULARIZED * features**2 @ self._regularizer
        mean += MOST_CAPACITY * features @ self._capacity
        mean -= AT_A_BOUND * squares**2 @ self._range
        return np.asarray(mean)


def _decades(param: Param) -> float:
    if not param.ordered:
        return 0.0
    low, high = (param.values[0], param.values[-1]) if param.values else (param.low, param.high)
    return math.log10(high / low) if 0 < low <= high else 3.0
