"""The saved model's score where the runtime could not start, from what the trial left on disk."""

from pathlib import Path

from autoft.metrics.scoring import Verdict, judged
from autoft.metrics.tables import HistoryFile


def kept_as_best(state: HistoryFile, trial_dir: Path) -> Verdict | None:
    """The score of the framework's best checkpoint, if the saved model is that one."""
    if not state.best or not state.series:
        return None
    name, epoch = state.best
    if not state.framework.saved_model_is(name, trial_dir / state.name):
        return None
    source = f"{state.name}: the value at {name}, which {state.framework.title} kept as its best"
    values = state.series[min(state.series)].values
    return next((judged(value.score, source) for value in values if value.progress == epoch), None)
