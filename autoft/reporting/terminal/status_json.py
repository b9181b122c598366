"""The object that `--json` gives for a search."""

from collections import Counter
from dataclasses import asdict
from typing import Any, get_args

from autoft.core.record import Record
from autoft.core.trial import State, Trial
from autoft.reporting.account import facts, failures, gain, spending
from autoft.reporting.account.causes import Cause
from autoft.reporting.account.whole import account_of
from autoft.reporting.masking import masked_params, masker
from autoft.reporting.terminal.panel import progress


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
    confirmed = gain.confirmed(record)
    has_model = record.has_best_model
    model = facts.path(shown, "best_model") if has_model else None
    return {
        "state": facts.state(record, running),
        "why": record.closed and record.closed.why,
        "metric": record.metric,
        "mode": history.mode,
        "elapsed_seconds": now,
        "seconds_left": spending.time_left(record, now) if running else None,
        "budget_spent": spending.share_spent(record, now),
        "training_seconds": spending.time_used(record),
        "trials": {state: states[state] for state in get_args(State)},
        "best": best and about(best, model=model, **figures(best)),
        "front": [trial.id for trial in history.front],
        "results": [about(t, state=t.state, **figures(t)) for t in history.results],
        "baseline_score": facts.baseline_score(record),
        "gain": gain.in_the_search(record),
        "running": [running_trial(trial) for trial in busy],
        "last_failure": about(
            failed[-1], reason=hide(failed[-1].reason), output=hide(failed[-1].output)
        )
        if failed
        else None,
        "confirmed": asdict(confirmed) if confirmed else None,
        **_account_data(record),
    }


def _account_data(record: Record) -> dict[str, Any]:
    account, hide = account_of(record), masker(record)

    def cause_data(cause: Cause) -> dict[str, Any]:
        conditions = [
            asdict(each) | {"value": masked_params(record, {each.name: each.value})[each.name]}
            for each in cause.conditions
        ]
        return {"conditions": conditions, "failed": cause.failed, "worked": cause.worked}

    return {
        "matters": account.matters,
        "no_effect": {name: hide(cause) for name, cause in account.no_effect.items()},
        "failures": [
            {
                "kind": problem.kind,
                "error": problem.title,
                "trials": [trial.id for trial in problem.trials],
                "causes": list(map(cause_data, problem.causes)),
            }
            for problem in account.problems
        ],
        "advice": list(map(asdict, account.advice.tips)),
    }
