"""The columns that trials.csv and `Result.trials` share."""

from collections.abc import Sequence
from typing import Any

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting.account.facts import metric_names
from autoft.reporting.masking import masker

BEFORE = ["trial", "state", "score"]
AFTER = ["round", "reports", "seconds", "gpu", "rank", "parent", "reason", "saved_params_dir"]


def row(trial: Trial, values: Sequence[Any], reason: str, model: str | None) -> list[Any]:
    gpu, rank = (trial.slot.gpu, trial.slot.rank) if trial.slot else (None, None)
    after = trial.round, len(trial.curve), trial.seconds, gpu, rank, trial.parent, reason, model
    return [trial.id, trial.state, trial.score, *values, *after]


def headings(record: Record, columns: Sequence[str] = (*BEFORE, *AFTER)) -> list[str]:
    """The parameters' names. One that is also a column's gets `param_` before it."""
    names, found = [param.name for param in record.entries], []
    for name in names:
        heading = name
        while heading in columns or (heading != name and heading in names):
            heading = f"param_{heading}"
        found.append(heading)
    return found


def metric_headings(record: Record) -> dict[str, str]:
    """Each other metric's column. A name that is taken gets `metric_` before it."""
    taken, found = {*BEFORE, *AFTER, *headings(record)}, {}
    for name in metric_names(record):
        heading = masker(record)(name)
        while heading in taken:
            heading = f"metric_{heading}"
        taken.add(heading)
        found[name] = heading
    return found
