"""What a search has found and spent, computed once so that all views agree."""

import math
import os
from collections import Counter

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import key
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.masking import MASK, masker
from autoft.search import budget
from autoft.search.scheduler import OUT_OF_TIME


def script(record: Record) -> str:
    return formatting.safe(record, record.opened.request["script"])


def last_score(trial: Trial) -> float | None:
    """A trial's score, or else its last report if that is finite."""
    if trial.score is not None or not trial.curve:
        return trial.score
    return trial.curve[-1].score if math.isfinite(trial.curve[-1].score) else None


def state_counts(record: Record) -> str:
    states = Counter(trial.state for trial in record.history.results)
    parts = [f"{states[s]} {s}" for s in ("finished", "stopped", "failed") if states[s]]
    return ", ".join(parts) or "no trial has ended"


def leaders(record: Record, most: int) -> list[Trial]:
    finished = [trial for trial in record.history.results if trial.score is not None]
    return sorted(finished, key=record.history.signed_score, reverse=True)[:most]


def baseline_score(record: Record) -> float | None:
    return record.history.trials[0].score if record.history.trials else None


def gain(record: Record) -> float | None:
    """The best score minus the baseline's. An improved loss gives a negative gain."""
    best, start = record.history.best, baseline_score(record)
    return None if best is None or best.score is None or start is None else best.score - start


def signed(difference: float) -> str:
    return ("+" if difference > 0 else "") + formatting.number(difference, 4)


def gain_sentence(record: Record) -> str:
    difference, start = gain(record), baseline_score(record)
    if difference is None or start is None:
        trials = record.history.trials
        fate = "failed" if trials and trials[0].state == "failed" else "have not finished"
        return f"Your starting values {fate}, so the gain is unknown."
    if difference == 0:
        return "No trial has beaten your starting values."
    return f"Gain: {signed(difference)} from {formatting.number(start)} with your starting values."


def time_name(record: Record) -> str:
    return "GPU time" if any(slot.gpu for slot in record.slots) else "training time"


def cost(record: Record, trial: Trial, seconds: float | None = None) -> float:
    """A trial's seconds, or the given ones, times the GPUs that it had to itself."""
    seconds = (trial.seconds or 0.0) if seconds is None else seconds
    if trial.slot is None or not trial.slot.gpu:
        return seconds
    return seconds * len(trial.slot.gpu.split(",")) / record.options.trials_per_gpu


def time_used(record: Record) -> float:
    return sum(cost(record, trial) for trial in record.history.results)


def rerun_of(record: Record, stopped: Trial) -> Trial | None:
    """The later trial that trained a stopped trial's values again."""
    last = record.history.by_params[key(stopped.params)][-1]
    return None if last is stopped else last


def time_saved(record: Record) -> float:
    """The time that the stopped trials would have needed to finish, at the mean training time."""
    full = budget.training_seconds(record.history) or 0.0
    saved = 0.0
    for trial in record.history.results:
        if trial.state != "stopped" or trial.reason == OUT_OF_TIME:
            continue
        if rerun_of(record, trial):  # the stop only wasted time
            saved -= cost(record, trial)
        else:
            saved += cost(record, trial, max(full - (trial.seconds or 0.0), 0.0))
    return max(saved, 0.0)


def share_spent(record: Record, now: float) -> float:
    """A search ends with a remainder too small for another trial, which counts as spent."""
    spent = record.closed and record.closed.why == events.BUDGET_SPENT
    return 1.0 if spent else budget.share_spent(record, now)


def time_left(record: Record, now: float) -> float | None:
    """The wall time to the nearest limit, at the pace so far."""
    options, history = record.options, record.history
    estimates = [options.wall_seconds - now] if options.wall_seconds else []
    running = sum(now - t.started for t in list(history.open.values()) if t.state == "running")
    workers = max(len(record.slots) - len(record.retired), 1)
    if options.trainings and (full := budget.training_seconds(history)):
        rest = (options.trainings - budget.trainings_spent(history)) * full
        estimates.append((rest - running) / workers)
    if options.trial_cap and history.results:
        usual = sum(trial.seconds or 0.0 for trial in history.results) / len(history.results)
        estimates.append(((options.trial_cap - len(history.results)) * usual - running) / workers)
    return max(min(estimates), 0.0) if estimates else None


def budget_limits(record: Record) -> str:
    options = record.options
    parts = []
    if options.trial_cap:
        parts.append(formatting.count(options.trial_cap, "trial"))
    if options.trainings:
        parts.append(f"the time of {formatting.count(options.trainings, 'full training')}")
    if options.wall_seconds:
        parts.append(f"{formatting.duration(options.wall_seconds)} of wall time")
    return " or ".join(parts)


def state(record: Record, running: bool) -> str:
    """One of running, finished, interrupted, failed and dead."""
    if running:
        return "running"
    if record.closed is None:
        return "dead"
    if record.closed.why == events.INTERRUPTED:
        return "interrupted"
    return "finished" if record.closed.why in events.DONE else "failed"


def why_ended(record: Record, shown: str) -> str:
    """Why a search that is not running ended, and how to go on where it was cut short."""
    resume = f"Go on with: {formatting.command(['autoft', 'resume', shown])}"
    return {
        None: f"autoft was killed, or its machine went down, before the search ended. {resume}",
        events.BUDGET_SPENT: "The budget is spent.",
        events.SPACE_USED_UP: "The space is used up: every configuration has been tried.",
        events.INTERRUPTED: f"The search was interrupted. {resume}",
        events.ALL_FAILING: "The search gave up, as every trial failed. To change --metric or "
        f"another option, begin a new one. If the script is at fault, mend it. {resume}",
    }.get(record.closed.why if record.closed else None, f"A fault ended the search. {resume}")


def retrain(record: Record, best: Trial, shown: str) -> tuple[str, str]:
    """A heading, and the command under it."""
    heading = "Retrain the winner"
    if best.parent is not None:
        heading = "Train the last link's values from scratch (this gives another model)"
    recipe, before = record.recipe, []
    if os.path.isdir(recipe.cwd) and not os.path.samefile(recipe.cwd, os.curdir):
        shown, before = os.path.abspath(shown), [["cd", recipe.cwd]]
    paths = recipe.retrain_values({}, shown)
    if folders := [paths[name] for name, path in recipe.outputs.items() if path in recipe.make]:
        before.append(["mkdir", "-p", *folders])
    argv = recipe.retrain(best.params, shown)
    hidden = list(map(masker(record), argv))
    if hidden != argv:
        heading += f", with your own values for {MASK}"
    return heading, " && ".join(map(formatting.command, [*before, hidden]))


def failures(record: Record) -> list[Trial]:
    return [trial for trial in record.history.results if trial.state == "failed"]


def first_failure(record: Record) -> Trial | None:
    """The failure to show when no trial finished: the baseline's, if it failed."""
    return min(failures(record), key=lambda trial: trial.id, default=None)


def path(shown: str, name: str) -> str:
    return formatting.printable(os.path.join(shown, name))
