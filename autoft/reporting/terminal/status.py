"""The output of `autoft status`, as lines or as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, get_args

from autoft.core.record import Record
from autoft.core.trial import State, Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures
from autoft.reporting.account.confirmation import verdict_lines
from autoft.reporting.masking import masked_params, masker
from autoft.reporting.terminal.panel import panel, progress
from autoft.reporting.terminal.screen import Line

STYLES = {"running": "bold cyan", "finished": "bold green", "interrupted": "bold yellow"}


def status_lines(
    record: Record, shown: str, running: bool, now: float, width: int
) -> Iterator[Line]:
    state = facts.state(record, running)
    yield [
        f"{facts.script(record)} in {formatting.printable(shown)}: ",
        (state, STYLES.get(state, "bold red")),
    ]
    if not running:
        yield [facts.why_ended(record, shown)]
    if record.closed and record.closed.detail:
        yield from ([line] for line in formatting.output_lines(record, record.closed.detail))
    yield []
    yield from panel(record, shown, now, running, width)
    yield from ([line] for line in verdict_lines(record))


def status_data(record: Record, shown: str, running: bool, now: float) -> dict[str, Any]:
    history, hide = record.history, masker(record)
    states = Counter(trial.state for trial in history.trials)
    busy = [trial for trial in history.open.values() if trial.state == "running"]
    if not running:  # they will start again on a resume
        states["waiting"], states["running"], busy = len(history.open), 0, []

    def about(trial: Trial, **more: Any) -> dict[str, Any]:
        return {"trial": trial.id, "params": masked_params(record, trial.params), **more}

    def figures(trial: Trial) -> dict[str, Any]:
        return {
            "score": trial.score,
            "metrics": {hide(name): value for name, value in trial.metrics.items()},
            "repeats": facts.repeat_scores(record, trial),
            "spread": facts.spread(record, trial),
            "test_score": facts.test_score(record, trial),
        }

    def running_trial(trial: Trial) -> dict[str, Any]:
        return about(
            trial,
            gpu=trial.slot and trial.slot.gpu,
            rank=trial.slot and trial.slot.rank,
            seconds=max(now - trial.started, 0.0),
            progress=progress(record, trial, now),
            score=facts.last_score(trial),
        )

    best, failed = history.best, failures.failed(record)
    has_model = record.has_best_model
    model = facts.path(shown, "best_model") if has_model else None
    return {
        "state": facts.state(record, running),
        "why": record.closed and record.closed.why,
        "metric": record.metric,
        "mode": history.mode,
        "elapsed_seconds": now,
        "seconds_left": facts.time_left(record, now) if running else None,
        "budget_spent": facts.share_spent(record, now),
        "training_seconds": facts.time_used(record),
        "trials": {state: states[state] for state in get_args(State)},
        "best": best and about(best, model=model, **figures(best)),
        "front": [trial.id for trial in history.front],
        "results": [about(t, state=t.state, **figures(t)) for t in history.results],
        "no_effect": {name: hide(cause) for name, cause in record.dropped.items()},
        "baseline_score": facts.baseline_score(record),
        "gain": facts.gain(record),
        "running": [running_trial(trial) for trial in busy],
        "last_failure": about(
            failed[-1], reason=hide(failed[-1].reason), output=hide(failed[-1].output)
        )
        if failed
        else None,
        "confirmed": asdict(record.confirmed)
        if record.confirmed and verdict_lines(record)
        else None,
    }
