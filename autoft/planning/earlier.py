"""Reads the earlier searches that `--warm_start` names."""

from pathlib import Path

from autoft.core.events import Earlier
from autoft.core.history import History
from autoft.storage.journal import read_record


def earlier_results(folder: str) -> Earlier:
    return lessons(read_record(Path(folder).expanduser()).history)


def lessons(history: History) -> Earlier:
    """What a warm start learns from a search: its trials, best first, with their forecasts.

    A short search finishes few trials. Forecasts put the stopped and the crashed on their scale.
    """
    from autoft.search.gp import Surrogate
    from autoft.search.gp.numerics import one_thread
    from autoft.search.gp.scores import crashed

    if history.best is None:
        return []
    with one_thread():
        curves = any(trial.state == "stopped" for trial in history.results)
        model = Surrogate(curves).model(history, including=[history.best])
        trials = [t for t in model.ended if t.score is None or history.can_win(t)]
        forecasts = dict(zip(trials, model.forecast(trials)[0].tolist(), strict=True))
    trials.sort(key=lambda trial: (history.signed_score(trial), forecasts[trial]), reverse=True)
    sound = [trial for trial in trials if not crashed(trial)]
    crashes = list(filter(crashed, trials))[: len(sound)]  # leaders come from the first half
    return [(trial.params, forecasts[trial]) for trial in sound + crashes]
