"""`autoft.load`: a search's result, from its output folder."""

from pathlib import Path

from autoft.outside.store.journal import read_record
from autoft.values.events import Earlier


def earlier_results(folder: str) -> Earlier:
    """What a warm start learns from a search: its finished trials, best first."""
    history = read_record(Path(folder)).history
    finished = [trial for trial in history.results if trial.state == "finished"]
    ranked = sorted(finished, key=history.merit, reverse=True)
    return [(trial.params, history.merit(trial)) for trial in ranked]
