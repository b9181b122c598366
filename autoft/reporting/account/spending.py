"""The time that a search has used, saved and left."""

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import key
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.search import budget
from autoft.search.budget import OUT_OF_TIME


def time_name(record: Record) -> str:
    return "GPU time" if any(slot.gpu for slot in record.slots) else "training time"


def cost(record: Record, trial: Trial, seconds: float | None = None) -> float:
    """A trial's seconds, or the given ones, times the GPUs that it had to itself."""
    seconds = (trial.seconds or 0.0) if seconds is None else seconds
    if trial.slot is None or not trial.slot.gpu:
        return seconds
    return seconds * len(trial.slot.gpu.split(",")) / record.options.slots_per_gpu


def time_used(record: Record) -> float:
    """On a card that `auto` has shared, the time in which any trial ran there."""
    results = sorted(record.history.results, key=lambda trial: trial.started)
    busy_until = {trial.slot.device: 0.0 for trial in results if trial.slot and trial.slot.extra}
    used = []
    for trial in results:
        if trial.slot and (device := trial.slot.device) in busy_until:
            used.append(max(trial.ended_at - max(trial.started, busy_until[device]), 0.0))
            busy_until[device] = max(busy_until[device], trial.ended_at)
        else:
            used.append(cost(record, trial))
    return sum(used)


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
    """The wall time to the nearest limit, at the pace so far. None if unknown or overdue."""
    options, history = record.options, record.history
    estimates = [options.wall_seconds - now] if options.wall_seconds else []
    running = sum(now - t.started for t in list(history.open.values()) if t.state == "running")
    workers = max(len(record.open_slots.keys() - record.retired.keys()), 1)
    if options.trainings and (full := budget.training_seconds(history)):
        rest = (options.trainings - budget.trainings_spent(history)) * full
        estimates.append((rest - running) / workers)
    if options.trial_cap and history.results:
        usual = sum(trial.seconds or 0.0 for trial in history.results) / len(history.results)
        estimates.append(((options.trial_cap - len(history.results)) * usual - running) / workers)
    left = min(estimates, default=0.0)
    return left if left > 0 else None


def budget_limits(record: Record) -> str:
    options, limits = record.options, []
    if options.trial_cap:
        limits.append(formatting.count(options.trial_cap, "trial"))
    if options.trainings:
        trainings = round(options.trainings * len(options.repeats), 6)
        limits.append(f"the time of {formatting.count(trainings, 'full training')}")
    if options.wall_seconds:
        limits.append(f"{formatting.duration(options.wall_seconds)} of wall time")
    return " or ".join(limits) or "every configuration, once"
