"""What a search has spent, and whether another trial fits."""

import math
import statistics

from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.trial import Trial

LEAST_COST = 0.02  # of any launch, so that trials that end at once cannot go on for ever
CLOSING_SECONDS = 10.0  # to end the trials and write the results


def training_seconds(history: History) -> float | None:
    """How long a full training takes: the mean over the finished ones."""
    seconds = [t.seconds for t in history.results if t.state == "finished" and t.seconds]
    return statistics.fmean(seconds) if seconds else None


def trainings_spent(history: History) -> float:
    """The time of the ended trials, in full trainings."""
    cut_short = [t.seconds or 0.0 for t in history.results if t.state != "finished"]
    full = training_seconds(history) or math.inf
    finished = len(history.results) - len(cut_short)
    return finished + sum(max(seconds / full, LEAST_COST) for seconds in cut_short)


def share_spent(record: Record, now: float) -> float:
    """How far the search is towards its nearest limit, from 0 to 1."""
    options, history = record.options, record.history
    shares = []
    if options.trial_cap:
        shares.append(len(history.results) / options.trial_cap)
    if options.trainings:
        shares.append(trainings_spent(history) / options.trainings)
    if options.wall_seconds:
        shares.append(now / options.wall_seconds)
    return min(max(shares), 1.0)


def may_propose(record: Record) -> bool:
    cap = record.options.trial_cap
    return cap is None or len(record.history.trials) < cap


def can_finish(record: Record, now: float, replacing: Trial | None = None) -> bool:
    """Whether a trial that starts now can finish, when every running one but `replacing` does."""
    options, history = record.options, record.history
    left = seconds_left(record, now)
    if left is not None and (training_seconds(history) or 0.0) >= left:
        return False
    if options.trainings is None:
        return True
    running = sum(trial.state == "running" for trial in history.open.values())
    committed = trainings_spent(history) + running
    if replacing:
        committed += (now - replacing.started) / (training_seconds(history) or math.inf) - 1
    return committed + 1 <= options.trainings + 1e-9


def seconds_left(record: Record, now: float) -> float | None:
    """Until running trials must stop, so that the search is over within its wall time."""
    wall = record.options.wall_seconds
    return None if wall is None else wall - min(CLOSING_SECONDS, wall / 25) - now
