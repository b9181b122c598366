"""What a resumed search does with failed evaluations and, if no trial has finished, trainings."""

import math
from dataclasses import asdict, replace
from pathlib import Path

from autoft import metrics
from autoft.backends.local.attempt import LOG
from autoft.core import events
from autoft.core.job import Job
from autoft.core.record import Record
from autoft.core.trial import EVALUATION, Trial


def retries(record: Record, folder: Path, everything: bool) -> list[events.Event]:
    """Assumes that the user has fixed the cause. A trial that only lacked the user's answer
    about its score is read again; the others are trained again."""
    found: list[events.Event] = []
    for trial in record.history.results:
        if not (everything or trial.reason.startswith(EVALUATION)):
            continue
        found.append(events.Requeued(trial.id))
        observed = record.observed.get(trial.id)
        if observed and observed.question and not record.options.repeat:
            found += _read_again(record, trial, folder)
    return found


def _read_again(record: Record, trial: Trial, folder: Path) -> list[events.Event]:
    job = Job(
        trial.id,
        trial.folder,
        trial.params,
        metric=record.metric,
        mode=record.history.mode,
        rule=record.options.score,
        constrained=record.history.other_names,
    )
    trial_dir = folder / trial.folder
    outcome = metrics.read_again(job, record.recipe, trial_dir, trial_dir / LOG)
    if outcome is None or outcome.score is None:
        return []  # perhaps the user has answered by changing the script
    found: list[events.Event] = [events.Started(trial.id, 0, trial.started)]
    for number, reading in enumerate(outcome.readings, 1):
        score = reading.score if math.isfinite(reading.score) else None
        found.append(
            events.Reported(trial.id, score, reading.progress or number, None, reading.total)
        )
    ended = events.Ended(
        trial.id,
        "finished",
        outcome.score,
        trial.seconds,
        source=outcome.source,
        saved=trial.saved,
        model=trial.model,
        checkpoint=_find(outcome.checkpoint, folder / trial.model) if trial.model else None,
        metrics=outcome.metrics,
        observed=asdict(
            replace(metrics.with_outcome(record.observed[trial.id], outcome), marks={})
        ),
    )
    return [*found, ended]


def _find(checkpoint: list[str], model: Path) -> str | None:
    """The place in the model's folder of a file that the script saved under another path."""
    names = [path.relative_to(model).as_posix() for path in model.rglob("*")]
    found = [name for name in names if checkpoint and checkpoint[0].endswith(f"/{name}")]
    return max(found, key=len, default=None)
