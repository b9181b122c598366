"""Training the winner and the baseline again on fresh seeds, and what their scores show."""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from autoft.core import events
from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.space import Params
from autoft.core.trial import NOT_FINITE, Trial
from autoft.search.effects import Effect
from autoft.search.policy import Evaluator
from autoft.search.tuner import Tuner

LEAD_QUANTILE = 0.99  # at most 2% false leads, so under 5% together with false gains


def fresh_seeds(search_seed: int, count: int) -> list[int]:
    """Asking for more gives the same ones first, so that a confirmation can be extended."""
    rng, seeds = random.Random(search_seed), dict[int, None]()
    while len(seeds) < count:
        seeds[rng.randrange(10_000, 2**31)] = None
    return list(seeds)


def _latest(history: History) -> dict[int, Trial]:
    return {int(trial.notes["run"]): trial for trial in history.trials}


class _Chains(Evaluator):
    def __init__(self, sides: Sequence[Sequence[Params]]) -> None:
        self._sides = sides

    def needed(self, history: History) -> set[int]:
        """Each run's latest model, until its last training has finished."""
        needed = set()
        for run, last in _latest(history).items():
            if last.state != "finished":
                needed |= {last.parent} if last.parent is not None else set()
            elif len(history.chain(last)) < len(self._sides[run % len(self._sides)]):
                needed.add(last.id)
        return needed


class Reruns(Tuner):
    """On each seed in turn: the baseline, then each leader's chain of settings."""

    def __init__(
        self,
        history: History,
        baseline: Params,
        leaders: Sequence[Sequence[Params]],
        seeds: Sequence[int],
        emit: Callable[[events.TrialEvent], None],
    ) -> None:
        self.history, self._emit = history, emit
        self._seeds = list(seeds)
        self._sides = [[baseline], *leaders]
        self._runs = self._sides * len(seeds)

    @property
    def evaluator(self) -> Evaluator:
        return _Chains(self._sides)

    def waiting(self) -> Trial | None:
        """Runs that were begun under more seeds wait until those are asked for again."""
        asked = (t for t in self.trials if t.notes["run"] < len(self._runs))
        return next((trial for trial in asked if trial.state == "waiting"), None)

    def effects(self, record: Record, closing: bool) -> dict[str, Effect]:
        return {}  # that was the search's question

    def retry_failures(self) -> None:
        """A diverged training is a result. Any other failure may have passed."""
        for trial in self.trials:
            if trial.state == "failed" and not trial.reason.startswith(NOT_FINITE):
                self.requeue(trial)

    def _next(self) -> events.Proposed | None:
        latest = _latest(self.history)
        for run, chain in enumerate(self._runs):
            last = latest.get(run)
            done = len(self.history.chain(last)) if last else 0
            if done < len(chain) and (last is None or (last.state == "finished" and last.model)):
                return events.Proposed(
                    len(self.trials),
                    self.history.space.encode(chain[done]),
                    chain[done],
                    last.id if last else None,
                    self._seeds[run // len(self._sides)],
                    {"run": run},
                )
        return None

    def verdict(self, winner: int, top: Sequence[int] = ()) -> events.Confirmed:
        """`top` are the trials to rank, the winner first. Any but the baseline has a side."""
        latest = _latest(self.history)
        scores = [
            last.score
            if (last := latest.get(run)) and len(self.history.chain(last)) == len(chain)
            else None
            for run, chain in enumerate(self._runs)
        ]
        trials = [0, *(trial for trial in top or [winner] if trial)]
        by_trial = {trial: scores[side :: len(trials)] for side, trial in enumerate(trials)}
        verdict = judge(winner, self._seeds, by_trial[winner], by_trial[0], self.history.sign)
        if len(top) < 2:
            return verdict
        return rank_leaders(verdict, {trial: by_trial[trial] for trial in top}, self.history.sign)


def judge(
    trial: int,
    seeds: list[int],
    winner: list[float | None],
    baseline: list[float | None],
    sign: float,
) -> events.Confirmed:
    """A paired t interval over the seeds on which both finished."""
    pairs = [
        (w, b) for w, b in zip(winner, baseline, strict=True) if w is not None and b is not None
    ]
    if winner.count(None) > baseline.count(None):  # the seeds that are left would flatter it
        return events.Confirmed(trial, seeds, winner, baseline, "unstable")
    if len(pairs) < 2:
        return events.Confirmed(trial, seeds, winner, baseline, "too few")
    winner_mean, baseline_mean = map(statistics.fmean, zip(*pairs, strict=True))
    differences = [w - b for w, b in pairs]
    mean = statistics.fmean(differences)
    margin = _margin(differences, 0.975)
    interval: list[float] | None = [mean - margin, mean + margin]
    if len(set(pairs)) == 1:
        verdict, interval = "seed ignored", None
    elif abs(mean) <= margin:
        verdict = "noise"
    else:
        verdict = "better" if sign * mean > 0 else "worse"
    return events.Confirmed(
        trial, seeds, winner, baseline, verdict, winner_mean, baseline_mean, mean, interval
    )


def rank_leaders(
    verdict: events.Confirmed, scores: Mapping[int, Sequence[float | None]], sign: float
) -> events.Confirmed:
    """By the mean over the seeds. A leader that fails more often than another is left out.

    The first is surely the best only if it beats each of the others in a paired t test. Having to
    pass all the tests makes up for having been picked as the best of several.
    """
    fewest_failures = min(list(own).count(None) for own in scores.values())
    stable = {t: own for t, own in scores.items() if list(own).count(None) == fewest_failures}
    rows = [
        {trial: score for trial, score in zip(stable, row, strict=True) if score is not None}
        for row in zip(*stable.values(), strict=True)
        if None not in row
    ]
    if len(rows) < 2:
        return verdict
    means = {trial: statistics.fmean(row[trial] for row in rows) for trial in stable}
    first, *others = sorted(means, key=lambda trial: sign * means[trial], reverse=True)
    verdict = replace(verdict, leaders=[(trial, means[trial]) for trial in (first, *others)])
    if not others or all(row == rows[0] for row in rows):
        return verdict
    gaps = [[row[first] - row[other] for row in rows] for other in others]
    is_sure = all(abs(statistics.fmean(gap)) > _margin(gap, LEAD_QUANTILE) for gap in gaps)
    lead, margin = statistics.fmean(gaps[0]), _margin(gaps[0], LEAD_QUANTILE)
    return replace(verdict, lead_is_sure=is_sure, lead_interval=[lead - margin, lead + margin])


def _margin(differences: Sequence[float], quantile: float) -> float:
    """Half the width of a t interval around their mean."""
    from scipy.special import stdtrit

    error = statistics.stdev(differences) / math.sqrt(len(differences))
    return float(stdtrit(len(differences) - 1, quantile)) * error
