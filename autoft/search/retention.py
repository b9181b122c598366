"""Which models stay on disk."""

from autoft.core.history import History
from autoft.core.trial import EVALUATION, Trial


class Retention:
    """The best `count` models stay, the front's, and any that a command may still need."""

    def __init__(self, history: History, count: int | str) -> None:
        self._history = history
        self._count = count if isinstance(count, int) else None
        self._kept = [trial for trial in history.results if trial.model]

    def add(self, trial: Trial) -> None:
        if trial.model and self._count:
            self._kept.append(trial)

    def bar(self) -> float | None:
        """The score that a new model must beat to be among the best."""
        leaders = [] if self._history.objectives else self._leaders()
        return (
            leaders[-1].score
            if len(leaders) == self._count and self._history.can_win(leaders[-1])
            else None
        )

    def release(self, needed: set[int]) -> list[Trial]:
        """The trials whose models can go now."""
        if self._count is None:
            return []
        history = self._history
        unscored = [trial for trial in self._kept if trial.reason.startswith(EVALUATION)]
        others = [*unscored[: self._count], *(history.front if history.objectives else [])]
        staying = needed | {
            trial.id for trial in (*self._leaders(), *others, history.best) if trial
        }
        going = [trial for trial in self._kept if trial.id not in staying and trial.ended]
        self._kept = [trial for trial in self._kept if trial.id in staying]
        return going

    def _leaders(self) -> list[Trial]:
        finished = [trial for trial in self._kept if trial.state == "finished"]
        return sorted(finished, key=self._history.rank, reverse=True)[: self._count or 0]
