"""At which progress a training ends, learned from those that did."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np

from autoft.core.space import Param, Space, is_number
from autoft.core.trial import Trial

from .numerics import Array


class Lengths:
    """Tries each rule such as "a constant", "epochs" or "epochs / batch size" on the trials."""

    def __init__(self, space: Space, trials: Sequence[Trial]) -> None:
        self._factors = [param for param in space.params if _could_count(param)]
        seen = [trial for trial in trials if trial.curve and trial.curve[-1].progress > 0]
        finished = np.array([trial.state == "finished" for trial in seen], bool)
        lasts = [trial.curve[-1] for trial in seen if trial.state == "finished"]
        self.known = bool(lasts)
        # A script may stop itself, or validate for the last time short of its end.
        self._reach = min([1.0, *(last.progress / last.total for last in lasts if last.total)])
        if self.known:
            self._rules = _rules(len(self._factors))
            sizes = self._logs(seen) @ self._rules.T
            reached, passed = np.log([_last_two(trial) for trial in seen]).T[:, :, None]
            self._least = (reached - sizes)[finished].min(axis=0)
            self._most, self._past = (reached - sizes).max(axis=0), (passed - sizes).max(axis=0)
        ends = {last.progress for last in lasts}
        furthest = max((trial.curve[-1].progress for trial in seen), default=0.0)
        self._constant = furthest if ends == {furthest} else None  # the usual case, made quick

    def expected(self, trial: Trial) -> float | None:
        """The progress at the trial's end."""
        last = trial.curve[-1]
        if last.total:
            return last.total
        if not self.known or last.progress <= 0:
            return None
        if self._constant and last.progress <= self._constant:
            return self._constant
        shortest, longest = self._ends(trial)
        return float(np.sqrt(shortest[0] * longest[0]))

    def goes_on(self, trial: Trial) -> bool:
        """Whether another report is due under every rule that fits."""
        last = trial.curve[-1]
        if last.progress <= 0 or not (last.total or self.known):
            return False
        end = last.total * self._reach if last.total else self._ends(trial)[0].min()
        gap = last.progress - _last_two(trial)[1]
        return bool(gap > 0 and last.progress + 0.9 * gap <= end)

    def _ends(self, trial: Trial) -> tuple[Array, Array]:
        """The earliest and the latest end by each rule that fits, the simplest rule first."""
        sizes = self._rules @ self._logs([trial])[0]
        reached, passed = np.log(_last_two(trial))
        most = np.maximum(self._most, reached - sizes)
        misfit = most - self._least
        but_for_rounding = np.maximum(self._past, passed - sizes) < self._least - 1e-9
        fits = (misfit <= 2 * misfit.min() + 1e-9) | but_for_rounding
        return np.exp(self._least + sizes)[fits], np.exp(most + sizes)[fits]

    def _logs(self, trials: Sequence[Trial]) -> Array:
        values = [[t.params.get(p.name) or 1 for p in self._factors] for t in trials]
        return np.asarray(np.log(np.array(values, float)))


def _last_two(trial: Trial) -> tuple[float, float]:
    """The progress at the latest report and at the one before, which is kept above 0."""
    before = trial.curve[-2].progress if len(trial.curve) > 1 else 0.0
    return trial.curve[-1].progress, max(before, 1e-12)


def _could_count(param: Param) -> bool:
    """Epochs, steps and batch sizes go above 1. Rates and shares do not."""
    values = [v for v in param.values if v is not None] or [param.low, param.high]
    return all(map(is_number, values)) and min(values) >= 0 and max(values) > 1


@cache
def _rules(factors: int) -> Array:
    """A row of exponents for each product of a few factors, the simplest first."""
    rules = []
    for size in range(4 if factors <= 8 else 3 if factors <= 24 else 2):
        for chosen in itertools.combinations(range(factors), size):
            for exponents in itertools.product((1, -1), repeat=size):
                rules.append(np.zeros(factors))
                rules[-1][list(chosen)] = exponents
    return np.array(rules)
