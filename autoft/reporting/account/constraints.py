"""How the trials stand to the user's constraints."""

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting


def breach(record: Record, trial: Trial) -> str:
    """Why a finished trial cannot win; empty if it can."""
    if trial.score is None:
        return ""
    parts = []
    for constraint in record.history.constraints:
        if not constraint.holds(trial.metrics):
            value = constraint.value_in(trial.metrics)
            shown = "not shown" if value is None else formatting.number(value)
            parts.append(
                f"{constraint.name} is {shown}, not {constraint.relation} {constraint.limit:g}"
            )
    return formatting.safe(record, "; ".join(parts))


def none_met(record: Record) -> str | None:
    """Where trials have finished and none can win: says so, with the nearest."""
    history = record.history
    finished = [trial for trial in history.results if trial.score is not None]
    if history.best or not finished:
        return None
    nearest = max(finished, key=history.rank)
    settings = " ".join(formatting.settings(record, nearest.params))
    return (
        f"No trial met the constraints. The nearest is trial {nearest.id} ({settings}), with a "
        f"score of {formatting.number(nearest.score or 0)}: {breach(record, nearest)}."
    )
