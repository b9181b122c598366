"""Training the winner and the baseline again on fresh seeds, and what their scores show."""

import math
import random
import statistics
from collections.abc import Callable, Sequence

from autoft.core import events
from autoft.core.history import History
from autoft.core.space import Params
from autoft.core.trial import NOT_FINITE, Trial
from autoft.search.policy import Evaluator
from autoft.search.tuner import Tuner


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
            elif len(history.chain(last)) < len(self._sides[run % 2]):
                needed.add(last.id)
        return needed


class Reruns(Tuner):
    """Run 2k is the baseline on seed k, and run 2k + 1 the winner's chain of settings on it."""

    def __init__(
        self,
        history: History,
        baseline: Params,
        winner: Sequence[Params],
        seeds: Sequence[int],
        emit: Callable[[events.TrialEvent], None],
    ) -> None:
        self.history, self._emit = history, emit
        self._seeds = list(seeds)
        self._runs = [chain for _ in seeds for chain in ([baseline], winner)]

    @property
    def evaluator(self) -> Evaluator:
        return _Chains(self._runs[:2])

    def waiting(self) -> Trial | None:
        """Runs that were begun under more seeds wait until those are asked for again."""
        asked = (t for t in self.trials if t.notes["run"] < len(self._runs))
        return next((trial for trial in asked if trial.state == "waiting"), None)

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
                    self._seeds[run // 2],
                    {"run": run},
                )
        return None

    def verdict(self, winner: int) -> events.Confirmed:
        latest = _latest(self.history)
        scores = [
            last.score
            if (last := latest.get(run)) and len(self.history.chain(last)) == len(chain)
            else None
            for run, chain in enumerate(self._runs)
        ]
        return judge(winner, self._seeds, scores[1::2], scores[::2], self.history.sign)


def judge(
    trial: int,
    seeds: list[int],
    winner: list[float | None],
    baseline: list[float | None],
    sign: float,
) -> events.Confirmed:
    """A paired t interval over the seeds on which both finished."""
    from scipy.special import stdtrit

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
    error = statistics.stdev(differences) / math.sqrt(len(pairs))
    margin = float(stdtrit(len(pairs) - 1, 0.975)) * error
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
