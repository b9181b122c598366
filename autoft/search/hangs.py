"""Telling a hung trial from a slow one."""

from itertools import pairwise

from autoft.core.history import History
from autoft.core.job import Quiet
from autoft.core.trial import HUNG, Trial

LEAST_SECONDS = 120.0
FACTOR = 10.0  # times the longest that a trial has needed from one score to the next
MOST_EXTRA_SECONDS = 3600.0
PREPARING_FACTOR = 15.0  # for one that computes, and whose own pace is not known yet


def reason(history: History, trial: Trial | None, quiet: Quiet) -> str | None:
    """Why a quiet trial is to be ended. Never before a trial has finished."""
    finished = [other for other in history.results if other.state == "finished"]
    if not finished:
        return None
    longest = max(map(_longest_gap, [*finished, trial] if trial else finished))
    patience = max(LEAST_SECONDS, min(FACTOR * longest, longest + MOST_EXTRA_SECONDS))
    if quiet.seconds < patience * (PREPARING_FACTOR if quiet.preparing else 1):
        return None
    return (
        f"{HUNG}: no output, training step or use of files for {quiet.seconds:.0f} s, "
        f"where other trials needed at most {longest:.3g} s between two scores"
    )


def _longest_gap(trial: Trial) -> float:
    times = [0.0, *(report.seconds for report in trial.curve), trial.seconds]
    known = [seconds for seconds in times if seconds is not None]
    return max((after - before for before, after in pairwise(known)), default=0.0)
