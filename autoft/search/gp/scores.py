"""From trials to the numbers that the model is fitted to."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np

from autoft.core.history import History
from autoft.core.trial import Trial

from .kernel import END, FIRST
from .lengths import Lengths
from .numerics import Array

Observation = tuple[
    int, float
]  # a percentage of the training, and the score there; higher is better

MARKS = (FIRST, 30)  # percent of a training at which each curve is read
NEARLY = 0.85  # a report at this much of a mark counts for it
NOT_YET = 95  # the most percent of a trial that has not finished
HUGE = 1e150  # leaves room to subtract and to square
GAP = 0.2  # the quantile of the gaps to the best score that the warp takes as its unit
WORST = 25.0  # no score counts as more than this many units behind
LATER = 0.7  # how much of the gain that other trials made later on counts against an early score
USUAL_AGREEMENT = 0.7  # of a validation loss with a task's own metric; it weighs as two trials do
LEAST_AGREEMENT = 0.25  # below it, the curves are not used
CRASH = 0.45  # above the worst warped score: the best settings often lie just short of a crash


def crashed(trial: Trial) -> bool:
    """Failed, or stopped for a score that was not finite."""
    if trial.state == "stopped":
        return bool(trial.curve) and math.isnan(trial.curve[-1].score)
    return trial.state == "failed"


def _scored_by_an_earlier_report(trial: Trial) -> bool:
    """The score may have more digits than the report that it comes from."""
    score = trial.score or 0.0
    if not trial.curve or trial.curve[-1].score == score:
        return False
    last = abs(trial.curve[-1].score - score)
    return any(abs(report.score - score) < last for report in trial.curve)


class Reader:
    """Picks a few scores from each curve: one at each mark, and the latest. A crash is NaN."""

    def __init__(self, history: History, trials: Sequence[Trial], curves: bool) -> None:
        self._sign = history.curve_sign
        finished = [trial for trial in trials if trial.score is not None]
        self._finals = {trial: history.signed_score(trial) for trial in finished}
        self.agreement = 1.0  # of the curves' ranking with that of the scores
        if history.curve_mode:
            self._finals, self.agreement = _on_the_curves_scale(self._finals, self._sign)
            curves &= self.agreement > LEAST_AGREEMENT
        self.lengths = Lengths(history.space, trials if curves else [])
        self.curves = curves
        self._keeps_best = not history.curve_mode and any(
            map(_scored_by_an_earlier_report, finished)
        )
        # Trials that continue others gain from round to round, whatever their settings.
        rounds: dict[int, list[float]] = {}
        if any(trial.parent is not None for trial in finished):
            for trial in finished:
                rounds.setdefault(trial.round, []).append(self._finals[trial])
        self._par = {number: statistics.median(scores) for number, scores in rounds.items()}

    def __call__(self, trial: Trial) -> list[Observation]:
        observations = []
        if self.curves and trial.curve and (end := self.lengths.expected(trial) or 0) > 0:
            read = _once_ended if trial.state in ("finished", "stopped") else _on_the_way
            observations += read(trial, end, self._sign, self._keeps_best)
        if crashed(trial):
            observations.append((END, math.nan))
        elif trial.score is not None:
            observations.append((END, self._finals[trial] - self._par.get(trial.round, 0.0)))
        return observations

    def percent(self, trial: Trial, report: int = -1) -> float:
        """How far a trial had come at a report; 0 where nothing tells its length."""
        end = self.lengths.expected(trial)
        return END * trial.curve[report].progress / end if end else 0.0


def _on_the_curves_scale(
    scores: dict[Trial, float], sign: float
) -> tuple[dict[Trial, float], float]:
    """With --eval, curves are of another metric. Gives the scores that metric's mean and spread.

    Also returns the rank correlation of the two, drawn towards the usual one.
    """
    ends = {
        t: sign * t.curve[-1].score for t in scores if t.curve and math.isfinite(t.curve[-1].score)
    }
    if not ends:
        return scores, 0.0 if scores else USUAL_AGREEMENT
    own, real = np.array(list(ends.values())), np.array([scores[trial] for trial in ends])
    slope = max(own.std(), 1e-9 * abs(own.mean()), 1e-12) / (real.std() or 1)
    moved = {trial: float(own.mean() + slope * (x - real.mean())) for trial, x in scores.items()}
    a, b = (np.sign(x[:, None] - x).sum(axis=1) for x in (own, real))  # ranks, centred on 0
    if not b.any():
        return moved, USUAL_AGREEMENT
    correlation, weight = a @ b / (np.sqrt((a @ a) * (b @ b)) or 1), len(ends) - 1
    return moved, (weight * correlation + 2 * USUAL_AGREEMENT) / (weight + 2)


def _on_the_way(trial: Trial, end: float, sign: float, best: bool) -> list[Observation]:
    curve, last = trial.curve, len(trial.curve) - 1
    marks = (NEARLY * mark / END * end for mark in MARKS)
    chosen = {bisect_left(curve, mark, hi=last, key=attrgetter("progress")) for mark in marks}
    chosen = chosen - {last} if trial.state == "finished" else chosen | {last}
    observations = []
    for index in sorted(chosen):
        percent, score = END * curve[index].progress / end, sign * curve[index].score
        if percent >= NEARLY * FIRST and not math.isnan(score):
            if best:
                score = np.nanmax([sign * report.score for report in curve[: index + 1]])
            observations.append((round(min(percent, NOT_YET)), score))
    return observations


_once_ended = lru_cache(512)(_on_the_way)  # a finished or stopped trial never changes


def warp(scores: Array, percent: Array) -> Array:
    """Minus the log of each score's gap to the best, so the best are spread out.

    The worst are drawn together, so no outlier rules the fit. A crash, NaN, lands among them.
    """
    crashes = np.isnan(scores)
    scores = np.where(crashes, -HUGE, scores.clip(-HUGE, HUGE))
    order = np.lexsort((-scores, percent))
    best_by_then = np.empty(len(scores))
    best_by_then[order] = np.maximum.accumulate(scores[order])
    gaps = best_by_then - scores + LATER * (scores.max() - best_by_then)

    behind = gaps[~crashes & (gaps > 0)]
    unit = np.quantile(behind, GAP) if len(behind) else 1.0
    warped = -np.log1p(np.minimum(gaps, WORST * unit) / unit)
    warped[crashes] = warped[~crashes].min(initial=-1.0) + CRASH
    return np.asarray(warped)
