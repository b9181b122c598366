"""After the first round, each trial continues one of the last round's better models."""

from collections.abc import Sequence

from autoft.core.history import History
from autoft.core.trial import Trial
from autoft.search.policy import Evaluator


class PopulationBased(Evaluator):
    def ready(self, history: History) -> bool:
        return len(history.trials) < history.popsize or len(history.results) >= history.popsize

    def parents(self, history: History) -> Sequence[Trial | None]:
        better = _better_half(history)
        if not better:
            return [None]
        turn = (len(history.trials) - history.popsize) % len(better)
        return better[turn:] + better[:turn]

    def needed(self, history: History) -> set[int]:
        closed = len(history.results) // history.popsize * history.popsize
        candidates = _better_half(history) + _with_model(history.results[closed:])
        # A trial that failed through no fault of its own is run again, from the same model.
        failed = [t for t in history.results[-2 * history.popsize :] if t.state == "failed"]
        parents = {trial.parent for trial in (*history.open.values(), *failed)}
        return {trial.id for trial in candidates} | {n for n in parents if n is not None}


def _with_model(results: list[Trial]) -> list[Trial]:
    return [trial for trial in results if trial.state == "finished" and trial.model is not None]


def _better_half(history: History) -> list[Trial]:
    """Of the last closed round that left any model, best first."""
    size = history.popsize
    for end in range(len(history.results) // size * size, 0, -size):
        if usable := _with_model(history.results[end - size : end]):
            usable.sort(key=history.signed_score, reverse=True)
            return usable[: max(1, len(usable) // 2)]
    return []
