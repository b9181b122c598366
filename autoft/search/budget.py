"""What a search has spent, and whether another trial fits."""

import math
import statistics

from autoft.core.history import Budget, History
from autoft.core.record import Record
from autoft.core.trial import Trial

LEAST_COST = 0.02  # of any launch, so that trials that end at once cannot go on for ever
CLOSING_SECONDS = 10.0  # to end the trials and write the results
TOLERANCE = 1 + 1e-6  # for rounding, where a training fits exactly
LATE = 1.2  # a trial that needs this many times the time that is left cannot finish
OUT_OF_TIME = "the time budget ended"


def budget_of(record: Record) -> Budget:
    """The command's budget. Trials end a little early, so that the search is over in time."""
    wall = record.options.wall_seconds
    seconds = None if wall is None else wall - min(CLOSING_SECONDS, wall / 25)
    return Budget(
        seconds, record.options.trainings, len(record.open_slots), record.options.trial_cap
    )


def start_up_seconds(trial: Trial) -> float | None:
    """The time before it began to train, from the pace of its reports."""
    if not trial.curve:
        return None
    first, last = trial.curve[0], trial.curve[-1]
    if not (first.seconds and last.seconds) or last.progress <= first.progress:
        return None
    pace = (last.seconds - first.seconds) / (last.progress - first.progress)
    return max(first.seconds - pace * first.progress, 0.0)


def full_seconds(trial: Trial) -> float | None:
    """How long its whole training took, or would take at its pace."""
    if trial.state == "finished":
        return trial.seconds
    start_up = start_up_seconds(trial)
    if start_up is None:
        return None
    last = trial.curve[-1]
    if not (last.total and last.seconds and last.progress > 0):
        return None
    return start_up + (last.seconds - start_up) * last.total / last.progress


def training_seconds(history: History) -> float | None:
    """How long a full training takes: the mean over the finished ones."""
    seconds = [t.seconds for t in history.results if t.state == "finished" and t.seconds]
    return statistics.fmean(seconds) if seconds else None


def expected_seconds(history: History) -> float | None:
    """The same, but until a trial has finished it is estimated from the others."""
    if seconds := training_seconds(history):
        return seconds
    estimates = [seconds for seconds in map(full_seconds, list(history.trials)) if seconds]
    return statistics.fmean(estimates) if estimates else None


def trainings_spent(history: History) -> float:
    """The time of the ended trials, in full trainings."""
    cut_short = [trial for trial in history.results if trial.state != "finished"]
    full = expected_seconds(history)
    finished = len(history.results) - len(cut_short)
    return finished + sum(_cost_so_far(history, trial, full) for trial in cut_short)


def _cost_so_far(history: History, trial: Trial, full: float | None) -> float:
    """In full trainings: by its time where that is known, and else by its progress."""
    last = trial.curve[-1] if trial.curve else None
    seconds = trial.seconds or (last.seconds if last else None)
    if seconds and full:
        return max(seconds / full, LEAST_COST)
    best = history.best
    end = last and (last.total or (best and best.curve and best.curve[-1].progress))
    return max(last.progress / end, LEAST_COST) if last and end else LEAST_COST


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
    if not shares:  # a grid
        shares.append(len(history.results) / history.space.size(10**6))
    return min(max(shares), 1.0)


def may_propose(history: History) -> bool:
    """False once there are as many trials as `n_trials` or `round` allow."""
    return history.budget.trials is None or len(history.trials) < history.budget.trials


def seconds_left(history: History) -> float:
    """Until running trials must stop."""
    seconds = history.budget.seconds
    return math.inf if seconds is None else seconds - history.now


def trainings_left(history: History, replacing: Trial | None = None) -> float:
    """How many full trainings one free worker could still do, or the worker of `replacing`."""
    budget, full = history.budget, expected_seconds(history)
    if budget.trainings is None:
        return seconds_left(history) / full if full else math.inf
    running = sum(trial.state == "running" for trial in history.open.values())
    left = budget.trainings - trainings_spent(history) - running
    return left + 1 - _cost_so_far(history, replacing, full) if replacing else left


def trainings_left_in_all(history: History) -> float:
    """How many new trainings all the workers could still do, after the running ones."""
    left = trainings_left(history)
    if history.budget.trainings is None:
        return history.budget.workers * left - len(history.open)
    return left


def can_finish(history: History, replacing: Trial | None = None) -> bool:
    """Whether a trial that starts now can finish, when every running one but `replacing` does."""
    if history.budget.trainings is not None:
        return trainings_left(history, replacing) >= 1 - 1e-9
    if history.budget.seconds is None:
        return True
    return seconds_left(history) * TOLERANCE > shortest_seconds(history)


def shortest_seconds(history: History) -> float:
    """The least time that a full training is known to need."""
    finished = [t.seconds for t in history.results if t.state == "finished" and t.seconds]
    return min(finished) if finished else expected_seconds(history) or 0.0


def will_be_late(history: History, trial: Trial) -> bool:
    """Whether a running trial, at its pace, will clearly miss the end of the budget."""
    full = full_seconds(trial)
    if full is None:
        return False
    return full - (trial.curve[-1].seconds or 0.0) > LATE * seconds_left(history)
