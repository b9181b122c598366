"""Rounds and rankings, for the policies that work on a population."""

import math
from collections.abc import Iterator

from autoft.core.history import History
from autoft.core.trial import Trial

Standing = tuple[int, float, float]
FAILED: Standing = (0, 0.0, 0.0)


def closed_rounds(history: History, size: int, first: int = 0) -> Iterator[list[Trial]]:
    """A round is `size` results, in the order in which they came."""
    for number in range(first, len(history.results) // size):
        yield history.results[number * size : (number + 1) * size]


def standing(history: History, trial: Trial) -> Standing:
    """Higher is better: finished trials, then stopped ones by how far they got, then failures."""
    if trial.state == "finished" and not history.can_win(trial):
        return 2, history.rank(trial)[1] - 1, history.signed_score(trial)
    if trial.state == "finished":
        return 2, 0.0, history.signed_score(trial)
    if trial.state == "stopped" and trial.curve and math.isfinite(trial.curve[-1].score):
        return 1, len(trial.curve), history.curve_sign * trial.curve[-1].score
    return FAILED
