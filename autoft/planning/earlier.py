"""Reads the earlier searches that `--warm_start` names."""

from pathlib import Path

from autoft.core.events import Earlier
from autoft.storage.journal import read_record


def earlier_results(folder: str) -> Earlier:
    """What a warm start learns from a search: its finished trials, best first."""
    history = read_record(Path(folder).expanduser()).history
    finished = [trial for trial in history.results if history.can_win(trial)]
    ranked = sorted(finished, key=history.signed_score, reverse=True)
    return [(trial.params, history.signed_score(trial)) for trial in ranked]
