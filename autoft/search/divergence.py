"""Which trainings diverged: the score became NaN, a loss exploded, or an accuracy collapsed."""

import math
import statistics
from collections import Counter
from functools import cached_property

from autoft.core.history import History
from autoft.core.space import is_number
from autoft.core.trial import NOT_FINITE, Trial
from autoft.core.vocabulary import role_of

EXPLODED = 3.0  # times a loss
COLLAPSED = 0.7  # times a score such as an accuracy
STUCK = 0.9  # the same, for one that repeats exactly, as when the model predicts a single class
LEAST_DROP = 0.1  # of the winner's score, since a ratio of two scores near 0 means nothing
BEYOND_SLOW = 1000.0  # times the usual first loss: no training is merely that slow


def is_rate(name: str) -> bool:
    return "lr" in (role_of(name), role_of(name, by_ending=True))


def diverged(history: History) -> set[Trial]:
    return set(filter(Divergence(history).has_hit, history.results))


class Divergence:
    """A poor score alone shows nothing: the training may only be slow."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._winner = self._curve(history.best) if history.best else []

    def has_hit(self, trial: Trial) -> bool:
        if trial.reason.startswith(NOT_FINITE):
            return True
        if trial.score is None and trial.curve and math.isnan(trial.curve[-1].score):
            return True
        curve = self._curve(trial)
        if not (curve and self._winner) or trial is self._history.best:
            return False
        last = curve[-1]
        if self._far_worse(last, max(curve)) and last <= self._winner[0]:
            return True  # it has lost all that it had learnt
        if not self._far_worse(last, self._winner[0]):
            return False
        if last < BEYOND_SLOW * self._usual_start < 0:
            return True
        if len(self._winner) == 1 and last > 0 and self._endings[last] == 1:
            return False  # with only final scores, nothing shows that it is as poor as at the start
        return self._far_worse(last, self._usual_start) and self._has_unproven_rate(trial)

    def _curve(self, trial: Trial) -> list[float]:
        """Higher is better. It ends with the trial's score, which may be an earlier report's."""
        scores = [report.score for report in trial.curve if not math.isnan(report.score)]
        if (
            trial.score is not None
            and [trial.score] != scores[-1:]
            and not self._history.curve_mode
        ):
            scores.append(trial.score)
        return [self._history.curve_sign * score for score in scores]

    def _far_worse(self, score: float, than: float) -> bool:
        if than - score <= LEAST_DROP * abs(self._winner[-1]):
            return False
        if than <= 0:
            return score < EXPLODED * than
        return score < COLLAPSED * than or (score < STUCK * than and self._endings[score] > 1)

    @cached_property
    def _endings(self) -> Counter[float]:
        """How often each score is among the last two of a trial."""
        return Counter(x for trial in self._history.results for x in self._curve(trial)[-2:])

    def _has_unproven_rate(self, trial: Trial) -> bool:
        own = trial.params
        return any(is_number(own.get(n)) and own[n] > top for n, top in self._proven_rates.items())

    @cached_property
    def _proven_rates(self) -> dict[str, float]:
        """For each learning rate, the highest with which a trial has learnt."""
        curves = ((t, self._curve(t)) for t in self._history.results if t.state != "failed")
        start = self._winner[0]
        learnt = [t.params for t, own in curves if own and not self._far_worse(own[-1], start)]
        return {
            name: max(
                (each[name] for each in learnt if is_number(each.get(name))), default=math.inf
            )
            for name in filter(is_rate, self._history.space.names)
        }

    @cached_property
    def _usual_start(self) -> float:
        """The first score of trials whose rate is proven, or the winner's if that is worse."""
        safe = [trial for trial in self._history.results if not self._has_unproven_rate(trial)]
        firsts = [curve[0] for curve in (self._winner, *map(self._curve, safe)) if curve]
        return min(statistics.median_low(firsts), self._winner[0])
